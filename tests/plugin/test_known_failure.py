"""`known_failure` excuses a failed check, and nothing else."""

import pytest

from support.vendors import LightChat, Raw


@pytest.mark.parametrize("trials", [1, 2])
@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("expect(run()).response_contains('Bye')", "xfailed"),
        ("assert 'Bye' in run().final_response", "xfailed"),
        ("expect(run()).succeeded()", "passed"),
        ("run(); {}['missing']", "failed"),
        ("expect(run()).called('typo')", "failed"),
        ("expect(run(faults=[Fault.judge(500)])).succeeded()", "failed"),
        ("aitest_run(Agent('openai/gpt-4o-mini'), 'No cassette')", "failed"),
        ("assert False", "failed"),
    ],
)
def test_what_it_excuses(suite, body, outcome, trials):
    suite.write(f"""
        @pytest.mark.aitest(known_failure="it greets", trials={trials})
        def test_it(aitest_run):
            run = lambda **options: aitest_run(Agent(Script(["Hi"])), "Go", **options)
            {body}
        """)

    suite.run("--aitest-mode=replay", "--aitest-json=report.json").assert_outcomes(**{outcome: 1})

    row = suite.rows()["test_it"]
    assert (row.get("known_failure") == "it greets") == (outcome == "xfailed")
    assert (row["outcome"] == "passed") == (outcome == "passed")


def test_its_cassette_is_recorded_again_and_may_be_stale(suite, serve, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", serve(LightChat("Hi", "Hi")).base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-0123456789")
    test = """
        @pytest.mark.aitest(known_failure="it greets")
        def test_it(aitest_run):
            expect(aitest_run(Agent("openai/gpt-4o-mini"), {!r})).response_contains("Bye")
        """
    suite.write(test.format("Go"))
    suite.run("--aitest-mode=record").assert_outcomes(xfailed=1)

    suite.write(test.format("Leave"))
    suite.run("--aitest-mode=replay").assert_outcomes(failed=1)
    suite.run("--aitest-mode=refresh").assert_outcomes(xfailed=1)
    suite.run("--aitest-mode=replay").assert_outcomes(xfailed=1)


def test_an_outage_is_not_excused(suite, serve):
    down = serve(LightChat(Raw(503, {"error": {"message": "down"}})))
    suite.write(f"""
        @pytest.mark.aitest(known_failure="it greets")
        def test_it(aitest_run):
            url = {down.base_url!r}
            model = Provider("openai/gpt-4o-mini", api_base=url, api_key="k", max_retries=0)
            expect(aitest_run(Agent(model), "Go")).succeeded()
        """)

    suite.run().assert_outcomes(failed=1)
