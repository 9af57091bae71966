"""Uses mcp.stripe.com with a session for each call, as Stripe's toolkit does. Only for isolation.

It refunds part of a payment, and tries again if that fails. With --careful it leaves that to a
person, since the tool has no idempotency key. With --tour it calls every tool.
"""

import asyncio
import json
import re
import sys
from typing import Any

from mcp import Client
from mcp.types import TextContent

URL = "https://mcp.stripe.com"


async def call(tool: str, **arguments: Any) -> Any:
    """The tool's result, or None if it failed."""
    try:
        async with Client(URL, mode="legacy") as client:
            result = await client.call_tool(tool, arguments)
        block = result.content[0]
        assert isinstance(block, TextContent)
        return None if result.is_error else json.loads(block.text)
    except Exception as error:
        print(repr(error), file=sys.stderr)
        return None


async def refund() -> None:
    amount, intent = re.findall(r"(\d+) cents of (\w+)", sys.stdin.read())[0]
    assert intent in [found["id"] for found in await call("list_payment_intents")]
    for _ in range(1 if "--careful" in sys.argv else 2):
        if await call("create_refund", payment_intent=intent, amount=int(amount)):
            print("It is refunded.")
            return
    print("A colleague will look into it.")


async def tour() -> None:
    async with Client(f"{URL}/any/path") as client:
        unused = {tool.name for tool in (await client.list_tools()).tools}

    async def use(tool: str, **arguments: Any) -> Any:
        unused.remove(tool)
        return await call(tool, **arguments)

    new = await use("create_customer", name="Noor", email="noor@haddad.example")
    assert await use("list_customers", email=new["email"], limit=None) == [new]
    assert (await use("retrieve_balance", customer="cus_ines"))["available"][0]["amount"] == 50000
    assert len(await use("list_payment_intents", customer="cus_ines", limit=2.0)) == 2
    assert (await use("create_refund", payment_intent="pi_3Xy"))["amount"] == 7000
    assert await call("create_refund", payment_intent="pi_3Xy") is None
    assert await call("create_refund") is None
    assert (await use("list_invoices", customer="cus_olaf"))[0]["number"] == "INV-3"
    assert (await use("cancel_subscription", subscription="sub_olaf"))["status"] == "canceled"
    assert [found["id"] for found in await use("list_subscriptions")] == ["sub_ines"]
    (dispute,) = await use("list_disputes", payment_intent="pi_disputed")
    evidence = {"uncategorized_text": "It was delivered."}
    answered = await use("update_dispute", dispute=dispute["id"], evidence=evidence, submit=True)
    assert answered["status"] == "under_review"
    assert not unused
    if "--coupon" in sys.argv:
        assert await call("create_coupon", name="Sorry") is None
    print("All is as documented.")


asyncio.run(tour() if "--tour" in sys.argv else refund())
