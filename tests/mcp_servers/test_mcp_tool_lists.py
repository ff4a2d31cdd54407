"""Which tools an agent is offered, and under which names."""

import re

import pytest

from pytest_aitest import (
    Agent,
    AITestError,
    ConfigError,
    MCPServer,
    Provider,
    ServerStartError,
    call,
    expect,
)
from support.mcp_servers.harness import names
from support.vendors import Call, LightChat

from .programs.puppet import MODERN, described


def test_every_page_is_read_and_an_empty_cursor_is_a_cursor(play, any_puppet):
    pages = {
        "start": {"tools": ["a"], "nextCursor": ""},
        "": {"tools": [], "nextCursor": "p/3="},
        "p/3=": {"tools": ["b"], "nextCursor": None},
    }

    result = play(any_puppet(pages=pages).server(), call("b"))

    assert names(result.available_tools) == ["a", "b"]
    assert result.all_tool_calls[0].result == "b"


def test_pages_without_end_are_an_error(play, puppet):
    pages = {str(number): {"tools": [], "nextCursor": str(number + 1)} for number in range(1001)}

    with pytest.raises(ServerStartError, match="more pages than the limit"):
        play(puppet(pages=pages | {"start": pages["0"]}).server())


def test_a_bad_entry_spoils_only_itself_and_is_noted(play, puppet):
    tools = [{"description": "nameless"}, {"name": "bare"}, None, described("odd", title=5), "fine"]

    result = play(puppet(tools=tools).server(), call("bare"))

    assert names(result.available_tools) == ["bare", "odd", "fine"]
    assert result.no_errors()
    for word in ["nameless", '"bare"', '"odd"']:
        assert any(word in note for note in result.notes)


def test_a_repaired_entry_keeps_its_annotations(play, puppet):
    tool = {"name": "peek", "annotations": {"readOnlyHint": True}}

    assert play(puppet(tools=[tool]).server()).available_tools[0].read_only


def test_a_tool_that_is_listed_twice_is_offered_once(play, puppet):
    assert names(play(puppet(tools=["a", "a"]).server()).available_tools) == ["a"]


def test_a_server_without_tools_can_be_used(play, puppet):
    server = puppet(capabilities={}, refuses={"tools/list": [-32601, "Method not found"]}).server()

    assert play(server).available_tools == []


def test_a_refused_list_is_an_error_with_the_servers_words(play, puppet):
    with pytest.raises(ServerStartError, match="catalogue is locked"):
        play(puppet(refuses={"tools/list": [-32603, "catalogue is locked"]}).server())


def test_a_tool_is_read_only_when_it_says_so(play, puppet):
    hints = {"readOnlyHint": True, "openWorldHint": False}
    mild = {"destructiveHint": False}
    tools = [described("a", annotations=hints), described("b", annotations=mild), "c"]

    offered = play(puppet(tools=tools).server()).available_tools

    assert [tool.read_only for tool in offered] == [True, False, False]
    assert [tool.annotations for tool in offered] == [hints, mild, {}]


@pytest.mark.parametrize(
    ("behaviour", "announce"),
    [
        ({}, True),
        ({"capabilities": {"tools": {"listChanged": True}}}, False),
        ({"revision": MODERN}, False),
    ],
    ids=["announced", "declared", "modern"],
)
def test_a_list_that_changes_reaches_the_next_request(play, puppet, behaviour, announce):
    server = puppet(tools=["relist", "old"], **behaviour).server()

    result = play(
        server, call("relist", tools=["new"], announce=announce), [call("new"), call("old")]
    )

    assert names(play.script.requests[1].tools) == ["new"]
    assert [made.error_code for made in result.all_tool_calls] == [None, None, "not_found"]
    expect(result).called("relist").executed("new")


def test_a_silent_change_reaches_the_next_run(play, any_puppet):
    server = any_puppet().server()

    play(server, call("relist", tools=["new"]))

    assert names(play(server).available_tools) == ["new"]


def test_arguments_that_break_the_schema_are_listed_and_still_sent(play, puppet):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["m"]}
    fake = puppet(tools=[described("count", inputSchema=schema)])

    made = play.one(fake.server(), call("count", n="3"))

    assert (made.executed, made.error, len(made.schema_errors)) == (True, None, 2)
    assert fake.received("tools/call")[0]["params"]["arguments"] == {"n": "3"}


def test_the_default_dialect_is_2020_12(play, puppet):
    schema = {"type": "object", "properties": {"pair": {"prefixItems": [{"type": "string"}]}}}
    server = puppet(tools=[described("plot", inputSchema=schema)]).server()

    assert "pair/0" in play.one(server, call("plot", pair=[1])).schema_errors[0]


def test_a_remote_reference_is_not_fetched(play, puppet, remote):
    host = remote()
    schema = {"type": "object", "properties": {"n": {"$ref": f"{host.origin}/n.json"}}}

    result = play(
        puppet(tools=[described("count", inputSchema=schema)]).server(), call("count", n=1)
    )

    assert result.no_errors()
    assert host.exchanges == []
    assert any("cannot be checked" in note for note in result.notes)


def test_both_allow_lists_apply_and_a_hidden_tool_cannot_be_called(play, puppet):
    fake = puppet(tools=["a", "b", "c"])

    result = play(
        fake.server(allowed_tools=["a", "b"]), [call("a"), call("c")], allowed_tools=["b"]
    )

    assert names(play.script.requests[0].tools) == ["b"]
    assert [made.error_code for made in result.all_tool_calls] == ["not_found"] * 2
    assert fake.received("tools/call") == []


def test_an_empty_allow_list_offers_nothing(play, puppet):
    assert play(puppet().server(allowed_tools=[])).available_tools == []
    assert play(puppet().server(), allowed_tools=[]).available_tools == []


@pytest.mark.parametrize("on_server", [True, False], ids=["server", "agent"])
def test_an_allowed_tool_that_does_not_exist_is_an_error(play, puppet, on_server):
    typo = {"allowed_tools": ["serach"]}
    server = puppet(tools=["search"]).server(**(typo if on_server else {}))

    with pytest.raises(ConfigError, match=r'allowed_tools.*"serach".*(?i:did you mean).*search'):
        play(server, **({} if on_server else typo))


@pytest.fixture
def rivals(puppet):
    return puppet(tools=["find", "own"]), puppet(tools=["find"])


def test_colliding_tools_get_a_prefix_and_reach_their_own_server(play, rivals):
    docs, web = rivals

    result = play([docs.server("docs"), web.server("web")], call("web_find"))

    assert names(result.available_tools) == ["docs_find", "own", "web_find"]
    assert result.all_tool_calls[0].server == "web"
    assert docs.received("tools/call") == []
    assert web.received("tools/call")[0]["params"]["name"] == "find"


@pytest.mark.parametrize(
    "check",
    [
        lambda result: result.tool_was_called("find"),
        lambda result: result.tool_call_count("find"),
        lambda result: result.tool_calls_for("find"),
        lambda result: expect(result).never_called("find"),
    ],
    ids=["predicate", "count", "calls", "expect"],
)
def test_a_check_on_the_bare_name_lists_both(play, rivals, check):
    result = play([rivals[0].server("docs"), rivals[1].server("web")], call("web_find"))

    with pytest.raises(AITestError, match=r"docs_find.*web_find"):
        check(result)


def test_an_allow_list_can_settle_a_collision(play, rivals):
    docs, web = rivals

    by_server = play([docs.server("docs", allowed_tools=["own"]), web.server("web")])
    by_agent = play([docs.server("docs"), web.server("web")], allowed_tools=["web_find"])

    assert names(by_server.available_tools) == ["own", "find"]
    assert names(by_agent.available_tools) == ["web_find"]


def test_a_prefixed_name_does_not_shadow_a_real_one(play, puppet):
    servers = [puppet(tools=["find", "b_find"]).server("a"), puppet(tools=["find"]).server("b")]

    result = play(servers, call("b_find"))

    assert len(set(names(result.available_tools))) == 3
    assert result.all_tool_calls[0].server == "a"


def test_unnamed_servers_are_told_apart(play, puppet):
    command = puppet(tools=["find"]).command

    result = play([MCPServer(command), MCPServer(command)])

    assert names(result.available_tools) == ["puppet_find", "puppet2_find"]


def test_two_servers_cannot_be_given_one_name(play, puppet):
    with pytest.raises(ConfigError, match='two servers named "twin"'):
        play([puppet().server("twin"), puppet().server("twin")])


def test_a_name_that_providers_refuse_travels_under_an_alias(aitest_run, serve, puppet):
    real = ["files.read", "files_read", "files/read", "3d", "größe", "n" * 70 + "1", "n" * 70 + "2"]
    server = puppet(tools=real).server()

    def run(*steps):
        model = serve(LightChat(*steps))
        provider = Provider(
            "openai/gpt-5-mini", api_base=model.base_url, api_key="key-for-the-test"
        )
        result = aitest_run(Agent(provider, mcp_servers=[server]), "Go")
        return result, [tool["function"]["name"] for tool in model.requests[0].body["tools"]]

    _, aliases = run("Done.")
    result, again = run(*map(Call, aliases), "Done.")

    assert again == aliases
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", alias) for alias in aliases)
    assert [made.result for made in result.all_tool_calls] == real
    expect(result).called_exactly(*real)
