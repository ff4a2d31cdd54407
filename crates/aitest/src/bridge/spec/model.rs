//! A provider or a script.

use serde::Deserialize;

use super::answer::{self, ReplySpec};
use crate::bridge::mailbox::Mailbox;
use crate::bridge::response::{Argument, FunctionId};
use crate::model::{AnyModel, Provider, Script, ScriptRoute, Step, StepKind};
use crate::record::Request;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(in crate::bridge) enum ModelSpec {
    Provider(Box<Provider>),
    /// Scripts of one `identity` share their position in a test. An agent's script that has
    /// answered in the test may come without routes, if it has no functions.
    Script {
        identity: u64,
        routes: Vec<RouteSpec>,
    },
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(in crate::bridge) struct RouteSpec {
    /// The text to look for in the system prompt. A route without one takes every request.
    key: Option<String>,
    #[serde(default)]
    steps: Vec<StepSpec>,
    /// Answers once the steps are used up.
    always: Option<FunctionId>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StepSpec {
    Reply(ReplySpec),
    Function(FunctionId),
}

impl ModelSpec {
    pub(super) fn build(self, mailbox: &Mailbox) -> AnyModel {
        let function = |function| {
            let encode = |request: Request| Argument::Request((&request).into());
            Step(StepKind::Function(mailbox.callback(function, encode, answer::reply)))
        };
        let step = |step| match step {
            StepSpec::Reply(reply) => reply.build().into(),
            StepSpec::Function(id) => function(id),
        };
        let route = |RouteSpec { key, steps, always }| ScriptRoute {
            key,
            steps: Vec::from_iter(steps.into_iter().map(step)).into(),
            always: always.map(function),
        };
        match self {
            Self::Provider(provider) => (*provider).into(),
            Self::Script { identity, routes } => {
                Script { identity, routes: routes.into_iter().map(route).collect() }.into()
            }
        }
    }
}
