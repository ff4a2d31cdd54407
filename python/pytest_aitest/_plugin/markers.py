"""The markers, and what they say about a test."""

from collections.abc import Sequence
from typing import Any

import pytest

# The fixtures that work through the test's lab.
LAB_FIXTURES = frozenset(
    ["aitest_run", "aitest_workspace", "judge", "llm_assert", "llm_assert_image", "llm_score"]
)
_FIXTURES = LAB_FIXTURES | {"agent_factory", "provider_factory", "skill_factory"}
_RULES = ("volatile", "unordered")
_LIMITS = ("timeout_ms", "max_turns", "max_iterations")
_LAB_OPTIONS = (*_LIMITS, "skip_on_rate_limit", *_RULES, "known_failure")
_TRIAL_OPTIONS = ("trials", "min_pass_rate")
_OPTIONS = _LAB_OPTIONS + _TRIAL_OPTIONS
_DESCRIPTIONS = {
    f"aitest({', '.join(_OPTIONS)})": "an agent test. Using aitest_run adds it.",
    "aitest_skip_report": "leave this test out of aitest's reports.",
    "session(name)": "go on with the conversation and the servers of the last test of this name.",
}


def declare(config: pytest.Config) -> None:
    for marker, description in _DESCRIPTIONS.items():
        config.addinivalue_line("markers", f"{marker}: {description}")


def pytest_itemcollected(item: pytest.Item) -> None:
    if "aitest_run" in getattr(item, "fixturenames", ()) and not is_agent_test(item):
        item.add_marker("aitest")


def is_agent_test(item: pytest.Item) -> bool:
    return item.get_closest_marker("aitest") is not None


def uses_aitest(item: pytest.Item) -> bool:
    return not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ())) or is_agent_test(item)


def any_uses_aitest(items: Sequence[pytest.Item]) -> bool:
    """Quicker than asking each, which would look at the markers of its parents again."""
    parents = {item.parent for item in items if item.parent}
    nodes = {node for parent in parents for node in parent.listchain()}
    own = (marker.name for node in (*nodes, *items) for marker in node.own_markers)
    return "aitest" in own or any(
        not _FIXTURES.isdisjoint(getattr(item, "fixturenames", ())) for item in items
    )


def is_reported(item: pytest.Item) -> bool:
    return item.get_closest_marker("aitest_skip_report") is None


def stable_id(item: pytest.Item) -> str:
    """The node id, without the group that some versions of xdist append to it."""
    if isinstance(item, pytest.Function) and item.parent is not None:
        return f"{item.parent.nodeid}::{item.name}"
    return item.nodeid


def session_key(item: pytest.Item) -> str | None:
    marker = item.get_closest_marker("session")
    # So plain a name may also be the marker of a suite's other tests.
    if marker is None or not is_agent_test(item):
        return None
    name = marker.args[0] if marker.args else marker.kwargs.get("name", "")
    callspec = getattr(item, "callspec", None)
    return f"{item.nodeid.partition('::')[0]}::{name}" + (f"[{callspec.id}]" if callspec else "")


def trial_options_of(item: pytest.Item) -> dict[str, Any]:
    return {
        name: marker.kwargs[name]
        for marker in reversed(list(item.iter_markers("aitest")))
        for name in _TRIAL_OPTIONS
        if marker.kwargs.get(name) is not None
    }


def options_of(item: pytest.Item) -> dict[str, Any]:
    """What the `aitest` markers tell the lab. The closest marker wins, option by option."""
    from .._arguments import patterns_of, refuse_unknown
    from .._errors import ConfigError

    __tracebackhide__ = True
    options: dict[str, Any] = {}
    owners: dict[str, object] = {}
    for node, marker in reversed(list(item.iter_markers_with_node("aitest"))):
        if marker.args:
            raise ConfigError(f"@pytest.mark.aitest takes only keywords: {', '.join(_OPTIONS)}.")
        refuse_unknown(marker.kwargs, _OPTIONS, "@pytest.mark.aitest")
        given = {name: value for name, value in marker.kwargs.items() if name in _LAB_OPTIONS}
        for name in given.keys() & _RULES:
            # A line that a failure suggests may be pasted beside the test's own marker.
            beside = options[name] if owners.get(name) is node else []
            own = patterns_of(given[name], f"@pytest.mark.aitest's {name}")
            given[name], owners[name] = [*dict.fromkeys(beside + own)], node
        options |= given
        if "max_iterations" in options:
            options["max_turns"] = options.pop("max_iterations")
    return options
