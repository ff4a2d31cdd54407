//! A server's prompts, from which a run can start.

use rmcp::ServiceError;
use rmcp::model::GetPromptRequestParams;
use serde_json::Value;

use super::config::McpServer;
use super::connection::{Caller, Connection};
use super::{content, requests};
use crate::record::{Message, whole_call};
use crate::support::json::{self, Object};
use crate::support::{duration, limits, text};
use crate::{Error, ErrorKind, Result};

/// One of a server's prompts, with its arguments. Give it to a run in place of a text.
#[derive(Clone)]
pub struct ServerPrompt {
    pub(crate) server: McpServer,
    name: String,
    arguments: Value,
}

impl McpServer {
    /// Its prompt of this name. `arguments` is a JSON object, whose values are sent as text.
    pub fn prompt(&self, name: impl Into<String>, arguments: Value) -> ServerPrompt {
        ServerPrompt { server: self.clone(), name: name.into(), arguments }
    }
}

impl ServerPrompt {
    fn arguments(&self) -> Object {
        let given = json::into_object(json::compact(self.arguments.clone())).into_iter();
        given.map(|(name, value)| (name, json::plain(&value).into())).collect()
    }

    pub(crate) fn signature(&self) -> String {
        whole_call(&self.name, &self.arguments())
    }

    pub(crate) async fn fetch(
        &self,
        connection: &Connection,
        caller: Caller<'_>,
    ) -> Result<Vec<Message>> {
        let subject = format!("the prompt {:?} of the server {:?}", self.name, connection.name);
        if !self.arguments.is_object() && !self.arguments.is_null() {
            return Err(Error::config(format!("the arguments of {subject} must be an object")));
        }
        let fetch = async {
            let service = connection.service();
            let declared = requests::list(
                &service,
                &connection.process.frame_reader,
                "prompts/list",
                "prompts",
            );
            let declared = connection.attend(caller, declared).await?.unwrap_or_default();
            let problem = self.problem(&declared);
            let request =
                GetPromptRequestParams::new(self.name.clone()).with_arguments(self.arguments());
            let fetched = connection.attend(caller, service.get_prompt(request)).await?;
            match (fetched.map(|prompt| content::messages(&json::value(&prompt.messages))), problem)
            {
                (Err(_), Some(problem)) => Err(Error::config(format!("{subject} {problem}"))),
                (Err(ServiceError::McpError(error)), None) => Err(Error::config(format!(
                    "{subject} was refused: {}",
                    text::brief(&error.message, 600)
                ))),
                (Err(error), None) => Err(Error::new(
                    ErrorKind::ServerStart,
                    format!("{subject} cannot be read: {error}"),
                )),
                (Ok(messages), _) if messages.is_empty() => {
                    Err(Error::config(format!("{subject} is empty")))
                }
                (Ok(messages), problem) => {
                    problem
                        .into_iter()
                        .for_each(|problem| caller.recorder.note(format!("{subject} {problem}")));
                    Ok(messages)
                }
            }
        };
        tokio::time::timeout(limits::TOOL_LIST_TIME, fetch).await.unwrap_or_else(|_| {
            let message =
                format!("{subject} did not come within {}", duration::show(limits::TOOL_LIST_TIME));
            Err(Error::new(ErrorKind::ServerStart, message))
        })
    }

    /// How the request departs from the server's list of prompts.
    fn problem(&self, prompts: &[Value]) -> Option<String> {
        let name = |entry| json::text(Value::get(entry, "name").unwrap_or(&Value::Null));
        let Some(declared) = prompts.iter().find(|prompt| name(prompt) == self.name) else {
            let hint = text::did_you_mean(&self.name, prompts.iter().map(name));
            return Some(format!(
                "is not listed.{hint} Its prompts are: {}",
                text::list(prompts.iter().map(name))
            ));
        };
        let (declared, given) = (json::items(&declared["arguments"]), self.arguments());
        let known = || declared.iter().map(name);
        if let Some(unknown) = given.keys().find(|key| known().all(|known| known != *key)) {
            let hint = text::did_you_mean(unknown, known());
            return Some(format!(
                "has no argument {unknown:?}.{hint} Its arguments are: {}",
                text::list(known())
            ));
        }
        let mut required =
            declared.iter().filter(|argument| argument["required"] == true).map(name);
        required
            .find(|name| !given.contains_key(*name))
            .map(|name| format!("needs the argument {name:?}"))
    }
}
