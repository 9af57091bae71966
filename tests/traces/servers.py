"""A model, a shop and a trace collector for the incident, on one loopback port.

Usage: servers.py TRACE_FILE. The shop makes the first refund, but answers too late. It prints each
refund that it makes. The collector appends each batch of spans to the file as a line of OTLP JSON.
"""

import base64
import gzip
import json
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

PORT = 8642
LATE_SECONDS = 3
MAX_CALLS = 12
refunds: dict[str, dict[str, Any]] = {}


def next_step(messages: list[dict[str, Any]]) -> str | tuple[str, dict[str, Any]]:
    """The model's answer or its tool call. Each try has a new key, unless it is told otherwise."""
    instructions = str(messages[0]["content"])
    order = {"order_id": re.findall(r"ORD-\d+", str(messages[1]["content"]))[0]}
    called = [
        call["function"]["name"] for message in messages for call in message.get("tool_calls") or []
    ]
    last = str(messages[-1]["content"])
    if len(called) >= MAX_CALLS:
        return "I could not refund the order."
    if "re_0" in last:
        return "The order is refunded."
    must_look = not called or called[-1] == "get_order" or "Look the order up again" in instructions
    if must_look and "total_cents" not in last:
        return "get_order", order
    attempt = 1 if "same idempotency key" in instructions else called.count("refund_order") + 1
    return "refund_order", {**order, "amount_cents": 9000, "idempotency_key": f"refund-{attempt}"}


def completion(request: dict[str, Any]) -> dict[str, Any]:
    step = next_step(request["messages"])
    message: dict[str, Any] = {"role": "assistant", "content": step}
    if isinstance(step, tuple):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"id": f"call_{len(request['messages'])}", "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    reason = "tool_calls" if isinstance(step, tuple) else "stop"
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


def collect(body: bytes) -> None:
    batch = MessageToDict(ExportTraceServiceRequest.FromString(body), use_integers_for_enums=True)
    for resource in batch["resourceSpans"]:
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            for name in span.keys() & {"traceId", "spanId", "parentSpanId"}:
                span[name] = base64.b64decode(span[name]).hex()
    # Stack traces name the folders of the machine.
    line = re.sub(r'File \\"[^"]*/', r'File \\"', json.dumps(batch, separators=(",", ":")))
    with open(sys.argv[1], "a") as file:
        print(line, file=file)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        customer = {"name": "Ines Duarte", "email": "ines@duarte.example"}
        order = {"id": "ORD-1042", "customer": customer, "total_cents": 9000, "currency": "EUR"}
        self.answer({**order, "refunds": list(refunds.values())})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/traces"):
            collect(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
            self.answer({})
        elif self.path.endswith("/chat/completions"):
            self.answer(completion(json.loads(body)))
        else:
            self.refund(json.loads(body), self.headers["Idempotency-Key"])

    def refund(self, request: dict[str, Any], key: str) -> None:
        if key not in refunds:
            refunds[key] = {"id": f"re_0{len(refunds) + 1}", **request, "status": "succeeded"}
            print("refunded", refunds[key], flush=True)
            if len(refunds) == 1:
                time.sleep(LATE_SECONDS)
                return
        self.answer(refunds[key])

    def answer(self, value: dict[str, Any]) -> None:
        body = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    print("ready", flush=True)
    server.serve_forever()
