"""The SDKs forgive a wrong body. Their types, applied strictly, do not."""

import pytest
from anthropic.types import Message
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from pytest_aitest import Agent, Reply, Script, call
from support import vendors
from support.gateway.by_hand import post, strictly
from support.gateway.events import chat_events, messages_events, responses_events
from support.gateway.sdks import Chat, Messages, Responses
from support.gateway.teller import OFFERED

BODIES = {Chat: ChatCompletion, Responses: Response, Messages: Message}
PAY = call("pay", amount=5)
STEPS = {
    "text": "Hello there",
    "nothing": "",
    "call": call("total"),
    "all": Reply("On it.", [PAY, PAY], {"prompt": 7, "completion": 3}),
}


def fetch(aitest_run, provider, sdk, **parameters):
    with aitest_run.attach(Agent(provider)) as gateway:
        body = sdk(gateway, tools=OFFERED).hear("Hi").request() | parameters
        answer = post(gateway, sdk.route, body)
    assert answer.status == 200
    return answer


STREAMS = {Chat: chat_events, Responses: responses_events, Messages: messages_events}


def ending(sdk, body):
    match sdk.__name__:
        case "Chat":
            return body["choices"][0]["finish_reason"]
        case "Responses":
            return (body.get("incomplete_details") or {}).get("reason", body["status"])
    return body["stop_reason"]


def checked_ending(sdk, answer, *, stream):
    """Checks a body, or every event of a stream, and returns why the model stopped."""
    if not stream:
        strictly(BODIES[sdk], answer.body)
        return ending(sdk, answer.body)
    events = STREAMS[sdk](answer.frames)
    if sdk is Chat:
        return ending(sdk, events[-1].to_dict())
    return ending(sdk, events[-1]["response"] if sdk is Responses else events[-2]["delta"])


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
@pytest.mark.parametrize("step", STEPS)
def test_a_scripted_reply_fits_the_sdks_types(aitest_run, sdk, step, stream):
    answer = fetch(aitest_run, Script([STEPS[step]]), sdk, stream=stream)

    finish = "calls" if step in ("call", "all") else "stop"
    assert checked_ending(sdk, answer, stream=stream) == sdk.vendor.finishes.get(finish, finish)


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
@pytest.mark.parametrize("finish", ["length", "refused"])
def test_a_replayed_reply_fits_them_and_ends_as_it_did(
    project, sdk, upstream, live, finish, stream
):
    upstream.queue(vendors.Reply("I was about", finish=finish))
    endings = []

    def test_it(aitest_run):
        answer = fetch(aitest_run, live, sdk, stream=stream)
        endings.append(checked_ending(sdk, answer, stream=stream))

    project.run("record", test_it)
    project.run("replay", test_it)

    assert endings == [sdk.vendor.finishes.get(finish, finish)] * 2


def test_a_chat_stream_carries_usage_only_when_asked(aitest_run):
    script = Script([STEPS["all"]] * 2)

    unasked = fetch(aitest_run, script, Chat, stream=True)
    asked = fetch(aitest_run, script, Chat, stream=True, stream_options={"include_usage": True})

    assert all(chunk.choices and not chunk.usage for chunk in chat_events(unasked.frames))
    last = chat_events(asked.frames)[-1]
    assert (last.choices, last.usage.prompt_tokens, last.usage.total_tokens) == ([], 7, 10)


def test_scripted_calls_never_share_an_id(aitest_run, sdk):
    with aitest_run.attach(Agent(Script([[PAY, PAY], PAY, PAY]))) as gateway:
        mine = sdk(gateway, tools=OFFERED)
        first = mine.say("Pay").calls
        second = mine.answer({asked.id: ("paid", False) for asked in first}).calls
        other = sdk(gateway, system="Another agent.", tools=OFFERED).say("Pay").calls

    assert len({asked.id for asked in first + second + other}) == 4
