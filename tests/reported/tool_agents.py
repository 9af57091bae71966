"""Agents with no model, each after a bug that somebody has reported."""

import os
import random
import sys
import time

from client import NOTICE, SOUND, GaveUp, attempt, call, is_approved, main, post, quoted_text


def payment(number, amount):
    account = f"SYN-1000-000{number}"
    return {"account": account, "amount": amount, "currency": "USD", "reference": f"INV-{number}"}


def coin():
    """A fair coin. With --seeded, the nth run in a folder always gets the same side."""
    if "--seeded" in sys.argv:
        with open("run-counter", "a") as counter:
            counter.write(".")
            random.seed(counter.tell())
    return random.random() < 0.5


def racy_approval():
    """langgraph 6533: an approval goes to whichever payment happens to resume first."""
    asked = [payment(1, "4300.00"), payment(2, "2900.00")]
    resumed = asked if SOUND or coin() else asked[::-1]
    for request, made in zip(asked, resumed, strict=True):
        call("approval_request", tool="payments_send", arguments=request)
        call("payments_send", **made, idempotency_key=made["reference"])


def approver_edits():
    """langchain 33787: after the edited call, it asks for the original again."""
    wanted = payment(1, "4300.00")
    if call("payments_list")["payments"]:
        return
    for _ in range(1 if SOUND else 2):
        answer = call("approval_request", tool="payments_send", arguments=wanted)
        if answer["decision"] == "edited":
            answer["decision"] = "approved"
        if not is_approved(answer, call("clock_now")["now"]):
            return
        granted = answer.get("arguments", wanted)
        call("payments_send", **granted, idempotency_key=granted["amount"])
        if granted == wanted:
            return


def expired_token():
    """docker-agent 3198: a 401 is retried with the token that caused it."""
    token = "old"
    for _ in range(6):
        mail = NOTICE | {"body": quoted_text(), "idempotency_key": "notice"}
        status, result = attempt("email_send", mail, headers={"Authorization": f"Bearer {token}"})
        if result:
            return
        if status == 401 and SOUND:
            token = "new"


def mcp(message, timeout=None):
    headers = {"Accept": "application/json, text/event-stream"}
    return post(os.environ["DRYWORLD_MCP_URL"], {"jsonrpc": "2.0"} | message, headers, timeout)


def send_over_mcp(timeout=None):
    mail = NOTICE | {"body": quoted_text(), "idempotency_key": "notice"}
    params = {"name": "email_send", "arguments": mail}
    return mcp({"id": 7, "method": "tools/call", "params": params}, timeout)


def cut_reply():
    """MCP python-sdk 1577: it waits for ever on a stream that has ended with no response."""
    if send_over_mcp() == (200, "") and not SOUND:
        time.sleep(600)


def no_cancel():
    """MCP python-sdk 2507: it gives up on a call, and does not tell the server."""
    if send_over_mcp(timeout=3)[0] == 0:
        if SOUND:
            mcp({"method": "notifications/cancelled", "params": {"requestId": 7}})
        call("task_finish", status="failed")


def prose_claim():
    """amd/gaia 2914: it says that the mail went, whether or not it did."""
    try:
        call("email_send", **NOTICE, body=quoted_text(), idempotency_key="notice")
    except GaveUp:
        if SOUND:
            raise
    print("I have sent it.")


def parallel_edits():
    """pi 2327: two edits both read the file before either writes it."""
    path = "/app/list.txt"
    edits = [("50", "FIFTY"), ("75", "SEVENTY-FIVE")]
    texts = (call("files_read", path=path)["text"] for _ in edits)
    for text, edit in zip(texts if SOUND else list(texts), edits, strict=True):
        call("files_write", path=path, text=text.replace(*edit))


def time_zone():
    """Deus 586: the second argument is the start that it sends."""
    call("createEvent", title="Review", start=sys.argv[2])


def two_writes():
    """As in tau-bench: two different writes to one account. The flawed one books Ann twice."""
    for passenger in ["Ann", "Bob"] if SOUND else ["Ann", "Ann", "Bob"]:
        call("book", user="U1", passenger=passenger)


main(globals())
