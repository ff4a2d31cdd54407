"""Runs the sample suites and the `aitest` program in a throwaway folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import PATIENCE
from support.paths import TESTS
from support.vendors import Call, Raw, Reply, Usage

SAMPLES = TESTS / "reports/samples"
PROGRAM = Path(sys.executable).with_name("aitest")


def obey(body):
    """A model that obeys "call TOOL…" and "down", and repeats any other prompt."""
    last = body["messages"][-1]
    words = last["content"].split() if last["role"] == "user" else ["done"]
    if words == ["down"]:
        return Raw(503, {"error": {"message": "the provider is down"}})
    usage = Usage(input=1000, output=100)
    if words[0] == "call":
        return Reply(calls=[Call(name) for name in words[1:]], usage=usage)
    return Reply(" ".join(words), usage=usage)


class Project:
    def __init__(self, path: Path, model=None) -> None:
        self.path = path
        self.timeout = 3 * PATIENCE
        self.env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        (path / "pytest.ini").write_text("[pytest]\n")
        if model:
            self.use(model)

    def use(self, model):
        """Sends every `openai/` model's requests to this mock."""
        self.env |= {"OPENAI_BASE_URL": model.base_url, "OPENAI_API_KEY": "report-key-0123456789"}
        return model

    def run(self, *words, **env) -> subprocess.CompletedProcess[str]:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        return subprocess.run(
            [str(word) for word in words],
            cwd=self.path,
            env=inherited | self.env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=self.timeout,
        )

    def pytest(self, sample: str, *words, **env):
        """Runs `samples/<sample>.py` as `test_<sample>.py`."""
        name = f"test_{sample}.py"
        shutil.copy(SAMPLES / f"{sample}.py", self.path / name)
        plugins = ["-p", "aitest", "-p", "no:cacheprovider"]
        basetemp = f"--basetemp={self.path / 'temp'}"
        return self.run(sys.executable, "-m", "pytest", *plugins, basetemp, name, *words, **env)

    def aitest(self, *words, status=0):
        """With `status=None`, either verdict will do."""
        ran = self.run(PROGRAM, *words)
        assert ran.returncode in ([0, 1] if status is None else [status]), ran.stdout + ran.stderr
        return ran

    def save(self, name: str, report) -> str:
        (self.path / name).write_text(json.dumps(report, indent=1), encoding="utf-8")
        return name

    def text(self, name: str) -> str:
        return (self.path / name).read_text(encoding="utf-8")

    def load(self, name: str = "report.json") -> dict:
        return json.loads(self.text(name), parse_constant=refuse)

    def journal(self) -> Path:
        (path,) = (self.path / ".aitest").glob("journal-*.jsonl")
        return path

    def merged(self, *reports) -> dict:
        """What `aitest report` makes of these reports."""
        names = [self.save(f"part{index}.json", part) for index, part in enumerate(reports)]
        self.aitest("report", *names, "--json", "merged.json")
        return self.load("merged.json")


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def rows(report) -> dict[str, dict]:
    """A report's tests, by their names less the file."""
    return {test["name"].rpartition(".py::")[2]: test for test in report["tests"]}
