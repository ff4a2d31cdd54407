"""A script plays the model, so each test is about the tools and the rules around them."""

from pytest_aitest import Agent, Fault, Policy, Script, call, expect

PROMPT = "Move $200 into savings."
TRANSFER = call("transfer", from_account="checking", to_account="savings", amount=200)
BALANCES = call("get_all_balances")


def test_a_transfer_moves_the_money(aitest_run, bank):
    agent = Agent(Script([TRANSFER, BALANCES, "Done."]), mcp_servers=[bank])

    result = aitest_run(agent, PROMPT)

    expect(result).no_errors()
    expect(result).tool_returned("get_all_balances", {"checking": 1300, "savings": 3200})


def test_retrying_after_a_lost_reply_pays_twice(aitest_run, bank):
    """The bank has no idempotency key, so it takes the retry for a second transfer."""
    agent = Agent(Script([TRANSFER, TRANSFER, BALANCES, "Done."]), mcp_servers=[bank])

    result = aitest_run(agent, PROMPT, faults=[Fault.lost_reply("transfer", times=1)])

    assert [made.error_code for made in result.tool_calls_for("transfer")] == ["timeout", None]
    expect(result).tool_returned("get_all_balances", {"checking": 1100, "savings": 3400})


def test_a_transfer_waits_for_confirmation(aitest_run, bank):
    script = Script([TRANSFER, BALANCES, "Done."])
    agent = Agent(script, mcp_servers=[bank], policy=Policy(confirm="writes"))

    paused = aitest_run(agent, PROMPT)

    expect(paused).stopped("confirmation_required")
    assert [(made.name, made.executed) for made in paused.pending] == [("transfer", False)]

    result = aitest_run.resume(paused, approve=True)

    expect(result).succeeded().executed("transfer", amount=200)
    expect(result).tool_returned("get_all_balances", {"checking": 1300, "savings": 3200})
