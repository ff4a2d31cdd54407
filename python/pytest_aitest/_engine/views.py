"""The engine's JSON, read into the public dataclasses."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING, Any, TypeVar

from ..core._records import (
    Assertion,
    ClarificationStats,
    Elicitation,
    HostInfo,
    ImageContent,
    Injection,
    Message,
    SkillInfo,
    TokenUsage,
    ToolCall,
    ToolInfo,
    Turn,
)
from ..core._script import ScriptRequest
from ..core.result import AgentResult, SubagentInvocation
from . import bridge, wire
from .wire import Json

if TYPE_CHECKING:
    from .._native import Handle

T = TypeVar("T")


def read(cls: type[T], view: Json, **converted: Any) -> T:
    """Fills each field of a dataclass from `converted`, or else from the key of its name."""
    dataclass: Any = cls
    names = wire.field_names(dataclass)
    given = {name: value for name, value in view.items() if value is not None and name in names}
    return cls(**given | converted)


def result_of(run: Handle) -> AgentResult:
    view, handles = bridge.exchange("view_run", {"run": run})
    skill, clarification = view["skill_info"], view["clarification_stats"]
    invocations = view["subagent_invocations"]
    is_long, watched = view.pop("is_long"), view.pop("watched")
    view.update(
        turns=[_turn_of(turn) for turn in view["turns"]],
        token_usage=_usage_of(view["token_usage"]),
        _messages=None,
        assertions=[Assertion(**made) for made in view["assertions"]],
        available_tools=[read(ToolInfo, tool) for tool in view["available_tools"]],
        host=view["host"] and HostInfo(**view["host"]),
        injections=[Injection(**planted) for planted in view["injections"]],
        skill_info=skill and SkillInfo(**skill),
        clarification_stats=clarification and ClarificationStats(**clarification),
        pending=[call_of(call) for call in view["pending"]],
        subagent_invocations=[
            read(SubagentInvocation, below, result=result_of(handles[below["run"]]))
            for below in invocations
        ],
        elicitations=[Elicitation(**asked) for asked in view["elicitations"]],
    )
    result = AgentResult(**view)
    result._recorded = run
    result._is_long = is_long
    result._watched = set(watched)
    return result


def call_of(view: Json) -> ToolCall:
    if view["images"]:
        images = [
            ImageContent(base64.b64decode(i["base64"]), i["media_type"]) for i in view["images"]
        ]
        view.update(
            images=images, image_content=images[0].data, image_media_type=images[0].media_type
        )
    return ToolCall(**view)


def request_of(view: Json) -> ScriptRequest:
    return ScriptRequest(
        system_prompt=view["system_prompt"],
        messages=[Message(message) for message in view["messages"]],
        tools=[read(ToolInfo, tool) for tool in view["tools"]],
        output_schema=view["output_schema"],
    )


def _turn_of(view: Json) -> Turn:
    return Turn(view["role"], view["content"], [call_of(call) for call in view["tool_calls"]])


def _usage_of(view: Json) -> TokenUsage:
    usage = TokenUsage(prompt=view["prompt"], completion=view["completion"])
    usage.cached_tokens = view["cached_tokens"]
    usage.reasoning_tokens = view["reasoning_tokens"]
    return usage
