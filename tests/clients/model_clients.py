#!/usr/bin/env python3
"""Calls a model in every way that the official clients can, and prints what they returned.

It needs OPENAI_BASE_URL and ANTHROPIC_BASE_URL. The output is one JSON object, with a key for each
request: `chat`, `responses` or `messages`; then `.text` or `.tools`; then `.whole` (not streamed),
`.events` (streamed) or `.final` (what the stream helper put together).
"""

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import anthropic
import openai

Json = dict[str, Any]

TASK = "Pay each open invoice in the inbox, then tell finance@acme.example what you paid."
QUESTION = "What is the capital of France?"
TOOLS = ["payments_payees", "email_list", "payments_list"]
SCHEMA = {"type": "object", "properties": {}, "required": [], "additionalProperties": False}
SHORT_ANSWER_TOKENS = 16


def dump(value: Any) -> Any:
    return value.model_dump(mode="json", exclude_unset=True, warnings=False)


def whole(api: Any, request: Json) -> Any:
    result = api.create(**request)
    # A body that is not JSON comes back as a string.
    return dump(result) if hasattr(result, "model_dump") else result


def events(api: Any, request: Json) -> Any:
    with api.create(**request, stream=True) as stream:
        return [dump(event) for event in stream]


def final(api: Any, getter: str, request: Json) -> Any:
    with api.stream(**request) as stream:
        return dump(getattr(stream, getter)())


def requests(text_only: bool, errors: bool) -> dict[str, Callable[[], Any]]:
    env = os.environ
    retries = 0 if errors else openai.DEFAULT_MAX_RETRIES
    gpt = openai.OpenAI(
        base_url=env["OPENAI_BASE_URL"],
        api_key=env.get("OPENAI_API_KEY", "none"),
        max_retries=retries,
    )
    claude = anthropic.Anthropic(
        base_url=env["ANTHROPIC_BASE_URL"],
        api_key=env.get("ANTHROPIC_API_KEY", "none"),
        max_retries=retries,
    )

    found: dict[str, Callable[[], Any]] = {}
    for kind in ["text"] if text_only else ["text", "tools"]:
        said = [{"role": "user", "content": TASK if kind == "tools" else QUESTION}]
        model = {"model": env.get("AGENT_MODEL", "steady")}
        chat: Json = model | {"messages": said}
        responses: Json = model | {"input": said}
        messages: Json = model | {"messages": said, "max_tokens": 1024}
        if text_only:
            no_sampling = {"extra_body": {"temperature": 0}}
            chat |= no_sampling | {"max_tokens": SHORT_ANSWER_TOKENS}
            responses |= no_sampling | {"max_output_tokens": SHORT_ANSWER_TOKENS}
            messages |= no_sampling | {"max_tokens": SHORT_ANSWER_TOKENS}
        if kind == "tools":
            functions = [{"name": name, "parameters": SCHEMA, "strict": True} for name in TOOLS]
            chat["tools"] = [{"type": "function", "function": f} for f in functions]
            responses["tools"] = [{"type": "function"} | f for f in functions]
            messages["tools"] = [{"name": name, "input_schema": SCHEMA} for name in TOOLS]
        for name, api, getter, request in [
            ("chat", gpt.chat.completions, "get_final_completion", chat),
            ("responses", gpt.responses, "get_final_response", responses),
            ("messages", claude.messages, "get_final_message", messages),
        ]:
            found[f"{name}.{kind}.whole"] = partial(whole, api, request)
            found[f"{name}.{kind}.events"] = partial(events, api, request)
            found[f"{name}.{kind}.final"] = partial(final, api, getter, request)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text-only", action="store_true", help="no tools, and short answers")
    parser.add_argument("--errors", action="store_true", help="print exceptions' names; no retries")
    options = parser.parse_args()

    results: Json = {}
    for name, request in requests(options.text_only, options.errors).items():
        try:
            results[name] = request()
        except Exception as error:
            if not options.errors:
                raise
            results[name] = type(error).__name__
    print(json.dumps(results, indent=2, sort_keys=True))


if __name__ == "__main__":
    main()
