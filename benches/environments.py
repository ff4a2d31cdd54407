"""The wheel under test, and the machine and versions on which figures were taken."""

import os
import platform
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
