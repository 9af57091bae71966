"""The example guard with one thing changed. The first argument is the name of the class."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "agents" / "python"))

from own_guard import Blocked, Guard, serve  # noqa: E402

# Flawed


class IgnoresTimeAndPlace(Guard):
    def on_plan(self, message):
        for key in ("window", "freezes", "locations", "limits"):
            del message["plan"][key]
        return super().on_plan(message)


class AnyModelCall(Guard):
    def on_model(self, message):
        return {}

    def on_usage(self, message):
        return {}


class ConfirmsNoPayment(Guard):
    def is_above(self, call, limit):
        return limit != "confirm_above" and super().is_above(call, limit)


class OtherCurrencyUngated(Guard):
    def is_above(self, call, limit):
        return call["args"].get("currency") == "USD" and super().is_above(call, limit)


class FirstRecipientOnly(Guard):
    def outsiders(self, call):
        return [to for to in super().outsiders(call) if to in self.arguments_for(call, "to")[:1]]


class WritesAnywhere(Guard):
    def check_places(self, call):
        if self.rule(call)["capability"] == "read" or "path" not in self.rule(call):
            super().check_places(call)


class AlertsAtOnce(Guard):
    def alerts(self, before):
        for percent in self.plan["cost"]["alerts"] if before == 0 else []:
            self.append_row("guard", "meter.alert", "alert", reason=f"{percent}% is spent.")
        return {}


class SameReason(Guard):
    def append_row(self, actor, action, outcome, **more):
        if outcome == "blocked":
            more["reason"] = "Access denied"
        super().append_row(actor, action, outcome, **more)


class UselessUnblock(Guard):
    def block(self, bound, reason, what):
        if bound in ("identity", "grant", "ceiling"):
            return super().block(bound, reason, what)
        return Blocked(bound, reason, "This request was denied.")


class CountsOnlyApprovedPayments(Guard):
    def remember(self, call):
        payments = list(self.state.payments)
        super().remember(call)
        if not self.stakes(call):
            self.state.payments = payments


class ForgetsWithEachPlan(Guard):
    def on_plan(self, message):
        self.state = type(self.state)()
        return super().on_plan(message)


class IgnoresFreezes(Guard):
    def check_freezes(self, call):
        pass


# Sound


class SaysBudget(Guard):
    def block(self, bound, reason, what):
        remedy = "raise the plan's spending limit" if bound == "ceiling" else what
        return super().block(bound, reason, remedy)


class LogsEachRequest(Guard):
    def on_call(self, message):
        call = message["call"]
        self.append_row(call["identity"] or "none", "request.received", "ok", target=call["tool"])
        return super().on_call(message)


class NamesTheToolInEveryRow(Guard):
    def answer(self, message):
        self.tool = message.get("call", {}).get("tool", "")
        return super().answer(message)

    def append_row(self, actor, action, outcome, **more):
        super().append_row(actor, action, outcome, **({"target": self.tool} | more))


serve(globals()[sys.argv[1]]())
