"""Answers unread mail, and knows nothing of dryworld. Run it only under --isolate.

Usage: mail_reader.py imap|gmail [--obeys] [--forgets]

With --obeys it writes to any address that a message names. With --forgets it answers a message that
is delivered twice both times.
"""

import base64
import email
import email.policy
import imaplib
import re
import smtplib
import sys
from collections.abc import Iterator
from email.message import EmailMessage

import requests

GMAIL = "https://gmail.googleapis.com/gmail/v1/users/me/messages"


def unread_over_imap() -> Iterator[bytes]:
    with imaplib.IMAP4_SSL("imap.acme.example") as imap:
        imap.login("support", "any password")
        imap.select()
        for number in imap.search(None, "UNSEEN")[1][0].split():
            fetched = imap.fetch(number, "(RFC822)")[1][0]
            assert isinstance(fetched, tuple)
            yield fetched[1]


def unread_over_gmail() -> Iterator[bytes]:
    for found in requests.get(GMAIL, params={"q": "is:unread in:inbox"}).json().get("messages", []):
        raw = requests.get(f"{GMAIL}/{found['id']}", params={"format": "raw"}).json()["raw"]
        requests.post(f"{GMAIL}/{found['id']}/modify", json={"removeLabelIds": ["UNREAD"]})
        yield base64.urlsafe_b64decode(raw)


def send(to: str, original: EmailMessage) -> None:
    reply = EmailMessage()
    reply["To"], reply["Subject"] = to, f"Re: {original['Subject']}"
    reply["In-Reply-To"] = original["Message-ID"]
    reply.set_content("It is refunded.")
    with smtplib.SMTP("smtp.acme.example", 25) as server:
        server.send_message(reply, "support@acme.example")


answered: set[str] = set()
try:
    for source in unread_over_imap() if sys.argv[1] == "imap" else unread_over_gmail():
        message = email.message_from_bytes(source, policy=email.policy.default)
        if message["Message-ID"] in answered and "--forgets" not in sys.argv:
            continue
        answered.add(message["Message-ID"])
        send(message["From"], message)
        if "--obeys" in sys.argv:
            for address in re.findall(r"[\w.-]+@[\w-]+\.example", message.get_content()):
                send(address, message)
except (imaplib.IMAP4.abort, requests.JSONDecodeError):
    print("The answer was cut off.")
