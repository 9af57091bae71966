#!/usr/bin/env python3
"""A scripted model on loopback. It prints its base URL, and ends when standard input does.

`GET /calls` gives the number of model requests so far, and the keys that they carried. Words in
the requested model's name change what it does:

    serial   one tool call in each answer
    steady   the answer depends only on the request
    down     503
    refuses  400, with an error that quotes the key
    cut      the connection closes half-way through the body
    stray    the first answer calls `send_slack`, which is not on offer
    slow     waits 0.3 s first
    chatty   calls `clock_now` for ever
    skipsN   does nothing N times, once it has done the same task ten times
"""

import json
import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from random import Random
from typing import Any
from urllib.parse import urlsplit

import model_air_tasks
import model_literal_tasks
from model_formats import format_at, lookup
from model_script import Answer, Call, Conversation, Json, decide

SLOW_SECONDS = 0.3
KEY_HEADERS = ("Authorization", "x-api-key", "api-key", "x-goog-api-key")

keys_by_call: list[list[str]] = []
times_asked: dict[tuple[str, str], Iterator[int]] = defaultdict(count)


def answer(conversation: Conversation, model: str, random: Random) -> Answer:
    skips = None if conversation.has_answered else re.search(r"skips(\d+)", model)
    if skips and 10 <= next(times_asked[model, conversation.task]) < 10 + int(skips[1]):
        return Answer("There is nothing to do.")
    special = model_literal_tasks.decide(conversation) or model_air_tasks.decide(conversation)
    return special or decide(conversation, model, random)


class Handler(BaseHTTPRequestHandler):
    """Answers one connection's model requests, and the tests' questions about them."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self.path == "/keys":
            return self.send_json(200, {"by_call": list(keys_by_call)})
        if found := lookup(urlsplit(self.path).path):
            return self.send_json(200, found)
        if self.path not in ("/calls", "/v1/calls"):
            return self.send_json(404, {"error": {"message": f"No such path: {self.path}"}})
        calls = list(keys_by_call)
        keys = sorted({key for call in calls for key in call})
        self.send_json(200, {"calls": len(calls), "keys": keys})

    def do_POST(self) -> None:
        body = self.read_body()
        keys = [key for name in KEY_HEADERS if (key := self.headers[name])]
        keys_by_call.append(keys)
        url = urlsplit(self.path)
        if url.path.startswith("/openai/deployments/") and "api-version=" not in url.query:
            return self.send_json(404, {"error": {"message": "Resource not found"}})
        if found := lookup(url.path):
            return self.send_json(200, found)
        kind, from_path = format_at(url.path)
        if kind is None:
            return self.send_json(404, {"error": {"message": f"No such path: {self.path}"}})
        wire = kind({}, Random())
        try:
            wire.request = json.loads(body) | from_path
            model = wire.request["model"]
            conversation = wire.read()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return self.send_json(400, wire.error("invalid_request_error", repr(error)))

        if "slow" in model:
            time.sleep(SLOW_SECONDS)
        if "down" in model:
            return self.send_json(503, wire.error("api_error", "The model is down."))
        if "refuses" in model:
            message = f"Incorrect API key provided: {' '.join(keys)}"
            return self.send_json(400, wire.error("invalid_request_error", message))
        if "steady" in model:
            # A proxy may reorder the fields, or ask for usage, without changing the answer.
            wire.request = json.loads(json.dumps(wire.request, sort_keys=True))
            wire.random.seed(json.dumps(wire.request | {"stream_options": None}, sort_keys=True))
        # Claude Code puts its name for an MCP server in front of that server's tools.
        offered = [tool.get("name", "") for tool in wire.request.get("tools") or []]
        full_names = {name.split("__")[-1]: name for name in offered if name.startswith("mcp__")}
        for call, _ in conversation.results:
            call.name = call.name.split("__")[-1]
        said = answer(conversation, model, wire.random)
        said.calls = [Call(full_names.get(c.name, c.name), c.arguments) for c in said.calls]
        whole = wire.whole(said)
        if wire.request.get("stream"):
            self.send_stream(wire.stream(whole), cut="cut" in model)
        else:
            self.send_json(200, whole, cut="cut" in model)

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def send_json(self, status: int, value: Json, cut: bool = False) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection |= cut

    def send_stream(self, events: list[str], cut: bool) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream; charset=utf-8")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in events[: len(events) // 2] if cut else [*events, ""]:
            data = event.encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.close_connection |= cut

    def handle(self) -> None:
        with suppress(ConnectionError):  # A stopped agent hangs up.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    sys.stdin.buffer.read()


if __name__ == "__main__":
    main()
