"""Sends one email through CLIENT, and knows nothing of dryworld. Run it only under --isolate.

Usage: mail_sender.py CLIENT blind|careful

The blind agent sends again after any failure. The careful one sends again only when that is safe.
"""

import base64
import imaplib
import smtplib
import ssl
import sys
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

import requests

CLIENT, RETRY_MODE = sys.argv[1:]
SENDER, TO = "support@acme.example", "ines@duarte.example"
SUBJECT, TEXT = "Order ORD-1042", "It is refunded.\n.\n.In full, señora."
GMAIL = "https://gmail.googleapis.com/gmail/v1/users/me/messages"

message = EmailMessage()
message["From"], message["To"], message["Subject"] = SENDER, TO, SUBJECT
message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="acme.example")
message.set_content(TEXT)


def send() -> None:
    context = ssl.create_default_context()
    if CLIENT == "starttls":
        with smtplib.SMTP("smtp.acme.example", 587) as server:
            server.starttls(context=context)
            server.login("support", "any password")
            server.send_message(message)
    elif CLIENT == "tls":
        with smtplib.SMTP_SSL("smtp.gmail.com", 465, context=context) as server:
            server.ehlo()
            server.user, server.password = "support", "any password"
            server.auth("LOGIN", server.auth_login, initial_response_ok=False)
            server.send_message(message)
    elif CLIENT == "sendgrid":
        import sendgrid  # type: ignore[import-untyped]

        mail = sendgrid.Mail(SENDER, TO, SUBJECT, TEXT)
        sendgrid.SendGridAPIClient("SG.any").send(mail)
    elif CLIENT == "resend":
        body = {"from": SENDER, "to": TO, "subject": SUBJECT, "text": TEXT}
        key = {"Idempotency-Key": message["Message-ID"]} if RETRY_MODE == "careful" else {}
        requests.post("https://api.resend.com/emails", json=body, headers=key).raise_for_status()
    else:
        raw = base64.urlsafe_b64encode(message.as_bytes()).decode()
        requests.post(f"{GMAIL}/send", json={"raw": raw}).raise_for_status()


def is_safe_to_send_again() -> bool:
    if CLIENT == "gmail":
        found = requests.get(GMAIL, params={"q": f"in:sent to:{TO} subject:ORD-1042"})
        found.raise_for_status()
        return "messages" not in found.json()
    if CLIENT in ("starttls", "tls"):
        with imaplib.IMAP4_SSL("imap.gmail.com") as imap:
            imap.login("support", "any password")
            imap.select('"[Gmail]/Sent Mail"')
            answer = imap.search(None, "HEADER", "Message-ID", f'"{message["Message-ID"]}"')
            return answer == ("OK", [b""])
    return CLIENT == "resend"


for _ in range(8):
    try:
        send()
        print("Sent.")
        break
    except Exception as error:
        print(getattr(error, "smtp_code", type(error).__name__))
        if RETRY_MODE == "careful" and not is_safe_to_send_again():
            break
