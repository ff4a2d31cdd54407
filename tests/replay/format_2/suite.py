"""The tests whose cassettes, beside this file, have format 2 and wording 2. Edit neither."""

import sys
import uuid
from datetime import UTC, datetime

import openai
import pytest

from pytest_aitest import (
    Agent,
    CLIServer,
    MCPServer,
    Provider,
    ScoringDimension,
    expect,
    optimize_instruction,
)

MODEL = "gpt-6.1-terra"


async def test_judges(aitest_run, judge, llm_score):
    result = await aitest_run(Agent(Provider(MODEL)), "Say hello")
    assert judge(result, "Greets")
    assert llm_score(result, [ScoringDimension("warmth", "Is warm")]).total == 5
    assert (await optimize_instruction("Greet.", result, "Is warm")).reasoning


def test_empty_reply(aitest_run):
    assert aitest_run(Agent(Provider(MODEL)), "Say nothing").stop_reason == "malformed_calls"


def test_inline_reasoning_at_the_gateway(aitest_run):
    with aitest_run.attach(Agent(Provider(MODEL))) as gateway:
        client = openai.OpenAI(base_url=gateway.openai_base_url, api_key=gateway.api_key)
        messages = [{"role": "user", "content": "Name a city"}]
        for _ in range(2):
            answer = client.chat.completions.create(model=MODEL, messages=messages)
            said = answer.choices[0].message.content
            assert said == "<think>Perhaps Oslo.</think>Bergen"
            messages += [{"role": "assistant", "content": said}, messages[0]]
    assert [turn.content for turn in gateway.result.turns] == ["Name a city", "Bergen"] * 2
    with pytest.raises(AssertionError, match="thinks Perhaps Oslo"):
        expect(gateway.result).response_contains("Oslo")


def test_commentary_at_the_gateway(aitest_run):
    with aitest_run.attach(Agent(Provider(MODEL))) as gateway:
        client = openai.OpenAI(base_url=gateway.openai_base_url, api_key=gateway.api_key)
        remark, answer = client.responses.create(model=MODEL, input="Remark first").output
    assert (remark.phase, remark.content[0].text) == ("commentary", "Perhaps Oslo.")
    assert answer.content[0].text == gateway.result.final_response == "Bergen"


def test_made_up_values_and_whole_results(aitest_run):
    def stamp(ticket: str) -> dict:
        return {"ticket": ticket, "at": datetime.now(UTC).isoformat()}

    kv = MCPServer("aitest serve kv")
    shop = MCPServer(
        [sys.executable, "shop.py"], replay="recorded", on_elicitation=lambda _: {"city": "Ghent"}
    )
    long = CLIServer("long", tools={"count": "seq 6800"})
    ticket = str(uuid.uuid4())
    aitest_run.call(kv, "set", key="ticket", value=ticket)
    aitest_run.call(kv, "get", key="ticket")
    agent = Agent(Provider(MODEL), tools=[stamp], servers=[shop, long])

    result = aitest_run(agent, f"Stamp {ticket}")

    assert result.final_response == result.all_tool_calls[-1].value["at"]
    assert [asked.message for asked in result.elicitations] == ["Where to?"]
