"""A run encodes each message once. Its requests must be those that encoding all at once gives."""

import json

from pytest_aitest import Agent, expect
from support.providers.hosts import add, today
from support.providers.images import photo
from support.vendors import Call, Reply


def split(body):
    """A request's conversation, and all else."""
    [field] = body.keys() & {"messages", "input", "contents"}
    return body[field], {name: value for name, value in body.items() if name != field}


def test_the_last_request_equals_the_same_history_given_in_one_go(aitest_run, wire):
    wire.queue(
        [Call("add", {"a": 1, "b": 2}), Call("photo"), Call("today")],
        Reply("Once more.", [Call("photo")], reasoning="pondering", signature="sealed"),
        [Call("today"), Call("add", {"a": 3, "b": 4})],
        "All done",
        "You are welcome",
    )
    agent = wire.agent(add, today, photo)
    agent.system_prompt = "Be exact."
    grown = aitest_run(agent, "Look around")

    aitest_run(agent, "Thanks", messages=grown.messages)

    expect(grown).succeeded().no_errors()
    (history, rest), (whole, whole_rest) = map(split, wire.bodies[3:])
    # The second run adds the last reply and its own prompt.
    assert (history, rest) == (whole[:-2], whole_rest)
    assert json.dumps(wire.bodies[3]).count("Be exact.") == 1


def test_a_subagent_that_is_called_twice_starts_afresh(aitest_run, wire):
    for task in ("First errand", "Second errand"):
        wire.queue(Call("helper", {"task": task}), Call("today"), "Thursday")
    wire.queue("Both done", Call("today"), "Thursday")
    helper = Agent(wire.provider(), name="helper", tools=[today], system_prompt="You help.")

    expect(aitest_run(Agent(wire.provider(), subagents=[helper]), "Delegate")).succeeded()
    aitest_run(helper, "Second errand")

    _, _, first_end, _, second_start, second_end, _, alone_start, _ = wire.bodies
    assert second_start == alone_start
    assert len(split(second_end)[0]) == len(split(first_end)[0])
    assert "First errand" not in json.dumps(second_end)
