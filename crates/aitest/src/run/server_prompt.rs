//! Starts a run from one of a server's prompts.

use super::execution::AgentExecution;
use crate::Result;
use crate::agent::{Opening, Stop};
use crate::record::{Message, Recorder};
use crate::support::text;
use crate::tools::ServerPrompt;
use crate::tools::mcp::Caller;

impl AgentExecution<'_> {
    pub(super) async fn fetch(
        &self,
        prompt: &ServerPrompt,
        recorder: &Recorder,
    ) -> Result<Vec<Message>> {
        let (test, server) = (self.test, prompt.server.label());
        let subject = format!("{} of the server {server:?}", prompt.signature());
        let fetch = async {
            let connection = self.prepared.context.connect(&prompt.server).await?;
            let caller = Caller {
                server: &server,
                handlers: &prompt.server.handlers,
                recorder,
                services: &self.layers(None),
            };
            prompt.fetch(&connection, caller).await
        };
        let messages =
            match prompt.server.replays_recorded() && !self.prepared.agent.model.is_script() {
                true => test.cassette.server_reply(&format!("the prompt {subject}"), fetch).await?,
                false => fetch.await?,
            };
        recorder.note(format!("the prompt is {subject}"));
        Ok(messages)
    }

    pub(super) async fn run_from(
        &self,
        prompt: &ServerPrompt,
        recorder: &Recorder,
    ) -> Result<Stop> {
        let (earlier, last) = Message::split_prompt(self.fetch(prompt, recorder).await?);
        for message in &earlier {
            recorder.note(format!(
                "that prompt first has the {} say: {}",
                message.role(),
                text::brief(message.content(), 300)
            ));
        }
        if !earlier.is_empty() {
            let given: Vec<Message> = recorder.edit(|data| data.history.iter().cloned().collect());
            let history = self.test.history_of([given, earlier].concat());
            recorder
                .edit(|data| (data.history_omitted, data.history) = (history.omitted(), history));
        }
        if let Some(started) = &self.spec.observer.started {
            started(last.content().to_owned()).await?;
        }
        self.run(recorder, Opening::Prompt(Box::new(last))).await
    }
}
