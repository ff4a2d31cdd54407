"""`Fault.resource`, the one fault that lives in Python."""

import asyncio
from dataclasses import dataclass, replace

import pytest

from pytest_aitest import Agent, ConfigError, Fault, Script, ScriptError, call


class Store:
    def plain(self):
        return "real"

    async def coroutine(self):
        return "real"

    def generator(self):
        yield "real"

    async def stream(self):
        yield "real"

    @property
    def untouched(self):
        raise AssertionError("a property was read")


@dataclass(frozen=True, slots=True)
class Sealed:
    def plain(self):
        return "real"


def agent_using(store, *methods):
    def use(method: str):
        return getattr(store, method)()

    return Agent(Script([[call("use", method=name) for name in methods], "done"]), tools=[use])


def errors(result):
    return [made.error for made in result.all_tool_calls]


def test_every_kind_of_method_fails_and_is_restored(aitest_run):
    store = Store()
    agent = agent_using(store, "plain", "coroutine", "generator", "stream")

    result = aitest_run(agent, "Go", faults=[Fault.resource(store, OSError("down"))])

    assert errors(result) == ["OSError: down"] * 4
    assert all(made.injected for made in result.all_tool_calls)
    assert vars(store) == {}


def test_a_fault_may_hold_for_one_method_and_the_first_calls(aitest_run):
    store = Store()
    fault = Fault.resource(store, TimeoutError, "plain", times=1)

    result = aitest_run(agent_using(store, "coroutine", "plain", "plain"), "Go", faults=[fault])

    assert errors(result) == [None, "TimeoutError", None]
    assert [made.injected for made in result.all_tool_calls] == [False, True, False]


def test_an_object_with_slots_fails_without_its_siblings(aitest_run):
    sealed, original = Sealed(), Sealed.plain

    def both() -> str:
        return Sealed().plain() + sealed.plain()

    def sibling() -> str:
        return Sealed().plain()

    agent = Agent(Script([[call("both"), call("sibling")], "done"]), tools=[both, sibling])

    result = aitest_run(agent, "Go", faults=[Fault.resource(sealed, "down")])

    assert errors(result) == ["RuntimeError: down", None]
    assert Sealed.plain is original


def test_the_object_is_restored_when_the_run_raises(aitest_run):
    store = Store()
    agent = replace(agent_using(store), provider=Script([call("use", method="plain")]))

    with pytest.raises(ScriptError) as raised:
        aitest_run(agent, "Go", faults=[Fault.resource(store, "down")])

    assert errors(raised.value.result) == ["RuntimeError: down"]
    assert store.plain() == "real"


async def test_concurrent_runs_meet_only_their_own_faults(aitest_run):
    store = Store()
    faults = [[Fault.resource(store, "one")], [], [Fault.resource(store, "two")]]

    results = await asyncio.gather(
        *(aitest_run(agent_using(store, "coroutine"), "Go", faults=each) for each in faults)
    )

    assert [errors(r) for r in results] == [["RuntimeError: one"], [None], ["RuntimeError: two"]]
    assert vars(store) == {}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault.resource(Store(), "down", "plian"), "no method 'plian'. Did you mean 'plain'"),
        (Fault.resource({}, "down", "get"), "built-in type dict"),
        (Fault.resource(object(), "down"), "no public method"),
    ],
)
def test_a_target_that_cannot_fail_is_refused(aitest_run, fault, message):
    with pytest.raises(ConfigError, match=message):
        aitest_run(Agent(Script(["done"])), "Go", faults=[fault])


def test_a_fault_that_never_fired_fails_the_test_unless_optional(suite):
    suite.write(
        """
        class Store:
            def search(self): ...

        @pytest.mark.parametrize("optional", [True, False])
        def test_it(aitest_run, optional):
            fault = Fault.resource(Store(), "down", "search", optional=optional)
            assert aitest_run(Agent(Script(["done"])), "Go", faults=[fault])
        """
    )

    ran = suite.run()

    ran.assert_outcomes(passed=1, failed=1)
    ran.stdout.fnmatch_lines(["*test_it?False?*", "Fault.resource(Store.search) never fired*"])
