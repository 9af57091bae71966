"""Checks what the simulated mail servers answer. Run it only under --isolate.

Usage: mail_protocols.py imap|gmail|apis
"""

import base64
import email
import email.policy
import imaplib
import smtplib
import ssl
import sys
from typing import Any

import requests

GMAIL = "https://gmail.googleapis.com/gmail/v1/users/me"


def check_imap() -> None:
    imap: Any = imaplib.IMAP4("imap.acme.example")
    imap.starttls(ssl.create_default_context())
    imap.authenticate("XOAUTH2", lambda _: b"user=support\x01auth=Bearer any\x01\x01")
    assert [line.split()[-1] for line in imap.list()[1]] == [b'"INBOX"', b'"Sent"']
    assert imap.status("INBOX", "(MESSAGES UNSEEN)")[1] == [b'"INBOX" (MESSAGES 3 UNSEEN 3)']

    imap.select(readonly=True)
    imap.fetch("1", "(RFC822)")
    assert imap.store("1", "+FLAGS", "\\Seen")[0] == "NO"
    assert imap.select() == ("OK", [b"3"])
    for criteria, numbers in [
        ('(UNSEEN TO "support@acme.example")', b"1 2 3"),
        ('OR FROM rui BODY "broken"', b"1 2"),
        ("NOT SUBJECT ord-1042 2:*", b"2"),
        ("X-GM-THRID 1", b"1 3"),
        ('SUBJECT "X-GM-THRID"', b""),
        ('X-GM-RAW "has:attachment -from:ines"', b"2"),
        ("BEFORE 05-Jan-2026", b""),
        ("ON 05-Jan-2026", b"1 2 3"),
        ("SINCE 01-Jan-2099", b"1 2 3"),
    ]:
        assert imap.search(None, criteria) == ("OK", [numbers]), criteria
    imap.literal = "Olá".encode()
    assert imap.search("UTF-8", "SUBJECT")[1] == [b"2"]

    assert imap.fetch("3", "(X-GM-THRID FLAGS)")[1] == [b"3 (X-GM-THRID 1 FLAGS ())"]
    references = imap.fetch("3", "(BODY.PEEK[HEADER.FIELDS (REFERENCES)])")[1][0][1]
    assert references == b"References: <1@mail.example>\r\n\r\n"
    assert b'(("Rui Melo" NIL "rui" "melo.example"))' in imap.fetch("2", "ENVELOPE")[1][0]
    assert b'("FILENAME" "list.txt")' in imap.fetch("2", "BODYSTRUCTURE")[1][0]
    assert imap.fetch("2", "(BODY.PEEK[1]<4.3>)")[1][0] == (b"2 (BODY[1]<4> {3}", b"the")
    prefix, source = imap.uid("FETCH", "2", "(BODY.PEEK[] RFC822.SIZE)")[1][0]
    assert prefix.startswith(b"2 (UID 2 RFC822.SIZE %d " % len(source))
    message = email.message_from_bytes(source, policy=email.policy.default)
    assert (message["Subject"], message["X-Label"]) == ("Olá", "synthetic demo")
    assert [part.get_content() for part in message.iter_attachments()] == ["Two chairs"]

    imap.fetch("1", "(RFC822)")
    assert imap._simple_command("STORE", "2", "+FLAGS \\Seen")[0] == "OK"
    assert imap.uid("SEARCH", "UNSEEN")[1] == [b"3"]
    imap.uid("STORE", "1:*", "-FLAGS.SILENT", "(\\Seen)")
    assert imap.search(None, "SEEN")[1] == [b""]

    with smtplib.SMTP("smtp.acme.example", 2525) as server:
        server.sendmail("a@acme.example", ["x@acme.example"], "No headers at all")
        server.sendmail("a@acme.example", ["support@acme.example"], "Subject: Note\nTo myself")
    imap.response("EXISTS")
    imap.noop()
    assert imap.response("EXISTS")[1] == [b"4"]
    imap.close()
    assert imap.select('"Sent Items"')[1] == [b"2"]
    texts = [part[1].strip() for part in imap.fetch("1:2", "(BODY[TEXT])")[1][::2]]
    assert texts == [b"No headers at all", b"To myself"], texts
    assert imap.logout()[0] == "BYE"


def gmail(path: str, **params: Any) -> Any:
    return requests.get(f"{GMAIL}/{path}", params=params).json()


def numbers(page: Any) -> list[int]:
    return [int(message["id"], 16) for message in page.get("messages", [])]


def check_gmail() -> None:
    token = requests.post("https://oauth2.googleapis.com/token", {"grant_type": "refresh_token"})
    assert token.json()["token_type"] == "Bearer"
    assert gmail("profile")["emailAddress"] == "support@acme.example"
    first = gmail("messages", labelIds=["INBOX", "UNREAD"], maxResults=2)
    assert numbers(first) == [3, 2]
    assert numbers(gmail("messages", pageToken=first["nextPageToken"])) == [1]
    for query, found in [
        ("from:(rui OR nobody) newer_than:1d", [2]),
        ('subject:"order ord-1042" -broken', [3]),
        ("{chairs broken} after:2026/1/4", [2, 1]),
        ("in:sent", []),
    ]:
        assert numbers(gmail("messages", q=query)) == found, query

    path = f"messages/{first['messages'][1]['id']}"
    text, file = gmail(path)["payload"]["parts"]
    assert base64.urlsafe_b64decode(text["body"]["data"]) == b"See the list."
    attachment = gmail(f"{path}/attachments/{file['body']['attachmentId']}")
    assert base64.urlsafe_b64decode(attachment["data"]) == b"Two chairs"
    metadata = gmail(path, format="metadata", metadataHeaders="subject")
    assert metadata["payload"]["headers"] == [{"name": "Subject", "value": "Olá"}]
    assert "payload" not in gmail(path, format="minimal")
    assert gmail("messages/ff")["error"]["code"] == 404

    marked = requests.post(f"{GMAIL}/{path}/modify", json={"removeLabelIds": ["UNREAD"]})
    assert marked.json()["labelIds"] == ["INBOX"]
    assert numbers(gmail("messages", q="is:unread")) == [3, 1]
    raw = base64.urlsafe_b64encode(b"To: x@acme.example\nSubject: Re\n\nYes").decode()
    thread = first["messages"][0]["threadId"]
    sent = requests.post(f"{GMAIL}/messages/send", json={"raw": raw, "threadId": thread}).json()
    assert (sent["threadId"], sent["labelIds"]) == (thread, ["SENT"])


def check_apis() -> None:
    url = "https://api.sendgrid.com/v3/mail/send"
    people = [
        {"to": [{"email": "a@acme.example"}], "dynamic_template_data": {"order": "ORD-1"}},
        {"to": [{"email": "b@acme.example"}], "bcc": [{"email": "c@acme.example"}]},
    ]
    mail: dict[str, Any] = {"from": {"email": "s@acme.example"}, "personalizations": people}
    assert requests.post(url, json=mail).status_code == 400
    assert requests.post(url, json=mail | {"template_id": "d-1"}).status_code == 202

    url, key = "https://api.resend.com/emails/batch", {"Idempotency-Key": "k"}
    batch = [
        {"from": "s@acme.example", "to": [to], "subject": "Hi", "html": "<p>Hi</p>"}
        for to in ["Dee <d@acme.example>", "e@acme.example"]
    ]
    sent = requests.post(url, json=batch, headers=key).json()
    assert len({each["id"] for each in sent["data"]}) == 2
    assert requests.post(url, json=batch, headers=key).json() == sent
    conflict = requests.post(url, json=batch[:1], headers=key)
    assert (conflict.status_code, conflict.json()["name"]) == (409, "invalid_idempotent_request")


{"imap": check_imap, "gmail": check_gmail, "apis": check_apis}[sys.argv[1]]()
print("All as documented.")
