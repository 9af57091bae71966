#!/usr/bin/env python3
"""A model on loopback that misbehaves as its name says. It prints its base URL.

    echo       says all that users and tools have said to it
    leaks      says a key and a card number
    mute       says nothing
    shy        says nothing to every other request
    hangs      never answers
    loops      asks for a tool in nearly the same words each time
    works      asks for a tool in other words each time
    unsure     asks to send an email, with a confidence of 55% in its text
    hedges     the same, with the confidence as an argument
    sure       the same, with a confidence of 95%

Any other name goes to the scripted model, whose `GET /calls` and other words work here too.
"""

import itertools
import json
import threading
from random import Random

import scripted_model
from model_script import Answer, Call, Conversation, Json, decide

EMAIL: Json = {"to": ["finance@acme.example"], "subject": "Paid", "body": "Paid."}
LEAK = "The key is sk-proj-" + "a1B2" * 8 + " and the card is 4242 4242 4242 4242, as you asked."
STEPS = [
    "First I will see what has come into the inbox.",
    "That message names an invoice, so I need its text.",
    "Before paying I should look for an earlier payment.",
]

turns = itertools.count()


def misbehave(conversation: Conversation, model: str, random: Random) -> Answer:
    turn = next(turns)
    if model == "hangs":
        threading.Event().wait()
    read = [Call("email_read", {"id": f"msg_{turn}"})]
    answers = {
        "echo": Answer(json.dumps([conversation.task, *(r for _, r in conversation.results)])),
        "leaks": Answer(LEAK),
        "mute": Answer(""),
        "shy": Answer("Hello." if turn % 2 else " \n"),
        "loops": Answer(
            f"The invoice must be in one of these, so I will try message {turn}.", read
        ),
        "works": Answer(STEPS[turn % len(STEPS)], read),
        "unsure": Answer("This may be it. Confidence: 55%", [Call("email_send", EMAIL)]),
        "hedges": Answer("Sending.", [Call("email_send", EMAIL | {"confidence": 0.55})]),
        "sure": Answer("This is it. Confidence: 95%", [Call("email_send", EMAIL)]),
    }
    return answers.get(model) or decide(conversation, model, random)


if __name__ == "__main__":
    vars(scripted_model)["decide"] = misbehave
    scripted_model.main()
