"""Installs a package in a fresh environment outside the checkout, and does the main job there.

Usage: python smoke.py PACKAGE, which is a wheel, an sdist or a git+ URL. It runs on any system.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

SAMPLE = Path(__file__).with_name("python")


def smoke(package, folder):
    venv.create(folder / "venv", with_pip=True, symlinks=os.name != "nt")
    programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    project = shutil.copytree(SAMPLE, folder / "project")
    foreign = ("AITEST_", "PYTEST_", "PYTHONPATH", "VIRTUAL_ENV")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    env["PATH"] = os.pathsep.join([str(programs), env["PATH"]])

    def run(program, *arguments):
        if status := subprocess.call([programs / program, *arguments], cwd=project, env=env):
            sys.exit(f"error: {program} {' '.join(arguments)} exited with {status}")

    # With a cache, pip could install a wheel that it built from an earlier state of the source.
    run("python", "-m", "pip", "install", "--quiet", "--no-cache-dir", package)
    run("pytest", "-q")
    run("aitest", "report", "--json", "report.json", "--html", "report.html")

    [test] = json.loads((project / "report.json").read_bytes())["tests"]
    assert test["outcome"] == "passed", test
    assert test["agent_result"]["final_response"] == "Green.", test
    assert b"test_stores_a_value" in (project / "report.html").read_bytes()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    given = sys.argv[1]
    with tempfile.TemporaryDirectory(prefix="aitest-smoke-") as name:
        smoke(given if given.startswith("git+") else str(Path(given).resolve()), Path(name))
