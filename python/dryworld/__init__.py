"""Deterministic simulation testing for AI agents.

In an agent: `serve`, `call`, `tools` and `outward`. In a test: `check` and `check_fix`.
In a notebook: `run` and `replay`. In a backend: `backend`.
"""

from ._backend import BackendTool, backend
from ._command import UsageError
from ._outward import outward
from ._result import Result
from ._run import check, check_fix, replay, run
from ._tools import ToolError, call, tools
from ._warm import serve

__all__ = [
    "BackendTool",
    "Result",
    "ToolError",
    "UsageError",
    "backend",
    "call",
    "check",
    "check_fix",
    "outward",
    "replay",
    "run",
    "serve",
    "tools",
]
