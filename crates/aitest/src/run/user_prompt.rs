//! The prompt of a run, and the variables that its template can use.

use serde_json::{Value, json};

use super::context::TestContext;
use super::loop_kind::PromptSource;
use crate::agent::Agent;
use crate::prompt::{self, Prompt};
use crate::support::json::{self, Object};
use crate::support::secret_names;
use crate::tools::ServerPrompt;
use crate::{Error, Result};

/// What a user says: plain text, a [`Prompt`] with a template, or a [`ServerPrompt`].
#[derive(Clone, Debug)]
pub struct UserPrompt(PromptKind);

#[derive(Clone, Debug)]
enum PromptKind {
    Own(Template),
    Server(Box<ServerPrompt>),
}

#[derive(Clone, Debug)]
struct Template {
    text: String,
    /// `None` for plain text, which is expanded only if the run has variables.
    defaults: Option<Object>,
}

impl From<ServerPrompt> for UserPrompt {
    fn from(prompt: ServerPrompt) -> Self {
        Self(PromptKind::Server(Box::new(prompt)))
    }
}

impl From<String> for UserPrompt {
    fn from(text: String) -> Self {
        Self(PromptKind::Own(Template { text, defaults: None }))
    }
}

impl From<&str> for UserPrompt {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for UserPrompt {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&Prompt> for UserPrompt {
    fn from(prompt: &Prompt) -> Self {
        Self(PromptKind::Own(Template {
            text: prompt.prompt.clone(),
            defaults: Some(prompt.variables.clone()),
        }))
    }
}

impl UserPrompt {
    pub(super) fn into_source(
        self,
        test: &TestContext,
        agent: &Agent,
        variables: Option<Value>,
    ) -> Result<PromptSource> {
        match self.0 {
            PromptKind::Own(template) => {
                template.expand(test, agent, variables).map(PromptSource::Text)
            }
            PromptKind::Server(_) if variables.is_some() => Err(Error::config(
                "a server's prompt takes no variables; give its arguments to prompt(…)",
            )),
            PromptKind::Server(mut prompt) => {
                prompt.server.check_for(test.settings.model.as_deref())?;
                Ok(PromptSource::Server(prompt))
            }
        }
    }
}

impl Template {
    fn expand(self, test: &TestContext, agent: &Agent, variables: Option<Value>) -> Result<String> {
        let Self { text, defaults } = self;
        if text.trim().is_empty() {
            let advice = if defaults.is_some() {
                "; this one has only a system_prompt, which goes to the agent"
            } else {
                ""
            };
            return Err(Error::config(format!("the prompt is empty{advice}")));
        }
        let given = match variables {
            None if defaults.is_none() => return Ok(text),
            None => Object::new(),
            Some(Value::Object(given)) => given,
            Some(_) => {
                return Err(Error::config("variables must be an object of names and values"));
            }
        };
        let template_value = |label: &str, fresh: String| {
            if agent.model.is_script() { fresh } else { test.cassette.template_value(label, fresh) }
        };
        let mut all = Object::from_iter([
            ("TEST_DIR".to_owned(), json!(test.test_folder().to_string_lossy())),
            ("AGENT_NAME".to_owned(), json!(agent.label())),
        ]);
        if text.contains("RUN_ID") {
            all.insert(
                "RUN_ID".into(),
                json!(template_value("RUN_ID", test.settings.suite_id.clone())),
            );
        }
        if text.contains("TEMP_DIR") {
            test.placeholders.add("temp", &std::env::temp_dir());
            all.insert("TEMP_DIR".into(), json!(std::env::temp_dir().to_string_lossy()));
        }
        if text.contains("AITEST_WORKSPACE") {
            all.insert("AITEST_WORKSPACE".into(), json!(test.workspace()?.to_string_lossy()));
        }
        all.extend(defaults.into_iter().flatten().chain(given));
        for (name, value) in &all {
            secret_names::register_if_named_so(name, json::text(value));
        }
        prompt::render(&text, all, &template_value)
    }
}
