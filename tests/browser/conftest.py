"""Reports of the suites in samples/, opened in the Chromium on PATH."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import PATIENCE
from support.browser.fixtures import browser as browser
from support.browser.fixtures import visit as visit
from support.browser.pages import render

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def sample(tmp_path_factory, clean_environment):
    """`sample(name, *args)` runs samples/NAME.py once, and gives the path of its HTML report."""

    @functools.cache
    def run(name, *args):
        folder = tmp_path_factory.mktemp(name)
        shutil.copytree(HERE / "samples", folder, dirs_exist_ok=True)
        (folder / "pytest.ini").write_text("[pytest]")
        env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
        env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(HERE.parent)}
        reports = ["--aitest-html=report.html", "--aitest-json=report.json"]
        command = [sys.executable, "-m", "pytest", "-p", "aitest", f"{name}.py", *reports, *args]
        done = subprocess.run(
            command,
            cwd=folder,
            env=env,
            capture_output=True,
            errors="replace",
            timeout=5 * PATIENCE,
        )
        assert (folder / "report.html").exists(), done.stdout + done.stderr
        return folder / "report.html"

    return run


@pytest.fixture(scope="session")
def everything(sample, tmp_path_factory):
    """A report with verdicts, images, sub-agents, trials, an outage, a host and a variant."""
    folder = tmp_path_factory.mktemp("everything")
    mixed = json.loads(sample("mixed").with_suffix(".json").read_text())
    # Real hosts run only in tests/hosts, so one run is given what a host adds to a record.
    hosted = next(test for test in mixed["tests"] if "host" in test["name"])["runs"][0]["record"]
    hosted["agent"]["host"] = {"name": "codex", "version": "1.0"}
    hosted["host_changes"] = [{"server": "functions", "tool": "pay", "what": "cuts its text"}]
    (folder / "mixed.json").write_text(json.dumps(mixed))
    return render(sample("solo").with_suffix(".json"), folder / "report.html", "mixed.json")
