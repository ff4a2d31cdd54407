"""The README's first test, with only the model's name changed."""

import re
import sys
from os import pathsep
from pathlib import Path

from support.manual.pages import PAGES


def test_the_first_test_records_and_replays(suite, ollama_url, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=pathsep)
    monkeypatch.setenv("OLLAMA_HOST", ollama_url)
    printed = PAGES["README"].blocks("python")[0].text
    suite.write(re.sub(r'"openai/[^"]+"', '"ollama/smol"', printed), prelude=False)

    suite.run("--aitest-mode=record").assert_outcomes(passed=1)
    monkeypatch.delenv("OLLAMA_HOST")
    replayed = suite.run("--aitest-mode=replay")

    replayed.assert_outcomes(passed=1)
    replayed.stdout.fnmatch_lines(["1 run (1 replayed)*"])
