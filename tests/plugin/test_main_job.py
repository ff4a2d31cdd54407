"""An agent runs against a real server, and the result tells what happened."""

import json

import pytest

from pytest_aitest import Agent, MCPServer, Provider, Script, ScriptError, call
from support.vendors import Call, Hang, LightChat, Raw


def test_an_agent_writes_a_file_through_the_filesystem_server(aitest_run, node_bin, tmp_path):
    note = tmp_path / "note.txt"
    server = MCPServer([node_bin / "mcp-server-filesystem", tmp_path])
    script = Script([call("write_file", path=note, content="hello"), "Written."])

    result = aitest_run(Agent(script, mcp_servers=[server]), "Write a note")

    assert result.no_errors()
    assert note.read_text() == "hello"


def test_a_model_over_http_gets_the_real_servers_answer(aitest_run, serve, kv):
    model = serve(LightChat(Call("calculate", {"expression": "6*7"}), "It is 42."))
    provider = Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="key-for-the-test")

    result = aitest_run(Agent(provider, mcp_servers=[kv]), "What is 6*7?")

    assert (result.success, result.stop_reason, result.source) == (True, "done", "live")
    assert result.final_response == "It is 42."
    assert "42" in model.requests[1].body["messages"][-1]["content"]
    assert result.token_usage == {"prompt": 20, "completion": 10}
    assert result.token_usage.total_tokens == result.tokens_used == 30


def test_turns_hold_the_user_and_the_assistant_but_not_the_system_prompt(aitest_run, kv):
    script = Script([[call("set", key="a", value="1"), call("get", key="a")], "a is 1"])

    result = aitest_run(Agent(script, mcp_servers=[kv], system_prompt="Be brief."), "Store a")

    assert [(turn.role, turn.text) for turn in result.turns] == [
        ("user", "Store a"),
        ("assistant", ""),
        ("assistant", "a is 1"),
    ]
    assert [made.name for made in result.turns[1].tool_calls] == ["set", "get"]
    assert result.effective_system_prompt == "Be brief."
    assert {tool.server_name for tool in result.available_tools} == {"kv"}


def test_a_run_stopped_by_its_turn_limit_still_shows_its_calls(aitest_run, kv):
    endless = Script(lambda request: call("list_keys"))

    result = aitest_run(Agent(endless, mcp_servers=[kv]), "Go on", max_turns=3)

    assert not result
    assert result.stop_reason == "max_turns"
    assert [made.executed for made in result.all_tool_calls] == [True] * 3


@pytest.mark.parametrize(
    ("ending", "reason"), [(Hang(), "timeout"), (Raw(400, {"error": "no"}), "model_error")]
)
def test_a_run_that_loses_its_model_keeps_what_it_did(aitest_run, serve, kv, ending, reason):
    model = serve(LightChat(Call("set", {"key": "a", "value": "1"}), ending))
    provider = Provider("openai/gpt-5-mini", api_base=model.base_url, api_key="key-for-the-test")

    result = aitest_run(Agent(provider, mcp_servers=[kv]), "Store a", timeout_ms=3000)

    assert result.stop_reason == reason
    assert result.error
    assert result.tool_call_arg("set", "key") == "a"


def test_a_harness_error_carries_the_run_so_far(aitest_run, kv):
    with pytest.raises(ScriptError) as raised:
        aitest_run(Agent(Script([call("list_keys")]), mcp_servers=[kv]), "List them")

    assert raised.value.result.tool_was_called("list_keys")


def test_tool_errors_and_durations_are_recorded(aitest_run, kv):
    script = Script([call("fail", message="out of ink"), call("slow", ms=5, message="ok"), "done"])

    failed, slow = aitest_run(Agent(script, mcp_servers=[kv]), "Try").all_tool_calls

    assert "out of ink" in failed.error
    assert failed.error_code == "tool_error"
    assert (slow.error, slow.error_code) == (None, None)
    assert slow.duration_ms > 0


@pytest.mark.parametrize(
    ("bad_call", "code"),
    [(call("teleport"), "not_found"), (call("fail", message="no"), "tool_error")],
)
def test_a_bad_call_goes_back_to_the_model_and_the_run_goes_on(aitest_run, kv, bad_call, code):
    script = Script([bad_call, "Sorry."])

    result = aitest_run(Agent(script, mcp_servers=[kv]), "Try")

    assert result.success
    assert not result.no_errors()
    assert result.all_tool_calls[0].error_code == code
    told = script.requests[1].messages[-1]
    assert told.role == "tool"
    assert result.all_tool_calls[0].error in told.content


def test_server_state_lasts_between_two_runs_of_one_test(aitest_run, kv):
    script = Script([call("set", key="a", value="kept"), "stored", call("get", key="a"), "read"])
    agent = Agent(script, mcp_servers=[kv])

    aitest_run(agent, "Store a")

    assert "kept" in aitest_run(agent, "Read a").all_tool_calls[0].result


def test_a_continued_run_is_not_credited_with_earlier_calls(aitest_run, kv):
    agent = Agent(Script([call("set", key="a", value="1"), "stored", "still 1"]), mcp_servers=[kv])
    first = aitest_run(agent, "Store a")

    second = aitest_run(agent, "And now?", messages=json.loads(json.dumps(first.messages)))

    assert not second.tool_was_called("set")
    assert second.all_responses == ["still 1"]
    assert second.is_session_continuation
    assert second.messages[: len(first.messages)] == first.messages
    assert second.messages[-1].content == second.messages[-1]["content"] == "still 1"
