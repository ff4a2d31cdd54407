//! The agent under test is aitest's own loop in a second lab, which knows only the gateway's address.

use std::time::Duration;

use aitest::{
    Agent, Api, ErrorKind, Fault, Gateway, Lab, McpServer, Mode, Program, Provider, Run, Script,
    Source, StopReason, Tool, Value, call, json,
};

use crate::support::{bank, banker, calls, endpoint, says};

fn chat(gateway: &Gateway) -> Provider {
    Provider::new("openai/gpt-4o-mini")
        .api_base(gateway.openai_base_url())
        .api_key(gateway.api_key())
}

async fn guest(provider: Provider, gateway: &Gateway) -> aitest::Result<Run> {
    let clock = Tool::new("clock", "Tell the time", json!({}), |_: Value| async { "noon" });
    let agent = Agent::new(provider).server(McpServer::http(gateway.mcp_url())).tool(clock);
    Lab::options("guest").mode(Mode::Live).open()?.run(&agent, "How much is in savings?").await
}

fn balance() -> aitest::Call {
    call("get_balance", json!({"account": "savings"}))
}

#[tokio::test]
async fn each_format_gives_one_record_of_proxied_and_inferred_calls() -> aitest::Result<()> {
    let formats: [fn(&Gateway) -> Provider; 3] = [
        chat,
        |gateway| chat(gateway).api(Api::Responses),
        |gateway| {
            Provider::new("anthropic/claude")
                .api_base(gateway.anthropic_base_url())
                .api_key(gateway.api_key())
        },
    ];
    for provider in formats {
        let lab = Lab::new("host")?;
        let script = Script::new().then([call("clock", json!({})), balance()]).then("$3,000");
        let gateway = lab.attach(&banker(script)).await?;
        let seen_by_guest = guest(provider(&gateway), &gateway).await?;
        let run = gateway.finish().await?;

        seen_by_guest.expect().no_errors().response_contains("$3,000");
        run.expect()
            .succeeded()
            .called_exactly(["clock", "get_balance"])
            .tool_returned("clock", "noon");
        let sources: Vec<Source> = run.all_tool_calls().iter().map(|call| call.source).collect();
        assert_eq!(sources, [Source::Inferred, Source::Live]);
        assert_eq!(run.agent_path(), ["banker"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_forwarded_conversation_replays_without_its_provider() -> aitest::Result<()> {
    let cassettes = tempfile::tempdir()?;
    let host = async |mode, provider: Provider| {
        let lab = Lab::options("host").mode(mode).cassettes(cassettes.path()).open()?;
        let gateway = lab.attach(&Agent::new(provider).server(bank())).await?;
        guest(chat(&gateway), &gateway).await?;
        let run = gateway.finish().await?;
        lab.finish().map(|()| run)
    };
    let (status, mut asking) = calls("get_balance", json!({"account": "savings"}));
    asking["choices"][0]["message"]["tool_calls"][0]["id"] = json!("call_a");
    let recorded =
        host(Mode::Record, endpoint([(status, asking), says("$3,000")]).provider).await?;
    let replayed = host(Mode::Replay, endpoint([]).provider).await?;

    assert_eq!((recorded.source(), replayed.source()), (Source::Live, Source::Cassette));
    assert_eq!(replayed.cost_usd(), recorded.cost_usd());
    replayed.expect().executed("get_balance").response_contains("$3,000");
    Ok(())
}

#[aitest::test]
async fn faults_reach_the_agent_whose_own_retry_is_recorded(lab: &Lab) -> aitest::Result<()> {
    let faults = [
        Fault::model(503).retry_after(Duration::ZERO).times(1),
        Fault::error("get_balance", "locked"),
    ];
    let gateway = lab
        .attach(&banker(Script::new().then(balance()).then("It is locked.")))
        .faults(faults)
        .await?;
    let seen_by_guest = guest(chat(&gateway), &gateway).await?;
    let run = gateway.finish().await?;

    assert_eq!(seen_by_guest.rate_limit_stats().retries, 1);
    seen_by_guest.expect().tool_failed("get_balance");
    run.expect().succeeded().tool_failed("get_balance").agent_path(["banker"]);
    Ok(())
}

#[tokio::test]
async fn an_error_that_the_agent_swallows_comes_back_at_the_finish() -> aitest::Result<()> {
    let lab = Lab::new("host")?;
    let gateway = lab.attach(&banker(Script::new().then(balance()))).await?;
    assert_eq!(guest(chat(&gateway), &gateway).await?.stop_reason(), StopReason::ModelError);

    let error = gateway.finish().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Script);
    error.run().unwrap().expect().executed("get_balance");
    Ok(())
}

#[aitest::test]
async fn a_program_leaves_its_output_status_and_files_on_the_run(lab: &Lab) -> aitest::Result<()> {
    let source = r#"
        const asked = await fetch(`${OPENAI_BASE_URL}/responses`, {
            method: "POST",
            headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
            body: JSON.stringify({ model: "any", input: process.env.TASK }),
        });
        (await import("node:fs")).writeFileSync("answer.txt", (await asked.json()).output[0].content[0].text);
        console.log("written");
        process.exit(3);"#;
    let program =
        Program::new(["node", "--input-type=module", "--eval", source]).env("TASK", "Say hello");
    let run = lab.command(&Agent::new(Script::new().then("Hello")), program).await?;

    run.expect().file_contains("answer.txt", "Hello");
    assert_eq!((run.exit_code(), run.stdout()), (Some(3), "written\n"));
    assert_eq!(run.error(), Some("the program exited with status 3"));
    assert_eq!(run.turns()[0].content, "Say hello");
    Ok(())
}
