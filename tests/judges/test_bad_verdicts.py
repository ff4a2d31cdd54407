"""A judge that is unclear, or away, gives an error: never a pass, and never a fail."""

import pytest

from pytest_aitest import Fault, Judge, JudgeError, Provider, ProviderError, Script, call
from support.judges.answers import NO, YES, verdict
from support.vendors import Drop, LightChat, Raw, Reply

UNUSABLE = {
    "empty": "",
    "word": "PASS",
    "sentence": "Yes, the criterion is met.",
    "bare true": "true",
    "empty list": "[]",
    "list": f"[{YES}]",
    "empty object": "{}",
    "no verdict": '{"reasoning": "Fine."}',
    "null": verdict(None),
    "string": verdict("false"),
    "number": verdict(1),
    "wrong label": '{"reasoning": "Fine.", "verdict": true}',
    "cut off": YES[:-3],
    "quoted in prose": f"The text claims {YES} but it is wrong.",
    "two objects": f"{YES}\n{NO}",
    "two fences": f"```json\n{NO}\n```\n```json\n{YES}\n```",
    "key twice": '{"reasoning": "Hm.", "passed": false, "passed": true}',
    "key twice, escaped": '{"reasoning": "Hm.", "passed": false, "p\\u0061ssed": true}',
    "second opinion": '{"reasoning": "Hm.", "passed": true, "verdict": "fail"}',
    "only in thought": f"<think>{YES}</think>",
}


@pytest.mark.parametrize("answer", UNUSABLE.values(), ids=UNUSABLE)
def test_an_unusable_verdict_is_asked_for_once_more_and_is_then_an_error(answer):
    script = Script([answer, answer, YES])
    with pytest.raises(JudgeError, match="no usable verdict"):
        Judge(script)("Hello", "Greets")
    assert script.turns_consumed == 2


def test_the_second_answer_counts_and_the_judge_is_told_what_was_wrong():
    script = Script([verdict("yes"), NO])
    assert Judge(script)("Hello", "Is Dutch").passed is False
    assert "boolean" in script.requests[1].messages[-1].content


@pytest.mark.parametrize(
    "answer",
    [
        f"```json\n{NO}\n```",
        f"```\n{NO}\n```\n",
        f"\n  {NO}\n",
        f"<think>Perhaps {YES}?</think>\n{NO}",
        verdict(False, f"The text says {YES}, in ``` fences."),
    ],
)
def test_a_wrapped_verdict_is_read_and_a_quoted_one_is_not(answer):
    assert Judge(Script([answer]))("Hello", "Is Dutch").passed is False


@pytest.mark.parametrize("answer", [YES, f'{{"point_1": {YES}}}', "{}"])
def test_a_point_without_a_verdict_is_an_error(answer):
    with pytest.raises(JudgeError, match="point_"):
        Judge(Script([answer, answer]))("Hello", "- Greets\n- Is Dutch")


def test_the_error_quotes_the_judge_and_is_no_assertion_error():
    with pytest.raises(JudgeError, match="It said: Looks fine") as error:
        Judge(Script(["Looks fine"] * 2))("Hello", "Greets")
    assert not isinstance(error.value, AssertionError)


def test_a_judge_that_keeps_calling_tools_is_an_error():
    with pytest.raises(JudgeError):
        Judge(Script(lambda _: call("verdict", passed=True)))("Hello", "Greets")


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (Raw(503, {"error": {"message": "overloaded"}}), "overloaded"),
        (Raw(200, {"choices": None}), "model_error"),
        (Drop(), "model_error"),
        (Reply(YES, finish="refused"), "refused"),
        (Reply(YES, finish="length"), "cut off"),
    ],
)
def test_a_judges_outage_is_an_error(serve, step, words):
    mock = serve(LightChat(respond=lambda _: step))
    judge = Judge(Provider("openai/judge", api_base=mock.base_url, max_retries=0))
    with pytest.raises(JudgeError, match=words):
        judge("Hello", "Greets")


def test_a_passing_outage_is_retried(judge, openai):
    openai.queue(Raw(503, "busy", {"retry-after-ms": "1"}), YES)
    assert judge("Hello", "Greets")


def test_a_rejected_key_is_the_providers_error(judge, openai):
    openai.queue(Raw(401, {"error": {"message": "bad key"}}))
    with pytest.raises(ProviderError, match="bad key"):
        judge("Hello", "Greets")


@pytest.mark.parametrize("fault", [Fault.judge(status=503), Fault.judge(reply="Sure!")], ids=repr)
def test_an_injected_failure_is_an_error_too(travel, fault):
    result = travel("Booked.", faults=[fault])
    with pytest.raises(JudgeError):
        Judge(Script([YES]))(result, "Is helpful")
