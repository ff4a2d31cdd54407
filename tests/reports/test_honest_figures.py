"""A threshold, a merge, a comparison or a leaderboard is never better than its evidence."""

import itertools

import pytest

from support.providers.hosts import error
from support.vendors import LightChat

SUITE = """
    def live(model="fine"):
        base = os.environ["STAND_IN"]
        return Agent(Provider("openai/" + model, api_base=base, api_key="k", max_retries=0))

    @pytest.fixture
    def r(aitest_run):
        return aitest_run(Agent(Script(["Hi"])), "Hi")

    @pytest.mark.parametrize("n", range(3))
    def test_good(r, n):
        assert r

    {marker}
    def test_it(aitest_run, r):
        {body}
"""


@pytest.fixture
def write(suite, serve, monkeypatch):
    """A model says its own name, except `env`, which goes through `says` in a cycle."""
    replies = {}

    def respond(body):
        said = next(replies["env"]) if body["model"] == "env" else body["model"]
        return {"down": error(503, "Overloaded"), "limited": error(429, "Slow down")}.get(
            said, said
        )

    monkeypatch.setenv("STAND_IN", serve(LightChat(respond=respond)).base_url)

    def write(body, marker="", says=("fine",)):
        replies["env"] = itertools.cycle(says)
        suite.write(SUITE.format(body=body, marker=marker))

    return write


@pytest.mark.parametrize(
    ("body", "marker", "is_forgiven"),
    [
        ("assert not r", "", True),
        ("pytest.fail('wrong')", "", True),
        ("expect(r).response_contains('Bye')", "", True),
        ("assert reslt", "", False),
        ("assert r.finl_response", "", False),
        ("assert r.tool_calls[0]", "", False),
        ("assert r.no_errors", "", False),
        ("expect(r).matches_snapshot()", "", False),
        ("aitest_run.async_(live(), 'Hi')", "", False),
        ("assert reslt", "@pytest.mark.aitest(trials=2, min_pass_rate=0)", False),
        (
            "aitest_run(live('limited'), 'Hi')",
            "@pytest.mark.aitest(skip_on_rate_limit=True)",
            False,
        ),
        ("assert aitest_run(live('down'), 'Hi')", "@pytest.mark.xfail", False),
        ("pytest.skip('not today')", "", True),
    ],
)
def test_a_pass_rate_forgives_only_the_agent(suite, write, body, marker, is_forgiven):
    write(body, marker)

    ran = suite.run("--aitest-min-pass-rate=50", "--aitest-json=report.json")

    assert ran.ret == suite.aitest("report", "report.json", "--min-pass-rate=50").ret
    assert ran.ret == int(not is_forgiven)
    assert ("and so not test_it.py::test_it" in ran.stdout.str()) != is_forgiven


def test_tests_that_run_no_agent_do_not_raise_the_rate(suite):
    suite.write("""
        @pytest.mark.parametrize("n", range(9))
        def test_plain(aitest_run, n): pass

        def test_it(aitest_run):
            assert not aitest_run(Agent(Script(["Hi"])), "Hi")
    """)

    ran = suite.run("--aitest-min-pass-rate=80")

    assert (ran.ret, "the pass rate is 0% (0 of 1)" in ran.stdout.str()) == (1, True)


def test_trials_that_a_rate_limit_skipped_cannot_leave_a_pass(suite, write):
    marker = "@pytest.mark.aitest(trials=4, min_pass_rate=0.7, skip_on_rate_limit=True)"
    write("assert aitest_run(live('env'), 'Hi')", marker, ["fine", *["limited"] * 3])
    suite.run().assert_outcomes(passed=3, skipped=1)

    write("assert aitest_run(live('env'), 'Hi')", marker, ["limited", *["fine"] * 3])
    suite.run().assert_outcomes(passed=4)


def test_a_later_shard_that_skips_a_test_leaves_its_failure(suite, write):
    for name, body in [("1", "assert not r"), ("2", "pytest.skip()"), ("3", "assert r")]:
        write(body)
        suite.run(f"--aitest-json={name}.json")

    skipped = suite.aitest("report", "1.json", "2.json", "--min-pass-rate=100")
    rerun = suite.aitest("report", "1.json", "3.json", "--min-pass-rate=100")

    assert (skipped.ret, "75% (3 of 4)" in skipped.stderr.str()) == (1, True)
    rerun.stdout.fnmatch_lines(["these failed, and count as passed*test_it.py::test_it"])


@pytest.mark.parametrize(
    ("old", "new", "flags", "said"),
    [
        ("fine", "down", [], "in the new run, outages or errors left no fair sample"),
        ("fine", "limited", [], "in the new run, outages or errors left no fair sample"),
        ("down", "wrong", [], "in the baseline, outages or errors left no fair sample"),
        ("fine", "wrong", ["-x"], "the new run stopped before all of its tests had run"),
    ],
)
def test_a_comparison_without_evidence_is_not_green(suite, write, old, new, flags, said):
    body = "assert aitest_run(live('env'), 'Hi').final_response == 'fine'"
    for name, says, more in [("old", old, []), ("new", new, flags)]:
        write(body, "@pytest.mark.aitest(skip_on_rate_limit=True)", [says])
        suite.run(f"--aitest-json={name}.json", *more)

    compared = suite.aitest("compare", "old.json", "new.json")
    reported = suite.aitest("report", "new.json", "--baseline=old.json")

    assert [(ran.ret, said in ran.stderr.str()) for ran in (compared, reported)] == [(1, True)] * 2


def test_a_test_that_fails_after_its_trials_passed_is_not_compared_as_passing(suite, write):
    body = "assert aitest_run.trials(live('env'), 'Hi', n=3).results[0].final_response == 'fine'"
    for name, says in [("old", "fine"), ("new", "wrong")]:
        write(body, says=[says])
        suite.run(f"--aitest-json={name}.json")

    ran = suite.aitest("compare", "old.json", "new.json")

    assert (ran.ret, "although each of its trials passed" in ran.stderr.str()) == (1, True)


def test_replays_of_two_recordings_are_compared_as_samples(suite, write):
    body = "assert aitest_run(live('env'), 'Hi').final_response == 'fine'"
    for name, passes in [("old", 19), ("new", 7)]:
        says = ["fine"] * passes + ["wrong"] * (20 - passes)
        write(body, "@pytest.mark.aitest(trials=20, min_pass_rate=0.3)", says)
        suite.run("--aitest-mode=record")
        suite.run("--aitest-mode=replay", f"--aitest-json={name}.json").assert_outcomes(passed=4)

    suite.aitest("compare", "old.json", "new.json").stdout.fnmatch_lines(
        ["*regressed*19/20 → 7/20*"]
    )
    suite.aitest("compare", "new.json", "new.json").stdout.fnmatch_lines(["unchanged over 4*"])


def standings(suite):
    suite.run("--aitest-json=report.json")
    agents = suite.report()["analysis"]["agents"]
    return {agent["name"]: (agent["passed"], agent["failed"]) for agent in agents}


def test_the_model_is_credited_and_not_the_script_that_reads_the_end_state(suite, write):
    body = "result = aitest_run(live(model), 'Hi'); aitest_run(Agent(Script(['Read'])), 'Read')"
    marker = "@pytest.mark.parametrize('model', ['good', 'bad'])"
    write(f"{body}; assert result.final_response == 'good'", marker)
    path = suite.path / "test_it.py"
    path.write_text(
        path.read_text().replace("test_it(aitest_run, r)", "test_it(aitest_run, model)")
    )

    assert standings(suite) == {"good": (1, 0), "bad": (0, 1), "script": (3, 0)}


def test_servers_that_differ_only_in_their_descriptions_get_a_row_each(suite):
    suite.write(
        """
        from mcp.server import MCPServer as Server

        server = Server("notes")
        server.tool(name="find", description=os.environ["WORDING"])(lambda: "none")
        server.run()
        """,
        "server.py",
    )
    suite.write("""
        @pytest.mark.parametrize("wording", ["terse", "rich"])
        def test_it(aitest_run, wording):
            server = MCPServer([sys.executable, "server.py"], env={"WORDING": wording})
            assert aitest_run(Agent(Script(["Hi"]), mcp_servers=[server]), "Hi")
            assert wording == "rich"
    """)

    assert standings(suite) == {"script [rich]": (1, 0), "script [terse]": (0, 1)}
