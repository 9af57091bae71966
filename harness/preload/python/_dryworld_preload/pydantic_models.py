"""Preloads the schemas that pydantic builds on first use, as it does for the model SDKs' types."""

import sys
from contextlib import suppress
from typing import Any

from .stand_in import replace_method


def record_builds() -> list[tuple[str, str]]:
    """Returns a list to which the module and name of each class is added when it is built."""
    built: list[tuple[str, str]] = []
    base = getattr(sys.modules.get("pydantic.main"), "BaseModel", None)
    if base and hasattr(base, "model_rebuild"):
        real_rebuild = base.model_rebuild.__func__

        def rebuild(cls: Any, /, *, _parent_namespace_depth: int = 2, **keywords: Any) -> Any:
            built.append((cls.__module__, cls.__qualname__))
            # pydantic looks for names in its caller's frame, which is now one further up.
            depth = _parent_namespace_depth + 1 if _parent_namespace_depth > 0 else 0
            return real_rebuild(cls, _parent_namespace_depth=depth, **keywords)

        replace_method(base, "model_rebuild", classmethod(rebuild))
    return built


def build(module: str, name: str) -> None:
    """Builds the schema of that class, if its module is preloaded."""
    # If it fails, a life builds the schema itself.
    with suppress(Exception):
        vars(sys.modules[module])[name].model_rebuild(raise_errors=False, _parent_namespace_depth=0)
