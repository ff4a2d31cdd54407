//! What a mend came to, as JSON and in words.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::wording::Edit;
use crate::experiment::command::left_out_lines;
use crate::experiment::context::Spent;
use crate::stats::percent;
use crate::support::text::{self, brief, count};

pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum MendVerdict {
    Better,
    NotProved,
    NothingToMend,
    TooFewTests,
    #[default]
    Incomplete,
}

#[derive(Default, Serialize)]
pub(crate) struct MendOutcome {
    pub(super) format_version: u32,
    pub(super) verdict: MendVerdict,
    /// The verdict in a sentence or two.
    pub(super) summary: String,
    pub(super) seed: u64,
    pub(super) trials: usize,
    pub(super) search_tests: usize,
    pub(super) sealed: Sealed,
    pub(super) detectable_gain: Option<f64>,
    pub(super) candidates: Vec<String>,
    pub(super) edits: Vec<Edit>,
    /// What the definitions add to each request, before and after.
    pub(super) definition_tokens: Option<(usize, usize)>,
    /// By test.
    pub(super) unmendable: BTreeMap<String, String>,
    /// By server.
    pub(super) left_out: BTreeMap<String, BTreeSet<String>>,
    #[serde(flatten)]
    pub(super) spent: Spent,
    pub(super) files: Vec<PathBuf>,
    /// What `--apply` did, and what to do next.
    pub(super) next: Vec<String>,
}

/// All but `tests` and `attempts` is null unless the sealed half has run whole.
#[derive(Default, Serialize)]
pub(super) struct Sealed {
    /// Those of one prompt or one session count once.
    pub(super) tests: usize,
    pub(super) attempts: usize,
    pub(super) before: Option<f64>,
    pub(super) after: Option<f64>,
    pub(super) interval: Option<(f64, f64)>,
    pub(super) p_value: Option<f64>,
    pub(super) lost_pairs: Option<usize>,
    pub(super) worse: Vec<Worse>,
    /// The means for one test, before and after.
    pub(super) tokens: Option<(f64, f64)>,
    pub(super) steps: Option<(f64, f64)>,
}

#[derive(Serialize)]
pub(super) struct Worse {
    pub(super) tests: Vec<String>,
    pub(super) before: f64,
    pub(super) after: f64,
}

impl MendOutcome {
    pub(crate) fn is_success(&self) -> bool {
        matches!(self.verdict, MendVerdict::Better | MendVerdict::NothingToMend)
    }

    /// Each with its title.
    pub(super) fn sections(&self) -> Vec<(&'static str, Vec<String>)> {
        let Sealed {
            tests,
            attempts,
            before,
            after,
            interval,
            p_value,
            lost_pairs,
            worse,
            tokens,
            steps,
        } = &self.sealed;
        let mut figures = Vec::new();
        if let (Some(before), Some(after), Some((low, high)), Some(p)) =
            (before, after, interval, p_value)
        {
            figures.push(format!(
                "pass rate: {} before, {} after, on {} with {}",
                percent(*before),
                percent(*after),
                count(*tests, "test"),
                count(self.trials, "trial")
            ));
            figures.push(format!(
                "difference: {:+.0} points, 95% interval {:+.0} to {:+.0}",
                (after - before) * 100.0,
                low * 100.0,
                high * 100.0
            ));
            let multiplied = if *attempts > 1 {
                format!(", multiplied by {attempts} attempts on this suite and wording")
            } else {
                String::new()
            };
            figures.push(format!(
                "p {}{multiplied}",
                if *p < 0.0001 { "< 0.0001".into() } else { format!("= {p:.4}") }
            ));
        }
        figures.extend(tokens.zip(*steps).map(|(tokens, steps)| {
            format!(
                "for each test: {:.0} → {:.0} tokens, {:.1} → {:.1} steps",
                tokens.0, tokens.1, steps.0, steps.1
            )
        }));
        figures.extend(
            lost_pairs
                .filter(|lost| *lost > 0)
                .map(|lost| format!("{} left out for an outage or an error", count(lost, "pair"))),
        );
        let diff = self.edits.iter().map(|edit| {
            format!(
                "{}\n{}",
                brief(&edit.target, 130),
                text::indent(&text::diff(&edit.old, &edit.new), "  ")
            )
        });
        let size = self
            .definition_tokens
            .map(|(before, after)| format!("definitions: about {before} → {after} tokens"));
        let sections = [
            ("Sealed tests", figures),
            (
                "Got worse",
                worse
                    .iter()
                    .map(|task| {
                        format!(
                            "{}: {} → {}",
                            text::list(&task.tests),
                            percent(task.before),
                            percent(task.after)
                        )
                    })
                    .collect(),
            ),
            (
                if self.verdict == MendVerdict::Better {
                    "The wording"
                } else {
                    "The best candidate, which is not proved"
                },
                diff.chain(size).collect(),
            ),
            (
                "No wording can mend these",
                self.unmendable
                    .iter()
                    .map(|(test, why)| format!("{}: {why}", brief(test, 200)))
                    .collect(),
            ),
            ("Not run", left_out_lines(&self.left_out).collect()),
            ("Cost", vec![self.spent.to_string()]),
            ("Next", self.next.clone()),
        ];
        sections.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
    }
}

impl std::fmt::Display for MendOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.summary)?;
        self.sections().iter().try_for_each(|(title, lines)| {
            write!(f, "\n\n{title}\n{}", text::indent(&lines.join("\n"), "  "))
        })
    }
}
