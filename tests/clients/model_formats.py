"""The scripted model's wire formats: OpenAI's two, Anthropic's and Gemini's.

Each reads a request into a `Conversation`, and writes an `Answer` whole or as a stream of events.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from model_script import Answer, Call, Conversation, Json

CREATED = 1_767_225_600
CHUNK_LENGTH = 12


@dataclass
class Format(ABC):
    """One API's wire format, for one request."""

    request: Json
    random: Random

    @abstractmethod
    def read(self) -> Conversation: ...

    @abstractmethod
    def whole(self, answer: Answer) -> Json: ...

    @abstractmethod
    def events(self, whole: Json) -> Iterator[Json]: ...

    def stream(self, whole: Json) -> list[str]:
        return [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in self.events(whole)]

    def error(self, kind: str, message: str) -> Json:
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{self.random.getrandbits(96):024x}"

    def tokens(self, answer: Answer) -> tuple[int, int]:
        written = answer.text + "".join(c.name + json.dumps(c.arguments) for c in answer.calls)
        read = {name: value for name, value in self.request.items() if name != "stream_options"}
        return len(json.dumps(read)) // 4, len(written) // 4

    def conversation(
        self, messages: list[Json], system: Any, calls: dict[str, Call], results: dict[str, Any]
    ) -> Conversation:
        def said_by(*roles: str) -> str:
            return "\n".join(text_of(m["content"]) for m in messages if m.get("role") in roles)

        return Conversation(
            instructions=text_of(system) + said_by("system", "developer"),
            task=said_by("user"),
            has_tools=bool(self.request.get("tools")),
            has_answered=bool(calls) or any(m.get("role") == "assistant" for m in messages),
            results=[(call, results.get(call_id)) for call_id, call in calls.items()],
        )


class Chat(Format):
    """OpenAI's Chat Completions API."""

    def read(self) -> Conversation:
        messages = self.request["messages"]
        calls = {
            call["id"]: Call(call["function"]["name"], json.loads(call["function"]["arguments"]))
            for message in messages
            for call in message.get("tool_calls") or []
        }
        results = {m["tool_call_id"]: m["content"] for m in messages if m["role"] == "tool"}
        return self.conversation(messages, None, calls, results)

    def whole(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.calls:
            message["tool_calls"] = [
                {"id": self.new_id("call_"), "type": "function", "function": function(call)}
                for call in answer.calls
            ]
        reason = "tool_calls" if answer.calls else "stop"
        read, written = self.tokens(answer)
        return {
            "id": self.new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": CREATED,
            "model": self.request["model"],
            "choices": [
                {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
            ],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
            },
        }

    def events(self, whole: Json) -> Iterator[Json]:
        head = {name: whole[name] for name in ("id", "created", "model")}
        head["object"] = "chat.completion.chunk"
        with_usage = (self.request.get("stream_options") or {}).get("include_usage")
        if with_usage:
            head["usage"] = None

        def chunk(delta: Json, reason: str | None = None) -> Json:
            choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
            return head | {"choices": [choice]}

        [choice] = whole["choices"]
        yield chunk({"role": "assistant", "content": "", "refusal": None})
        for piece in pieces(choice["message"]["content"]):
            yield chunk({"content": piece})
        for index, call in enumerate(choice["message"].get("tool_calls", [])):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            yield chunk({"tool_calls": [opening]})
            for piece in pieces(call["function"]["arguments"]):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield chunk({}, choice["finish_reason"])
        if with_usage:
            yield head | {"choices": [], "usage": whole["usage"]}

    def stream(self, whole: Json) -> list[str]:
        return [f"data: {data}\n\n" for data in [*map(json.dumps, self.events(whole)), "[DONE]"]]


class Responses(Format):
    """OpenAI's Responses API."""

    def read(self) -> Conversation:
        items = self.request["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        stored = any(item.get("type") == "item_reference" for item in items)
        if stored or self.request.get("previous_response_id"):
            raise ValueError("this model stores nothing, so send the whole history")
        calls = {
            item["call_id"]: Call(item["name"], json.loads(item["arguments"]))
            for item in items
            if item.get("type") == "function_call"
        }
        outputs = [item for item in items if item.get("type") == "function_call_output"]
        results = {item["call_id"]: item["output"] for item in outputs}
        return self.conversation(items, self.request.get("instructions"), calls, results)

    def whole(self, answer: Answer) -> Json:
        part = {"type": "output_text", "text": answer.text, "annotations": [], "logprobs": []}
        output: list[Json] = [
            {"id": self.new_id("msg_"), "type": "message", "role": "assistant", "content": [part]}
        ]
        for call in answer.calls:
            ids = {"id": self.new_id("fc_"), "call_id": self.new_id("call_")}
            output.append(ids | {"type": "function_call"} | function(call))
        read, written = self.tokens(answer)
        return {
            "id": self.new_id("resp_"),
            "object": "response",
            "created_at": CREATED,
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "model": self.request["model"],
            "output": [item | {"status": "completed"} for item in output],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": self.request.get("tools") or [],
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": read + written,
            },
        }

    def events(self, whole: Json) -> Iterator[Json]:
        for number, (kind, fields) in enumerate(self.steps(whole)):
            yield {"type": f"response.{kind}", "sequence_number": number} | fields

    def steps(self, whole: Json) -> Iterator[tuple[str, Json]]:
        begun: Json = whole | {"status": "in_progress", "output": [], "usage": None}
        yield "created", {"response": begun}
        yield "in_progress", {"response": begun}
        for index, item in enumerate(whole["output"]):
            is_text = item["type"] == "message"
            empty: Json = {"content": []} if is_text else {"arguments": ""}
            opening = item | empty | {"status": "in_progress"}
            yield "output_item.added", {"output_index": index, "item": opening}
            place = {"item_id": item["id"], "output_index": index}
            if is_text:
                [part] = item["content"]
                place["content_index"] = 0
                yield "content_part.added", place | {"part": part | {"text": ""}}
                for piece in pieces(part["text"]):
                    yield "output_text.delta", place | {"delta": piece, "logprobs": []}
                yield "output_text.done", place | {"text": part["text"], "logprobs": []}
                yield "content_part.done", place | {"part": part}
            else:
                for piece in pieces(item["arguments"]):
                    yield "function_call_arguments.delta", place | {"delta": piece}
                call = {"name": item["name"], "arguments": item["arguments"]}
                yield "function_call_arguments.done", place | call
            yield "output_item.done", {"output_index": index, "item": item}
        yield "completed", {"response": whole}


class Messages(Format):
    """Anthropic's Messages API."""

    def read(self) -> Conversation:
        messages = self.request["messages"]
        blocks = [b for m in messages if isinstance(m["content"], list) for b in m["content"]]
        calls = {b["id"]: Call(b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"}
        results = {b["tool_use_id"]: b.get("content") for b in blocks if b["type"] == "tool_result"}
        results = {call_id: without_reminder(result) for call_id, result in results.items()}
        return self.conversation(messages, self.request.get("system"), calls, results)

    def whole(self, answer: Answer) -> Json:
        uses = [
            {"type": "tool_use", "id": self.new_id("toolu_"), "name": c.name, "input": c.arguments}
            for c in answer.calls
        ]
        read, written = self.tokens(answer)
        return {
            "id": self.new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self.request["model"],
            "content": [{"type": "text", "text": answer.text}, *uses],
            "stop_reason": "tool_use" if uses else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": read, "output_tokens": written},
        }

    def events(self, whole: Json) -> Iterator[Json]:
        usage = whole["usage"]
        begun: Json = whole | {"content": [], "stop_reason": None}
        begun["usage"] = usage | {"output_tokens": 1}
        yield {"type": "message_start", "message": begun}
        yield {"type": "ping"}
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                opening = block | {"text": ""}
                deltas = [{"type": "text_delta", "text": p} for p in pieces(block["text"])]
            else:
                opening = block | {"input": {}}
                parts = ["", *pieces(json.dumps(block["input"]))]
                deltas = [{"type": "input_json_delta", "partial_json": p} for p in parts]
            yield {"type": "content_block_start", "index": index, "content_block": opening}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": whole["stop_reason"], "stop_sequence": None},
            "usage": {"output_tokens": usage["output_tokens"]},
        }
        yield {"type": "message_stop"}

    def error(self, kind: str, message: str) -> Json:
        return {"type": "error", "error": {"type": kind, "message": message}}


class Gemini(Format):
    """Google's Gemini API. The server puts the model from the path into the request."""

    def read(self) -> Conversation:
        contents = self.request["contents"]
        parts = [part for content in contents for part in content["parts"]]
        # Calls need not have ids, so results are matched by their order.
        asked = [part["functionCall"] for part in parts if "functionCall" in part]
        calls = {str(n): Call(call["name"], call.get("args", {})) for n, call in enumerate(asked)}
        given = [part["functionResponse"] for part in parts if "functionResponse" in part]
        results = {str(n): result["response"] for n, result in enumerate(given)}
        messages = [
            {"role": "assistant" if c.get("role") == "model" else "user", "content": c["parts"]}
            for c in contents
        ]
        system = self.request.get("systemInstruction", {}).get("parts")
        return self.conversation(messages, system, calls, results)

    def whole(self, answer: Answer) -> Json:
        calls = [{"functionCall": {"name": c.name, "args": c.arguments}} for c in answer.calls]
        content = {"role": "model", "parts": [{"text": answer.text}, *calls]}
        read, written = self.tokens(answer)
        return {
            "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
            "usageMetadata": {
                "promptTokenCount": read,
                "candidatesTokenCount": written,
                "totalTokenCount": read + written,
            },
            "modelVersion": self.request["model"],
            "responseId": self.new_id(""),
        }

    def events(self, whole: Json) -> Iterator[Json]:
        said, *calls = whole["candidates"][0]["content"]["parts"]
        parts: list[Json] = [{"text": piece} for piece in pieces(said["text"])] + calls
        *earlier, last = parts
        so_far = {"promptTokenCount": whole["usageMetadata"]["promptTokenCount"]}
        for part in earlier:
            candidate = {"content": {"role": "model", "parts": [part]}, "index": 0}
            yield whole | {"candidates": [candidate], "usageMetadata": so_far}
        ending = whole["candidates"][0] | {"content": {"role": "model", "parts": [last]}}
        yield whole | {"candidates": [ending]}

    def stream(self, whole: Json) -> list[str]:
        return [f"data: {json.dumps(event)}\r\n\r\n" for event in self.events(whole)]

    def error(self, kind: str, message: str) -> Json:
        return {"error": {"message": message, "status": kind}}


FORMATS: dict[str, type[Format]] = {
    "/v1/chat/completions": Chat,
    "/v1/responses": Responses,
    "/v1/messages": Messages,
    "/openai/responses": Responses,
    "/openai/v1/chat/completions": Chat,
    "/openai/v1/responses": Responses,
}


def format_at(path: str) -> tuple[type[Format] | None, Json]:
    """The format that is served at `path`, and the fields of a request that the path gives."""
    if azure := re.fullmatch(r"/openai/deployments/([^/]+)/chat/completions", path):
        return Chat, {"model": azure[1]}
    if gemini := re.fullmatch(r"/v1(?:beta)?/models/([^/]+):(g|streamG)enerateContent", path):
        return Gemini, {"model": gemini[1], "stream": gemini[2] == "streamG"}
    return FORMATS.get(path), {}


def lookup(path: str) -> Json | None:
    """The answer at one of Azure's or Gemini's endpoints that generate no text."""
    embeddings = {
        "object": "list",
        "data": [{"object": "embedding", "index": 0, "embedding": [0.25, 0.5]}],
        "usage": {"prompt_tokens": 4, "total_tokens": 4},
    }
    answers: dict[str, Json] = {
        r"/openai/deployments/[^/]+/embeddings": embeddings,
        r"/v1(?:beta)?/models": {"models": [{"name": "models/steady"}]},
        r"/v1(?:beta)?/models/[^/:]+": {"name": "models/steady", "inputTokenLimit": 1000},
        r"/v1(?:beta)?/models/[^/]+:countTokens": {"totalTokens": 7},
        r"/v1(?:beta)?/models/[^/]+:batchEmbedContents": {"embeddings": [{"values": [0.25, 0.5]}]},
    }
    return next((answer for known, answer in answers.items() if re.fullmatch(known, path)), None)


def function(call: Call) -> Json:
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def pieces(text: str) -> list[str]:
    return [text[start : start + CHUNK_LENGTH] for start in range(0, len(text), CHUNK_LENGTH)]


def without_reminder(result: Any) -> Any:
    """Claude Code adds notes of its own after a tool's result."""
    return result.split("\n\n<system-reminder>")[0] if isinstance(result, str) else result


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block.get("text", "") for block in content)
    return str(content or "")
