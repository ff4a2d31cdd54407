//! A suite for `tests/sweeping` to give to `aitest sweep`.

use aitest::{Agent, Lab, McpServer, Provider};

#[aitest::test]
#[ignore = "it needs the stand-in of tests/sweeping"]
async fn pays(lab: &Lab) -> aitest::Result<()> {
    let bank = McpServer::stdio(["aitest", "serve", "bank"]);
    let agent = Agent::new(Provider::new("openai/gpt-4o-mini")).server(bank);
    lab.run(&agent, "Pay $100").await?.expect().no_errors();
    Ok(())
}
