"""A thousand runs, fifty at a time, between two counts of what the process holds."""

import asyncio
from pathlib import Path

import pytest

from pytest_aitest import ServerStartError
from support import eventually
from support.processes import held, working_in
from support.stress.plans import ANSWERED, Plan, plans

SERVERS = Path("servers").absolute()
before = {}
# An error holds its frames, and those must hold no descriptor.
kept_errors = []


async def check(aitest_run, plan):
    limit = 1000 * plan.seconds if plan.ended_by == "run" else 600_000
    run = aitest_run(plan.agent(SERVERS), plan.name, timeout_ms=limit)
    if not plan.starts:
        with pytest.raises(ServerStartError) as raised:
            await run
        kept_errors.append(raised.value)
    elif plan.ended_by == "cancel":
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(run, plan.seconds)
    elif plan.ended_by == "run":
        assert (await run).stop_reason == "timeout"
    else:
        result = await run
        failure = "timeout" if plan.ended_by else "server_exited"
        assert result.final_response == plan.name
        assert [made.error_code or made.result.split()[0] for made in result.all_tool_calls] == [
            tool if tool in ANSWERED else failure for tool in plan.tools
        ]


async def test_the_engine_starts_and_opens_its_journal(aitest_run):
    SERVERS.mkdir()
    await check(aitest_run, Plan("first", [], "function", ["echo"]))
    assert working_in(SERVERS)


def test_count_before():
    before.update(held())


async def test_runs(aitest_run):
    waiting = iter(plans())

    async def work():
        for plan in waiting:
            await check(aitest_run, plan)

    await asyncio.gather(*(work() for _ in range(50)))


def test_nothing_is_left():
    try:
        eventually(lambda: not working_in(SERVERS) and held() == before)
    finally:
        print(f"before: {before}, now: {held()}, running: {working_in(SERVERS)}")
