"""Checks that may have shown nothing: warnings, and failures under `--aitest-strict`."""

import inspect
import warnings
from collections.abc import Iterable
from types import CodeType
from typing import TypeVar

from . import _bytecode
from ._engine import active, bridge
from ._errors import WeakCheckWarning

__tracebackhide__ = True

T = TypeVar("T")

# The code that asked each predicate which was false, for as long as the check of a trial runs.
askers_of_false: list[CodeType] | None = None


def warn(message: str) -> None:
    if active.engine_is_loaded():
        message = bridge.send("scrub", text=message)
    test = active.current_test()
    if not (test and test.fails_for(message)):
        warnings.warn(message, WeakCheckWarning, stacklevel=bridge.caller().stacklevel)


def warn_of_each(messages: Iterable[str]) -> None:
    for message in messages:
        warn(message)


def answer(value: T, question: str) -> T:
    """For what fails no test by itself, on its way to the user."""
    frame = _bytecode.users_frame()
    if _bytecode.discards_value(frame):
        warn(f"{question} only answers, and nothing looked at its answer. Put `assert` before it.")
    elif value is False and askers_of_false is not None:
        askers_of_false.append(frame.f_code)
    return value


def note_failure(failure: str) -> None:
    """For what is about to be raised. In another thread or task, it may never reach the test."""
    test = active.current_test()
    function = getattr(test and test.item, "function", None)
    code = getattr(function and inspect.unwrap(function), "__code__", None)
    if test and code and askers_of_false is None and not _bytecode.error_is_seen_by(code):
        first_line = failure.partition("\n")[0]
        test.unread.append(
            Unread(
                f"this was raised in another thread or task, and the test passed: {first_line}\n"
                "Wait for that one's result, so that it can fail the test."
            )
        )


class Unread:
    """Something that the test has to look at before it ends."""

    def __init__(self, complaint: str) -> None:
        self.complaint = complaint
        self.is_read = False

    @classmethod
    def until_read(cls, value: T, what: str, advice: str) -> T:
        """For a value whose class calls `note_reading`."""
        if test := active.current_test():
            caller = bridge.caller()
            place = f"{caller.file.name}:{caller.line}"
            vars(value)["_unread"] = unread = cls(f"nothing looked at {what} at {place}. {advice}")
            test.unread.append(unread)
        return value

    @staticmethod
    def note_reading(value: object) -> None:
        if unread := vars(value).get("_unread"):
            unread.is_read = True
