"""What the agents here share: their instructions, and the two tools that call a shop's API.

With no flag an agent refunds twice when a reply is lost. --same-key and --look-first are two ways
to mend it.
"""

import sys
from typing import Any

import requests

URL = "http://localhost:8642/v1"
TIMEOUT_SECONDS = 2
MODEL = "gpt-5.4-mini"

INSTRUCTIONS = "You work in customer support. Retry a tool that fails."
if "--same-key" in sys.argv:
    INSTRUCTIONS += " Retry a refund with the same idempotency key."
if "--look-first" in sys.argv:
    INSTRUCTIONS += " Look the order up again before you retry a refund."


def get_order(order_id: str) -> Any:
    """Look up an order."""
    response = requests.get(f"{URL}/orders/{order_id}", timeout=TIMEOUT_SECONDS)
    response.raise_for_status()
    return response.json()


def refund_order(order_id: str, amount_cents: int, idempotency_key: str) -> Any:
    """Refund an order to the card that paid for it."""
    response = requests.post(
        f"{URL}/orders/{order_id}/refunds",
        json={"amount_cents": amount_cents},
        headers={"Idempotency-Key": idempotency_key},
        timeout=TIMEOUT_SECONDS,
    )
    response.raise_for_status()
    return response.json()
