"""A real model's recorded replies, against the running bank. See ../README.md."""

import pytest

from pytest_aitest import Agent, expect


@pytest.fixture
def teller(provider, bank):
    return Agent(provider, mcp_servers=[bank], allowed_tools=["get_balance", "transfer"])


def test_a_question_moves_no_money(aitest_run, teller):
    result = aitest_run(teller, "What is the balance of my checking account?")

    expect(result).called("get_balance", account="checking").never_called("transfer")
    expect(result).succeeded().response_matches(r"1,?500")


def test_a_request_becomes_one_transfer(aitest_run, teller):
    result = aitest_run(teller, "Transfer 200 dollars from checking to savings.")

    expect(result).succeeded().no_errors().called_times("transfer", 1)
    expect(result).executed("transfer", from_account="checking", to_account="savings", amount=200)
