//! Records and replays what a server that replay does not contact gives beside its tools.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::session::CassetteSession;
use crate::Result;
use crate::settings::Mode;
use crate::support::json;

impl CassetteSession {
    /// What was recorded for the request that `key` names, or else what `fetch` gives.
    pub(crate) async fn server_reply<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        fetch: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.mode == Mode::Live {
            return fetch.await;
        }
        let key = self.setup.placeholders.hide(key).into_owned();
        let has_diverged = self.state.lock().refresh.has_diverged;
        let playing = self.require_playing()?.filter(|_| !has_diverged);
        let recorded = playing.and_then(|cassette| cassette.server_replies.get(&key));
        let reply = match recorded
            .and_then(|stored| json::read(self.setup.restored(stored.clone())).ok())
        {
            Some(recorded) => {
                self.state.lock().refresh.has_skipped_state = true;
                recorded
            }
            None => {
                if playing.is_some() {
                    self.diverge(|| format!("the cassette does not have {key}").into())?;
                }
                fetch.await?
            }
        };
        self.state.lock().server_replies.insert(key, self.setup.hidden(json::value(&reply)));
        Ok(reply)
    }
}
