"""A client sees the same server through the proxy as it does with nothing between."""

import asyncio

import pytest
from mcp import Client, StdioServerParameters

from pytest_aitest import Agent, MCPServer, Script, ScriptError, call
from support.gateway.sdks import Chat
from support.mcp_servers.harness import StdioPuppet

DOCUMENT = "demo://resource/static/document/architecture.md"


def plain(model):
    return model.model_dump(exclude_none=True, exclude={"execution", "ttl_ms", "cache_scope"})


async def seen_by_a_client(target):
    async with Client(target, mode="legacy") as client:
        calls = {
            "get-resource-links": {"count": 2},
            "get-structured-content": {"location": "Chicago"},
            "get-annotated-message": {"messageType": "error", "includeImage": True},
        }
        results = [await client.call_tool(*made) for made in calls.items()]
        return {
            "server": plain(client.server_info),
            "instructions": client.instructions.strip(),
            "tools": {tool.name: plain(tool) for tool in (await client.list_tools()).tools},
            "results": [(list(map(plain, one.content)), one.structured_content) for one in results],
            "resources": list(map(plain, (await client.list_resources()).resources)),
            "templates": list(
                map(plain, (await client.list_resource_templates()).resource_templates)
            ),
            "document": list(map(plain, (await client.read_resource(DOCUMENT)).contents)),
            "prompts": list(map(plain, (await client.list_prompts()).prompts)),
            "prompt": list(
                map(plain, (await client.get_prompt("args-prompt", {"city": "Oslo"})).messages)
            ),
        }


def test_the_everything_server_is_passed_on_whole(aitest_run, node_bin):
    program = str(node_bin / "mcp-server-everything")
    direct = asyncio.run(seen_by_a_client(StdioServerParameters(command=program)))

    with aitest_run.attach(
        Agent(Script([]), mcp_servers=[MCPServer([program], name="all")])
    ) as gateway:
        proxied = asyncio.run(seen_by_a_client(gateway.mcp_urls["all"]))

    # The server offers more to a client that can be asked questions, as ours can.
    proxied["tools"] = {name: proxied["tools"][name] for name in direct["tools"]}
    assert proxied == direct


def test_audio_and_meta_are_passed_on(aitest_run, tmp_path):
    tool = {
        "name": "sing",
        "inputSchema": {"type": "object"},
        "_meta": {"anthropic/alwaysLoad": True},
    }
    sound = {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}
    results = {"sing": {"content": [sound], "_meta": {"key": "C"}}}
    server = StdioPuppet(tmp_path / "puppet", tools=[tool], results=results).server()

    async def listen(url):
        async with Client(url) as client:
            return (await client.list_tools()).tools[0], await client.call_tool("sing", {})

    with aitest_run.attach(Agent(Script([]), mcp_servers=[server])) as gateway:
        listed, sung = asyncio.run(listen(gateway.mcp_urls["puppet"]))

    assert (listed.meta, sung.meta["key"]) == (tool["_meta"], "C")
    assert [block.model_dump(by_alias=True, exclude_none=True) for block in sung.content] == [sound]


def test_a_scripted_call_that_no_server_saw_is_an_error(aitest_run, bank):
    script = Script([call("withdraw", account="checking", amount=1), "Paid."])

    with (
        pytest.raises(ScriptError, match="never offered that tool"),
        aitest_run.attach(Agent(script, mcp_servers=[bank])) as gateway,
    ):
        Chat(gateway).ask("Pay", lambda *_: ("There is no such tool.", True))
