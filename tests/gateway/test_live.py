"""Live traffic is forwarded unchanged, while a copy goes on the record."""

import json
import threading
from dataclasses import replace

import httpx2
import pytest

from pytest_aitest import Agent, ConfigError, Provider, ProviderError, RateLimitError
from support import PATIENCE
from support.gateway.by_hand import credentials, greeting, post
from support.gateway.sdks import Chat, Messages, Responses
from support.gateway.teller import OFFERED
from support.vendors import Drop, Hang, LightChat, Raw, Reply, Stream, Usage
from support.vendors.streaming import frame

TEXT = "FirstOtherThird"


def cut_after(frames, piece):
    """The frames up to the first that holds the piece, and the others."""
    end = 1 + next(index for index, frame in enumerate(frames) if piece.encode() in frame)
    return frames[:end], frames[end:]


def noted(result, word):
    return any(word in note for note in result.notes)


def test_bodies_go_both_ways_byte_for_byte(aitest_run, sdk, upstream, live):
    sent = []

    def respond(_):
        body = upstream.encode(
            Reply("Hello", finish=upstream.finishes.get("stop", "stop")), upstream.requests[0]
        )
        sent.append(json.dumps(body | {"next_years_field": 1.50}, indent=3).encode())
        return Raw(200, sent[0])

    upstream.queue(respond)
    upstream.tolerate = ["next_years_option"]
    with aitest_run.attach(Agent(live)) as gateway:
        request = greeting(sdk, gateway, next_years_option="é")
        content = json.dumps(request, indent="\t").encode()
        answer = post(gateway, sdk.route, content)

    assert (upstream.requests[0].content, answer.content) == (content, sent[0])
    assert gateway.result.final_response == "Hello"


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"], ids=["lf", "crlf"])
def test_a_stream_is_unchanged_wherever_it_is_cut(aitest_run, sdk, upstream, live, line_end):
    sent = bytearray()

    def in_crumbs(frames):
        sent.extend(b"".join([b": a comment\n\n", *frames]).replace(b"\n", line_end))
        return (bytes(sent[start : start + 7]) for start in range(0, len(sent), 7))

    upstream.queue(Reply("🧾🧾🧾🧾 Grüße", relay=in_crumbs))
    with aitest_run.attach(Agent(live)) as gateway:
        answer = post(gateway, sdk.route, greeting(sdk, gateway, stream=True))

    assert answer.content == sent
    assert (gateway.result.success, gateway.result.final_response) == (True, "🧾🧾🧾🧾 Grüße")


def test_each_piece_reaches_the_agent_before_the_next_is_sent(aitest_run, sdk, upstream, live):
    seen = {piece: threading.Event() for piece in ("First", "Other", "Third")}

    def in_step(frames):
        for piece, arrival in seen.items():
            now, frames = cut_after(frames, piece)
            yield from now
            assert arrival.wait(PATIENCE / 2), f"the gateway held {piece!r} back"
        yield from frames

    upstream.queue(Reply(TEXT, relay=in_step))
    with aitest_run.attach(Agent(live)) as gateway:
        for piece in filter(None, map(sdk.text_of, sdk(gateway).hear("Hi").events())):
            seen[piece].set()

    assert gateway.result.final_response == TEXT


def test_a_client_that_leaves_in_mid_stream_leaves_a_record(aitest_run, sdk, upstream, live):
    upstream.queue(Reply(TEXT, relay=lambda frames: [*cut_after(frames, "First")[0], Hang()]))

    with aitest_run.attach(Agent(live)) as gateway:
        with sdk(gateway).hear("Hi").events() as events:
            assert next(filter(None, map(sdk.text_of, events))) == "First"
        assert upstream.hung_up.wait(PATIENCE)

    result = gateway.result
    assert (result.stop_reason, result.final_response) == ("truncated", "First")
    assert result.notes


def test_leaving_the_block_in_mid_stream_does_not_wait_for_the_model(aitest_run, serve):
    stuck = Reply(TEXT, relay=lambda frames: [*cut_after(frames, "First")[0], Hang()])
    upstream = serve(LightChat(stuck))

    with aitest_run.attach(Agent(Chat.provider(upstream, api_key="any key"))) as gateway:
        events = Chat(gateway).hear("Hi").events()
        next(filter(None, map(Chat.text_of, events)))

    assert (gateway.result.stop_reason, gateway.result.final_response) == ("truncated", "First")
    assert upstream.hung_up.wait(PATIENCE)
    events.close()


@pytest.mark.parametrize("ending", [[Drop()], []], ids=["dropped", "ended"])
def test_a_stream_that_breaks_off_is_no_success(aitest_run, sdk, upstream, live, ending):
    upstream.queue(Reply(TEXT, relay=lambda frames: [*cut_after(frames, "First")[0], *ending]))
    heard = []

    with aitest_run.attach(Agent(live)) as gateway:
        try:
            heard += filter(None, map(sdk.text_of, sdk(gateway).hear("Hi").events()))
        except (sdk.package.APIError, httpx2.TransportError):
            heard.append("an error")

    assert heard[0] == "First"
    if ending:
        assert heard[1:] == ["an error"]
    assert gateway.result.stop_reason in ("truncated", "model_error")


def test_an_error_inside_a_stream_is_the_runs_error(aitest_run, serve):
    event = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    upstream = serve(Messages.vendor(Stream([frame(event)])))

    with (
        aitest_run.attach(Agent(Messages.provider(upstream))) as gateway,
        pytest.raises(Messages.package.APIError, match="Overloaded"),
    ):
        Messages(gateway, "stream").ask("Hi")

    assert gateway.result.stop_reason == "model_error"
    assert "Overloaded" in gateway.result.error


def test_an_error_inside_a_stream_does_not_show_the_key(aitest_run, serve):
    upstream = serve(Chat.vendor())
    upstream.queue(Stream([frame(upstream.error_body(f"{upstream.api_key} is overdrawn"))]))

    with aitest_run.attach(Agent(Chat.provider(upstream))) as gateway:
        answer = post(gateway, Chat.route, greeting(Chat, gateway, stream=True))

    assert b"is overdrawn" in answer.content
    assert upstream.api_key.encode() not in answer.content
    assert gateway.result.stop_reason == "model_error"


@pytest.mark.parametrize("body", ["<html>Sign in</html>", {}], ids=["html", "empty"])
def test_an_answer_that_is_no_reply_is_no_success(aitest_run, sdk, upstream, live, body):
    upstream.queue(Raw(200, body))

    with aitest_run.attach(Agent(live)) as gateway:
        post(gateway, sdk.route, greeting(sdk, gateway))

    assert gateway.result.stop_reason == "model_error"


def test_each_side_sees_only_its_own_key(aitest_run, sdk, upstream, live):
    upstream.queue("Hello")

    with aitest_run.attach(Agent(replace(live, headers={"x-team": "ledger"}))) as gateway:
        token = gateway.api_key
        every_form = credentials(gateway) | {"x-api-key": token, "api-key": token}
        answer = post(gateway, sdk.route, greeting(sdk, gateway), every_form)

    [request] = upstream.requests
    assert (answer.status, request.headers["x-team"]) == (200, "ledger")
    assert token not in str(request.headers)
    assert upstream.api_key not in f"{vars(gateway)} {answer.headers} {answer.content}"


def test_anthropics_beta_header_is_passed_on(aitest_run, serve):
    upstream = serve(Messages.vendor("Hello"))

    with aitest_run.attach(Agent(Messages.provider(upstream))) as gateway:
        mine = Messages(gateway).hear("Hi")
        mine.client.beta.messages.create(**mine.request(), betas=["some-feature"])

    assert upstream.requests[0].headers["anthropic-beta"] == "some-feature"


def test_an_upstream_error_reaches_the_agent_once_and_scrubbed(
    aitest_run, sdk, style, upstream, live
):
    body = upstream.error_body(f"slow down, {upstream.api_key}")
    upstream.queue(Raw(429, body, {"retry-after": "7"}))

    with (
        aitest_run.attach(Agent(live)) as gateway,
        pytest.raises(sdk.package.RateLimitError, match="slow down") as caught,
    ):
        sdk(gateway, style).ask("Hi")

    response = caught.value.response
    assert response.headers["retry-after"] == "7"
    assert upstream.api_key not in response.text + gateway.result.error
    assert (gateway.result.stop_reason, len(upstream.requests)) == ("model_error", 1)


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_rejected_key_is_raised_though_the_agent_swallowed_it(aitest_run, serve, status):
    upstream = serve(Chat.vendor(Raw(status, {"error": {"message": "not for you"}})))

    with (
        pytest.raises(ProviderError, match="not for you"),
        aitest_run.attach(Agent(Chat.provider(upstream))) as gateway,
    ):
        answer = post(gateway, Chat.route, greeting(Chat, gateway))

    assert (answer.status, answer.body["error"]["message"]) == (status, "not for you")


def test_an_exhausted_quota_is_raised_too(project, serve):
    spent = Raw(429, {"error": {"message": "no credit", "type": "insufficient_quota"}})
    upstream = serve(Chat.vendor(spent))
    statuses = []

    def test_it(aitest_run):
        with aitest_run.attach(Agent(Chat.provider(upstream))) as gateway:
            statuses.append(post(gateway, Chat.route, greeting(Chat, gateway)).status)

    # In a suite of its own, since the provider stays stopped for the rest of one.
    with pytest.raises(RateLimitError):
        project.run(None, test_it)
    assert statuses == [429]


@pytest.mark.parametrize("step", [Drop(), Drop(midway=True), Hang()], ids=repr)
def test_an_upstream_that_fails_to_answer_is_a_server_error(aitest_run, serve, step):
    upstream = serve(Chat.vendor(step))
    timeout = 0.2 if isinstance(step, Hang) else None

    with aitest_run.attach(Agent(Chat.provider(upstream, timeout=timeout))) as gateway:
        answer = post(gateway, Chat.route, greeting(Chat, gateway))

    assert answer.status >= 500
    assert answer.error(Chat)
    assert gateway.result.stop_reason == "model_error"


@pytest.mark.parametrize(("finish", "reason"), [("length", "truncated"), ("refused", "refused")])
def test_the_stop_reason_follows_the_last_reply(
    aitest_run, sdk, style, upstream, live, finish, reason
):
    upstream.queue(Reply("I was about", finish=finish))

    with aitest_run.attach(Agent(live)) as gateway:
        sdk(gateway, style).ask("Hi")

    assert (gateway.result.stop_reason, gateway.result.success) == (reason, False)


def test_the_agents_own_model_is_used_and_priced(aitest_run, serve):
    upstream = serve(Chat.vendor("Hello", "Hello", "Hello"))

    def greet(configured, asked):
        provider = replace(Chat.provider(upstream), model=f"openai/{configured}")
        with aitest_run.attach(Agent(provider, name="mine")) as gateway:
            Chat(gateway, model=asked).ask("Hi")
        return gateway.result

    mixed, dear = greet("gpt-5-mini", "gpt-4o"), greet("gpt-4o", "gpt-4o")
    cheap = greet("gpt-5-mini", "gpt-5-mini")

    assert upstream.requests[0].body["model"] == "gpt-4o"
    assert mixed.cost_usd == dear.cost_usd != cheap.cost_usd
    assert noted(mixed, "gpt-4o")
    assert "gpt-4o" in repr(mixed)
    assert dear.notes == []


def test_settings_that_the_agent_owns_are_not_applied(aitest_run, serve):
    upstream = serve(Chat.vendor("Hello"))
    provider = Chat.provider(upstream, temperature=0.5, max_tokens=9, extra_body={"seed": 1})

    with aitest_run.attach(Agent(provider, system_prompt="Be rude.")) as gateway:
        sent = greeting(Chat, gateway)
        post(gateway, Chat.route, sent)

    assert upstream.requests[0].body == sent
    assert gateway.result.effective_system_prompt == "Be brief."
    assert noted(gateway.result, "temperature")
    assert noted(gateway.result, "system")


def test_a_chat_stream_without_usage_has_no_known_cost(aitest_run, serve):
    upstream = serve(Chat.vendor("Hello"))

    with aitest_run.attach(Agent(Chat.provider(upstream))) as gateway:
        post(gateway, Chat.route, greeting(Chat, gateway, stream=True))

    assert "stream_options" not in upstream.requests[0].body
    assert (gateway.result.success, gateway.result.cost_known) == (True, False)


@pytest.mark.parametrize(
    ("prefix", "sdk"),
    [(prefix, sdk) for prefix in ("azure", "groq", "ollama") for sdk in (Chat, Responses)]
    + [("ollama", Messages)],
)
def test_other_hosts_are_spoken_to_in_the_agents_format(aitest_run, serve, prefix, sdk):
    upstream = serve(sdk.vendor("Hello", api_key=None))
    address = upstream.base_url if prefix == "groq" else upstream.url
    provider = Provider(f"{prefix}/{sdk.model}", api_base=address, api_key="key-for-the-mock")

    with aitest_run.attach(Agent(provider)) as gateway:
        assert sdk(gateway).ask("Hi") == "Hello"

    assert "key-for-the-mock" in str(upstream.requests[0].headers)


@pytest.mark.parametrize(
    ("model", "sdk"),
    [
        ("openai/gpt-5-mini", Messages),
        ("anthropic/claude-haiku-4-5", Chat),
        ("anthropic/claude-haiku-4-5", Responses),
        ("gemini/gemini-2.5-flash", Messages),
    ],
)
def test_a_format_that_the_upstream_does_not_speak_is_an_error(aitest_run, serve, model, sdk):
    upstream = serve(LightChat())
    provider = Provider(model, api_base=upstream.url, api_key="key-for-the-mock")

    with (
        pytest.raises(ConfigError, match=model.partition("/")[0]) as caught,
        aitest_run.attach(Agent(provider)) as gateway,
    ):
        answer = post(gateway, sdk.route, greeting(sdk, gateway))

    assert sdk.__name__ in str(caught.value)
    assert (answer.status, upstream.requests) == (400, [])
    assert sdk.__name__ in answer.error(sdk)


@pytest.mark.parametrize(("tokens", "reason"), [(30, "malformed_calls"), (2, "done")])
def test_a_last_reply_that_was_written_and_arrived_empty_is_no_success(
    aitest_run, sdk, upstream, live, tokens, reason
):
    upstream.queue(Reply("", usage=Usage(output=tokens)))
    with aitest_run.attach(Agent(live)) as gateway:
        post(gateway, sdk.route, greeting(sdk, gateway))

    assert gateway.result.stop_reason == reason


def test_a_call_that_was_left_in_the_last_reply_is_no_answer(aitest_run, sdk, upstream, live):
    upstream.queue('<tool_call>{"name": "pay"}</tool_call>')
    with aitest_run.attach(Agent(live)) as gateway:
        sdk(gateway, tools=OFFERED).ask("Pay", None)

    assert gateway.result.stop_reason == "malformed_calls"


def test_a_streamed_call_in_chats_first_form_is_recorded(aitest_run, serve):
    deltas = [{"name": "pay", "arguments": '{"amount"'}, {"arguments": ": 5}"}]
    choices = [{"delta": {"function_call": delta}} for delta in deltas]
    choices.append({"delta": {}, "finish_reason": "function_call"})
    frames = [frame({"choices": [choice]}) for choice in choices]
    upstream = serve(LightChat(Stream(frames)))
    with aitest_run.attach(Agent(Chat.provider(upstream, api_key="any key"))) as gateway:
        post(gateway, Chat.route, greeting(Chat, gateway, stream=True))

    assert gateway.result.tool_param_equals("pay", amount=5)
