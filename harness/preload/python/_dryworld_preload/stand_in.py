"""Replaces a function of the standard library."""

import sys
import time
from collections.abc import Callable
from types import BuiltinFunctionType, ModuleType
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


def update_imported_names() -> None:
    """Gives the stand-ins to the modules that have already imported from `time` by name.

    `queue` has, and would go on waiting after its timeout was skipped.
    """
    for module in list(sys.modules.values()):
        if hasattr(module, "__file__") and module.__package__ != __package__:
            for name, value in list(vars(module).items()):
                if isinstance(value, BuiltinFunctionType) and value.__self__ is time:
                    setattr(module, name, getattr(time, value.__name__))


def replace_method(owner: type, name: str, method: object) -> None:
    setattr(owner, name, method)
