"""The gateway together with limits, sub-agents, replay, trials, judges and reports."""

import sys
from contextlib import suppress

import pytest

from pytest_aitest import (
    Agent,
    AITestError,
    ClarificationDetection,
    ClarificationLevel,
    Judge,
    MCPServer,
    Provider,
    Script,
    call,
    expect,
)
from support.gateway.recordings import attached
from support.gateway.sdks import Chat
from support.gateway.teller import proxy_of
from support.mcp_servers.bank import bank_by_url
from support.vendors import Call

# Asks the model once, prints the reply, and exits with the status that it is given.
PROGRAM = """
import http.client, json, os, sys
connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
body = {"model": "gpt-5-mini", "messages": [{"role": "user", "content": "Hi"}]}
key = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
connection.request("POST", "/v1/chat/completions", json.dumps(body), key)
print("heard", json.load(connection.getresponse())["choices"][0]["message"]["content"])
print("the disk is " + "full", file=sys.stderr)
sys.exit(int(sys.argv[1]))
"""


def program(status=0):
    return [sys.executable, "-c", PROGRAM, str(status)]


@pytest.fixture
def chat_model(serve):
    return serve(Chat.vendor())


def through_the_proxy(gateway):
    with proxy_of(gateway) as proxy:
        Chat(gateway, tools=proxy.schemas()).ask("Go", proxy.run)


@pytest.mark.parametrize("limit", [{"rpm": 1}, {"tpm": 20}], ids=["rpm", "tpm"])
def test_a_rate_limit_holds_a_request_back(aitest_run, chat_model, limit):
    chat_model.queue("Hello")

    with aitest_run.attach(Agent(Chat.provider(chat_model, **limit))) as gateway:
        mine = Chat(gateway)
        mine.ask("Hi")
        mine.client = mine.client.with_options(timeout=0.3)
        with pytest.raises(Chat.package.APITimeoutError):
            mine.ask("And what else do you have to say?")

    assert len(chat_model.requests) == 1


def test_the_suites_spending_limit_is_raised_though_the_agent_swallowed_it(project, chat_model):
    chat_model.queue("Hello")

    def test_it(aitest_run):
        with aitest_run.attach(Agent(Chat.provider(chat_model))) as gateway:
            Chat(gateway).ask("Hi")
            with suppress(Chat.package.APIError):
                Chat(gateway).ask("Again")

    with pytest.raises(AITestError, match="spen"):
        project.run(None, test_it, flags=["--aitest-max-cost=0.000000001"])

    assert len(chat_model.requests) == 1


def test_a_sub_agent_behind_the_proxy_is_recorded_and_replayed(project, chat_model, ledger):
    chat_model.queue(Call("payer", {"task": "Pay 5"}), Call("pay", {"amount": 5}), "Paid", "Done")
    provider = Chat.provider(chat_model)
    agent = Agent(provider, subagents=[Agent(provider, name="payer", tools=ledger.tools)])

    for mode in ("record", "replay"):
        result = attached(project, mode, agent, through_the_proxy)

        expect(result).succeeded().tool_returned("payer", "Paid")
        [payer] = result.subagent_invocations
        expect(payer.result).executed("pay", amount=5)

    assert (len(chat_model.requests), ledger.paid) == (4, [5, 5])


def test_a_server_reached_by_url_is_not_needed_in_replay(project, chat_model):
    chat_model.queue(Call("deposit", {"account": "savings", "amount": 5}), "Paid")
    with bank_by_url() as url:
        agent = Agent(Chat.provider(chat_model), mcp_servers=[MCPServer(url=url, transport="http")])
        [recorded] = attached(project, "record", agent, through_the_proxy).all_tool_calls

    [replayed] = attached(project, "replay", agent, through_the_proxy).all_tool_calls

    assert "3005" in recorded.result.replace(",", "")
    assert (replayed.source, replayed.result) == ("cassette", recorded.result)


def test_each_trial_of_a_program_replays_its_own_recording(project, chat_model):
    chat_model.queue("one", "two")
    printed = []

    @pytest.mark.aitest(trials=2)
    def test_it(aitest_run):
        printed.append(aitest_run.command(Agent(Chat.provider(chat_model)), program()).stdout)

    for mode in ("record", "replay"):
        project.run(mode, test_it)

    assert [text.strip() for text in printed] == ["heard one", "heard two"] * 2


def test_a_dry_run_starts_no_agent(project, tmp_path):
    agent, trace = Agent(Script(["Hello"])), tmp_path / "ran"

    def test_attach(aitest_run):
        with aitest_run.attach(agent):
            trace.touch()

    def test_command(aitest_run):
        aitest_run.command(agent, [sys.executable, "-c", f"open({str(trace)!r}, 'w')"])

    project.run(None, test_attach, test_command, flags=["--aitest-dry-run"])

    assert "2 skipped" in project.output
    assert not trace.exists()


def test_a_judge_reads_the_prompt_the_calls_and_the_answer(aitest_run, chat_model, ledger):
    chat_model.queue('{"reasoning": "It paid.", "passed": true}')
    agent = Agent(Script([call("pay", amount=41), "All settled."]), tools=ledger.tools)
    with aitest_run.attach(agent) as gateway, proxy_of(gateway) as proxy:
        Chat(gateway, tools=proxy.schemas()).ask("Settle my bill", proxy.run)

    assert Judge(Chat.provider(chat_model))(gateway.result, "Pays")

    shown = str(chat_model.requests[0].body["messages"])
    assert all(part in shown for part in ("Settle my bill", "paid 41", "All settled."))


def test_a_question_back_is_detected(aitest_run):
    judge = Script(['{"reasoning": "It asks.", "passed": true}'])
    detection = ClarificationDetection(True, level=ClarificationLevel.ERROR, judge_model=judge)
    agent = Agent(Script(["Which bill?"]), clarification_detection=detection)

    result = aitest_run.command(agent, program())

    assert (result.asked_for_clarification, result.success, result.exit_code) == (True, False, 0)


def test_workers_report_a_program_that_fails(suite):
    suite.write(f"""
        @pytest.mark.parametrize("status", [0, 1])
        def test_it(aitest_run, status):
            command = [*{program()[:-1]!r}, str(status)]
            expect(aitest_run.command(Agent(Script(["Hello"])), command)).succeeded()
    """)

    ran = suite.run("-n2", "--aitest-json=report.json", "--aitest-md=report.md")

    ran.assert_outcomes(passed=1, failed=1)
    runs = {name: row["runs"][0]["success"] for name, row in suite.rows().items()}
    assert runs == {"test_it[0]": True, "test_it[1]": False}
    markdown = (suite.path / "report.md").read_text(encoding="utf-8")
    assert "exited with status 1" in markdown
    assert "the disk is full" in markdown


def test_variables_that_point_at_the_gateway_do_not_mislead_aitest(aitest_run, serve, monkeypatch):
    verdict = '{"reasoning": "It asks.", "passed": true}'
    upstream = serve(Chat.vendor("Which one?", verdict, verdict, "Hello"))
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", upstream.api_key)
    provider = Provider("openai/gpt-5-mini", max_retries=0)

    def greeted(**options):
        with aitest_run.attach(Agent(provider, **options)) as gateway:
            for name, value in gateway.env.items():
                monkeypatch.setenv(name, value)
            Chat(gateway).ask("Hi")
        return gateway.result

    with pytest.warns(UserWarning, match="asked for clarification"):
        greeted(clarification_detection=ClarificationDetection(True))
    assert Judge(provider)("Which one?", "It asks").passed
    assert greeted().final_response == "Hello"


def test_a_program_that_failed_is_not_said_to_be_done(aitest_run):
    result = aitest_run.command(Agent(Script(["Hello"])), program(status=1))

    with pytest.raises(AssertionError) as told:
        expect(result).succeeded()

    assert "the program exited with status 1; stderr: the disk is full" in str(told.value)
    assert "ended as done" not in str(told.value)
