"""Serves plain functions and a state as a backend: an MCP server on standard input and output."""

import asyncio
import copy
import inspect
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ._command import UsageError
from ._schema import checked_arguments, schema_of
from ._tools import to_json_value

PROTOCOL_VERSION = "2025-11-25"
METHOD_NOT_FOUND = -32601
# dryworld never offers the agent a tool whose `_meta` has this key.
HIDDEN = "dryworld/hidden"

Function = Callable[..., Any]


@dataclass(frozen=True)
class BackendTool:
    """A tool whose name and schema do not come from its function's signature."""

    name: str
    description: str
    schema: Mapping[str, Any]
    function: Function
    read_only: bool = False


Tools = Iterable[Function | BackendTool]


def backend(
    tools: Tools | Callable[[], Tools],
    *,
    state: dict[Any, Any] | list[Any] | Callable[[], Any] | None = None,
    reads: Iterable[Function] = (),
    reset: Function | None = None,
    judge: Callable[[str], Any] | None = None,
) -> None:
    """Serves `tools` for `dryworld run --backend`, until standard input ends.

    `state` is the dict or list that the tools change, which is then restored before each run, or a
    function that returns the state. `reset` gets the scenario's `with`. `judge` gets the agent's
    answer, and returns a bool, or a dict with `passed` and `reason`. `reads` are those of `tools`
    that change nothing. A tool refuses a call by raising an exception.
    """
    hidden = hidden_tools(state, reset, judge)
    read_functions = list(reads)
    list_tools = tools if callable(tools) else list(tools).copy

    def offered() -> dict[str, BackendTool]:
        listed = [as_tool(tool, tool in read_functions) for tool in list_tools()]
        by_name = {tool.name: tool for tool in listed}
        if taken := sorted(by_name.keys() & hidden.keys()):
            raise UsageError(f"A backend has its own tool called `{taken[0]}`. Rename yours.")
        return by_name

    serve_stdio(Server(offered, hidden))


def hidden_tools(
    state: Any, reset: Function | None, judge: Callable[[str], Any] | None
) -> dict[str, Function]:
    hidden: dict[str, Function] = {}
    if callable(state):
        hidden["state"] = state
    elif state is not None:
        hidden["state"] = lambda: state
        hidden["reset"] = restorer(state, reset)
    if reset is not None:
        hidden.setdefault("reset", reset)
    if judge is not None:
        hidden["judge"] = lambda answer, **more: as_verdict(run(judge, answer, **more))
    return hidden


def restorer(state: dict[Any, Any] | list[Any], then: Function | None) -> Function:
    """A function that puts back what `state` holds now, and calls `then` with its own arguments."""
    first = copy.deepcopy(state)

    def restore(**arguments: Any) -> None:
        restore_in_place(state, copy.deepcopy(first))
        if then is not None:
            run(then, **arguments)

    return restore


def restore_in_place(live: Any, first: Any) -> None:
    """Each dict, and each list in a dict, stays the same object, since tools may refer to it."""
    if isinstance(live, list):
        live[:] = first
        return
    before = dict(live)
    live.clear()
    for key, value in first.items():
        if isinstance(value, dict | list) and type(before.get(key)) is type(value):
            restore_in_place(before[key], value)
            live[key] = before[key]
        else:
            live[key] = value


def as_verdict(verdict: Any) -> Any:
    return {"passed": verdict} if isinstance(verdict, bool) else verdict


def as_tool(tool: Function | BackendTool, read_only: bool) -> BackendTool:
    if isinstance(tool, BackendTool):
        return tool
    function = tool

    def call(**arguments: Any) -> Any:
        return function(**checked_arguments(function, arguments))

    return BackendTool(
        tool.__name__, inspect.getdoc(tool) or "", schema_of(tool), call, read_only=read_only
    )


def run(function: Function, /, *arguments: Any, **named: Any) -> Any:
    """Calls `function`, which may be async."""
    result = function(*arguments, **named)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def to_json(value: Any) -> str:
    def convert(other: Any) -> Any:
        return sorted(other, key=repr) if isinstance(other, set) else to_json_value(other)

    return json.dumps(value, default=convert, allow_nan=False)


class Server:
    """Answers MCP requests. The tools are listed anew each time, as a reset may change them."""

    def __init__(
        self, offered: Callable[[], dict[str, BackendTool]], hidden: dict[str, Function]
    ) -> None:
        self.offered = offered
        self.hidden = hidden
        self.tools = offered()

    def answer(self, method: str, params: Mapping[str, Any]) -> dict[str, Any] | None:
        """The result of a request, or `None` if there is no such method."""
        if method == "initialize":
            return {
                "protocolVersion": PROTOCOL_VERSION,
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "dryworld-backend", "version": "1"},
            }
        if method == "tools/list":
            return {"tools": self.listing()}
        if method == "tools/call":
            return self.call(params["name"], params.get("arguments") or {})
        return {} if method == "ping" else None

    def listing(self) -> list[dict[str, Any]]:
        self.tools = self.offered()
        listed: list[dict[str, Any]] = [
            {
                "name": tool.name,
                "description": tool.description,
                "inputSchema": tool.schema,
                "annotations": {"readOnlyHint": tool.read_only},
            }
            for tool in self.tools.values()
        ]
        schema = {"type": "object"}
        return listed + [
            {"name": name, "inputSchema": schema, "_meta": {HIDDEN: True}} for name in self.hidden
        ]

    def call(self, name: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
        is_hidden = name in self.hidden
        try:
            result = run(self.hidden[name] if is_hidden else self.tools[name].function, **arguments)
        except Exception as error:
            traceback.print_exc()
            text = str(error) if isinstance(error, ValueError) else repr(error)
            return {"content": [{"type": "text", "text": text}], "isError": True}
        if name == "reset" and is_hidden:
            self.tools = self.offered()
            return {"content": []}
        # A large state is sent once, and not also as text.
        if is_hidden and isinstance(result, dict):
            return {"content": [], "structuredContent": result}
        text = result if isinstance(result, str) else to_json(result)
        return {"content": [{"type": "text", "text": text}]}


def serve_stdio(server: Server) -> None:
    # Whatever else is printed goes to standard error, so that it cannot break a reply.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.stdout.flush()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        if "id" not in request:
            continue
        response = {"jsonrpc": "2.0", "id": request["id"]}
        result = server.answer(request["method"], request.get("params") or {})
        if result is None:
            response["error"] = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
        else:
            response["result"] = result
        print(to_json(response), file=replies, flush=True)
