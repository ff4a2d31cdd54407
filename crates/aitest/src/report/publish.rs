//! The end of a suite, for pytest and for `aitest report` alike: thresholds, comparison, summary, files.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::analysis::Analysis;
use super::compare::{Comparison, Verdict};
use super::insights::{self, ANALYSIS_PROMPT, Insights};
use super::{Suite, html, json, markdown, terminal};
use crate::lab::{DEFAULT_JUDGE, Settings};
use crate::support::{files, text};
use crate::{Error, Result};

#[derive(Clone, Default, Deserialize, clap::Args)]
#[serde(default)]
pub(crate) struct Publication {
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
    summary_model: Option<String>,
    /// Leave the transcripts of passing tests out of what that model is given
    #[arg(long)]
    summary_compact: bool,
    #[arg(skip)]
    pub(crate) analysis_prompt: Option<String>,
    /// Show the tokens of each test
    #[arg(long)]
    show_tokens: bool,
}

#[derive(Default)]
pub(crate) struct Published {
    pub(crate) lines: Vec<String>,
    /// Each of these fails the suite.
    pub(crate) errors: Vec<String>,
    /// Whether a pass rate was asked for and met, so that failed agent tests do not fail the suite.
    pub(crate) forgiven: bool,
}

impl Publication {
    #[cfg(feature = "bridge")]
    pub(crate) const KEYS: [&str; 11] = [
        "html",
        "md",
        "json",
        "baseline",
        "min_pass_rate",
        "min_tool_coverage",
        "summary",
        "summary_model",
        "summary_compact",
        "analysis_prompt",
        "show_tokens",
    ];

    /// Refuses now what would otherwise fail after the money is spent.
    pub(crate) fn check(&self) -> Result<()> {
        share(&self.min_pass_rate, "min-pass-rate")?;
        share(&self.min_tool_coverage, "min-tool-coverage")?;
        self.baseline.as_deref().map(Suite::read).transpose()?;
        let targets: Vec<&PathBuf> =
            [&self.html, &self.md, &self.json].into_iter().flatten().collect();
        if let Some((_, twice)) =
            targets.iter().enumerate().find(|(index, path)| targets[..*index].contains(path))
        {
            return Err(Error::config(format!(
                "two reports would be written to {}; give each its own file",
                twice.display()
            )));
        }
        targets.into_iter().try_for_each(|path| check_writable(path))
    }

    pub(crate) fn publish(&self, suite: &mut Suite, settings: &Settings) -> Published {
        let mut out =
            Published { lines: terminal::summary(suite, self.show_tokens), ..Published::default() };
        let analysis = Analysis::of(suite);
        out.lines.extend(terminal::standings(suite, &analysis));
        if !settings.dry_run
            && let Err(error) = self.judge(suite, &analysis, &mut out)
        {
            out.errors.push(error.to_string());
        }
        suite.problems = out.errors.clone();
        let has_target = self.html.is_some() || self.md.is_some() || self.json.is_some();
        if (self.summary || self.summary_model.is_some())
            && !suite.tests.is_empty()
            && !settings.dry_run
        {
            let model = self
                .summary_model
                .as_ref()
                .or(settings.judge_model.as_ref())
                .or(settings.model.as_ref());
            let written = if has_target {
                let brief = insights::brief(suite, &analysis, self.summary_compact);
                let instructions = self.analysis_prompt.as_deref().unwrap_or(ANALYSIS_PROMPT);
                Insights::write(
                    &brief,
                    model.map_or(DEFAULT_JUDGE, String::as_str),
                    instructions,
                    settings,
                )
            } else {
                Err(Error::config(
                    "it is a part of a report; ask for an HTML, Markdown or JSON one",
                ))
            };
            out.lines.push(match written {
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
        type Render = fn(&Suite, &Analysis) -> String;
        let reports: [(&str, &Option<PathBuf>, Render); 3] = [
            ("JSON", &self.json, json::render),
            ("Markdown", &self.md, markdown::render),
            ("HTML", &self.html, html::render),
        ];
        for (kind, path, render) in reports {
            match path
                .as_ref()
                .map(|path| (path, files::write_atomic(path, &render(suite, &analysis))))
            {
                Some((path, Ok(()))) => {
                    out.lines.push(format!("{kind} report: {}", path.display()))
                }
                Some((_, Err(error))) => out.errors.push(error.to_string()),
                None => {}
            }
        }
        out
    }

    fn judge(&self, suite: &mut Suite, analysis: &Analysis, out: &mut Published) -> Result<()> {
        if let Some(least) = share(&self.min_pass_rate, "min-pass-rate")? {
            let tally = suite.tally();
            let rate = tally.rate().map_or("unknown".to_owned(), exact_percent);
            let figures = format!(
                "the pass rate is {rate} ({} of {}), and the minimum is {}",
                tally.passed,
                tally.decided(),
                exact_percent(least)
            );
            out.forgiven = tally.reaches(least) && tally.errors == 0;
            match tally.errors {
                0 if out.forgiven => out.lines.push(figures),
                0 => out.errors.push(figures),
                errors => out.errors.push(format!(
                    "{figures}; but {} met an outage or an error",
                    text::count(errors, "test")
                )),
            }
        }
        if let Some(least) = share(&self.min_tool_coverage, "min-tool-coverage")? {
            let coverage = analysis.tools.tool_coverage.unwrap_or(0.0);
            let figures = format!(
                "the tool coverage is {}, and the minimum is {}",
                exact_percent(coverage),
                exact_percent(least)
            );
            match coverage >= least - 1e-9 {
                true => out.lines.push(figures),
                false if analysis.tools.tools.is_empty() => {
                    out.errors.push(format!("{figures}; no tool was offered"))
                }
                false => out
                    .errors
                    .push(format!("{figures}; never called: {}", analysis.tools.never_called())),
            }
        }
        if let Some(path) = &self.baseline {
            let comparison = Comparison::of(&Suite::read(path)?, suite);
            out.lines.push(format!("against the baseline: {}", comparison.lines().join("\n")));
            out.errors.extend(
                (comparison.verdict == Verdict::Regressed)
                    .then(|| format!("the suite has regressed from {}", path.display())),
            );
            if comparison.tests.is_empty() && !comparison.added.is_empty() {
                out.errors.push(format!("this suite and the baseline {} share no test that ran; name a report of the same tests", path.display()));
            }
            suite.comparison = Some(comparison);
        }
        Ok(())
    }
}

fn share(given: &Option<String>, flag: &str) -> Result<Option<f64>> {
    let Some(given) = given.as_deref().map(str::trim) else { return Ok(None) };
    match given.trim_end_matches('%').trim().parse::<f64>() {
        Ok(number) if number > 0.0 && number <= 1.0 && !given.ends_with('%') => {
            Err(Error::config(format!(
                "{flag} is a percentage, so {given} is ambiguous; write {} for that share, or {given}% if you mean it",
                (number * 10_000.0).round() / 100.0
            )))
        }
        Ok(number @ 0.0..=100.0) => Ok(Some(number / 100.0)),
        _ => Err(Error::config(format!("{flag} is {given:?}; give a percentage from 0 to 100"))),
    }
}

fn check_writable(path: &Path) -> Result<()> {
    let nearest = path.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(Path::new("."));
    let problem = match () {
        () if path.is_dir() => Some("it is a folder".to_owned()),
        () if path.exists() => {
            std::fs::File::options().append(true).open(path).err().map(|error| error.to_string())
        }
        () => tempfile::NamedTempFile::new_in(nearest).err().map(|error| error.kind().to_string()),
    };
    problem.map_or(Ok(()), |problem| {
        Err(Error::config(format!(
            "cannot write the report {}: {problem}. Name another file.",
            path.display()
        )))
    })
}

/// With a decimal where one is needed, so that a rate just under its minimum does not read as equal to it.
fn exact_percent(share: f64) -> String {
    format!("{}%", (share * 1000.0).round() / 10.0)
}
