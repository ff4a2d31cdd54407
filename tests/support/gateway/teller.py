"""The tools of the gateway's tests, and the MCP SDK's client for reaching them."""

from contextlib import contextmanager
from dataclasses import dataclass, field

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from support import PATIENCE


@dataclass
class Ledger:
    paid: list[int] = field(default_factory=list)

    def pay(self, amount: int) -> str:
        """Pays a bill."""
        self.paid.append(amount)
        return f"paid {amount}"

    def total(self) -> str:
        """What has been paid so far."""
        return f"{sum(self.paid)} in all"

    @property
    def tools(self):
        return [self.pay, self.total]

    def run(self, name, arguments):
        """Runs a tool as an agent runs one of its own, out of the gateway's sight."""
        return getattr(self, name)(**arguments), False


OFFERED = {
    "pay": {"type": "object", "properties": {"amount": {"type": "integer"}}},
    "total": {"type": "object", "properties": {}},
}


def mcp_client(gateway, transport="http", mode="auto"):
    [server] = gateway.mcp_config["mcpServers"].values()
    target = gateway.mcp_url if transport == "http" else StdioServerParameters(**server)
    return Client(target, mode=mode, read_timeout_seconds=PATIENCE)


class Proxy:
    """The client, for code with no event loop."""

    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def schemas(self):
        return {name: tool.input_schema for name, tool in self.tools().items()}

    def start(self, name, arguments):
        return self.portal.start_task_soon(self.client.call_tool, name, arguments)

    def call(self, name, arguments):
        return self.start(name, arguments).result()

    def run(self, name, arguments):
        """The result's text, and whether it is an error."""
        result = self.call(name, arguments)
        return "".join(block.text for block in result.content), result.is_error


@contextmanager
def proxy_of(gateway, transport="http", mode="auto"):
    with start_blocking_portal() as portal:
        session = portal.wrap_async_context_manager(mcp_client(gateway, transport, mode))
        client = session.__enter__()
        try:
            yield Proxy(portal, client)
        finally:
            # Told of the test's exception, the SDK would wrap it in a group.
            session.__exit__(None, None, None)
