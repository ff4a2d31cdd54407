"""What was paid for outlasts a kill, is not taken for a whole run, and takes room in proportion."""

import os
import signal

import pytest

from support import PATIENCE
from support.processes import is_running
from support.vendors import LightChat
from support.waiting import eventually

WAITS = """
    import itertools, pathlib, time

    turns = itertools.count(1)

    def stall():
        pathlib.Path("waiting").touch()
        time.sleep(600)

    def answer(request):
        return "Hi" if next(turns) < {stalls_at} else stall()

    agent = Agent(Script(answer))

    def test_first(aitest_run):
        assert aitest_run(agent, "Hi")

    {marker}
    def test_second(aitest_run):
        {body}
"""


@pytest.fixture
def stalled(suite):
    """Starts a suite, and returns its process once its second test has stalled."""
    started = []

    def start(*flags, stalls_at=2, marker="", body="assert aitest_run(agent, 'Hi')"):
        suite.write(WAITS.format(stalls_at=stalls_at, marker=marker, body=body), "test_long.py")
        started.append(suite.start("test_long.py", *flags))
        eventually((suite.path / "waiting").exists)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(
    "repeated",
    [
        {"marker": "@pytest.mark.aitest(trials=20)"},
        {"body": "aitest_run.trials(agent, 'Hi', n=20, concurrency=1).require(1)"},
    ],
    ids=["test", "run"],
)
def test_a_kill_in_the_last_trial_keeps_the_others(suite, stalled, repeated):
    process = stalled(stalls_at=21, **repeated)
    process.kill()
    process.wait()

    assert suite.aitest("report", "--json=report.json", "--min-pass-rate=50").ret == 1
    second = suite.rows()["test_second"]
    assert (second["outcome"], second["samples"]["passed"]) == ("interrupted", 19)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_end_writes_the_reports_and_keeps_its_exit_status(suite, stalled, number):
    process = stalled("--aitest-json=report.json")
    process.send_signal(number)

    assert process.wait(PATIENCE) == -number
    assert [row["outcome"] for row in suite.rows().values()] == ["passed", "interrupted"]


@pytest.mark.parametrize("stalls_at", [1, 2])
def test_what_a_killed_run_leaves_meets_no_threshold(suite, stalled, stalls_at):
    suite.write("def test_it(aitest_run): assert aitest_run(Agent(Script(['Hi'])), 'Hi')")
    suite.run("test_it.py", "--aitest-json=report.json")
    inputs = [[], ["report.json"]]
    assert [suite.aitest("report", *given, "--min-pass-rate=0").ret for given in inputs] == [0, 0]

    process = stalled("--aitest-json=report.json", stalls_at=stalls_at)
    process.kill()
    process.wait()

    for given in inputs:
        ran = suite.aitest("report", *given, "--min-pass-rate=0")
        assert (ran.ret, "stopped before all of its tests" in ran.stderr.str()) == (1, True)
    assert list(suite.rows()) == ["test_it"]


def test_later_runs_leave_the_journal_of_one_that_is_still_running(suite, stalled):
    stalled()
    [running] = (suite.path / ".aitest").glob("journal-*")
    for number in range(10):
        suite.write("{}\n", f".aitest/journal-later-{number}.jsonl")
    suite.write("def test_it(aitest_run): assert aitest_run(Agent(Script(['Hi'])), 'Hi')")

    suite.run("test_it.py")

    assert "test_first" in running.read_text()
    assert not (suite.path / ".aitest/journal-later-0.jsonl").exists()


def test_a_forked_helper_keeps_no_server_alive_after_a_kill(suite):
    suite.write("""
        import pathlib, time

        def test_it(aitest_run):
            script = f"echo $$ > server; exec {' '.join(KV)}"
            aitest_run.call(MCPServer(["sh", "-c", script]), "list_keys")
            if (helper := os.fork()) != 0:
                pathlib.Path("helper").write_text(f"{helper}\\n")
            time.sleep(600)
    """)
    process = suite.start()
    helper = suite.path / "helper"
    eventually(lambda: helper.exists() and helper.read_text().endswith("\n"))
    try:
        process.kill()

        eventually(lambda: not is_running(int((suite.path / "server").read_text())))
    finally:
        os.kill(int(helper.read_text()), signal.SIGKILL)
        process.communicate()


TALKS = {
    "conversation": """
        def test_it(aitest_run):
            chat = aitest_run.conversation(agent)
            for turn in range(TURNS):
                chat.turn(f"{turn} " + "a" * 10_000)
            assert len(chat.results[-1].messages) == 2 * TURNS
    """,
    "messages": """
        def test_it(aitest_run):
            messages = []
            for turn in range(TURNS):
                messages = aitest_run(agent, f"{turn} " + "a" * 10_000, messages=messages).messages
    """,
    "session": """
        @pytest.mark.session("talk")
        class TestTalk:
            pass

        for turn in range(TURNS):
            def talk(self, aitest_run):
                assert aitest_run(agent, "a" * 10_000)

            setattr(TestTalk, f"test_{turn}", talk)
    """,
}


@pytest.mark.parametrize("kind", TALKS)
def test_ten_times_the_turns_take_at_most_twelve_times_the_bytes(suite, serve, monkeypatch, kind):
    model = serve(LightChat(respond=lambda _: "Fine"))
    provider = f"Provider('openai/gpt-6.1', api_base={model.base_url!r}, api_key={model.api_key!r})"
    head = f"\n        TURNS, agent = int(os.environ['TURNS']), Agent({provider})\n"
    suite.write(head + TALKS[kind])
    reports = ["--aitest-json=a.json", "--aitest-html=a.html", "--aitest-save-conversations=always"]
    sizes = []
    for turns in (8, 80):
        monkeypatch.setenv("TURNS", str(turns))
        assert suite.run("--aitest-mode=record", *reports).ret == 0
        places = ["a.json", "a.html", "cassettes/*/*", ".aitest/journal-*", ".aitest/conv*/*"]
        files = [list(suite.path.glob(place)) for place in places]
        sizes.append([sum(file.stat().st_size for file in group) for group in files])
        for journal in files[3]:
            journal.unlink()

    assert all(0 < large <= 12 * small for small, large in zip(*sizes, strict=True)), sizes
    assert suite.run("--aitest-mode=replay").ret == 0
