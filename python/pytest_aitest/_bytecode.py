"""What the user's code does with a value that it gets from us, read from its next instruction."""

import dis
import inspect
import itertools
from types import CodeType, FrameType

_CACHE, _POP_TOP = dis.opmap["CACHE"], dis.opmap["POP_TOP"]
# Python 3.11 makes a call in two instructions.
_PRECALL = dis.opmap.get("PRECALL")
_PUSH_EXC_INFO = dis.opmap["PUSH_EXC_INFO"]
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


def error_is_seen_by(test: CodeType) -> bool:
    """Whether an exception raised here would reach `test`, or a `try` or `with` of its file."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not test:
        if frame.f_code.co_filename == test.co_filename and _has_handler(frame):
            return True
        frame = frame.f_back
    return frame is not None


def _has_handler(frame: FrameType) -> bool:
    entries = getattr(dis.Bytecode(frame.f_code), "exception_entries", ())
    handlers = (entry.target for entry in entries if entry.start <= frame.f_lasti < entry.end)
    return any(frame.f_code.co_code[target] == _PUSH_EXC_INFO for target in handlers)
