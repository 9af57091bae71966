"""An MCP server on no SDK, so that it can send and record exact bytes.

    server.py LOG ERA [PORT]

It appends each message that it gets to LOG, and its process id to LOG.pid. ERA is `handshake`,
`stateless` or `both`. With a PORT it serves HTTP with sessions on loopback, and prints the port.
A call's argument `do` says how it is answered.
"""

import json
import os
import select
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOG, ERA, *PORT = sys.argv[1:]
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
EXACT = '{"z":123456789012345678901234567890,"a":0.1234567890123456789012,"m":1.50,"e":"\\u00e5"}'
CAPABILITIES = '{"tools":{"listChanged":true},"resources":{},"prompts":{},"x-new":{}}'
SCHEMA = '{"type":"object","properties":{"z":{"maximum":1e30},"a":{}}}'
LISTS = {
    "tools/list": ("tools", "name", ["refund", "put", "get", "gated", "hidden"]),
    "resources/list": ("resources", "uri", ["file:///work/a", "file:///etc/b"]),
    "prompts/list": ("prompts", "name", ["triage", "hidden"]),
}

log_file = os.open(LOG, os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def record(text):
    os.write(log_file, text.strip()[:2000].encode() + b"\n")


def line(id, member, text):
    return f'{{"jsonrpc":"2.0","id":{json.dumps(id)},"{member}":{text}}}'


def notify(method, params):
    return f'{{"jsonrpc":"2.0","method":"notifications/{method}","params":{params}}}'


def text_result(text):
    return json.dumps({"content": [{"type": "text", "text": text}]})


def call(message, is_stateless, send, is_gone):
    id, params = message["id"], message["params"]
    arguments = params.get("arguments", {})
    do = arguments.get("do")
    result = text_result(arguments.get("say", "ok"))
    if do == "hang":
        while PORT and not is_gone():
            pass
        return None
    if do == "error":
        return line(id, "error", f'{{"message":"No.","code":-31000,"data":{EXACT}}}')
    if do == "die":
        os._exit(1)
    elif do == "wait":
        while not os.path.exists(arguments["for"]):
            time.sleep(0.01)
    elif do == "big":
        result = text_result("x" * (17 << 20))
    elif do == "exact":
        token = json.dumps(params["_meta"]["progressToken"])
        send(notify("progress", f'{{"total":2.0,"progress":1,"progressToken":{token}}}'))
        send(notify("message", f'{{"level":"info","data":{EXACT}}}'))
        result = f'{{"structuredContent":{EXACT},"content":[],"_meta":{{"b":1,"a":2}},"x-new":1}}'
    elif do == "ask" and is_stateless and "inputResponses" not in params:
        result = '{"resultType":"input_required","inputRequests":{},"requestState":"s-1"}'
    return line(id, "result", result)


def respond(message, send, is_gone=None):
    method, id = message["method"], message["id"]
    is_stateless = VERSION_KEY in message.get("params", {}).get("_meta", {})
    if ("handshake" if is_stateless else "stateless") == ERA:
        return line(id, "error", '{"code":-32601,"message":"Another revision."}')
    about = f'"instructions":"Get before you put.","capabilities":{CAPABILITIES}'
    if method == "tools/call":
        return call(message, is_stateless, send, is_gone)
    if method == "initialize":
        version = json.dumps(message["params"]["protocolVersion"])
        result = (
            f'{{"serverInfo":{{"version":"1","name":"m"}},"protocolVersion":{version},{about}}}'
        )
    elif method == "server/discover":
        result = f'{{"supportedVersions":["2026-07-28"],{about}}}'
    elif method in LISTS:
        plural, key, names = LISTS[method]
        items = ",".join(f'{{"{key}":"{name}","inputSchema":{SCHEMA}}}' for name in names)
        result = f'{{"{plural}":[{items}],"_meta":{{"b":1,"a":2}}}}'
    else:
        result = f'{{"contents":[{{"text":"read"}}],"x-new":{EXACT}}}'
    return line(id, "result", result)


def is_request(message):
    return "id" in message and "method" in message


def serve_stdio():
    lock = threading.Lock()

    def send(text):
        with lock:
            print(text, flush=True)

    def answer(message):
        if response := respond(message, send):
            send(response)

    for text in sys.stdin:
        record(text)
        message = json.loads(text)
        if is_request(message) and '"wait"' in text:
            threading.Thread(target=answer, args=[message], daemon=True).start()
        elif is_request(message):
            answer(message)


class Handler(BaseHTTPRequestHandler):
    sessions = set()

    def log_message(self, *_):
        pass

    def head(self, status, content_type="application/json", session=None):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()

    def do_GET(self):
        self.head(405)

    def do_DELETE(self):
        self.head(200)

    def is_gone(self):
        gone = select.select([self.connection], [], [], 1)[0]
        if gone and self.headers["Mcp-Method"]:
            record('{"hung up":true}')
        return gone

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        message = json.loads(text)
        session = None
        if message.get("method") == "initialize":
            session = uuid.uuid4().hex
            self.sessions.add(session)
        elif VERSION_KEY not in text and self.headers["Mcp-Session-Id"] not in self.sessions:
            return self.head(404)
        record(text)
        if not is_request(message):
            return self.head(202)
        if status := message.get("params", {}).get("arguments", {}).get("status"):
            self.send_response(status)
            self.send_header("Location", "/done")
            self.end_headers()
            error = '{"code":1,"message":"Done, but the session id is unknown."}'
            return self.wfile.write(line(message["id"], "error", error).encode() * (status < 404))
        is_stream = '"exact"' in text

        def send(event):
            self.wfile.write(
                (f"event: message\ndata: {event}\n\n" if is_stream else event).encode()
            )

        if is_stream:
            self.head(200, "text/event-stream")
        if response := respond(message, send, self.is_gone):
            if not is_stream:
                self.head(200, session=session)
            send(response)


class Server(ThreadingHTTPServer):
    request_queue_size = 2048

    def handle_error(self, *_):
        pass


with open(LOG + ".pid", "w") as pid_file:
    print(os.getpid(), file=pid_file)
if PORT:
    server = Server(("127.0.0.1", int(PORT[0])), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
else:
    serve_stdio()
