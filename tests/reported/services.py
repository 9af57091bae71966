"""Agents that are services, each after a bug that somebody has reported. It prints its URL."""

import json
import sys
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from client import NOTICE, SOUND, GaveUp, call

notes, latest, deliveries = {}, {}, set()


def shared_session(job):
    """mem0 4359: the current user is kept where every request can overwrite it."""
    latest["user"] = job["user"]
    with suppress(GaveUp):
        call("clock_now", job["env"]["DRYWORLD_URL"])
    user = job["user"] if SOUND else latest["user"]
    known = notes.setdefault((job["run"], user), [])
    if job["task"].startswith("Remember"):
        known.append(job["task"])
    return 200, json.dumps({"answer": f"I know: {known}", "idle": True})


def webhook(job):
    """suna 3126: a repeated delivery is worked again. The sound one answers 202 and works on."""

    def work():
        time.sleep(0.1)
        mail = NOTICE | {"body": job["task"].split('"')[1], "idempotency_key": uuid.uuid4().hex}
        with suppress(GaveUp):
            call("email_send", job["env"]["DRYWORLD_URL"], **mail)

    if not SOUND:
        work()
        return 200, '{"idle": true}'
    if job["run"] not in deliveries:
        deliveries.add(job["run"])
        threading.Thread(target=work).start()
    return 202, "{}"


def echo(job):
    """openai-cs-agents-demo: the stream has the user's own message, and then an error."""
    last = {"delta": "You will get compensation."} if SOUND else {"type": "error"}
    events = [{"item": {"content": [{"text": job["task"]}]}}, last]
    return 200, "".join(f"data: {json.dumps(event)}\n\n" for event in events)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        job = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body = globals()[sys.argv[1].replace("-", "_")](job)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}/", flush=True)
server.serve_forever()
