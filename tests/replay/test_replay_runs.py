"""Tests with more than one plain run: judges, sub-agents, concurrency, faults, pauses, sessions."""

import asyncio
import json
import uuid

import pytest

from pytest_aitest import Agent, Fault, Judge, Policy, ReplayError, Script, call, expect
from support.vendors import Call, Reply


def last(body):
    return body["messages"][-1]["content"]


def verdict(passed):
    return json.dumps({"reasoning": "I looked.", "passed": passed})


def weather(city: str) -> str:
    return f"Rain in {city}"


WEATHER = Call("weather", {"city": "Oslo"})


def both_ways(project, *tests):
    project.run("record", *tests)
    project.move()
    project.run("replay", *tests)


def test_judges_are_recorded_with_their_second_try(project, model, agent, provider):
    model.queue("Saved", verdict(True), "Hmm, hard to say", verdict(False))

    def test_it(aitest_run, tmp_path):
        result = aitest_run(agent(), f"Save to {tmp_path}")
        assert Judge(provider)(result, "It saved")
        assert not Judge(provider)(result, "It apologised")

    both_ways(project, test_it)
    assert len(model.requests) == 4


def test_a_recorded_verdict_is_not_given_to_another_text(project, model, provider):
    model.queue(verdict(True))
    texts = iter(["Thank you", "Go away"])

    def test_it():
        assert Judge(provider)(next(texts), "It is polite")

    with pytest.raises(ReplayError, match=r"(?s)^[^\n]*judge.*- Thank you\s+\+ Go away"):
        both_ways(project, test_it)


@pytest.mark.parametrize("scripted", [None, "lead", "scout"])
def test_sub_agents_are_recorded_and_their_tools_still_run(project, model, provider, scripted):
    cities = []

    def visit(city: str) -> str:
        cities.append(city)
        return "Rain"

    steps = [
        ("lead", Call("scout", {"task": "Oslo?"})),
        ("scout", Call("visit", {"city": "Oslo"})),
        ("scout", "Wet"),
        ("lead", "Take a coat"),
    ]
    model.queue(*(step for who, step in steps if who != scripted))
    own = [step for who, step in steps if who == scripted]
    models = {scripted: own and Script([call(own[0].name, **own[0].arguments), own[1]])}
    scout = Agent(models.get("scout", provider), name="scout", tools=[visit])
    lead = Agent(models.get("lead", provider), name="lead", subagents=[scout])
    project.ask("record", lead)

    replayed = project.ask("replay", lead)

    assert replayed.final_response == "Take a coat"
    assert replayed.subagent_invocations[0].result.final_response == "Wet"
    assert cities == ["Oslo", "Oslo"]


def test_concurrent_runs_get_their_own_replies_in_any_order(project, model, agent):
    model.respond = lambda body: Reply(last(body).upper(), delay=0.1 * (last(body) == "a"))
    orders = iter(["abc", "cab"])

    async def test_it(aitest_run):
        prompts = next(orders)
        results = await asyncio.gather(*(aitest_run(agent(), prompt) for prompt in prompts))
        assert "".join(result.final_response for result in results) == prompts.upper()

    both_ways(project, test_it)
    assert [run["prompt"] for run in project.recorded["runs"]] == ["a", "b", "c"]


def test_identical_runs_each_get_the_reply_that_they_had(project, model, agent):
    model.queue(*"12345")
    seen = []

    async def test_it(aitest_run):
        results = await asyncio.gather(*(aitest_run(agent(), "Pick one") for _ in range(5)))
        seen.append([result.final_response for result in results])

    both_ways(project, test_it)

    assert seen[0] == seen[1]
    assert sorted(seen[1]) == list("12345")


@pytest.mark.parametrize(
    "fault",
    [
        Fault.error("weather", "INJECTED words", times=1),
        Fault.returns("weather", "INJECTED words", times=1),
        Fault.timeout("weather", times=1),
        Fault.lost_reply("weather", times=1),
        Fault.model(503, times=2),
    ],
    ids=repr,
)
def test_a_fault_is_not_written_and_fires_again_in_replay(project, model, agent, fault):
    model.queue(WEATHER, WEATHER, "Rain", "Yes")
    seen = []

    def test_it(aitest_run):
        chat = aitest_run.conversation(agent(tools=[weather]))
        result = chat.turn("Weather?", faults=[fault])
        assert chat.turn("Sure?").final_response == "Yes"
        seen.append([(c.result, c.error, c.injected, c.executed) for c in result.all_tool_calls])

    both_ways(project, test_it)

    assert seen[0] == seen[1]
    text = project.cassette.read_text()
    assert [word for word in ("INJECTED", "timed out", "Unavailable") if word in text] == []


def test_a_model_fault_can_be_added_to_a_recording(project, model, agent):
    model.queue("Hello")
    project.ask("record", agent())

    assert project.ask("replay", agent(), faults=[Fault.model(429, times=1)])


@pytest.mark.parametrize("now", ["Sun\nWarm", "Rain\nWarm"], ids=["first line", "second line"])
def test_a_changed_fault_is_a_miss(project, model, agent, now):
    model.queue(WEATHER, "Take a coat")
    project.ask("record", agent(tools=[weather]), faults=[Fault.returns("weather", "Rain\nCold")])

    with pytest.raises(ReplayError, match="injected"):
        project.ask("replay", agent(tools=[weather]), faults=[Fault.returns("weather", now)])


def test_a_crash_replays(project, model, agent, kv):
    model.queue(Call("list_keys"), "The store is down")
    options = {"agent": agent(mcp_servers=[kv]), "faults": [Fault.crash("kv")]}
    project.ask("record", **options)

    assert project.ask("replay", **options).all_tool_calls[0].error_code == "server_exited"


def test_calls_that_never_reached_a_tool_replay(project, model, agent):
    bad = [Call("wether"), Call("weather", '{"city": '), Call("weather", {"town": "Oslo"})]
    model.queue(bad, Reply("Cut o", finish="length"))
    recorded = project.ask("record", agent(tools=[weather]))

    replayed = project.ask("replay", agent(tools=[weather]))

    assert replayed.stop_reason == "truncated"
    assert [c.error for c in replayed.all_tool_calls] == [c.error for c in recorded.all_tool_calls]
    assert len(replayed.errors) == 4


def test_a_pause_replays_but_not_with_the_other_answer(project, model, agent):
    model.queue(WEATHER, "Rain")
    answers = iter([True, True, False])

    def test_it(aitest_run):
        paused = aitest_run(agent(tools=[weather], policy=Policy(confirm="writes")), "Go")
        expect(aitest_run.resume(paused, approve=next(answers))).executed("weather").succeeded()

    both_ways(project, test_it)
    with pytest.raises(ReplayError, match=r"(?s)approved.*denied"):
        project.run("replay", test_it)


@pytest.mark.parametrize("kind", ["id", "tmp_path", "aitest_workspace"])
def test_a_session_replays_with_an_earlier_tests_values_in_its_history(project, model, agent, kind):
    model.respond = lambda body: body["messages"][0]["content"]
    said = []

    @pytest.mark.session("chat")
    @pytest.mark.aitest(volatile=[r"id-\w+"])
    class TestChat:
        def test_first(self, aitest_run, request):
            said.append(f"id-{uuid.uuid4().hex}" if kind == "id" else request.getfixturevalue(kind))
            assert aitest_run(agent(), f"Remember {said[-1]}")

        def test_second(self, aitest_run):
            assert aitest_run(agent(), "Repeat").final_response == f"Remember {said[-1]}"

    both_ways(project, TestChat)
    assert said[0] != said[1]
    with pytest.raises(ReplayError, match="earlier tests of its session have not run"):
        project.run("replay", TestChat, flags=["-k", "second"])
