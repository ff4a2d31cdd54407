"""The rows of docs/reference/limits.md that the tests of their own feature do not reach."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from pytest_aitest import (
    Agent,
    AITestError,
    ConfigError,
    LLMScore,
    Provider,
    ScoringDimension,
    Script,
    ServerStartError,
    SkillError,
    call,
    expect,
    load_prompt,
    load_skill,
)
from support.mcp_servers.harness import Player, StdioPuppet
from support.migrate.workshop import MODEL, Workshop, session, step, suite_of
from support.reports.project import PROGRAM
from support.vendors import Call, Raw

KIB, MIB, GIB = 2**10, 2**20, 2**30
LIVE = Provider("openai/gpt-5-mini", max_retries=0)
SKILL = "---\nname: baking\ndescription: Bakes\n---\nKnead."


@pytest.fixture
def play(aitest_run):
    return Player(aitest_run)


@pytest.fixture
def puppet(tmp_path):
    return lambda **behaviour: StdioPuppet(tmp_path / "puppet", **behaviour).server()


@pytest.fixture
def skill(tmp_path):
    folder = tmp_path / "baking"
    (folder / "references").mkdir(parents=True)
    (folder / "SKILL.md").write_text(SKILL)
    return folder


def resize(path: Path, size: int) -> Path:
    """The file is sparse, and takes no room."""
    path.touch()
    os.truncate(path, size)
    return path


def note(text: str) -> str:
    return text


def test_a_providers_reply(aitest_run, model):
    model.queue(Raw(200, b" " * (32 * MIB + 1)))

    result = aitest_run(Agent(LIVE), "Hi")

    assert result.stop_reason == "model_error"
    assert "limit of 32 MiB" in result.error


def test_the_arguments_of_a_call(aitest_run, model):
    def of_size(size):
        return Call("note", '{"text": "hi"}'.rjust(size))

    model.queue([of_size(MIB), of_size(MIB + 1)])

    within, past = aitest_run(Agent(LIVE, tools=[note]), "Hi").all_tool_calls

    assert within.result == "hi"
    assert (past.error_code, past.executed) == ("invalid_arguments", False)
    assert "limit of 1 MiB" in past.error


def test_the_nesting_of_json_fails_a_call_and_never_the_record(suite, puppet, model):
    def nested(levels):
        return '{"deep":' + "[" * (levels - 1) + "]" * (levels - 1) + "}"

    def asking_for(levels):
        result = f'{{"content":[],"structuredContent":{nested(levels)}}}'
        return Call("raw", {"frame": f'{{"jsonrpc":"2.0","id":$ID,"result":{result}}}'})

    # Those between are shallow enough to read, and too deep to store inside a record.
    depths = [90, 115, 120, 125, 200]
    model.queue([*map(asking_for, depths), *(Call("echo", nested(levels)) for levels in depths)])
    suite.write(
        f"""
        def test_it(aitest_run):
            server = MCPServer({puppet().command!r})
            result = aitest_run(Agent(Provider("openai/gpt-5-mini"), mcp_servers=[server]), "Go")
            codes = [made.error_code for made in result.all_tool_calls]
            assert (codes[0], codes[4]) == (None, "tool_error")
            assert (codes[5], codes[9]) == (None, "invalid_arguments")
        """
    )

    ran = suite.run("--aitest-json=first.json")

    ran.assert_outcomes(passed=1)
    assert ran.ret == pytest.ExitCode.OK
    assert suite.pytester.run(PROGRAM, "report", "first.json", "--json=report.json").ret == 0
    assert list(suite.rows()) == ["test_it"]


def test_the_nesting_of_a_functions_result(aitest_run):
    def deep() -> list:
        return json.loads("[" * 200 + "]" * 200)

    with pytest.raises(ConfigError, match="nested too deeply"):
        aitest_run(Agent(Script([call("deep"), "ok"]), tools=[deep]), "Go")


def test_the_pages_of_a_tool_list(play, puppet):
    def server(count):
        pages = {str(n): {"tools": [], "nextCursor": str(n + 1)} for n in range(1, count)}
        return puppet(pages=pages | {"start": pages["1"], str(count): {"tools": ["last"]}})

    assert [tool.name for tool in play(server(1000)).available_tools] == ["last"]
    with pytest.raises(ServerStartError, match=r"1,?000"):
        play(server(1001))


def test_the_lines_of_a_servers_stderr(play, puppet):
    words = "\n".join(f"line {n} {'x' * 500}" for n in range(16))

    quoted = play.one(puppet(), call("exit", status=1, last_words=words)).error.splitlines()[2:]

    assert quoted == [f"  {line[:400]}" for line in words.splitlines()[1:]]


def test_the_bytes_of_a_servers_stderr(play, puppet):
    words = "early\n" + "x" * 64 * KIB

    error = play.one(puppet(), call("exit", status=1, last_words=words)).error

    assert error.splitlines()[2:] == ["  " + "x" * 400]


def test_the_notes_about_a_server(play, puppet):
    assert len(play(puppet(tools=[{"name": f"bare{n}"} for n in range(101)])).notes) == 100


def test_the_schema_errors_of_a_call(play, puppet):
    fields = {f"field{n}": {"type": "integer"} for n in range(11)}
    tool = {"name": "form", "inputSchema": {"type": "object", "properties": fields}}

    made = play.one(puppet(tools=[tool]), call("form", dict.fromkeys(fields, "text")))

    assert len(made.schema_errors) == 10


def test_a_skill_file(skill):
    (skill / "SKILL.md").write_text(SKILL.ljust(MIB))
    assert load_skill(skill).name == "baking"

    resize(skill / "SKILL.md", MIB + 1)
    with pytest.raises(SkillError, match=r"SKILL\.md.*limit of 1 MiB"):
        load_skill(skill)


def test_the_references_of_a_skill(skill):
    for number in range(1000):
        (skill / f"references/{number}.md").write_text("A note")
    assert len(load_skill(skill).references) == 1000

    (skill / "references/more.md").write_text("A note")
    with pytest.raises(SkillError, match=r"limit of 1,?000 files"):
        load_skill(skill)


def test_a_price_file(suite, model):
    suite.write('def test_it(aitest_run): aitest_run(Agent(Provider("openai/house")), "Hi")')
    resize(suite.path / "pricing.toml", MIB + 1)

    suite.run().stdout.fnmatch_lines(["E *ConfigError: *pricing.toml*limit of 1 MiB*"])


def test_a_random_value(aitest_run):
    def drawn(length):
        prompt = f"{{{{randomValue length={length}}}}}"
        return aitest_run(Agent(Script(["ok"])), prompt, variables={}).messages[0].content

    assert len(drawn(10_000)) == 10_000
    with pytest.raises(ConfigError, match=r"1 to 10,?000"):
        drawn(10_001)


@pytest.mark.parametrize(("levels", "refused"), [(16, False), (17, True)])
def test_the_levels_of_a_migrated_variable(tmp_path, model, levels, refused):
    variables = {f"v{n}": f"{{{{v{n + 1}}}}}" for n in range(1, levels)} | {f"v{levels}": "gpt-4o"}
    providers = [MODEL | {"model": "{{v1}}"}]
    suite = suite_of(session("s", step("t", "Hi")), providers=providers, variables=variables)

    assert ("expand too far" in Workshop(tmp_path, model).migrate(suite)) == refused


def test_the_content_of_a_workspace(aitest_run, aitest_workspace):
    for number in range(8):
        resize(aitest_workspace / f"{number}.bin", 8 * MIB)

    result = aitest_run(Agent(Script(["ok"])), "Go", files={"last.txt": "x"})

    assert len(result.file("7.bin")) == 8 * MIB
    with pytest.raises(AITestError, match=r"last\.txt was not kept.*limit of 64 MiB"):
        result.file("last.txt")


def test_an_image_for_a_judge(llm_assert_image, model):
    with pytest.raises(ConfigError, match="limit of 20 MiB"):
        llm_assert_image(b"\x89PNG\r\n\x1a\n".ljust(20 * MIB + 1), "Is a map")
    assert model.requests == []


def test_the_top_of_a_score():
    def scored(top):
        rubric = [ScoringDimension("wit", "Is witty", max_score=top)]
        return LLMScore(Script([json.dumps({"reasoning": "Dry.", "scores": {"wit": 1}})]))(
            "Hi", rubric
        )

    assert scored(100).max_total == 100
    with pytest.raises(ConfigError, match="1 to 100"):
        scored(101)


def test_the_number_of_trials(aitest_run):
    with pytest.raises(ConfigError, match="10,000"):
        aitest_run.trials(Agent(Script(["ok"])), "Go", n=10_001)


async def test_the_trials_that_run_at_once_by_default(aitest_run):
    full, inside, counts = asyncio.Event(), [], []

    async def enter() -> None:
        inside.append(None)
        counts.append(len(inside))
        if len(inside) == 128:
            # Time for one more to come in, if it could.
            await asyncio.sleep(0.3)
            full.set()
        await full.wait()
        inside.pop()

    agent = Agent(Script([call("enter"), "ok"]), tools=[enter])

    trials = await aitest_run.trials(agent, "Go", n=130)

    assert (trials.passed, max(counts)) == (130, 128)


def test_the_texts_of_a_transcript(aitest_run):
    def answer(text: str) -> str:
        return "R" * 1000

    script = Script([call("answer", text="A" * 1000), "ok"])
    result = aitest_run(Agent(script, tools=[answer]), "U" * 1000)

    with pytest.raises(AssertionError) as failure:
        expect(result).stopped("timeout")

    shown = str(failure.value)
    assert ["U" * 600 + "…" in shown, "U" * 601 in shown] == [True, False]
    assert ["R" * 200 + "…" in shown, "R" * 201 in shown] == [True, False]
    assert ["A" * 110 in shown, "A" * 121 in shown] == [True, False]


def test_a_cassette_and_a_snapshot(suite, model):
    suite.write(
        """
        def test_cassette(aitest_run):
            aitest_run(Agent(Provider("openai/gpt-5-mini")), "Hi")

        def test_snapshot(aitest_run):
            expect(aitest_run(Agent(Script(["ok"])), "Hi")).matches_snapshot()
        """
    )
    suite.run("--aitest-mode=record", "--aitest-update-snapshots").assert_outcomes(passed=2)
    for stored in suite.path.glob("*/test_it/*.json"):
        resize(stored, GIB + 1)

    ran = suite.run("--aitest-mode=replay")

    ran.assert_outcomes(failed=2)
    ran.stdout.fnmatch_lines([f"E *{kind}s/*limit of 1*iB*" for kind in ("cassette", "snapshot")])


@pytest.mark.parametrize("name", ["report.json", "journal.jsonl"])
def test_a_report_and_a_journal(suite, name):
    ran = suite.pytester.run(PROGRAM, "report", resize(suite.path / name, GIB + 1))

    assert ran.ret == 2
    ran.stderr.fnmatch_lines([f"*{name} is larger than the limit of 1*iB*"])


def test_the_number_of_journals(suite):
    suite.write('def test_it(aitest_run): assert aitest_run(Agent(Script(["done"])), "Go")')
    earlier = [suite.write("", f".aitest/journal-{number}.jsonl") for number in range(10)]
    for age, journal in enumerate(earlier):
        os.utime(journal, (0, 1000 - age))

    suite.run().assert_outcomes(passed=1)

    assert [journal.exists() for journal in earlier] == [True] * 9 + [False]
    assert len(list(suite.path.glob(".aitest/journal-*"))) == 10


@pytest.mark.parametrize(
    "template",
    [
        "{{#if a}}" * 6000 + "x" + "{{/if}}" * 6000,
        "{{~#with this}}" * 6000 + "x" + "{{/with}}" * 6000,
        "{{#if b}}" + "{{else if b}}" * 6000 + "{{/if}}",
        "{{#if " + "(not " * 6000 + "a" + ")" * 6000 + "}}x{{/if}}",
        "{{#if " + "[" * 6000 + "]" * 6000 + "}}x{{/if}}",
        '{{#*inline "again"}}{{> again}}{{/inline}}{{> again}}',
        '{{#*inline "p"}} \\{{/x}}{{> p}}{{/inline}}{{> p}}',
        '{{#*inline "p"}}{{! " }}{{> p}}{{! " }}{{/inline}}{{> p}}',
        "{{#if b}}" + "{{elseif b}}" * 2000 + "{{/if}}",
        '{{! " }}' + "{{#if a}}" * 2000 + "x" + "{{/if}}" * 2000 + '{{! " }}',
        "{{#if a}} \\{{/if}}" * 1500 + "x" + "{{/if}}" * 1500,
        "{{#if a}}{{!-- }} {{/if}} --}}" * 1000 + "x" + "{{/if}}" * 1000,
        "{{#if a}}{{{{raw}}}}{{/if}}{{{{/raw}}}}" * 1000 + "x" + "{{/if}}" * 1000,
        "{{eq '}}' " + "(not " * 6000 + "a" + ")" * 6000 + "}}",
        "{{a}}\n" * 5001,
        "{{#each [1,2,3,4,5,6,7,8,9,0]}}" * 9 + "x" * 10_000 + "{{/each}}" * 9,
    ],
    ids=lambda template: template[:40],
)
def test_the_size_of_a_template(aitest_run, template):
    agent, variables = Agent(Script(["Hi"])), {"a": True, "b": False}

    with pytest.raises(ConfigError, match="simplify its template"):
        aitest_run(agent, template, variables=variables)

    deepest = "{{#if a}}" * 32 + "x" + "{{/if}}" * 32
    assert aitest_run(agent, deepest * 2, variables=variables).turns[0].content == "xx"


@pytest.mark.parametrize(
    ("template", "sent"),
    [
        (" \\{{#if x}}" * 33, " {{#if x}}" * 33),
        ("{{{{raw}}}}" + "{{#if x}}" * 33 + "{{{{/raw}}}}", "{{#if x}}" * 33),
        ("{{! " + "1( " * 33 + "}}hi", "hi"),
    ],
    ids=["escape", "raw", "comment"],
)
def test_text_that_only_looks_like_nesting(aitest_run, template, sent):
    assert aitest_run(Agent(Script(["Hi"])), template, variables={}).turns[0].content == sent


def with_definitions(definitions):
    schema = {"type": "object", "properties": {"x": {"$ref": "#/$defs/0"}}, "$defs": definitions}
    return {"name": "echo", "description": "Echoes.", "inputSchema": schema}


def test_a_wrong_value_deep_in_a_recursive_union(play, puppet):
    def node(op):
        return {"type": "object", "properties": {"arg": {"$ref": "#/$defs/0"}, "op": {"const": op}}}

    server = puppet(tools=[with_definitions({"0": {"anyOf": [node(op) for op in "abc"]}})])
    tree = 1
    for _ in range(14):
        tree = {"arg": tree, "op": "c"}

    deep, shallow = play(server, call("echo", x=tree), call("echo", x={"arg": 1})).all_tool_calls

    assert "nested too deeply to say where" in deep.schema_errors[0]
    assert shallow.schema_errors[0].startswith("x: ")


def test_the_references_of_a_schema(play, puppet):
    chain = {str(n): {"$ref": f"#/$defs/{n + 1}"} for n in range(20_000)} | {"20000": {}}

    result = play(puppet(tools=[with_definitions(chain)]), call("echo", x=1))

    assert "past the limit of 2000 times" in result.notes[0]


def test_the_nesting_of_an_expected_value(aitest_run):
    result = aitest_run(Agent(Script([call("note", text="a"), "Hi"]), tools=[note]), "Hi")
    endless = []
    endless.append(endless)

    with pytest.raises(ConfigError, match="nested too deeply"):
        expect(result).called("note", text=endless)


@pytest.mark.parametrize(
    ("text", "problem"),
    [("[" * 100 + "]" * 100, "limit of 64 levels"), ("&a [*a]", "within its own anchor")],
    ids=["levels", "alias"],
)
def test_the_nesting_of_yaml(tmp_path, text, problem):
    (tmp_path / "p.yaml").write_text(f"prompt: Hi\nmetadata: {{a: {text}}}\n")

    with pytest.raises(ConfigError, match=problem):
        load_prompt(tmp_path / "p.yaml")


def test_many_runs_at_once_outgrow_a_low_limit_on_open_files(suite):
    suite.write(
        """
        import asyncio
        import resource

        async def test_it(aitest_run):
            hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
            runs = [aitest_run(Agent(Script(["Hello"])), "Hi") for _ in range(300)]
            assert all(result.success for result in await asyncio.gather(*runs))
        """
    )

    suite.run().assert_outcomes(passed=1)
