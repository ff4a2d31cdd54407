//! Records a run's tool calls, and in replay compares their results or serves the recorded ones.

use serde_json::Value;

use super::compared::{self, Pair, Weight};
use super::cursor::{LoopOwner, TrackCursor};
use super::format::{StoredResult, Track, TrackStep};
use super::server::RecordedServer;
use super::server_requests;
use super::values::Bindings;
use crate::Result;
use crate::agent::Target;
use crate::record::{Call, Content, EventKind, Source, ToolOutput, whole_call};
use crate::settings::Mode;
use crate::support::{json, text};
use crate::tools::CallContext;

impl<'a> TrackCursor<'a> {
    pub(crate) async fn call(
        &self,
        target: Target<'_>,
        call: &Call,
        context: CallContext<'_>,
    ) -> Result<ToolOutput> {
        let (server, recorder) = (&target.server.name, context.recorder);
        let events = recorder.edit(|data| data.events.len());
        let output = match self.servers.recorded.get(server) {
            Some(stand_in) => self.serve(stand_in, call, context).await?,
            None => self.invoke(target, call, context).await?,
        };
        // A fault inside the tool is left out, as one outside it is.
        if output.source == Source::Fault {
            return Ok(output);
        }
        self.position.lock().recorded_calls.insert(call.id.clone());
        let mut live = self.cassette.setup.hidden(StoredResult::new(call, &output));
        if output.source != Source::Cassette
            && let Err(error) = self.require_as_recorded(server, &live)
        {
            // The run ends here, and its record should show what the tool really returned.
            recorder.push(EventKind::ToolFinished { id: call.id.clone(), output });
            return Err(error);
        }
        self.record(|| {
            if self.servers.served.contains(server) {
                live.original = self.cassette.setup.hidden(
                    output.original.clone().filter(|_| matches!(self.owner, LoopOwner::External)),
                );
                (live.elicitations, live.samplings) =
                    self.cassette.setup.hidden(server_requests::since(events, server, recorder));
            }
            TrackStep::Tool(live)
        });
        Ok(output)
    }

    async fn invoke(
        &self,
        target: Target<'_>,
        call: &Call,
        context: CallContext<'_>,
    ) -> Result<ToolOutput> {
        // It stays behind if the run's timeout drops this future.
        let open = self.track().map(|_| (self.label.clone(), call.name.clone()));
        self.cassette.state.lock().open_calls.extend(open.clone());
        let output = target.invoke(call, context).await;
        let open_calls = &mut self.cassette.state.lock().open_calls;
        if let Some(place) = open_calls.iter().position(|other| Some(other) == open.as_ref()) {
            open_calls.remove(place);
        }
        output
    }

    fn require_as_recorded(&self, server: &str, live: &StoredResult) -> Result<()> {
        let Some(recorded) = self.recorded_result(live)? else { return Ok(()) };
        let (cassette, rules) = (self.cassette, self.cassette.setup.rules.of_server(server));
        let differing = cassette.differing(&rules, compared::results(recorded, live));
        if differing.is_empty() {
            let (old, new) = (recorded.result.as_text(), live.result.as_text());
            if old != new && (old.starts_with(['{', '[']) || old.contains([' ', '\n'])) {
                cassette.state.lock().results.push((old, new));
            }
        } else if cassette.mode == Mode::Refresh
            && differing.iter().all(|pair| pair.weight == Weight::Contract)
        {
            cassette.differing(
                &rules,
                compared::results(recorded, live)
                    .into_iter()
                    .filter(|pair| pair.weight > Weight::Contract)
                    .collect(),
            );
            cassette.state.lock().refresh.has_new_contract = true;
        } else {
            self.leave::<()>(|| cassette.explain(&rules, &differing))?;
        }
        Ok(())
    }

    async fn serve(
        &self,
        server: &RecordedServer,
        call: &Call,
        context: CallContext<'_>,
    ) -> Result<ToolOutput> {
        let (cassette, setup) = (self.cassette, &self.cassette.setup);
        let asked = setup.hidden(StoredResult::new(call, &ToolOutput::default()));
        let missing = || cassette.stale(format!("no result of {} was recorded", call.name).into());
        let mut stored = self.recorded_result(&asked)?.ok_or_else(missing)?.clone();
        cassette.bindings.lock().rebind_result(&mut stored);
        let stored = setup.restored(stored);
        self.repeat_requests(server, &stored, context).await?;
        Ok(ToolOutput {
            source: Source::Cassette,
            unshown: stored.unshown,
            uncut: stored.uncut,
            original: stored.original,
            ..stored.result
        })
    }

    fn recorded_result(&self, live: &StoredResult) -> Result<Option<&'a StoredResult>> {
        let Some(track) = self.track() else { return Ok(None) };
        match self.owner {
            LoopOwner::External => self.unplayed_result(track, live),
            LoopOwner::Own { .. } => match self.next_step(track) {
                Some(TrackStep::Tool(stored)) if stored.name == live.name => Ok(Some(stored)),
                _ => self.out_of_step(track, &format!("runs {}", live.name)),
            },
        }
    }

    fn unplayed_result(
        &self,
        track: &'a Track,
        live: &StoredResult,
    ) -> Result<Option<&'a StoredResult>> {
        let (cassette, mut position) = (self.cassette, self.position.lock());
        let steps =
            track.steps.iter().enumerate().filter(|(place, _)| !position.played.contains(place));
        let mut unplayed = steps.filter_map(|(place, step)| match step {
            TrackStep::Tool(stored) if stored.name == live.name => Some((place, stored)),
            _ => None,
        });
        // Calls that differ only in volatile values must not swap their results.
        let same = unplayed.clone().find(|(_, stored)| {
            let mut arguments = stored.arguments.clone().into();
            cassette.bindings.lock().rebind(&mut arguments, &stored.name);
            arguments.as_object() == Some(&live.arguments)
        });
        let wanted = whole_call(&live.name, &live.arguments);
        let alike = || {
            unplayed.find(|(_, stored)| {
                let pair = Pair::new("", whole_call(&stored.name, &stored.arguments), &*wanted);
                cassette.differing(&cassette.setup.rules.all(), vec![pair]).is_empty()
            })
        };
        if let Some((place, stored)) = same.or_else(alike) {
            position.played.insert(place);
            return Ok(Some(stored));
        }
        drop(position);
        self.leave(|| {
            format!(
                "the agent now makes a call that the recording does not have: {}",
                text::brief(&wanted, 300)
            )
            .into()
        })
    }
}

impl Bindings {
    fn rebind_result(&mut self, stored: &mut StoredResult) {
        let texts = stored.result.content.iter_mut().flat_map(Content::texts_mut);
        for text in texts.chain(stored.elicitations.iter_mut().map(|asked| &mut asked.message)) {
            let mut value = Value::String(std::mem::take(text));
            self.rebind(&mut value, &stored.name);
            *text = json::text(&value).to_owned();
        }
        for value in stored
            .result
            .value
            .iter_mut()
            .chain(stored.original.as_mut().map(std::sync::Arc::make_mut))
        {
            self.rebind(value, &stored.name);
        }
    }
}
