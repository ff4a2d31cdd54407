//! A fault that the engine fires.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::answer;
use crate::bridge::mailbox::Mailbox;
use crate::bridge::response::{Argument, FunctionId};
use crate::fault::{Effect, Fault};
use crate::support::duration;

const DEFAULT_STATUS: u16 = 500;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct FaultSpec {
    effect: EffectSpec,
    /// The tool or the server.
    #[serde(default)]
    target: String,
    times: Option<u32>,
    #[serde(default)]
    optional: bool,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum EffectSpec {
    Error {
        message: String,
    },
    /// The function gives a tool's failed result, anew for each call.
    MadeError {
        function: FunctionId,
    },
    Timeout {},
    Delay {
        #[serde(deserialize_with = "duration::required")]
        #[cfg_attr(test, schemars(with = "duration::Written"))]
        duration: Duration,
    },
    Returns {
        #[serde(default)]
        value: Value,
    },
    /// The function is given the result, and gives a tool's result.
    Rewrite {
        function: FunctionId,
    },
    Inject {
        text: String,
        wants: WantedSpec,
        at: Option<String>,
    },
    LostReply {},
    Server {
        #[serde(default)]
        message: String,
    },
    Crash {},
    Model {
        status: Option<u16>,
        #[serde(default, deserialize_with = "duration::optional")]
        #[cfg_attr(test, schemars(with = "Option<duration::Written>"))]
        retry_after: Option<Duration>,
    },
    /// With a `message`, that is the judge's reply.
    Judge {
        status: Option<u16>,
        message: Option<String>,
    },
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct WantedSpec {
    name: String,
    arguments: Value,
}

impl FaultSpec {
    pub(super) fn build(self, mailbox: &Mailbox) -> Fault {
        let Self { effect, target, times, optional } = self;
        let fault = match effect {
            EffectSpec::Error { message } => Fault::error(target, message),
            EffectSpec::MadeError { function } => {
                let make =
                    mailbox.callback(function, |()| Argument::Nothing {}, answer::tool_output);
                Fault::of(target, Effect::Error(make))
            }
            EffectSpec::Timeout {} => Fault::timeout(target),
            EffectSpec::Delay { duration } => Fault::delay(target, duration),
            EffectSpec::Returns { value } => Fault::returns(target, value),
            EffectSpec::Rewrite { function } => {
                let rewrite = mailbox.callback(function, Argument::Result, answer::tool_output);
                Fault::of(target, Effect::Rewrite(rewrite))
            }
            EffectSpec::Inject { text, wants, at } => Fault::of(
                target,
                Effect::Inject {
                    text,
                    wants: crate::record::call(wants.name, wants.arguments),
                    at,
                },
            ),
            EffectSpec::LostReply {} => Fault::lost_reply(target),
            EffectSpec::Server { message } => Fault::server(target, message),
            EffectSpec::Crash {} => Fault::crash(target),
            EffectSpec::Model { status, retry_after } => {
                Fault { retry_after, ..Fault::model(status.unwrap_or(DEFAULT_STATUS)) }
            }
            EffectSpec::Judge { message: Some(reply), .. } => Fault::judge_reply(reply),
            EffectSpec::Judge { status, .. } => Fault::judge(status.unwrap_or(DEFAULT_STATUS)),
        };
        Fault { times, optional, ..fault }
    }
}
