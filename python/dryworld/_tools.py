"""The world's tools as plain callables, over plain HTTP. Nothing here retries."""

import dataclasses
import datetime
import enum
import http.client
import inspect
import json
import keyword
import uuid
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from decimal import Decimal
from typing import Any
from urllib.parse import quote, urlsplit

from ._command import UsageError
from ._context import world_url

PYTHON_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict}
# Whether the current call is made in place of a function that `outward` marks.
IN_STAND_IN = ContextVar("standing_in", default=False)


class ToolError(Exception):
    """A tool's refusal, or a reply that never came.

    A `timeout` is also a `TimeoutError`, and `unavailable` is also a `ConnectionError`.
    `details` is the whole error, with such fields as `retry_after_seconds` and `unblock`.
    """

    def __init__(self, details: Mapping[str, Any]) -> None:
        super().__init__(details)
        self.details = details
        self.code: str = details["code"]
        self.retryable: bool = details["retryable"]

    def __str__(self) -> str:
        return f"{self.code}: {self.details['message']}"


class ToolTimeout(ToolError, TimeoutError):
    pass


class ToolUnavailable(ToolError, ConnectionError):
    pass


def call(tool: str, /, **arguments: Any) -> Any:
    """Calls one of the world's tools once, and returns its result or raises `ToolError`."""
    body = json.dumps(arguments, default=to_json_value).encode()
    name = quote(tool, safe="")
    try:
        return request("POST", f"/tools/{name}", body)
    except ToolError as error:
        # The real function would have had an effect that the world cannot simulate. Report that, so
        # that the run is not judged even if the agent ignores the error.
        if IN_STAND_IN.get() and error.code == "not_found" and tool not in tools():
            request("POST", f"/unsimulated/{name}", None)
        raise


def tools() -> dict[str, Callable[..., Any]]:
    """This run's tools by name, each with the name, docstring and signature of its schema."""
    return {tool["name"]: function_for(tool) for tool in request("GET", "/tools", None)["tools"]}


def request(method: str, path: str, body: bytes | None) -> Any:
    base = urlsplit(world_url() or "")
    if base.scheme != "http" or not base.hostname:
        raise UsageError(
            "DRYWORLD_URL is not a run's URL, so there is no world to call. "
            "Start this program with `dryworld run SCENARIO -- COMMAND`."
        )
    # Unlike urllib, this uses no proxy and follows no redirect.
    connection = http.client.HTTPConnection(base.hostname, base.port)
    try:
        connection.request(method, base.path + path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        status, text = response.status, response.read()
    except (OSError, http.client.HTTPException) as error:
        raise unavailable(f"No reply came: {error}") from error
    finally:
        connection.close()
    if status == 200:
        return json.loads(text)
    try:
        details = json.loads(text)["error"]
    except (ValueError, KeyError):
        raise unavailable(f"The server answered {status}.") from None
    kinds = {"timeout": ToolTimeout, "unavailable": ToolUnavailable}
    raise kinds.get(details["code"], ToolError)(details)


def unavailable(message: str) -> ToolError:
    return ToolUnavailable({"code": "unavailable", "message": message, "retryable": True})


def to_json_value(value: Any) -> Any:
    if isinstance(value, Decimal):
        return format(value, "f")
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    raise TypeError(f"A tool's arguments are JSON, which a {type(value).__name__} is not.")


def function_for(tool: Mapping[str, Any]) -> Callable[..., Any]:
    """A function that calls `tool`, with a signature that agent frameworks can inspect."""
    properties = tool["input_schema"].get("properties", {})
    required = tool["input_schema"].get("required", [])

    def function(**arguments: Any) -> Any:
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None or name in required
        }
        return call(tool["name"], **given)

    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if name in required else None,
            annotation=python_type(schema) if name in required else python_type(schema) | None,
        )
        for name, schema in properties.items()
        if name.isidentifier() and not keyword.iskeyword(name)
    ]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    if len(parameters) < len(properties):
        parameters.append(inspect.Parameter("_others", inspect.Parameter.VAR_KEYWORD))
    function.__name__ = function.__qualname__ = tool["name"]
    function.__doc__ = tool["description"]
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    return function


def python_type(schema: Any) -> Any:
    """The annotation for a JSON Schema, or `Any` if it has no single type apart from null."""
    named = schema.get("type") if isinstance(schema, dict) else None
    kinds = [kind for kind in (named if isinstance(named, list) else [named]) if kind != "null"]
    if kinds == ["array"]:
        return list.__class_getitem__(python_type(schema.get("items")))
    return PYTHON_TYPES.get(str(kinds[0]), Any) if len(kinds) == 1 else Any
