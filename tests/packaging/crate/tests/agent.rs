use aitest::{Agent, Lab, McpServer, Script, call, json};

#[aitest::test]
async fn stores_a_value(lab: &Lab) -> aitest::Result<()> {
    let script = Script::new()
        .then(call("set", json!({"key": "tea", "value": "green"})))
        .then(call("get", json!({"key": "tea"})))
        .then("Green.");
    let agent = Agent::new(script).server(McpServer::stdio(sample::SERVER));

    let run = lab.run(&agent, "Remember that my tea is green").await?;

    run.expect().succeeded().no_errors().tool_returned("get", "green");
    Ok(())
}
