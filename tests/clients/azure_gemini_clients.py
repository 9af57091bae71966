#!/usr/bin/env python3
"""Calls a model in every way that the official clients for Azure and Gemini can.

The clients take their URLs and keys from the environment. The output is one JSON object, with a key
for each request. With --faults it makes only Gemini's requests for tools, that many times each, and
prints what each came to.
"""

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import openai
from google import genai
from google.genai import types
from model_clients import QUESTION, SCHEMA, TASK, TOOLS, Json, dump, events, whole

MODEL = "steady"
DECLARATIONS = [types.FunctionDeclaration(name=n, parameters_json_schema=SCHEMA) for n in TOOLS]
WITH_TOOLS = types.GenerateContentConfig(tools=[types.Tool(function_declarations=DECLARATIONS)])


def azure_requests() -> dict[str, Callable[[], Any]]:
    dated = openai.AzureOpenAI(api_version="2025-04-01-preview")
    v1 = openai.OpenAI(
        base_url=os.environ["AZURE_OPENAI_ENDPOINT"] + "/openai/v1/",
        api_key=os.environ["AZURE_OPENAI_API_KEY"],
    )
    said = [{"role": "user", "content": TASK}]
    functions = [{"name": name, "parameters": SCHEMA} for name in TOOLS]
    chat = {"messages": said, "tools": [{"type": "function", "function": f} for f in functions]}
    responses = {"input": said, "tools": [{"type": "function"} | f for f in functions]}
    found: dict[str, Callable[[], Any]] = {
        "azure.embeddings": lambda: dump(dated.embeddings.create(model=MODEL, input=QUESTION))
    }
    for route, client in [("dated", dated), ("v1", v1)]:
        for name, api, request in [
            ("chat", client.chat.completions, chat),
            ("responses", client.responses, responses),
        ]:
            found[f"azure.{route}.{name}.whole"] = partial(whole, api, {"model": MODEL} | request)
            found[f"azure.{route}.{name}.events"] = partial(events, api, {"model": MODEL} | request)
    return found


def without_headers(value: Any) -> Any:
    return value.model_dump(mode="json", exclude_none=True, exclude={"sdk_http_response"})


def generate(
    client: genai.Client, stream: bool, tools: bool
) -> list[types.GenerateContentResponse]:
    request: Json = {"model": MODEL, "contents": TASK if tools else QUESTION}
    request["config"] = WITH_TOOLS if tools else None
    if stream:
        return list(client.models.generate_content_stream(**request))
    return [client.models.generate_content(**request)]


def gemini_requests(client: genai.Client) -> dict[str, Callable[[], Any]]:
    def chunks(stream: bool, tools: bool) -> list[Any]:
        return [without_headers(chunk) for chunk in generate(client, stream, tools)]

    models = client.models
    question: Json = {"model": MODEL, "contents": QUESTION}
    return {
        "gemini.text.whole": partial(chunks, stream=False, tools=False),
        "gemini.text.events": partial(chunks, stream=True, tools=False),
        "gemini.tools.whole": partial(chunks, stream=False, tools=True),
        "gemini.tools.events": partial(chunks, stream=True, tools=True),
        "gemini.count": lambda: without_headers(models.count_tokens(**question)),
        "gemini.embeddings": lambda: without_headers(models.embed_content(**question)),
        "gemini.models": lambda: [without_headers(model) for model in models.list()],
        "gemini.model": lambda: without_headers(models.get(model=MODEL)),
    }


def outcome(client: genai.Client, stream: bool) -> str:
    """The error that Gemini's client raises, or a fault's words, the calls and the ending."""
    try:
        chunks = generate(client, stream, tools=True)
    except genai.errors.APIError as error:
        return f"{error.code} {error.status}"
    except Exception:
        return "raised"
    candidates = [candidate for chunk in chunks for candidate in chunk.candidates or []]
    parts = [part for c in candidates if c.content for part in c.content.parts or []]
    words = "".join(part.text or "" for part in parts)
    remarks = [remark for remark in ("Sure, I will", "I am sorry") if remark in words]
    calls = [str(part.function_call.name) for part in parts if part.function_call]
    ending = candidates[-1].finish_reason
    return " ".join([*remarks, *calls, ending.name if ending else "unfinished"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=0, metavar="N")
    count = parser.parse_args().faults
    gemini = genai.Client()
    if count:
        print(json.dumps([[outcome(gemini, s) for s in (False, True)] for _ in range(count)]))
        return
    requests = azure_requests() | gemini_requests(gemini)
    print(json.dumps({name: request() for name, request in requests.items()}, sort_keys=True))


if __name__ == "__main__":
    main()
