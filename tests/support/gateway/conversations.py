"""A scripted payment, and readers of what a result's conversations said."""

from pytest_aitest import call

PAY = call("pay", amount=5)


def spoken(result):
    return [turn.content for turn in result.turns]


def invocations(result):
    return {other.name: spoken(other.result) for other in result.subagent_invocations}
