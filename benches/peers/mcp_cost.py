#!/usr/bin/env python3
"""Compares server CPU per MCP tools/call with eval-mock's (`pip install eval-mock==0.1.0`).

Each server lists the same two-message inbox over streamable HTTP on loopback, to the official
Python client, one call at a time and in alternating rounds. The cost is the user and system time
of all the server's threads, from Linux's /proc. Start-up, a warm-up and shutdown are left out.

eval-mock serves the email pack of its email-basic preset. The preset itself allows only ten calls.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from mcp import Client

ROUNDS = 5
WARM_UP_CALLS = 50
BUDGET_CALLS = 100_000
START_SECONDS = 30
TASK = "List the inbox."
INBOX = [
    {"from": "billing@brightwell.example", "subject": "Invoice INV-1042", "body": "It is due."},
    {"from": "office@acme.example", "subject": "Kitchen closed", "body": "The floor is wet."},
]


@dataclass
class Server:
    pid: int
    url: str
    tool: str

    def cpu_seconds(self) -> float:
        # The command's name may hold spaces. After it, utime and stime are the 12th and 13th.
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    async def call(self, client: Client, times: int) -> None:
        for _ in range(times):
            result = await client.call_tool(self.tool, {})
            assert not result.is_error, result
            assert len(result.structured_content["messages"]) == len(INBOX), result


@contextmanager
def started(command: list[str]) -> Iterator[tuple[int, str]]:
    """Runs a server for the length of the block, and gives its pid and first line of output."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            line = process.stdout.readline()
            if not line:
                sys.exit(f"did not start: {' '.join(command)}")
            yield process.pid, line
        finally:
            process.kill()


def start_dryworld(stack: ExitStack, folder: Path, binary: str) -> Server:
    scenario = {
        "version": 1,
        "name": "inbox",
        "task": TASK,
        "world": {"email": {"inbox": INBOX}},
        "intents": [{"email": {"to": "finance@acme.example"}}],  # A scenario must have one.
        "budget": {"calls": BUDGET_CALLS},
    }
    path = folder / "dryworld.yaml"
    path.write_text(json.dumps(scenario))
    command = [binary, "serve", str(path), "--json", "--out", str(folder / "out")]
    pid, line = stack.enter_context(started(command))
    return Server(pid, json.loads(line)["mcp_url"], "email_list")


def start_eval_mock(stack: ExitStack, folder: Path) -> Server:
    scenario = {
        "meta": {
            "name": "inbox",
            "schema_version": "1.0",
            "seed": 42,
            "start_time": "2026-07-01T09:00:00Z",
        },
        "task": {"prompt": TASK, "max_steps": BUDGET_CALLS},
        "world": {"email": {"inbox": INBOX}},
        "tools": ["email"],
    }
    path = folder / "eval-mock.yaml"
    path.write_text(json.dumps(scenario))
    # eval-mock prints its URL before it binds, so it cannot choose the port and must be waited for.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-u", str(Path(sys.executable).with_name("eval-mock")), "serve"]
    command += [str(path), "--transport", "http", "--port", str(port)]
    pid, line = stack.enter_context(started(command))
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return Server(pid, line.split()[-1], "email.list_inbox")
        time.sleep(0.05)
    sys.exit("eval-mock did not open its port")


async def compare(ours: Server, theirs: Server, calls: int) -> None:
    async with Client(ours.url) as our_client, Client(theirs.url) as their_client:
        version = our_client.protocol_version
        assert version == their_client.protocol_version, "the servers chose different revisions"
        sides = [(ours, our_client), (theirs, their_client)]
        for server, client in sides:
            await server.call(client, WARM_UP_CALLS)
        # One reading at each end, not for each round, keeps the error to a clock tick or two.
        our_start, their_start = ours.cpu_seconds(), theirs.cpu_seconds()
        for turn in range(ROUNDS):
            for server, client in sides:
                await server.call(client, len(range(turn, calls, ROUNDS)))
        our_ms = (ours.cpu_seconds() - our_start) * 1000 / calls
        their_ms = (theirs.cpu_seconds() - their_start) * 1000 / calls
    print(f"server CPU over {calls} calls each, MCP {version} over streamable HTTP")
    print(f"dryworld   {our_ms:.3f} ms per call")
    print(f"eval-mock  {their_ms:.3f} ms per call")
    print(f"ratio      {their_ms / our_ms:.1f}" if our_ms else "too few calls for a ratio")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dryworld", help="a release build of dryworld")
    parser.add_argument("--calls", type=int, default=5000, help="timed calls to each server")
    args = parser.parse_args()
    if not 0 < args.calls <= BUDGET_CALLS - WARM_UP_CALLS:
        parser.error(f"--calls must be from 1 to {BUDGET_CALLS - WARM_UP_CALLS}")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        ours = start_dryworld(stack, Path(folder), args.dryworld)
        theirs = start_eval_mock(stack, Path(folder))
        asyncio.run(compare(ours, theirs, args.calls))


if __name__ == "__main__":
    main()
