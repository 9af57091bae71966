"""Runs the agent's script or module, and ends the process, as the interpreter would."""

import atexit
import builtins
import gc
import io
import os
import runpy
import signal
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import NoReturn

from .sandbox import LIBC

# The interpreter's exit code when standard output cannot be flushed.
FLUSH_FAILED = 120


@dataclass(frozen=True)
class Program:
    """What follows the interpreter's own options in the agent's command."""

    # A script's path, or a module's name.
    target: str
    is_module: bool
    arguments: list[str]

    def set_up_interpreter(self) -> None:
        sys.argv[:] = ["-m" if self.is_module else self.target, *self.arguments]
        if not sys.flags.safe_path:
            script_folder = os.path.dirname(os.path.realpath(self.target))
            sys.path.insert(0, os.getcwd() if self.is_module else script_folder)

    def run(self, names: dict[str, object]) -> int:
        """Runs it with these global names. Returns the exit code, or minus a signal to end by."""
        code = 0
        try:
            self._run_as_main(names)
        except SystemExit as exit:
            if isinstance(exit.code, int):
                code = exit.code & 0xFF
            elif exit.code is not None:
                print(exit.code, file=sys.stderr)
                code = 1
        except BaseException as error:
            trace = error.__traceback__
            while trace and trace.tb_frame.f_globals is globals():
                trace = trace.tb_next
            sys.excepthook(type(error), error.with_traceback(trace), trace)
            code = -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
        with suppress(BaseException):
            vars(threading)["_shutdown"]()
        atexit._run_exitfuncs()
        return code

    def _run_as_main(self, names: dict[str, object]) -> None:
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(names, __builtins__=builtins)
        if self.is_module:
            vars(runpy)["_run_module_as_main"](self.target)
            return
        path = main.__file__ = os.path.abspath(self.target)
        loader = main.__loader__ = SourceFileLoader("__main__", path)
        exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def end_process(code: int, own_modules: list[str]) -> NoReturn:
    """Finalises what this life has made, and not the packages, which would take most of a run."""
    # The collector may close a file before the buffer in front of it.
    for made in gc.get_objects():
        if type(made) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(OSError, ValueError):
                made.flush()
    made = None
    for name in own_modules:
        sys.modules.pop(name, None)
    gc.collect()
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            if stream and not getattr(stream, "closed", False):
                stream.flush()
        except OSError:
            code = FLUSH_FAILED
    LIBC.fflush(None)
    if code < 0:
        signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)
