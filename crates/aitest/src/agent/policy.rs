//! Which calls are denied, and which wait for confirmation.

use crate::Result;
use crate::record::{Decision, ToolCall, ToolInfo};
use crate::support::{Callback, callback, strings};

/// Which calls are denied, and which stop the run until the test confirms them. Denial wins.
#[derive(Clone, Default)]
pub struct Policy {
    pub(crate) confirm: Vec<String>,
    pub(crate) confirm_writes: bool,
    pub(crate) deny: Vec<String>,
    pub(crate) decide: Option<Callback<ToolCall, Decision>>,
}

impl Policy {
    /// A policy that allows everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// A policy that asks `decide` about each call.
    pub fn from_fn(decide: impl Fn(&ToolCall) -> Decision + Send + Sync + 'static) -> Self {
        Self { decide: Some(callback(move |call| decide(&call))), ..Self::default() }
    }

    /// Calls to these tools wait for confirmation.
    #[must_use]
    pub fn confirm(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.confirm.extend(strings(tools));
        self
    }

    /// Calls to every tool that is not marked read-only wait for confirmation.
    #[must_use]
    pub fn confirm_writes(self) -> Self {
        Self { confirm_writes: true, ..self }
    }

    /// Calls to these tools are denied.
    #[must_use]
    pub fn deny(mut self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.deny.extend(strings(tools));
        self
    }

    pub(crate) fn confirms(&self) -> bool {
        self.confirm_writes || !self.confirm.is_empty()
    }

    /// `None` if the policy has nothing to say.
    pub(super) async fn decision(
        &self,
        tool: &ToolInfo,
        call: impl FnOnce() -> ToolCall,
    ) -> Result<Option<Decision>> {
        let names = |list: &[String]| list.iter().any(|name| tool.answers_to(name));
        let decided = match &self.decide {
            _ if names(&self.deny) => Some(Decision::Deny),
            Some(decide) => Some(decide(call()).await?),
            None => None,
        };
        let asks = names(&self.confirm) || (self.confirm_writes && !tool.read_only);
        Ok(if asks && decided != Some(Decision::Deny) { Some(Decision::Ask) } else { decided })
    }
}
