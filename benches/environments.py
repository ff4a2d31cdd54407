"""The wheel under test, and the machine and versions on which figures were taken."""

import json
import os
import platform
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parent.parent
# scripts/bench makes one for each contender here.
ENVIRONMENTS = ROOT / ".counterparts" / "bench"

_PACKAGES = {"aitest": ["pytest-aitest", "pytest"], "peer": ["pydantic-ai-slim", "openai", "mcp"]}


def build_wheel(folder: Path) -> Path:
    command = ["maturin", "build", "--release", "--locked", "--out", str(folder)]
    # Standard output is for the table.
    subprocess.run(command, cwd=ROOT, stdout=2, check=True)
    return next(folder.glob("*.whl"))


def install(wheel: Path) -> None:
    pip = [str(ENVIRONMENTS / "aitest" / "bin" / "python"), "-m", "pip"]
    options = ["--quiet", "--no-deps", "--force-reinstall"]
    subprocess.run([*pip, "install", *options, str(wheel)], check=True)


def install_npm_package() -> None:
    subprocess.run([ROOT / "scripts/npm-pack"], stdout=2, check=True)
    ours = json.loads((ROOT / "typescript/package.json").read_text())
    wanted = [f"dist/aitest-{ours['version']}.tgz", f"vitest@{ours['devDependencies']['vitest']}"]
    shutil.rmtree(ENVIRONMENTS / "npm", ignore_errors=True)
    options = ["--prefix", str(ENVIRONMENTS / "npm"), "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(
        ["npm", "install", *options, str(ROOT / wanted[0]), wanted[1]], stdout=2, check=True
    )


def describe() -> str:
    cpu = _field("/proc/cpuinfo", "model name") or platform.machine()
    gib = int(_field("/proc/meminfo", "MemTotal").split()[0]) / 2**20
    versions = [
        f"{name} {package.version}"
        for environment, names in _PACKAGES.items()
        for site in (ENVIRONMENTS / environment).glob("lib/python*/site-packages")
        for name in names
        for package in metadata.distributions(name=name, path=[str(site)])
    ]
    return (
        f"- Machine: {cpu}, {len(os.sched_getaffinity(0))} cores, {gib:.0f} GiB, "
        f"Linux {platform.release()}\n"
        f"- Versions: Python {platform.python_version()}, {', '.join(versions)}"
    )


def _field(path: str, name: str) -> str:
    fields = (line.partition(":") for line in Path(path).read_text().splitlines())
    return next((value.strip() for key, _, value in fields if key.strip() == name), "")
