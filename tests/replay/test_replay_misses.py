"""What a replay says when its cassette is stale or cannot be read."""

import json
import shlex
from dataclasses import replace

import pytest

from pytest_aitest import Fault, Policy, ReplayError, ToolError, tool
from support.vendors import Call


def stock(item: str) -> str:
    """Count an item."""
    return f"4 {item}"


@tool(name="stock")
def reworded(item: str) -> str:
    """Count what is left."""


@tool(name="stock")
def with_a_new_parameter(item: str, shelf: int = 1) -> str:
    """Count an item."""


@tool(name="stock")
def miscounting(item: str) -> str:
    """Count an item."""
    return f"5 {item}"


@tool(name="stock")
def failing(item: str) -> str:
    """Count an item."""
    raise ToolError("closed", "the shop is closed")


def order(item: str) -> str:
    """Order an item."""


@pytest.fixture
def clerk(project, model, agent):
    """An agent that has a cassette."""
    model.queue(Call("stock", {"item": "pens"}), "Four")
    clerk = agent(tools=[stock], system_prompt="Be brief.")
    project.ask("record", clerk)
    return clerk


def miss(project, *arguments, **options):
    with pytest.raises(ReplayError) as caught:
        project.ask("replay", *arguments, **options)
    message = str(caught.value)
    assert "cassettes/test_it/test_it-" in message
    assert "pytest test_it.py::test_it --aitest-mode=record" in message
    return message


@pytest.mark.parametrize(
    ("change", "what", "diff"),
    [
        ({"system_prompt": "Be kind."}, "the system prompt", "- Be brief.\n  + Be kind."),
        (
            {"tools": [reworded]},
            "description of stock",
            "- Count an item.\n  + Count what is left.",
        ),
        ({"tools": [with_a_new_parameter]}, "the schema of stock", '"shelf"'),
        ({"tools": [stock, order]}, "the list of tools", "+ order"),
        ({"tools": []}, "the list of tools", "- stock"),
        ({"tools": [miscounting]}, "tool result of stock", "- 4 pens\n  + 5 pens"),
        ({"tools": [failing]}, "tool result of stock", "the shop is closed"),
    ],
)
def test_a_changed_agent_is_named_with_a_diff(project, clerk, change, what, diff):
    message = miss(project, replace(clerk, **change))

    assert f"{what} changed" in message.splitlines()[0]
    assert diff in message


@pytest.mark.parametrize(
    ("change", "what", "diff"),
    [
        ({"model": "openai/gpt-5"}, "the model", "+ openai/gpt-5\n"),
        ({"temperature": 0.5}, "parameters", '"temperature": 0.5'),
        ({"max_tokens": 9}, "parameters", '"max_tokens": 9'),
        ({"extra_body": {"seed": 7}}, "parameters", '"seed": 7'),
    ],
)
def test_a_changed_provider_is_named_with_a_diff(project, clerk, change, what, diff):
    message = miss(project, replace(clerk, provider=replace(clerk.provider, **change)))

    assert f"{what} changed" in message.splitlines()[0]
    assert diff in message


def test_a_changed_prompt_or_history_is_named_with_a_diff(project, clerk):
    assert "- Go\n  + Stop" in miss(project, clerk, "Stop")
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    assert "+ assistant: Hello" in miss(project, clerk, messages=history)


@pytest.mark.parametrize(
    ("change", "options"),
    [({"policy": Policy(deny=["stock"])}, {}), ({}, {"faults": [Fault.timeout("stock")]})],
    ids=["policy", "fault"],
)
def test_the_recorded_answer_is_not_given_to_another_outcome(project, clerk, change, options):
    assert "ran stock" in miss(project, replace(clerk, **change), **options)


def test_what_the_model_never_sees_may_change(project, model, agent):
    model.queue("Hello")
    project.ask("record", agent(tools=[stock, order]))
    other = agent(tools=[order, stock], name="renamed", max_turns=3)
    other.provider = replace(other.provider, api_key="another-key", headers={"x-team": "blue"})

    assert project.ask("replay", other, timeout_ms=90_000).final_response == "Hello"


def test_a_changed_result_fails_at_its_call_and_the_partial_run_shows_it(project, clerk):
    with pytest.raises(ReplayError) as caught:
        project.ask("replay", replace(clerk, tools=[miscounting]))

    partial = caught.value.result
    assert [call.result for call in partial.all_tool_calls] == ["5 pens"]
    assert "Four" not in partial.all_responses


def test_one_run_more_than_was_recorded_is_a_miss(project, clerk):
    def test_it(aitest_run):
        assert aitest_run(clerk, "Go")
        aitest_run(clerk, "Go")

    with pytest.raises(ReplayError, match="more runs than the 1"):
        project.run("replay", test_it)


def test_a_missing_cassette_is_an_error(project, agent):
    assert "no cassette" in miss(project, agent())


def with_fields(**fields):
    return lambda data: json.dumps(json.loads(data) | fields).encode()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[: len(data) // 2], "not valid JSON"),
        (lambda data: b"[]", "format_version"),
        (lambda data: bytes(range(128, 256)), "cannot be read"),
        (lambda data: data.replace(b"\n", b"\n<<<<<<< HEAD\n", 1), "merge conflict at line 2"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (lambda data: data.replace(b'"type": "tool"', b'"type": "toll"'), "runs[0].steps[1]"),
        (with_fields(format_version=3), "format 3, and this aitest reads up to format 2"),
        (with_fields(runs=7), "runs"),
    ],
    ids=["empty", "cut", "array", "binary", "conflict", "lfs", "step", "newer", "shape"],
)
def test_a_damaged_cassette_is_explained_and_can_be_recorded_again(
    project, model, clerk, damage, cause
):
    project.cassette.write_bytes(damage(project.cassette.read_bytes()))

    assert cause in miss(project, clerk)
    with pytest.raises(ReplayError):
        project.ask("auto", clerk)

    model.queue("Anew")
    project.ask("record", clerk)
    assert project.ask("replay", clerk).final_response == "Anew"


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: json.dumps(json.loads(data), sort_keys=True).encode(),
        with_fields(added_later=True),
    ],
    ids=["crlf", "bom", "reformatted", "unknown key"],
)
def test_a_cassette_survives_editors_and_formatters(project, clerk, save):
    project.cassette.write_bytes(save(project.cassette.read_bytes()))

    assert project.ask("replay", clerk).final_response == "Four"


def test_a_cassette_survives_a_formatter_that_drops_the_point_from_whole_numbers(
    project, model, agent
):
    def price(rate: float = 1.0) -> dict:
        return {"total": 3.0}

    model.queue(Call("price"), "Three")
    exact = agent(tools=[price])
    exact.provider.temperature = 0
    project.ask("record", exact)
    as_jq_would = json.loads(
        project.cassette.read_text(),
        parse_float=lambda text: int(text[:-2]) if text.endswith(".0") else float(text),
    )
    project.cassette.write_text(json.dumps(as_jq_would))

    assert project.ask("replay", exact).final_response == "Three"


@pytest.mark.parametrize(
    ("folder", "marker"),
    [("", ""), ("inner/", ""), ("", "@pytest.mark.session('chat')")],
    ids=["plain", "started above the root", "session"],
)
def test_the_command_in_the_error_mends_the_suite(suite, model, folder, marker):
    model.respond = lambda _: "Hello"
    suite.write("[pytest]", f"{folder}pytest.ini")
    suite.write(
        f"""
        AGENT = Agent(Provider("openai/gpt-5-mini", api_base="{model.base_url}", api_key="none"))

        {marker}
        @pytest.mark.parametrize("words", ["it's a test"])
        class TestIt:
            def test_first(self, aitest_run, words):
                assert aitest_run(AGENT, "One")

            def test_second(self, aitest_run, words):
                assert aitest_run(AGENT, "Two")
        """,
        f"{folder}test_it.py",
    )
    replay = [f"{folder}test_it.py", "--aitest-mode=replay"]
    suite.run(replay[0], "--aitest-mode=record").assert_outcomes(passed=2)
    [second] = suite.path.rglob("*test_second*.json")
    second.unlink()
    line = next(line for line in suite.run(*replay).outlines if "record it with: " in line)

    program, *arguments = shlex.split(line.partition("record it with: ")[2])

    assert program == "pytest"
    assert suite.run(*arguments).ret == pytest.ExitCode.OK
    suite.run(*replay).assert_outcomes(passed=2)


def test_the_command_that_records_a_missing_trial_asks_for_the_trials(project, model, agent):
    model.queue("Hello")
    project.ask("record", agent())

    with pytest.raises(ReplayError, match="--aitest-mode=record --aitest-trials=2"):
        project.ask("replay", agent(), flags=["--aitest-trials=2"])
