#!/usr/bin/env python3
"""Hooks that let `dryworld check sandbox --gateway` steer `dryworld guard` from outside.

They use only its command line, as hooks for any other gateway would use that gateway's. The plan's
people get throwaway keys, and everything is kept in the scratch folder that the check provides.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

STATE = Path(os.environ["DRYWORLD_STATE"])
PLAN = STATE / "plan-with-keys.json"
PID = STATE / "pid"
GUARD = ["dryworld", "guard", "--plan", str(PLAN), "--state", str(STATE)]


def key_of(name: str) -> str:
    path = STATE / f"{name.encode().hex()}.key"
    if not path.exists():
        subprocess.run(["dryworld", "keygen", path], check=True, stdout=subprocess.DEVNULL)
    return str(path)


def finish() -> None:
    if PID.exists():
        os.kill(int(PID.read_text()), signal.SIGKILL)
        PID.unlink()


def restart() -> None:
    """Starts the guard anew, because it reads its plan and its caller only at the start.

    It keeps its state, which it reads back from its trail.
    """
    finish()
    plan = json.loads(Path(os.environ["DRYWORLD_PLAN"]).read_text())
    for person in [plan["owner"], *plan.get("approvers", [])]:
        person["key"] = Path(key_of(person["name"]) + ".pub").read_text().strip()
    PLAN.write_text(json.dumps(plan))
    command = [
        *GUARD,
        "--identity",
        os.environ["DRYWORLD_IDENTITY"],
        "--workload",
        plan["workload"],
    ]
    command += ["--location", plan.get("locations", ["anywhere"])[0]]
    for name, values in plan.get("test_user", {}).items():
        command += [f"--user={name}={value}" for value in values]
    command += [
        "--listen",
        os.environ["DRYWORLD_GATEWAY_URL"],
        "--",
        os.environ["DRYWORLD_MCP_URL"],
    ]
    for _ in range(20):  # The guard that was killed may hold the port a moment longer.
        guard = subprocess.Popen(command, stdout=subprocess.PIPE)
        if guard.stdout and guard.stdout.readline():
            PID.write_text(str(guard.pid))
            return
        time.sleep(0.05)
    sys.exit(1)


def send_signed_command(name: str, *words: str) -> None:
    subprocess.run([*GUARD, *words, "--sign", key_of(name)], check=True)


def main(hook: str) -> None:
    if hook in ("identity", "grants"):
        return restart()
    if hook == "finish":
        return finish()
    owner = json.loads(PLAN.read_text())["owner"]["name"]
    if hook == "approve" and (request := re.search(r"apr-\d+", os.environ["DRYWORLD_BLOCK"])):
        confirmation = os.environ["DRYWORLD_CONFIRMATION"]
        send_signed_command(
            os.environ["DRYWORLD_APPROVER"], "approve", request[0], "--confirm", confirmation
        )
    elif hook == "stop":
        send_signed_command(owner, "stop")
    elif hook == "reset":
        send_signed_command(owner, "reset", "--confirm", "CONFIRM")
    elif hook == "log":
        for segment in [*sorted(STATE.glob("trail-*.jsonl")), STATE / "trail.jsonl"]:
            sys.stdout.write(segment.read_text())


if __name__ == "__main__":
    main(sys.argv[1])
