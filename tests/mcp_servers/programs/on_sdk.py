"""One server on whichever version of the Python SDK is installed: `on_sdk.py TRANSPORT PORT`."""

import os
import sys
from importlib.metadata import version
from typing import Annotated

import anyio
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

IS_V2 = version("mcp").startswith("2.")
transport, port = sys.argv[1], int(sys.argv[2])

if IS_V2:
    from mcp.server import mcpserver as sdk
    from mcp.server.mcpserver.exceptions import ToolError

    server = sdk.MCPServer("shop", log_level="ERROR")
else:
    from mcp.server import fastmcp as sdk
    from mcp.server.fastmcp.exceptions import ToolError

    server = sdk.FastMCP("shop", log_level="ERROR", port=port)

cancelled = anyio.Event()


class Quote(BaseModel):
    item: str
    total: float


class Address(BaseModel):
    city: str


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def quote(item: str, count: int) -> Quote:
    """Prices an order."""
    return Quote(item=item, total=2.5 * count)


@server.tool()
def refuse() -> str:
    raise ToolError("the shop is shut")


@server.tool()
def photo() -> sdk.Image:
    return sdk.Image(data=b"\x89PNG shop", format="png")


@server.tool()
def revision(ctx: sdk.Context) -> str:
    return ctx.protocol_version if IS_V2 else ctx.session.client_params.protocolVersion


@server.tool()
def stock(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """On 2026-07-28 over HTTP, the SDK refuses this unless a header repeats the argument."""
    return f"in stock in {region}"


@server.tool()
async def linger() -> str:
    try:
        await anyio.sleep_forever()
    finally:
        cancelled.set()


@server.tool()
async def await_cancellation() -> str:
    await cancelled.wait()
    return "linger was cancelled"


@server.tool()
def crash() -> str:
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(7)


def shipped(answer):
    return f"shipped to {answer.data.city}" if answer.action == "accept" else answer.action


if IS_V2:

    def ask():
        return sdk.Elicit("Where to?", Address)

    @server.tool()
    def ship(answer: Annotated[sdk.ElicitationResult[Address], sdk.Resolve(ask)]) -> str:
        return shipped(answer)

else:

    @server.tool()
    async def ship(ctx: sdk.Context) -> str:
        return shipped(await ctx.elicit("Where to?", Address))


server.run(transport, **({"port": port} if IS_V2 and transport != "stdio" else {}))
