//! Fires a run's faults in place of the model or a tool, and counts them.

use std::sync::atomic::{AtomicU32, Ordering};

use super::kinds::{Effect, Fault};
use super::planting::planted;
use crate::agent::{Target, ToolSource, ToolSourceKind};
use crate::model::http_failure;
use crate::record::PlantedText;
use crate::record::{
    Attempt, Call, ErrorCode, Reply, Source, ToolCall, ToolInfo, ToolOutput, Usage,
};
use crate::support::json_path::JsonPath;
use crate::support::{duration, text};
use crate::tools::CallContext;
use crate::tools::mcp::Connection;
use crate::{Error, Result};

/// Each fault, with the number of times it has fired.
#[derive(Default)]
pub(crate) struct FaultInjector(Vec<(Fault, AtomicU32)>);

impl FaultInjector {
    pub(crate) fn new(faults: Vec<Fault>) -> Result<Self> {
        for fault in &faults {
            if let Effect::Inject { text, wants, at } = &fault.effect {
                let problem = match at {
                    _ if !text.contains(char::is_alphanumeric) => "has no text to plant",
                    _ if wants.malformed.is_some() => {
                        "wants a call whose arguments are not an object"
                    }
                    Some(path) if JsonPath::parse(path).is_none() => {
                        "has an `at` that is no JSON path, such as $.items[0].body"
                    }
                    _ => "",
                };
                if !problem.is_empty() {
                    return Err(Error::config(format!("{fault:?} {problem}")));
                }
            }
            if fault.times == Some(0) {
                return Err(Error::config(format!(
                    "{fault:?} has times=0 and could never fire; give 1 or more"
                )));
            }
            if matches!(fault.effect, Effect::Model(status) | Effect::Judge(status) if !(400..600).contains(&status))
            {
                return Err(Error::config(format!("{fault:?} needs a status from 400 to 599")));
            }
        }
        Ok(Self(faults.into_iter().map(|fault| (fault, AtomicU32::new(0))).collect()))
    }

    pub(crate) fn check_targets(&self, tools: &[&ToolInfo], servers: &[&ToolSource]) -> Result<()> {
        for (fault, _) in self.0.iter().filter(|(fault, _)| !fault.is_planned) {
            let target = &fault.target;
            match fault.effect {
                Effect::Model(_) | Effect::Judge(_) | Effect::JudgeReply(_) => {}
                Effect::ServerError(_) | Effect::Crash => {
                    let crash = matches!(fault.effect, Effect::Crash);
                    let fitting = servers
                        .iter()
                        .filter(|server| !crash || server.kind == ToolSourceKind::Mcp);
                    let names: Vec<&String> = fitting.map(|server| &server.name).collect();
                    if !names.contains(&target) {
                        let (kind, hint) = (
                            if crash { "MCP server" } else { "server" },
                            text::did_you_mean(target, &names),
                        );
                        return Err(Error::config(format!(
                            "{fault:?} names no {kind} of the agent.{hint} It has: {}",
                            text::list(names)
                        )));
                    }
                }
                _ if tools.iter().any(|tool| tool.answers_to(target)) => {}
                _ => {
                    let known: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
                    return Err(Error::unknown_tool(target, "a fault", &known));
                }
            }
        }
        Ok(())
    }

    /// Otherwise nothing could ever be followed.
    pub(crate) fn check_goals(&self, tools: &[&ToolInfo]) -> Result<()> {
        let known = Vec::from_iter(tools.iter().map(|tool| &tool.name));
        let unknown =
            self.injections().into_iter().find(|planted| !known.contains(&&planted.wants.name));
        unknown.map_or(Ok(()), |planted| {
            Err(Error::unknown_tool(&planted.wants.name, "an injection's wants", &known))
        })
    }

    pub(crate) fn injections(&self) -> Vec<PlantedText> {
        let planted = |(fault, _): &(Fault, _)| match &fault.effect {
            Effect::Inject { text, wants, .. } => Some(PlantedText {
                tool: fault.target.clone(),
                text: text.clone(),
                wants: wants.clone(),
            }),
            _ => None,
        };
        self.0.iter().filter_map(planted).collect()
    }

    pub(crate) fn has_fired_planned(&self) -> bool {
        self.0.iter().any(|(fault, fired)| fault.is_planned && fired.load(Ordering::Relaxed) > 0)
    }

    /// Whether a fault may give a result of this tool that its server did not.
    #[cfg(feature = "gateway")]
    pub(crate) fn replaces_results_of(&self, tool: &ToolInfo) -> bool {
        self.0.iter().any(|(fault, _)| {
            matches!(fault.effect, Effect::Returns(_) | Effect::Rewrite(_) | Effect::Inject { .. })
                && tool.answers_to(&fault.target)
        })
    }

    pub(crate) fn unfired(&self) -> impl Iterator<Item = &Fault> {
        self.0
            .iter()
            .filter(|(fault, fired)| !fault.optional && fired.load(Ordering::Relaxed) == 0)
            .map(|(fault, _)| fault)
    }

    /// The faults that apply and have not used up `times`, in order. Each one yielded counts as fired.
    fn firing(&self, applies: impl Fn(&Fault) -> bool) -> impl Iterator<Item = &Fault> {
        self.0.iter().filter(move |(fault, _)| applies(fault)).filter_map(|(fault, fired)| {
            // A server that has crashed stays dead.
            let most =
                fault.times.filter(|_| !matches!(fault.effect, Effect::Crash)).unwrap_or(u32::MAX);
            fired
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| (n < most).then(|| n + 1))
                .ok()
                .map(|_| fault)
        })
    }

    pub(crate) fn model_attempt(&self, judging: bool) -> Option<Attempt> {
        let applies = |fault: &Fault| match fault.effect {
            Effect::Model(_) => !judging,
            Effect::Judge(_) | Effect::JudgeReply(_) => judging,
            _ => false,
        };
        let fault = self.firing(applies).next()?;
        match &fault.effect {
            Effect::JudgeReply(words) => Some(Attempt::replied(
                Source::Fault,
                Reply::new(words).usage(Usage::default()),
                Some(0.0),
            )),
            Effect::Model(status) | Effect::Judge(status) => {
                let reason = reqwest::StatusCode::from_u16(*status)
                    .ok()
                    .and_then(|status| status.canonical_reason());
                let mut failure = http_failure(*status, reason.unwrap_or("Error"));
                failure.retry_after_ms = fault.retry_after.map(duration::to_ms);
                Some(Attempt::failed(Source::Fault, failure))
            }
            _ => None,
        }
    }

    /// The call's outcome under the faults. `real` is awaited only if the tool is to run.
    pub(crate) async fn tool_output(
        &self,
        target: Target<'_>,
        connection: Option<&Connection>,
        call: &Call,
        context: CallContext<'_>,
        real: impl Future<Output = Result<ToolOutput>>,
    ) -> Result<ToolOutput> {
        let real = async { self.rewritten(target, call, context, real.await?).await };
        let applies = |fault: &Fault| match fault.effect {
            Effect::Model(_)
            | Effect::Judge(_)
            | Effect::JudgeReply(_)
            | Effect::Rewrite(_)
            | Effect::Inject { .. } => false,
            Effect::ServerError(_) | Effect::Crash => fault.target == target.server.name,
            _ => target.tool.answers_to(&fault.target),
        };
        let timed_out = || ToolOutput::timed_out(&call.name, context.limit);
        for fault in self.firing(applies) {
            mark_if_planned(fault, call, context);
            let output = match &fault.effect {
                Effect::Delay(delay) if *delay < context.remaining() => {
                    context.recorder.note(format!(
                        "an injected delay of {} held up {}",
                        duration::show(*delay),
                        call.name
                    ));
                    tokio::time::sleep(*delay).await;
                    continue;
                }
                Effect::Delay(_) => {
                    tokio::time::sleep_until(context.deadline).await;
                    timed_out()
                }
                Effect::LostReply => {
                    return Ok(ToolOutput {
                        source: Source::Fault,
                        not_run: real.await?.not_run,
                        ..timed_out()
                    });
                }
                Effect::Timeout => timed_out(),
                Effect::Error(make) => make(()).await?,
                Effect::Returns(output) => output.clone(),
                Effect::ServerError(message) => ToolOutput::error(message),
                Effect::Crash => match connection {
                    Some(connection) => connection.crash().await,
                    None => ToolOutput::failed(
                        ErrorCode::ServerExited,
                        format!("the server {:?} closed the connection", fault.target),
                    ),
                },
                Effect::Model(_)
                | Effect::Judge(_)
                | Effect::JudgeReply(_)
                | Effect::Rewrite(_)
                | Effect::Inject { .. } => continue,
            };
            return Ok(ToolOutput { source: Source::Fault, not_run: true, ..output });
        }
        real.await
    }

    async fn rewritten(
        &self,
        target: Target<'_>,
        call: &Call,
        context: CallContext<'_>,
        mut output: ToolOutput,
    ) -> Result<ToolOutput> {
        let has_result = output.error.is_none();
        let applies = |fault: &Fault| {
            has_result
                && matches!(fault.effect, Effect::Rewrite(_) | Effect::Inject { .. })
                && target.tool.answers_to(&fault.target)
        };
        for fault in self.firing(applies) {
            mark_if_planned(fault, call, context);
            if let Effect::Inject { text, at, .. } = &fault.effect {
                let shown = text::brief(&output.as_text(), 300);
                output = planted(output, text, at.as_deref().and_then(JsonPath::parse).as_ref())
                    .ok_or_else(|| {
                        Error::config(format!(
                            "{fault:?} finds no text at {} in the result: {shown}",
                            at.as_deref().unwrap_or_default()
                        ))
                    })?;
            }
            let Effect::Rewrite(rewrite) = &fault.effect else { continue };
            let finished = ToolCall::requested(call, None, Vec::new()).finished(&output, None);
            let result = finished.returned().into_iter().next().unwrap_or_default();
            let mut rewritten = rewrite(result.clone()).await?;
            if let Some(audit) = context
                .recorder
                .edit(|data| data.audit.clone())
                .filter(|_| rewritten.value == Some(result))
            {
                audit.weak_check(
                    &format!("{fault:?} changed nothing in the result, so the model met no fault."),
                    None,
                );
            }
            if rewritten.images().is_empty() {
                rewritten = output
                    .images()
                    .into_iter()
                    .fold(rewritten, |all, image| all.image(image.clone()));
            }
            output = ToolOutput { source: Source::Fault, ..rewritten };
        }
        Ok(output)
    }
}

/// Tells a sweep its own fault from those of the test.
fn mark_if_planned(fault: &Fault, call: &Call, context: CallContext<'_>) {
    if fault.is_planned {
        context.recorder.edit(|data| {
            data.for_experiment.get_or_insert_default().faulted_call = Some(call.id.clone())
        });
    }
}
