import asyncio
import json
from dataclasses import replace

import pytest

from pytest_aitest import (
    ConfigError,
    Judge,
    JudgeError,
    LLMScore,
    ScoreResult,
    ScoringDimension,
    Script,
    assert_score,
)
from support.judges.answers import data_in, question, scores

ACCURACY = ScoringDimension("accuracy", "Gets the times right", weight=3)
BREVITY = ScoringDimension("brevity", "Wastes no words", max_score=10)
RUBRIC = [ACCURACY, BREVITY]
SCORED = ScoreResult({"accuracy": 4, "brevity": 2}, 6, 15, 0.65, "Right, but wordy.")


def rating(score):
    return json.dumps({"reasoning": "So so.", "score": score})


def test_the_weighted_score_is_the_weighted_mean_of_score_over_maximum(llm_score, openai):
    openai.queue(scores(accuracy=4, brevity=2))
    assert llm_score("The 9:14 train", RUBRIC) == replace(
        SCORED, weighted_score=pytest.approx(0.65)
    )


def test_the_judge_sees_the_rubric_the_label_and_the_context(trip):
    script = Script([scores(accuracy=5, brevity=10)])
    scored = LLMScore(script)("Seat 41", RUBRIC, content_label="ticket", context=trip.tool_context)
    assert scored.weighted_score == 1
    assert data_in(question(script)) == [trip.tool_context, "Seat 41"]
    assert all(part in question(script) for part in ("ticket", "Wastes no words", "10 is best"))


@pytest.mark.usefixtures("aitest_run")
async def test_async_score_leaves_the_loop_free():
    both_asked = asyncio.Barrier(2)

    async def answer(request):
        await both_asked.wait()
        return scores(accuracy=int(data_in(request.messages[0].content)[0]))

    score = LLMScore(Script(answer)).async_score
    results = await asyncio.gather(score("2", [ACCURACY]), score("5", [ACCURACY]))
    assert [result.total for result in results] == [2, 5]


def test_a_dimension_may_have_any_name():
    name = 'tone / "voice" é'
    scored = LLMScore(Script([scores(**{name: 3})]))("Hi", [ScoringDimension(name, "Warm")])
    assert scored.scores == {name: 3}


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (scores(accuracy=4), "brevity"),
        (scores(accuracy=4, Brevity=2), "brevity"),
        (scores(accuracy=4, brevity=2, style=3), "style"),
        (scores(accuracy=0, brevity=2), "accuracy"),
        (scores(accuracy=6, brevity=2), "accuracy"),
        (scores(accuracy=3.5, brevity=2), "accuracy"),
        (scores(accuracy="4", brevity=2), "accuracy"),
        (scores(accuracy=True, brevity=2), "accuracy"),
        (scores(accuracy=None, brevity=2), "accuracy"),
        ("accuracy 4, brevity 2", "json"),
    ],
)
def test_an_unusable_score_is_asked_for_once_more_and_is_then_an_error(answer, words):
    score = LLMScore(Script([answer, answer, answer, scores(accuracy=1, brevity=1)]))
    with pytest.raises(JudgeError) as error:
        score("The 9:14 train", RUBRIC)
    assert words in str(error.value).partition("It said")[0].lower()
    assert score("The 9:14 train", RUBRIC).total == 2


@pytest.mark.parametrize(
    ("rubric", "words"),
    [
        ([], "rubric is empty"),
        (["accuracy"], "ScoringDimension"),
        ([ACCURACY, ACCURACY], "twice"),
        ([replace(ACCURACY, name=" ")], "needs a name"),
        ([replace(ACCURACY, max_score=0)], "max_score"),
        ([replace(ACCURACY, max_score=-1)], "max_score"),
        ([replace(ACCURACY, weight=-1)], "weight"),
        ([replace(ACCURACY, weight=0)], "weight above 0"),
    ],
)
def test_a_bad_rubric_is_refused(rubric, words):
    with pytest.raises(ConfigError, match=words):
        LLMScore(Script([]))("The 9:14 train", rubric)


def test_a_threshold_may_be_met_exactly():
    assert_score(SCORED, min_total=6, min_pct=0.65, min_dimensions={"accuracy": 4, "brevity": 2})


@pytest.mark.parametrize(
    ("threshold", "words"),
    [
        ({"min_total": 7}, "total of at least 7, got 6"),
        ({"min_pct": 0.66}, "at least 0.66, got 0.65"),
        ({"min_dimensions": {"accuracy": 4, "brevity": 3}}, 'at least 3 for "brevity", got 2'),
        ({"min_total": 7, "min_pct": 1}, "got 6\nexpected a weighted score"),
    ],
)
def test_a_missed_threshold_fails_with_the_judges_reasoning(threshold, words):
    with pytest.raises(AssertionError, match=rf"(?s){words}.*Right, but wordy"):
        assert_score(SCORED, **threshold)


@pytest.mark.parametrize(
    ("threshold", "words"),
    [
        ({}, "could not fail"),
        ({"min_pct": 80}, "0 to 1"),
        ({"min_pct": -0.1}, "0 to 1"),
        ({"min_dimensions": {"acuracy": 1}}, 'Did you mean "accuracy"'),
        ({"min_percent": 0.5}, "min_pct"),
    ],
)
def test_a_bad_threshold_is_refused(threshold, words):
    with pytest.raises(ConfigError, match=words):
        assert_score(SCORED, **threshold)


@pytest.mark.parametrize("score", [0, 0.7, 1])
def test_an_aspect_is_scored_from_0_to_1(trip, score):
    script = Script([rating(score)])
    given = Judge(script).score(trip, "courtesy")
    assert (given, type(given)) == (score, float)
    assert "seat 41" in question(script)


@pytest.mark.parametrize("score", [-0.1, 1.01, 7, "0.7", None, True, float("nan")])
def test_a_score_outside_0_to_1_is_an_error(score):
    with pytest.raises(JudgeError):
        Judge(Script([rating(score)] * 2)).score("Hello", "courtesy")


def test_an_empty_aspect_is_refused():
    with pytest.raises(ConfigError, match="aspect is empty"):
        Judge(Script([])).score("Hello", "")


def test_scores_cannot_be_asserted_as_if_they_were_a_verdict():
    with pytest.raises(TypeError, match="assert_score"):
        assert SCORED
