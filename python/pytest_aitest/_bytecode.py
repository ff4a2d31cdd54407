"""What the user's code does with a value that it gets from us, read from its next instruction."""

import dis
import inspect
from types import CodeType, FrameType

_CACHE, _POP_TOP = dis.opmap["CACHE"], dis.opmap["POP_TOP"]
# Python 3.11 makes a call in two instructions.
_PRECALL = dis.opmap.get("PRECALL")
_RAISE = dis.opmap["RAISE_VARARGS"]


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


def can_fail_a_test(code: CodeType) -> bool:
    """Whether it asserts, raises, or uses `pytest.fail` or `expect`."""
    return _RAISE in code.co_code[::2] or not {"fail", "expect"}.isdisjoint(code.co_names)
