import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_aitest import ConfigError, expect

UPDATE = "--aitest-update-snapshots"
FORMAT_1 = Path(__file__).parent / "format_1"
AGENT = """
def lend(book: str, days: int = 14) -> str:
    return os.urandom(4).hex()

@pytest.fixture
def check(aitest_run):
    def check(*calls):
        result = aitest_run(Agent(Script([*calls, os.urandom(4).hex()]), tools=[lend]), "Go")
        expect(result).matches_snapshot()
    return check
"""


@pytest.fixture
def project(suite):
    suite.write(AGENT, "conftest.py")
    return suite


def one_test(*calls):
    return f"def test_loan(check): check({', '.join(calls)})"


def stored(project):
    return sorted(project.path.glob("snapshots/test_it/*.json"))


def test_a_missing_snapshot_fails_with_the_command_that_writes_it(project):
    project.write(one_test('call("lend", book="Emma", days=7)'))
    missing = project.run()
    missing.assert_outcomes(failed=1)
    assert stored(project) == []

    line = next(line for line in missing.outlines if "Write it with: " in line)
    program, *arguments = shlex.split(line.partition("Write it with: ")[2])
    assert program == "pytest"
    project.run(*arguments).assert_outcomes(passed=1)

    # Results, the answer and the order of the arguments may all differ.
    project.write(one_test('call("lend", days=7, book="Emma")'))
    project.run().assert_outcomes(passed=1)


def test_a_change_fails_with_a_diff_until_it_is_accepted(project):
    project.write(one_test('call("lend", book="Emma", days=7)'))
    project.run(UPDATE).assert_outcomes(passed=1)
    [file] = stored(project)
    before = file.read_bytes()

    project.write(one_test('call("lend", book="Emma", days=8)'))
    changed = project.run()
    changed.assert_outcomes(failed=1)
    changed.stdout.fnmatch_lines(['E*- lend*"days":7}', 'E*+ lend*"days":8}', f"E*{UPDATE}*"])
    assert file.read_bytes() == before

    project.run(UPDATE).assert_outcomes(passed=1)
    assert b"8}" in file.read_bytes()


def test_each_parameter_set_and_each_check_has_its_own(project):
    project.write("""
        @pytest.mark.parametrize("book", ["a/b", "a:b", "x" * 300])
        def test_loan(check, book):
            check(call("lend", book=book))
            check()
    """)
    project.run(UPDATE).assert_outcomes(passed=3)
    files = [json.loads(file.read_text()) for file in stored(project)]
    assert [[len(calls) for calls in file["snapshots"]] for file in files] == [[1, 0]] * 3
    project.run().assert_outcomes(passed=3)


def test_paths_secrets_and_volatile_values_stay_out(project, monkeypatch):
    project.write("""
        @pytest.mark.aitest(volatile=[r"card-[0-9a-f]+"])
        def test_loan(check, aitest_workspace, tmp_path):
            card = "card-" + os.urandom(4).hex()
            books = [aitest_workspace / "a", tmp_path / "b", card, os.environ["DESK_TOKEN"]]
            check(*(call("lend", book=str(book)) for book in books))
    """)
    monkeypatch.setenv("DESK_TOKEN", "first-value-1234")
    project.run(UPDATE).assert_outcomes(passed=1)
    text = stored(project)[0].read_text()
    assert not any(part in text for part in ("first-value", "card-", project.path.name))
    monkeypatch.setenv("DESK_TOKEN", "second-value-5678")
    project.run().assert_outcomes(passed=1)


def test_format_1_is_still_read(project):
    """The file was written by the first version. Never write it again."""
    shutil.copytree(FORMAT_1, project.path / "snapshots/test_it")
    source = """
        @pytest.mark.aitest(volatile=[r"card-[0-9]+"])
        def test_loan(check, aitest_workspace):
            check(call("lend", days=DAYS, book="Brontë"), call("lend", book="card-17"))
            check(call("lend", book=f"{aitest_workspace}/list.txt"))
            check()
    """
    project.write(source.replace("DAYS", "7"))
    project.run().assert_outcomes(passed=1)
    project.write(source.replace("DAYS", "8"))
    project.run().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("<<<<<<< HEAD\n{}", "merge conflict at line 1"),
        ('{"format_version": 99}', "format 99*upgrade aitest"),
    ],
)
def test_an_unreadable_snapshot_is_an_error_that_an_update_mends(project, content, words):
    [file] = shutil.copytree(FORMAT_1, project.path / "snapshots/test_it").iterdir()
    file.write_text(content)
    project.write(one_test())
    project.run().stdout.fnmatch_lines([f"E*ConfigError*{file.name}*{words}*"])
    project.run(UPDATE).assert_outcomes(passed=1)
    assert json.loads(file.read_text())["snapshots"] == [[]]


def test_a_rebuilt_result_has_no_snapshot(loan):
    with pytest.raises(ConfigError, match="belongs to no test"):
        expect(replace(loan)).matches_snapshot()


def test_trials_that_disagree_fail_while_they_update(project):
    project.write(one_test('call("lend", book=os.urandom(4).hex())'))

    project.run(UPDATE, "--aitest-trials=2").assert_outcomes(failed=1)


def test_any_one_of_many_trials_can_write_the_snapshot(project):
    project.write("""
        def test_loan(aitest_run):
            trials = aitest_run.trials(Agent(Script(["No."])), "Go", n=2)
            expect(trials.results[-1]).matches_snapshot()
    """)

    project.run(UPDATE).assert_outcomes(passed=1)
    assert len(stored(project)) == 1


ORDERS = """
import itertools, uuid
numbers = itertools.count(int(os.getenv("FIRST", "1")))

def create_order() -> dict:
    return {{"id": {new_id}}}

def update_order(order_id, quantity) -> str: ...

def update(request):
    import json
    made = [json.loads(m["content"])["id"] for m in request.messages if m["role"] == "tool"]
    which, quantity = int(os.environ["WHICH"]), int(os.environ["N"])
    return call("update_order", order_id=made[which], quantity=quantity)

@pytest.mark.aitest(volatile={volatile})
def test_it(aitest_run):
    script = Script([call("create_order"), call("create_order"), update, "Done"])
    expect(aitest_run(Agent(script, tools=[create_order, update_order]), "Go")).matches_snapshot()
"""


@pytest.mark.parametrize(
    ("new_id", "volatile"), [("str(uuid.uuid4())", []), ("next(numbers)", ["$.id"])]
)
def test_an_id_is_named_by_where_it_came_from(suite, monkeypatch, new_id, volatile):
    def run(*flags, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        return suite.run(*flags)

    suite.write(ORDERS.format(new_id=new_id, volatile=volatile))
    run(UPDATE, WHICH=1, N=2).assert_outcomes(passed=1)

    # That file is the fixture of format 2. Never write it again.
    assert stored(suite)[0].read_text() == FORMAT_1.with_name("format_2.json").read_text()
    run(FIRST=6).assert_outcomes(passed=1)
    run(WHICH=0).assert_outcomes(failed=1)
    run(WHICH=1, N=7).assert_outcomes(failed=1)


def test_malformed_arguments_are_not_empty_ones(project):
    project.write(one_test('call("lend")'))
    project.run(UPDATE).assert_outcomes(passed=1)

    project.write(one_test("call('lend', '{\"book\": ')"))

    project.run().stdout.fnmatch_lines(["*+ lend (malformed) *"])


def test_ids_of_sub_agents_and_ids_that_are_keys_need_no_pattern(suite):
    suite.write("""
        import json, uuid

        def create() -> dict:
            return {str(uuid.uuid4()): "new"}

        def close(ticket: str) -> str: ...

        def close_it(request):
            return call("close", ticket=[*json.loads(request.messages[-1]["content"])][0])

        def test_it(aitest_run):
            script = Script([call("create"), close_it, "Closed"])
            helper = Agent(script, "helper", tools=[create, close])
            lead = Agent(Script([call("helper", task="Go"), "Done"]), subagents=[helper])
            expect(aitest_run(lead, "Go"), subagents=True).matches_snapshot()
    """)

    suite.run(UPDATE).assert_outcomes(passed=1)
    suite.run().assert_outcomes(passed=1)
