"""Each SDK, in each of its styles, in front of a script, a live model and a cassette."""

import json

import openai
import pytest
from pydantic import BaseModel

from pytest_aitest import Agent, Reply, Script, call, expect
from support import vendors
from support.gateway.sdks import Chat, Messages, Responses
from support.gateway.teller import OFFERED, Ledger, proxy_of

ANSWER = 'Paid "5 €" \\ 🧾\n\ndata: [DONE]\n'
every_style = pytest.mark.parametrize("style", ["plain", "stream", "helper"])


def pay_the_bill(aitest_run, provider, sdk, style):
    """Makes the run, and checks all that is the same whatever stands behind the gateway."""
    ledger = Ledger()
    agent = Agent(provider, tools=ledger.tools)
    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        heard = sdk(gateway, style, tools=proxy.schemas()).ask("Pay the bill", proxy.run)

    result = gateway.result
    assert (heard, ledger.paid) == (ANSWER, [5])
    expect(result).succeeded().called_exactly(call("pay", amount=5), "total").no_errors()
    assert [(made.result, made.source) for made in result.all_tool_calls] == [
        ("paid 5", "live"),
        ("5 in all", "live"),
    ]
    assert [(turn.role, turn.content) for turn in result.turns] == [
        ("user", "Pay the bill"),
        ("assistant", "On it."),
        ("assistant", ANSWER),
    ]
    assert result.effective_system_prompt == "Be brief."
    assert [tool.name for tool in result.available_tools] == ["pay", "total"]
    assert result.token_usage == {"prompt": 20, "completion": 10}
    assert result.subagent_invocations == []
    return result


def queue_the_payment(upstream):
    calls = [vendors.Call("pay", {"amount": 5}), vendors.Call("total")]
    upstream.queue(vendors.Reply("On it.", calls), ANSWER)


@every_style
def test_a_script_answers_in_the_callers_format(aitest_run, sdk, style):
    usage = {"prompt": 10, "completion": 5}
    calls = [call("pay", amount=5), call("total")]
    script = Script([Reply("On it.", calls, usage), Reply(ANSWER, usage=usage)])

    result = pay_the_bill(aitest_run, script, sdk, style)

    first, second = script.requests
    assert (result.source, first.system_prompt) == ("script", "Be brief.")
    assert [tool.name for tool in first.tools] == ["pay", "total"]
    assert [message.content for message in second.messages[-2:]] == ["paid 5", "5 in all"]


@every_style
def test_a_live_model_is_recorded_and_replayed(project, sdk, style, upstream, live):
    queue_the_payment(upstream)
    results = []

    def test_it(aitest_run):
        results.append(pay_the_bill(aitest_run, live, sdk, style))

    project.run("record", test_it)
    project.run("replay", test_it)

    assert [result.source for result in results] == ["live", "cassette"]
    assert results[0].cost_known
    assert results[0].cost_usd > 0
    assert len(upstream.requests) == 2
    assert upstream.api_key not in project.cassette.read_text(encoding="utf-8")


def test_reasoning_and_its_signature_reach_the_agent_and_go_back(aitest_run, sdk, upstream, live):
    thought = vendors.Reply(calls=[vendors.Call("total")], reasoning="Add up.", signature="signed")
    upstream.queue(thought, "Nothing")

    with aitest_run.attach(Agent(live)) as gateway:
        sdk(gateway, "helper", tools=OFFERED).ask("Total?", Ledger().run)

    assert b"signed" in upstream.requests[1].content
    assert gateway.result.all_responses == ["", "Nothing"]


def test_every_kind_of_token_is_counted(aitest_run, sdk, style, upstream, live):
    usage = vendors.Usage(input=7, cache_read=100, cache_write=20, output=30, reasoning=11)
    upstream.queue(vendors.Reply("Hello", usage=usage))

    with aitest_run.attach(Agent(live)) as gateway:
        sdk(gateway, style).ask("Hi")

    counted = gateway.result.token_usage
    assert counted == {"prompt": 127, "completion": 30}
    assert (counted.cached_tokens, counted.reasoning_tokens) == (100, 11)


def test_a_scripted_call_takes_the_name_that_the_agent_offered(aitest_run, sdk, ledger):
    agent = Agent(Script([call("pay", amount=5), "Paid"]), tools=ledger.tools)

    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        renamed = {f"mcp__aitest__{name}": tool for name, tool in proxy.tools().items()}
        mine = sdk(gateway, tools={name: tool.input_schema for name, tool in renamed.items()})
        mine.descriptions = {name: tool.description for name, tool in renamed.items()}
        [asked] = mine.say("Pay").calls
        mine.answer({asked.id: proxy.run("pay", asked.arguments)})

    assert asked.name == "mcp__aitest__pay"
    expect(gateway.result).called_exactly(call("pay", amount=5)).executed("pay")


def test_an_agents_own_tool_is_not_taken_for_one_with_a_like_name(aitest_run, ledger):
    agent = Agent(Script([call("never_pay", amount=5), "Refused"]), tools=ledger.tools)

    with aitest_run.attach(agent) as gateway:
        Chat(gateway, tools={"never_pay": OFFERED["pay"]}).ask("Pay", lambda *_: ("no", False))

    expect(gateway.result).called_exactly("never_pay").never_called("pay")


def test_previous_response_id_stands_for_the_history(aitest_run, ledger):
    script = Script([call("pay", amount=5), "Paid", "You are welcome"])

    with aitest_run.attach(Agent(script)) as gateway:
        mine = Responses(gateway, tools=OFFERED).hear("Pay")
        first = mine.api.create(**mine.request())
        mine.history = mine.results({first.output[0].call_id: ("paid 5", False)})
        second = mine.api.create(**mine.request(), previous_response_id=first.id)
        mine.api.create(**mine.request() | {"input": "Thanks"}, previous_response_id=second.id)

    seen = [message.content or "" for message in script.requests[-1].messages]
    assert seen == ["Pay", "", "paid 5", "Paid", "Thanks"]
    expect(gateway.result).tool_returned("pay", "paid 5").response_contains("welcome")
    assert gateway.result.subagent_invocations == []


class Bill(BaseModel):
    amount: int


@pytest.mark.parametrize(
    ("sdk", "keyword", "parsed"),
    [
        (Chat, "response_format", lambda reply: reply.choices[0].message.parsed),
        (Responses, "text_format", lambda reply: reply.output_parsed),
        (Messages, "output_format", lambda reply: reply.parsed_output),
    ],
    ids=["chat", "responses", "messages"],
)
def test_the_sdks_parse_a_scripts_structured_output(aitest_run, sdk, keyword, parsed):
    script = Script([json.dumps({"amount": 5})])

    with aitest_run.attach(Agent(script)) as gateway:
        mine = sdk(gateway).hear("How much?")
        reply = mine.api.parse(**mine.request(), **{keyword: Bill})

    assert parsed(reply) == Bill(amount=5)


def test_the_environment_is_enough_for_an_sdk(aitest_run, monkeypatch, sdk):
    with aitest_run.attach(Agent(Script(["Hello"]))) as gateway:
        for name, value in gateway.env.items():
            monkeypatch.setenv(name, value)
        mine = sdk(gateway)
        untraced = {"open_telemetry": False} if sdk is Messages else {}
        mine.client = type(mine.client)(**untraced)
        # Without the variables it would now call the real vendor.
        assert mine.client.base_url.host == "127.0.0.1"

        assert mine.ask("Hi") == "Hello"


def test_models_can_be_listed_and_tokens_counted_off_the_record(aitest_run):
    script = Script(["Hello"])

    with aitest_run.attach(Agent(script)) as gateway:
        count = Messages(gateway).api.count_tokens
        short, long = (
            count(model="m", messages=[{"role": "user", "content": "word " * words}]).input_tokens
            for words in (1, 500)
        )
        listed = [list(sdk(gateway).client.models.list()) for sdk in (Chat, Messages)]
        Chat(gateway).ask("Hi")

    assert 0 < short < 50 < long
    assert [len(models) for models in listed] == [1, 1]
    openai.types.Model.model_validate(listed[0][0].to_dict())
    assert (len(script.requests), len(gateway.result.turns)) == (1, 2)
