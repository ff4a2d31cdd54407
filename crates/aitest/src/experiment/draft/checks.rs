//! Draws a task's checks from what its reference calls really did. They are about the outcome, so any route may pass.

use super::task::Task;
use crate::experiment::facts::{self, leaves, says};
use crate::experiment::runner::Execution;
use crate::record::Call;
use crate::support::json;
use crate::support::text::regex;
use crate::writer::{ReadBack, WORKSPACE, WrittenCheck};

const MOST_FACTS: usize = 3;
/// As a literal, so that its assertion fits on a line.
const LONGEST_PIECE: usize = 44;

fn fits(piece: &str) -> bool {
    piece.chars().count() >= 3
        && json::write(&piece).len() <= LONGEST_PIECE
        && !facts::may_vary(piece)
}

/// The texts of `calls`, or the lines and file names in them.
fn values_of(calls: &[Call]) -> Vec<String> {
    let all = Vec::from_iter(calls.iter().flat_map(|call| leaves(&call.arguments.clone().into())));
    let parts = all.iter().flat_map(|value| value.lines()).map(|line| {
        if line.contains(WORKSPACE) {
            line.rsplit(['/', '}']).next().unwrap_or(line)
        } else {
            line.trim()
        }
    });
    let starts = parts.map(|part| &part[..part.floor_char_boundary(LONGEST_PIECE - 8)]);
    distinct(starts.filter(|part| fits(part) && facts::as_number(part).is_none()))
}

fn distinct<'t>(texts: impl Iterator<Item = &'t str>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts.filter(|text| seen.insert(*text)).map(str::to_owned).collect()
}

/// Its lines, or the fields of JSON.
fn pieces(state: &str) -> Vec<String> {
    let separators: &[char] =
        if json::parse(state).is_ok() { &['\n', ',', '{', '}', '[', ']'] } else { &['\n'] };
    distinct(state.split(separators).map(str::trim).filter(|piece| fits(piece)))
}

/// What the calls changed, in both runs, of what `idle` left.
pub(super) fn of_state(task: &Task, idle: &Execution, runs: [&Execution; 2]) -> Vec<ReadBack> {
    // A model that words something in its own way is not wrong.
    let asked = Vec::from_iter(
        values_of(&task.calls).into_iter().filter(|value| task.prompt.contains(value)),
    );
    let of_one = |(place, call): (usize, &Call)| {
        let (before, after) = (&idle.states[place], runs.map(|run| &run.states[place]));
        let is_new = |text: &&String| {
            !before.contains(*text) && after.iter().all(|state| state.contains(*text))
        };
        let is_gone = |text: &&String| {
            before.contains(*text) && after.iter().all(|state| !state.contains(*text))
        };
        let (old, new) = (pieces(before), pieces(after[0]));
        let amounts = new.iter().filter(is_new).filter(|piece| {
            regex!(r#"":\s*-?[\d.]+$"#).is_match(piece) && !regex!(r#"(?i)id":"#).is_match(piece)
        });
        let mut has = Vec::from_iter(
            asked.iter().filter(is_new).take(MOST_FACTS).chain(amounts.take(MOST_FACTS)).cloned(),
        );
        let mut lacks = Vec::from_iter(asked.iter().filter(is_gone).take(MOST_FACTS).cloned());
        if has.is_empty() && lacks.is_empty() {
            // Those that name what was asked for say most.
            let most_telling = |pieces: Vec<&String>| {
                pieces
                    .iter()
                    .find(|piece| asked.iter().any(|value| piece.contains(value)))
                    .or(pieces.first())
                    .map(|piece| (*piece).clone())
            };
            has.extend(most_telling(new.iter().filter(is_new).collect()));
            lacks.extend(
                most_telling(old.iter().filter(is_gone).collect()).filter(|_| has.is_empty()),
            );
        }
        if has.is_empty() && !lacks.is_empty() {
            // Or deleting everything would pass.
            let is_kept = |text: &String| {
                !asked.contains(text)
                    && before.contains(text)
                    && after.iter().all(|state| state.contains(text))
            };
            has.extend(values_of(&task.seeds).into_iter().find(is_kept));
        }
        (!has.is_empty() || !lacks.is_empty()).then(|| ReadBack { call: call.clone(), has, lacks })
    };
    task.read_backs.iter().enumerate().filter_map(of_one).collect()
}

/// For a change that no read-back shows.
pub(super) fn of_files(task: &Task, idle: &Execution, runs: [&Execution; 2]) -> Vec<WrittenCheck> {
    let asked = values_of(&task.calls).into_iter().filter(|value| task.prompt.contains(value));
    let checks = asked.flat_map(|value| {
        runs[0]
            .run
            .files_changed()
            .iter()
            .take(20)
            .map(move |path| WrittenCheck::FileContains(path.clone(), value.clone()))
    });
    checks
        .filter(|check| runs.iter().all(|run| run.holds(check)) && !idle.holds(check))
        .take(MOST_FACTS)
        .collect()
}

/// Facts that the results have, and that neither the prompt nor `definitions` give away.
pub(super) fn of_answer(
    task: &Task,
    definitions: &str,
    runs: [&Execution; 2],
) -> Vec<WrittenCheck> {
    let usable = |facts: &[String]| {
        let unknown =
            facts.iter().filter(|fact| !says(&task.prompt, fact) && !says(definitions, fact));
        let mut checks = Vec::from_iter(
            unknown
                .filter_map(|fact| facts::stated(fact))
                .filter(|check| runs.iter().all(|run| run.holds(check))),
        );
        checks.dedup();
        checks
    };
    let mut checks = usable(&task.answer);
    if checks.is_empty() {
        // A result with one value in it leaves nothing to choose.
        let result = runs[0]
            .run
            .all_tool_calls()
            .last()
            .and_then(|call| json::parse(call.result.as_ref()?).ok());
        checks = Some(usable(&result.as_ref().map(leaves).unwrap_or_default()))
            .filter(|checks| checks.len() == 1)
            .unwrap_or_default();
    }
    checks.truncate(MOST_FACTS);
    checks
}
