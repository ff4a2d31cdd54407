use std::path::Path;

use aitest::{Agent, ErrorKind, Lab, Mode, Provider, Run, Source, Tool, Value, json};

use crate::support::{calls, endpoint, filesystem, says};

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
    let diff = "the tool result of open changed since the recording (- recorded, + now):\n  - opened ticket-1\n  + refused";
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
