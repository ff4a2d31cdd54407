"""What the user's code does with a value that it gets from us, read from its next instruction."""

import dis
import inspect
import itertools
from types import CodeType, FrameType

_CACHE, _POP_TOP = dis.opmap["CACHE"], dis.opmap["POP_TOP"]
# Python 3.11 makes a call in two instructions.
_PRECALL = dis.opmap.get("PRECALL")
_RAISE, _LOAD_ATTR = dis.opmap["RAISE_VARARGS"], dis.opmap["LOAD_ATTR"]


def users_frame() -> FrameType:
    frame = inspect.currentframe()
    while (
        frame and frame.f_back and frame.f_globals.get("__name__", "").startswith("pytest_aitest.")
    ):
        frame = frame.f_back
    assert frame is not None
    return frame


def discards_value(frame: FrameType) -> bool:
    """Whether the call or the attribute that `frame` is waiting for is a statement of its own."""
    code, at = frame.f_code.co_code, frame.f_lasti
    for _ in range(2 if code[at] == _PRECALL else 1):
        at += 2
        while at < len(code) and code[at] == _CACHE:
            at += 2
    return at < len(code) and code[at] == _POP_TOP


def reads_attribute(frame: FrameType) -> bool:
    """Whether `frame` is at a dot, and not in a function such as `hasattr`."""
    return frame.f_code.co_code[frame.f_lasti] == _LOAD_ATTR


def can_fail_a_test(code: CodeType) -> bool:
    """Whether it asserts, raises, or uses a function that does, going by the name."""
    is_named = any(name.startswith(("assert", "expect", "fail")) for name in code.co_names)
    return is_named or _RAISE in code.co_code[::2]


def returns_a_value(code: CodeType) -> bool:
    """Whether it has a `return` with anything but None."""
    return any(
        (this.opname == "RETURN_CONST" and this.argval is not None)
        or (
            this.opname == "RETURN_VALUE" and (before.opname, before.argval) != ("LOAD_CONST", None)
        )
        for before, this in itertools.pairwise(dis.get_instructions(code))
    )


def is_called_from(code: CodeType | None) -> bool:
    """Whether `code` is on this stack, so that an exception would reach it."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    return frame is not None
