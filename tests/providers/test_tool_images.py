"""A tool's image goes where the model takes it, or the model is told that there was one."""

import base64
import json

import pytest

from pytest_aitest import ImageContent, ProviderError, expect
from support.providers.hosts import error, today
from support.vendors import Call, Raw

PNG = b"\x89PNG\r\n\x1a\n picture"
SENT = base64.b64encode(PNG).decode()
MARK = "[an image of type image/png, which cannot be shown]"


def photo() -> ImageContent:
    """Takes a photo."""
    return ImageContent(PNG, "image/png")


@pytest.mark.parametrize(
    "model",
    [
        "us.openai.gpt-6.1-terra",
        "qwen.qwen3-vl-235b-a22b",
        "moonshotai.kimi-k2.5",
        "us.mistral.pixtral-large-2502-v1:0",
    ],
)
def test_on_bedrock_it_follows_the_results_for_models_that_refuse_it_there(
    aitest_run, start, model
):
    host = start("bedrock", [Call("photo"), Call("today")], Call("today"), "A cat")

    result = aitest_run(host.agent(photo, today, model=f"bedrock/{model}"), "Look")

    expect(result).succeeded()
    assert [json.dumps(body).count(SENT) for body in host.bodies] == [0, 1, 1]
    assert "follows in a user message" in result.notes[0]


def test_codestral_is_told_of_it(aitest_run, start):
    host = start("mistral", Call("photo"), "I cannot see it")

    result = aitest_run(host.agent(photo, model="codestral-latest"), "Look")

    assert (MARK in host.last_sent, SENT in host.last_sent) == (True, False)
    assert result.notes == ["an image of type image/png was not sent, since the model takes none"]
    assert result.all_tool_calls[0].image_content == PNG


@pytest.mark.parametrize(
    ("name", "refusal", "places"),
    [
        ("mistral", error(400, "Image input is not enabled for this model"), 1),
        ("deepseek", error(400, "unknown variant `image_url`, expected `text`"), 1),
        ("groq", error(400, "messages[3].content must be a string"), 1),
        ("openrouter", error(404, "No endpoints found that support image input"), 1),
        ("ollama", error(500, "this model is missing data required for image input"), 1),
        ("responses", error(400, "This model does not support image inputs."), 2),
        ("bedrock", Raw(400, {"message": "This model doesn't support the image content block"}), 2),
    ],
)
def test_any_other_model_that_refuses_it_gets_the_mark(aitest_run, start, name, refusal, places):
    host = start(name, Call("photo"), *[refusal] * places, Call("photo"), "I cannot see it")

    result = aitest_run(host.agent(photo), "Look")

    expect(result).succeeded()
    assert (host.last_sent.count(MARK), SENT in host.last_sent) == (2, False)
    assert result.rate_limit_stats["retries"] == 0


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "You uploaded an unsupported image. Please make sure your image is valid."),
        error(400, "Could not process image"),
    ],
)
def test_an_error_about_one_image_is_not_hidden_by_dropping_them_all(aitest_run, start, refusal):
    result = aitest_run(start("openai", Call("photo"), refusal).agent(photo), "Look")

    assert (result.stop_reason, result.notes) == ("model_error", [])


def test_an_outage_that_speaks_of_images_is_retried_with_them(aitest_run, start):
    host = start("openai", Call("photo"), error(500, "the image worker crashed"), "A cat")

    result = aitest_run(host.agent(photo), "Look")

    assert (result.rate_limit_stats["retries"], SENT in host.last_sent) == (1, True)


def test_a_judges_image_is_never_dropped(suite, start, monkeypatch):
    host = start("openai", error(404, "No endpoints found that support image input"))
    monkeypatch.setenv("OPENAI_BASE_URL", host.mock.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", host.mock.api_key)
    suite.write(f"def test_it(llm_assert_image): assert llm_assert_image({PNG!r}, 'Is a cat')")

    suite.run().stdout.fnmatch_lines([f"*{ProviderError.__name__}: *support image input"])
