use aitest::{Agent, Lab, McpServer, Script, call, json, load_skill};

use crate::support::{PROGRAM, failure, published, repository};

#[aitest::test]
async fn a_server_gives_its_prompt_and_resources_and_gets_its_answers(
    lab: &Lab,
) -> aitest::Result<()> {
    let uri = "demo://resource/dynamic/text/7";
    let server = published("everything", &[])
        .name("demo")
        .instructions("Be exact.")
        .resources(true)
        .roots([repository()])
        .on_sampling(Script::new().then("A rhyme."))
        .on_elicitation(|_| Some(json!("cancel")));
    let steps = [
        call("read_resource", json!({"uri": uri})),
        call("trigger-sampling-request", json!({"prompt": "Rhyme"})),
        call("trigger-elicitation-request", json!({})),
        call("get-roots-list", json!({})),
    ];
    let agent = Agent::new(Script::new().then(steps).then("Done.")).server(server.clone());

    let run = lab.run(&agent, server.prompt("args-prompt", json!({"city": "Oslo"}))).await?;

    run.expect().no_errors().valid_calls().read_resource(uri);
    assert!(run.messages()[0].content().contains("Oslo"));
    assert!(run.effective_system_prompt().ends_with("\"demo\"\n\nBe exact."));
    assert!(run.all_tool_calls()[1].result.as_ref().unwrap().contains("A rhyme."));
    assert!(run.elicitations()[0].cancelled);
    Ok(())
}

#[aitest::test]
async fn a_skill_and_a_tool_of_a_hosts_file_are_loaded_on_demand(lab: &Lab) -> aitest::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("config.toml");
    std::fs::write(&file, "[mcp_servers.kv]\ncommand = '${input:program}'\nargs = ['serve', 'kv']")
        .unwrap();
    let servers = McpServer::from_config_with_inputs(file, [("program", PROGRAM)])?;
    let script = Script::new()
        .then(call("load_skill", json!({"name": "baking"})))
        .then(call("search_tools", json!({"query": "calculate"})))
        .then(call("calculate", json!({"expression": "2*250"})))
        .then("500 g.");
    let skill = load_skill(repository().join("examples/skills/baking"))?;
    let agent = Agent::new(script).server(servers["kv"].clone()).skills([skill]).tool_search(true);

    let run = lab.run(&agent, "Double the flour").await?;

    run.expect().no_errors().used_skill("baking").executed("calculate");
    assert_eq!((run.skills_used(), run.notes()), (vec!["baking"], vec![]));
    assert!(
        failure(|| {
            run.expect().never_used_skill("baking");
        })
        .contains("not to be used")
    );
    Ok(())
}
