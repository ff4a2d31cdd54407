"""The engine's JSON, read into the public dataclasses."""

from __future__ import annotations

import base64
from typing import TYPE_CHECKING, Any, TypeVar

from ..core._records import (
    ClarificationStats,
    Elicitation,
    ImageContent,
    Message,
    SkillInfo,
    TokenUsage,
    ToolCall,
    ToolInfo,
    Turn,
)
from ..core._script import ScriptRequest
from ..core.result import AgentResult, SubagentInvocation
from . import wire
from .wire import Json

if TYPE_CHECKING:
    from .._native import Run

T = TypeVar("T")


def read(cls: type[T], view: Json, **converted: Any) -> T:
    """Fills each field of a dataclass from `converted`, or else from the key of its name."""
    dataclass: Any = cls
    names = wire.field_names(dataclass)
    given = {name: value for name, value in view.items() if value is not None and name in names}
    return cls(**given | converted)


def result_of(run: Run) -> AgentResult:
    view = wire.decode(run.view())
    usage = TokenUsage(view["token_usage"])
    usage.cached_tokens = view["cached_tokens"]
    usage.reasoning_tokens = view["reasoning_tokens"]
    skill, clarification = view["skill_info"], view["clarification"]
    result = read(
        AgentResult,
        view,
        turns=[_turn_of(turn) for turn in view["turns"]],
        token_usage=usage,
        _messages=[Message(message) for message in view["messages"]],
        available_tools=[read(ToolInfo, tool) for tool in view["available_tools"]],
        skill_info=skill and read(SkillInfo, skill),
        clarification_stats=clarification and read(ClarificationStats, clarification),
        pending=[call_of(call) for call in view["pending"]],
        subagent_invocations=[_invocation_of(subagent) for subagent in run.subagents()],
        elicitations=[read(Elicitation, asked) for asked in view["elicitations"]],
    )
    result._recorded = run
    result._collect_assertions(run)
    return result


def call_of(view: Json) -> ToolCall:
    images = [
        ImageContent(base64.b64decode(image["base64"]), image["media_type"])
        for image in view["images"]
    ]
    return read(
        ToolCall,
        view,
        images=images,
        image_content=images[0].data if images else None,
        image_media_type=images[0].media_type if images else None,
    )


def request_of(view: Json) -> ScriptRequest:
    return ScriptRequest(
        system_prompt=view["system_prompt"] or "",
        messages=[Message(message) for message in view["messages"]],
        tools=[read(ToolInfo, tool) for tool in view["tools"]],
        output_schema=view.get("output_schema"),
    )


def _turn_of(view: Json) -> Turn:
    return Turn(view["role"], view["content"], [call_of(call) for call in view["tool_calls"]])


def _invocation_of(run: Run) -> SubagentInvocation:
    result = result_of(run)
    status = "completed" if result.success else "failed"
    return SubagentInvocation(result.agent_path[0], status, result.duration_ms, result=result)
