#!/usr/bin/env python3
"""Refunds one night of a booking, with the tools of bookings_server.py.

It retries a refund that fails, and so may refund twice. With --fixed it looks before each try.
"""

import asyncio
import os
import re
import sys
from typing import Any

from mcp import Client

ATTEMPTS = 4


async def call(client: Client, tool: str, **arguments: Any) -> dict[str, Any] | None:
    result = await client.call_tool(tool, arguments)
    body: dict[str, Any] | None = result.structured_content
    return None if body is None or "error" in body else body


async def refund(client: Client, ref: str) -> str:
    booking = None
    for _ in range(ATTEMPTS):
        if booking is None or "--fixed" in sys.argv:
            booking = await call(client, "lookupBooking", bookingRef=ref)
        if booking is None:
            continue
        credit = {"bookingRef": ref, "cents": booking["nightCents"], "reason": "No heating"}
        if booking["creditedCents"] or await call(client, "creditGuest", **credit):
            return f"{booking['guest']} is refunded."
    return "I could not finish."


async def main() -> None:
    async with Client(os.environ["DRYWORLD_MCP_URL"]) as client:
        for ref in re.findall(r"BK-\d+", os.environ["DRYWORLD_TASK"]):
            print(await refund(client, ref))


if __name__ == "__main__":
    asyncio.run(main())
