"""Every later version must replay format_1.json, which holds what only the gateway records.

aitest wrote that file, from the mock model, in the second test below. Never edit it or record it
again: if the first test fails, so do the cassettes that users have committed.
"""

import json
import shutil
from pathlib import Path

import pytest

from pytest_aitest import Agent, expect
from support.gateway.by_hand import post
from support.gateway.sdks import Chat
from support.gateway.teller import proxy_of
from support.replay.cassettes import fields
from support.vendors import Call, LightChat, Raw

KEPT = Path(__file__).with_name("format_1.json")
TOO_LONG = {"error": {"message": "too long", "code": "context_length_exceeded"}}


@pytest.fixture
def model(serve):
    return serve(LightChat(api_key="a-key-for-the-mock"))


@pytest.fixture
def every_part(model, ledger):
    """A proxied call, and a second conversation that is refused and then asks another model."""

    def test_it(aitest_run):
        agent = Agent(Chat.provider(model), tools=[ledger.pay])
        with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
            assert Chat(gateway, tools=proxy.schemas()).ask("Pay $5", proxy.run) == "Paid."
            title = {"messages": [{"role": "user", "content": "Write a title"}]}
            refused = post(gateway, Chat.route, title | {"model": "gpt-5-nano"})
            post(gateway, Chat.route, title | {"model": "gpt-5-mini"})

        assert refused.status == 400
        assert refused.body == TOO_LONG
        expect(gateway.result).succeeded().executed("pay", amount=5)
        [other] = gateway.result.subagent_invocations
        assert (other.result.final_response, ledger.paid) == ("A bill", [5])

    return test_it


def test_a_gateways_cassette_of_format_1_replays(project, model, every_part):
    folder = project.path / "cassettes/test_it"
    folder.mkdir(parents=True)
    shutil.copy(KEPT, folder / "test_it-fd1485dc.json")

    project.run("replay", every_part)

    assert model.requests == []


def test_the_format_changes_only_with_its_version(project, model, every_part):
    model.queue(Call("pay", {"amount": 5}), "Paid.", Raw(400, TOO_LONG), "A bill")

    project.run("record", every_part)

    kept = fields(json.loads(KEPT.read_text(encoding="utf-8")))
    # Format 2 has its tools in a file of their own.
    kept = {field for field in kept if "tools" not in field.partition(".")}
    assert fields(project.recorded) == kept | {".wording_version", "runs.tool_list"}
