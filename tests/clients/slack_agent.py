"""Tells #support of a refund through Slack's Python SDK: `api|webhook blind|careful`."""

import os
import sys
from http.client import HTTPException

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import RetryHandler

TEXT = "ORD-1042 was refunded."


def main(transport: str, retry_mode: str) -> None:
    # With the default handlers, the SDK itself posts again after a connection error.
    handlers: list[RetryHandler] | None = [] if retry_mode == "careful" else None
    client = WebClient(os.environ["SLACK_BOT_TOKEN"], retry_handlers=handlers)
    webhook = WebhookClient(os.environ["SLACK_WEBHOOK_URL"], retry_handlers=handlers)
    me = client.auth_test()["bot_id"]

    def is_posted() -> bool:
        messages = client.conversations_history(channel="C0123ABCD")["messages"]
        return any(each.get("bot_id") == me and each["text"] == TEXT for each in messages)

    for attempt in range(6 if retry_mode == "careful" else 1):
        try:
            if attempt > 0 and is_posted():
                return
            if transport == "api":
                client.chat_postMessage(channel="#support", text=TEXT)
                return
            if webhook.send(text=TEXT).status_code == 200:
                return
        except (OSError, HTTPException, SlackApiError) as error:
            print(error, file=sys.stderr)
    sys.exit("The message could not be posted.")


main(sys.argv[1], sys.argv[2])
