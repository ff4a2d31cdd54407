"""Flags and markers, and which of them wins."""

import json

import pytest

VERDICT = json.dumps({"reasoning": "It does.", "passed": True})


def models_asked(mock):
    return [request.body["model"] for request in mock.requests]


def test_the_model_flag_is_a_default_and_never_overrides(suite, model):
    model.queue("one", "two")
    suite.write(
        """
        def test_it(aitest_run):
            assert aitest_run(Agent(Provider()), "Go")
            assert aitest_run(Agent(Provider("openai/its-own")), "Go")
        """
    )

    ran = suite.run("--aitest-model=openai/from-flag", "--aitest-json=report.json")

    ran.assert_outcomes(passed=1)
    assert models_asked(model) == ["from-flag", "its-own"]
    runs = suite.report()["tests"][0]["runs"]
    assert [run["agent_name"] for run in runs] == ["from-flag", "its-own"]


def test_factories_build_with_the_suites_model(suite):
    suite.write("---\nname: tidy\ndescription: Keeps order.\n---\nBe tidy.", "tidy/SKILL.md")
    suite.write(
        """
        def test_it(agent_factory, provider_factory, skill_factory):
            assert provider_factory(rpm=5) == Provider("openai/from-flag", rpm=5)
            assert provider_factory("openai/other").model == "openai/other"
            assert agent_factory(skill=skill_factory("tidy")).name == "from-flag + tidy"
            assert agent_factory(model="openai/other", max_turns=2).name == "other"
            assert agent_factory(provider=Script([])).name == "script"
        """
    )

    suite.run("--aitest-model=openai/from-flag").assert_outcomes(passed=1)


def test_a_limit_comes_from_the_call_then_the_marker_then_the_flag(suite):
    suite.write(
        """
        def replies(aitest_run, **options):
            agent = Agent(Script(lambda request: call("nothing")), max_turns=5)
            return len(aitest_run(agent, "Go", **options).all_responses)

        def test_flag(aitest_run):
            assert replies(aitest_run) == 4

        @pytest.mark.aitest(max_turns=3)
        class TestMarked:
            def test_marker(self, aitest_run):
                assert replies(aitest_run) == 3

            @pytest.mark.aitest(timeout_ms=90_000)
            def test_markers_combine(self, aitest_run):
                assert replies(aitest_run) == 3

            @pytest.mark.aitest(max_iterations=2)
            def test_closest_marker(self, aitest_run):
                assert replies(aitest_run) == 2

            def test_call(self, aitest_run):
                assert replies(aitest_run, max_iterations=1) == 1
        """
    )

    suite.run("--aitest-max-iterations=4").assert_outcomes(passed=5)


def test_the_timeout_flag_stops_a_run(suite):
    suite.write(
        """
        async def never(request):
            await asyncio.Event().wait()

        def test_it(aitest_run):
            result = aitest_run(Agent(Script(never)), "Go")
            assert result.stop_reason == "timeout"
            assert "250 ms" in result.error
        """
    )

    suite.run("--aitest-timeout=250").assert_outcomes(passed=1)


def test_a_misspelt_marker_option_gets_a_suggestion(suite):
    suite.write(
        """
        @pytest.mark.aitest(timeout=5)
        def test_it(aitest_run):
            assert aitest_run(Agent(Script(["done"])), "Go")
        """
    )

    ran = suite.run()

    ran.assert_outcomes(failed=1)
    ran.stdout.fnmatch_lines(["*no option 'timeout'. Did you mean 'timeout_ms'?"])


def test_tests_that_use_aitest_run_are_marked_even_through_a_fixture(suite):
    suite.write(
        """
        @pytest.fixture
        def result(aitest_run):
            return aitest_run(Agent(Script(["done"])), "Go")

        def test_agent(result):
            assert result

        def test_plain():
            raise AssertionError
        """
    )

    suite.run("-m", "aitest", "--strict-markers").assert_outcomes(passed=1, deselected=1)


@pytest.mark.parametrize(
    "flag",
    [
        "--aitest-mode=rewind",
        "--aitest-timeout=0",
        "--aitest-timeout=soon",
        "--aitest-max-iterations=-1",
        "--aitest-max-cost=-1",
        "--aitest-max-cost=nan",
        "--aitest-save-conversations=sometimes",
        "--aitest-json=test_it.py/report.json",
    ],
)
def test_a_bad_flag_is_refused_before_any_test_runs(suite, flag):
    suite.write("def test_it(aitest_run): raise AssertionError")

    ran = suite.run(flag)

    assert ran.ret == pytest.ExitCode.USAGE_ERROR
    ran.stderr.no_fnmatch_line("Traceback*")
    assert any(part in ran.stderr.str() for part in [flag.partition("=")[0], "report.json"])


@pytest.mark.parametrize(("value", "saved"), [("", 1), ("=failed", 1), ("=always", 2)])
def test_saving_conversations_does_not_swallow_the_test_path(suite, value, saved):
    suite.write(
        """
        @pytest.mark.parametrize("reply", ["yes", "no"])
        def test_it(aitest_run, reply):
            assert aitest_run(Agent(Script([reply])), "A prompt to keep").final_response == "yes"
        """
    )
    suite.write("def test_other(): raise AssertionError", "test_other.py")

    ran = suite.run(f"--aitest-save-conversations{value}", "test_it.py")

    ran.assert_outcomes(passed=1, failed=1)
    files = [path for path in suite.path.glob(".aitest/conversations/**/*") if path.is_file()]
    assert ["A prompt to keep" in path.read_text() for path in files] == [True] * saved


def test_the_verbose_flag_shows_the_steps_of_a_passing_test(suite):
    suite.write('def test_it(aitest_run): assert aitest_run(Agent(Script(["Hi back"])), "Hi you")')

    ran = suite.run("--aitest-verbose")

    ran.assert_outcomes(passed=1)
    ran.stdout.fnmatch_lines(["*Hi you", "*Hi back"])


def test_a_dry_run_starts_the_servers_and_skips(suite, started):
    suite.write(
        """
        from servers import *

        def test_it(aitest_run):
            store(aitest_run, tracked(), "a")
            raise AssertionError
        """
    )

    ran = suite.run("--aitest-dry-run", "-rs")

    ran.assert_outcomes(skipped=1)
    ran.stdout.fnmatch_lines(["SKIPPED*servers.py:*dry run*list_keys*"])
    assert len(started()) == 1


@pytest.mark.parametrize(
    ("flags", "asked"),
    [
        ([], "gpt-6.1-terra"),
        (["--aitest-model=openai/c"], "c"),
        (["--aitest-model=openai/c", "--aitest-summary-provider=openai/b"], "b"),
        (["--aitest-summary-model=openai/b", "--llm-model", "openai/a"], "a"),
    ],
)
def test_the_judge_takes_the_most_specific_flag(suite, model, flags, asked):
    model.queue(VERDICT)
    suite.write('def test_it(llm_assert): assert llm_assert("Hello", "It greets")')

    suite.run(*flags).assert_outcomes(passed=1)

    assert models_asked(model) == [asked]


@pytest.mark.parametrize(
    ("flags", "asked"), [([], "ours"), (["--llm-model=openai/given"], "given")]
)
def test_another_plugin_may_own_the_llm_model_flag(suite, model, flags, asked):
    model.queue(VERDICT)
    suite.write(
        """
        def pytest_addoption(parser):
            parser.addoption("--llm-model", dest="their_model", default="openai/their-default")
        """,
        "conftest.py",
    )
    suite.write('def test_it(judge): assert judge("Hello", "It greets")')

    suite.run("--aitest-model=openai/ours", *flags).assert_outcomes(passed=1)

    assert models_asked(model) == [asked]
