//! Real hosts from Rust.

use aitest::{ErrorKind, Host, Lab, Script, call, json};

use crate::support::banker;

#[aitest::test]
#[ignore = "it starts coding agents, so scripts/hosts runs it in a network of its own"]
async fn each_host_makes_a_scripted_call(lab: &Lab) -> aitest::Result<()> {
    for name in ["claude-code", "codex", "gemini-cli", "opencode"] {
        let pay = call("withdraw", json!({"account": "checking", "amount": 100}));
        let agent = banker(Script::new().then(pay).then("Paid.")).host(name);

        let run = lab.run(&agent, "Pay $100").await?;

        run.expect().no_errors().called_exactly(["withdraw"]).executed("withdraw");
        assert_eq!(run.host().unwrap().name, name);
    }
    Ok(())
}

#[aitest::test]
async fn a_host_that_is_not_installed_gets_its_install_command(lab: &Lab) {
    let agent = banker(Script::new()).host(Host::new("codex").command(["no-such-codex"]));

    let error = lab.run(&agent, "Pay $100").await.unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.to_string().contains("npm install -g @openai/codex"), "{error}");
}
