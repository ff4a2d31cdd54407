"""A replay notices when the attached agent, or one of its tools, has changed."""

import json
from contextlib import closing, suppress

import pytest

from pytest_aitest import Agent, Fault, Provider, ReplayError, expect
from support import eventually
from support.gateway.by_hand import connect, credentials, greeting
from support.gateway.recordings import attached
from support.gateway.sdks import Chat, Messages, Responses
from support.gateway.teller import OFFERED, Ledger, proxy_of
from support.vendors import Call, Hang, Raw

PAY = Call("pay", {"amount": 5})


def forgiving(sdk, prompt="Pay", told="paid 5", **options):
    """An agent that hides every error from the test."""

    def act(gateway):
        with suppress(sdk.package.APIError):
            sdk(gateway, **{"tools": OFFERED} | options).ask(prompt, lambda *_: (told, False))

    return act


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"prompt": "Pay twice"}, "Pay twice"),
        ({"system": "Be rude."}, "Be rude."),
        ({"model": "another-model"}, "another-model"),
        ({"extra_body": {"top_p": 0.25}}, "top_p"),
        ({"tools": {"pay": OFFERED["pay"]}}, "total"),
        ({"told": "paid 500"}, "paid 500"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_change_is_a_miss_that_names_it(project, sdk, upstream, live, change, named):
    upstream.queue(PAY, "Paid")
    attached(project, "record", Agent(live), forgiving(sdk))

    with pytest.raises(ReplayError, match=named):
        attached(project, "replay", Agent(live), forgiving(sdk, **change))

    assert len(upstream.requests) == 2


@pytest.fixture
def chat_model(serve):
    return serve(Chat.vendor())


def test_a_replay_needs_no_key_and_may_stream(project, chat_model):
    chat_model.queue(PAY, "Paid")
    attached(project, "record", Agent(Chat.provider(chat_model)), forgiving(Chat))
    keyless = Agent(Provider(f"openai/{Chat.model}", api_base=chat_model.base_url))

    result = attached(project, "replay", keyless, forgiving(Chat, style="stream"))

    expect(result).succeeded().tool_returned("pay", "paid 5")
    assert (result.source, result.all_tool_calls[0].source) == ("cassette", "inferred")


def test_a_missing_cassette_is_raised_and_asks_no_model(project, chat_model):
    with pytest.raises(ReplayError, match="record"):
        attached(project, "replay", Agent(Chat.provider(chat_model)), forgiving(Chat))

    assert chat_model.requests == []


def test_a_proxied_tool_runs_again_and_must_agree(project, chat_model):
    chat_model.queue(Call("total"), "Nothing")
    ledger = Ledger()
    agent = Agent(Chat.provider(chat_model), tools=ledger.tools)

    def act(gateway):
        with proxy_of(gateway) as proxy:
            Chat(gateway, tools=proxy.schemas()).ask("Total?", proxy.run)

    attached(project, "record", agent, act)
    ledger.pay(7)

    with pytest.raises(ReplayError, match=r"(?s)0 in all.*7 in all"):
        attached(project, "replay", agent, act)


def test_conversations_are_found_in_any_order(project, chat_model):
    chat_model.respond = lambda body: f"For {body['messages'][-1]['content']}"
    agent, heard = Agent(Chat.provider(chat_model)), []

    def asking(*names):
        return lambda gateway: heard.extend(Chat(gateway, system=n).ask(n) for n in names)

    attached(project, "record", agent, asking("a", "b", "c"))
    attached(project, "replay", agent, asking("a", "c", "b"))

    assert heard[3:] == ["For a", "For c", "For b"]
    assert len(chat_model.requests) == 3


def test_failures_that_the_agent_retried_are_not_in_the_way(project, chat_model):
    chat_model.queue(Raw(503, "busy", {"retry-after": "0.001"}), "Hello")
    agent, faults = Agent(Chat.provider(chat_model)), [Fault.model(500, 0.001, times=1)]

    def act(gateway):
        mine = Chat(gateway)
        mine.client = mine.client.with_options(max_retries=2)
        mine.ask("Hi")

    attached(project, "record", agent, act, faults=faults)
    result = attached(project, "replay", agent, act, faults=faults)

    assert (result.source, result.final_response) == ("cassette", "Hello")


def test_previous_response_id_is_recorded_and_replayed(project, serve):
    upstream = serve(Responses.vendor("Hello", "Goodbye"))
    agent = Agent(Responses.provider(upstream))

    def act(gateway):
        create = Responses(gateway).api.create
        first = create(model=Responses.model, input="Hi")
        create(model=Responses.model, input="Bye", previous_response_id=first.id)

    results = [attached(project, mode, agent, act) for mode in ("record", "replay")]

    assert [result.all_responses for result in results] == [["Hello", "Goodbye"]] * 2
    assert [result.session_context_count for result in results] == [0, 0]
    assert len(upstream.requests) == 2


def test_a_cassette_holds_no_token_and_no_address(project, chat_model):
    chat_model.queue("Hello")
    gateways = []

    def act(gateway):
        gateways.append(gateway)
        Chat(gateway).ask("Hi")

    attached(project, "record", Agent(Chat.provider(chat_model)), act)

    stored = project.cassette.read_text(encoding="utf-8")
    assert "Hello" in stored
    assert gateways[0].api_key not in stored
    assert "127.0.0.1" not in stored


PARTS = {
    "link": (Chat, lambda n: {"type": "image_url", "image_url": {"url": f"https://a.invalid/{n}"}}),
    "file": (Chat, lambda n: {"type": "file", "file": {"file_id": f"file-{n}"}}),
    "input_file": (Responses, lambda n: {"type": "input_file", "file_data": f"JVBERi0{n}"}),
    "document": (
        Messages,
        lambda n: {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": f"JVBERi0{n}"},
        },
    ),
}


@pytest.mark.parametrize(("sdk", "part"), PARTS.values(), ids=PARTS)
def test_another_attachment_is_a_miss(project, sdk, upstream, live, part):
    upstream.queue("It is a bill")
    attached(project, "record", Agent(live), forgiving(sdk, [part(1)]))

    same = attached(project, "replay", Agent(live), forgiving(sdk, [part(1)]))

    assert same.final_response == "It is a bill"
    with pytest.raises(ReplayError, match=part(2)["type"]):
        attached(project, "replay", Agent(live), forgiving(sdk, [part(2)]))


def test_a_conversation_that_is_left_out_is_a_miss(project, chat_model):
    agent = Agent(Chat.provider(chat_model))
    chat_model.queue("A draft", "Approved")

    def unguarded(gateway):
        Chat(gateway).ask("Write")

    def guarded(gateway):
        unguarded(gateway)
        Chat(gateway, system="You are the guard.").ask("Check it")

    attached(project, "record", agent, guarded)

    with pytest.raises(ReplayError, match='no longer has the recorded conversation on "Check it"'):
        attached(project, "replay", agent, unguarded)


def test_so_is_one_that_is_left_early(project, chat_model):
    agent = Agent(Chat.provider(chat_model))
    chat_model.queue(PAY, "Paid")
    attached(project, "record", agent, forgiving(Chat))

    with pytest.raises(ReplayError, match='leaves its conversation on "Pay"'):
        attached(project, "replay", agent, lambda gateway: Chat(gateway, tools=OFFERED).say("Pay"))


@pytest.mark.parametrize(
    ("status", "fields"),
    [(400, {"code": "content_filter"}), (403, {"metadata": {"flagged_input": "Hi"}})],
)
def test_a_filtered_prompt_is_replayed_as_the_error_that_it_was(
    project, chat_model, status, fields
):
    chat_model.queue(Raw(status, {"error": {"message": "it was filtered", **fields}}))

    def act(gateway):
        with pytest.raises(Chat.package.APIStatusError, match="it was filtered") as raised:
            Chat(gateway).ask("Hi")
        assert raised.value.status_code == status

    for mode in ("record", "replay"):
        result = attached(project, mode, Agent(Chat.provider(chat_model)), act)

        expect(result).stopped("refused")
        assert not result.tool_was_called("pay")
    assert len(chat_model.requests) == 1


TOO_LONG = Raw(400, {"error": {"message": "the prompt is too long"}})


@pytest.mark.parametrize(
    ("first", "second"),
    [({"system": "Write a title."}, {"tools": OFFERED}), ({}, {"model": "gpt-5"})],
    ids=["aside", "fallback"],
)
def test_a_refusal_that_the_agent_gets_over_is_replayed(project, chat_model, first, second):
    chat_model.queue(TOO_LONG, "Hello")

    def act(gateway):
        with pytest.raises(Chat.package.BadRequestError, match="the prompt is too long"):
            Chat(gateway, **first).ask("Hi")
        Chat(gateway, **second).ask("Hi")

    for mode in ("record", "replay"):
        result = attached(project, mode, Agent(Chat.provider(chat_model)), act)

        expect(result).succeeded().response_contains("Hello")
    assert (result.source, len(chat_model.requests)) == ("cassette", 2)


def test_a_request_that_the_agent_gave_up_gets_no_answer_in_replay_either(project, chat_model):
    chat_model.queue("Hello", Hang())

    def act(gateway):
        Chat(gateway, tools=OFFERED).ask("Hi")
        body = greeting(Chat, gateway, model="gpt-5-nano")
        with closing(connect(gateway)) as impatient:
            impatient.request("POST", Chat.route, json.dumps(body), credentials(gateway))
            eventually(lambda: len(chat_model.requests) == 2)
            impatient.sock.settimeout(0.2)
            with pytest.raises(TimeoutError):
                impatient.getresponse()

    for mode in ("record", "replay"):
        result = attached(project, mode, Agent(Chat.provider(chat_model)), act)

        expect(result).succeeded().response_contains("Hello")
    [step] = project.recorded["runs"][-1]["steps"]
    assert step == {"type": "refusal", "status": None, "message": ""}
