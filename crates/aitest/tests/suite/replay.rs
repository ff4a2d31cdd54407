use std::path::Path;

use aitest::{
    Agent, Drift, ErrorKind, Lab, Mode, Provider, Replay, Run, Source, Tool, Value, json,
};

use crate::support::{calls, endpoint, filesystem, kv, says};

fn lab(mode: Mode, cassettes: &Path) -> aitest::Result<Lab> {
    Lab::options("a test").mode(mode).cassettes(cassettes).volatile([r"ticket-\d+"]).open()
}

/// The same model, at an address where nothing listens.
fn offline() -> Provider {
    endpoint([]).provider
}

#[tokio::test]
async fn a_recording_replays_in_another_workspace_with_the_tools_running() -> aitest::Result<()> {
    let cassettes = tempfile::tempdir()?;
    let write = async |lab: &Lab, provider| {
        lab.run(&Agent::new(provider).server(filesystem("${AITEST_WORKSPACE}")), "Write a.txt")
            .await
    };

    let recording = lab(Mode::Record, cassettes.path())?;
    let arguments = json!({"path": recording.workspace()?.join("a.txt"), "content": "hi"});
    write(&recording, endpoint([calls("write_file", arguments), says("Done.")]).provider).await?;
    recording.finish()?;

    let replayed = write(&lab(Mode::Replay, cassettes.path())?, offline()).await?;
    replayed.expect().no_errors().file_contains("a.txt", "hi");
    assert_eq!(replayed.source(), Source::Cassette);
    Ok(())
}

async fn open_and_close(
    lab: &Lab,
    provider: Provider,
    opened: &'static str,
) -> aitest::Result<Run> {
    let open = Tool::new("open", "Open a ticket", json!({}), move |_: Value| async move { opened });
    let close =
        Tool::new(
            "close",
            "Close a ticket",
            json!({}),
            |arguments: Value| async move { arguments },
        );
    lab.run(&Agent::new(provider).tool(open).tool(close), "Open a ticket and close it").await
}

#[tokio::test]
async fn a_volatile_value_is_rebound_and_any_other_change_is_a_diff() -> aitest::Result<()> {
    let cassettes = tempfile::tempdir()?;
    let recording = lab(Mode::Record, cassettes.path())?;
    let model = endpoint([
        calls("open", json!({})),
        calls("close", json!({"id": "ticket-1"})),
        says("Closed ticket-1."),
    ]);
    open_and_close(&recording, model.provider, "opened ticket-1").await?;
    recording.finish()?;

    let replayed =
        open_and_close(&lab(Mode::Replay, cassettes.path())?, offline(), "opened ticket-77")
            .await?;
    replayed
        .expect()
        .called_with("close", json!({"id": "ticket-77"}))
        .response_contains("ticket-77");

    let error = open_and_close(&lab(Mode::Replay, cassettes.path())?, offline(), "refused")
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Replay);
    let diff = "the tool result of open changed since the recording, at line 1, column 1 (- recorded, + now):\n  - opened <volatile>\n  + refused";
    assert!(error.to_string().starts_with(diff), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_lab_that_does_not_finish_saves_nothing_and_replay_then_asks_no_model()
-> aitest::Result<()> {
    let cassettes = tempfile::tempdir()?;
    let model = endpoint([says("Hello"), says("Hello")]);
    let agent = Agent::new(model.provider);
    lab(Mode::Record, cassettes.path())?.run(&agent, "Greet").await?;

    let error = lab(Mode::Replay, cassettes.path())?.run(&agent, "Greet").await.unwrap_err();
    assert!(
        error.to_string().ends_with("record it with: AITEST_MODE=record cargo test 'a test'"),
        "{error}"
    );
    assert_eq!(model.requests.lock().unwrap().len(), 1);
    Ok(())
}

fn looking(provider: Provider, description: &str, result: Value) -> Agent {
    let look = move |_: Value| std::future::ready(result.clone());
    Agent::new(provider).tool(Tool::new("look", description, json!({}), look))
}

#[tokio::test]
async fn a_failure_gives_a_line_in_rusts_spelling_and_drift_and_refresh_follow()
-> aitest::Result<()> {
    let cassettes = tempfile::tempdir()?;
    let options = |mode| Lab::options("a test").mode(mode).cassettes(cassettes.path());
    let (then, now) = (json!({"n": 1, "tags": ["a", "b"]}), json!({"n": 2, "tags": ["b", "a"]}));
    let recording = options(Mode::Record).open()?;
    let model = endpoint([calls("look", json!({})), says("Seen.")]);
    recording.run(&looking(model.provider, "Look", then.clone()), "Go").await?;
    recording.finish()?;

    let changed = looking(offline(), "Look", now.clone());
    let error = options(Mode::Replay).open()?.run(&changed, "Go").await.unwrap_err().to_string();
    assert!(
        error.contains(r#"#[aitest::test(volatile = ["$..n"], unordered = ["$..tags"])]"#),
        "{error}"
    );
    let pasted = options(Mode::Replay).volatile(["$..n"]).unordered(["$..tags"]).open()?;
    assert!(!pasted.run(&changed, "Go").await?.drifted());

    let drifting = options(Mode::Replay).drift(Drift::Warn).open()?;
    assert!(drifting.run(&looking(offline(), "Peer", then), "Go").await?.drifted());

    let (refreshing, model) = (options(Mode::Refresh).open()?, endpoint([says("Changed.")]));
    refreshing.run(&looking(model.provider, "Look", now), "Go").await?;
    refreshing.finish()?;
    options(Mode::Replay).open()?.run(&changed, "Go").await?.expect().response_contains("Changed.");
    Ok(())
}

#[aitest::test]
#[ignore = "run by the test below"]
async fn with_a_recorded_server(lab: &Lab) -> aitest::Result<()> {
    let steps = [
        calls("set", json!({"key": "a", "value": "kept"})),
        calls("look", json!({})),
        calls("get", json!({"key": "a"})),
        says("Done."),
    ];
    let seen = std::env::var("SEEN").unwrap();
    let agent = looking(endpoint(steps).provider, "Look", seen.into())
        .server(kv().replay(Replay::Recorded));
    lab.run(&agent, "Go").await?.expect().no_errors().called_times("set", 1);
    Ok(())
}

#[test]
fn the_attribute_runs_a_test_again_for_a_refresh_and_prunes() {
    let project = tempfile::tempdir().unwrap();
    let source = project.path().join(file!());
    std::fs::create_dir_all(source.parent().unwrap()).unwrap();
    let run = |defined: &str, variables: [(&str, &str); 2]| {
        std::fs::write(&source, format!("async fn {defined}() {{}}")).unwrap();
        let mut inner = std::process::Command::new(std::env::current_exe().unwrap());
        inner.args(["--ignored", "with_a_recorded_server"]).current_dir(project.path());
        inner.env("SEEN", "two").envs(variables).output().unwrap().status.success()
    };
    let name = "with_a_recorded_server";
    assert!(run(name, [("AITEST_MODE", "record"), ("SEEN", "one")]));
    assert!(!run(name, [("AITEST_MODE", "replay"), ("SEEN", "two")]));

    assert!(run(name, [("AITEST_MODE", "refresh"), ("SEEN", "two")]));

    assert!(run(name, [("AITEST_MODE", "replay"), ("AITEST_PRUNE", "1")]));
    assert!(run("another", [("AITEST_MODE", "live"), ("AITEST_PRUNE", "1")]));
    assert!(!source.with_file_name("cassettes/replay").exists());
}
