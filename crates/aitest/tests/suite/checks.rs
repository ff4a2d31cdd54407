use std::time::Duration;

use aitest::{
    Expect, ExpectedCall, Fault, Lab, Limits, Matcher, Policy, Reply, Run, Script, StopReason,
    Usage, call, json,
};

use crate::support::{banker, failure};

fn transfer(amount: impl Into<aitest::Value>) -> aitest::Call {
    call(
        "transfer",
        json!({"from_account": "checking", "to_account": "savings", "amount": amount.into()}),
    )
}

async fn botched_transfer(lab: &Lab) -> aitest::Result<Run> {
    let script = Script::new()
        .then(
            Reply::from(call("get_balance", json!({"account": "checking"})))
                .usage(Usage::new(1100, 104)),
        )
        .then(transfer("200"))
        .then("I could not complete the transfer.");
    lab.run(&banker(script), "Move $200 into savings").files([("notes.txt", "Paid")]).await
}

/// How long a run took is the one part of a message that differs from run to run.
fn steady(message: &str) -> String {
    regex::Regex::new(r"(?m)[\d.]+ m?s$").unwrap().replace_all(message, "[time]").into_owned()
}

#[aitest::test]
async fn a_failure_shows_the_nearest_call_and_the_transcript(lab: &Lab) -> aitest::Result<()> {
    let run = botched_transfer(lab).await?;
    let message = failure(|| {
        run.expect().called_with("transfer", json!({"amount": 200, "to_account": "savings"}));
    });
    insta::assert_snapshot!("nearest_call", steady(&message));
    Ok(())
}

#[aitest::test]
async fn every_check_explains_its_failure(lab: &Lab) -> aitest::Result<()> {
    let run = botched_transfer(lab).await?;
    let checks: [fn(&Expect) -> &Expect; 25] = [
        |e| e.stopped(StopReason::MaxTurns),
        |e| e.called("deposit"),
        |e| e.called("tranfser"),
        |e| e.called_with("transfer", json!({"amout": 200})),
        |e| e.called(ExpectedCall::new("transfer").arg("to_account", Matcher::pattern("^check"))),
        |e| {
            e.called(
                ExpectedCall::new("transfer")
                    .arg("amount", Matcher::predicate("a number", |v| v.is_number())),
            )
        },
        |e| e.called_times("transfer", 2),
        |e| e.never_called("transfer"),
        |e| e.called_in_order(["transfer", "get_balance"]),
        |e| e.called_in_order([call("get_balance", json!({})), transfer(200)]),
        |e| e.called_in_any_order(["transfer", "transfer"]),
        |e| e.called_exactly(["get_balance"]),
        |e| e.called_exactly(["get_balance", "deposit"]),
        |e| e.called_exactly(["get_balance", "transfer", "get_balance"]),
        |e| e.called_only(["get_balance"]),
        |e| e.tool_failed("get_balance"),
        |e| e.tool_returned("get_balance", json!({"account": "checking", "balance": 1300})),
        |e| e.tool_returned("transfer", "done"),
        |e| e.no_errors(),
        |e| e.response_contains("COULD NOT"),
        |e| e.response_matches(r"\$\d+"),
        |e| e.agent_path(["banker", "auditor"]),
        |e| e.file_contains("notes.txt", "Refunded"),
        |e| e.file_contains("note.txt", "Paid"),
        |e| {
            e.within(
                Limits::new()
                    .tokens(1000)
                    .tool_calls(1)
                    .model_calls(3)
                    .duration(Duration::from_secs(3600)),
            )
        },
    ];
    let explain = |check: &fn(&Expect) -> &Expect| {
        failure(|| _ = check(&run.expect())).split("\n\n").next().unwrap().to_owned()
    };
    insta::assert_snapshot!(
        "every_check",
        checks.iter().map(explain).collect::<Vec<_>>().join("\n\n")
    );
    Ok(())
}

#[aitest::test]
async fn checks_that_hold_land_in_the_record(lab: &Lab) -> aitest::Result<()> {
    let run = botched_transfer(lab).await?;
    run.expect()
        .succeeded()
        .called_in_order(["get_balance", "transfer"])
        .called_in_any_order([
            ExpectedCall::new("transfer"),
            ExpectedCall::new("get_balance").arg("account", "checking"),
        ])
        .tool_returned("get_balance", json!({"account": "checking", "balance": 1500}))
        .tool_failed("transfer")
        .never_called("withdraw");

    let recorded: Vec<_> =
        run.assertions().into_iter().map(|check| (check.kind, check.passed)).collect();
    assert_eq!(recorded.len(), 6);
    assert_eq!(recorded[5], ("never_called".to_owned(), true));
    Ok(())
}

#[aitest::test]
async fn predicates_answer_plainly(lab: &Lab) -> aitest::Result<()> {
    let run = botched_transfer(lab).await?;

    assert!(run.tool_was_called("transfer") && !run.tool_was_called("deposit"));
    assert!(
        run.tool_param_equals("transfer", json!({"amount": "200"}))
            && !run.tool_param_equals("transfer", json!({"amount": 200}))
    );
    assert!(
        run.tool_param_matches("transfer", "to_account", "^sav")
            && !run.tool_param_matches("transfer", "to_account", "^ch")
    );
    assert!(
        run.tool_call_order(["get_balance", "transfer"])
            && !run.tool_call_order(["transfer", "get_balance"])
    );
    assert!(run.output_contains("could not") && !run.no_errors());
    assert_eq!(
        (run.tool_call_count("transfer"), run.tool_call_arg("get_balance", "account")),
        (1, Some(&json!("checking")))
    );
    Ok(())
}

#[aitest::test]
async fn no_check_on_calls_passes_in_an_outage(lab: &Lab) -> aitest::Result<()> {
    let run = lab.run(&banker(Script::new()), "Pay").faults([Fault::model(503)]).await?;

    assert!(failure(|| run.tool_was_called("withdraw")).contains("never answered"));
    insta::assert_snapshot!("outage", failure(|| _ = run.expect().never_called("withdraw")));
    Ok(())
}

#[aitest::test]
async fn a_waiting_call_was_asked_for_but_not_executed(lab: &Lab) -> aitest::Result<()> {
    let agent = banker(Script::new().then(transfer(200))).policy(Policy::new().confirm_writes());
    let run = lab.run(&agent, "Pay").await?;

    insta::assert_snapshot!(
        "waiting_call",
        steady(&failure(|| _ = run.expect().called("transfer").executed("transfer")))
    );
    Ok(())
}

#[aitest::test]
async fn a_missing_snapshot_fails_and_names_the_command(lab: &Lab) -> aitest::Result<()> {
    let run = botched_transfer(lab).await?;
    let message = failure(|| _ = run.expect().matches_snapshot());

    assert!(message.contains("AITEST_UPDATE_SNAPSHOTS=1 cargo test checks::a_missing_snapshot_fails_and_names_the_command"), "{message}");
    Ok(())
}
