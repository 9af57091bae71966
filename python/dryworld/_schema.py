"""The JSON Schema of a function's arguments, from its type annotations, and the check of a call."""

import enum
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

JSON_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    dict: "object",
    list: "array",
    type(None): "null",
}


@cache
def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    return typing.get_type_hints(function)


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    annotations = annotations_of(function)
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    return {
        "type": "object",
        "properties": {p.name: schema_of_type(annotations.get(p.name)) for p in parameters},
        "required": [p.name for p in parameters if p.default is p.empty],
    }


def schema_of_type(annotation: Any) -> dict[str, Any]:
    """An annotation that JSON has no type for allows any value."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [schema_of_type(option) for option in arguments]}
    if origin is list:
        return {"type": "array", "items": schema_of_type(arguments[0])}
    if isinstance(annotation, enum.EnumType):
        return {"enum": [member.value for member in typing.cast(type[enum.Enum], annotation)]}
    if annotation is Decimal:
        return {"type": ["string", "number"]}
    if hasattr(annotation, "model_json_schema"):
        return dict(annotation.model_json_schema())
    kind = JSON_TYPES.get(origin or annotation)
    return {"type": kind} if kind else {}


def checked_arguments(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`arguments` as `function` declares them. Raises `ValueError` if one has another type."""
    annotations = annotations_of(function)
    checked = {}
    for name, value in arguments.items():
        try:
            checked[name] = converted(annotations.get(name), value)
        except (ValueError, ArithmeticError) as error:
            raise ValueError(f"`{name}`: {error}") from None
    return checked


def converted(annotation: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        for option in arguments[:-1]:
            try:
                return converted(option, value)
            except (ValueError, ArithmeticError):
                continue
        return converted(arguments[-1], value)
    if origin is list and isinstance(value, list):
        return [converted(arguments[0], item) for item in value]
    if isinstance(annotation, enum.EnumType):
        return annotation(value)
    if annotation is Decimal:
        return Decimal(str(value))
    if hasattr(annotation, "model_validate"):
        return annotation.model_validate(value)
    if origin is typing.Literal and value not in arguments:
        raise ValueError(f"expected one of {list(arguments)}")
    wanted = origin or annotation
    if wanted is int and isinstance(value, float) and value.is_integer():
        return int(value)
    is_whole_number = wanted is float and type(value) is int
    if wanted in JSON_TYPES and type(value) is not wanted and not is_whole_number:
        raise ValueError(f"expected the type {JSON_TYPES[wanted]}")
    return value
