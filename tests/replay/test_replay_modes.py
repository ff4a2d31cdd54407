"""When a cassette is read, when it is written, and where."""

import json
import re
from dataclasses import replace

import pytest

from pytest_aitest import Agent, ProviderError, ReplayError, Script, call
from support.vendors import Call, Hang, Raw, Reply, Usage


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def asking(agent, prompt="Go", *, then=lambda: None, **options):
    def test_it(aitest_run):
        aitest_run(agent, prompt, **options)
        then()

    return test_it


def fail():
    raise AssertionError("the test failed")


@pytest.mark.parametrize("mode", [None, "live"])
def test_live_is_the_default_and_neither_reads_nor_writes(project, model, agent, mode):
    model.queue("first", "recorded", "third")
    assert project.ask(mode, agent()).source == "live"
    assert project.cassettes == []

    project.ask("record", agent())

    assert project.ask(mode, agent()).final_response == "third"
    assert project.ask("replay", agent()).final_response == "recorded"


def test_replay_gives_the_recorded_run_with_no_key_and_runs_the_tools(project, model, agent):
    ran = []

    def note(text: str) -> str:
        ran.append(text)
        return "noted"

    model.queue([Call("note", {"text": "a"}), Call("note", {"text": "b"})], "Both noted")
    scribe = agent(tools=[note])
    recorded = project.ask("record", scribe)
    scribe.provider.api_key = "${A_KEY_THAT_IS_NOT_SET}"

    replayed = project.ask("replay", scribe)

    assert (recorded.source, replayed.source) == ("live", "cassette")
    assert replayed.final_response == "Both noted"
    assert replayed.token_usage == recorded.token_usage == {"prompt": 20, "completion": 10}
    assert ran == ["a", "b", "a", "b"]
    assert len(model.requests) == 2


def test_a_replays_cost_is_shown_apart_from_money_spent(project, model, agent):
    (project.path / "pricing.toml").write_text('[models]\n"gpt-5-mini" = { input = 2, output = 0 }')
    model.queue(Reply("Hi", usage=Usage(input=1_000_000)))
    project.ask("record", agent())
    assert "$2.00 spent" in project.output

    assert project.ask("replay", agent()).cost_usd == 2

    assert re.search(r"1 run \(1 replayed\).* \$0(\.0+)? spent · \$2.00 when rec", project.output)


def test_replay_is_never_throttled(project, model, agent):
    model.queue(Call("add", {"a": 1, "b": 2}), "3")
    adder = agent(tools=[add])
    project.ask("record", adder)
    adder.provider.rpm = 1

    replayed = project.ask("replay", adder)

    assert replayed.final_response == "3"
    assert not any(replayed.rate_limit_stats.values())


def test_auto_records_what_is_missing_then_replays_and_fails_when_stale(project, model, agent):
    model.queue("Hello")

    assert [project.ask("auto", agent()).source for _ in range(2)] == ["live", "cassette"]

    before = project.cassette.read_bytes()
    with pytest.raises(ReplayError, match="the prompt changed"):
        project.ask("auto", agent(), "Stop")
    assert project.cassette.read_bytes() == before


def test_auto_never_records_in_ci(project, model, agent, monkeypatch):
    monkeypatch.setenv("CI", "true")

    with pytest.raises(ReplayError, match="no cassette"):
        project.ask("auto", agent())

    assert model.requests == project.cassettes == []


@pytest.mark.parametrize("mode", ["record", "replay", "auto"])
def test_a_script_bypasses_cassettes(project, mode):
    agent = Agent(Script([call("add", a=1, b=2), "3"]), tools=[add])

    assert project.ask(mode, agent).source == "script"
    assert project.cassettes == []


def test_recording_the_same_run_again_changes_no_byte(project, model, agent):
    model.queue(*[Call("add", {"a": 1, "b": 2}), "3"] * 2)
    project.ask("record", agent(tools=[add]))
    first = project.cassette.read_bytes()

    project.ask("record", agent(tools=[add]))

    assert len(model.requests) == 4
    assert project.cassette.read_bytes() == first


def test_one_changed_reply_is_one_changed_line_that_can_be_read(project, model, agent):
    model.queue("Grüße", "こんにちは")
    versions = []
    for _ in range(2):
        project.ask("record", agent(tools=[add]))
        versions.append(project.cassette.read_text(encoding="utf-8").splitlines())

    changed = [(old.strip(), new.strip()) for old, new in zip(*versions, strict=True) if old != new]

    assert changed == [('"text": "Grüße",', '"text": "こんにちは",')]


@pytest.mark.parametrize(("tools", "version"), [([], 1), ([add], 2)])
def test_only_a_cassette_that_needs_it_has_the_newer_format(project, model, agent, tools, version):
    model.queue("Hello")

    project.ask("record", agent(tools=tools))

    assert project.recorded["format_version"] == version


@pytest.mark.parametrize(
    ("step", "options"),
    [
        (Raw(500), {}),
        (Raw(400, {"error": {"message": "too long"}}), {}),
        (Hang(), {"timeout_ms": 50}),
    ],
    ids=["outage", "refusal", "timeout"],
)
def test_an_unfinished_run_never_replaces_a_cassette(project, model, agent, step, options):
    model.queue("good", step)
    impatient = agent()
    impatient.provider.max_retries = 0
    project.ask("record", impatient)

    assert not project.ask("record", impatient, **options)

    assert "the recording was not saved" in project.output
    assert project.ask("replay", impatient).final_response == "good"


def test_a_rejected_key_never_replaces_a_cassette(project, model, agent):
    model.queue("good", Raw(401))
    project.ask("record", agent())

    with pytest.raises(ProviderError):
        project.ask("record", agent())

    assert project.ask("replay", agent()).final_response == "good"


@pytest.mark.parametrize(
    "ending", [fail, lambda: pytest.exit("stop")], ids=["failed", "interrupted"]
)
def test_a_test_that_does_not_pass_never_replaces_a_cassette(project, model, agent, ending):
    model.queue("good", "bad")
    project.ask("record", agent())

    with pytest.raises(AssertionError):
        project.run("record", asking(agent(), then=ending))

    assert len(model.requests) == 2
    assert project.ask("replay", agent()).final_response == "good"
    assert len(project.cassettes) == 1


@pytest.mark.parametrize(("mode", "kept"), [("record", 1), ("auto", 0)])
def test_a_failing_tests_first_recording_is_kept_only_on_request(project, model, agent, mode, kept):
    model.queue("bad")

    with pytest.raises(AssertionError, match="the test failed"):
        project.run(mode, asking(agent(), then=fail))

    assert len(project.cassettes) == kept


def test_a_failure_that_a_retry_overcame_is_not_recorded(project, model, agent):
    model.queue(Raw(503, headers={"retry-after": "0"}), "Hello")
    project.ask("record", agent())

    assert project.ask("replay", agent()).final_response == "Hello"
    assert len(project.recorded["runs"][0]["steps"]) == 1


def test_cassettes_are_beside_the_test_file_or_where_the_flag_says(project, model, agent):
    model.queue("beside", "elsewhere")
    flags = ["--aitest-cassettes=tapes"]
    project.ask("record", agent())
    project.ask("record", agent(), flags=flags)

    assert project.cassette.parent == project.path / "cassettes/test_it"
    assert (project.path / "tapes/test_it" / project.cassette.name).exists()
    assert project.ask("replay", agent()).final_response == "beside"
    assert project.ask("replay", agent(), flags=flags).final_response == "elsewhere"


def test_any_parameter_gives_a_short_legal_name_of_its_own(project, model, agent):
    words = ["a/b", "a:b", "A/B", "../../up", "x" * 300 + "1", "x" * 300 + "2", "日本", "中国"]
    model.queue(*words)

    @pytest.mark.parametrize("word", words)
    def test_it(aitest_run, word):
        assert aitest_run(agent(), "Say a word").final_response == word

    project.run("record", test_it)
    project.run("replay", test_it)

    names = {path.name.lower() for path in project.cassettes}
    assert len(names) == len(words)
    assert all(re.fullmatch(r"[a-z0-9_-]{1,100}\.json", name) for name in names)


@pytest.mark.parametrize(
    ("flags", "listed"), [([], True), (["-k", "kept"], False)], ids=["whole file", "selection"]
)
def test_unused_cassettes_are_listed_and_left_alone(project, model, agent, flags, listed):
    model.respond = lambda _: "Hello"
    kept, other, removed = (asking(agent()) for _ in range(3))
    kept.__name__, other.__name__, removed.__name__ = "test_kept", "test_other", "test_removed"
    project.run("record", kept, other, removed)

    project.run("replay", kept, other, flags=flags)

    unused = re.findall(r"cassettes/test_it/(\w+)-\w+\.json", project.output)
    assert unused == (["test_removed"] if listed else [])
    assert len(project.cassettes) == 3


def test_the_report_names_the_cassette_that_a_test_used(project, model, agent):
    model.queue("Hello")
    project.ask("record", agent())

    project.ask("replay", replace(agent(), name="renamed"), flags=["--aitest-json=report.json"])

    [test] = json.loads((project.path / "report.json").read_text())["tests"]
    assert project.path / test["cassette"] == project.cassette
