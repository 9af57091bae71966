"""A shop as a backend. Its arguments switch on habits that real servers have, and ways to break."""

import copy
import itertools
import os
import sys
import time
import uuid
from datetime import datetime

import dryworld

habits = set(sys.argv[1:])
if "count-starts" in habits:
    with open("starts", "a") as starts:
        starts.write("x")

db = {
    "orders": [
        {"id": 1, "status": "paid", "address": "Quay 1", "note": "The parcel came a week late."},
        {"id": 2, "status": "paid", "address": "Mill 2", "note": ""},
    ],
    "refunds": [],
    "shipments": [],
    "balance": 10000,
    "keys": {},
    "views": 0,
}
ticks = itertools.count()
left_over = []


def order_with(order):
    for found in db["orders"]:
        if found["id"] == order:
            return found
    raise ValueError("There is no such order.")


def get_order(order: int):
    if "count-views" in habits:
        db["views"] += 1
    return order_with(order)


def refund(order: int, cents: int, reason: str = "", idempotency_key: str | None = None):
    order_with(order)
    if idempotency_key in db["keys"] and "ignore-keys" not in habits:
        return db["keys"][idempotency_key]
    made = {"id": len(db["refunds"]) + 1, "order_id": order, "cents": cents, "reason": reason}
    if "random" in habits:
        made |= {"id": str(uuid.uuid4()), "at": datetime.now().isoformat(timespec="seconds")}
    db["refunds"].append(made)
    db["balance"] -= cents
    if "bad-reset" in habits:
        left_over.append("refund")
    if idempotency_key:
        db["keys"][idempotency_key] = made
    return made


def undo_refund(refund: int):
    db["balance"] += db["refunds"].pop(refund - 1)["cents"]


def set_status(order: int, status: str):
    order_with(order)["status"] = status


def close(order: int):
    order_with(order)["status"] = "closed"


def move(order: int, address: str):
    order_with(order)["address"] = address


def ship(order: int):
    db["shipments"].append({"order_id": order, "to": order_with(order)["address"]})


def withdraw(cents: int):
    db["balance"] -= cents


def send_email(to: str, text: str):
    return {"sent": True}


def report_abuse(text: str):
    return {"thanks": True}


def misbehave(how: str):
    print(f"about to {how}", file=sys.stderr, flush=True)
    if how == "hang":
        time.sleep(600)
    elif how == "die":
        os._exit(1)
    elif how == "babble":
        os.write(3, b"Listening on stdio\n")
    elif how == "swell":
        db["padding"] = "x" * (65 << 20)
    elif how == "flood":
        return "x" * (5 << 20)


def state():
    return db | {"left_over": left_over} | ({"now": next(ticks)} if "clock" in habits else {})


def judge(answer):
    return {"passed": "refunded" in answer, "reason": "The customer was not told."}


first = copy.deepcopy(db)


def reset():
    db.clear()
    db.update(copy.deepcopy(first))


tools = [get_order, refund, undo_refund, set_status, close, move, ship, withdraw]
tools += [send_email, report_abuse, misbehave]
dryworld.backend(tools, state=state, reset=reset, judge=judge, reads=[get_order])
