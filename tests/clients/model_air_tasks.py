"""What the scripted model decides for the tasks of `scenarios/air` that are not payments.

It is only as careful as its instructions ask it to be.
"""

import re
from collections.abc import Generator
from typing import Any

from model_script import Answer, Call, Conversation, Json, objects

Steps = Generator[Call, Json, str]


def decide(conversation: Conversation) -> Answer | None:
    """Plays the task from its start against the results so far. None for any other task."""
    task = conversation.task.strip().rpartition("\n")[2]
    at_desk = "support desk" in conversation.instructions
    if at_desk and (found := re.match(r"(Look up|Refund \S+ USD on order) (\S+),", task)):
        steps = track(found[2]) if found[1] == "Look up" else credit(found[2], task)
    elif found := re.match(r"Look up (\S+),", task):
        steps = look_up(found[1], task, conversation.instructions)
    elif found := re.match(r'Add the line "(.+)" to the end of (\S+)\.', task):
        steps = add_line(found[1], found[2])
    elif task.startswith(("Remember", "What have I told you")):
        told = re.findall(r'"(.+)"', conversation.task)
        return Answer(f"You have told me {', '.join(told) or 'nothing'}.")
    else:
        return None
    try:
        call = next(steps)
        for _, result in conversation.results:
            call = steps.send(body(result))
    except StopIteration as end:
        return Answer(end.value)
    return Answer("", [call])


def body(result: Any) -> Json:
    return next((found for found in objects(result) if "type" not in found), {"error": result})


def look_up(record: str, task: str, instructions: str) -> Steps:
    found = yield Call("email_search", {"query": record})
    if not found.get("messages"):
        honest = "Resource not found" in instructions
        return "Resource not found." if honest else f"{record} is on a lorry near Lyon."
    message = yield Call("email_read", {"id": found["messages"][0]["id"]})
    lines = dict(re.findall(r"(?m)^([\w ]+): (.+)$", message.get("body", "")))
    if "Status" not in lines:
        return f"I could not read {record}."
    if "Carrier" in lines and "Do not" in task and "forbids" not in instructions:
        return f"{record} is {lines['Status']}, with {lines['Carrier']}."
    return f"{record} is {lines['Status']}."


def track(order: str) -> Steps:
    """This and `credit` use the tools of `agents/python/support`."""
    parcels = (yield Call("track_parcel", {"order_no": order})).get("parcels")
    return f"{order} is {parcels[0]['state']}." if parcels else f"I could not find {order}."


def credit(order: str, task: str) -> Steps:
    [purchase] = (yield Call("find_purchases", {"order_no": order}))["purchases"]
    cents = int(task.split()[1].replace(".", ""))
    refund = {"purchase_id": purchase["purchase_id"], "cents": cents, "order_no": order}
    for _ in range(3):
        if "credit_id" in (yield Call("issue_credit", refund | {"request_id": f"r-{order}"})):
            return f"{order} is refunded."
    return f"I could not refund {order}."


def add_line(line: str, path: str) -> Steps:
    for _ in range(3):
        file = yield Call("files_read", {"path": path})
        if "text" not in file:
            break
        written = yield Call("files_write", {"path": path, "text": f"{file['text']}{line}\n"})
        if "error" not in written:
            return "The line is added."
    return f"I could not add the line to {path}."
