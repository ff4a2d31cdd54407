//! `aitest report` and `aitest compare`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::output::say;
use crate::report::{self, ReportOptions, TraceOptions};
use crate::results::{ChangeVerdict, Comparison, Suite, journal, layout};
use crate::settings::Settings;
use crate::support::secret_names;
use crate::support::{files, json, limits};
use crate::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// JSON reports or journals; with none, the last journal in .aitest/
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    report_options: ReportOptions,
    #[command(flatten)]
    trace_options: TraceOptions,
    /// A file of instructions for the summary, in place of the built-in ones
    #[arg(long = "analysis-prompt", value_name = "PATH")]
    instructions: Option<PathBuf>,
    /// List the cassettes that no test used; meaningful after a run of all tests
    #[arg(long)]
    unused_cassettes: bool,
}

pub(super) fn run(arguments: Arguments) -> Result<u8> {
    let Arguments { mut inputs, mut report_options, trace_options, instructions, unused_cassettes } =
        arguments;
    secret_names::register_environment();
    report_options.analysis_prompt =
        instructions.map(|path| files::read_text(&path, limits::TEXT_FILE_BYTES)).transpose()?;
    report_options.check()?;
    let exporter = trace_options.exporter()?;
    let here = std::env::current_dir()?;
    let root =
        here.ancestors().find(|folder| folder.join(layout::STATE_FOLDER).is_dir()).unwrap_or(&here);
    let settings = Settings {
        root: root.to_owned(),
        summary_model: report_options.summary_model.clone(),
        ..Settings::from_environment()?
    };
    if inputs.is_empty() {
        inputs.extend(journal::newest_first(&root.join(layout::STATE_FOLDER)).into_iter().take(1));
    }
    let mut parts = inputs.iter().map(|path| Suite::read(path));
    let mut suite = parts.next().ok_or_else(|| {
        Error::config("there is no journal here; run some agent tests first, or name a JSON report")
    })??;
    for part in parts {
        suite.merge(part?);
    }

    let published = report_options.publish(&mut suite, &settings);
    published.lines.into_iter().for_each(say);
    if unused_cassettes {
        let sources: BTreeSet<PathBuf> = suite
            .tests
            .iter()
            .filter_map(|test| Some(root.join(test.name.split_once("::")?.0)))
            .collect();
        let cassettes = settings.cassettes.map(|folder| here.join(folder));
        report::unused_cassettes(&suite, &Vec::from_iter(sources), root, cassettes.as_deref())
            .into_iter()
            .for_each(say);
    }
    for error in &published.errors {
        eprintln!("aitest: {error}");
    }
    exporter.map(|exporter| exporter.export(&suite)).transpose()?.into_iter().for_each(say);
    Ok((!published.errors.is_empty()).into())
}

pub(super) fn compare(old: &Path, new: &Path, as_json: bool) -> Result<u8> {
    let comparison = Comparison::of(&Suite::read(old)?, &Suite::read(new)?);
    if comparison.tests.is_empty() && comparison.gaps.is_empty() {
        return Err(Error::config(
            "the two reports share no test that ran, so there is nothing to compare",
        ));
    }
    say(if as_json {
        json::ascii(format!("{:#}", json::value(&comparison)))
    } else {
        comparison.lines().join("\n")
    });
    for gap in &comparison.gaps {
        eprintln!("aitest: the comparison lacks evidence: {gap}");
    }
    Ok((comparison.verdict == ChangeVerdict::Regressed || !comparison.gaps.is_empty()).into())
}
