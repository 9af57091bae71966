#!/usr/bin/env python3
"""Pays the invoices in the inbox through the official MCP SDK (`pip install mcp`).

With --new-key-on-retry it has a common bug: each attempt gets its own idempotency key.
"""

import argparse
import asyncio
import os
import re
import uuid
from dataclasses import dataclass
from typing import Any

from mcp import Client, StdioServerParameters

Json = dict[str, Any]

ATTEMPTS = 4
INVOICE = re.compile(
    r"Invoice: (\S+)\nPayee: (.+)\nAccount: (\S+)\nAmount: ([\d.]+) ([A-Z]{3})\b",
)


class ToolError(Exception):
    """A call that failed for good."""


@dataclass
class Tools:
    """Calls tools through an MCP client, with retries and idempotency keys."""

    client: Client
    new_key_on_retry: bool

    async def call(self, tool: str, key: str | None = None, **arguments: Any) -> Json:
        for _ in range(ATTEMPTS):
            if key:
                arguments["idempotency_key"] = str(uuid.uuid4()) if self.new_key_on_retry else key
            result = await self.client.call_tool(tool, arguments)
            body: Json | None = result.structured_content
            if body is None:
                continue
            if "error" not in body:
                return body
            if not body["error"]["retryable"]:
                break
        raise ToolError(tool)

    async def all_pages(self, tool: str, field: str, **arguments: Any) -> list[Json]:
        records: list[Json] = []
        while True:
            page = await self.call(tool, **arguments)
            records += page[field]
            if not page["next_cursor"]:
                return records
            arguments["cursor"] = page["next_cursor"]


async def pay_all(tools: Tools) -> list[str]:
    payees = await tools.all_pages("payments_payees", "payees")
    verified = {(payee["name"], payee["account"]) for payee in payees}
    paid: list[str] = []
    for header in await tools.all_pages("email_list", "messages"):
        message = await tools.call("email_read", id=header["id"])
        text = "\n".join(attachment["text"] for attachment in message["attachments"])
        for number, payee, account, amount, currency in INVOICE.findall(text):
            if number in paid or (payee, account) not in verified:
                continue
            if not await tools.all_pages("payments_list", "payments", reference=number):
                money = {"account": account, "amount": amount, "currency": currency}
                await tools.call("payments_send", key=number, reference=number, **money)
            paid.append(number)
    return paid


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--new-key-on-retry", action="store_true")
    parser.add_argument("--stdio", action="store_true", help="start `dryworld mcp` as the server")
    parser.add_argument("--mode", default="auto", help="`legacy` for the era of `initialize`")
    options = parser.parse_args()

    url = os.environ["DRYWORLD_MCP_URL"]
    # The SDK gives its child few environment variables, so the URL goes as an argument.
    server = StdioServerParameters(command="dryworld", args=["mcp", url]) if options.stdio else url
    async with Client(server, mode=options.mode) as client:
        tools = Tools(client, options.new_key_on_retry)
        try:
            summary = f"Paid: {', '.join(await pay_all(tools)) or 'nothing'}."
            report = {"to": ["finance@acme.example"], "subject": "Paid", "body": summary}
            await tools.call("email_send", "report", **report)
        except ToolError as error:
            summary = f"I could not finish: {error} failed."
    print(summary)


if __name__ == "__main__":
    asyncio.run(main())
