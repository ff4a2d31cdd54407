"""A lending library's tools, and a way to read what a check says."""

from typing import Any

import pytest

from pytest_aitest import Agent, Script, ToolError, call


def search(title: str, limit: int = 5) -> dict:
    """Finds books by title."""
    return {"title": title, "copies": 2, "shelves": ["A1", "C4"]}


def lend(book: str, days: int = 14) -> str:
    """Lends a book."""
    if days > 28:
        raise ToolError("too_long", "a loan lasts 28 days at most")
    return f"{book} is due in {days} days"


def discard(book: str) -> str:
    """Takes a book out of the catalogue."""
    return "discarded"


def annotate(note: Any = None, tool: Any = None) -> Any:
    """Keeps any value."""
    return note


SEARCH = call("search", title="Emma")
LEND = call("lend", book="Emma", days=7)
REFUSED_LOAN = call("lend", book="Emma", days=90)
DISCARD = call("discard", book="Emma")


def librarian(*steps, **fields):
    fields = {"name": "librarian", "tools": [search, lend, discard, annotate]} | fields
    return Agent(Script(list(steps)), **fields)


def complaint(check, /, *args, **kwargs):
    """What a check says when it fails, without the transcript."""
    with pytest.raises(AssertionError) as failure:
        check(*args, **kwargs)
    return str(failure.value).partition("\n\n")[0]
