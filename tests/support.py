"""Helpers for tests that run pytest itself, or watch processes."""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PATIENCE = 60

# Kept to one line, so that line numbers in the source are off by just one.
PRELUDE = (
    "import asyncio, os, sys, pytest; from pytest_aitest import *; "
    "KV = [sys.executable, '-m', 'pytest_aitest.testing.mcp_server']; "
    "BANK = [sys.executable, '-m', 'pytest_aitest.testing.banking_mcp']\n"
)


class Suite:
    """Only aitest is loaded. `-n` adds xdist, and `-p NAME` adds any other plugin."""

    def __init__(self, pytester: pytest.Pytester) -> None:
        self.pytester = pytester
        self.path = pytester.path
        pytester.makeini("[pytest]")

    def write(self, source: str, name: str = "test_it.py", *, prelude: bool = True) -> Path:
        """Writes a file. A Python file starts with `PRELUDE`, unless told not to."""
        text = textwrap.dedent(source).lstrip("\n")
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        start = PRELUDE if prelude and path.suffix == ".py" else ""
        path.write_text(start + text, encoding="utf-8")
        return path

    def run(self, *args: str | Path) -> pytest.RunResult:
        return self.pytester.run(*self.command(*args), timeout=3 * PATIENCE)

    def start(self, *args: str | Path) -> subprocess.Popen[bytes]:
        """Starts pytest without waiting, in its own process group as a shell would."""
        return self.pytester.popen(
            self.command(*args),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def report(self, name: str = "report.json") -> dict:
        """What `--aitest-json=report.json` wrote."""
        return json.loads((self.path / name).read_text(encoding="utf-8"))

    def rows(self) -> dict[str, dict]:
        """The report's tests, by their names less the file."""
        return {test["name"].partition("::")[2]: test for test in self.report()["tests"]}

    def command(self, *args: str | Path) -> list[str]:
        words = [str(arg) for arg in args]
        xdist = ["-p", "xdist"] if any(word.startswith("-n") for word in words) else []
        basetemp = f"--basetemp={self.path.with_name(f'{self.path.name}-temp')}"
        plugins = ["-p", "aitest", "-p", "no:cacheprovider", *xdist]
        return [sys.executable, "-m", "pytest", *plugins, basetemp, *words]


def eventually(condition):
    """Waits for `condition()` to be true, and returns it."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_running(pid: int) -> bool:
    """A zombie counts as ended, since a container may have no process that reaps it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        if Path("/proc/self").exists():
            return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
