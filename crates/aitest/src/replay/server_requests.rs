//! The requests that a server made during a call. Replay makes them again in its place, since the
//! recorded result holds only for the recorded answers.

use serde_json::json;

use super::compared::Pair;
use super::cursor::TrackCursor;
use super::format::{StoredResult, StoredSampling};
use super::server::RecordedServer;
use crate::Result;
use crate::record::{Elicitation, EventKind, Recorder, Run};
use crate::support::{json, text};
use crate::tools::CallContext;

/// Those of `server` after the first `events` of a run.
pub(super) fn since(
    events: usize,
    server: &str,
    recorder: &Recorder,
) -> (Vec<Elicitation>, Vec<StoredSampling>) {
    let (mut elicitations, mut samplings) = (Vec::new(), Vec::new());
    recorder.edit(|data| {
        for event in data.events.iter().skip(events) {
            match &event.kind {
                EventKind::Elicitation(asked) if asked.server == server => {
                    elicitations.push(asked.clone())
                }
                EventKind::Subagent { run } => {
                    let request =
                        run.0.sampling_request.clone().filter(|request| request.server == server);
                    samplings.extend(request.map(|request| StoredSampling {
                        request,
                        reply: run.final_response().into(),
                    }));
                }
                _ => {}
            }
        }
    });
    (elicitations, samplings)
}

impl TrackCursor<'_> {
    pub(super) async fn repeat_requests(
        &self,
        server: &RecordedServer,
        stored: &StoredResult,
        context: CallContext<'_>,
    ) -> Result<()> {
        let (CallContext { recorder, services, .. }, tool) = (context, &stored.name);
        for recorded in &stored.elicitations {
            let answered = server.handlers.answer(recorded.clone(), services).await?;
            let what = format!(
                "the answer to the question {:?} of {tool}",
                text::brief(&recorded.message, 80)
            );
            let [old, new] = [recorded, &answered].map(|asked| {
                if asked.cancelled { json!(asked.action()) } else { json::value(&asked.answer) }
            });
            recorder.push(EventKind::Elicitation(answered));
            self.require_same(Pair::new(what, old, new))?;
        }
        for StoredSampling { request, reply } in &stored.samplings {
            let run = server.handlers.sample(request.clone(), recorder, services).await?;
            let now = run.as_ref().map_or("(sampling is not offered)", Run::final_response);
            self.require_same(Pair::new(
                format!("the reply to the sampling of {tool}"),
                &**reply,
                now,
            ))?;
        }
        Ok(())
    }

    fn require_same(&self, pair: Pair) -> Result<()> {
        let (cassette, setup) = (self.cassette, &self.cassette.setup);
        let pair =
            Pair { recorded: setup.hidden(pair.recorded), live: setup.hidden(pair.live), ..pair };
        let differing = cassette.differing(&setup.rules.all(), vec![pair]);
        if !differing.is_empty() {
            self.leave::<()>(|| cassette.explain(&setup.rules.all(), &differing))?;
        }
        Ok(())
    }
}
