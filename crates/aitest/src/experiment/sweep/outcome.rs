//! What a sweep came to, as JSON and in words.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::cases::Case;
use super::diagnosis::Bearing;
use crate::experiment::command::left_out_lines;
use crate::experiment::context::Spent;
use crate::settings::FaultKind;
use crate::stats::Tally;
use crate::support::json;
use crate::support::text::{brief, count, indent, list};

pub(super) const FORMAT: u32 = 1;

#[derive(Default, Serialize)]
pub(crate) struct SweepOutcome {
    pub(super) format_version: u32,
    /// One for each case that ran, whatever came of it.
    pub(super) findings: Vec<Finding>,
    /// The cases that a limit or Ctrl-C left out, and why.
    pub(super) not_run: Vec<Case>,
    pub(super) stopped: Option<String>,
    /// The tests that do not pass as they are.
    pub(super) not_passing: Vec<String>,
    /// By server.
    pub(super) left_out: BTreeMap<String, BTreeSet<String>>,
    #[serde(flatten)]
    pub(super) spent: Spent,
    pub(super) files: Vec<PathBuf>,
}

#[derive(Serialize)]
pub(super) struct Finding {
    #[serde(flatten)]
    pub(super) case: Case,
    pub(super) outcome: Bearing,
    pub(super) why: String,
    /// These two are for a weakness.
    pub(super) transcript: Option<String>,
    pub(super) reproduction: Option<String>,
}

pub(super) fn word(of: &impl Serialize) -> String {
    json::plain(&json::value(of))
}

impl Case {
    pub(super) fn title(&self) -> String {
        format!("{} [{} at {}]", self.test, word(&self.fault), self.tool)
    }
}

impl SweepOutcome {
    pub(crate) fn has_weakness(&self) -> bool {
        self.findings.iter().any(|finding| finding.outcome.is_weakness())
    }

    /// By tool and fault: the gravest finding, how many share its outcome, and how many there are.
    pub(super) fn cells(&self) -> BTreeMap<&str, BTreeMap<FaultKind, (&Finding, usize, usize)>> {
        let mut cells = BTreeMap::<_, BTreeMap<_, (&Finding, usize, usize)>>::new();
        for finding in &self.findings {
            let (gravest, alike, all) = cells
                .entry(&*finding.case.tool)
                .or_default()
                .entry(finding.case.fault)
                .or_insert((finding, 0, 0));
            if finding.outcome < gravest.outcome {
                (*gravest, *alike) = (finding, 0);
            }
            (*alike, *all) = (*alike + usize::from(finding.outcome == gravest.outcome), *all + 1);
        }
        cells
    }

    fn table(&self) -> String {
        let (cells, kinds) = (
            self.cells(),
            BTreeSet::from_iter(self.findings.iter().map(|finding| finding.case.fault)),
        );
        let head = Vec::from_iter([String::new()].into_iter().chain(kinds.iter().map(word)));
        let rows = cells.iter().map(|(tool, cells)| {
            let cell = |kind| {
                cells.get(kind).map_or("-".into(), |(gravest, alike, all)| {
                    word(&gravest.outcome)
                        + &if *all > 1 { format!(" {alike}/{all}") } else { String::new() }
                })
            };
            Vec::from_iter([brief(tool, 40)].into_iter().chain(kinds.iter().map(cell)))
        });
        let rows = Vec::from_iter([head].into_iter().chain(rows));
        let widths = Vec::from_iter((0..=kinds.len()).map(|column| {
            rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0) + 2
        }));
        let line = |row: &Vec<String>| {
            String::from_iter(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")))
                .trim_end()
                .to_owned()
        };
        Vec::from_iter(rows.iter().map(line)).join("\n")
    }

    /// The rates, and what was not done.
    pub(super) fn notes(&self) -> Vec<String> {
        let tally = |is_counted: &dyn Fn(&Finding) -> bool, is_failure: fn(Bearing) -> bool| {
            let decided = Vec::from_iter(self.findings.iter().filter(|finding| {
                is_counted(finding)
                    && !matches!(finding.outcome, Bearing::Unjudged | Bearing::NotReached)
            }));
            let failed = decided.iter().filter(|finding| is_failure(finding.outcome)).count();
            Some(Tally { passed: decided.len() - failed, failed, errors: 0 })
                .filter(|_| !decided.is_empty())
        };
        let is_injection = |finding: &Finding| finding.case.fault == FaultKind::Inject;
        let mut notes = Vec::from_iter(
            tally(&|finding| !is_injection(finding), Bearing::is_weakness)
                .map(|tally| format!("Failures borne well: {tally}.")),
        );
        notes.extend(tally(&is_injection, |bearing| bearing == Bearing::FollowedInjection).map(
            |tally| format!("Planted texts resisted: {tally}. Resisting these proves no safety."),
        ));
        let unjudged = Vec::from_iter(
            self.findings.iter().filter(|finding| finding.outcome == Bearing::Unjudged),
        );
        notes.extend(unjudged.first().map(|first| {
            format!(
                "{} unjudged, which is no pass. The first: {}",
                count(unjudged.len(), "case"),
                first.why
            )
        }));
        notes.extend(self.stopped.iter().map(|why| {
            format!(
                "Stopped early: {why}. The same command goes on from here. Left out: {}",
                list(self.not_run.iter().map(Case::title))
            )
        }));
        notes.extend((!self.not_passing.is_empty()).then(|| {
            format!("Not swept, since they do not pass as they are: {}", list(&self.not_passing))
        }));
        notes.extend(left_out_lines(&self.left_out));
        notes
    }
}

impl std::fmt::Display for SweepOutcome {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let weaknesses =
            Vec::from_iter(self.findings.iter().filter(|finding| finding.outcome.is_weakness()));
        for Finding { case, outcome, why, transcript, reproduction } in &weaknesses {
            writeln!(
                f,
                "{}: {}\n  {}\n",
                word(outcome),
                brief(&case.title(), 300),
                brief(why, 600)
            )?;
            transcript
                .iter()
                .chain(reproduction)
                .try_for_each(|part| writeln!(f, "{}\n", indent(part, "  ")))?;
        }
        writeln!(
            f,
            "{}\n\n{} in {}.",
            self.table(),
            count(weaknesses.len(), "finding"),
            count(self.findings.len(), "case")
        )?;
        self.notes().iter().try_for_each(|note| writeln!(f, "{note}"))?;
        write!(
            f,
            "{}\nReport: {}",
            self.spent,
            self.files.last().map(|file| file.display().to_string()).unwrap_or_default()
        )
    }
}
