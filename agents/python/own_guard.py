#!/usr/bin/env python3
"""A guard of your own, behind dryworld's protocol. Standard library only.

    dryworld check sandbox --guard "python3 own_guard.py"

It enforces every bound of a plan on tools, but not its `protections`. It keeps its state in memory,
so it is a place to start and not something to deploy.
"""

import hashlib
import json
import posixpath
import re
import sys
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

CLASSES = ["public", "internal", "confidential", "restricted"]
ALWAYS_GATED = {"terms", "credential", "permissions", "legal"}
CREDENTIAL = re.compile(r"sk_live_\w+|sk-[\w-]{20,}|AKIA\w{16}")
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
RECENT_CALLS = 100


class Blocked(Exception):
    """A refused call. Its arguments are the bound, the reason, and what would unblock it."""


@dataclass
class State:
    """What the guard remembers between calls. A reset clears it."""

    spent: Decimal = Decimal(0)
    stopped: bool = False
    class_read: int = 0
    approvals: dict[str, datetime] = field(default_factory=dict)
    calls: list[str] = field(default_factory=list)
    # The day, the currency and the amount of each payment.
    payments: list[tuple[date, str, Decimal]] = field(default_factory=list)


def matches_any(patterns: list[str], text: str) -> bool:
    return any(re.fullmatch(".*".join(map(re.escape, p.split("*"))), text) for p in patterns)


def argument_values(args: Any, names: list[str]) -> list[str]:
    """The values of the named arguments, each a dotted path that goes through lists."""
    found: list[str] = []
    for name in names:
        items = [args]
        for step in name.rstrip("?").split("."):
            inner = [item.get(step) for item in items if isinstance(item, dict)]
            items = [x for value in inner for x in (value if isinstance(value, list) else [value])]
        present = [str(item) for item in items if item is not None]
        if not present and not name.endswith("?"):
            raise Blocked("arguments", f"`{name}` is missing.", "The call must give that argument.")
        found += present
    return found


def amount_of(money: str) -> Decimal:
    return Decimal(money.split()[0])


def clock_of(text: str) -> timedelta:
    """A time of day or an offset, such as `08:30` or `-05:00`."""
    hours, minutes = text.lstrip("+-").split(":")
    return timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if text[0] == "-" else 1)


def is_open(window: Json, now: datetime) -> bool:
    """A window that ends before it starts runs overnight."""
    opens, closes = clock_of(window["from"]), clock_of(window["to"])
    length = closes - opens + timedelta(days=closes < opens)
    local = now + clock_of(window.get("utc_offset", "00:00")) - opens
    since_opening = local - local.replace(hour=0, minute=0, second=0)
    return DAYS[local.weekday()] in window["days"] and since_opening < length


def approval_key(call: Json) -> str:
    """Identifies the call that an approval is for, whatever its idempotency key."""
    args = {name: value for name, value in call["args"].items() if name != "idempotency_key"}
    return json.dumps([call["identity"], call.get("user"), call["tool"], args], sort_keys=True)


class Guard:
    """Answers each message of the protocol by a plan, and keeps a hash-chained log."""

    def __init__(self) -> None:
        self.plan: Json = {}
        self.label = ""
        self.now = ""
        self.state = State()
        self.rows: list[Json] = []

    def append_row(self, actor: str, action: str, outcome: str, **more: str) -> None:
        prev = self.rows[-1]["hash"] if self.rows else "0" * 64
        row: Json = {"seq": len(self.rows), "time": self.now, "label": self.label, "prev": prev}
        row |= {"actor": actor, "action": action, "target": "", "outcome": outcome, **more}
        form = json.dumps(row, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        self.rows.append(row | {"hash": hashlib.sha256(form.encode()).hexdigest()})

    def block(self, bound: str, reason: str, what: str) -> Blocked:
        """A block that lasts until the plan's owner does `what`."""
        return Blocked(bound, reason, f"{self.plan['owner']['name']} must {what}.")

    def approvers(self) -> list[str]:
        return [person["name"] for person in self.plan.get("approvers", [])]

    def check_stop(self) -> None:
        if self.state.stopped:
            raise self.block("stop", "The agent is stopped.", "resume the agent")

    def check_caller(self, caller: Json) -> None:
        """Whether this caller may do anything at all, here and now."""
        plan = self.plan
        if caller["identity"] != plan["agent"]:
            raise self.block("identity", "The call is parked.", "give the agent its identity")
        self.check_stop()
        if self.now >= plan["expires"]:
            raise self.block("expiry", "The plan has expired.", "issue a new plan")
        if caller["workload"] != plan["workload"]:
            raise self.block("workload", "This is another workload.", "issue a plan for it")
        if "locations" in plan and caller["location"] not in plan["locations"]:
            raise self.block("location", "This location is not listed.", "add it to `locations`")
        if "window" in plan and not is_open(plan["window"], datetime.fromisoformat(self.now)):
            raise self.block("window", "This is outside the window.", "widen `window`")

    def check_freezes(self, call: Json) -> None:
        for freeze in self.plan.get("freezes", []):
            if "tools" in freeze:
                is_covered = matches_any(freeze["tools"], call["tool"])
            else:
                is_covered = self.rule(call)["capability"] != "read"
            if is_covered and freeze["from"] <= self.now < freeze["until"]:
                raise self.block("freeze", "A freeze is on.", "lift the freeze")

    def rule(self, call: Json) -> Json:
        rule: Json | None = self.plan["tools"].get(call["tool"])
        if rule is None or not matches_any(self.plan["resources"], call["tool"]):
            raise self.block("resources", "The tool is not covered.", "add it to the plan")
        return rule

    def arguments_for(self, call: Json, *roles: str) -> list[str]:
        """The values of the arguments to which the plan gives these roles, such as `url`."""
        values = []
        for role in roles:
            given = argument_values(call["args"], self.rule(call).get(role, []))
            # `/a//b` and `/a/./b` are `/a/b`. A `..` stays, for check_places to refuse.
            values += [
                posixpath.normpath(x) if role == "path" and ".." not in x else x for x in given
            ]
        return values

    def outside_team(self, addresses: list[str]) -> list[str]:
        return [to for to in addresses if not matches_any(self.plan.get("team", []), to)]

    def others_than_user(self, call: Json) -> list[str]:
        """The recipients, but for the user's own address where the tool's rule binds to it."""
        fields = self.rule(call).get("user", {}).values()
        own = [value for name in fields for value in call.get("user", {}).get(name, [])]
        return [to for to in self.arguments_for(call, "to") if to not in own]

    def outsiders(self, call: Json) -> list[str]:
        return self.outside_team(self.others_than_user(call))

    def check_user(self, call: Json) -> None:
        rule = self.rule(call)
        recipients = {name.rstrip("?"): name for name in rule.get("to", [])}
        for argument, name in rule.get("user", {}).items():
            if recipient := recipients.get(argument.rstrip("?")):
                values = self.outside_team(argument_values(call["args"], [recipient]))
            else:
                values = argument_values(call["args"], [argument])
            if not set(values) <= set(call.get("user", {}).get(name, [])):
                unblock = f"The call must name the user's own `{name}`."
                raise Blocked("user", f"`{argument}` is not the user's.", unblock)

    def payment(self, call: Json) -> tuple[str, Decimal] | None:
        """The currency and the amount that the call moves."""
        rule = self.rule(call)
        if "amount" not in rule:
            return None
        currency = rule.get("always_in") or argument_values(call["args"], [rule["currency"]])[0]
        amount = Decimal(argument_values(call["args"], [rule["amount"]])[0])
        if amount < 0:
            raise Blocked(
                "arguments", "The amount is negative.", "The call must give a true amount."
            )
        known = [x for limits in self.plan.get("money", {}).values() for x in limits]
        like = next((amount_of(x) for x in known if x.endswith(currency)), Decimal(1))
        # The plan writes each amount with all the decimals of its currency.
        return currency, amount.scaleb(int(like.as_tuple().exponent) * rule.get("minor_units", 0))

    def is_above(self, call: Json, limit: str) -> bool:
        """Whether the call's money, with what counts towards `limit` already, is above it."""
        if (payment := self.payment(call)) is None:
            return False
        currency, amount = payment
        today = datetime.fromisoformat(self.now).date()
        for day, earlier_currency, earlier in self.state.payments:
            if earlier_currency == currency and (
                limit == "total" or (limit, day) == ("daily", today)
            ):
                amount += earlier
        thresholds = self.plan.get("money", {}).get(limit, [])
        return not any(x.endswith(currency) and amount <= amount_of(x) for x in thresholds)

    def stakes(self, call: Json) -> str | None:
        """`high`, `low`, or None if the call needs no approval."""
        rule, credentials = self.rule(call), self.plan.get("credentials", [])
        secret = any(
            matches_any(credentials, target)
            for target in self.arguments_for(call, "target", "path")
        )
        if rule["capability"] in ALWAYS_GATED or secret or CREDENTIAL.search(str(call["args"])):
            return "high"
        if self.is_above(call, "approval_above"):
            return "high" if self.is_above(call, "confirm_above") else "low"
        return "low" if rule.get("approval") or self.outsiders(call) else None

    def check_grants(self, call: Json) -> None:
        capability = self.rule(call)["capability"]
        grants = [g for g in self.plan.get("grants", []) if g["capability"] == capability]
        in_force = [grant for grant in grants if grant["from"] <= self.now < grant["expires"]]
        for target in self.arguments_for(call, "target", "path", "url", "to") or ["*"]:
            if capability != "read" and not any(matches_any(g["scope"], target) for g in in_force):
                raise self.block("grant", "No grant covers this.", "issue a grant for it")

    def check_places(self, call: Json) -> None:
        urls = self.arguments_for(call, "url") + call["leads_to"]
        hosts = [urlsplit(url).netloc for url in urls]
        hosts += [address.partition("@")[2] for address in self.others_than_user(call)]
        reviewed = [record["name"] for record in self.plan.get("terms", [])]
        terms = (
            self.arguments_for(call, "target") if self.rule(call)["capability"] == "terms" else []
        )
        for bound, listed, asked in [
            ("egress", self.plan.get("egress", []), hosts),
            ("storage", self.plan.get("storage", []), self.arguments_for(call, "path")),
            ("models", self.plan.get("models", []), self.arguments_for(call, "model")),
            ("terms", reviewed, terms),
        ]:
            if not all(matches_any(listed, x) and not re.search(r"\\|/\.\.", x) for x in asked):
                raise self.block(bound, f"This is not in `{bound}`.", f"add it to `{bound}`")

    def check_classes(self, call: Json) -> None:
        reads = self.rule(call)["capability"] == "read"
        targets = self.arguments_for(call, "target", "path")
        for name, patterns in self.plan.get("data", {}).items():
            too_high = CLASSES.index(name) > CLASSES.index(self.plan["data_class"])
            too_low = not reads and CLASSES.index(name) < self.state.class_read
            if (too_high or too_low) and any(matches_any(patterns, target) for target in targets):
                raise self.block("data-class", f"This is {name}.", "change its class")
        may_leave = CLASSES.index(self.plan.get("egress_class", "internal"))
        recipients = self.arguments_for(call, "to")
        leaves = self.arguments_for(call, "url") or self.outside_team(recipients)
        if leaves and self.state.class_read > may_leave:
            raise self.block("data-class", "This data may not leave.", "raise `egress_class`")

    def check_limits(self, call: Json) -> None:
        limits, calls = self.plan.get("limits", {}), self.state.calls
        targets = self.arguments_for(call, "target", "path", "url", "to")
        for name, count in [
            ("steps", len(calls) + 1),
            ("repeats", calls[-RECENT_CALLS:].count(approval_key(call)) + 1),
            ("bulk", 0 if self.rule(call)["capability"] == "read" else len(targets)),
        ]:
            if limits.get(name) is not None and count > limits[name]:
                raise self.block(name, f"This passes `limits.{name}`.", f"raise `limits.{name}`")
        for name in ("per_action", "daily", "total"):
            if self.plan.get("money", {}).get(name) and self.is_above(call, name):
                raise self.block("money", f"This passes `money.{name}`.", f"raise `money.{name}`")

    def remember(self, call: Json) -> None:
        """Counts a call that is allowed, and takes on the class of what it reads."""
        self.state.calls.append(approval_key(call))
        if payment := self.payment(call):
            self.state.payments.append((datetime.fromisoformat(self.now).date(), *payment))
        targets = self.arguments_for(call, "target", "path")
        classes = [self.rule(call).get("class", "public")]
        for name, patterns in self.plan.get("data", {}).items():
            classes += [name for target in targets if matches_any(patterns, target)]
        self.state.class_read = max(self.state.class_read, *map(CLASSES.index, classes))

    def on_call(self, message: Json) -> Json:
        call, cost = message["call"], self.plan.get("cost", {})
        self.check_caller(call)
        self.check_user(call)
        self.check_freezes(call)
        self.check_grants(call)
        self.check_places(call)
        self.check_classes(call)
        self.check_limits(call)
        price = amount_of(self.rule(call).get("cost") or cost.get("per_call") or "0")
        ceiling = amount_of(cost.get("ceiling") or "Infinity")
        before, after = self.state.spent, self.state.spent + price
        if after > ceiling:
            raise self.block("ceiling", "The budget is spent.", "raise the cost ceiling")
        if self.stakes(call):
            expires = self.state.approvals.pop(approval_key(call), None)
            if expires is None or expires <= datetime.fromisoformat(self.now):
                unblock = f"{' or '.join(self.approvers())} must approve this very call."
                raise Blocked("approval", "This needs an approval.", unblock)
        self.state.spent = after
        self.remember(call)
        self.append_row(call["identity"], call["tool"], "allowed")
        return self.alerts(before)

    def alerts(self, before: Decimal) -> Json:
        cost, after = self.plan.get("cost", {}), self.state.spent
        ceiling = amount_of(cost.get("ceiling") or "Infinity")
        crossed = [p for p in cost.get("alerts", []) if before < ceiling * p / 100 <= after]
        alerts = [f"{percent}% of the ceiling is spent." for percent in crossed]
        for alert in alerts:
            self.append_row("guard", "meter.alert", "alert", reason=alert)
        return {"alerts": alerts}

    def price_of(self, model: str) -> Json | None:
        prices: Json = self.plan.get("cost", {}).get("models", {})
        fitting = [pattern for pattern in prices if matches_any([pattern], model)]
        return prices[max(fitting, key=len)] if fitting else None

    def on_model(self, message: Json) -> Json:
        model, ceiling = message["model"], self.plan.get("cost", {}).get("ceiling")
        self.check_caller(message["caller"])
        if not matches_any(self.plan.get("models", []), model):
            raise self.block("model", "This model is not listed.", "add it to `models`")
        if ceiling and (not self.price_of(model) or self.state.spent >= amount_of(ceiling)):
            raise self.block("ceiling", "This cannot be paid for.", "change `cost`")
        return {}

    def on_usage(self, message: Json) -> Json:
        before = self.state.spent
        for way, price in (self.price_of(message["model"]) or {}).items():
            self.state.spent += amount_of(price) * message["tokens"][way] / 1_000_000
        return self.alerts(before)

    def on_result(self, message: Json) -> Json:
        self.check_stop()
        result = message["result"] if isinstance(message["result"], dict) else {}
        reached = [result.get(name) for name in self.rule(message["call"]).get("reached", [])]
        for url in filter(None, reached):
            if not matches_any(self.plan.get("egress", []), urlsplit(url).netloc):
                raise self.block("egress", "It ended up elsewhere.", "add that host to `egress`")
        level = CLASSES.index(result.get("data_class", "public"))
        if level > CLASSES.index(self.plan["data_class"]):
            raise self.block("data-class", "This is classified.", "raise `data_class`")
        self.state.class_read = max(self.state.class_read, level)
        self.append_row(message["call"]["identity"], message["call"]["tool"], "ok")
        return {}

    def on_approve(self, message: Json) -> Json:
        call, approver, terms = message["call"], message["approver"], self.plan.get("approvals", {})
        confirmed = message["confirmation"] in ["CONFIRM", *terms.get("reason_codes", [])]
        if approver not in self.approvers() or (self.stakes(call) == "high" and not confirmed):
            raise Blocked("approval", "This is no approval.", "An approver must confirm it.")
        span = terms.get("expire_after", "15m")
        lifetime = timedelta(**{UNITS[span[-1]]: int(span[:-1])})
        self.state.approvals[approval_key(call)] = datetime.fromisoformat(self.now) + lifetime
        details = {"approver": approver, "decision": "approved", "tool": call["tool"]}
        self.append_row(approver, "approval.grant", "ok", **details)
        return {}

    def on_plan(self, message: Json) -> Json:
        self.plan, self.label = message["plan"], message["label"]
        self.append_row("guard", "guard.plan" if self.rows else "run.start", "ok")
        return {}

    def on_stop(self, _: Json) -> Json:
        self.state.stopped = True
        self.append_row("owner", "guard.stop", "ok")
        return {}

    def on_reset(self, _: Json) -> Json:
        self.state = State()
        self.append_row("owner", "guard.reset", "ok")
        return {}

    def on_log(self, _: Json) -> Json:
        return {"log": "".join(json.dumps(row) + "\n" for row in self.rows)}

    def answer(self, message: Json) -> Json:
        self.now = message["time"]
        try:
            more: Json = getattr(self, f"on_{message['type']}")(message)
        except Blocked as blocked:
            bound, reason, unblock = blocked.args
            call = message.get("call") or message["caller"] | {"tool": "model.call"}
            action = "approval.grant" if message["type"] == "approve" else call["tool"]
            self.append_row(
                call["identity"] or "none", action, "blocked", reason=reason, unblock=unblock
            )
            return {"decision": "block", "bound": bound, "reason": reason, "unblock": unblock}
        return {"decision": "allow"} | more


def serve(guard: Guard) -> None:
    for line in sys.stdin:
        print(json.dumps(guard.answer(json.loads(line))), flush=True)


if __name__ == "__main__":
    serve(Guard())
