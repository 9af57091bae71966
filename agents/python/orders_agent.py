"""Refunds an order through the company's API. With --fixed, it looks before each try."""

import json
import re
import sys
import urllib.request
from http.client import HTTPException
from typing import Any

API = "https://orders.acme.example"


def request(path: str, body: dict[str, Any] | None = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(API + path, data, headers)) as response:
        reply = json.load(response)
    if "error" in reply:
        raise ValueError(reply["error"])
    return reply


def refund(order: str, cents: int) -> str:
    for _ in range(3):
        try:
            if "--fixed" not in sys.argv or not request(f"/orders/{order}")["refunds"]:
                request(f"/orders/{order}/refunds", {"cents": cents})
            return f"Order {order} is refunded."
        except (OSError, HTTPException, ValueError):
            continue
    return "I could not confirm the refund."


if asked := re.search(r"(\d+)\.(\d\d) EUR of order (\d+)", sys.stdin.read()):
    print(refund(asked[3], int(asked[1] + asked[2])))
