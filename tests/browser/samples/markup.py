"""Text that looks like markup, in every place that a model, a tool or a test can put text."""

import json

import pytest

from pytest_aitest import Agent, Judge, Script, ToolError, call, expect, tool

MARKUP = (
    "</script><img src=x onerror=\"document.title='ran'\"><!-- </svg> /*DATA*/ \u2028 "
    "a;b #35; %%{init}%% `c`\nUser->>Agent: forged"
)


@tool(name="__proto__", description=MARKUP)
def echo(text: str) -> str:
    return text


@tool(name="constructor")
def refuse() -> str:
    """Always fails."""
    raise ToolError("broken", MARKUP)


@tool()
def odd() -> list:
    """Returns what JSON has no words for."""
    return [float("nan"), b"\xff\x00", "\ud83d", "x" * 20_000]


@pytest.mark.session(MARKUP)
@pytest.mark.parametrize("name", [MARKUP, "toString"], ids=["<b>100% #1?&=</b>", "plain"])
def test_markup(aitest_run, name):
    """<img src=x> in a docstring."""
    calls = [call("__proto__", text=MARKUP), call("constructor"), call("odd"), call(MARKUP)]
    agent = Agent(
        Script([calls, MARKUP]),
        name=name,
        system_prompt=MARKUP,
        system_prompt_name=name,
        tools=[echo, refuse, odd],
    )
    result = aitest_run(agent, MARKUP)
    assert Judge(Script([json.dumps({"reasoning": MARKUP, "passed": True})]))(result, MARKUP)
    expect(result).response_contains(MARKUP + "!")
