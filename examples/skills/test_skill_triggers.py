"""How often a skill's description gets it loaded when it should be, and when it should not."""

from pathlib import Path

import pytest

from pytest_aitest import Agent

SKILL = Path(__file__).parent / "baking"
ABOUT_BAKING = [
    "Help me bake a loaf of bread.",
    "My dough does not rise. Why?",
    "I need help with my birthday cake.",
    "How hot should the oven be for rolls?",
    "Which flour is best for a sourdough?",
    "My muffins come out dry.",
]
ABOUT_OTHER_THINGS = [
    "What is the capital of Peru?",
    "Say hello in French.",
    "What is 2 + 2?",
    "Name a fruit.",
    "Who wrote Emma?",
    "Help me mend my bicycle.",
]


@pytest.fixture
def trigger_rate(aitest_run, provider):
    """The share of these prompts for which the model's first reply loads the skill."""

    def measure(prompts):
        agent = Agent(provider, skills=[SKILL], max_turns=1)
        results = [aitest_run(agent, prompt) for prompt in prompts]
        # A reply that cannot be read loads no skill, but an outage says nothing either way.
        assert {result.stop_reason for result in results} <= {
            "done",
            "max_turns",
            "malformed_calls",
        }
        loaded = sum("baking" in result.skills_used for result in results)
        print(f"loaded for {loaded} of {len(prompts)}")
        return loaded / len(prompts)

    return measure


def test_the_skill_triggers(trigger_rate):
    assert trigger_rate(ABOUT_BAKING) >= 0.5


def test_the_skill_stays_quiet(trigger_rate):
    assert trigger_rate(ABOUT_OTHER_THINGS) <= 0.5
