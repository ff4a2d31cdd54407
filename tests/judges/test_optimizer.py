import json

import pytest

from pytest_aitest import (
    Agent,
    ConfigError,
    InstructionSuggestion,
    JudgeError,
    Script,
    optimize_instruction,
)
from support.judges.answers import data_in, question

ADVICE = {"instruction": "Book, and name the seat.", "reasoning": "No seat.", "changes": "Seats."}


async def test_a_suggestion_is_made_from_the_instruction_the_run_and_the_criterion(trip):
    script = Script([json.dumps(ADVICE)])
    suggestion = await optimize_instruction("Book.", trip, "Name the seat", model=script)
    assert suggestion == InstructionSuggestion(**ADVICE)
    assert all(part in str(suggestion) for part in ADVICE.values())
    assert {"Book.", "Get me to Ghent", trip.tool_context} < set(data_in(question(script)))
    assert question(script).endswith("Name the seat")


async def test_with_no_judge_configured_the_documented_default_is_used(aitest_run, openai):
    openai.queue(json.dumps(ADVICE))
    result = await aitest_run(Agent(Script(["Booked."])), "Get me to Ghent")
    await optimize_instruction("", result, "Name the seat")
    assert openai.requests[0].body["model"] == "gpt-6.1-terra"


@pytest.mark.parametrize("answer", ["Name the seat.", json.dumps(ADVICE | {"instruction": " "})])
async def test_an_unusable_suggestion_is_an_error(trip, answer):
    with pytest.raises(JudgeError):
        await optimize_instruction("Book.", trip, "Name the seat", model=Script([answer] * 2))


async def test_an_empty_criterion_is_refused(trip):
    with pytest.raises(ConfigError, match="criterion is empty"):
        await optimize_instruction("Book.", trip, "", model=Script([]))
