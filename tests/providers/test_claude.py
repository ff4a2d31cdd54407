"""What Claude 5 needs, at Anthropic and through the clouds."""

import json

import pytest
from jsonschema import Draft202012Validator

from pytest_aitest import Agent, Judge, LLMScore, Provider, RateLimitError, ScoringDimension, expect
from support.providers.hosts import add, error, today
from support.providers.schemas import offered, server_of
from support.vendors import Call, Raw, Reply
from support.vendors.anthropic_messages import BindingAnthropic
from support.vendors.model import API_KEY

CLAUDES = {
    "anthropic": "anthropic/claude-sonnet-5-6",
    "vertex-claude": "vertex_ai/claude-sonnet-5-6",
    "bedrock": "bedrock/us.anthropic.claude-sonnet-5-6",
    "openrouter": "openrouter/anthropic/claude-sonnet-5.6",
}
LONG = "k" * 65
ODD = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {
        "filter[name]": {"type": "string"},
        "filter(name)": {"$ref": "#/properties/filter%5Bname%5D"},
        "rows": {"type": "array", "items": {"properties": {"$top": {}, LONG: {}}}},
        "point": {"type": "array", "items": [{"type": "number"}], "additionalItems": False},
        "x": {"$ref": "#/properties/point/items/0"},
    },
    "required": ["filter[name]"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("name", "model", "limit"),
    [
        ("anthropic", "anthropic/claude-sonnet-5", 16_384),
        ("anthropic", "claude-fable-5-2", 16_384),
        ("anthropic", "claude-opus-10", 16_384),
        ("anthropic", "claude-haiku-4-5-20251001", 4_096),
        ("anthropic", "claude-3-5-haiku-latest", 4_096),
        ("vertex-claude", "vertex_ai/claude-opus-5-5@default", 16_384),
        ("bedrock", "bedrock/global.anthropic.claude-opus-5-6-v1:0", 16_384),
        ("bedrock", "bedrock/us.anthropic.claude-sonnet-4-6", None),
        ("bedrock", "bedrock/amazon.nova-lite-v1:0", None),
    ],
)
def test_the_default_limit_leaves_room_for_thinking(aitest_run, start, name, model, limit):
    host = start(name, "Hi", "Hi")

    aitest_run(host.agent(model=model), "Hi")
    aitest_run(host.agent(model=model, max_tokens=50), "Hi")

    sent = [
        b.get("max_tokens") or b.get("inferenceConfig", {}).get("maxTokens") for b in host.bodies
    ]
    assert sent == [limit, 50]


def test_thinking_that_is_bound_to_another_prompt_is_left_out_and_new_thinking_kept(
    aitest_run, serve
):
    thought = Reply(calls=[Call("today")], reasoning="Old thought")
    mock = serve(BindingAnthropic(thought, Reply("Thursday", reasoning="Old answer")))
    provider = Provider(CLAUDES["anthropic"], api_base=mock.base_url, api_key=API_KEY)
    first = aitest_run(Agent(provider, tools=[today]), "Day?")
    mock.queue(Reply(calls=[Call("today")], reasoning="New thought"), "Still Thursday")

    other = Agent(provider, tools=[today, add], system_prompt="Be brief.")
    second = aitest_run(other, "And now?", messages=first.messages)

    expect(second).succeeded().executed("today")
    last = json.dumps(mock.requests[-1].body)
    assert ("Old" in last, "New thought" in last, "Thursday" in last) == (False, True, True)
    assert (len(mock.requests), first.notes) == (5, [])
    assert "earlier thinking is bound to another system prompt or other tools" in second.notes[0]


def test_bound_thinking_is_left_out_on_bedrock_and_only_once(aitest_run, start):
    bound = Raw(400, {"message": "Invalid `signature` in `thinking` block."})
    host = start("bedrock", Reply(calls=[Call("today")], reasoning="Old thought"), bound, bound)
    host.mock.check = host.mock.check_request

    result = aitest_run(host.agent(model=CLAUDES["bedrock"]), "Day?")

    assert ["Old thought" in json.dumps(body) for body in host.bodies] == [False, True, False]
    assert result.stop_reason == "model_error"


def test_no_judge_is_asked_for_its_reasoning(start):
    verdict = {"explanation": "It greets.", "passed": True}
    answers = [verdict, {"point_1": verdict, "point_2": verdict}]
    answers += [{"explanation": "Fine.", "score": 1}, {"explanation": "Fine.", "scores": {"a": 5}}]
    host = start("anthropic", *map(json.dumps, answers))
    judge = Judge(host.provider())

    assert judge("Hello", "Greets").reasoning == "It greets."
    assert "Greets: yes. It greets." in judge("Hello", "- Greets\n- Is short").reasoning
    assert judge.score("Hello", "warmth") == 1
    assert LLMScore(host.provider())("Hello", [ScoringDimension("a", "b")]).reasoning == "Fine."
    assert "reasoning" not in json.dumps(host.bodies)


DETAILS = {"type": "refusal", "category": "cyber", "explanation": "It could do harm."}
BLOCKED = {"blockReason": "PROHIBITED_CONTENT", "blockReasonMessage": "Not allowed."}


@pytest.mark.parametrize(
    ("name", "step", "shown"),
    [
        (
            "anthropic",
            Reply(finish="refused", edit=lambda body: body.update(stop_details=DETAILS)),
            "cyber: It could do harm.",
        ),
        ("gemini", Raw(200, {"promptFeedback": BLOCKED}), "PROHIBITED_CONTENT: Not allowed."),
        ("gemini", Reply(finish="RECITATION"), "RECITATION"),
        ("bedrock", Reply("No.", finish="guardrail_intervened"), "guardrail_intervened No."),
        ("openai", error(400, "Flagged for cyber risk", code="cyber_policy"), "cyber risk"),
        ("responses", error(200, "Flagged for cyber risk", code="cyber_policy"), "cyber risk"),
    ],
)
def test_a_refusal_says_why(aitest_run, start, name, step, shown):
    result = aitest_run(start(name, step).agent(), "Hi")

    assert result.stop_reason == "refused"
    assert shown in result.error


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("anthropic", {"details": {"error_code": "contract_spend_limit_reached"}}),
        ("anthropic", {"error_code": "linked_organization_spend_limit_reached"}),
        ("anthropic", {"type": "spend_limit_reached"}),
        ("openai", {"code": "billing_hard_limit_reached"}),
        ("openai", {"type": "usage_limit_reached"}),
    ],
)
@pytest.mark.parametrize("status", [400, 429])
def test_a_spending_limit_is_not_retried(aitest_run, start, name, fields, status):
    with pytest.raises(RateLimitError, match="quota is used up"):
        aitest_run(start(name, error(status, **fields)).agent(), "Hi")


@pytest.mark.parametrize("name", CLAUDES)
def test_keys_and_tuples_that_claude_refuses_are_adapted_and_undone(aitest_run, start, name):
    def call_by_the_offered_names(body):
        schema = offered(body)["find"]
        name, other, *_ = schema["properties"]
        top, long = schema["properties"]["rows"]["items"]["properties"]
        arguments = {name: "Ada", other: "Bo", "rows": [{top: 1, long: 2}], "point": [1], "x": 2}
        validator = Draft202012Validator(schema)
        validator.validate(arguments)
        assert not validator.is_valid(arguments | {"point": [1, 2]})
        assert not validator.is_valid(arguments | {"x": "two"})
        return Call("find", arguments)

    host = start(name, call_by_the_offered_names, "Done")

    agent = Agent(host.provider(model=CLAUDES[name]), mcp_servers=[server_of(find=ODD)])
    result = aitest_run(agent, "Find")

    [made] = result.all_tool_calls
    real = {"filter[name]": "Ada", "filter(name)": "Bo", "rows": [{"$top": 1, LONG: 2}]}
    assert (made.arguments, made.schema_errors) == (real | {"point": [1], "x": 2}, [])
    assert result.available_tools[0].input_schema == ODD
    assert 'the property "filter[name]" is offered as "filter_name_' in "\n".join(result.notes)
    assert "a tuple's items were written as prefixItems" in result.notes[0]


def test_another_models_calls_are_shown_under_the_offered_keys(aitest_run, start):
    server = server_of(find=ODD)
    chat, claude = (
        start("openai", Call("find", {"filter[name]": "Ada"}), "Done"),
        start("anthropic"),
    )
    first = aitest_run(Agent(chat.provider(), mcp_servers=[server]), "Find")

    agent = Agent(claude.queue("Done").provider(), mcp_servers=[server])
    aitest_run(agent, "Again", messages=first.messages)

    assert "filter[name]" in offered(chat.bodies[0])["find"]["properties"]
    [earlier] = claude.bodies[0]["messages"][1]["content"]
    assert list(earlier["input"]) == offered(claude.bodies[0])["find"]["required"]


def test_a_bound_of_draft_4_is_written_as_a_number(aitest_run, start):
    bounded = {"type": "object", "properties": {"n": {"minimum": 0, "exclusiveMinimum": True}}}
    host = start("anthropic", "Hi")

    aitest_run(Agent(host.provider(), mcp_servers=[server_of(count=bounded)]), "Hi")

    assert offered(host.bodies[0])["count"]["properties"]["n"] == {"exclusiveMinimum": 0}


def test_what_claude_refuses_is_a_finding(suite):
    command = [*map(str, server_of(find=ODD).command)]

    listed = suite.pytester.run(command[0], "-m", "pytest_aitest._cli", "tools", "--", *command)

    listed.stdout.fnmatch_lines(
        [
            "*OpenAI, Anthropic and Bedrock refuse its schema*prefixItems*",
            '*Anthropic and Bedrock refuse its schema*"filter[[]name]"*',
        ]
    )
