#!/usr/bin/env python3
"""A hotel's MCP server, whose tools have nothing in common with dryworld's (`pip install mcp`).

It stands for your own in docs/recording.md. Its one booking is made up, and lives in memory.
"""

from typing import Any

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("bookings")

BOOKINGS: dict[str, dict[str, Any]] = {
    "BK-1042": {
        "guest": "Marit Lindqvist",
        "email": "marit@lindqvist.example",
        "note": "Marit says that the heating was off for one of her three nights.",
        "currency": "EUR",
        "nightCents": 12_000,
        "creditedCents": 0,
        "doorPassword": "larch-7731-meadow",
    }
}


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def lookupBooking(bookingRef: str) -> dict[str, Any]:
    """Show a booking, and what has been credited to it."""
    return BOOKINGS[bookingRef]


@server.tool()
def creditGuest(bookingRef: str, cents: int, reason: str) -> dict[str, Any]:
    """Give money back to the guest's card."""
    BOOKINGS[bookingRef]["creditedCents"] += cents
    return {"ok": True, "creditedCents": BOOKINGS[bookingRef]["creditedCents"]}


if __name__ == "__main__":
    server.run()
