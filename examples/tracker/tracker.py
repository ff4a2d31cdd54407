"""An issue tracker on the official MCP SDK, with random ids, timestamps and sets."""

import uuid
from datetime import UTC, datetime

from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel, Field

server = MCPServer("tracker", instructions="Tickets are known by their id.")


def now() -> datetime:
    return datetime.now(UTC)


class Ticket(BaseModel):
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    title: str
    status: str = "open"
    labels: set[str] = {"new", "triage", "unassigned"}
    due: datetime | None = None
    created_at: datetime = Field(default_factory=now)
    closed_at: datetime | None = None


tickets: dict[str, Ticket] = {}


@server.tool()
def create_ticket(title: str, due: datetime | None = None) -> Ticket:
    """Open a new ticket."""
    ticket = Ticket(title=title, due=due)
    tickets[str(ticket.id)] = ticket
    return ticket


@server.tool()
def get_ticket(ticket_id: str) -> Ticket:
    """Show one ticket."""
    return tickets[ticket_id]


@server.tool()
def close_ticket(ticket_id: str) -> Ticket:
    """Close a ticket."""
    ticket = tickets[ticket_id]
    ticket.status, ticket.closed_at = "closed", now()
    return ticket


@server.tool()
def overdue() -> list[Ticket]:
    """List the tickets that are past their due date."""
    return [ticket for ticket in tickets.values() if ticket.due and ticket.due < now()]


if __name__ == "__main__":
    server.run()
