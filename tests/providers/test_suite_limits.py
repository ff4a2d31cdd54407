"""What holds for a whole suite: prices, spending, quotas and rates."""

import json

import pytest

from support.providers.hosts import error
from support.vendors import LightChat, Reply, Usage

PRICES = '[models]\n"house" = { input = 1000.0, output = 0.0 }\n'
#: One dollar at those prices.
DOLLAR = Reply("Hello", usage=Usage(input=1_000, output=20))
ASK = """
def test_it(aitest_run):
    assert aitest_run(Agent(Provider("openai/house")), "Hi").cost_usd == {}
"""
# Each worker gets one test. The second starts only when the first has ended.
ONE_AFTER_THE_OTHER = """
import time, pathlib

def ask(aitest_run):
    return aitest_run(Agent(Provider("openai/house")), "Hi")

def test_first(aitest_run):
    try:
        ask(aitest_run)
    finally:
        pathlib.Path("first").write_text(str(os.getpid()))

def test_second(aitest_run):
    first = pathlib.Path("first")
    while not (first.exists() and first.read_text()):
        time.sleep(0.02)
    assert first.read_text() != str(os.getpid())
    ask(aitest_run)
"""


@pytest.fixture
def mock(serve, monkeypatch):
    mock = serve(LightChat(respond=lambda _: DOLLAR))
    monkeypatch.setenv("OPENAI_BASE_URL", mock.base_url)
    return mock


def test_the_nearest_pricing_toml_applies_and_a_bad_one_is_named(suite, mock):
    suite.write(PRICES, "pricing.toml")
    suite.write(ASK.format(1), "deep/down/test_above.py")
    good = {
        "near": PRICES.replace("1000", "2000"),
        "windows": "\ufeff" + PRICES.replace("\n", "\r\n"),
    }
    bad = {
        "comma": PRICES.replace("1000.0", "0,5"),
        "negative": PRICES.replace("1000", "-1"),
        "partial": '[models]\n"house" = { input = 1.0 }',
        "typo": PRICES.replace("[models]", "[model]"),
    }
    for name, text in (good | bad).items():
        suite.write(ASK.format(2 if name == "near" else 1), f"{name}/test_{name}.py")
        (suite.path / name / "pricing.toml").write_bytes(text.encode())

    ran = suite.run()

    ran.assert_outcomes(passed=3, failed=4)
    ran.stdout.fnmatch_lines(
        [
            "*ConfigError*comma/pricing.toml:2: *",
            '*ConfigError*negative/pricing.toml*"house" is negative*',
            "*ConfigError*partial/pricing.toml:2: *output*",
            "*ConfigError*typo/pricing.toml:1: *model*",
        ]
    )
    assert len(mock.requests) == 3


def test_show_tokens_lists_each_test_and_no_unknown_cost_as_zero(suite, mock):
    mock.queue(Reply("Hello", usage=Usage(input=500, cache_read=1_500, output=20)))
    suite.write(PRICES, "pricing.toml")
    suite.write(
        """
        @pytest.mark.parametrize("model", ["house", "stranger"])
        def test_it(aitest_run, model):
            aitest_run(Agent(Provider(f"openai/{model}")), "Hi")
        """
    )

    ran = suite.run("--aitest-show-tokens", "--aitest-json=report.json")

    ran.stdout.fnmatch_lines(
        [
            "*3,040 tokens*$2.00*plus 1 request of unknown cost",
            "*test_it?house?: 2,020 tokens (500 input, 1,500 cache read, 20 output) · $2.00*",
            "*test_it?stranger?: 1,020 tokens*unknown*",
        ]
    )
    results = [test["agent_result"] for test in suite.report()["tests"]]
    assert [result["cost_usd"] for result in results] == [2, None]


def test_max_cost_stops_live_calls_on_every_worker_and_for_one_suite_only(suite, mock):
    suite.write(PRICES, "pricing.toml")
    suite.write(ONE_AFTER_THE_OTHER)

    ran = suite.run("-n2", "--aitest-max-cost=0.5")

    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["*spent $1.00* of its cost limit of $0.5*--aitest-max-cost*"])
    assert len(mock.requests) == 1
    suite.run("-k", "first", "--aitest-max-cost=0.5").assert_outcomes(passed=1)


def test_max_cost_counts_judges_and_leaves_scripts_alone(suite, mock):
    mock.queue(Reply(json.dumps({"reasoning": "It is.", "passed": True}), usage=DOLLAR.usage))
    suite.write(PRICES, "pricing.toml")
    suite.write(
        """
        def test_it(aitest_run, llm_assert):
            assert llm_assert("Hello", "It is a greeting")
            with pytest.raises(AITestError, match="cost limit"):
                aitest_run(Agent(Provider("openai/house")), "Hi")
            assert aitest_run(Agent(Script(["Hello"])), "Hi").success
        """
    )

    suite.run("--aitest-max-cost=1", "--llm-model=openai/house").assert_outcomes(passed=1)


def test_max_cost_stops_after_a_reply_that_has_no_price(suite, mock):
    suite.write(
        """
        @pytest.mark.parametrize("turn", range(2))
        def test_it(aitest_run, turn):
            aitest_run(Agent(Provider("openai/house")), "Hi")
        """
    )

    ran = suite.run("--aitest-max-cost=100")

    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["*cost of openai/house is unknown*pricing.toml*"])


def test_an_exhausted_quota_stops_every_worker_and_counts_as_an_error(suite, mock):
    mock.queue(error(429, "no credit", type="insufficient_quota"))
    suite.write(ONE_AFTER_THE_OTHER)

    ran = suite.run("-n2", "--aitest-json=report.json")

    assert ran.ret == pytest.ExitCode.TESTS_FAILED
    ran.stdout.fnmatch_lines(["*RateLimitError*earlier in the suite*no credit*"])
    summary = suite.report()["summary"]
    assert (summary["errors"], summary["failed"], len(mock.requests)) == (2, 0, 1)


def test_requests_within_the_limits_do_not_wait(aitest_run, start):
    host = start("openai", respond=lambda _: "Hello")
    agents = [
        # Each reserves over 900 tokens, and turns out to use 15.
        *[host.agent(rpm=3, tpm=1_500, max_tokens=900)] * 3,
        # Another model has a minute of its own, and a request above the whole limit goes alone.
        host.agent(model="openai/gpt-4o-mini", rpm=1, tpm=1),
    ]

    results = [aitest_run(agent, "Hi") for agent in agents]

    assert [(r.success, r.rate_limit_stats["throttles"]) for r in results] == [(True, 0)] * 4


def test_workers_share_rpm_and_tpm_and_waiting_is_outside_the_timeout(suite, mock):
    """This takes a minute, so it is the only test that waits for a limit."""
    suite.write(
        """
        import time, pathlib

        @pytest.mark.parametrize("number", range(2))
        async def test_it(aitest_run, number):
            pathlib.Path(f"ready-{os.getpid()}").touch()
            while len(list(pathlib.Path().glob("ready-*"))) < 2:
                time.sleep(0.02)
            by_rpm = Provider("openai/by-rpm", rpm=1)
            by_tpm = Provider("openai/by-tpm", tpm=1000, max_tokens=600)
            runs = [aitest_run(Agent(one), "Hi", timeout_ms=30_000) for one in (by_rpm, by_tpm)]
            assert all(await asyncio.gather(*runs))
        """
    )

    suite.run("-n2", "--aitest-json=report.json").assert_outcomes(passed=2)

    runs = [run for test in suite.report()["tests"] for run in test["runs"]]
    for model in ("by-rpm", "by-tpm"):
        first, second = [sent.at for sent in mock.requests if sent.body["model"] == model]
        assert second - first > 30
        stats = [run["rate_limit_stats"] for run in runs if run["model"] == f"openai/{model}"]
        assert sorted(counts["throttles"] for counts in stats) == [0, 1]
