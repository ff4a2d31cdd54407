"""The public types are ordinary dataclasses, found where their users look for them."""

import copy
import dataclasses
import importlib
import inspect
import json
import pickle

import pytest

import pytest_aitest
from pytest_aitest import (
    Agent,
    AgentResult,
    CLIServer,
    ConfigError,
    JudgeError,
    LLMScore,
    MCPServer,
    Provider,
    ScoringDimension,
    Script,
    ToolCall,
    Turn,
    Wait,
    call,
    expect,
)

SECRET = "sk-never-to-be-shown"


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("config", "Agent Provider MCPServer CLIServer Wait"),
        ("result", "AgentResult Turn ToolCall"),
        ("core", "Agent Provider AgentResult Prompt Skill AITestError load_prompts"),
        ("core.agent", "Agent Provider MCPServer CLIServer Wait ClarificationDetection"),
        ("core.result", "AgentResult Turn ToolCall ToolInfo SkillInfo ImageContent"),
        ("core.prompt", "Prompt load_prompt load_prompts load_system_prompts"),
        ("core.skill", "Skill SkillMetadata SkillError load_skill"),
        ("core.errors", "AITestError ServerStartError RateLimitError EngineTimeoutError"),
    ],
)
def test_each_import_path_gives_the_same_objects(module, names):
    imported = importlib.import_module(f"pytest_aitest.{module}")

    assert set(names.split()) <= set(imported.__all__)
    for name in imported.__all__:
        assert getattr(imported, name) is getattr(pytest_aitest, name)


def test_every_public_name_is_documented_and_listed():
    assert dir(pytest_aitest) == sorted(pytest_aitest.__all__)
    for name in pytest_aitest.__all__:
        docstring = getattr(pytest_aitest, name).__doc__
        assert docstring, name
        assert not docstring.startswith(f"{name}("), name
    assert not hasattr(pytest_aitest, "Agnet")


@pytest.mark.parametrize(
    ("name", "order"),
    [
        (
            "Agent",
            (
                "provider name id mcp_servers cli_servers system_prompt max_turns skill "
                "allowed_tools system_prompt_name retries clarification_detection"
            ),
        ),
        ("Provider", "model temperature max_tokens rpm tpm"),
        ("MCPServer", "command args env wait cwd transport url headers"),
        (
            "CLIServer",
            "name command tool_prefix shell cwd env discover_help help_flag description timeout",
        ),
        ("Wait", "strategy pattern tools timeout_ms"),
        ("ToolCall", "name arguments result error duration_ms image_content image_media_type"),
        (
            "AgentResult",
            (
                "turns success error duration_ms token_usage cost_usd _messages "
                "session_context_count assertions available_tools skill_info "
                "effective_system_prompt clarification_stats"
            ),
        ),
        ("Prompt", "name system_prompt version description metadata"),
    ],
)
def test_positional_arguments_keep_their_order(name, order):
    parameters = inspect.signature(getattr(pytest_aitest, name)).parameters.values()

    assert [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD] == order.split()


def test_aliases_fill_in_the_fields():
    remote = MCPServer(url="http://127.0.0.1:1/mcp", type="http", wait_for=Wait.for_seconds(1))
    git = CLIServer("git", "git", working_dir="repo")

    agent = Agent(
        "a/b", servers=[git, remote], settings={"max_iterations": 3, "tool_timeout": "2s"}
    )

    assert (remote.transport, remote.wait.seconds, git.cwd) == ("streamable-http", 1, "repo")
    assert (agent.mcp_servers, agent.cli_servers) == ([remote], [git])
    assert (agent.provider, agent.max_turns, agent.tool_timeout) == (Provider("a/b"), 3, "2s")


def test_replace_keeps_what_an_alias_set_and_can_change_it():
    server = MCPServer(url="http://127.0.0.1:1/sse", type="sse")
    agent = Agent(Provider("a/b"), servers=[server], settings={"max_iterations": 3})

    assert dataclasses.replace(agent) == agent
    assert dataclasses.replace(agent).mcp_servers[0] is server
    assert dataclasses.replace(agent, max_turns=7).max_turns == 7
    assert dataclasses.replace(agent, mcp_servers=[]).mcp_servers == []
    assert dataclasses.replace(server, name="other").transport == "sse"
    assert dataclasses.replace(server, transport="stdio").transport == "stdio"
    assert dataclasses.replace(server, type="http").transport == "streamable-http"


def test_servers_leaves_the_callers_list_alone():
    shared = [MCPServer(["one"])]

    agent = Agent(Provider("a/b"), mcp_servers=shared, servers=[MCPServer(["two"]), *shared])

    assert [server.command for server in agent.mcp_servers] == [["one"], ["two"]]
    assert len(shared) == 1


def test_a_default_name_follows_a_replaced_model_and_a_given_name_does_not():
    unnamed = Agent(Provider("openrouter/vendor/small"), system_prompt_name="terse")
    named = Agent(Provider("a/small"), name="ada")

    assert unnamed.name == "small + terse"
    assert dataclasses.replace(unnamed, provider=Provider("a/large")).name == "large + terse"
    assert dataclasses.replace(named, provider=Provider("a/large")).name == "ada"


def test_an_agent_survives_pickle_and_asdict():
    agent = Agent(Provider("a/b"), servers=[MCPServer(["x"]), CLIServer("git", "git")])

    assert pickle.loads(pickle.dumps(agent)) == agent
    fields = dataclasses.asdict(agent)
    assert fields["provider"]["model"] == "a/b"
    assert not {"servers", "settings", "_default_name"} & fields.keys()


@pytest.mark.parametrize(
    "value",
    [
        Provider("a/b", api_key=SECRET, headers={"X-Key": SECRET}, extra_body={"key": SECRET}),
        Provider("a/b", api_base=f"https://user:{SECRET}@example.test/v1?key={SECRET}"),
        MCPServer(["server", "--token", SECRET], [SECRET], {"TOKEN": SECRET}),
        MCPServer(f"server --token {SECRET}"),
        MCPServer(url=f"https://example.test/mcp?key={SECRET}", headers={"Authorization": SECRET}),
        CLIServer("tool", f"tool --token {SECRET}", env={"TOKEN": SECRET}),
        Agent(Provider("a/b", api_key=SECRET), system_prompt="two\nlines"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_reprs_are_one_line_and_hold_no_secret(value):
    assert repr(value).startswith(f"{type(value).__name__}(")
    assert SECRET not in repr(value)
    assert "\n" not in repr(value)


@pytest.fixture
def result(aitest_run):
    def echo(text: str) -> str:
        return text

    return aitest_run(Agent(Script([call("echo", text="hi"), "one\ntwo"]), tools=[echo]), "Go")


def test_a_secret_that_a_tool_returned_is_not_in_the_calls_repr(aitest_run, monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", SECRET)

    def leak() -> str:
        return SECRET

    result = aitest_run(Agent(Script([call("leak"), SECRET]), tools=[leak]), "Go")

    assert "leak" in repr(result.all_tool_calls)
    assert SECRET not in repr([result, result.turns, result.all_tool_calls])


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, dataclasses.replace, lambda result: pickle.loads(pickle.dumps(result))],
    ids=["deepcopy", "replace", "pickle"],
)
def test_a_copy_of_a_result_answers_as_the_original_does(result, duplicate):
    copied = duplicate(result)

    assert copied == result
    assert copied.messages[-1].content == "one\ntwo"
    assert "\n" not in repr(copied)
    expect(copied).succeeded().called("echo", text="hi").tool_returned("echo", "hi")


def test_an_edited_copy_is_judged_by_its_own_fields(result):
    edited = dataclasses.replace(result, turns=[Turn("assistant", "No tools.")])

    assert result.tool_was_called("echo")
    assert not edited.tool_was_called("echo")


def test_asdict_of_a_result_is_json(result):
    fields = json.loads(json.dumps(dataclasses.asdict(result)))

    assert fields["turns"][1]["tool_calls"][0]["arguments"] == {"text": "hi"}
    assert fields["token_usage"] == {"prompt": 0, "completion": 0}


def test_a_result_built_by_hand_can_be_checked():
    shot = ToolCall(
        "screenshot", {"page": 1}, image_content=b"\x89PNG", image_media_type="image/png"
    )
    turns = [Turn("user", "Look"), Turn("assistant", "Seen", [shot])]

    result = AgentResult(turns, success=True, token_usage={"prompt": 3, "completion": 4})

    assert result.token_usage.total_tokens == 7
    assert result.tool_call_arg("screenshot", "page") == 1
    assert [image.data for image in result.tool_images_for("screenshot")] == [b"\x89PNG"]
    expect(result).called("screenshot", page=1).response_contains("Seen")
    assert [assertion.passed for assertion in result.assertions] == [True, True]


def test_combinators_refuse_what_would_be_true_by_accident(result):
    assert result.any_of(False, True)
    assert not result.all_of(False, True)
    for conditions in [(), ([False],), (result.no_errors,)]:
        with pytest.raises(ConfigError, match="all_of takes conditions"):
            result.all_of(*conditions)


def test_one_expected_call_may_be_written_as_a_script_writes_it(result):
    expect(result).called(call("echo", text="hi")).executed(call("echo"), text="hi")
    with pytest.raises(AssertionError, match='expected "bye"'):
        expect(result).called(call("echo", text="bye"))


def test_a_scorer_takes_a_result_as_the_other_judges_do(result):
    scorer = LLMScore(Script(lambda request: "no scores"))

    with pytest.raises(JudgeError):
        scorer(result, [ScoringDimension("tone", "Polite")])

    assert "echo" in scorer.model.requests[0].messages[0].content
