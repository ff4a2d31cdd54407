//! The HTML report: one file, in which `page/` draws the data that is gathered here.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::analysis::Analysis;
use crate::Result;
use crate::record::{Attempt, EventKind, Image, Run, Source, summary};
use crate::results::{Comparison, Outcome, Spend, Suite, TestRecord};
use crate::support::json::{self, Object};
use crate::support::text::{self};
use crate::support::{files, limits, secrets};

const PAGE: &str = include_str!("page/index.html");
const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/address.js"),
    include_str!("page/table.js"),
    include_str!("page/search.js"),
    include_str!("page/overview.js"),
    include_str!("page/tests.js"),
    include_str!("page/agents.js"),
    include_str!("page/tools.js"),
    include_str!("page/sweep.js"),
    include_str!("page/diagram.js"),
    include_str!("page/run.js"),
    include_str!("page/test.js"),
    include_str!("page/app.js"),
);

pub(crate) fn write_page(suite: &Suite, path: &Path) -> Result<()> {
    files::write_atomic_with(path, |to| write(suite, &Analysis::of(suite), to))
}

/// A test at a time: as one `Value` or one text, the data would take several times its size.
pub(super) fn write(suite: &Suite, analysis: &Analysis, to: &mut dyn Write) -> io::Result<()> {
    let mut shared = Shared::default();
    // When the page is full, the tests that passed are the ones to go without details.
    let mut order: Vec<usize> = (0..suite.tests.len()).collect();
    order.sort_by_key(|place| suite.tests[*place].ending.outcome == Outcome::Passed);
    let mut details: HashMap<usize, String> = HashMap::new();
    let (mut size, mut escaped_size) = (0, 0);
    for place in order {
        if size >= limits::PAGE_DETAIL_BYTES {
            break;
        }
        let detail = shared.detail(&suite.tests[place]);
        let needed = size_in_page(&detail);
        // One outsize test goes without, and leaves its room to the others.
        if escaped_size + needed <= limits::PAGE_DETAIL_WRITTEN_BYTES {
            (size, escaped_size) = (size + detail.len(), escaped_size + needed);
            details.insert(place, detail);
        } else if needed < limits::PAGE_DETAIL_BYTES / 8 {
            break;
        }
    }
    let mut data = json!({
        "name": suite.name,
        "timestamp": format!("{:.0}", suite.timestamp),
        "duration_ms": suite.duration_ms,
        "summary": super::json::summary(suite),
        "analysis": analysis,
        "comparison": suite.comparison,
        "comparison_note": suite.comparison.as_ref().and_then(Comparison::note),
        "mistakes": analysis.tools.mistakes(),
        "problems": suite.problems,
        "sweep": suite.sweep,
        "texts": shared.texts,
    });
    json::map_strings(&mut data, &bounded);
    data["images"] = shared.images.into();
    data["insights"] = json!(suite.insights.as_ref().map(|insights| json!({
        "model": insights.model,
        "cost_usd": insights.cost_usd,
        "html": insights.html(),
    })));

    let (before, after) = PAGE.split_once("/*DATA*/").unwrap_or((PAGE, ""));
    let head = in_script(&std::mem::take(&mut data));
    let head = head.strip_suffix('}').unwrap_or(&head);
    write!(to, "{}{head},\"tests\":[", before.replacen("/*STYLE*/", STYLE, 1))?;
    for (place, test) in suite.tests.iter().enumerate() {
        let mut row = row(test, &analysis.agents_of[place]);
        json::map_strings(&mut row, &bounded);
        row["detail"] = details.remove(&place).into();
        write!(to, "{}{}", if place > 0 { "," } else { "" }, in_script(&row))?;
    }
    write!(to, "]}}{}", after.replacen("/*SCRIPT*/", SCRIPT, 1))
}

fn row(test: &TestRecord, agents: &BTreeSet<usize>) -> Value {
    let (spend, tally) = (Spend::of(&test.runs), test.tally());
    let runs = || test.runs.iter().flat_map(Run::with_subagents);
    json!({
        "name": test.name,
        "outcome": test.ending.outcome,
        "outage": test.is_outage(),
        "duration_ms": test.ending.duration_ms,
        "error": test.ending.error,
        "docstring": test.ending.docstring,
        "session": test.session,
        "agents": agents,
        "trials": test.trials.len(),
        "tally": tally,
        "interval": tally.interval(),
        "tokens": spend.usage.total(),
        "cost_usd": test.runs.iter().try_fold(0.0, |sum, run| Some(sum + run.cost_usd()?)),
        "tool_calls": runs().map(|run| run.all_tool_calls().len()).sum::<usize>(),
        "sources": Vec::from_iter([Source::Live, Source::Cassette, Source::Script].into_iter().filter(|s| runs().any(|run| run.source() == *s))),
        "injected": runs().any(Run::met_fault),
    })
}

/// JSON that can neither end a script element nor open a comment in it.
fn in_script(value: &Value) -> String {
    let json = value.to_string();
    let escape = |found: &regex::Captures| {
        found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>()
    };
    text::regex!("[<>&\u{2028}\u{2029}]").replace_all(&json, escape).into_owned()
}

/// As a JSON string within a script element.
fn size_in_page(detail: &str) -> usize {
    let size = |byte| match byte {
        b'<' | b'>' | b'&' => 6,
        b'"' | b'\\' => 2,
        _ => 1,
    };
    detail.bytes().map(size).sum()
}

fn bounded(words: &str) -> std::borrow::Cow<'_, str> {
    match secrets::scrub(words) {
        std::borrow::Cow::Borrowed(words) => text::cut(words, limits::PAGE_TEXT_CHARS),
        scrubbed => text::cut(&scrubbed, limits::PAGE_TEXT_CHARS).into_owned().into(),
    }
}

/// What many runs have in common, kept once.
#[derive(Default)]
struct Shared {
    /// Data URLs, by hash.
    images: Object,
    image_bytes: usize,
    /// System prompts, by hash.
    texts: Object,
}

impl Shared {
    fn detail(&mut self, test: &TestRecord) -> String {
        let mut detail = json!({
            "params": test.ending.params,
            "trials": test.trials,
            "verdicts": test.verdicts,
            "runs": test.runs.iter().map(|run| self.run(run)).collect::<Value>(),
            "judges": Spend::of(&test.judge_runs),
        });
        json::map_strings(&mut detail, &bounded);
        detail.to_string()
    }

    fn run(&mut self, run: &Run) -> Value {
        let mut calls = run.all_tool_calls().iter();
        let mut timeline: Vec<Value> = Vec::new();
        for event in &run.0.events {
            let mut step = match &event.kind {
                EventKind::User { message } => json!({"type": "user", "text": message.content()}),
                EventKind::Model(attempt @ Attempt { reply, failure, .. }) => json!({
                    "type": "model",
                    "source": attempt.source,
                    "text": reply.as_ref().map(|reply| &reply.text),
                    "thinking": reply.as_ref().map(|reply| &reply.thinking),
                    "commentary": reply.as_ref().map(|reply| &reply.commentary),
                    "calls": reply.as_ref().map_or(0, |reply| reply.calls.len()),
                    "error": failure.as_ref().map(|failure| &failure.message),
                    "tokens": attempt.usage().map(|usage| usage.total()),
                    "duration_ms": attempt.duration_ms,
                }),
                EventKind::ToolFinished { .. } => {
                    let Some(call) = calls.next() else { continue };
                    let mut shown = summary::of_call(call);
                    shown["images"] =
                        call.images.iter().map(|image| json!(self.image(image))).collect();
                    json!({"type": "call", "call": shown})
                }
                // It comes just before the call that it answers.
                EventKind::Subagent { run } => {
                    json!({"type": if run.0.sampled { "sampling" } else { "subagent" }, "run": self.run(run)})
                }
                EventKind::Note { .. }
                | EventKind::Elicitation(_)
                | EventKind::Clarification { .. } => json::value(&event.kind),
                _ => continue,
            };
            step["at_ms"] = json!(event.at_ms);
            timeline.push(step);
        }
        timeline.extend(run.pending().iter().map(|call| {
            json!({
                "type": "pending",
                "call": summary::of_call(call),
                "at_ms": run.0.duration_ms,
            })
        }));
        let prompt_key = json::digest(run.effective_system_prompt());
        self.texts.entry(&prompt_key).or_insert_with(|| run.effective_system_prompt().into());
        json!({
            "agent": run.agent_name(),
            "model": run.0.agent.model,
            "source": run.source(),
            "success": run.is_success(),
            "stop_reason": run.ended_as(),
            "error": run.failure(),
            "duration_ms": run.0.duration_ms,
            "tokens": run.known_usage().total(),
            "cost_usd": run.cost_usd(),
            "rate_limit_stats": run.rate_limit_stats(),
            "asked_for_clarification": run.asked_for_clarification(),
            "system_prompt": prompt_key,
            "history": run.0.history.stored().map(|message| json!({
                "role": message.role(),
                "text": message.in_full(),
            })).collect::<Value>(),
            "history_omitted": run.0.history_omitted,
            "checks": run.assertions(),
            "files_changed": run.files_changed(),
            "program": run.0.program,
            "final_response": run.final_response(),
            "timeline": timeline,
        })
    }

    /// The image's key; `None` for one that the page has no room for, or that is not a plain picture.
    fn image(&mut self, image: &Image) -> Option<String> {
        let key = json::digest(&*image.base64);
        if !self.images.contains_key(&key) {
            let plain = text::regex!(r"^image/(png|jpeg|gif|webp)$").is_match(image.media_type());
            self.image_bytes = Some(self.image_bytes + image.base64.len())
                .filter(|bytes| plain && *bytes <= limits::PAGE_IMAGE_BYTES)?;
            self.images.insert(key.clone(), image.data_url().into());
        }
        Some(key)
    }
}

impl Run {
    fn met_fault(&self) -> bool {
        self.attempts().any(|attempt| attempt.source == Source::Fault)
            || self.all_tool_calls().iter().any(|call| call.source == Source::Fault)
    }
}
