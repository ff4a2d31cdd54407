//! A run as text, for people and for judges.

use std::fmt;

use super::attempt::Attempt;
use super::call::ToolCall;
use super::details::ProgramOutput;
use super::message::{Message, ToolResult};
use super::run::{EventKind, Run};
use super::source::Source;
use crate::support::json::{self, Object};
use crate::support::text::{self, brief, count};
use crate::support::{duration, secrets};

const SPEECH: usize = 600;
const RESULT: usize = 200;
const ARGUMENT: usize = 120;

/// `name(a=1, b="two")`.
fn signature(name: &str, arguments: &Object) -> String {
    let arguments: Vec<String> = arguments
        .iter()
        .map(|(key, value)| format!("{}={}", brief(key, 60), text::literal(value, ARGUMENT)))
        .collect();
    format!("{}({})", brief(name, 130), arguments.join(", "))
}

impl ToolCall {
    pub(crate) fn signature(&self) -> String {
        match &self.raw_arguments {
            Some(raw) => format!("{}({})", brief(&self.name, 130), brief(raw, ARGUMENT)),
            None => signature(&self.name, &self.arguments),
        }
    }
}

fn label(source: Source) -> &'static str {
    match source {
        Source::Fault => " [injected]",
        Source::Cassette => " [recorded]",
        Source::Inferred => " [inferred]",
        Source::Live | Source::Script => "",
    }
}

fn row(margin: &str, words: &str) -> String {
    format!("{margin:<6} {words}")
}

fn call_rows(number: usize, call: &ToolCall) -> Vec<String> {
    let (signature, label) = (call.signature(), label(call.source));
    let images: String =
        call.images.iter().map(|image| format!(" [{}]", image.media_type)).collect();
    let mut rows = match (call.error_code, &call.error) {
        (Some(code), Some(error)) => vec![
            row(&format!("{number} err"), &signature),
            row("", &format!("{code}: {}{label}", brief(error, SPEECH))),
        ],
        _ if call.source == Source::Inferred && !call.executed => {
            let told = brief(call.result.as_deref().unwrap_or_default(), RESULT);
            vec![row(&number.to_string(), format!("{signature} [not run] {told}").trim_end())]
        }
        _ => {
            let result = brief(call.result.as_deref().unwrap_or_default(), RESULT);
            vec![row(&format!("{number} ok"), &format!("{signature} → {result}{images}{label}"))]
        }
    };
    if call.executed {
        rows.extend(
            call.schema_errors
                .iter()
                .map(|error| row("", &format!("schema: {}", brief(error, RESULT)))),
        );
    }
    rows.extend(
        call.output_errors
            .iter()
            .map(|error| row("", &format!("output schema: {}", brief(error, RESULT)))),
    );
    rows
}

fn program_rows(program: &ProgramOutput) -> impl Iterator<Item = String> {
    let streams = [("stdout", &program.stdout), ("stderr", &program.stderr)];
    let written = streams.into_iter().filter(|(_, output)| !output.trim().is_empty());
    written.map(|(stream, output)| row(stream, &text::brief_end(output, SPEECH)))
}

/// The row of an event that needs no other event to be understood.
fn plain_row(event: &EventKind) -> Option<String> {
    Some(match event {
        EventKind::User { message } => row("user", &brief(message.content(), SPEECH)),
        EventKind::Model(Attempt { reply: Some(reply), .. }) => {
            let parts =
                [("thinks", &reply.thinking), ("aside", &reply.commentary), ("agent", &reply.text)];
            let said = parts.into_iter().filter(|(_, words)| !words.trim().is_empty());
            said.map(|(margin, words)| row(margin, &brief(words, SPEECH)))
                .reduce(|above, below| format!("{above}\n{below}"))?
        }
        EventKind::Model(Attempt { failure: Some(failure), source, backoff_ms, .. }) => {
            let retry = backoff_ms
                .map(|ms| format!("; retry after {}", duration::show(duration::from_ms(ms))));
            let words = brief(&failure.message, SPEECH);
            row("model", &format!("{words}{}{}", label(*source), retry.unwrap_or_default()))
        }
        EventKind::Elicitation(asked) => {
            let answer = match &asked.answer {
                Some(_) if asked.url.is_some() => "accepted".into(),
                Some(answer) => text::literal(answer, RESULT),
                None if asked.cancelled => "cancelled".into(),
                None => "declined".into(),
            };
            let url = asked
                .url
                .as_ref()
                .map(|url| format!(" <{}>", brief(url, RESULT)))
                .unwrap_or_default();
            row(
                "asks",
                &format!("{}: {}{url} → {answer}", asked.server, brief(&asked.message, RESULT)),
            )
        }
        EventKind::Clarification { asked: true, reasoning, .. } => row(
            "judge",
            &format!("the agent asked instead of acting: {}", brief(reasoning, SPEECH)),
        ),
        EventKind::ToolsChanged { tools } => row(
            "note",
            &format!("the tools are now: {}", text::list(tools.iter().map(|t| &t.name))),
        ),
        EventKind::Note { text } => row("note", &brief(text, SPEECH)),
        _ => return None,
    })
}

/// One line of the verbose log, which is written while the run goes on.
pub(crate) fn event_line(agent: &str, event: &EventKind) -> Option<String> {
    let line = match event {
        EventKind::ToolRequested { call, .. } => {
            row("call", &signature(&call.name, &call.arguments))
        }
        EventKind::ToolFinished { output, .. } => {
            let margin = if output.error.is_some() { "err" } else { "ok" };
            row(margin, &format!("{}{}", brief(&output.as_text(), RESULT), label(output.source)))
        }
        other => plain_row(other)?,
    };
    Some(text::indent(&line, &format!("[{}] ", brief(agent, 60))))
}

impl Run {
    /// The agent, how the run ended, and what it took, on one line.
    pub(crate) fn headline(&self) -> String {
        let agent = &self.0.agent;
        let mut parts = vec![
            format!("{} ({})", brief(&agent.name, 80), brief(&agent.model, 80)),
            match self.clarification() {
                Some((true, _)) => format!("{}, but asked for clarification", self.ended_as()),
                _ => self.ended_as().to_string(),
            },
            count(self.replies().count(), "reply"),
        ];
        if self.source() != Source::Script || self.known_usage().total() > 0 {
            parts.push(format!("{} tokens", text::thousands(self.known_usage().total())));
            parts.push(text::dollars(self.cost_usd()));
        }
        parts.push(duration::show(self.duration()));
        if self.source() == Source::Cassette {
            parts.push("replayed".into());
        }
        parts.join(" · ")
    }

    /// The calls and their results as plain text, to give a judge as context.
    pub fn tool_context(&self) -> String {
        let part = |words: &str| text::cut(&secrets::scrub(words), 4_000).into_owned();
        let calls =
            self.all_tool_calls().iter().chain(self.pending()).zip(1..).map(|(call, number)| {
                let arguments = json::write(&call.arguments);
                let outcome =
                    match (call.result.as_deref().map(part), call.error.as_deref().map(part)) {
                        (Some(result), None) => format!("result: {result}"),
                        (Some(result), Some(error)) => format!("error: {error}\nresult: {result}"),
                        (None, Some(error)) => format!("error: {error}"),
                        (None, None) => "waiting for confirmation; it has not run".to_owned(),
                    };
                format!("{number}. {} {}\n{outcome}", call.name, part(&arguments))
            });
        Some(calls.collect::<Vec<_>>().join("\n"))
            .filter(|all| !all.is_empty())
            .unwrap_or_else(|| "No tools were called.".into())
    }
}

/// Ends the first line of an error that goes on with a diff.
pub(crate) const DIFF_LEGEND: &str = " (- recorded, + now):";

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = Vec::new();
        if !self.0.history.is_empty() {
            rows.push(row(
                "",
                &format!("(after {})", count(self.earlier_messages(), "earlier message")),
            ));
        }
        let mut calls = self.all_tool_calls().iter().zip(1..);
        // A sub-agent's record comes before the call that it answers, and is shown under it.
        let mut subagents = Vec::new();
        for event in self.events() {
            match event {
                EventKind::Subagent { run } => {
                    subagents.push(text::indent(&run.to_string(), "       "))
                }
                EventKind::ToolFinished { .. } => {
                    rows.extend(calls.next().into_iter().flat_map(|(call, n)| call_rows(n, call)));
                    rows.append(&mut subagents);
                }
                other => {
                    if let Some(row) = plain_row(other) {
                        rows.append(&mut subagents);
                        rows.push(row);
                    }
                }
            }
        }
        rows.append(&mut subagents);
        rows.extend(self.0.program.iter().flat_map(program_rows));
        rows.extend(self.pending().iter().map(|call| row("waits", &call.signature())));
        // A provider's failure has its own row, and a harness error is shown where it is raised.
        let said = self.attempts().next_back().is_some_and(|last| last.failure.is_some());
        let error = self.failure().filter(|_| !said).and_then(|error| error.lines().next());
        // The diff that the line announces is not shown here.
        let error = error.map(|error| error.trim_end_matches(DIFF_LEGEND));
        rows.extend(error.map(|error| row("stop", &brief(error, SPEECH))));
        f.write_str(&self.headline())?;
        rows.iter().try_for_each(|row| write!(f, "\n{}", text::indent(row, "  ")))
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Run({})", self.headline())
    }
}

impl Run {
    /// The transcript, followed by its messages in full.
    pub(crate) fn conversation(&self) -> String {
        let mut whole = format!("{self}\n");
        if !self.effective_system_prompt().is_empty() {
            whole += &format!("\n[system]\n{}\n", self.effective_system_prompt());
        }
        for message in self.messages().iter().skip(self.0.history.omitted()) {
            whole += &format!("\n[{}]\n{}\n", message.role(), message.in_full());
        }
        text::printable(&secrets::scrub(&whole))
    }
}

impl Message {
    /// The words, calls and images of the message, with nothing cut.
    pub(crate) fn in_full(&self) -> String {
        let extras: Vec<String> = match self {
            Self::System { .. } => Vec::new(),
            Self::User { images, .. } | Self::Tool(ToolResult { images, .. }) => {
                images.iter().map(|image| format!("{image:?}")).collect()
            }
            Self::Assistant(reply) => {
                reply.calls.iter().map(|call| whole_call(&call.name, &call.arguments)).collect()
            }
        };
        let words = Some(self.content().to_owned()).filter(|words| !words.is_empty());
        words.into_iter().chain(extras).collect::<Vec<_>>().join("\n")
    }
}

/// A call with all of its arguments, in an order that does not depend on the model's.
pub(crate) fn whole_call(name: &str, arguments: &Object) -> String {
    let mut arguments = serde_json::Value::from(arguments.clone());
    arguments.sort_all_objects();
    format!("{name} {}", json::write(&arguments))
}
