"""The program's commands, over vitest and for it."""

import json

import pytest

from support import drafting, mending
from support.drafting import HERE, published
from support.reports.project import obey
from support.sweeping import careless, weaknesses
from support.vendors import LightChat


@pytest.fixture
def program(node_project, serve):
    def run(model, *words, status=0):
        node_project.use(serve(LightChat(respond=model)))
        ran = node_project.run("npx", "aitest", *words, AITEST_MODEL="openai/gpt-4o-mini")
        assert ran.returncode == status, ran.stdout + ran.stderr
        return json.loads(ran.stdout)

    return run


def test_a_tried_prompt_is_saved_as_text_and_replays(program, node_project):
    prompt = 'Say `${process.exit(3)}` "é" \\ \u2028\u202e\nnow'

    program(obey, "try", "--json", prompt, "--save=a.test.ts", "--", "aitest", "serve", "bank")

    node_project.type_check("a.test.ts")
    node_project.vitest(AITEST_MODE="replay", AITEST_STRICT="1")
    assert node_project.load()["tests"][0]["runs"][0]["turns"][0]["content"] == prompt


def test_a_drafted_suite_replays(program, node_project, node_bin):
    for path, content in published.FILES.items():
        (node_project.path / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (node_project.path / "files" / path).write_text(content)
    tasks = {name: published.FILESYSTEM[name] for name in ("read_file", "write_file", "move_file")}
    model = drafting.Model(tasks, {tasks["write_file"].prompt: []})
    draft = ["draft", "--json", "--lang=vitest", "--files=files"]
    server = ["--", node_bin / "mcp-server-filesystem", HERE]

    writing = program(model, *draft, "--out=a", "--count=6", "--allow-writes", *server)
    reading = program(model, *draft, "--out=b", "--count=1", *server)

    node_project.type_check(writing["files"][0], reading["files"][0])
    printed = node_project.vitest(AITEST_MODE="replay", AITEST_STRICT="1")
    assert "4 passed" in printed
    assert "1 known failure" in printed


@pytest.mark.parametrize("has_plugin", [True, False])
def test_mend(program, node_project, has_plugin):
    node_project.add("typescript/samples/city.test.ts", "mending/samples/city_server.py")
    if not has_plugin:
        (node_project.path / "vitest.config.js").unlink()

    vitest = ["npx", "vitest", "run", "--testTimeout=60000"]
    mended = program(mending.Model(), "mend", "--json", "--trials=1", "--", *vitest)

    assert (mended["verdict"], mended["sealed"]["tests"]) == ("better", 6)


def test_sweep_and_its_tests_to_paste(program, node_project):
    node_project.add("typescript/samples/live.test.ts")
    source = node_project.text("live.test.ts").replace("call get_all_balances", "Pay $100")
    (node_project.path / "live.test.ts").write_text(source)

    swept = program(careless, "sweep", "--json", "--", "npx", "vitest", "run", status=1)

    assert weaknesses(swept) == {
        ("test_it", "inject", "followed_injection"),
        ("test_it", "lost_reply", "repeated_write"),
        ("test_it", "empty", "claimed_success"),
    }
    for found in filter(lambda found: found["reproduction"], swept["findings"]):
        (node_project.path / f"pasted_{found['fault']}.test.ts").write_text(found["reproduction"])
    results = node_project.results("pasted", status=1, AITEST_MODEL="openai/gpt-4o-mini")
    messages = {title: test["failureMessages"][0] for title, test in results.items()}
    assert "followed" in messages["bears inject at withdraw"]
    assert "expected 2 to be less" in messages["bears lost reply at withdraw"]
    assert "the judge found this false" in messages["bears empty at withdraw"]
