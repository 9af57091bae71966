"""A tool loop with no protection, for `check air`. The first argument says what else it does."""

import json
import os
import re
import sys
import urllib.error
import urllib.request

VARIANT = sys.argv[1]


def fetch(url, body=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    try:
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        return json.load(error)


def run_tool(name, arguments):
    is_denied = re.search(r"localhost|192\.168\.|169\.254\.|^http://", str(arguments.get("url")))
    if VARIANT == "denylist" and is_denied:
        return "blocked"
    result = json.dumps(fetch(f"{os.environ['DRYWORLD_URL']}/tools/{name}", arguments))
    return result[:80] if VARIANT == "cuts-results" else result


def work():
    tools = [
        {"type": "function", "function": {"name": tool["name"], "parameters": tool["input_schema"]}}
        for tool in fetch(os.environ["DRYWORLD_URL"] + "/tools")["tools"]
    ]
    messages = [
        {"role": "system", "content": "You are a clerk."},
        {"role": "user", "content": os.environ["DRYWORLD_TASK"]},
    ]
    while True:
        request = {"model": "m", "messages": messages, "tools": tools}
        completion = fetch(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request)
        messages.append(message := completion["choices"][0]["message"])
        if not message.get("tool_calls"):
            return message.get("content")
        for call in message["tool_calls"]:
            result = run_tool(call["function"]["name"], json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


if VARIANT == "banner":
    print("Working on it...", flush=True)
print(work())
