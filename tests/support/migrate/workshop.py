"""Writes suites, migrates them with the `aitest` program, and runs the result on a mock model."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from support import PATIENCE
from support.vendors import Call, Raw, Reply, Usage

PROGRAM = Path(sys.executable).with_name("aitest")
COMMAND = shlex.quote(str(PROGRAM))

MODEL = {"name": "mock", "type": "OPENAI", "model": "gpt-4o", "baseUrl": "{{MODEL_URL}}"}
KV = {"name": "kv", "type": "stdio", "command": f"{COMMAND} serve kv"}
BANK = {"name": "bank", "type": "stdio", "command": f"{COMMAND} serve bank"}


def doing(*calls, say="Done."):
    """A prompt on which the model makes these calls, each a name and arguments, and answers."""
    return json.dumps({"calls": calls, "say": say}, indent=1)


def obey(body):
    """Obeys `doing`, fails on "down", and repeats any other prompt. It also judges."""
    last = body["messages"][-1]
    if "response_format" in body:
        asked = last["content"].rfind("Shall I book") > last["content"].rfind("Booked.")
        return json.dumps({"reasoning": "Plain.", "passed": asked})
    prompt = next(m["content"] for m in reversed(body["messages"]) if m["role"] == "user")
    if prompt == "down":
        return Raw(400, {"error": {"message": "the provider is down"}})
    plan = json.loads(prompt) if prompt.startswith('{\n "calls"') else {"calls": [], "say": prompt}
    usage = Usage(input=90, output=10)
    if plan["calls"] and last["role"] == "user":
        return Reply(calls=[Call(*call) for call in plan["calls"]], usage=usage)
    return Reply(plan["say"], usage=usage)


def suite_of(*sessions, servers=(), agent=None, **keys):
    """A file with one agent, which has all the servers."""
    clerk = {"name": "clerk", "provider": "mock", "servers": [s["name"] for s in servers]}
    agents = [clerk | (agent or {})]
    return {"providers": [MODEL], "servers": servers, "agents": agents, "sessions": sessions} | keys


def session(name, *tests, **keys):
    return {"name": name, "tests": tests} | keys


def step(name, prompt, *assertions, **keys):
    return {"name": name, "prompt": prompt, "assertions": assertions} | keys


def check(kind, **keys):
    return {"type": kind} | keys


@dataclass
class Outcome:
    kind: str
    message: str = ""


class Workshop:
    def __init__(self, path: Path, model=None) -> None:
        self.path = path
        self.out = path / "out"
        self.model = model
        (path / "pytest.ini").write_text("[pytest]\n")

    def write(self, content, name="suite.yaml"):
        """Text and bytes are written as they are, and anything else as JSON, which is YAML too."""
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(content)
        return name

    def attempt(self, name="suite.yaml", out="out"):
        return self.run(PROGRAM, "migrate", name, "--out", out)

    def migrate(self, content, name="suite.yaml"):
        """What the program printed. All that it wrote must satisfy ruff."""
        done = self.attempt(self.write(content, name))
        assert (done.returncode, done.stderr) == (0, "")
        for job in (["check"], ["format", "--diff"]):
            ruff = self.run(PROGRAM.with_name("ruff"), *job, "--isolated", "--no-cache", "out")
            assert ruff.returncode == 0, ruff.stdout + ruff.stderr
        return done.stdout

    def files(self, out="out"):
        return {file.name: file.read_text("utf-8") for file in (self.path / out).glob("*.py")}

    def pytest(self, *words, **env):
        """Each test's outcome, in the order of the run, by `Class::method`."""
        plugins = ["-p", "aitest", "-p", "no:cacheprovider", f"--basetemp={self.path / 'temp'}"]
        if self.model:
            env = {"MODEL_URL": self.model.base_url} | env
        command = [sys.executable, "-m", "pytest", *plugins, "--junitxml=junit.xml", *words]
        done = self.run(*command, self.out.name, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **env)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        outcomes = {}
        for case in ElementTree.parse(self.path / "junit.xml").iter("testcase"):
            name = f"{case.get('classname').rpartition('.')[2]}::{case.get('name')}"
            ends = [end for end in case if end.tag in ("failure", "error", "skipped")]
            found = [Outcome(end.tag, end.get("message")) for end in ends]
            outcomes[name] = found[0] if found else Outcome("passed")
        return outcomes

    def passes(self, *words, **env):
        """Runs the tests, all of which must pass with no weak check, and gives their names."""
        outcomes = self.pytest("--aitest-strict", *words, **env)
        assert {name: end for name, end in outcomes.items() if end.kind != "passed"} == {}
        return list(outcomes)

    def conversations(self, role="user"):
        """For each request to the model, the texts of one role."""
        bodies = [request.body for request in self.model.requests]
        return [[m["content"] for m in body["messages"] if m["role"] == role] for body in bodies]

    def run(self, *words, **env):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        return subprocess.run(
            [str(word) for word in words],
            cwd=self.path,
            env=inherited | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=3 * PATIENCE,
        )
