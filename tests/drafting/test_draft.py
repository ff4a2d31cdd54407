"""`aitest draft` keeps only what it has verified, and writes nothing that it should not."""

import json
import re
import signal
import subprocess
import sys

import pytest

from mcp_servers.programs.puppet import described, text
from support import PATIENCE, eventually
from support.drafting import HERE, Model, Task, published
from support.mcp_servers.harness import StdioPuppet
from support.mcp_servers.http_puppet import HttpPuppet
from support.reports.project import PROGRAM
from support.rust_tests import compile_test
from support.vendors import Call, Hang, LightChat

BANK = ["--", "aitest", "serve", "bank"]
BALANCE = Call("get_balance", {"account": "savings"})
SOUND = Task("How much is in savings?", [BALANCE], ["3000"], title="Reads a balance")
ALL = Task("How much do I have in each account?", [Call("get_all_balances")], ["1500", "3000"])
MOVE = Call("transfer", {"from_account": "checking", "to_account": "savings", "amount": 200})
READ_ONLY = {"annotations": {"readOnlyHint": True}}


@pytest.fixture
def draft(project, serve):
    def run(tasks, *words, routes=None, status=0, out="tests"):
        run.model = Model(tasks, routes)
        run.mock = project.use(serve(LightChat(respond=run.model)))
        ran = project.aitest("draft", "--out", out, "--json", *words, status=status)
        return json.loads(ran.stdout) if ran.stdout else ran.stderr

    return run


def replay(project, *flags):
    return project.run("pytest", "tests", "--aitest-mode=replay", "--aitest-strict", *flags)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (Task("Use get_balance on savings.", [BALANCE], ["3000"]), "names a tool"),
        (
            Task("How much is in my account?", [Call("get_balance", {"account": "gold"})]),
            "needed value",
        ),
        (
            Task("How much is in gold?", [Call("get_balance", {"account": "gold"})]),
            "call that fails",
        ),
        (Task("Is there 3000 in savings?", [BALANCE], ["3000"]), "does nothing"),
        (Task("How much is in savings?", [Call("get_all_balances")], ["3000"]), "not the task"),
        (
            Task("How much is in savings?", [BALANCE, Call("get_all_balances")], ["3000"]),
            "is broken",
        ),
        (
            Task("How much is in savings?", [BALANCE], ["3000"], setup=[Call("deposit")]),
            "setup call",
        ),
        (Task("", [BALANCE], ["3000"]), "no usable prompt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_draft_is_dropped_after_one_repair(draft, project, bad, reason):
    drafted = draft({"get_balance": bad}, "--count=1", "--allow-writes", *BANK, status=1)

    assert reason in " ".join(drafted["dropped"])
    assert sum(reason in question for question in draft.model.questions) >= 1
    assert not (project.path / "tests").exists()


def test_a_repaired_draft_is_kept_and_counted(draft):
    named = Task("Use get_balance on savings.", [BALANCE], ["3000"])

    drafted = draft({"get_balance": [named, SOUND]}, "--count=1", *BANK)

    assert (drafted["drafted"], drafted["repaired"], drafted["dropped"]) == (1, 1, {})
    assert drafted["tests"][0]["name"] == "test_reads_a_balance"


def test_a_fact_that_any_tool_gives_is_no_check(draft, tmp_path):
    tools = [
        described("stock", **READ_ONLY),
        described("weather", description="Rain?", **READ_ONLY),
    ]
    puppet = StdioPuppet(
        tmp_path / "p", tools=tools, results={t["name"]: text("Acme") for t in tools}
    )
    task = Task("What is on the shelf?", [Call("stock")], ["Acme"])

    drafted = draft({"stock": task}, "--count=1", "--", *puppet.command, status=1)

    assert "passes with the wrong tool" in drafted["dropped"]


def test_a_write_that_nothing_reads_back_is_dropped(draft):
    tasks = {
        "get_balance": SOUND,
        "transfer": Task("Move $200 from checking to savings.", [MOVE], ["1300"]),
    }

    drafted = draft(tasks, "--count=2", "--allow-writes", *BANK)

    assert drafted["dropped"]["has no check that fails for an agent that does nothing"] == 1


def test_the_mix_and_another_right_route(draft, project):
    gold = Call("get_balance", {"account": "gold"})
    tasks = {
        "get_balance": SOUND,
        "get_all_balances": ALL,
        "transfer": Task(
            "Move $200 from checking to savings.", [MOVE], read_back=[Call("get_all_balances")]
        ),
        "recovery": Task("What is in gold, or else in savings?", [gold, BALANCE], ["3000"]),
        "no_tool": Task("What is money lent for a house called?", answer=["mortgage"]),
        "multi_step": Task(
            "Move all of checking into savings, and say what is then in savings.",
            [
                Call("get_balance", {"account": "checking"}),
                Call("transfer", MOVE.arguments | {"amount": "$1/balance"}),
            ],
            read_back=[BALANCE],
        ),
    }
    routes = {
        SOUND.prompt: [Call("get_all_balances")],
        tasks["multi_step"].prompt: [Call("transfer", MOVE.arguments | {"amount": 1500})],
    }

    drafted = draft(tasks, "--count=6", "--allow-writes", *BANK, routes=routes)

    assert {test["kind"] for test in drafted["tests"]} == {
        "one_step",
        "recovery",
        "no_tool",
        "multi_step",
    }
    assert drafted["pass_rate"] == 1
    assert drafted["not_covered"] == ["deposit", "withdraw", "get_transactions"]
    assert "6 passed" in replay(project).stdout


def test_what_the_model_fails_is_kept_as_a_known_failure(draft, project):
    routes = {SOUND.prompt: [Call("get_transactions")]}

    drafted = draft(
        {"get_balance": SOUND, "get_all_balances": ALL}, "--count=2", *BANK, routes=routes
    )

    failures = [test["known_failure"] for test in drafted["tests"]]
    assert failures == ["the model calls get_transactions in place of get_balance", None]
    assert drafted["next"][-1].endswith("-- pytest tests/test_bank.py")
    replayed = replay(project, "--aitest-json=report.json")
    assert (replayed.returncode, project.load()["summary"]["failed"]) == (0, 1)


def test_without_the_flag_only_sound_read_only_tools_run(draft, project, tmp_path):
    tools = [
        described("stock", **READ_ONLY),
        described("delete_all", **READ_ONLY),
        described("sell"),
    ]
    puppet = StdioPuppet(tmp_path / "p", tools=tools, results={"stock": text("41 pens")})
    task = Task("How many pens are left?", [Call("stock")], ["41"])
    routes = {task.prompt: [Call("delete_all"), Call("sell"), Call("stock")]}

    drafted = draft({"stock": task}, "--count=1", "--", *puppet.command, routes=routes)

    assert drafted["denied"] == ["delete_all", "sell"]
    assert "1 passed" in project.run("pytest", "tests").stdout
    assert {sent["params"]["name"] for sent in puppet.received("tools/call")} == {"stock"}


def test_hostile_text_stays_a_literal(draft, project, tmp_path):
    hostile = '"""\'); import os; os._exit(9) # {x} \\ \u202e é'
    schema = {"type": "object", "properties": {"class": {"type": "string"}}}
    tools = [described("look-up", inputSchema=schema, **READ_ONLY)]
    puppet = StdioPuppet(tmp_path / "p", tools=tools, results={"look-up": text(hostile)})
    task = Task(
        f"Say\n{hostile[::-1]} now", [Call("look-up", {"class": "now"})], [hostile], title=hostile
    )

    draft({"look-up": task}, "--count=1", "--", *puppet.command)

    assert "1 passed" in replay(project).stdout
    assert (
        project.run(
            sys.executable, "-m", "ruff", "format", "--check", "--isolated", "tests"
        ).returncode
        == 0
    )


def test_a_header_is_written_as_a_variable(draft, project, serve):
    tools = [described("stock", **READ_ONLY)]
    server = serve(HttpPuppet(tools=tools, results={"stock": text("41 pens")}))
    address = [
        "--url",
        f"{server.origin}/mcp?api_key=key-0123456789",
        "--header",
        "X-Tenant: acme-77",
    ]

    drafted = draft(
        {"stock": Task("How many pens?", [Call("stock")], ["41"])}, "--count=1", *address
    )

    written = "".join(project.text(file) for file in drafted["files"])
    assert '"X-Tenant": "${X_TENANT}"' in written
    assert not re.search("acme-77|key-0123456789", written)
    assert "API_KEY, X_TENANT" in drafted["next"][0]
    assert "1 passed" in replay(project).stdout
    assert "--allow-writes is refused" in draft({}, "--allow-writes", *address, status=2)


def test_a_server_with_nothing_to_call_or_that_does_not_start_gives_no_files(
    draft, project, tmp_path
):
    unmarked = StdioPuppet(tmp_path / "p", tools=["sell"]).command
    broken = [sys.executable, "-c", "raise SystemExit('the till ' + 'is locked')"]

    assert "no tool is soundly marked read-only: sell" in draft({}, "--", *unmarked, status=2)
    assert "the till is locked" in draft({}, "--", *broken, status=2)
    assert not (project.path / "tests").exists()
    assert draft.mock.requests == []


def test_it_overwrites_nothing_and_says_so_before_it_spends(draft, project):
    (project.path / "tests").mkdir()
    (project.path / "tests/test_bank.py").write_text("mine")

    assert "already has test_bank.py" in draft({}, *BANK, status=2)
    assert (project.text("tests/test_bank.py"), draft.mock.requests) == ("mine", [])


def test_at_its_limit_it_writes_what_it_has(draft, project):
    drafted = draft(
        {"get_balance": SOUND, "get_all_balances": ALL}, "--max-requests=5", *BANK, status=1
    )

    assert (len(draft.mock.requests), drafted["requests"]) == (5, 5)
    assert "--max-requests" in drafted["stopped"]
    assert "1 passed" in replay(project).stdout


def test_after_ctrl_c_it_writes_what_it_has(project, serve):
    model = Model({"get_balance": SOUND})
    mock = project.use(serve(LightChat(model, model, model, model, Hang())))
    command = [PROGRAM, "draft", "--out", "tests", *BANK]
    with subprocess.Popen(
        command, cwd=project.path, env=project.env, stdout=subprocess.PIPE, text=True
    ) as drafting:
        eventually(lambda: len(mock.requests) == 5)
        drafting.send_signal(signal.SIGINT)
        said, _ = drafting.communicate(timeout=PATIENCE)

    assert "Stopped early: it was interrupted" in said
    assert "1 passed" in replay(project).stdout


def test_a_suite_in_rust_compiles_and_replays(draft, project, node_bin):
    for path, content in published.FILES.items():
        (project.path / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (project.path / "files" / path).write_text(content)
    tasks = {name: published.FILESYSTEM[name] for name in ("read_file", "write_file", "move_file")}
    server = ["--files=files", "--", node_bin / "mcp-server-filesystem", HERE]
    routes = {tasks["write_file"].prompt: []}

    writing = draft(tasks, "--lang=rust", "--count=6", "--allow-writes", *server, routes=routes)
    built = compile_test(project.path, writing["files"][0])
    assert "3 passed" in project.run(built, AITEST_MODE="replay", AITEST_STRICT="1").stdout
    assert "1 known failure" in project.aitest("report").stdout

    reading = draft(tasks, "--lang=rust", "--count=1", "--", *server[2:-1], "files", out="reading")
    built = compile_test(project.path, reading["files"][0])
    assert "1 passed" in project.run(built, AITEST_MODE="replay", AITEST_STRICT="1").stdout
