"""A write that fails names its file and the cause, and spoils nothing that was there.

A limit on the size of files stands in for a full disk, since it needs no privilege. As there, a
file can still be made, and a write ends part of the way.
"""

import errno
import os
from pathlib import Path

import pytest

from support import PATIENCE
from support.reports.project import PROGRAM

NO_ROOM = os.strerror(errno.EFBIG)

CONFTEST = """
    import resource

    def pytest_addoption(parser):
        parser.addoption("--room", type=int)

    def pytest_configure(config):
        if config.option.room is not None:
            # Python would keep half of a .pyc file.
            sys.dont_write_bytecode = True
            resource.setrlimit(resource.RLIMIT_FSIZE, (config.option.room,) * 2)
"""
PLAIN = 'def test_it(aitest_run): assert aitest_run(Agent(Script(["done"])), "Go")'


@pytest.fixture
def run(suite):
    """Runs pytest with its output in a pipe, which the limit does not reach."""
    suite.write(CONFTEST, "conftest.py")

    def run(*args):
        with suite.start(*args) as process:
            output = process.communicate(timeout=PATIENCE)[0].decode()
        assert "INTERNALERROR" not in output, output
        return process.returncode, output

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def says_no_room(output, name):
    return any(name in line and NO_ROOM in line for line in output.splitlines())


def test_reports_fail_the_run_and_the_earlier_ones_stay(suite, run):
    suite.write(PLAIN)
    kinds = ["json", "md", "html"]
    earlier = {suite.write("earlier", f"out/report.{kind}"): b"earlier" for kind in kinds}

    status, output = run("--room=50", *(f"--aitest-{kind}=out/report.{kind}" for kind in kinds))

    assert status == pytest.ExitCode.TESTS_FAILED
    assert [kind for kind in kinds if says_no_room(output, f"report.{kind}")] == kinds, output
    assert contents(suite.path / "out") == earlier


def test_the_program_names_a_full_device_and_writes_the_other_reports(suite):
    source = Path(__file__).parents[2] / "crates/aitest/tests/formats/report-1.json"
    (suite.path / "full.json").symlink_to("/dev/full")

    ran = suite.pytester.run(PROGRAM, "report", source, "--json=full.json", "--md=report.md")

    assert ran.ret == 1
    ran.stderr.fnmatch_lines([f"*cannot write full.json: {os.strerror(errno.ENOSPC)}*"])
    assert "agent tests" in (suite.path / "report.md").read_text()


def test_the_journal_says_what_it_lacks_and_keeps_its_other_lines(suite, run):
    suite.write(
        """
        @pytest.mark.parametrize("size", [1, 100_000, 2])
        def test_it(aitest_run, size):
            assert aitest_run(Agent(Script(["x" * size])), "Go")
        """
    )

    _, output = run("--room=50000")

    assert "3 passed" in output
    assert says_no_room(output, "the journal is not complete"), output
    assert suite.pytester.run(PROGRAM, "report", "--json=report.json").ret == 0
    assert list(suite.rows()) == ["test_it[1]", "test_it[2]"]


def test_a_journal_that_cannot_begin_displaces_no_earlier_one(suite, run):
    suite.write(PLAIN)
    suite.write("*\n", ".aitest/.gitignore")
    for number in range(10):
        suite.write(f"run {number}\n", f".aitest/journal-{number}.jsonl")
    earlier = contents(suite.path / ".aitest")

    _, output = run("--room=50")

    assert says_no_room(output, "journal"), output
    assert contents(suite.path / ".aitest") == earlier


def test_a_state_folder_made_on_a_full_disk_ignores_itself_once_there_is_room(suite, run):
    suite.write(PLAIN)

    assert says_no_room(run("--room=0", "--capture=sys")[1], ".aitest")
    run()

    assert (suite.path / ".aitest/.gitignore").read_text() == "*\n"


def test_a_recording_that_cannot_be_saved_fails_the_run_and_the_cassette_stays(suite, run, model):
    suite.write('def test_it(aitest_run): aitest_run(Agent(Provider("openai/gpt-5-mini")), "Go")')
    run("--aitest-mode=record")
    earlier = contents(suite.path / "cassettes")
    (cassette,) = earlier
    model.queue("x" * 100_000)

    status, output = run("--aitest-mode=record", "--room=50000")

    assert says_no_room(output, cassette.name), output
    assert contents(suite.path / "cassettes") == earlier
    assert status == pytest.ExitCode.TESTS_FAILED


def test_a_snapshot_that_cannot_be_updated_fails_its_test_and_stays(suite, run):
    source = """
        def note(text: str) -> None: ...

        def test_it(aitest_run):
            script = Script([*[call("note", text="word")] * {}, "done"])
            result = aitest_run(Agent(script, tools=[note], max_turns=100), "Go")
            expect(result).matches_snapshot()
    """
    suite.write(source.format(1))
    run("--aitest-update-snapshots")
    earlier = contents(suite.path / "snapshots")
    (snapshot,) = earlier
    suite.write(source.format(90))

    _, output = run("--aitest-update-snapshots", "--room=1000")

    assert "1 failed" in output
    assert says_no_room(output, snapshot.name), output
    assert contents(suite.path / "snapshots") == earlier


def test_a_workspace_that_cannot_be_filled_stops_the_run_before_the_model(suite, run):
    suite.write(
        f"""
        def test_it(aitest_run):
            script = Script(["one", "two"])
            aitest_run(Agent(script), "Go", files={{"small.txt": "kept"}})

            with pytest.raises(AITestError, match="large.txt.*workspace.*{NO_ROOM}"):
                aitest_run(Agent(script), "Go", files={{"large.txt": "x" * 100_000}})

            assert script.turns_consumed == 1
            assert aitest_run(Agent(script), "Go").file("small.txt") == "kept"
        """
    )

    status, output = run("--room=50000")

    assert status == pytest.ExitCode.OK, output
