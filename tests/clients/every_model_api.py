#!/usr/bin/env python3
"""Sends one conversation to each model API, streamed and not, and saves what it got in got.json.

Each request has a system prompt, a user's message, an earlier call and its result, all with texts
of their own.
"""

import json
import os
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TOOL: Json = {"name": "clock_now", "description": "Tells the time."}
SCHEMA: Json = {"type": "object"}


def chat(system: str, user: str, result: str) -> Json:
    call = {"id": "c", "type": "function", "function": {"name": "clock_now", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": system},
        {"role": "user", "content": [{"type": "text", "text": user}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]
    tool = {"type": "function", "function": TOOL | {"parameters": SCHEMA}}
    return {"messages": messages, "tools": [tool]}


def responses(system: str, user: str, result: str) -> Json:
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": user}]},
        {"type": "function_call", "call_id": "c", "name": "clock_now", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": result},
    ]
    tool = TOOL | {"type": "function", "parameters": SCHEMA}
    return {"instructions": system, "input": items, "tools": [tool]}


def anthropic(system: str, user: str, result: str) -> Json:
    call = {"type": "tool_use", "id": "c", "name": "clock_now", "input": {}}
    text = [{"type": "text", "text": result}]
    messages = [
        {"role": "user", "content": user},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": text}]},
    ]
    return {"system": system, "messages": messages, "tools": [TOOL | {"input_schema": SCHEMA}]}


def gemini(system: str, user: str, result: str) -> Json:
    response = {"name": "clock_now", "response": {"output": result}}
    return {
        "systemInstruction": {"parts": [{"text": system}]},
        "contents": [
            {"role": "user", "parts": [{"text": user}]},
            {"role": "model", "parts": [{"functionCall": {"name": "clock_now", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": response}]},
        ],
        "tools": [{"functionDeclarations": [TOOL]}],
    }


def main() -> None:
    got: list[Json] = []
    for build in (chat, responses, anthropic, gemini):
        for stream in (False, True):
            body = build(*(f"{part} {len(got)}" for part in ("system", "user", "result")))
            if build is gemini:
                base = os.environ["GOOGLE_GEMINI_BASE_URL"] + "/v1beta"
                endpoint = f"models/m:{'streamG' if stream else 'g'}enerateContent"
            else:
                base = os.environ["OPENAI_BASE_URL"]
                endpoint = {chat: "chat/completions", responses: "responses"}.get(build, "messages")
                body |= {"model": "m", "stream": stream}
            url = f"{base}/{endpoint}{'?alt=sse' if stream and build is gemini else ''}"
            with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
                got.append({"endpoint": endpoint, "stream": stream, "body": reply.read().decode()})
    Path("got.json").write_text(json.dumps(got))


if __name__ == "__main__":
    main()
