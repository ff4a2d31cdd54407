"""The engine. Private: `crates/aitest/src/bridge/schema` has the shapes of its messages.

A message is JSON and a list of handles, to which the JSON refers by their places.
"""

from collections.abc import Callable
from typing import final

__version__: str

@final
class Handle:
    """Keeps an object of the engine alive."""

def send(request: str, handles: list[Handle]) -> tuple[str, list[Handle]]: ...
def send_check(
    request: str, handles: list[Handle], matchers: Callable[[int, str], bool]
) -> tuple[str, list[Handle]]:
    """Asks `matchers` whether the one with this number is true of this JSON, and raises as it."""

def send_detached(request: str, handles: list[Handle]) -> tuple[str, list[Handle]]:
    """Lets other threads run meanwhile."""

def send_interruptibly(request: str, handles: list[Handle]) -> tuple[str, list[Handle]]:
    """Waits for processes to end, and hurries them if a signal's handler raises meanwhile."""

def interrupt() -> None: ...
def main(argv: list[str]) -> int: ...
