"""A throwaway project, which pytest runs in a process of its own."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import pytest

from .waiting import PATIENCE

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
        process: subprocess.Popen[bytes] = self.pytester.popen(
            self.command(*args),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        return process

    def aitest(self, *args: str | Path) -> pytest.RunResult:
        """Runs the program."""
        return self.pytester.run(Path(sys.executable).with_name("aitest"), *args, timeout=PATIENCE)

    def report(self, name: str = "report.json") -> Any:
        """What `--aitest-json=report.json` wrote."""
        return json.loads((self.path / name).read_text(encoding="utf-8"))

    def rows(self) -> dict[str, Any]:
        """The report's tests, by their names less the file."""
        return {test["name"].partition("::")[2]: test for test in self.report()["tests"]}

    def command(self, *args: str | Path) -> list[str]:
        words = [str(arg) for arg in args]
        xdist = ["-p", "xdist"] if any(word.startswith("-n") for word in words) else []
        basetemp = f"--basetemp={self.path.with_name(f'{self.path.name}-temp')}"
        plugins = ["-p", "aitest", "-p", "no:cacheprovider", *xdist]
        return [sys.executable, "-m", "pytest", *plugins, basetemp, *words]
