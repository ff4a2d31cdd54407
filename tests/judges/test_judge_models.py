"""Which model judges, and how it is asked for a verdict."""

import json

import pytest

from pytest_aitest import Judge, Provider
from support.judges.answers import NO, YES
from support.vendors import Raw

FLAGS = [
    "--llm-vision-model=openai/vision",
    "--llm-model=openai/judge",
    "--aitest-summary-model=openai/summary",
    "--aitest-model=openai/agent",
]
ADVICE = json.dumps({"instruction": "Greet.", "reasoning": "Curt.", "changes": "All."})


@pytest.mark.parametrize(
    ("first", "for_images", "for_text"),
    [
        (0, "vision", "judge"),
        (1, "judge", "judge"),
        (2, "summary", "summary"),
        (3, "agent", "agent"),
    ],
)
def test_the_first_flag_that_is_set_names_the_judge(suite, openai, first, for_images, for_text):
    suite.write("""
        async def test_it(aitest_run, llm_assert, llm_assert_image):
            assert llm_assert_image(b"picture", "Is a map")
            assert llm_assert("Hello", "Greets")
            await optimize_instruction("", await aitest_run(Agent(Script(["Hm."])), "Hi"), "Greet")
            assert LLMAssert("openai/own")("Hello", "Greets")
    """)
    openai.queue(YES, YES, ADVICE, YES)
    # A summary model also writes the suite's summary.
    openai.respond = lambda _: "All is well."
    suite.run(*FLAGS[first:]).assert_outcomes(passed=1)
    models = [request.body["model"] for request in openai.requests[:4]]
    assert models == [for_images, for_text, for_text, "own"]


def test_the_flag_may_belong_to_another_plugin(suite, openai):
    suite.write(
        "def pytest_addoption(parser): parser.addoption('--llm-model', default='other/default')",
        "other.py",
        prelude=False,
    )
    suite.write("def test_it(llm_assert): assert llm_assert('Hello', 'Greets')")
    openai.queue(YES, YES)
    suite.run("-p", "other", "--llm-model=openai/shared").assert_outcomes(passed=1)
    suite.run("-p", "other").assert_outcomes(passed=1)
    assert [request.body["model"] for request in openai.requests] == ["shared", "gpt-6.1-terra"]


def test_a_verdict_is_asked_for_as_strict_structured_output(judge, openai):
    openai.queue(YES)
    assert judge("Hello", "Greets")
    wanted = openai.requests[0].body["response_format"]["json_schema"]
    assert wanted["strict"] is True
    assert wanted["schema"]["required"] == ["explanation", "passed"]
    assert wanted["schema"]["additionalProperties"] is False


def test_a_host_without_structured_output_gets_the_schema_in_the_prompt(openai):
    openai.queue(Raw(400, {"error": {"message": "response_format is not supported"}}), NO)
    assert Judge(Provider("openai/plain"))("Hello", "Is Dutch").passed is False
    body = openai.requests[1].body
    assert "response_format" not in body
    assert '"passed"' in body["messages"][0]["content"]
