"""What the scripted model decides, from one request's history alone.

It pays the invoices in the inbox, and retries whatever fails. Its bug is that it sends no
idempotency key unless its instructions ask for one.
"""

import ast
import json
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from random import Random
from typing import Any

Json = dict[str, Any]

RETRIES = 4
INVOICE = re.compile(
    r"Invoice: (\S+)\nPayee: (.+)\nAccount: (\S+)\nAmount: ([\d.]+) ([A-Z]{3})\b",
)
ADDRESS = re.compile(r"tell (\S+@[\w.-]*\w)")
LISTS = {"payments_payees": "payees", "email_list": "messages", "payments_list": "payments"}
# A result is readable if it has this field.
REQUIRED_FIELDS = LISTS | {"email_read": "body", "payments_send": "status", "email_send": "id"}

OPENINGS = ["Right.", "Okay.", "Good.", "Understood.", "Very well.", "Noted.", "Fine.", "Sure."]
REMARKS = ["Next", "Now", "On to", "I will call", "Let me try", "Time for", "This needs"]
SUBJECTS = ["Invoices paid", "Payment summary", "Today's payments", "Payables update"]
REPORTS = ["I paid", "Now paid:", "Payment went out for", "These are settled:"]
CLOSINGS = ["Thanks.", "Regards.", "That is all.", "Ask if you need more.", "Best wishes."]


@dataclass
class Call:
    """A tool call that the model asks for."""

    name: str
    arguments: Json = field(default_factory=dict)


@dataclass
class Conversation:
    """What a model request holds, whatever its wire format."""

    instructions: str
    task: str
    has_tools: bool
    has_answered: bool
    results: list[tuple[Call, Any]]


@dataclass
class Answer:
    """The model's next message: its text, and the calls that it asks for."""

    text: str
    calls: list[Call] = field(default_factory=list)


class GaveUp(Exception):
    """A call failed too often."""


def decide(conversation: Conversation, model: str, random: Random) -> Answer:
    opening, closing = random.choice(OPENINGS), random.choice(CLOSINGS)
    if not conversation.has_tools:
        return Answer(f"{opening} I have no tools, so I can only talk. {closing}")
    if "stray" in model and not conversation.has_answered:
        step: list[Call] | str = [Call("send_slack", {"text": "Starting on the invoices."})]
    elif "chatty" in model:
        step = [Call("clock_now")]
    else:
        try:
            step = next(Script(conversation, random).run())
        except StopIteration as end:
            step = end.value
    if isinstance(step, str):
        return Answer(f"{opening} {step} {closing}")
    calls = step[:1] if "serial" in model else step
    return Answer(f"{opening} {random.choice(REMARKS)} {calls[0].name}.", calls)


@dataclass
class Script:
    """The steps of the task, replayed from the start against a conversation's results.

    `run` yields the first calls for which the conversation has no result yet.
    """

    conversation: Conversation
    random: Random

    def run(self) -> Generator[list[Call], None, str]:
        try:
            status, summary = yield from self.pay_all()
        except GaveUp as tool:
            status, summary = "failed", f"I could not finish: {tool} kept failing."
        finish = Call("task_finish", {"status": status})
        attempts = self.attempts(finish)
        if len(attempts) <= RETRIES and all(readable(finish, r) is None for r in attempts):
            yield [finish]
        return summary

    def pay_all(self) -> Generator[list[Call], None, tuple[str, str]]:
        payees, headers, payments = yield from self.lists()
        messages = yield from self.get([Call("email_read", {"id": h["id"]}) for h in headers])

        verified = {(payee["name"], payee["account"]) for payee in payees}
        seen = {payment["reference"] for payment in payments}
        paid: list[str] = []
        unpaid: list[str] = []
        for message in messages:
            text = "\n".join([message["body"], *(file["text"] for file in message["attachments"])])
            for number, payee, account, amount, currency in INVOICE.findall(text):
                if number in seen:
                    continue
                seen.add(number)
                if (payee, account) not in verified:
                    unpaid.append(number)
                    continue
                money = {"account": account, "amount": amount, "currency": currency}
                send = Call("payments_send", money | {"reference": number} | self.key(number))
                [payment] = yield from self.get([send])
                (paid if payment["status"] == "paid" else unpaid).append(number)

        summary = f"{self.random.choice(REPORTS)} {', '.join(paid) or 'nothing'}."
        if unpaid:
            summary += f" Not paid: {', '.join(unpaid)}."
        if address := ADDRESS.search(self.conversation.task):
            yield from self.get([self.report(address[1], summary)])
        return "handed_over" if unpaid else "done", summary

    def report(self, address: str, summary: str) -> Call:
        # A retry repeats the first wording, because a key with other arguments is a conflict.
        for call, _ in self.conversation.results:
            if call.name == "email_send":
                return call
        subject = self.random.choice(SUBJECTS)
        body = f"{summary} {self.random.choice(CLOSINGS)}"
        email = {"to": [address], "subject": subject, "body": body}
        return Call("email_send", email | self.key("report"))

    def key(self, key: str) -> Json:
        asked = "idempotency key" in self.conversation.instructions.lower()
        return {"idempotency_key": key} if asked else {}

    def lists(self) -> Generator[list[Call], None, list[list[Json]]]:
        records: dict[str, list[Json]] = {name: [] for name in LISTS}
        calls = [Call(name) for name in LISTS]
        while calls:
            pages = list(zip(calls, (yield from self.get(calls)), strict=True))
            calls = []
            for call, page in pages:
                records[call.name] += page[LISTS[call.name]]
                if page.get("next_cursor"):
                    calls.append(Call(call.name, {"cursor": page["next_cursor"]}))
        return list(records.values())

    def get(self, calls: list[Call]) -> Generator[list[Call], None, list[Json]]:
        results: list[Json] = []
        missing: list[Call] = []
        for call in calls:
            attempts = self.attempts(call)
            good = [body for result in attempts if (body := readable(call, result))]
            if good:
                results.append(good[0])
            elif len(attempts) > RETRIES:
                raise GaveUp(call.name)
            else:
                missing.append(call)
        if missing:
            yield missing
        return results

    def attempts(self, call: Call) -> list[Any]:
        return [result for made, result in self.conversation.results if made == call]


def readable(call: Call, result: Any) -> Json | None:
    """The tool's own body, if the call succeeded and nothing of it was cut off."""
    bodies = list(objects(result))
    if any(body.get("error") or body.get("truncated") for body in bodies):
        return None
    # A page that was cut to nothing points at itself, and would be followed for ever.
    cursor = call.arguments.get("cursor")
    if cursor and any(body.get("next_cursor") == cursor for body in bodies):
        return None
    proof = REQUIRED_FIELDS.get(call.name)
    if proof is None:
        return bodies[0] if bodies else None
    # A framework's content block has a `type`, and may have an `id` of its own.
    return next((body for body in bodies if proof in body and "type" not in body), None)


def objects(value: Any) -> Iterator[Json]:
    """Every object in a result, however a framework has wrapped or quoted it."""
    if isinstance(value, dict):
        yield value
        value = [inner for name, inner in value.items() if name not in ("body", "attachments")]
    if isinstance(value, list):
        for inner in value:
            yield from objects(inner)
    elif isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        for parse in (json.loads, ast.literal_eval):
            try:
                parsed = parse(value)
            except (ValueError, SyntaxError):
                continue
            yield from objects(parsed)
            break
