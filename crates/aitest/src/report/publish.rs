//! The end of a suite, for pytest and for `aitest report` alike: thresholds, comparison, summary, files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::analysis::Analysis;
use super::insights::{self, ANALYSIS_PROMPT};
use super::{html, json, markdown, terminal, thresholds, upkeep};
use crate::record::DEFAULT_MODEL;
use crate::results::{ChangeVerdict, Comparison, Insights, Outcome, Suite};
use crate::settings::Settings;
use crate::support::{files, text};
use crate::{Error, Result};

#[derive(Clone, Default, Deserialize, clap::Args)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ReportOptions {
    /// Write the HTML report here
    #[arg(long, value_name = "PATH")]
    html: Option<PathBuf>,
    /// Write the Markdown report here
    #[arg(long, value_name = "PATH")]
    md: Option<PathBuf>,
    /// Write the JSON report here
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,
    /// Compare with this JSON report, and fail on a regression
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// Fail if fewer than this percentage of the tests passed
    #[arg(long, value_name = "PERCENT")]
    min_pass_rate: Option<String>,
    /// Fail if fewer than this percentage of the tools were called
    #[arg(long, value_name = "PERCENT")]
    min_tool_coverage: Option<String>,
    /// Have a model write a summary
    #[arg(long)]
    summary: bool,
    /// The model for the summary; implies --summary
    #[arg(long, value_name = "MODEL")]
    pub(crate) summary_model: Option<String>,
    /// Leave the transcripts of passing tests out of what that model is given
    #[arg(long)]
    summary_compact: bool,
    #[arg(skip)]
    pub(crate) analysis_prompt: Option<String>,
    /// Whether the suite has only just ended, so that an interrupted test means Ctrl-C.
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) ends_run: bool,
    /// Show the tokens of each test
    #[arg(long)]
    show_tokens: bool,
}

#[derive(Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Published {
    pub(crate) lines: Vec<String>,
    /// Each of these fails the suite.
    pub(crate) errors: Vec<String>,
    /// Whether a pass rate was asked for and met, so that failed agent tests do not fail the suite.
    pub(crate) pass_rate_met: bool,
}

impl Published {
    fn tell(&mut self, figures: Result<String, String>) {
        match figures {
            Ok(met) => self.lines.push(met),
            Err(missed) => self.errors.push(missed),
        }
    }
}

impl ReportOptions {
    /// Validates the options before the tests run, so that a mistake costs no model calls.
    pub(crate) fn check(&self) -> Result<()> {
        thresholds::share(&self.min_pass_rate, "min-pass-rate")?;
        thresholds::share(&self.min_tool_coverage, "min-tool-coverage")?;
        self.baseline.as_deref().map(Suite::read).transpose()?;
        let targets = self.targets();
        if let Some((_, twice)) =
            targets.iter().enumerate().find(|(index, path)| targets[..*index].contains(path))
        {
            return Err(Error::config(format!(
                "two reports would be written to {}; give each its own file",
                twice.display()
            )));
        }
        if let Some(baseline) = self.baseline.as_ref().filter(|path| targets.contains(path)) {
            return Err(Error::config(format!(
                "a report would overwrite the baseline {}, even after a regression; write it elsewhere, and copy it",
                baseline.display()
            )));
        }
        for (path, own) in [(&self.html, "html"), (&self.md, "md"), (&self.json, "json")] {
            if let Some(path) = path {
                check_kind(path, own)?;
                check_writable(path)?;
            }
        }
        Ok(())
    }

    pub(crate) fn publish(&self, suite: &mut Suite, settings: &Settings) -> Published {
        let mut out =
            Published { lines: terminal::summary(suite, self.show_tokens), ..Published::default() };
        let analysis = Analysis::new(suite, !self.targets().is_empty());
        // A rate over the few tests that could be replayed would say nothing.
        if !upkeep::has_stale(suite) {
            out.lines.extend(terminal::standings(suite, &analysis));
        }
        out.lines.extend(upkeep::lines(suite));
        if !suite.passed_on_rerun.is_empty() {
            out.lines.push(format!(
                "these failed, and count as passed since a later report ran them again: {}",
                text::list(&suite.passed_on_rerun)
            ));
        }
        if !settings.dry_run
            && let Err(error) = self.measure(suite, &analysis, &mut out)
        {
            out.errors.push(error.to_string());
        }
        out.errors.extend(unmatched_entries(suite));
        suite.problems = out.errors.clone();
        let wants_summary = self.summary || self.summary_model.is_some();
        if wants_summary && !suite.tests.is_empty() && !settings.dry_run {
            out.lines.push(match self.summarise(suite, &analysis, settings) {
                Ok(insights) => format!(
                    "AI summary: {}",
                    text::dollars(suite.insights.insert(insights).cost_usd)
                ),
                Err(error) => format!(
                    "the AI summary was not written: {}",
                    text::brief(&error.to_string(), 400)
                ),
            });
        }
        self.write_reports(suite, &analysis, &mut out);
        out
    }

    /// Marks an earlier run's JSON report, so that it meets no threshold if this run never replaces it.
    #[cfg(feature = "bridge")]
    pub(crate) fn mark_earlier_report(&self) {
        if let Some(path) = self.json.as_ref().filter(|path| path.is_file()) {
            // Writing the new report will tell of a file that cannot be changed.
            let _ = json::mark_cut_short(path);
        }
    }

    fn targets(&self) -> Vec<&PathBuf> {
        [&self.html, &self.md, &self.json].into_iter().flatten().collect()
    }

    /// Checks the suite against the thresholds and the baseline.
    fn measure(&self, suite: &mut Suite, analysis: &Analysis, out: &mut Published) -> Result<()> {
        if let Some(least) = thresholds::share(&self.min_pass_rate, "min-pass-rate")? {
            let figures = thresholds::pass_rate(suite.tally(), least);
            out.pass_rate_met = figures.is_ok();
            out.tell(figures);
            let unforgiven = suite.tests.iter().filter(|test| test.in_pass_rate().errors > 0);
            let names: Vec<_> = unforgiven.map(|test| text::brief(&test.name, 200)).collect();
            if !names.is_empty() {
                out.lines.push(format!(
                    "a pass rate forgives only a failed check on an agent, and so not {}",
                    text::list(names)
                ));
            }
        }
        if suite.cut_short && (self.min_pass_rate.is_some() || self.min_tool_coverage.is_some()) {
            let figure = if self.min_pass_rate.is_some() { "pass rate" } else { "tool coverage" };
            out.errors.push(format!(
                "pytest stopped before all of its tests had run, so the {figure} is not the whole \
                 story. If that was a shard, run it again and leave its first report out."
            ));
        }
        if let Some(least) = thresholds::share(&self.min_tool_coverage, "min-tool-coverage")? {
            out.tell(thresholds::tool_coverage(&analysis.tools, least));
        }
        let Some(path) = &self.baseline else { return Ok(()) };
        let comparison = Comparison::of(&Suite::read(path)?, suite);
        let baseline = path.display();
        out.lines.push(format!("against the baseline: {}", comparison.lines().join("\n")));
        if comparison.verdict == ChangeVerdict::Regressed {
            out.errors.push(format!("the suite has regressed from {baseline}"));
        }
        let lacking = |gap| format!("the comparison with {baseline} lacks evidence: {gap}");
        out.errors.extend(comparison.gaps.iter().map(lacking));
        if comparison.tests.is_empty() && !comparison.added.is_empty() {
            out.errors.push(format!(
                "this suite and the baseline {baseline} share no test that ran; name a report of the same tests"
            ));
        }
        suite.comparison = Some(comparison);
        Ok(())
    }

    fn summarise(
        &self,
        suite: &Suite,
        analysis: &Analysis,
        settings: &Settings,
    ) -> Result<Insights> {
        if self.targets().is_empty() {
            return Err(Error::config(
                "it is a part of a report; ask for an HTML, Markdown or JSON one",
            ));
        }
        if self.ends_run && suite.count(Outcome::Interrupted) > 0 {
            return Err(Error::config(
                "the suite was interrupted; `aitest report --summary` writes it",
            ));
        }
        let model = settings.model_for_summary().unwrap_or(DEFAULT_MODEL);
        let brief = insights::brief(suite, analysis, self.summary_compact);
        let instructions = self.analysis_prompt.as_deref().unwrap_or(ANALYSIS_PROMPT);
        Insights::write(&brief, model, instructions, settings)
    }

    fn write_reports(&self, suite: &Suite, analysis: &Analysis, out: &mut Published) {
        type Writer = fn(&Suite, &Analysis, &mut dyn Write) -> io::Result<()>;
        let reports: [(&str, &Option<PathBuf>, Writer); 3] = [
            ("JSON", &self.json, json::write),
            ("Markdown", &self.md, |suite, analysis, to| {
                to.write_all(markdown::render(suite, analysis).as_bytes())
            }),
            ("HTML", &self.html, html::write),
        ];
        for (kind, path, write) in reports {
            let Some(path) = path else { continue };
            match files::write_atomic_with(path, |to| write(suite, analysis, to)) {
                Ok(()) => out.lines.push(format!("{kind} report: {}", path.display())),
                Err(error) => out.errors.push(error.to_string()),
            }
        }
    }
}

/// Refuses to overwrite a test file or an input report, which a flag takes as its path if given none.
fn check_kind(path: &Path, own: &str) -> Result<()> {
    let extension = files::extension(path);
    if extension != own && ["py", "json", "jsonl"].contains(&&*extension) && path.exists() {
        return Err(Error::config(format!(
            "the report would overwrite {}; give its flag a path of its own, such as report.{own}",
            path.display()
        )));
    }
    Ok(())
}

fn check_writable(path: &Path) -> Result<()> {
    let nearest = path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let problem = match () {
        () if path.is_dir() => Some("it is a folder".to_owned()),
        () if path.exists() => {
            std::fs::File::options().append(true).open(path).err().map(|error| error.to_string())
        }
        () => tempfile::tempfile_in(nearest).err().map(|error| {
            let refused = error.kind() != std::io::ErrorKind::NotFound;
            if refused {
                error.kind().to_string()
            } else {
                format!("no file can be made in {}", nearest.display())
            }
        }),
    };
    problem.map_or(Ok(()), |problem| {
        Err(Error::config(format!(
            "cannot write the report {}: {problem}. Name another file.",
            path.display()
        )))
    })
}

/// An entry of a suite's variant may match nothing in some tests, but not in all.
fn unmatched_entries(suite: &Suite) -> Option<String> {
    let listed = suite
        .tests
        .iter()
        .flat_map(|test| &test.runs)
        .filter(|run| !run.0.agent.tools_fingerprint.is_empty());
    let mut unmatched = listed.filter_map(|run| Some(&run.0.agent.variant.as_ref()?.unmatched));
    let mut everywhere = unmatched.next()?.clone();
    unmatched.for_each(|entries| everywhere.retain(|entry| entries.contains(entry)));
    (!everywhere.is_empty()).then(|| {
        format!(
            "these entries of the variant match nothing in any test: {}; correct or remove them",
            text::list(everywhere)
        )
    })
}
