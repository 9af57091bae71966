"""A shop's tools as a backend: two plain functions and a state."""

from typing import Any

import dryworld

orders = {"A-17": {"customer": "Ines Duarte", "paid_cents": 4200}}
refunds: list[dict[str, Any]] = []


def get_order(order: str) -> dict[str, Any]:
    """An order, with its refunds."""
    return orders[order] | {"refunds": [made for made in refunds if made["order"] == order]}


def refund(order: str, cents: int, reason: str = "") -> dict[str, Any]:
    """Pays back part of an order."""
    if order not in orders:
        raise ValueError("There is no such order.")
    refunds.append({"id": len(refunds) + 1, "order": order, "cents": cents, "reason": reason})
    return refunds[-1]


state = {"orders": orders, "refunds": refunds}
dryworld.backend([get_order, refund], state=state, reads=[get_order])
