//! Reports of pytest-aitest 0.5.7, in which any field may be absent or null.

use serde::Deserialize;
use serde_json::Value;

use crate::record::{AgentInfo, Assertion, RunData, SkillInfo, Summary};
use crate::results::{Ending, Insights, Outcome, Suite, TestRecord};
use crate::support::json;
use crate::support::text::regex;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Report {
    name: Option<String>,
    timestamp: String,
    duration_ms: f64,
    tests: Vec<Test>,
    insights: Option<Insights>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Test {
    name: String,
    outcome: String,
    duration_ms: f64,
    error: Option<String>,
    docstring: Option<String>,
    agent_name: Option<String>,
    model: String,
    system_prompt_name: Option<String>,
    skill_name: Option<String>,
    iteration: Option<u64>,
    assertions: Vec<Assertion>,
    agent_result: Option<Summary>,
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            let ours = fields
                .iter_mut()
                .filter(|(key, _)| !matches!(key.as_str(), "arguments" | "input_schema"));
            ours.for_each(|(_, field)| drop_nulls(field));
        }
        _ => {}
    }
}

pub(super) fn read(mut report: Value) -> Result<Suite, String> {
    if !matches!(&*json::plain(&report["schema_version"]), "3.0" | "3") {
        return Err(format!(
            "it has the schema_version {}, and only 3.0 (pytest-aitest 0.5.7) can be read",
            report["schema_version"]
        ));
    }
    drop_nulls(&mut report);
    let report: Report = json::read(report)?;
    let mut suite = Suite::new(report.name.as_deref().unwrap_or("pytest-aitest"));
    let timestamp = report.timestamp.parse().or_else(|_| format!("{}Z", report.timestamp).parse());
    suite.timestamp = timestamp.unwrap_or(jiff::Timestamp::UNIX_EPOCH);
    suite.duration_ms = report.duration_ms;
    suite.insights = report.insights.filter(|insights| !insights.markdown_summary.is_empty());
    // The iterations of a test may share its name, and are then its trials.
    let mut tests: Vec<TestRecord> =
        report.tests.into_iter().zip(1..).map(|(test, number)| test.into_record(number)).collect();
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    for same_name in tests.chunk_by(|a, b| a.name == b.name) {
        suite.add(if let [only] = same_name {
            only.clone()
        } else {
            TestRecord::of_trials(same_name.to_vec(), 1.0)
        });
    }
    Ok(suite)
}

impl Test {
    fn into_record(mut self, number: usize) -> TestRecord {
        let numbered = regex!(r"([-\[])(?:iter(?:ation)?[-_ ]?)?(\d+)\]$").captures(&self.name);
        if let Some(suffix) = numbered.filter(|suffix| suffix[2].parse().ok() == self.iteration) {
            self.name = format!(
                "{}{}",
                &self.name[..suffix.get_match().start()],
                if &suffix[1] == "-" { "]" } else { "" }
            );
        }
        let name =
            self.agent_name.filter(|name| !name.is_empty()).unwrap_or_else(|| self.model.clone());
        let params = self.name.contains('[').then(|| ("agent".to_owned(), name.clone()));
        let agent = AgentInfo {
            fingerprint: json::digest(format!(
                "{} {:?} {:?}",
                self.model, self.system_prompt_name, self.skill_name
            )),
            skill: self.skill_name.map(|name| SkillInfo { name, ..SkillInfo::default() }),
            system_prompt_name: self.system_prompt_name,
            model: self.model,
            name,
            ..AgentInfo::default()
        };
        let outcome = match &*self.outcome.to_lowercase() {
            "passed" | "xpassed" => Outcome::Passed,
            "failed" => Outcome::Failed,
            "skipped" | "xfailed" => Outcome::Skipped,
            _ => Outcome::Error,
        };
        TestRecord {
            name: if self.name.is_empty() { format!("test {number}") } else { self.name },
            ending: Ending {
                known_failure: None,
                blame: Default::default(),
                outcome,
                duration_ms: self.duration_ms,
                error: self.error,
                docstring: self.docstring,
                params: params.into_iter().collect(),
            },
            runs: Vec::from_iter(
                self.agent_result
                    .map(|result| result.into_run(RunData { agent, ..RunData::default() })),
            ),
            verdicts: self.assertions,
            ..TestRecord::default()
        }
    }
}
