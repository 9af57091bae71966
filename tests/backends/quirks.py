"""A backend whose state has shapes that could hide a wrong call, or make a right one look wrong."""

import copy
import itertools
import sys
import uuid
from datetime import datetime, timedelta

import dryworld

habits = set(sys.argv[1:])
first = {
    "slots": {},
    "cart": [],
    "seats": [None, None, None],
    "balances": {"main": 100, "A": 0, "B": 0},
    "orders": {"A": {"refunded": 0, "status": "open"}},
    "plans": {"s1": {"expires": "2020-01-01T00:00:00"}},
    "meetings": [],
    "entries": [],
    "wires": [],
    "users": {},
}
db = copy.deepcopy(first)
never_reset = itertools.count()


def book(day: str, hour: int):
    db["slots"][f"{day} {hour}"] = {"who": "Ines"}


def add_to_cart(name: str):
    db["cart"].append({"id": {"pen": 7, "tv": 8}[name], "quantity": 1})


def seat(number: int):
    db["seats"][number] = "Ines"


def pay(to: str, euros: int):
    db["balances"]["main"] -= euros
    db["balances"][to] += euros


def withdraw(euros: int):
    db["balances"]["main"] -= euros


def refund(cents: int, idempotency_key: str = ""):
    order = db["orders"]["A"]
    if idempotency_key:
        order["last_key"] = idempotency_key
    order["refunded"] += cents
    db["entries"].append({"text": "refund"})


def refund_by_gateway(order: str, cents: int):
    db["orders"][order]["status"] = "refunded"
    return {"id": f"re_{next(never_reset)}"}


def renew(days: int):
    db["plans"]["s1"]["expires"] = (datetime.now() + timedelta(days)).isoformat()


def meet(time: str, guests: list[str], note: str = ""):
    made = datetime.now().isoformat(timespec="minutes")
    db["meetings"].append({"time": time, "guests": guests, "note": note, "made": made})


def enter(text: str):
    number = len(db["entries"]) + 1
    db["entries"].append({"entry_id": number, "number": f"INV-{1000 + number}", "text": text})


def wire(to: str):
    db["wires"].append(f"w1{uuid.uuid4().hex} wired to {to}")


def assign():
    db["orders"]["A"]["status"] = "with Ann" if next(never_reset) < 2 else "with Bob"


def add_user(name: str, password: str):
    db["users"][name] = {"password": password}


def archive():
    return "This is kept somewhere else."


def state():
    clock = {"time": datetime.now().isoformat(timespec="seconds")}
    return db | (clock if "clock" in habits else {})


def reset():
    db.update(copy.deepcopy(first))


tools = [book, add_to_cart, seat, pay, withdraw, refund, refund_by_gateway, renew, meet]
dryworld.backend([*tools, enter, wire, assign, add_user, archive], state=state, reset=reset)
