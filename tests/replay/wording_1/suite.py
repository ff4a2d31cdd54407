"""The tests whose cassettes, beside this file, were recorded under wording 1. Edit neither."""

import sys
from pathlib import Path

import openai
import pytest

from pytest_aitest import (
    Agent,
    ClarificationDetection,
    MCPServer,
    Provider,
    ScoringDimension,
    assert_score,
    expect,
    optimize_instruction,
)

MODEL = "openai/gpt-5-mini"
PIXEL = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c489"
    "0000000d4944415478da63f8cfc0f01f00050001ff56c72f0d0000000049454e44ae426082"
)


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@pytest.fixture
def summed(aitest_run):
    return aitest_run(Agent(Provider(MODEL), tools=[add]), "What is 17 + 25?")


def test_plain_run(summed):
    expect(summed).succeeded().executed("add", a=17, b=25).response_contains("42")


def test_model_that_now_starts_with_responses(aitest_run):
    agent = Agent(Provider("openai/gpt-5.6", extra_body={"reasoning_effort": "none"}), tools=[add])
    expect(aitest_run(agent, "What is 17 + 25?")).succeeded().executed("add")


def test_responses(aitest_run):
    agent = Agent(Provider(MODEL, api="responses"), tools=[add])
    expect(aitest_run(agent, "What is 17 + 25?")).succeeded().executed("add")


def test_default_judge(summed, judge, llm_assert_image):
    assert judge(summed, "Gives the sum").reasoning == "It is plain to see."
    assert judge(summed, "- Gives the sum\n- Is short")
    assert judge.score(summed, "brevity") == 1
    assert summed.no_clarification_questions(judge)
    assert llm_assert_image(PIXEL, "Is red")


def test_judge_that_is_asked_twice(llm_assert):
    assert llm_assert("Hello", "Is answered without a reason at first")


def test_rubric(summed, llm_score):
    score = llm_score(summed, [ScoringDimension("accuracy", "Agrees with the tool")])
    assert_score(score, min_pct=1)
    assert score.reasoning == "It is plain to see."


async def test_default_optimizer(summed):
    suggestion = await optimize_instruction("Add.", summed, "Shows its work")
    assert suggestion.reasoning == "It is plain to see."


def test_clarification(aitest_run):
    agent = Agent(Provider(MODEL), clarification_detection=ClarificationDetection(True))
    assert aitest_run(agent, "Say hello").asked_for_clarification is False


def test_inline_reasoning(aitest_run, judge):
    result = aitest_run(Agent(Provider(MODEL)), "Name a city")
    assert judge(result, "Names Bergen")


def test_subagent(aitest_run):
    adder = Agent(Provider(MODEL), "adder", tools=[add], system_prompt="You add.")
    result = aitest_run(Agent(Provider(MODEL), "clerk", subagents=[adder]), "Have it added")
    expect(result).succeeded().agent_path("clerk", "adder")


def test_gateway(aitest_run):
    with aitest_run.attach(Agent(Provider(MODEL))) as gateway:
        client = openai.OpenAI(base_url=gateway.openai_base_url, api_key=gateway.api_key)
        messages = [{"role": "user", "content": "Say hello"}]
        answer = client.chat.completions.create(model="gpt-5-mini", messages=messages)
    assert answer.choices[0].message.content == gateway.result.final_response == "Hello."


def test_server_with_instructions(aitest_run):
    shop = MCPServer([sys.executable, Path(__file__).with_name("shop.py")], name="shop")
    result = aitest_run(Agent(Provider(MODEL), mcp_servers=[shop]), "How many pens are left?")
    expect(result).succeeded().executed("stock", item="pen")
    assert result.effective_system_prompt == ""
