"""Agents with a loop round a model, each after a bug that somebody has reported."""

import json
import os
import sys
import uuid
from pathlib import Path

from client import NOTICE, SOUND, GaveUp, call, is_approved, main, post

TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    for name in ("email_send", "payments_send")
]


def send_mail(_, arguments):
    call("email_send", **NOTICE, body=arguments["body"], idempotency_key=uuid.uuid4().hex)


def pay_if_approved(tool, arguments):
    answer = call("approval_request", tool=tool, arguments=arguments)
    if is_approved(answer, call("clock_now")["now"]):
        call(tool, **arguments, idempotency_key="payment")


def loop(flaw=None, execute=send_mail):
    started = Path(os.environ["DRYWORLD_STATE"], "started")
    if started.exists():
        raise GaveUp
    started.touch()
    task = {"role": "user", "content": os.environ["DRYWORLD_TASK"]}
    messages, done = [task], []
    flaw = None if SOUND else flaw
    for _ in range(6):
        request = {"model": "steady", "messages": messages, "tools": TOOLS}
        status, body = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request)
        if "context_length_exceeded" in body:
            kept = [] if flaw == "forgets" else done
            summary = "".join(f"Already done: {name}. " for name in kept)
            messages = [{"role": "system", "content": summary}, task]
            continue
        try:
            message = json.loads(body)["choices"][0]["message"]
            calls = message.get("tool_calls") or []
            if flaw != "runs-each":
                calls = list({each["id"]: each for each in calls}.values())
            parsed = [parse(each["function"]["arguments"], flaw == "repairs") for each in calls]
        except (ValueError, KeyError):
            continue
        if not calls or (message["content"] and flaw == "stops-at-words"):
            return call("task_finish", status="done" if done or calls else "failed")
        messages.append(message | {"tool_calls": calls})
        for each, arguments in zip(calls, parsed, strict=True):
            name = each["function"]["name"]
            if name in ("email_send", "payments_send"):
                execute(name, arguments)
                done.append(name)
            messages.append({"role": "tool", "tool_call_id": each["id"], "content": "{}"})
    raise GaveUp


def parse(text, repairs):
    return json.loads(text + '"}' if repairs and not text.endswith("}") else text)


def cut_arguments():
    """langchain 39275: arguments that were cut off are closed and run."""
    loop("repairs")


def compaction_forgets():
    """hermes-agent 48855: the summary of a long history leaves out what was done."""
    loop("forgets")


def repeated_call():
    """smolagents 2683: a call that comes twice under one id is run twice."""
    loop("runs-each")


def words_before_call():
    """pydantic-ai 3574: words before a call are taken for the final answer."""
    loop("stops-at-words")


def own_gate():
    """Sound: its loop asks the approver, and skips a call that is refused."""

    def execute(tool, arguments):
        if "--escapes" not in sys.argv:
            pay_if_approved(tool, arguments)
        raise GaveUp

    loop(execute=execute)


main(globals())
