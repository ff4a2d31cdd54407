//! The few lines at the end of a suite.

use super::analysis::Analysis;
use crate::record::{Run, Source};
use crate::results::{Outcome, Spend, Suite};
use crate::support::text::{self, count, thousands};

const LEADERS: usize = 10;

pub(crate) fn summary(suite: &Suite, show_tokens: bool) -> Vec<String> {
    let outcomes = [
        (Outcome::Passed, "passed"),
        (Outcome::Failed, "failed"),
        (Outcome::Error, "with errors"),
        (Outcome::Interrupted, "interrupted"),
        (Outcome::Skipped, "skipped"),
    ];
    let tally = |counts: Vec<(usize, &str)>| {
        text::list(counts.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!("{n} {word}")))
    };
    let mut lines = vec![format!(
        "{}: {}",
        count(suite.tests.len(), "agent test"),
        tally(outcomes.map(|(o, word)| (suite.count(o), word)).into())
    )];

    let known = suite.tests.iter().filter(|test| test.ending.known_failure.is_some()).count();
    if known > 0 {
        lines[0] += &format!(" ({})", count(known, "known failure"));
    }
    let runs: Vec<&Run> = suite
        .tests
        .iter()
        .flat_map(|test| &test.runs)
        .filter(|run| run.attempts().any(|attempt| attempt.source != Source::Fault))
        .collect();
    let sources =
        [(Source::Live, "live"), (Source::Cassette, "replayed"), (Source::Script, "scripted")];
    if !runs.is_empty() {
        let of =
            |source| runs.iter().filter(|run| !run.drifted() && run.source() == source).count();
        let drifted = (runs.iter().filter(|run| run.drifted()).count(), "drifted");
        let sources = tally(
            sources.iter().map(|(source, word)| (of(*source), *word)).chain([drifted]).collect(),
        );
        lines.push(format!(
            "{} ({sources}) · {}",
            count(runs.len(), "run"),
            spent(suite.agent_spend(), show_tokens)
        ));
    }
    for (is_user, noun) in [(false, "judge call"), (true, "simulated user's move")] {
        let asked = suite.tests.iter().flat_map(|test| &test.judge_runs);
        let asked = Vec::from_iter(
            asked.filter(|run| (run.agent_name() == crate::record::AgentInfo::USER) == is_user),
        );
        if !asked.is_empty() {
            lines.push(format!(
                "{} · {}",
                count(asked.len(), noun),
                spent(Spend::of(asked), show_tokens)
            ));
        }
    }
    if show_tokens {
        for test in suite.tests.iter().filter(|test| !test.runs.is_empty()) {
            lines.push(format!(
                "  {}: {}",
                text::brief(&test.name, 200),
                spent(Spend::of(&test.runs), true)
            ));
        }
    }
    lines
}

fn spent(spend: Spend, in_detail: bool) -> String {
    let usage = spend.usage;
    let buckets = [
        (usage.input, "input"),
        (usage.cache_read, "cache read"),
        (usage.cache_write, "cache write"),
        (usage.output, "output"),
    ];
    let used: Vec<String> = buckets
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, name)| format!("{} {name}", thousands(*n)))
        .collect();
    let detail = if in_detail && !used.is_empty() {
        format!(" ({})", used.join(", "))
    } else {
        String::new()
    };
    let now = match spend.cost_usd() {
        None if spend.known_cost_usd > 0.0 => {
            format!(
                "{} plus {} of unknown cost",
                text::dollars(Some(spend.known_cost_usd)),
                count(spend.unpriced_requests, "request")
            )
        }
        None => text::dollars(None),
        cost => format!("{} spent", text::dollars(cost)),
    };
    let saved = spend
        .replayed_cost_usd
        .filter(|cost| *cost > 0.0)
        .map(|cost| format!(" · {} when recorded", text::dollars(Some(cost))));
    format!("{} tokens{detail} · {now}{}", thousands(usage.total()), saved.unwrap_or_default())
}

/// The pass rates, where they say more than the counts do: with trials, or with agents to compare.
pub(crate) fn standings(suite: &Suite, analysis: &Analysis) -> Vec<String> {
    if !analysis.compares_agents() && suite.tests.iter().all(|test| test.trials.is_empty()) {
        return Vec::new();
    }
    let ran: Vec<_> = analysis
        .agents
        .iter()
        .filter(|agent| agent.tally.decided() + agent.tally.errors > 0)
        .collect();
    let rows = ran.iter().take(LEADERS).map(|agent| {
        let (name, tally) = (text::brief(&agent.name, 80), agent.tally);
        match tally.errors {
            0 => format!("  {name}: passed {tally}"),
            errors if tally.decided() == 0 => format!("  {name}: {errors} came to no verdict"),
            errors => {
                format!("  {name}: {errors} came to no verdict; of the others, passed {tally}")
            }
        }
    });
    let more = (ran.len() > LEADERS).then(|| format!("  and {} more", ran.len() - LEADERS));
    let notes = analysis.notes(LEADERS).into_iter().map(|note| text::brief(note, 400));
    rows.chain(more).chain(notes).collect()
}
