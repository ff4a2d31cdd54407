"""What a server answers to a call, be it well formed or not."""

import base64
import json

import pytest

from pytest_aitest import call

PNG = b"\x89PNG one"
MIB = 1024 * 1024


def text(words):
    return {"type": "text", "text": words}


def encoded(data):
    return base64.b64encode(data).decode()


def answer(**result):
    return call("answer", result=result)


def framed(result):
    return '{"jsonrpc":"2.0","id":$ID,"result":' + result + "}"


def saying(literal):
    return framed('{"content":[{"type":"text","text":"' + literal + '"}]}')


def test_an_error_keeps_its_flag_its_text_and_its_value(play, any_puppet):
    detail = {"code": "QUOTA", "left": 0}
    step = answer(isError=True, content=[text("over quota")], structuredContent=detail)

    made = play.one(any_puppet().server(), step)

    assert (made.error_code, made.error, made.value) == ("tool_error", "over quota", detail)
    assert "over quota" in play.script.requests[1].messages[-1].content


def test_a_protocol_error_goes_back_to_the_model(play, any_puppet):
    server = any_puppet(refuses={"tools/call": [-32602, "no such shelf", {"shelf": 9}]}).server()

    result = play(server, call("echo"))

    made = result.all_tool_calls[0]
    assert result.success
    assert (made.error_code, made.error, made.value) == (
        "tool_error",
        "no such shelf",
        {"shelf": 9},
    )


@pytest.mark.parametrize("value", [{"a": [1]}, [1, 2], "word", 0, False], ids=repr)
def test_structured_content_is_any_json_and_stands_in_for_missing_text(play, puppet, value):
    made = play.one(puppet().server(), answer(structuredContent=value))

    assert (made.error, made.value) == (None, value)
    assert (made.result if value == "word" else json.loads(made.result)) == value


def test_every_kind_of_content_is_kept_in_order(play, puppet):
    jpeg = {"uri": "shop://b.jpg", "mimeType": "image/jpeg", "blob": encoded(b"two")}
    blocks = [
        text("first"),
        {"type": "image", "mimeType": "image/png", "data": encoded(PNG)},
        {"type": "resource", "resource": {"uri": "shop://note", "text": "embedded"}},
        {"type": "resource", "resource": jpeg},
        {"type": "resource_link", "uri": "shop://linked", "name": "linked"},
        {"type": "audio", "mimeType": "audio/wav", "data": encoded(b"RIFF")},
    ]

    made = play.one(puppet().server(), answer(content=blocks))

    marks = ["first", "shop://note", "embedded", "shop://linked", "audio/wav"]
    assert sorted(marks, key=made.result.index) == marks
    images = [(image.data, image.media_type) for image in made.images]
    assert images == [(PNG, "image/png"), (b"two", "image/jpeg")]
    assert made.image_content == PNG


@pytest.mark.parametrize(
    "block",
    [{"type": "hologram", "x": 1}, {"type": "text"}, "bare", {"type": "image", "data": 5}],
    ids=["unknown", "incomplete", "string", "mistyped"],
)
def test_a_bad_block_spoils_only_itself_and_is_noted(play, puppet, block):
    result = play(puppet().server(), answer(content=[block, text("intact")]))

    assert result.no_errors()
    assert result.all_tool_calls[0].result.endswith("intact")
    assert any("block" in note for note in result.notes)


def test_an_image_that_is_not_base64_is_marked(play, puppet):
    block = {"type": "image", "mimeType": "image/png", "data": "%%%"}

    made = play.one(puppet().server(), answer(content=[block]))

    assert made.images == []
    assert "cannot be shown" in made.result


@pytest.mark.parametrize("result", [{"content": []}, {}, {"content": None}], ids=json.dumps)
def test_a_tool_may_return_nothing(play, puppet, result):
    made = play.one(puppet().server(), call("answer", result=result))

    assert (made.error, made.result) == (None, "")


def test_a_result_of_the_wrong_shape_is_quoted(play, puppet):
    made = play.one(puppet().server(), answer(content="not in a list"))

    assert "not in a list" in (made.error or made.result)


def test_broken_text_is_repaired(play, any_puppet):
    literals = [r"cut \ud83d", r"\ude00 cut", r"whole \ud83d\ude00", r"path \\ud83d", "byte $FF"]
    steps = [call("raw", frame=saying(literal)) for literal in literals]

    result = play(any_puppet().server(), steps, tool_timeout=10)

    texts = [made.result for made in result.all_tool_calls]
    assert texts == ["cut \ufffd", "\ufffd cut", "whole 😀", r"path \ud83d", "byte \ufffd"]


UNREADABLE = {
    "cut off": '{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"te',
    "no result": '{"jsonrpc":"2.0","id":$ID}',
    "result is a number": framed("7"),
    "error is a string": '{"jsonrpc":"2.0","id":$ID,"error":"it broke"}',
    "error has no id": '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Bad JSON"}}',
}


@pytest.mark.parametrize("frame", UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_reply_fails_its_call_and_no_other(play, any_puppet, frame):
    steps = [call("raw", frame=frame), call("echo", text="next")]

    broken, after = play(any_puppet().server(), steps, tool_timeout=5).all_tool_calls

    assert (broken.error_code, after.result) == ("tool_error", "next")


SLOPPY = {
    "no version": saying("ok").replace('"jsonrpc":"2.0",', ""),
    "quoted id": saying("ok").replace("$ID", '"$ID"'),
    "null error": saying("ok").replace('"id"', '"error":null,"id"'),
    "batch": f"[{saying('ok')}]",
    "crlf": saying("ok") + "\r",
    "bom": "\ufeff" + saying("ok"),
    "text in front": "working..." + saying("ok"),
    "nan": framed('{"content":[{"type":"text","text":"ok"}],"structuredContent":{"mean":NaN}}'),
    "after a log line": '{"level":"info","id":$ID,"msg":"working"}\n' + saying("ok"),
    "after a debug print": "{'jsonrpc': '2.0', 'id': $ID, 'result': {}}\n" + saying("ok"),
    "after a ping": '{"jsonrpc":"2.0","id":$ID,"method":"ping"}\n' + saying("ok"),
    "after a stranger": saying("no").replace("$ID", "9999") + "\n" + saying("ok"),
}


@pytest.mark.parametrize("frame", SLOPPY.values(), ids=SLOPPY)
def test_a_sloppy_reply_is_still_read(play, puppet, frame):
    made = play.one(puppet().server(), call("raw", frame=frame), tool_timeout=5)

    assert (made.error, made.result) == (None, "ok")


def test_a_reply_over_64_kib_arrives_whole(play, any_puppet):
    made = play.one(any_puppet().server(), call("large", size=90_000))

    assert made.result == "<" + "x" * 90_000 + ">"


def test_the_model_sees_a_large_result_cut_with_a_mark(play, puppet):
    made = play.one(puppet().server(), call("large", size=2 * MIB))

    shown = play.script.requests[1].messages[-1].content
    assert made.error is None
    assert 90_000 < len(shown) < 101_000
    assert "cut" in shown


def test_a_frame_past_the_limit_fails_its_call_by_name(play, any_puppet):
    result = play(any_puppet().server(), call("large", size=33 * MIB))

    assert result.success
    assert "32 MiB" in result.all_tool_calls[0].error


def test_stdio_goes_on_after_a_frame_past_the_limit(play, puppet):
    result = play(puppet().server(), call("large", size=33 * MIB), call("echo", text="next"))

    assert [made.error_code for made in result.all_tool_calls] == ["tool_error", None]
    assert result.all_tool_calls[1].result == "next"


def test_arguments_travel_unchanged(play, any_puppet):
    words = 'line\nbreak\u2028 "quoted" \\ 😀 \x00 ${HOME}'

    assert play.one(any_puppet().server(), call("echo", text=words)).result == words
