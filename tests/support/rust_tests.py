"""Builds a Rust test file against the crate that `cargo test` has built."""

import json
import subprocess
from functools import cache
from pathlib import Path

from .paths import ROOT

CARGO_TEST = ["cargo", "test", "--locked", "-p", "aitest", "--all-features", "--test", "suite"]
CARGO_TEST += ["--manifest-path", str(ROOT / "Cargo.toml")]


@cache
def library():
    command = [*CARGO_TEST, "--no-run", "--message-format=json"]
    built = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    files = [file for line in built.splitlines() for file in json.loads(line).get("filenames", [])]
    return next(Path(file) for file in files if "libaitest-" in file and file.endswith(".rlib"))


def compile_test(folder: Path, source: str) -> Path:
    """`source` is relative to `folder`, as cargo would give it. Warnings are errors."""
    links = ["--extern", f"aitest={library()}", "-L", library().parent]
    command = ["rustc", "--test", "--edition=2024", "-Dwarnings", *links, source, "-o", "built"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder / "built"
