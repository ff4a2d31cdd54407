"""What a test run may leave behind, as /proc shows it."""

import os
from contextlib import suppress
from pathlib import Path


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
