"""Keeps secrets out of what pytest writes of an agent test, such as its JUnit text."""

import contextlib
from collections.abc import Callable
from typing import Any

import pytest
from _pytest.junitxml import xml_key

from .._engine import active


def scrub(report: pytest.TestReport) -> None:
    from .._engine import bridge

    texts: dict[str, None] = {}
    parts = [
        report.longrepr,
        report.sections,
        report.user_properties,
        getattr(report, "wasxfail", ""),
    ]
    _map_texts(parts, lambda text: texts.setdefault(text) or text)
    # Half an emoji cannot be sent, and is no part of a secret.
    sent = [text.encode(errors="replace").decode() for text in texts]
    scrubbed = zip(texts, sent, bridge.send("scrub_report", texts=sent), strict=True)
    if changed := {text: after for text, before, after in scrubbed if after != before}:
        parts = _map_texts(parts, lambda text: changed.get(text, text))
        report.longrepr, report.sections, report.user_properties, reason = parts
        if reason:
            report.wasxfail = reason


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    """A test's name may hold a secret too, and only the file can be rid of that."""
    junit = session.config.stash.get(xml_key, None)
    if junit is not None and active.engine_is_loaded():
        from .._engine import bridge
        from .._errors import AITestError

        # pytest has already said so if the file could not be written.
        with contextlib.suppress(AITestError):
            bridge.send("scrub_file", path=junit.logfile)


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Changes pytest's own objects in place."""
    if isinstance(value, str):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(_map_texts(item, change) for item in value)
    if type(value).__module__.startswith("_pytest.") and hasattr(value, "__dict__"):
        fields = vars(value)
        fields.update({name: _map_texts(field, change) for name, field in fields.items()})
    return value
