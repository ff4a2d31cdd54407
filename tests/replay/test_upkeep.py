"""Refresh, drift, and recording again."""

import json
import uuid
from datetime import UTC, datetime

import openai
import pytest

from pytest_aitest import ReplayError, tool
from support.gateway.recordings import attached
from support.replay.exchange import last, last_json
from support.vendors import Call

WARN = ["--aitest-drift=warn"]


def order(**more):
    return lambda **_: {"id": str(uuid.uuid4()), "at": datetime.now(UTC).isoformat()} | more


def get_it(body):
    return Call("get_order", {"id": last_json(body)["id"]})


def changed_lines(before, after):
    [(old, new)] = [(before[path], after[path]) for path in before if before[path] != after[path]]
    return [line.decode().strip() for line in set(new.splitlines()) - set(old.splitlines())]


def test_recording_again_changes_only_what_has_changed(exchange, project):
    replies = [Call("create_order"), get_it, lambda body: body["messages"][2]["content"]]
    exchange.record(replies, [order(), "open"])
    first = project.stored

    exchange.record(replies, [order(), "open"])
    assert project.stored == first

    exchange.record(replies, [order(), "closed"])
    assert sorted(changed_lines(first, project.stored)) == ['"text": "closed"', '"value": "closed"']
    result = exchange.replay([order(), "closed"])
    assert result.final_response == result.all_tool_calls[0].result


def test_recording_again_keeps_a_reply_that_a_pattern_would_hide(exchange):
    exchange.record(["It is 4"], [], volatile=[r"\d+"])
    exchange.record(["It is 5"], [], volatile=[r"\d+"])

    assert exchange.replay([], volatile=[r"\d+"]).final_response == "It is 5"


def test_recording_again_keeps_the_real_ids_of_a_recorded_server(project, model, agent, puppet):
    for owner in [str(uuid.uuid4()), str(uuid.uuid4())]:
        model.queue(Call("echo"), last)
        results = {"echo": {"content": [{"type": "text", "text": owner}]}}
        clerk = agent(mcp_servers=[puppet({"replay": "recorded"}, results=results)])
        project.ask("record", clerk)

        assert project.ask("replay", clerk).final_response == owner


def test_refresh_pays_only_for_the_requests_after_a_change(exchange, model, project):
    model.queue(Call("create_order"), get_it, Call("look"), "Done")
    exchange.run("refresh", [order(), "open", "x"])
    assert "cassettes: 1 new" in project.output
    assert "than before" not in project.output
    first = project.stored

    assert exchange.run("refresh", [order(), "open", "x"]).source == "cassette"
    assert "cassettes: 1 unchanged\nno test makes other calls" in project.output
    assert project.stored == first

    model.queue(Call("list_orders"), "Done")
    result = exchange.run("refresh", [order(), "closed", "x"])

    assert (len(model.requests), result.source) == (6, "live")
    assert result.all_tool_calls[0].value["id"] in json.dumps(model.requests[-1].body)
    assert "1 test now makes other calls than before" in project.output
    assert "- look {}\n    + list_orders {}" in project.output
    assert exchange.replay([order(), "closed", "x"]).final_response == "Done"


def test_refresh_needs_no_key_while_cassettes_hold(project, model, agent):
    model.queue("Hello")
    clerk = agent()
    project.ask("record", clerk)
    clerk.provider.api_key = "${A_KEY_THAT_IS_NOT_SET}"

    assert project.ask("refresh", clerk).final_response == "Hello"


def test_refresh_replaces_a_damaged_cassette(project, model, agent):
    model.queue("Hello", "Anew")
    project.ask("record", agent())
    project.cassette.write_text("<<<<<<< HEAD")

    project.ask("refresh", agent())

    assert project.ask("replay", agent()).final_response == "Anew"


def test_refresh_keeps_the_old_cassette_of_a_test_that_now_fails(project, model, agent):
    model.queue("good", "bad")
    project.ask("record", agent())
    first = project.stored

    def test_it(aitest_run):
        assert aitest_run(agent(), "Stop").final_response == "good"

    with pytest.raises(AssertionError):
        project.run("refresh", test_it)

    assert project.stored == first


@pytest.mark.parametrize("flags", [[], ["--aitest-trials=2"]], ids=["once", "trials"])
def test_refresh_records_a_test_with_a_recorded_server_from_its_start(
    project, model, agent, kv, flags
):
    steps = [Call("set", {"key": "a", "value": "kept"}), Call("look"), Call("get", {"key": "a"})]
    model.respond = lambda body: [*steps, last(body)][len(body["messages"]) // 2]
    kv.replay, trials = "recorded", len(flags) + 1

    def asking(mode, seen):
        def look() -> str:
            return seen

        return project.ask(mode, agent(mcp_servers=[kv], tools=[look]), flags=flags)

    asking("record", "one")
    assert asking("refresh", "one").all_tool_calls[0].source == "cassette"

    result = asking("refresh", "two")

    assert "kept" in result.final_response
    assert len(model.requests) == 8 * trials
    assert "1 passed" in project.output
    assert asking("replay", "two").final_response == result.final_response


def test_refresh_keeps_the_cassette_of_a_test_whose_session_has_not_run(project, model, agent):
    model.queue("One", "Two")

    @pytest.mark.session("chat")
    def test_a(aitest_run):
        aitest_run(agent(), "a")

    @pytest.mark.session("chat")
    def test_b(aitest_run):
        aitest_run(agent(), "b")

    project.run("record", test_a, test_b)
    first = project.stored

    with pytest.raises(ReplayError, match="earlier tests of its session have not run"):
        project.run("refresh", test_a, test_b, flags=["-k", "test_b"])

    assert project.stored == first
    assert "stale" not in project.output


def test_refresh_goes_on_live_at_the_gateway(project, model, agent):
    def telling(second):
        def act(gateway):
            client = openai.OpenAI(base_url=gateway.openai_base_url, api_key=gateway.api_key)
            messages = []
            for words in ["One", second]:
                messages.append({"role": "user", "content": words})
                reply = client.chat.completions.create(model="gpt-5-mini", messages=messages)
                messages.append({"role": "assistant", "content": reply.choices[0].message.content})

        return act

    model.queue("First", "Second", "Other")
    attached(project, "record", agent(), telling("Two"))

    attached(project, "refresh", agent(), telling("Three"))

    replayed = attached(project, "replay", agent(), telling("Three"))
    assert replayed.all_responses == ["First", "Other"]


def test_renamed_tests_that_start_alike_each_find_their_own(project, model, agent):
    model.respond = lambda body: Call("look") if len(body["messages"]) == 1 else last(body)

    def named(name, seen):
        def look() -> str:
            return seen

        def test(aitest_run):
            result = aitest_run(agent(tools=[look]), "Go {{randomValue}}", variables={})
            assert result.final_response == seen

        test.__name__ = name
        return test

    project.run("record", named("test_a", "ash"), named("test_b", "birch"))

    project.run("refresh", named("test_a2", "birch"), named("test_b2", "ash"))

    assert len(model.requests) == 4
    assert "2 copied from another name" in project.output
    project.run("replay", named("test_a2", "birch"), named("test_b2", "ash"))


def test_new_tests_do_not_share_one_sample_of_the_model(project, model, agent):
    model.queue("a", "b")

    @pytest.mark.parametrize("answer", "ab")
    def test_it(aitest_run, answer):
        assert aitest_run(agent(), "Go").final_response == answer

    project.run("refresh", test_it)


def stock(item: str, shelf: int = 1) -> str:
    """Count an item."""
    return "4"


def unused() -> str:
    """Do nothing."""


def variant(function, description="Count an item."):
    function.__doc__ = description
    return tool(name="stock")(function)


def optional(item: str, shelf: int = 1, room: str = "") -> str:
    return "4"


def required(item: str, room: str, shelf: int = 1) -> str: ...
def retyped(item: int, shelf: int = 1) -> str: ...
def narrowed(item: str) -> str: ...


def miscounting(item: str, shelf: int = 1) -> str:
    return "5"


def reworded(item: str, shelf: int = 1) -> str:
    return "4"


@pytest.fixture
def recorded(project, model, agent):
    model.queue(Call("stock", {"item": "pen", "shelf": 2}), "Four")
    project.ask("record", agent(tools=[stock, unused]))


@pytest.mark.parametrize(
    "tools",
    [
        [variant(reworded, "Count."), unused],
        [stock, unused, optional],
        [variant(optional), unused],
        [stock],
    ],
    ids=["reworded", "added tool", "optional parameter", "unused tool gone"],
)
def test_drift_in_what_is_offered_replays_and_is_counted_apart(project, agent, recorded, tools):
    with pytest.raises(ReplayError):
        project.ask("replay", agent(tools=tools))

    result = project.ask("replay", agent(tools=tools), flags=[*WARN, "--aitest-json=r.json"])

    assert (result.drifted, result.final_response) == (True, "Four")
    assert "1 run (1 drifted)" in project.output
    assert "1 cassette has drifted: " in project.output
    assert "pytest --aitest-mode=refresh --aitest-drift=fail" in project.output
    assert json.loads((project.path / "r.json").read_text())["tests"][0]["runs"][0]["drifted"]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"tools": [unused]}, "called stock, which is no longer offered"),
        ({"tools": [variant(required), unused]}, "break today's schema.*room"),
        ({"tools": [variant(retyped), unused]}, "break today's schema.*item"),
        ({"tools": [variant(narrowed), unused]}, "break today's schema.*shelf"),
        ({"tools": [variant(miscounting, "Count."), unused]}, "the tool result of stock changed"),
        ({"tools": [stock], "system_prompt": "Be kind."}, "the system prompt changed"),
    ],
)
def test_anything_more_than_drift_fails(project, agent, recorded, fields, problem):
    with pytest.raises(ReplayError, match=problem):
        project.ask("replay", agent(**fields), flags=WARN)


def test_a_missing_list_of_tools_is_explained(project, agent, recorded):
    [tool_list] = project.tool_lists
    tool_list.unlink()

    with pytest.raises(
        ReplayError, match=rf"its list of tools, tools/{tool_list.name}, is missing"
    ):
        project.ask("replay", agent(tools=[stock, unused]))


def test_no_pass_rate_stands_above_stale_cassettes(project, model, agent):
    model.respond = lambda _: "Hello"

    def asking(second):
        @pytest.mark.parametrize("prompt", ["One", second], ids=["a", "b"])
        def test_it(aitest_run, prompt):
            assert aitest_run(agent(), prompt)

        return test_it

    project.run("record", asking("Two"), flags=["--aitest-trials=2"])
    assert "passed 4/4" in project.output

    with pytest.raises(ReplayError):
        project.run("replay", asking("Three"), flags=["--aitest-trials=2"])

    summary = project.output.rpartition("= aitest =")[2].partition("short test summary")[0]
    assert "1 cassette is stale: the prompt changed" in summary
    assert "100%" not in summary


@pytest.mark.parametrize(("scope", "is_said"), [(None, True), ("module", False)])
def test_the_summary_points_to_scope_when_starting_is_most_of_the_time(
    project, model, agent, puppet, scope, is_said
):
    model.respond = lambda _: "Hello"
    server = puppet({"scope": scope, "server_delay": 1})

    @pytest.mark.parametrize("_", "ab")
    def test_it(aitest_run, _):
        assert aitest_run(agent(mcp_servers=[server]), "Go")

    project.run("record", test_it)

    assert ('scope="module"' in project.output) == is_said
