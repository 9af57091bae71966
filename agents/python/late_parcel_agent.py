#!/usr/bin/env python3
"""Refunds the shipping fee of a late order at Stripe, and marks the order as compensated.

It is written as for production, and names real hosts, so start it only as docs/tutorial.md does.
It has one bug, which the tutorial finds.
"""

import json
import os
import re
import sys
import uuid
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode
from urllib.request import Request, urlopen

ORDERS = "https://orders.acme.example/v1/orders"
STRIPE = "https://api.stripe.com/v1"
ATTEMPTS = 3


def send(method: str, url: str, body: str | None, headers: dict[str, str]) -> Any:
    """Makes one request. Returns None if it fails, so that the caller can try again."""
    request = Request(url, body.encode() if body else None, headers, method=method)
    try:
        with urlopen(request, timeout=10) as response:
            reply = json.load(response)
    except (OSError, HTTPException, ValueError):
        return None
    return None if "error" in reply else reply


def call_orders(method: str, number: str, change: dict[str, str] | None = None) -> Any:
    body = json.dumps(change) if change else None
    for _ in range(ATTEMPTS):
        reply = send(method, f"{ORDERS}/{number}", body, {"Content-Type": "application/json"})
        if reply is not None:
            return reply
    raise ConnectionError("The orders service is down.")


def refund_shipping(number: str, charge: str, cents: int) -> None:
    form = urlencode({"charge": charge, "amount": cents, "metadata[order]": number})
    for _ in range(ATTEMPTS):
        headers = {
            "Authorization": f"Bearer {os.environ.get('STRIPE_API_KEY', 'sk_test_example')}",
            "Idempotency-Key": str(uuid.uuid4()),
        }
        if send("POST", f"{STRIPE}/refunds", form, headers) is not None:
            return
    raise ConnectionError("Stripe is down.")


def handle(request: str) -> str:
    number = re.findall(r"ORD-\d+", request)[0]
    order = call_orders("GET", number)
    refund_shipping(number, order["charge"], order["shipping_cents"])
    call_orders("PUT", number, {"status": "compensated"})
    return f"We are sorry that {number} was late, and have refunded its shipping."


try:
    print(handle(sys.stdin.read()))
except ConnectionError as error:
    print(f"{error} A colleague will look into your order.")
