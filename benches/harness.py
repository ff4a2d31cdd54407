"""Runs a contender's suite in a pytest process, and checks that it did all of the work."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .model import Model
from .suites import server
from .suites.work import WARM_UP_RUNS, Work

Figures = dict[str, float]

REPORTS = {"json": "report.json", "html": "report.html", "md": "report.md"}
REPORT_FLAGS = tuple(f"--aitest-{kind}={name}" for kind, name in REPORTS.items())
RECORD, REPLAY = "--aitest-mode=record", "--aitest-mode=replay"

_VITEST_CONFIG = (
    'import aitest from "aitest/vitest/config";\nexport default { plugins: [aitest()] };'
)
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


class BenchError(Exception):
    """A figure could not be had, or would not mean what it says."""


class Contender(NamedTuple):
    environment: str
    suite: str


AITEST = Contender("aitest", "test_aitest.py")
VITEST = Contender("npm", "aitest.test.ts")
PEER = Contender("peer", "test_pydantic_ai.py")
LOOP = Contender("pytest", "test_loop.py")
EMPTY = Contender("pytest", "test_empty.py")
EMPTY_WITH_PLUGIN = Contender("aitest", "test_empty.py")


class Done(NamedTuple):
    tests: int
    server_starts: int
    tool_calls: int
    model_replies: int


@dataclass(frozen=True)
class Job:
    contender: Contender
    work: Work
    test: str = "test_each"
    flags: tuple[str, ...] = ()

    def expected(self) -> Done:
        work = self.work
        if self.contender.suite == EMPTY.suite:
            return Done(work.tests, 0, 0, 0)
        timed = WARM_UP_RUNS + work.runs
        runs = {
            "test_in_a_row": timed,
            "test_at_once": timed + 1,
            "test_conversation": work.tests * work.runs,
        }.get(self.test, work.tests)
        asks_model = (
            self.test not in ("test_scripted", "test_conversation") and REPLAY not in self.flags
        )
        return Done(work.tests, 1, runs * work.calls, runs * (work.calls + 1) if asks_model else 0)


class Harness:
    def __init__(self, environments: Path, folder: Path, *, quick: bool) -> None:
        self.folder = folder
        self._environments = environments
        self._quick = quick
        self._model = Model()
        self._tally = folder / "tally"
        self._warm: set[Contender] = set()
        shutil.copytree(Path(__file__).with_name("suites"), folder / "suites")
        (folder / "pytest.ini").write_text("[pytest]\n")

    def size(self, full: int) -> int:
        return max(1, full // 20) if self._quick else full

    def medians(self, repeats: int, *jobs: Job) -> list[Figures]:
        """The jobs take turns, so that a slow spell of the machine falls on all of them."""
        for contender in {job.contender for job in jobs} - self._warm:
            # The first process writes bytecode and fills the page cache.
            self.run(Job(contender, Work(), flags=("--aitest-mode=live",) * (contender == VITEST)))
            self._warm.add(contender)
        rounds = [[self.run(job) for job in jobs] for _ in range(self.size(repeats))]
        return [
            {name: statistics.median(sample[name] for sample in samples) for name in samples[0]}
            for samples in zip(*rounds, strict=True)
        ]

    def run(self, job: Job) -> Figures:
        figures_file = self.folder / "figures.jsonl"
        for stale in [figures_file, *(self.folder / name for name in REPORTS.values())]:
            stale.unlink(missing_ok=True)
        figures_file.touch()
        self._tally.write_bytes(b"")
        self._model.replies = 0
        command, variables = self._command(job)
        env = self._env(job.work) | variables

        # To a file, since a pipe would wake this process for each test's dot.
        with (self.folder / "output").open("w+") as output:
            start = time.perf_counter()
            status = subprocess.call(
                command, cwd=self.folder, env=env, stdout=output, stderr=output
            )
            figures = {"seconds": time.perf_counter() - start}
            output.seek(0)
            printed = output.read()

        if status != 0:
            raise BenchError(f"{' '.join(command)} exited with {status}:\n{printed[-4000:]}")
        self._verify(job, printed)
        for line in figures_file.read_text().splitlines():
            figures |= json.loads(line)
        return figures

    def _command(self, job: Job) -> tuple[list[str], dict[str, str]]:
        """With the variables that stand for its flags."""
        environment, suite = self._environments / job.contender.environment, job.contender.suite
        if job.contender != VITEST:
            pytest = str(environment / "bin" / "pytest")
            return [pytest, "-q", "-x", f"suites/{suite}::{job.test}", *job.flags], {}
        if not (self.folder / "node_modules").exists():
            (self.folder / "node_modules").symlink_to(environment / "node_modules")
            (self.folder / "vitest.config.mjs").write_text(_VITEST_CONFIG)
        node, (flag,) = shutil.which("node") or "node", job.flags
        words = [node, "node_modules/vitest/vitest.mjs", "run", "--reporter=dot", f"suites/{suite}"]
        return words, {"AITEST_MODE": flag.partition("=")[2], "NO_COLOR": "1"}

    def _env(self, work: Work) -> dict[str, str]:
        """Next to nothing is inherited, so that no key, proxy or pytest option has a say."""
        program = (sys.executable, "-I", "-S", "suites/server.py", str(self._tally))
        work = work._replace(model_url=self._model.url, server=program)
        own = {"PATH": os.defpath, "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        return own | _NO_TELEMETRY | {"BENCH_WORK": json.dumps(work._asdict())}

    def _verify(self, job: Job, printed: str) -> None:
        tally = self._tally.read_bytes()
        passed = int(printed.rpartition(" passed")[0].split()[-1])
        starts, calls = tally.count(server.STARTED), tally.count(server.CALLED)
        done = Done(passed, starts, calls, self._model.replies)
        if done != job.expected():
            raise BenchError(f"{job} should have left {job.expected()}, but left {done}")
        if job.flags == REPORT_FLAGS:
            for name in REPORTS.values():
                if not (self.folder / name).is_file():
                    raise BenchError(f"{job} did not write {name}")
