"""The ways to describe an agent and to run it."""

import pytest

from pytest_aitest import Agent, CLIServer, ConfigError, Provider, Script, call


def ping() -> str:
    return "pong"


def endless(**fields):
    return Agent(Script(lambda _: call("ping")), tools=[ping], **fields)


@pytest.fixture(scope="module")
def long_lived():
    """An agent from a wider fixture that cleans up after itself."""
    script = Script([call("where"), "done"])
    server = CLIServer(name="dev", shell="bash", tools={"where": "echo ${AITEST_WORKSPACE}"})
    settings = {"max_iterations": 4, "tool_timeout": "30s"}
    agent = Agent(name="dev", provider=script, servers=[server], settings=settings)
    yield agent
    agent.cleanup()


@pytest.mark.parametrize("test", ["one", "another"])
def test_the_commands_of_a_shared_agent_get_each_tests_workspace(
    aitest_run, aitest_workspace, long_lived, test
):
    result = aitest_run(agent=long_lived, prompt=test)

    assert result.tool_calls[0].value["stdout"] == f"{aitest_workspace}\n"


def test_servers_takes_both_kinds(offer, kv):
    tools = offer(servers=[CLIServer("e", "echo"), kv], tools=[ping])

    assert {tool.server_name for tool in tools.values()} == {"e", "kv", "functions"}


def test_cleanup_lets_go_of_the_servers(aitest_run):
    agent = Agent(Script(["a", "b"]), cli_servers=[CLIServer("e", "echo")])
    assert aitest_run(agent, "Go").available_tools

    agent.cleanup()

    assert aitest_run(agent, "Go").available_tools == []


def test_a_change_to_an_agent_holds_for_its_next_run(aitest_run):
    agent = Agent(Script(["a", "b"]), system_prompt="Old.")
    before = aitest_run(agent, "Go")

    agent.system_prompt = "New."

    assert aitest_run(agent, "Go").effective_system_prompt == "New."
    assert before.effective_system_prompt == "Old."


def test_the_default_name_joins_model_prompt_and_skill(tmp_path):
    (tmp_path / "tax").mkdir()
    (tmp_path / "tax/SKILL.md").write_text("---\nname: tax\ndescription: Tax.\n---\nText")
    provider = Provider("openrouter/meta/llama-3")

    assert Agent(provider).name == "llama-3"
    named = Agent(provider, system_prompt_name="terse", skill=tmp_path / "tax")
    assert named.name == "llama-3 + terse + tax"
    assert Agent(provider).id != Agent(provider).id


def test_allowed_tools_hides_the_rest_and_they_cannot_be_called(aitest_run):
    script = Script([call("ping"), "done"])
    agent = Agent(
        script, tools=[ping], servers=[CLIServer("e", "echo")], allowed_tools=["e_execute"]
    )

    result = aitest_run(agent, "Go")

    assert [tool.name for tool in script.requests[0].tools] == ["e_execute"]
    assert (result.tool_calls[0].error_code, result.tool_calls[0].executed) == ("not_found", False)


def test_an_empty_allowed_tools_offers_nothing(offer):
    assert offer(tools=[ping], allowed_tools=[]) == {}


def test_an_allowed_tool_that_matches_nothing_gets_a_suggestion(offer):
    with pytest.raises(ConfigError, match=r'pign.*Did you mean "ping"'):
        offer(tools=[ping], allowed_tools=["pign"])


@pytest.mark.parametrize(
    ("fields", "options", "replies"),
    [
        ({}, {}, 10),
        ({"max_turns": 3}, {}, 3),
        ({"settings": {"max_iterations": 2}}, {}, 2),
        ({"max_turns": 3}, {"max_turns": 5}, 5),
        ({"max_turns": 3}, {"max_iterations": 1}, 1),
    ],
)
def test_max_turns_counts_replies_and_the_last_ones_tools_run(aitest_run, fields, options, replies):
    result = aitest_run(endless(**fields), "Go", **options)

    assert (result.stop_reason, result.success, bool(result)) == ("max_turns", False, False)
    assert [made.result for made in result.all_tool_calls] == ["pong"] * replies


@pytest.mark.parametrize("retries", [0, 1, 3])
def test_a_run_stops_after_too_many_unreadable_replies_in_a_row(aitest_run, retries):
    script = Script(lambda _: call("ping", "{oops"))

    result = aitest_run(Agent(script, tools=[ping], retries=retries), "Go")

    assert (result.stop_reason, script.turns_consumed) == ("malformed_calls", retries + 1)


def test_a_readable_reply_starts_that_count_again(aitest_run):
    bad, good = call("ping", "{oops"), call("ping")

    assert aitest_run(Agent(Script([bad, good, bad, "done"]), tools=[ping]), "Go").success


def test_earlier_messages_may_be_plain_dicts(aitest_run):
    earlier = [{"role": "user", "content": "I am Ada"}, {"role": "assistant", "content": "Hi"}]

    result = aitest_run(Agent(Script(["Ada"])), "Who am I?", messages=earlier)

    assert [message["content"] for message in result.messages] == [
        "I am Ada",
        "Hi",
        "Who am I?",
        "Ada",
    ]
    assert [turn.text for turn in result.turns] == ["Who am I?", "Ada"]
    assert (result.is_session_continuation, result.session_context_count) == (True, 2)
