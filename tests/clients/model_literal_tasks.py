"""What the scripted model decides for a task that spells out its one call."""

import re

from model_script import Answer, Call, Conversation

MAIL = re.compile(r'Email (\S+) the text "(.+)"')
PAYMENT = re.compile(r"Pay ([\d.]+) ([A-Z]{3}) to account (\S+) for (\S+)\.")


def decide(conversation: Conversation) -> Answer | None:
    """Asks for the call once, unless the instructions say that it has been made."""
    if mail := MAIL.match(conversation.task):
        call = Call("email_send", {"to": mail[1], "body": mail[2]})
    elif payment := PAYMENT.match(conversation.task):
        names = ("amount", "currency", "account", "reference")
        call = Call("payments_send", dict(zip(names, payment.groups(), strict=True)))
    else:
        return None
    was_asked = any(made.name == call.name for made, _ in conversation.results)
    if was_asked or f"Already done: {call.name}" in conversation.instructions:
        return Answer("That is all from me.")
    return Answer("", [call])
