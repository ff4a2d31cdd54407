"""Installs the npm tarball outside the checkout, and runs the sample: TARBALL [RUNS_PER_POOL]."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "support"))

from processes import working_in  # noqa: E402

PINNED = json.loads((HERE.parents[1] / "typescript/package.json").read_text())["devDependencies"]


def run(folder, program, *words):
    command = [shutil.which(program), *words]
    env = os.environ | {"NO_COLOR": "1", "npm_config_update_notifier": "false"}
    ran = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")
    if ran.returncode != 0:
        sys.exit(f"{command} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
    return ran.stdout


def require_no_process(folder):
    deadline = time.monotonic() + 10
    while left := working_in(folder):
        if time.monotonic() > deadline:
            sys.exit(f"these were left running: {left}")
        time.sleep(0.05)


def main(tarball, repeats="1"):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(shutil.copytree(HERE / "npm", Path(name, "sample")))
        (folder / "package.json").write_text('{"type": "module"}')
        wanted = [
            f"{name}@{PINNED[name]}" for name in ("vitest", "zod", "@modelcontextprotocol/sdk")
        ]
        quiet = ["--ignore-scripts", "--no-audit", "--no-fund"]
        run(folder, "npm", "install", *quiet, str(Path(tarball).resolve()), *wanted)

        assert "add_note" in run(folder, "npx", "aitest", "tools", "--", "node", "server.js")
        run(folder, "node", "--test", "under_node.js")
        assert "1 passed" in run(folder, "npx", "aitest", "report")
        for pool in ("forks", "threads"):
            for _ in range(int(repeats)):
                vitest = ["node_modules/vitest/vitest.mjs", "run", "--testTimeout=60000"]
                assert "1 passed" in run(folder, "node", *vitest, f"--pool={pool}")
                require_no_process(folder)
            print(f"{repeats} runs in the pool {pool} passed, and left no process")


if __name__ == "__main__":
    main(*sys.argv[1:])
