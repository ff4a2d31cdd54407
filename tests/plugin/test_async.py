"""Runs inside an event loop: with no async plugin, with pytest-asyncio and with anyio."""

import asyncio
import contextvars
import threading

import pytest

from pytest_aitest import Agent, AgentResult, Script, call, expect

ASYNC_SUITE = """
    @pytest.fixture
    def anyio_backend():
        return "asyncio"

    {marker}
    async def test_it(aitest_run):
        loop = asyncio.get_running_loop()

        async def same_loop() -> bool:
            await asyncio.sleep(0)
            return asyncio.get_running_loop() is loop

        script = Script([call("same_loop"), call("list_keys"), "done"])
        result = await aitest_run(Agent(script, tools=[same_loop], servers=[MCPServer(KV)]), "Go")
        expect(result).no_errors().tool_returned("same_loop", True)

    {marker}
    async def test_forgot(aitest_run):
        aitest_run(Agent(Script(["done"])), "Go")
"""


@pytest.mark.parametrize(
    ("args", "marker"),
    [
        ([], ""),
        (["-p", "asyncio"], ""),
        (["-p", "asyncio"], "@pytest.mark.asyncio"),
        (["-p", "asyncio", "--asyncio-mode=auto"], ""),
        (["-p", "anyio"], "@pytest.mark.anyio"),
    ],
    ids=["no plugin", "asyncio unmarked", "asyncio strict", "asyncio auto", "anyio"],
)
def test_async_tests_run_and_must_await(suite, args, marker):
    suite.write(ASYNC_SUITE.format(marker=marker))
    if "asyncio" in args:
        args = [*args, "-o", "asyncio_default_fixture_loop_scope=function"]

    ran = suite.run(*args, "-W", "error")

    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["*_ test_forgot _*", "the run at test_it.py:20 was never awaited*"])
    ran.stdout.no_fnmatch_line("*traceback entries are hidden*")


def test_a_forgotten_turn_or_resume_fails_the_test(suite):
    suite.write(
        """
        async def test_turn(aitest_run):
            aitest_run.conversation(Agent(Script(["done"]))).turn("Go")

        async def test_resume(aitest_run):
            def pay():
                return "paid"

            agent = Agent(Script([call("pay")]), tools=[pay], policy=Policy(confirm=["pay"]))
            aitest_run.resume(await aitest_run(agent, "Pay"))
        """
    )

    ran = suite.run()

    ran.assert_outcomes(failed=2)
    ran.stdout.fnmatch_lines(["*test_it.py:3 was never awaited*", "*test_it.py:10 was never*"])


async def test_a_run_that_is_not_yet_awaited_cannot_pass_for_its_result(aitest_run):
    pending = aitest_run(Agent(Script(["done"])), "Go")

    with pytest.raises(TypeError, match="await aitest_run"):
        assert pending
    with pytest.raises(AttributeError, match="await aitest_run"):
        assert pending.success
    with pytest.raises(TypeError, match="await aitest_run"):
        expect(pending)
    assert await pending


async def test_gathered_runs_overlap(aitest_run):
    all_here = asyncio.Barrier(3)

    async def meet() -> str:
        await all_here.wait()
        return "met"

    agents = [Agent(Script([call("meet"), f"agent {n}"]), tools=[meet]) for n in range(3)]

    results = await asyncio.gather(*(aitest_run(agent, "Meet") for agent in agents))

    assert [result.final_response for result in results] == ["agent 0", "agent 1", "agent 2"]
    assert [result.all_tool_calls[0].result for result in results] == ["met"] * 3


async def test_cancelling_a_run_cancels_its_tool_and_leaves_the_test_usable(aitest_run):
    entered, cancelled = asyncio.Event(), asyncio.Event()

    async def hang() -> None:
        entered.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    task = asyncio.create_task(aitest_run(Agent(Script([call("hang")]), tools=[hang]), "Go"))
    await entered.wait()
    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    await asyncio.wait_for(cancelled.wait(), 60)
    assert await aitest_run(Agent(Script(["done"])), "Again")


async def double(number: int) -> int:
    await asyncio.sleep(0)
    return 2 * number


async def test_the_sync_form_blocks_inside_a_loop(aitest_run):
    result = aitest_run.sync(Agent(Script([call("double", number=2), "ok"]), tools=[double]), "Go")

    assert isinstance(result, AgentResult)
    assert result.all_tool_calls[0].result == "4"


def test_the_async_form_is_a_coroutine_outside_a_loop(aitest_run):
    assert asyncio.run(aitest_run.async_(Agent(Script(["done"])), "Go")).final_response == "done"


def test_blocking_runs_of_one_test_share_a_loop_for_async_tools(aitest_run):
    loops = []

    async def note_loop() -> None:
        loops.append(asyncio.get_running_loop())

    agent = Agent(Script([call("note_loop"), "done"] * 2), tools=[note_loop])
    aitest_run(agent, "One")
    aitest_run(agent, "Two")

    assert loops[0] is loops[1]


def test_an_async_tool_that_times_out_is_cancelled(aitest_run):
    ended = []

    async def hang() -> None:
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(True)

    agent = Agent(Script([call("hang"), "gave up"]), tools=[hang], tool_timeout="500ms")

    assert aitest_run(agent, "Go").all_tool_calls[0].error_code == "timeout"
    assert ended


def test_callbacks_run_on_the_tests_thread_with_its_context(aitest_run):
    user = contextvars.ContextVar("user")
    user.set("ada")
    seen = []

    def look() -> None:
        seen.append((threading.current_thread(), user.get()))

    async def look_later() -> None:
        look()

    script = Script([[call("look"), call("look_later")], "done"])
    aitest_run(Agent(script, tools=[look, look_later]), "Go")

    assert seen == [(threading.current_thread(), "ada")] * 2


def broken(request):
    raise LookupError("a bug in the test")


async def broken_later(request):
    await asyncio.sleep(0)
    broken(request)


@pytest.mark.parametrize("step", [broken, broken_later])
def test_an_exception_in_a_script_reaches_a_blocking_test(aitest_run, step):
    with pytest.raises(LookupError, match="a bug in the test"):
        aitest_run(Agent(Script([step])), "Go")


@pytest.mark.parametrize("step", [broken, broken_later])
async def test_an_exception_in_a_script_reaches_an_async_test(aitest_run, step):
    with pytest.raises(LookupError, match="a bug in the test"):
        await aitest_run(Agent(Script([step])), "Go")
