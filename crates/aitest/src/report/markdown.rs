//! A report that fits a pull-request comment.

use super::analysis::Analysis;
use super::terminal;
use crate::results::{Outcome, Suite};
use crate::support::text::{self, brief, dollars, regex, thousands};
use crate::support::{limits, secrets};

const ROWS: usize = 20;

/// Escapes untrusted text, so that it can start no markup, link, mention or table cell.
fn plain(words: &str) -> String {
    let escaped = regex!(r"[\\`*_\[\]|~#!$]").replace_all(&brief(words, 400), r"\$0").into_owned();
    let entities = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("@", "@&#8203;"),
        ("://", ":&#8203;//"),
        ("www.", "www&#8203;."),
    ];
    entities.iter().fold(escaped, |words, (raw, entity)| words.replace(raw, entity))
}

fn fenced(words: &str, limit: usize) -> String {
    let words = text::printable(&text::cut(&secrets::scrub(words), limit));
    let fence =
        "`".repeat(regex!("`+").find_iter(&words).map(|run| run.len() + 1).fold(3, usize::max));
    format!("{fence}text\n{words}\n{fence}")
}

pub(crate) fn render(suite: &Suite, analysis: &Analysis) -> String {
    let totals = terminal::summary(suite, false);
    let mut parts = vec![format!("## aitest: {}", totals[0])];
    parts.extend(totals[1..].iter().map(|line| plain(line)));
    parts.extend(suite.problems.iter().map(|problem| format!("**Not met:** {}", plain(problem))));
    if let Some(comparison) = &suite.comparison {
        parts.push(format!(
            "### Against the baseline: {}\n\n{}",
            comparison.verdict,
            fenced(&comparison.lines().join("\n"), 6_000)
        ));
    }
    if !analysis.agents.is_empty() {
        let rows = analysis.agents.iter().take(ROWS).map(|agent| {
            let per_pass = if agent.tally.passed == 0 {
                "no pass".to_owned()
            } else {
                dollars(agent.cost_per_pass)
            };
            format!(
                "\n| {} | {} | {} | {} | {} |",
                plain(&agent.name),
                agent.tally,
                agent.tally.errors,
                thousands(agent.tokens),
                plain(&per_pass)
            )
        });
        let head = "| Agent | Passed | Errors | Tokens | Cost per pass |\n|---|---|---|---|---|";
        let note: String =
            analysis.notes(ROWS).into_iter().map(|note| plain(note) + "\n\n").collect();
        parts.push(format!(
            "### Agents\n\n{note}{head}{}{}",
            rows.collect::<String>(),
            more(analysis.agents.len())
        ));
    }
    let mut closing = Vec::from_iter(tools(analysis));
    if let Some(insights) = &suite.insights {
        let by = if insights.model.is_empty() {
            String::new()
        } else {
            format!(" ({})", plain(&insights.model))
        };
        closing
            .push(format!("### AI summary{by}\n\n{}", fenced(&insights.markdown_summary, 8_000)));
    }

    let failures: Vec<_> = suite
        .tests
        .iter()
        .filter(|test| !matches!(test.ending.outcome, Outcome::Passed | Outcome::Skipped))
        .collect();
    parts.extend((!failures.is_empty()).then(|| "### Failures".to_owned()));
    let mut size: usize = parts.iter().chain(&closing).map(|part| part.len() + 2).sum();
    for (shown, test) in failures.iter().enumerate() {
        let section =
            format!("**{}**\n\n{}", plain(&test.name), fenced(&test.failure_in_full(), 2_000));
        size += section.len() + 2;
        if size > limits::COMMENT_BYTES {
            parts.push(format!(
                "And {} more, which the HTML and JSON reports have.",
                failures.len() - shown
            ));
            break;
        }
        parts.push(section);
    }
    parts.extend(closing);
    parts.join("\n\n") + "\n"
}

fn tools(analysis: &Analysis) -> Option<String> {
    let view = &analysis.tools;
    let troubled =
        view.tools.iter().filter(|tool| tool.errors + tool.schema_violations > 0).map(|tool| {
            format!(
                "{}: {}, {} failed, {} broke its schema",
                tool.name,
                text::count(tool.calls, "call"),
                tool.errors,
                tool.schema_violations
            )
        });
    let confused = view.confusions.iter().map(|c| {
        format!(
            "{} was called where {} was expected ({})",
            c.called,
            c.expected,
            text::count(c.count, "time")
        )
    });
    let unused = view
        .tool_coverage
        .filter(|share| *share < 1.0)
        .map(|_| format!("never called: {}", view.never_called()));
    let findings = view
        .tools
        .iter()
        .flat_map(|tool| tool.findings.iter().map(|finding| format!("{}: {finding}", tool.name)));
    let all: Vec<String> = confused.chain(troubled).chain(unused).chain(findings).collect();
    let lines: String = all.iter().take(ROWS).map(|line| format!("\n- {}", plain(line))).collect();
    (!lines.is_empty()).then(|| format!("### Tools\n{lines}{}", more(all.len())))
}

fn more(rows: usize) -> String {
    if rows > ROWS { format!("\n\nAnd {} more.", rows - ROWS) } else { String::new() }
}
