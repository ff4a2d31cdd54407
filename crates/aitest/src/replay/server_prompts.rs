//! Records and replays the prompts of a server that replay does not contact.

use super::session::CassetteSession;
use crate::Result;
use crate::record::Message;
use crate::settings::Mode;

impl CassetteSession {
    /// The recorded messages of the prompt that `key` names, or else those that `fetch` gives.
    pub(crate) async fn server_prompt(
        &self,
        key: &str,
        fetch: impl Future<Output = Result<Vec<Message>>>,
    ) -> Result<Vec<Message>> {
        if self.mode == Mode::Live {
            return fetch.await;
        }
        let key = self.setup.placeholders.hide(key).into_owned();
        let has_diverged = self.state.lock().refresh.has_diverged;
        let playing = self.require_playing()?.filter(|_| !has_diverged);
        let messages = match playing.map(|cassette| cassette.server_prompts.get(&key)) {
            Some(Some(recorded)) => {
                self.state.lock().refresh.has_skipped_state = true;
                self.setup.restored(recorded.clone())
            }
            Some(None) => {
                self.diverge(|| format!("the cassette does not have the prompt {key}").into())?;
                fetch.await?
            }
            None => fetch.await?,
        };
        self.state.lock().server_prompts.insert(key, self.setup.hidden(messages.clone()));
        Ok(messages)
    }
}
