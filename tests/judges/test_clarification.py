import warnings

import pytest

from pytest_aitest import (
    AITestError,
    ClarificationDetection,
    ClarificationLevel,
    Fault,
    Judge,
    JudgeError,
    Reply,
    Script,
    call,
    expect,
)
from support.judges.answers import NO, YES, data_in, question

ASKING = "Shall I book the 9:14?"


def detection(*answers, level=ClarificationLevel.INFO):
    return ClarificationDetection(True, level, judge_model=Script(list(answers)))


@pytest.mark.filterwarnings("ignore:.*asked for clarification")
@pytest.mark.parametrize("level", ClarificationLevel)
def test_a_question_is_counted_at_every_level_and_fails_the_run_at_error(travel, level):
    result = travel(
        call("book", city="Gent"), ASKING, clarification_detection=detection(YES, level=level)
    )
    assert (result.asked_for_clarification, result.clarification_count) == (True, 1)
    stats = result.clarification_stats
    assert stats.examples == [result.turns[index].content for index in stats.turn_indices]
    assert stats.examples == [ASKING]
    assert result.stop_reason == "done"
    assert result.success is bool(result) is (level is not ClarificationLevel.ERROR)


@pytest.mark.parametrize("level", ClarificationLevel)
def test_only_the_warning_level_warns(travel, level):
    with warnings.catch_warnings(record=True, action="always") as caught:
        travel(ASKING, clarification_detection=detection(YES, level=level))

    warning = f"script asked for clarification instead of acting: {ASKING}"
    assert [str(w.message) for w in caught] == [warning] * (level is ClarificationLevel.WARNING)


def test_a_run_that_failed_by_asking_says_so(travel):
    result = travel(ASKING, clarification_detection=detection(YES, level=ClarificationLevel.ERROR))
    assert ASKING in result.error
    with pytest.raises(AssertionError, match="asked for clarification instead of acting"):
        expect(result).succeeded()


def test_an_agent_that_acted_passes_at_error_level(travel):
    strict = detection(NO, level=ClarificationLevel.ERROR)
    result = travel("Booked. Anything else?", clarification_detection=strict)
    with warnings.catch_warnings(action="error"):
        assert result.asked_for_clarification is False
    assert result.success
    assert result.clarification_stats.count == 0
    assert "Booked. Anything else?" in data_in(question(strict.judge_model))


def test_the_agents_own_model_judges_by_default_and_is_counted_apart(travel):
    judged = Reply(NO, usage={"prompt": 300, "completion": 9})
    result = travel("Booked.", judged, clarification_detection=ClarificationDetection(enabled=True))
    assert not result.asked_for_clarification
    assert result.all_responses == ["Booked."]
    assert result.token_usage.total_tokens == 0


def test_a_judge_model_may_be_a_name(travel, openai):
    openai.queue(YES)
    named = ClarificationDetection(True, ClarificationLevel.INFO, "openai/small")
    assert travel(ASKING, clarification_detection=named).asked_for_clarification
    assert openai.requests[0].body["model"] == "small"


def test_a_broken_judge_raises_with_the_agents_run(travel):
    with pytest.raises(JudgeError) as error:
        travel(ASKING, clarification_detection=detection("Yes", "Yes"))
    assert error.value.result.final_response == ASKING


def test_asking_with_detection_off_warns_at_the_users_line(travel):
    result = travel(ASKING)
    with pytest.warns(UserWarning, match="detection is off") as caught:
        assert result.asked_for_clarification is False
    assert caught[0].filename == __file__
    assert result.clarification_stats is None


def test_an_outage_is_not_taken_for_an_agent_that_acted(travel):
    result = travel("unreached", clarification_detection=detection(), faults=[Fault.model(503)])
    with pytest.raises(AITestError, match="never answered"):
        assert not result.asked_for_clarification


@pytest.mark.parametrize(("answer", "acted"), [(YES, False), (NO, True)])
def test_no_clarification_questions_is_the_opposite_of_the_verdict(trip, answer, acted):
    assert trip.no_clarification_questions(Judge(Script([answer]))) is acted


def test_no_clarification_questions_shows_the_judge_what_the_agent_did(trip):
    script = Script([NO])
    assert trip.no_clarification_questions(Judge(script))
    assert "seat 41" in question(script)


def test_negation_does_not_turn_an_error_into_a_pass(trip, outage):
    with pytest.raises(JudgeError):
        trip.no_clarification_questions(Judge(Script(["No.", "No."])))
    with pytest.raises(AITestError, match="never answered"):
        outage.no_clarification_questions(Judge(Script([NO])))
