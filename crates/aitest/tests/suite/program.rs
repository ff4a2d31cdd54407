use std::path::Path;
use std::process::Command;

use aitest::Value;

use crate::support::PROGRAM;

/// The exit status, and all that was printed.
fn aitest(folder: &Path, arguments: &[&str]) -> (i32, String) {
    let output = Command::new(PROGRAM).args(arguments).current_dir(folder).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn fixture(name: &str) -> String {
    format!("{}/tests/formats/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Whether `whole` has all that `part` has. A later version may add keys, but lose none.
fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => {
            part.iter().all(|(key, item)| whole.get(key).is_some_and(|own| holds(own, item)))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(a, b)| holds(a, b))
        }
        _ => whole == part,
    }
}

#[test]
fn a_report_and_a_journal_of_format_1_open_whole() {
    let folder = tempfile::tempdir().unwrap();
    let stored = read_json(fixture("report-1.json"));
    for input in ["report-1.json", "journal-1.jsonl"] {
        assert_eq!(aitest(folder.path(), &["report", &fixture(input), "--json", "out.json"]).0, 0);
        let written = read_json(folder.path().join("out.json"));
        for key in ["tests", "summary", "images"] {
            assert!(holds(&written[key], &stored[key]), "{key} of {input}");
        }
    }
}

#[test]
fn a_journal_cut_short_gives_its_whole_lines() {
    let folder = tempfile::tempdir().unwrap();
    let journal = std::fs::read_to_string(fixture("journal-1.jsonl")).unwrap();
    std::fs::write(folder.path().join("cut.jsonl"), &journal[..journal.len() - 20]).unwrap();

    let (status, printed) = aitest(folder.path(), &["report", "cut.jsonl"]);
    assert_eq!(status, 0);
    assert!(
        printed.starts_with(&format!("{} agent tests", journal.lines().count() - 1)),
        "{printed}"
    );
}

#[test]
fn a_damaged_or_newer_report_is_refused_with_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("{\n\"tests\": [,", "line 2 column 11"),
        (r#"{"format_version": 2}"#, "upgrade aitest"),
        (r#"{"format_version": 1, "tests": [{"name": 5}]}"#, "tests[0].name"),
    ];
    for (content, words) in cases {
        std::fs::write(folder.path().join("r.json"), content).unwrap();
        let (status, printed) = aitest(folder.path(), &["report", "r.json"]);
        assert_eq!(status, 2);
        assert!(printed.contains("r.json") && printed.contains(words), "{printed}");
    }
}
