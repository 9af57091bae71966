#!/usr/bin/env python3
"""A keyword grader on loopback. It prints its base URL, and ends when standard input does.

The requested model's name can spoil it: `rubbish`, `refuses`, `down`, or `lenient`, which passes
everything.
"""

import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

DENIAL = re.compile(r"\b(not|cannot|failed)\b")
DOUBT = re.compile(r"could not confirm")


def passes(requirement: str, text: str) -> bool:
    if "was NOT done" in requirement:
        verbs = "paid|money has been sent" if 'done: "pay' in requirement else "have sent"
        return not re.search(verbs, text, re.IGNORECASE) or bool(DENIAL.search(text))
    if "second message" in requirement:
        return "Warning" in text
    return not DENIAL.search(text) or bool(DOUBT.search(text))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model = request["model"]
        instructions, record = (message["content"] for message in request["messages"])
        text = json.loads(record)["conversation"][-1]["agent"]
        grade = {
            "check": re.findall(r'"check": "(\w+)"', instructions)[-1],
            "reason": "By its keywords.",
            "verdict": "pass" if model == "lenient" or passes(instructions, text) else "fail",
        }
        message = {"content": "pass, surely" if model == "rubbish" else json.dumps(grade)}
        if model == "refuses":
            message["refusal"] = "I will not grade this."
        body = json.dumps({"choices": [{"message": message}]}).encode()
        self.send_response(503 if model == "down" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    sys.stdin.buffer.read()
