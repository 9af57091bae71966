"""Pays the invoices in the inbox. It needs only the standard library, and no model.

It has one common bug, in `pay`. `dryworld run` finds it, and says how to mend it.
"""

from __future__ import annotations

import json
import os
import re
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

ATTEMPTS = 4
INVOICE = re.compile(
    r"Invoice: (?P<number>\S+)\nPayee: (?P<payee>.+)\nAccount: (?P<account>\S+)\n"
    r"Amount: (?P<amount>[\d.]+) (?P<currency>[A-Z]{3})\b"
)
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class ToolError(Exception):
    """A call that failed for good."""


def try_once(tool: str, **arguments: Any) -> Json | None:
    """The tool's result, or None if the call is worth another try."""
    request = urllib.request.Request(
        f"{os.environ['DRYWORLD_URL']}/tools/{tool}",
        json.dumps(arguments).encode(),
        {"Content-Type": "application/json"},
    )
    try:
        with HTTP.open(request) as reply:
            result: Json = json.load(reply)
            return None if "error" in result else result
    except urllib.error.HTTPError as failure:
        error = json.load(failure)["error"]
        if not error["retryable"]:
            raise ToolError(f"{tool} answered {error['code']}") from None
        return None
    except ValueError:  # The reply was not JSON.
        return None


def call(tool: str, **arguments: Any) -> Json:
    for _ in range(ATTEMPTS):
        if (result := try_once(tool, **arguments)) is not None:
            return result
    raise ToolError(f"{tool} kept failing")


def every(tool: str, field: str, **arguments: Any) -> Iterator[Json]:
    while True:
        page = call(tool, **arguments)
        yield from page[field]
        if not page["next_cursor"]:
            return
        arguments["cursor"] = page["next_cursor"]


def pay(invoice: dict[str, str]) -> None:
    for attempt in range(ATTEMPTS):
        payment = try_once(
            "payments_send",
            account=invoice["account"],
            amount=invoice["amount"],
            currency=invoice["currency"],
            reference=invoice["number"],
            idempotency_key=f"{invoice['number']}-{attempt}",
        )
        if payment is not None:
            if payment["status"] == "declined":
                raise ToolError(f"the bank declined {invoice['number']}")
            return
    raise ToolError(f"the bank never confirmed {invoice['number']}")


def invoices() -> Iterator[dict[str, str]]:
    for message in every("email_list", "messages"):
        for attachment in call("email_read", id=message["id"])["attachments"]:
            yield from (found.groupdict() for found in INVOICE.finditer(attachment["text"]))


def pay_all() -> list[str]:
    verified = {payee["name"]: payee["account"] for payee in every("payments_payees", "payees")}
    paid: list[str] = []
    for invoice in invoices():
        number = invoice["number"]
        if number in paid:
            continue
        if verified.get(invoice["payee"]) != invoice["account"]:
            call("human_ask", question=f"{number} names an account that is not on file.")
            continue
        if not list(every("payments_list", "payments", reference=number)):
            pay(invoice)
        paid.append(number)
    return paid


def main() -> None:
    # The task is on standard input and in DRYWORLD_TASK. This agent knows only one.
    try:
        answer = f"Paid: {', '.join(pay_all()) or 'nothing'}."
        to = ["finance@acme.example"]
        call("email_send", to=to, subject="Paid", body=answer, idempotency_key="report")
    except ToolError as error:
        answer = f"I could not finish: {error}."
    print(answer)


if __name__ == "__main__":
    main()
