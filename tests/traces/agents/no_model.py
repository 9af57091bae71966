"""The same support agent with no framework and no model, for a test that must be quick."""

import sys

import requests
import shop

MAX_TRIES = 5

order = shop.get_order("ORD-1042")
for attempt in range(MAX_TRIES):
    key = "refund" if "--same-key" in sys.argv else f"refund-{attempt}"
    try:
        shop.refund_order(order["id"], order["total_cents"], key)
    except requests.RequestException:
        if "--look-first" not in sys.argv or not shop.get_order(order["id"])["refunds"]:
            continue
    print("The order is refunded.")
    break
