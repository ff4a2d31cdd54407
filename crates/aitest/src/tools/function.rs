//! Closures as tools.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{CallContext, Toolbox};
use crate::record::{Call, ErrorCode, ToolInfo, ToolOutput};
use crate::support::big_integers;
use crate::support::{Callback, json};
use crate::{BoxFuture, Result};

/// A closure offered as a tool. Arguments that break its schema never reach it.
///
/// ```
/// use aitest::{Tool, Value, json};
///
/// let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
/// let weather = Tool::new("weather", "The weather in a city", schema, |arguments: Value| async move {
///     format!("sunny in {}", arguments["city"])
/// });
/// ```
#[derive(Clone)]
pub struct Tool {
    pub(crate) info: ToolInfo,
    pub(crate) function: Callback<Value, ToolOutput>,
}

impl Tool {
    /// A tool whose closure takes the arguments as any type that serde can read, and gives text, JSON,
    /// an image, a [`ToolOutput`], or a `Result` of one of those.
    pub fn new<A, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
        function: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        F: Future<Output: Into<ToolOutput>> + Send + 'static,
    {
        let function: Callback<Value, ToolOutput> = Arc::new(move |arguments| {
            let text = json::write(&arguments);
            let read = match big_integers::may_be_in(&text) {
                // From text, a `u128` reads exactly.
                true => json::read_from(&mut serde_json::Deserializer::from_str(&text)),
                false => json::read(arguments),
            };
            let running = read.map(&function);
            Box::pin(async move {
                Ok(match running {
                    Ok(running) => running.await.into(),
                    Err(problem) => ToolOutput::refused(ErrorCode::InvalidArguments, problem),
                })
            })
        });
        Self { info: ToolInfo::new(name, description, input_schema), function }
    }

    /// Marks the tool as changing nothing.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.info.read_only = true;
        self
    }
}

impl<T: Into<ToolOutput>, E: std::fmt::Display> From<Result<T, E>> for ToolOutput {
    fn from(result: Result<T, E>) -> Self {
        // In the alternate form, `anyhow` gives the causes too.
        result.map_or_else(|error| Self::error(format!("{error:#}")), Into::into)
    }
}

/// All function tools of one agent.
pub(crate) struct Functions(pub(crate) Vec<Tool>);

impl Toolbox for Functions {
    fn name(&self) -> String {
        "functions".into()
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<ToolInfo>>> {
        Box::pin(async { Ok(self.0.iter().map(|tool| tool.info.clone()).collect()) })
    }

    fn call<'a>(&'a self, call: &'a Call, _: CallContext<'a>) -> BoxFuture<'a, Result<ToolOutput>> {
        Box::pin(async {
            match self.0.iter().find(|tool| tool.info.name == call.name) {
                Some(tool) => (tool.function)(call.arguments.clone().into()).await,
                None => Ok(ToolOutput::refused(
                    ErrorCode::NotFound,
                    format!("no function is named {}", call.name),
                )),
            }
        })
    }
}
