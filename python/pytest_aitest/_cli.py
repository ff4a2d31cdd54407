"""The wheel's entry points to the engine's `aitest` program."""

import signal
import sys

from . import _native


def run(*command: str) -> int:
    """Runs the program with `command` in front of this process's arguments."""
    # Python's own handler would not be called until the engine returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main([*command, *sys.argv[1:]])


def main() -> int:
    return run()


def report() -> int:
    return run("report")


# A gateway's `mcp_config` starts the program this way, so that it need not be on PATH.
if __name__ == "__main__":
    sys.exit(main())
