"""The reference server that uses every part of the protocol, on each transport."""

import json
import re

import pytest

from pytest_aitest import Agent, ConfigError, Fault, MCPServer, Reply, Script, call, expect
from support.mcp_servers.harness import PROGRAMS, TRANSPORTS, address, free_port, names, transcript

ARCHITECTURE = "demo://resource/static/document/architecture.md"


def sample(request):
    words = f"{request.system_prompt} / {request.messages[-1].content}"
    return Reply(words, usage={"prompt": 30, "completion": 12})


@pytest.fixture(scope="module", params=TRANSPORTS)
def everything(request, node_bin, tmp_path_factory):
    port, mode = free_port(), request.param.replace("-http", "Http")
    command = ["node", "-r", PROGRAMS / "loopback.cjs", node_bin / "mcp-server-everything", mode]
    return MCPServer(
        command,
        env={"PORT": port},
        name="everything",
        on_elicitation=lambda asked: {"name": "Shop", "interpretation": "programming"},
        on_url_elicitation=lambda asked: "cancel" if "never" in asked.url else "accept",
        on_sampling=Script(sample),
        roots=[tmp_path_factory.mktemp("a root")],
        resources=True,
        **address(request.param, port),
    )


def test_everything_gives_text_images_values_and_resources(play, everything):
    result = play(
        everything,
        call("get-sum", a=2, b=40),
        call("get-tiny-image"),
        call("get-structured-content", location="Chicago"),
        call("get-resource-reference", resourceType="Text", resourceId=3),
        call("get-resource-links", count=2),
    )

    total, image, weather, embedded, links = result.all_tool_calls
    assert result.no_errors()
    assert "42" in total.result
    assert image.image_content.startswith(b"\x89PNG")
    assert weather.value == json.loads(weather.result)
    assert "Resource 3: This is a plaintext resource" in embedded.result
    assert links.result.count("demo://") == 2
    assert result.notes == []


def test_everything_words_its_own_refusal_of_bad_arguments(play, everything):
    made = play.one(everything, call("get-sum", a="two", b=1))

    assert (made.error_code, made.executed) == ("tool_error", True)
    assert "validation" in made.error
    assert made.schema_errors[0].startswith("a: ")


def test_everything_has_its_question_answered(play, everything):
    result = play(everything, call("trigger-elicitation-request"))

    (asked,) = result.elicitations
    fields = asked.schema["properties"]
    defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
    assert defaults
    assert asked.answer == defaults | {"name": "Shop", "interpretation": "programming"}
    assert "Name: Shop" in result.all_tool_calls[0].result


def test_everything_stays_in_use_after_a_timeout(play, everything):
    slow = call("trigger-long-running-operation", duration=60, steps=600)

    assert play.one(everything, slow, tool_timeout=0.3).error_code == "timeout"
    assert play.one(everything, call("echo", message="next")).result == "Echo: next"


ARGUMENTS = {
    "echo": {"message": "hi"},
    "get-annotated-message": {"messageType": "success", "includeImage": True},
    "get-structured-content": {"location": "Chicago"},
    "get-sum": {"a": 1, "b": 2},
    "gzip-file-as-resource": {"name": "a.gz", "data": "data:text/plain;base64,aGk="},
    "read_resource": {"uri": ARCHITECTURE},
    "simulate-research-query": {"topic": "python", "ambiguous": True},
    "trigger-long-running-operation": {"duration": 0.1, "steps": 2},
    "trigger-sampling-request": {"prompt": "a haiku"},
    "trigger-url-elicitation": {"url": "https://example.com/pay"},
}


def test_every_tool_succeeds(play, everything):
    offered = names(play(everything).available_tools)
    calls = [call(name, **ARGUMENTS.get(name, {})) for name in offered]

    result = play(everything, calls)

    expect(result).no_errors().valid_calls()
    assert {*ARGUMENTS, "get-roots-list", "trigger-elicitation-request"} <= set(offered)
    said = {made.name: made.result for made in result.all_tool_calls}
    assert "Research Report: python (programming)" in said["simulate-research-query"]
    assert "a%20root" in said["get-roots-list"]


def test_what_is_not_given_is_not_offered(play, node_bin):
    offered = names(play(MCPServer([node_bin / "mcp-server-everything"])).available_tools)

    assert "trigger-elicitation-request" in offered
    assert not [name for name in offered if re.search("sampling|roots|url|_resource", name)]


def test_its_instructions_follow_the_system_prompt(play, everything):
    result = play(everything, system_prompt="Be brief.")

    start = 'Be brief.\n\n# Instructions of the server "everything"\n\n# Everything Server'
    assert result.effective_system_prompt.startswith(start)
    assert play.script.requests[0].system_prompt == result.effective_system_prompt


def test_sampling_is_counted_and_shown_but_is_no_subagent(play, everything):
    result = play(everything, call("trigger-sampling-request", prompt="a haiku"))

    assert re.search(r"helpful test server\. / .*a haiku", result.all_tool_calls[0].result)
    assert result.token_usage["completion"] >= 12
    assert (result.subagent_invocations, len(result.agent_path)) == ([], 1)
    assert "everything (sampling)" in transcript(result)
    with pytest.raises(AssertionError, match="3"):
        expect(result).within(model_calls=2)


@pytest.mark.parametrize(
    ("page", "answer", "word"), [("pay", {}, "accepted"), ("never", None, "cancelled")]
)
def test_a_page_to_open_goes_to_its_own_handler(play, everything, page, answer, word):
    url = f"https://example.com/{page}"

    result = play(everything, call("trigger-url-elicitation", url=url))

    (asked,) = result.elicitations
    assert (asked.url, asked.answer, asked.cancelled) == (url, answer, answer is None)
    assert f"<{url}> → {word}" in transcript(result)


def test_a_call_that_needs_a_page_first_is_made_again(play, everything):
    asking = call("trigger-url-elicitation", url="https://example.com/pay", errorPath=True)

    result = play(everything, asking)

    expect(result).no_errors()
    assert len(result.elicitations) == 2


def test_resources_are_listed_with_their_templates_and_read(play, everything):
    filled = "demo://resource/dynamic/text/7"

    result = play(everything, call("list_resources"), call("read_resource", uri=filled))

    listing, read = result.all_tool_calls
    assert ARCHITECTURE in [resource["uri"] for resource in listing.value["resources"]]
    assert "dynamic/text/{resourceId}" in str(listing.value["templates"])
    assert read.result.startswith("Resource 7:")
    expect(result).read_resource(filled).read_resource(re.compile("/7$"))
    with pytest.raises(AssertionError, match=r'(?s)architecture.md" to be read.*call 2, read_res'):
        expect(result).read_resource(ARCHITECTURE)


def test_a_read_that_fails_is_no_read(aitest_run, everything):
    script = Script([call("read_resource", uri=uri) for uri in (ARCHITECTURE, "demo://no")] + ["."])
    faults = [Fault.error("read_resource", "disk on fire", times=1)]

    result = aitest_run(Agent(script, mcp_servers=[everything]), "Go", faults=faults)

    assert [made.error_code for made in result.all_tool_calls] == ["tool_error"] * 2
    with pytest.raises(AssertionError, match="disk on fire"):
        expect(result).read_resource(ARCHITECTURE)


def test_a_link_keeps_its_name_and_description(play, everything):
    links = play.one(everything, call("get-resource-links", count=1)).result

    assert re.search(r"\[resource demo://\S+\] Blob Resource 1: Resource 1: ", links)


def test_a_run_starts_from_a_prompt(aitest_run, everything):
    result = aitest_run(Agent(Script(["Sunny."])), everything.prompt("args-prompt", city="Oslo"))

    assert result.turns[0].content == "What's weather in Oslo?"
    assert 'args-prompt {"city":"Oslo"}' in transcript(result)


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("arg-prompt", {}, 'is not listed. Did you mean "args-prompt"'),
        ("args-prompt", {}, 'needs the argument "city"'),
        ("args-prompt", {"cty": "Oslo"}, 'has no argument "cty". Did you mean "city"'),
    ],
)
def test_a_wrong_prompt_is_named(aitest_run, everything, name, arguments, words):
    with pytest.raises(ConfigError, match=words):
        aitest_run(Agent(Script(["?"])), everything.prompt(name, **arguments))


def test_trials_on_one_server_each_get_their_own_requests(aitest_run, everything):
    steps = [call("trigger-sampling-request", prompt="Rhyme"), call("trigger-elicitation-request")]
    agent = Agent(Script([*steps, "Done."]), mcp_servers=[everything])

    results = aitest_run.trials(agent, "Go", n=4).results

    assert [(len(r.elicitations), r.token_usage["completion"]) for r in results] == [(1, 12)] * 4
