//! The JSON report. Each run is there twice: as its `record`, which is read back, and as a summary for scripts.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::analysis::Analysis;
use crate::record::{Assertion, Run, store, summary};
use crate::results::{Comparison, FORMAT, Insights, Outcome, Spend, Suite, TestRecord};
use crate::support::json;

/// A test at a time: as one `Value` or one text, the document would take several times its size.
pub(super) fn write(suite: &Suite, analysis: &Analysis, to: &mut dyn Write) -> io::Result<()> {
    let mut head = json!({
        "name": suite.name,
        "timestamp": format!("{:.0}", suite.timestamp),
        "duration_ms": suite.duration_ms,
        "summary": summary(suite),
        "analysis": analysis,
        "comparison": suite.comparison,
        "insights": suite.insights,
    });
    if suite.cut_short {
        head["cut_short"] = true.into();
    }
    let head = json::write_pretty(&store::write(&head, FORMAT));
    write!(to, "{},\n  \"tests\": [", head.strip_suffix("\n}").unwrap_or(&head))?;
    let mut images = BTreeMap::new();
    for (place, record) in suite.tests.iter().enumerate() {
        let mut stored = json::into_object(store::write(&test(record), FORMAT));
        // These keys belong to the whole document.
        stored.shift_remove("format_version");
        images.extend(stored.shift_remove("images").map(json::into_object).unwrap_or_default());
        write!(to, "{}\n    {}", if place > 0 { "," } else { "" }, indented(&stored, "\n    "))?;
    }
    write!(to, "{}]", if suite.tests.is_empty() { "" } else { "\n  " })?;
    if !images.is_empty() {
        write!(to, ",\n  \"images\": {}", indented(&images, "\n  "))?;
    }
    writeln!(to, "\n}}")
}

fn indented(value: &impl Serialize, line_start: &str) -> String {
    json::write_pretty(value).replace('\n', line_start)
}

pub(super) fn summary(suite: &Suite) -> Value {
    let (agents, tally) = (suite.agent_spend(), suite.tally());
    let ran = || suite.tests.iter().filter(|test| !test.runs.is_empty());
    let spends: Vec<Spend> = ran().map(|test| Spend::of(&test.runs)).collect();
    json!({
        "total": suite.tests.len(),
        "passed": suite.count(Outcome::Passed),
        "failed": suite.count(Outcome::Failed),
        "skipped": suite.count(Outcome::Skipped),
        "errors": suite.count(Outcome::Error) + suite.count(Outcome::Interrupted),
        "outages": suite.tests.iter().filter(|test| test.is_outage()).count(),
        "pass_rate": tally.rate().map(|rate| 100.0 * rate),
        "total_tokens": agents.usage.total(),
        "total_cost_usd": agents.cost_usd(),
        "token_stats": spread(spends.iter().map(|spend| spend.usage.total() as f64)),
        "cost_stats": spread(spends.iter().filter_map(Spend::cost_usd)),
        "duration_stats": spread(ran().map(|test| test.ending.duration_ms)),
        "agents": agents,
        "judges": suite.judge_spend(),
    })
}

fn spread(values: impl Iterator<Item = f64> + Clone) -> Value {
    let count = values.clone().count();
    let mean = (count > 0).then(|| values.clone().sum::<f64>() / count as f64);
    json!({"min": values.clone().reduce(f64::min), "max": values.reduce(f64::max), "avg": mean})
}

fn test(test: &TestRecord) -> Value {
    let with_record = |run: &Run| {
        let mut shown = summary::of_run(run);
        shown["record"] = json::value(&run.0);
        shown
    };
    let checks: Vec<Assertion> =
        test.runs.iter().flat_map(Run::assertions).chain(test.verdicts.clone()).collect();
    let mut shown =
        json::value(&TestRecord { runs: Vec::new(), judge_runs: Vec::new(), ..test.clone() });
    shown["runs"] = test.runs.iter().map(with_record).collect();
    shown["judge_runs"] = test.judge_runs.iter().map(with_record).collect();
    shown["agent_result"] = test.runs.last().map(summary::of_run).into();
    let tally = test.tally();
    shown["samples"] = json!({
        "passed": tally.passed,
        "failed": tally.failed,
        "errors": tally.errors,
        "interval": tally.interval(),
    });
    shown["assertions"] = json::value(&checks);
    shown
}

/// Leaves any other file as it is.
#[cfg(feature = "bridge")]
pub(super) fn mark_cut_short(path: &std::path::Path) -> crate::Result<()> {
    use crate::support::{files, limits};
    let report = files::read_text(path, limits::STORED_FILE_BYTES)?;
    match report.split_once("\n  \"tests\": [") {
        Some((head, tests))
            if head.contains("\"format_version\"") && !head.contains("\n  \"cut_short\"") =>
        {
            files::write_atomic(
                path,
                &format!("{head}\n  \"cut_short\": true,\n  \"tests\": [{tests}"),
            )
        }
        _ => Ok(()),
    }
}

#[derive(Deserialize)]
struct Stored {
    name: String,
    timestamp: jiff::Timestamp,
    duration_ms: f64,
    tests: Vec<TestRecord>,
    comparison: Option<Comparison>,
    insights: Option<Insights>,
    #[serde(default)]
    cut_short: bool,
}

pub(super) fn read(mut report: Value) -> Result<Suite, String> {
    for test in items_mut(&mut report, "tests") {
        for key in ["runs", "judge_runs"] {
            for run in items_mut(test, key) {
                *run = run.get_mut("record").map(Value::take).unwrap_or_default();
            }
        }
    }
    if report.get("runs").or(report.get("snapshots")).is_some() {
        return Err("it is a cassette or a snapshot, and not a report".into());
    }
    let Stored { name, timestamp, duration_ms, tests, comparison, insights, cut_short } =
        store::read(report, FORMAT)?;
    let mut suite = Suite::new(&name);
    suite.timestamp = timestamp;
    suite.duration_ms = duration_ms;
    suite.comparison = comparison;
    suite.insights = insights;
    suite.cut_short = cut_short;
    for test in tests {
        suite.add(test);
    }
    Ok(suite)
}

fn items_mut<'a>(object: &'a mut Value, key: &str) -> &'a mut [Value] {
    match object.get_mut(key) {
        Some(Value::Array(items)) => items.as_mut_slice(),
        _ => &mut [],
    }
}
