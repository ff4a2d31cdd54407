"""Seeded runs against stress/samples/unruly.sh, each with the outcome that it must have."""

import random
from dataclasses import dataclass
from pathlib import Path

from pytest_aitest import Agent, MCPServer, Script, Wait, call
from support.paths import TESTS

UNRULY = ["sh", str(TESTS / "stress/samples/unruly.sh")]

ANSWERED = ["echo", "babble", "shout", "notify", "ramble"]
CRASHES = ["exit", "kill", "stammer"]
HANGS = ["hang", "block", "gush"]
FAILED_STARTS = ["dies", "mute"]


@dataclass
class Plan:
    name: str
    habits: list[str]
    scope: str
    #: Calls that the server answers, and perhaps a last one that it does not.
    tools: list[str]
    #: What ends a hang: the "tool" limit, the "run" limit, or the test's "cancel".
    ended_by: str | None = None
    seconds: float = 600

    @property
    def starts(self) -> bool:
        return set(FAILED_STARTS).isdisjoint(self.habits)

    def agent(self, folder: Path) -> Agent:
        wait = Wait.ready(200 if "mute" in self.habits else 120_000)
        server = MCPServer([*UNRULY, *self.habits], cwd=folder, scope=self.scope, wait=wait)
        script = Script([*map(call, self.tools), self.name])
        limit = self.seconds if self.ended_by == "tool" else 600
        return Agent(script, name=self.name, mcp_servers=[server], tool_timeout=limit)


def plans() -> list[Plan]:
    dice = random.Random(1)
    return [_plan(f"run {number}", dice) for number in range(1000)]


def _plan(name: str, dice: random.Random) -> Plan:
    odds = {"parent": 0.1, "stubborn": 0.02, "dies": 0.04, "mute": 0.04}
    habits = [habit for habit, chance in odds.items() if dice.random() < chance]
    # Few last for the whole test, so that all stay within the usual limit of 1,024 descriptors.
    scope = "function" if dice.random() < 0.08 else "run"
    if dice.random() < 0.3:
        # Alone in its run, since on a busy machine a short limit would end sound calls too.
        ended_by = dice.choice(["tool", "run", "cancel"])
        return Plan(name, habits, scope, [dice.choice(HANGS)], ended_by, dice.uniform(0.01, 0.6))
    crash = [dice.choice(CRASHES)] if dice.random() < 0.5 else []
    return Plan(name, habits, scope, dice.choices(ANSWERED, k=dice.randrange(3)) + crash)
