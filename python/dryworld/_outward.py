"""The decorator that sends a function's outward call to the world during a run."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from ._place import world_url
from ._tools import STANDING_IN, ToolError, call

Function = TypeVar("Function", bound=Callable[..., Any])
BARE = 'Say where the call goes, like @dryworld.outward("email_send").'
ANYTHING = ["VAR_POSITIONAL", "VAR_KEYWORD"]


def outward(
    to: str | Callable[..., Any], /, *, raises: Callable[[ToolError], BaseException] | None = None
) -> Callable[[Function], Function]:
    """Marks the function that reaches the outside. Inside a run its body is never entered.

    `to` is the tool that gets its arguments by name, or a stand-in that is called with them.
    `raises` turns a `ToolError` into what the real function would raise, for the retries above it.
    """

    def decorate(real: Function | None = None, /, *more: Any, **named: Any) -> Function:
        if more or named or not callable(real):
            raise TypeError(BARE)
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
                return call(to, **by_name(bound))
            return to(*bound.args, **bound.kwargs)

        @functools.wraps(real)
        def blocking(*args: Any, **kwargs: Any) -> Any:
            if world_url() is None:
                return real(*args, **kwargs)
            with standing_in(raises):
                result = simulate(*args, **kwargs)
            if inspect.iscoroutine(result):
                result.close()
                raise TypeError(f"{real.__name__} is not async, so its stand-in may not be.")
            return result

        @functools.wraps(real)
        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            if world_url() is None:
                return await real(*args, **kwargs)
            with standing_in(raises):
                result = await asyncio.to_thread(simulate, *args, **kwargs)
                return await result if inspect.isawaitable(result) else result

        is_async = inspect.iscoroutinefunction(real)
        if inspect.iscoroutinefunction(to) and not is_async:
            raise TypeError(f"{real.__name__} is not async, so its stand-in may not be.")
        return cast(Function, awaiting if is_async else blocking)

    return decorate


def is_a_wrapper(function: Callable[..., Any]) -> bool:
    """Whether it says that it wraps another, or takes anything and holds another."""
    kinds = [parameter.kind.name for parameter in inspect.signature(function).parameters.values()]
    held = inspect.getclosurevars(function).nonlocals.values() if kinds == ANYTHING else ()
    return hasattr(function, "__wrapped__") or any(map(callable, held))


def by_name(bound: inspect.BoundArguments) -> dict[str, Any]:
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
def standing_in(raises: Callable[[ToolError], BaseException] | None) -> Iterator[None]:
    before = STANDING_IN.set(True)
    try:
        yield
    except ToolError as error:
        if raises is None:
            raise
        raise raises(error) from error
    finally:
        STANDING_IN.reset(before)
