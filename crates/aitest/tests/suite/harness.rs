//! The attribute and the journal, seen from outside: this test program runs itself on the ignored tests.

use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use aitest::{
    Agent, ClarificationDetection, ClarificationLevel, Error, ErrorKind, Fault, Lab, McpServer,
    Script, Value, call, json,
};

use crate::support::{PROGRAM, kv};

fn inner(folder: &Path, filter: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--ignored", filter])
        .current_dir(folder)
        .env("AITEST_RUN_ID", "inner")
        .env_remove("NEXTEST_RUN_ID");
    command
}

mod outcomes {
    use super::*;

    /// Lists the keys.
    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn passes(lab: &Lab) -> aitest::Result<()> {
        lab.run(
            &Agent::new(Script::new().then(call("list_keys", json!({}))).then("None."))
                .server(kv()),
            "List",
        )
        .await
        .map(drop)
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn panics(lab: &Lab) -> aitest::Result<()> {
        let run = lab.run(&Agent::new(Script::new().then("No.")).server(kv()), "Set a").await?;
        assert!(run.tool_was_called("set"));
        run.expect().called("get");
        Ok(())
    }

    #[aitest::test(max_turns = 5)]
    #[ignore = "run by the test below"]
    async fn returns_an_error(lab: &Lab) -> aitest::Result<()> {
        lab.run(&Agent::new(Script::new()), "Hi").await.map(drop)
    }
}

#[test]
fn every_outcome_is_journalled_and_a_failure_shows_its_transcript() {
    let folder = tempfile::tempdir().unwrap();
    let Output { status, stdout, .. } = inner(folder.path(), "harness::outcomes").output().unwrap();
    let printed = String::from_utf8(stdout).unwrap();
    assert!(!status.success());
    assert!(printed.contains("false: a call to set\n  the agent called no tool"), "{printed}");
    assert!(printed.contains("user   Set a\n  agent  No."), "{printed}");

    let summary = Command::new(PROGRAM)
        .args(["report", "--json", "r.json"])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(
        String::from_utf8(summary.stdout)
            .unwrap()
            .starts_with("3 agent tests: 1 passed, 1 failed, 1 with errors")
    );
    let report: Value =
        serde_json::from_slice(&std::fs::read(folder.path().join("r.json")).unwrap()).unwrap();
    let test = |name: &str| {
        report["tests"]
            .as_array()
            .unwrap()
            .iter()
            .find(|test| test["name"].as_str().unwrap().ends_with(name))
            .unwrap()
    };
    assert_eq!(test("::passes")["docstring"], "Lists the keys.");
    assert_eq!(test("::passes")["agent_result"]["tools_called"], json!(["list_keys"]));
    assert!(test("::returns_an_error")["error"].as_str().unwrap().contains("the script ran out"));
}

#[aitest::test]
#[ignore = "run by the test below"]
async fn fails_an_expectation(lab: &Lab) -> aitest::Result<()> {
    let run = lab.run(&Agent::new(Script::new().then("No.")), "Hi").await?;
    println!("line {}", line!() + 1);
    run.expect().response_contains("Yes");
    Ok(())
}

#[test]
fn an_expectation_fails_at_the_callers_line() {
    let folder = tempfile::tempdir().unwrap();
    let printed =
        String::from_utf8(inner(folder.path(), "fails_an_expectation").output().unwrap().stdout)
            .unwrap();
    let line = printed.lines().find_map(|line| line.strip_prefix("line ")).unwrap();
    assert!(printed.contains(&format!("panicked at {}:{line}:", file!())), "{printed}");
}

mod remarks {
    use super::*;

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn asks_back(lab: &Lab) -> aitest::Result<()> {
        let judge = Script::new().then(r#"{"reasoning": "It asks.", "passed": true}"#);
        let detection = ClarificationDetection::new(ClarificationLevel::Warning).judge_model(judge);
        let agent = Agent::new(Script::new().then("Which account?")).name("teller");
        lab.run(&agent.clarification_detection(detection), "Pay").await.map(drop)
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn drops_a_lab(_: &Lab) -> aitest::Result<()> {
        let agent = Agent::new(Script::new().then("Hi")).server(kv());
        Lab::new("mine")?.run(&agent, "Hi").faults([Fault::timeout("get")]).await.map(drop)
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn is_skipped(_: &Lab) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Err(Error::new(ErrorKind::Skipped, "not today").into())
    }
}

#[test]
fn a_warning_and_a_skip_are_printed_and_fail_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let ran = inner(folder.path(), "harness::remarks").arg("--no-capture").output().unwrap();
    let printed = String::from_utf8(ran.stderr).unwrap();
    assert!(ran.status.success(), "{printed}");
    assert!(
        printed.contains("teller asked for clarification instead of acting: Which account?"),
        "{printed}"
    );
    assert!(printed.contains("skipped: not today"), "{printed}");
    assert!(printed.contains(r#""mine" was dropped without finish()"#), "{printed}");
}

mod hidden {
    use super::*;

    #[aitest::test(trials = 2, min_pass_rate = 0.0)]
    #[ignore = "run by the test below"]
    async fn a_unwraps(lab: &Lab) {
        lab.run(&Agent::new(Script::new()), "Hi").await.unwrap();
    }

    #[aitest::test(trials = 2, min_pass_rate = 0.0)]
    #[ignore = "run by the test below"]
    async fn b_wraps(lab: &Lab) -> Result<(), String> {
        let run = lab.run(&Agent::new(Script::new()), "Hi").await;
        run.map(drop).map_err(|error| format!("while greeting: {error}"))
    }

    #[test]
    #[ignore = "run by the test below"]
    fn c_panics_in_a_closure() {
        let script = Script::from_fn(|_| -> String { panic!("the step gave way") });
        let lab = Lab::new("mine").unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        drop(runtime.block_on(lab.run(&Agent::new(script), "Hi").into_future()));
    }
}

#[test]
fn neither_a_wrapped_error_nor_a_panic_on_the_engines_threads_goes_unseen() {
    let folder = tempfile::tempdir().unwrap();
    let ran = inner(folder.path(), "harness::hidden").arg("--test-threads=1").output().unwrap();
    let printed = String::from_utf8(ran.stdout).unwrap();
    assert!(printed.contains("0 passed; 3 failed"), "{printed}");
    assert_eq!(
        printed.matches("2 trials met an outage or a harness error").count(),
        2,
        "{printed}"
    );
    let (_, last) = printed.split_once("c_panics_in_a_closure stdout").unwrap();
    assert!(last.contains("the step gave way"), "{printed}");
}

#[test]
fn a_lab_made_by_hand_refuses_to_repeat_its_test() {
    for options in [Lab::options("a").trials(3), Lab::options("a").min_pass_rate(0.5)] {
        let error = options.open().err().unwrap();
        assert!(error.to_string().contains("use lab.trials"), "{error}");
    }
}

#[aitest::test]
#[ignore = "run by the test below"]
async fn hangs_on_a_stubborn_server(lab: &Lab) -> aitest::Result<()> {
    let server = McpServer::stdio([
        "sh",
        "-c",
        "trap '' TERM; sleep 600 & echo $! > pid.tmp; mv pid.tmp pid; wait",
    ]);
    lab.run(&Agent::new(Script::new()).server(server), "Hi").await.map(drop)
}

fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        condition()
    })
}

#[test]
fn a_killed_test_program_leaves_no_grandchild() {
    let folder = tempfile::tempdir().unwrap();
    let mut program =
        inner(folder.path(), "hangs_on_a_stubborn_server").stdout(Stdio::null()).spawn().unwrap();
    assert!(eventually(|| folder.path().join("pid").exists()));
    let pid = std::fs::read_to_string(folder.path().join("pid")).unwrap();
    let is_running = || {
        let state =
            Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
        state.trim_ascii().first().is_some_and(|state| *state != b'Z')
    };
    assert!(is_running());

    program.kill().unwrap();
    program.wait().unwrap();
    assert!(eventually(|| !is_running()));
}

mod slips {
    use aitest::{Judge, Provider, Tool, ToolOutput};

    use super::*;

    fn looker() -> Agent {
        let look = Tool::new("look", "Looks", json!({"type": "object"}), |_: Value| async {
            ToolOutput::text("seen")
        });
        Agent::new(Script::new().then(call("look", json!({}))).then("Done")).tool(look)
    }

    /// Nothing listens on this port of the loopback address.
    fn unreachable() -> Agent {
        let provider = Provider::new("openai/gpt-6.1").api_base("http://127.0.0.1:9/v1");
        Agent::new(provider.api_key("k").max_retries(0))
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    #[should_panic]
    async fn red_should_panic_on_a_harness_error(lab: &Lab) {
        lab.run(&Agent::new(Script::new()), "Hi").await.unwrap();
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    #[should_panic]
    async fn red_should_panic_on_a_typo(lab: &Lab) {
        lab.run(&looker(), "Hi").await.unwrap().expect().called("lok");
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn red_outage(lab: &Lab) {
        assert!(!lab.run(&unreachable(), "Hi").await.unwrap().final_response().contains("secret"));
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn red_trials_of_outages(lab: &Lab) {
        assert_eq!(lab.trials(&unreachable(), "Hi", 2).await.unwrap().passed(), 0);
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn red_unawaited_run(lab: &Lab) {
        drop(lab.run(&looker(), "Hi"));
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn red_unawaited_judge(lab: &Lab) {
        drop(Judge::new(lab, Script::new()).llm_assert("Hi", "greets"));
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn weak_typo(lab: &Lab) {
        assert!(!lab.run(&looker(), "Hi").await.unwrap().tool_was_called("lok"));
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn weak_cut_short(lab: &Lab) {
        lab.run(&looker(), "Hi").max_turns(1).await.unwrap().expect().called_times("look", 1);
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn weak_unread_trials(lab: &Lab) {
        drop(lab.trials(&looker(), "Hi", 1).await.unwrap());
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    #[should_panic]
    async fn sound_should_panic(lab: &Lab) {
        lab.run(&looker(), "Hi").await.unwrap().expect().never_called("look");
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn sound_outage(lab: &Lab) {
        assert!(!lab.run(&unreachable(), "Hi").await.unwrap().success());
    }

    #[aitest::test]
    #[ignore = "run by the test below"]
    async fn sound_new_names(lab: &Lab) {
        let server = kv();
        lab.call(server.clone(), "set", json!({"key": "a", "value": "b"})).await.unwrap();
        let below = Agent::new(Script::new().then(call("get", json!({"key": "a"}))).then("Read"));
        let script = Script::new().then(call("reader", json!({"task": "Read"}))).then("Done");
        let agent = Agent::new(script).subagent(below.name("reader").server(server));
        let wrap = Fault::rewrite("get", |real| json!({"was": real.to_string().contains('b')}));

        let run = lab.run(&agent, "Go").faults([wrap]).await.unwrap();

        run.expect().subagents(true).tool_returned("get", json!({"was": true}));
    }
}

#[test]
fn each_slip_is_red_or_warns_and_sound_tests_are_green() {
    let folder = tempfile::tempdir().unwrap();
    let run = |kind: &str, strict: &str| {
        let mut command = inner(folder.path(), &format!("harness::slips::{kind}"));
        let Output { stdout, stderr, .. } = command.env("AITEST_STRICT", strict).output().unwrap();
        String::from_utf8([stdout, stderr].concat()).unwrap()
    };

    let (red, weak) = (run("red", ""), run("weak", ""));

    assert!(red.contains(" 0 passed; 6 failed"), "{red}");
    for said in
        ["does not satisfy #[should_panic]", "without asking how", "2 of 2", "never awaited"]
    {
        assert!(red.contains(said), "{said}: {red}");
    }
    assert!(
        weak.contains(" 3 passed; 0 failed") && weak.matches("weak check: ").count() == 3,
        "{weak}"
    );
    assert!(run("weak", "1").contains(" 0 passed; 3 failed"));
    let sound = run("sound", "1");
    assert!(sound.contains(" 3 passed; 0 failed"), "{sound}");
}
