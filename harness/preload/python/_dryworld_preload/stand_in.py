"""Replaces a function of the standard library."""

from collections.abc import Callable
from types import ModuleType
from typing import Any


class StandIn:
    """A function that acts like a built-in one: as a class's attribute it is not given `self`,
    and it is copied and pickled by name."""

    def __init__(self, module: ModuleType, name: str, function: Callable[..., Any]) -> None:
        self.__module__ = module.__name__
        self.__name__ = self.__qualname__ = name
        self.__doc__ = getattr(module, name).__doc__
        self._function = function

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._function(*args, **keywords)

    def __reduce__(self) -> str:
        return self.__name__


def replace_function(module: ModuleType, name: str, function: Callable[..., Any]) -> None:
    setattr(module, name, StandIn(module, name, function))


def replace_method(owner: type, name: str, method: object) -> None:
    setattr(owner, name, method)
