"""Checks as the engine reads them. It decides and explains; Python only evaluates matchers."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin

from .._arguments import refuse_unevaluated
from .._errors import ConfigError
from . import bridge, wire

if TYPE_CHECKING:
    from .._native import Handle
    from ..core.result import AgentResult, ToolCall

__tracebackhide__ = True

_SUMMARY_FIELDS = (
    "success",
    "stop_reason",
    "error",
    "duration_ms",
    "token_usage",
    "cost_usd",
    "cost_known",
    "available_tools",
    "skill_info",
    "effective_system_prompt",
    "exit_code",
    "stdout",
    "stderr",
)


@dataclass
class Wanted:
    """A call that has at least these arguments."""

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Like:
    """A value in which patterns and functions may stand for any part."""

    value: Any


def ask(run: Handle, check: str, operands: Mapping[str, Any]) -> Any:
    return _Matchers().send("ask", check, operands, run=run)


def expect(
    runs: Sequence[Handle], check: str, operands: Mapping[str, Any], subagents: bool | None
) -> Any:
    return _Matchers().send("expect", check, operands, runs=runs, subagents=subagents)


def as_pattern(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, TypeError) as problem:
        raise ConfigError(f"{pattern!r} is not a regular expression: {problem}.") from None


def run_from_fields(result: AgentResult) -> Handle:
    summary = {name: getattr(result, name) for name in _SUMMARY_FIELDS}
    summary["pending"] = [_call_fields(call) for call in result.pending]
    summary["turns"] = [
        wire.fields_of(turn) | {"tool_calls": [_call_fields(call) for call in turn.tool_calls]}
        for turn in result.turns
    ]
    return bridge.get_handle("run_from_fields", fields=wire.set_fields(summary))


def _call_fields(call: ToolCall) -> dict[str, Any]:
    fields = wire.fields_of(call)
    del fields["images"]
    image = call.image_content and wire.base64_of(call.image_content)
    return fields | {"image_content": image or None}


class _Matchers:
    def __init__(self) -> None:
        self._tests: list[Callable[[Any], object]] = []

    def send(self, request: str, check: str, operands: Mapping[str, Any], **about: Any) -> Any:
        _require_names(check, operands)
        try:
            encoded = {name: self._operand(operand) for name, operand in operands.items()}
        except RecursionError:
            raise ConfigError(wire.TOO_DEEP) from None
        fields = about | {"check": {check: wire.set_fields(encoded)}}
        sender = functools.partial(bridge.native.send_check, matchers=self._test)
        return bridge.exchange(request, fields, sender).value

    def _test(self, number: int, value: str) -> bool:
        answer = self._tests[number](json.loads(value))
        refuse_unevaluated(answer, "a matcher")
        return bool(answer)

    def _operand(self, operand: object) -> object:
        match operand:
            case Wanted(tool, arguments):
                return {"tool": tool, "arguments": self._pairs(arguments)}
            case Like(value):
                return self._matcher(value)
            case list():
                return [self._operand(item) for item in operand]
        return operand

    def _pairs(self, wanted: Mapping[Any, Any]) -> list[tuple[str, dict[str, Any]]]:
        return [(_as_key(key), self._matcher(value)) for key, value in wanted.items()]

    def _matcher(self, wanted: Any) -> dict[str, Any]:
        if wire.is_data(wanted) and not callable(wanted):
            return {"equals": wanted}
        match wanted:
            case Mapping():
                return {"object": self._pairs(wanted)}
            case list() | tuple():
                return {"array": [self._matcher(item) for item in wanted]}
            case re.Pattern():
                return self._add(f"/{wanted.pattern}/", lambda value: _search(wanted, value))
            case _ if get_origin(wanted) is not None:
                # Calling `list[int]` on a value would convert it, and so pass for most.
                raise ConfigError(
                    f"{wanted} is no matcher. Give one plain type, such as list, or a function."
                )
            case type():
                return self._add(f"any {wanted.__name__}", lambda value: _is_a(wanted, value))
            case _ if callable(wanted):
                return self._add(_describe(wanted), wanted)
        # Such as `pytest.approx` and `mock.ANY`.
        return self._add(repr(wanted), lambda value: wanted == value)

    def _add(self, description: str, test: Callable[[Any], object]) -> dict[str, Any]:
        self._tests.append(test)
        return {"test": {"id": len(self._tests) - 1, "description": description}}


def _as_key(key: object) -> str:
    """As `json` writes the key of an object."""
    return key if isinstance(key, str) else json.dumps(key, default=str)


def _require_names(check: str, operands: Mapping[str, Any]) -> None:
    for tool in operands.get("tools", [operands.get("tool", "")]):
        if not isinstance(tool, str):
            raise ConfigError(f"{check} takes tools by name alone, not {tool!r}.")


def _is_a(kind: type, value: object) -> bool:
    """As JSON sees it: it has one type of number, and `true` is not one."""
    if kind not in (int, float):
        return isinstance(value, kind)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return is_number and (kind is float or not isinstance(value, float) or value.is_integer())


def _describe(function: Callable[[Any], object]) -> str:
    name = getattr(function, "__name__", None) or repr(function)
    if name != "<lambda>":
        return name
    code = function.__code__
    return f"<lambda at {Path(code.co_filename).name}:{code.co_firstlineno}>"


def _search(pattern: re.Pattern[str], value: object) -> bool:
    text = json.dumps(value) if isinstance(value, int | float) else value
    return isinstance(text, str) and pattern.search(text) is not None
