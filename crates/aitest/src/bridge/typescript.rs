//! Puts TypeScript's names for things into the engine's messages.

use crate::support::text::regex;
use crate::writer::names::lower_camel;

/// In order, since one may hold another.
const PHRASES: &[(&str, &str)] = &[
    ("expect(result, subagents=True)", "expect(result.subagents())"),
    ("subagents=False", "result.subagents(false)"),
    ("subagent_invocations", "subagentResults"),
    ("no_errors()", "toHaveNoErrors()"),
    ("succeeded()", "toHaveSucceeded()"),
    ("stopped(…)", "toHaveStopped(…)"),
    ("or stop_reason", "or stopReason"),
    ("tool_failed(…)", "toHaveToolFailed(…)"),
    ("never_called(…)", "toHaveNeverCalled(…)"),
    ("within(tokens=…)", "toBeWithin({ tokens })"),
    ("require(min_pass_rate)", "require(minPassRate)"),
    ("faults=[Fault.inject(…)]", "faults: [Fault.inject(…)]"),
    ("optional=True", "optional: true"),
    ("resources=True", "resources: true"),
    ("skills=[…]", "skills: […]"),
    ("trials=N", "trials: N"),
    ("concurrency=1", "concurrency: 1"),
    ("replay=\"live\"", "replay: \"live\""),
    ("replay=\"recorded\"", "replay: \"recorded\""),
    ("scope=\"module\" or scope=\"session\"", "scope: \"file\""),
    ("the scope \"function\"", "the scope \"test\""),
    ("as in inputs=", "as a second argument such as "),
    ("require_pass_rate:", "require:"),
    ("aitest_run.", "aitest."),
    ("aitest_run:", "aitest.run:"),
    ("the aitest marker", "the test's options"),
    ("assert_score", "require"),
    ("--aitest-model", "the option model"),
    ("--aitest-max-iterations", "the option maxTurns"),
    ("--aitest-max-cost", "the option maxCost"),
    ("--aitest-cassettes", "the option cassettes"),
    ("None to decline", "null to decline"),
    ("expected a dict", "expected an object"),
    ("type: a dict", "type: an object"),
    ("return a dict", "return an object"),
    ("pytest stopped", "the runner stopped"),
];

/// Only the first line has the names of options. Those below may quote a tool's, or a cassette's.
pub(super) fn respelled(message: &str) -> String {
    let message =
        PHRASES.iter().fold(message.to_owned(), |text, (ours, theirs)| text.replace(ours, theirs));
    let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
    let names = match first.contains("unknown field") {
        true => regex!(r"\b[a-z]+(_[a-z]+)+\b"),
        false => regex!(
            r"\b(allowed_tools|max_(tokens|turns|score|retries)|cost_usd|tool_(timeout|search)|timeout_ms|skill_scripts|known_failure|min_(pass_rate|total|pct|dimensions)|system_prompt|help_flag|discover_help|allow_shell_syntax|on_(authorize|elicitation|url_elicitation|sampling)|from_config|client_(id|secret|metadata_url)|extra_body|api_(base|key|version)|aws_region_name)\b"
        ),
    };
    names.replace_all(first, |found: &regex::Captures| lower_camel(&found[0])).into_owned() + rest
}
