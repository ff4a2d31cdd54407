import base64

import pytest

from pytest_aitest import ConfigError, ImageContent, JudgeError
from support.judges.answers import NO, YES

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(32))
JPEG = b"\xff\xd8\xff\xe0" + bytes(range(32))


def image_sent(request):
    parts = request.body["messages"][1]["content"]
    [url] = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return ImageContent(base64.b64decode(data), media_type)


def test_bytes_a_path_or_a_tools_image_reach_the_judge(llm_assert_image, openai, tmp_path):
    (tmp_path / "map.png").write_bytes(PNG)
    openai.queue(YES, YES, YES, NO)
    assert llm_assert_image(PNG, "Is a map")
    assert llm_assert_image(tmp_path / "map.png", "Is a map")
    assert llm_assert_image(JPEG, "Is a map", media_type="image/jpeg")
    said = llm_assert_image(ImageContent(JPEG, "image/jpeg"), "Is a map")
    assert (said.passed, said.content_preview) == (False, "[image/jpeg, 36 bytes]")
    png, jpeg = ImageContent(PNG, "image/png"), ImageContent(JPEG, "image/jpeg")
    assert [image_sent(request) for request in openai.requests] == [png, png, jpeg, jpeg]


def test_the_second_try_still_shows_the_image(llm_assert_image, openai):
    openai.queue("I see a map.", "Still a map.")
    with pytest.raises(JudgeError):
        llm_assert_image(PNG, "Is a map")
    assert image_sent(openai.requests[1]).data == PNG


@pytest.mark.parametrize(
    ("image", "criterion", "words"),
    [
        (b"", "Is a map", "image is empty"),
        (ImageContent(b"<svg/>", "image/svg+xml"), "Is a map", "image/png"),
        ([], "Is a map", "ImageContent"),
        (ImageContent(PNG, "image/png"), "", "criterion is empty"),
    ],
)
def test_a_bad_image_question_is_refused(llm_assert_image, openai, image, criterion, words):
    with pytest.raises(ConfigError, match=words):
        llm_assert_image(image, criterion)
    assert openai.requests == []
