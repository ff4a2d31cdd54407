"""Finds the processes, descriptors and threads that a test run may leave behind."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path


def is_running(pid: int) -> bool:
    """A zombie counts as ended, since a container may have no process that reaps it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        if Path("/proc/self").exists():
            return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def working_in(folder: Path) -> list[str]:
    """The commands of the live processes in that folder. Ids would not do, as they are reused."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == folder.resolve():
                found.append((process / "cmdline").read_text().replace("\0", " "))
    return found


def held() -> dict[str, int]:
    """What this process has. Its children include those that ended and were not waited for."""
    children = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            children += int(stat.read_bytes().rpartition(b") ")[2].split()[1]) == os.getpid()
    return {
        "children": children,
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
        "threads": len(list(Path("/proc/self/task").iterdir())),
    }
