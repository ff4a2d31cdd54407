use std::time::Duration;

use aitest::{
    Agent, ErrorCode, ErrorKind, Lab, McpServer, Message, Script, StopReason, Wait, call, json,
};

use crate::support::{filesystem, kv};

fn set(key: &str, value: &str) -> aitest::Call {
    call("set", json!({"key": key, "value": value}))
}

#[aitest::test]
async fn a_file_written_through_the_filesystem_server_is_there(lab: &Lab) -> aitest::Result<()> {
    let path = lab.workspace()?.join("hello.txt");
    let script = Script::new()
        .then(call("write_file", json!({"path": path, "content": "hi"})))
        .then("Written.");
    let run = lab
        .run(&Agent::new(script).server(filesystem("${AITEST_WORKSPACE}")), "Write hello.txt")
        .await?;

    run.expect().no_errors().file_contains("hello.txt", "hi");
    assert_eq!(std::fs::read_to_string(path)?, "hi");
    assert_eq!(run.files_changed(), ["hello.txt"]);
    Ok(())
}

#[aitest::test]
async fn a_run_stopped_by_its_turn_limit_keeps_its_calls(lab: &Lab) -> aitest::Result<()> {
    let agent = Agent::new(Script::from_fn(|_| set("a", "1"))).server(kv());
    let run = lab.run(&agent, "Loop").max_turns(3).await?;

    assert!(!run.success());
    run.expect().stopped(StopReason::MaxTurns).called_times("set", 3);
    assert!(run.all_tool_calls().iter().all(|call| call.executed && call.duration.is_some()));
    Ok(())
}

#[aitest::test]
async fn a_run_that_times_out_keeps_the_call_it_was_in(lab: &Lab) -> aitest::Result<()> {
    let agent = Agent::new(Script::new().then(call("slow", json!({"ms": 600_000})))).server(kv());
    let run = lab.run(&agent, "Wait").timeout(Duration::from_secs(1)).await?;

    run.expect().stopped(StopReason::Timeout).executed("slow");
    assert_eq!(run.all_tool_calls()[0].error_code, Some(ErrorCode::Timeout));
    Ok(())
}

#[aitest::test]
async fn failing_and_unknown_tools_go_back_to_the_model(lab: &Lab) -> aitest::Result<()> {
    let script = Script::new()
        .then([call("fail", json!({"message": "boom"})), call("gett", json!({}))])
        .then("Sorry.");
    let run = lab.run(&Agent::new(script.clone()).server(kv()), "Try").await?;

    assert!(run.success());
    let codes: Vec<_> = run.all_tool_calls().iter().map(|call| call.error_code).collect();
    assert_eq!(codes, [Some(ErrorCode::ToolError), Some(ErrorCode::NotFound)]);
    let log = lab.script(&script);
    let requests = log.requests();
    let shown: Vec<_> = requests[1].messages().skip(2).map(Message::content).collect();
    assert_eq!(shown[0], "boom");
    assert!(shown[1].contains("Did you mean \"get\"?"), "{shown:?}");
    assert_eq!(log.turns_remaining(), Some(0));
    Ok(())
}

#[aitest::test]
async fn a_continued_run_shares_the_server_but_not_the_earlier_calls(
    lab: &Lab,
) -> aitest::Result<()> {
    let script = Script::new()
        .then(set("a", "1"))
        .then("Set.")
        .then(call("get", json!({"key": "a"})))
        .then("1");
    let agent = Agent::new(script).server(kv());
    let first = lab.run(&agent, "Set a").await?;
    let second = lab.run(&agent, "Get a").messages(first.messages()).await?;

    second.expect().called_exactly(["get"]).tool_returned("get", "1");
    assert_eq!(second.messages().len(), 8);
    assert_eq!(second.turns().len(), 3);
    Ok(())
}

#[aitest::test]
async fn an_exhausted_script_is_an_error_that_carries_the_run(lab: &Lab) {
    let error = lab
        .run(&Agent::new(Script::new().then(set("a", "1"))).server(kv()), "Go")
        .await
        .unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Script);
    error.run().unwrap().expect().executed("set");
}

#[aitest::test]
async fn a_server_that_cannot_start_is_one_clear_error(lab: &Lab) {
    let silent =
        McpServer::stdio(["sleep", "600"]).wait(Wait::ready().timeout(Duration::from_millis(200)));
    let cases = [
        (McpServer::stdio(["no-such-program"]), "was not found. Install it"),
        (
            McpServer::stdio(["sh", "-c", "echo $((6*7)) >&2; exit 3"]),
            "status 3. Run its command by hand to see why.\nIts stderr ended with:\n  42",
        ),
        (silent, "did not answer the MCP greeting within 200 ms"),
    ];
    for (server, words) in cases {
        let error = lab.run(&Agent::new(Script::new()).server(server), "Go").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ServerStart);
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[aitest::test]
async fn runs_can_go_on_at_once(lab: &Lab) -> aitest::Result<()> {
    let both = std::sync::Arc::new(tokio::sync::Barrier::new(2));
    let meet =
        aitest::Tool::new("meet", "Wait for the other", json!({}), move |_: aitest::Value| {
            let both = both.clone();
            async move { json!(both.wait().await.is_leader()) }
        });
    let agent =
        || Agent::new(Script::new().then(call("meet", json!({}))).then("Met.")).tool(meet.clone());
    let (a, b) = tokio::try_join!(
        lab.run(&agent(), "A").into_future(),
        lab.run(&agent(), "B").into_future()
    )?;

    a.expect().no_errors();
    b.expect().no_errors();
    Ok(())
}
