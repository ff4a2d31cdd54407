//! The summary's lines on cassettes and servers. One cause is told once.

use crate::results::{CassetteEvent, Outcome, ServerUse, Suite, TestRecord};
use crate::support::duration;
use crate::support::text::{self, count};

const CAUSES_SHOWN: usize = 5;
const TESTS_SHOWN: usize = 20;
/// Less than this is not worth a server that tests share.
const NOTABLE_START_MS: f64 = 1_000.0;

pub(super) fn lines(suite: &Suite) -> Vec<String> {
    [not_holding(suite), refreshed(suite), servers(suite)].concat()
}

fn events(suite: &Suite) -> impl Iterator<Item = (&TestRecord, &CassetteEvent)> {
    suite.tests.iter().flat_map(|test| test.cassette_events.iter().map(move |event| (test, event)))
}

/// Whether a test could not be replayed.
pub(super) fn has_stale(suite: &Suite) -> bool {
    events(suite).any(|(test, event)| {
        test.ending.outcome != Outcome::Passed
            && matches!(event, CassetteEvent::Stale { .. } | CassetteEvent::Missing { .. })
    })
}

struct Group<'a> {
    /// With the verb for one cassette, and for several.
    state: (&'static str, &'static str),
    cause: &'a str,
    diff: &'a str,
    tests: Vec<&'a str>,
}

fn not_holding(suite: &Suite) -> Vec<String> {
    let (mut groups, mut next): (Vec<Group>, _) = (Vec::new(), None);
    for (test, event) in events(suite) {
        let (state, cause, diff, command) = match event {
            CassetteEvent::Drifted { cause, diff, command } => {
                (("has drifted", "have drifted"), &**cause, &**diff, command)
            }
            // It expected the error.
            _ if test.ending.outcome == Outcome::Passed => continue,
            CassetteEvent::Stale { cause, diff, command } => {
                (("is stale", "are stale"), &**cause, &**diff, command)
            }
            CassetteEvent::Missing { command } => (("is missing", "are missing"), "", "", command),
            _ => continue,
        };
        if next.is_none() || !matches!(event, CassetteEvent::Drifted { .. }) {
            next = Some(command);
        }
        match groups.iter_mut().find(|group| (group.state, group.cause) == (state, cause)) {
            Some(group) if group.tests.last() == Some(&&*test.name) => {}
            Some(group) => group.tests.push(&test.name),
            None => groups.push(Group { state, cause, diff, tests: vec![&test.name] }),
        }
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.tests.len()));
    let told = groups.iter().take(CAUSES_SHOWN).flat_map(|group| {
        let verb = if group.tests.len() == 1 { group.state.0 } else { group.state.1 };
        let cause = if group.cause.is_empty() {
            String::new()
        } else {
            format!(": {}", text::brief(group.cause, 300))
        };
        let diff = text::indent(group.diff, "  ");
        let heading = format!("{} {verb}{cause}", count(group.tests.len(), "cassette"));
        std::iter::once(heading).chain(diff.lines().map(text::printable).collect::<Vec<_>>())
    });
    let more = groups
        .len()
        .checked_sub(CAUSES_SHOWN + 1)
        .map(|more| format!("and {}", count(more + 1, "more cause")));
    told.chain(more)
        .chain(
            next.map(|command| format!("to record what has changed: {}", text::printable(command))),
        )
        .collect()
}

fn refreshed(suite: &Suite) -> Vec<String> {
    let outcomes = [
        (CassetteEvent::Held, "unchanged"),
        (CassetteEvent::Renewed, "recorded again"),
        (CassetteEvent::Recorded, "new"),
        (CassetteEvent::Copied, "copied from another name"),
    ];
    let counts = outcomes
        .map(|(kind, word)| (events(suite).filter(|(_, event)| **event == kind).count(), word));
    let had_cassette = counts.iter().any(|(n, word)| *n > 0 && *word != "new");
    let counts: Vec<String> =
        counts.iter().filter(|(n, _)| *n > 0).map(|(n, word)| format!("{n} {word}")).collect();
    let mut changed: Vec<(&str, &str)> = events(suite)
        .filter_map(|(test, event)| match event {
            CassetteEvent::OtherCalls { diff } => Some((&*test.name, &**diff)),
            _ => None,
        })
        .collect();
    changed.dedup_by_key(|(test, _)| *test);
    let mut lines =
        Vec::from_iter((!counts.is_empty()).then(|| format!("cassettes: {}", counts.join(", "))));
    match changed.len() {
        0 if !had_cassette => {}
        0 => lines.push("no test makes other calls than before".into()),
        1 => lines.push("1 test now makes other calls than before (- before, + now):".into()),
        n => lines.push(format!("{n} tests now make other calls than before (- before, + now):")),
    }
    for (place, (test, diff)) in changed.iter().enumerate() {
        lines.push(format!("  {}", text::brief(test, 200)));
        lines.extend(
            diff.lines()
                .filter(|_| place < TESTS_SHOWN)
                .map(|line| format!("    {}", text::printable(line))),
        );
    }
    lines
}

fn servers(suite: &Suite) -> Vec<String> {
    let mut all = ServerUse::default();
    suite.tests.iter().for_each(|test| all += test.servers);
    let mut lines = Vec::new();
    if all.recorded > 0 && all.live == 0 && all.start_ms == 0.0 {
        lines.push(
            "no server ran: all of their results came from cassettes, so this cannot notice a change in one. \
             To run a server, give it replay=\"live\"."
                .into(),
        );
    }
    let starts = suite.tests.iter().map(|test| test.servers.start_ms.min(test.ending.duration_ms));
    let (start_ms, tests_ms) =
        (starts.sum::<f64>(), suite.tests.iter().map(|test| test.ending.duration_ms).sum::<f64>());
    let starters = suite.tests.iter().filter(|test| test.servers.start_ms > 0.0).count();
    if starters > 1 && start_ms > NOTABLE_START_MS.max(tests_ms / 2.0) {
        let [start, whole] =
            [start_ms, tests_ms].map(|ms| format!("{:.1} s", duration::from_ms(ms).as_secs_f64()));
        lines.push(format!(
            "starting servers took {start} of the tests' {whole}. If tests can share one, give it scope=\"module\" or scope=\"session\"."
        ));
    }
    lines
}
