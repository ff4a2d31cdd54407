"""A server that asks where an order should go."""

from typing import Annotated

from mcp.server import mcpserver as sdk
from pydantic import BaseModel

server = sdk.MCPServer("shop")


class Address(BaseModel):
    city: str


def where_to():
    return sdk.Elicit("Where to?", Address)


@server.tool()
def order(item: str, to: Annotated[sdk.ElicitationResult[Address], sdk.Resolve(where_to)]) -> str:
    return f"{item} is on its way to {to.data.city}"


server.run()
