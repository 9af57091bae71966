"""The decorator that sends a function's outward call to the world during a run."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from ._context import world_url
from ._tools import IN_STAND_IN, ToolError, call

Function = TypeVar("Function", bound=Callable[..., Any])
MISSING_TARGET = 'Say where the call goes, like @dryworld.outward("email_send").'
ARGS_AND_KWARGS = ["VAR_POSITIONAL", "VAR_KEYWORD"]


def outward(
    to: str | Callable[..., Any], /, *, raises: Callable[[ToolError], BaseException] | None = None
) -> Callable[[Function], Function]:
    """Marks the function that reaches the outside. Inside a run its body is never entered.

    `to` is the tool that gets its arguments by name, or a stand-in that is called with them.
    `raises` turns a `ToolError` into what the real function would raise, for the retries above it.
    """

    def decorate(real: Function | None = None, /, *more: Any, **named: Any) -> Function:
        if more or named or not callable(real):
            raise TypeError(MISSING_TARGET)
        if not (inspect.isfunction(real) or inspect.ismethod(real)) or is_a_wrapper(real):
            raise TypeError(
                "@dryworld.outward(...) must be the decorator nearest to `def`. A run would skip "
                "whatever is below it, such as retries, and pass without having tested them."
            )
        signature = inspect.signature(real)

        def simulate(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs)
            bound.apply_defaults()
            if isinstance(to, str):
                return call(to, **tool_arguments(bound))
            return to(*bound.args, **bound.kwargs)

        @functools.wraps(real)
        def sync_wrapper(*args: Any, **kwargs: Any) -> Any:
            if world_url() is None:
                return real(*args, **kwargs)
            with stand_in_scope(raises):
                result = simulate(*args, **kwargs)
            if inspect.iscoroutine(result):
                result.close()
                raise TypeError(f"{real.__name__} is not async, so its stand-in may not be.")
            return result

        @functools.wraps(real)
        async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
            if world_url() is None:
                return await real(*args, **kwargs)
            with stand_in_scope(raises):
                result = await asyncio.to_thread(simulate, *args, **kwargs)
                return await result if inspect.isawaitable(result) else result

        is_async = inspect.iscoroutinefunction(real)
        if inspect.iscoroutinefunction(to) and not is_async:
            raise TypeError(f"{real.__name__} is not async, so its stand-in may not be.")
        return cast(Function, async_wrapper if is_async else sync_wrapper)

    return decorate


def is_a_wrapper(function: Callable[..., Any]) -> bool:
    """Whether `function` looks like the result of another decorator.

    It does if it has `__wrapped__`, or if it takes only `*args, **kwargs` and closes over a
    callable.
    """
    kinds = [parameter.kind.name for parameter in inspect.signature(function).parameters.values()]
    captured = (
        inspect.getclosurevars(function).nonlocals.values() if kinds == ARGS_AND_KWARGS else ()
    )
    return hasattr(function, "__wrapped__") or any(map(callable, captured))


def tool_arguments(bound: inspect.BoundArguments) -> dict[str, Any]:
    """A call's arguments by name, without `self`, `cls` or optional ones that are None."""
    arguments: dict[str, Any] = {}
    for index, (name, value) in enumerate(bound.arguments.items()):
        parameter = bound.signature.parameters[name]
        is_receiver = index == 0 and name in ("self", "cls")
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= value
        elif not is_receiver and not (value is None and parameter.default is None):
            arguments[name] = value
    return arguments


@contextmanager
def stand_in_scope(raises: Callable[[ToolError], BaseException] | None) -> Iterator[None]:
    """Marks the calls inside as standing in for a real function, and applies `raises`."""
    before = IN_STAND_IN.set(True)
    try:
        yield
    except ToolError as error:
        if raises is None:
            raise
        raise raises(error) from error
    finally:
        IN_STAND_IN.reset(before)
