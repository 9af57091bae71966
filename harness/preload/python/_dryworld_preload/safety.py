"""Watches an import for anything that a fork would lose, or that lives would wrongly share."""

import _thread
import functools
import gc
import importlib
import operator
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from .clock import CLOCK
from .dice import DICE
from .origin import HARMLESS, importing_package, is_own_file
from .stand_in import replace_function, replace_method

NETWORK_EVENTS = {"socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"}
PROCESS_EVENTS = {"subprocess.Popen", "os.system", "os.fork", "os.posix_spawn"}
# These ask the system about itself with a short-lived process.
SYSTEM_QUERIES = {"ctypes.util", "platform", "uuid"}
# What a variable of the run holds until there is a run. Nothing listens at that port.
NO_RUN_YET = "http://127.0.0.1:0/no-run-yet"


class ImportWatch:
    """Imports modules, and calls `give_up` with what one does that is not safe.

    Where it can, it does so before that happens.
    """

    def __init__(
        self,
        run_variables: list[str],
        is_left_out: Callable[[str], bool],
        give_up: Callable[[str], NoReturn],
    ) -> None:
        self._run_variables = set(run_variables)
        self._is_left_out = is_left_out
        self._give_up = give_up
        self._agent_variables: list[str] = []
        self._is_watching = False
        self._written: list[str] = []
        # The run's variables that a copy of the whole environment is about to read.
        self._being_copied: set[str] = set()
        # A copy of the environment that is kept holds a reference to this very object.
        self._marker = "".join(list(NO_RUN_YET))
        os.environ.update(dict.fromkeys(run_variables, NO_RUN_YET))
        self._watch_environment()
        self._audit_hook = functools.partial(self._on_audit_event)
        sys.addaudithook(self._audit_hook)
        DICE.on_early_draw = lambda: self._on_passing_value("draws a random value")
        CLOCK.on_early_reading = lambda: self._on_passing_value("reads the clock")
        self._watch_process_id()

    def import_module(self, name: str, agent_variables: list[str]) -> None:
        """`agent_variables` are those that the agent may set before it imports the module."""
        self._agent_variables = agent_variables
        descriptors = open_descriptors()
        references, folder = sys.getrefcount(self._marker), os.getcwd()
        self._written.clear()
        self._is_watching = True
        # If it fails, the agent meets the same error when it imports the module itself.
        with suppress(Exception, SystemExit):
            importlib.import_module(name)
        self._is_watching = False

        if has_other_threads():
            self._give_up("starts a thread")
        if sys.getrefcount(self._marker) > references or open_descriptors() - descriptors:
            gc.collect()
            if sys.getrefcount(self._marker) > references:
                self._give_up("keeps a copy of the environment")
            if open_descriptors() - descriptors:
                self._give_up("opens a file or a connection")
        if any(map(os.path.lexists, self._written)):
            self._give_up("writes a file")
        if os.getcwd() != folder:
            self._give_up("changes the working folder")
        sys.stdout.flush()
        if os.fstat(1).st_size:
            self._give_up("prints to standard output")

    def retire(self) -> None:
        """An audit hook cannot be removed, and each `id()` calls it. This makes it a cheap one."""
        CLOCK.on_early_reading = None
        hook: Any = self._audit_hook
        hook.__setstate__((operator.is_, (), {}, None))

    def _unsafe(self, reason: str) -> NoReturn:
        self._is_watching = False
        self._give_up(reason)

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_watching:
            return
        if event == "import" and self._is_left_out(arguments[0]):
            self._unsafe(f"imports `{arguments[0]}`")
        elif event == "exec" and is_own_module(arguments[0]):
            self._unsafe("imports your own code")
        elif is_write(event, arguments):
            self._note_write(arguments[0])
        elif event in NETWORK_EVENTS:
            self._unsafe("opens a connection")
        elif event in PROCESS_EVENTS and SYSTEM_QUERIES.isdisjoint(modules_on_stack()):
            self._unsafe("starts a process")

    def _note_write(self, target: Any) -> None:
        if not isinstance(target, int):
            path = os.fsdecode(target)
            if "__pycache__" not in path and path != os.devnull:
                self._written.append(path)

    def _on_passing_value(self, reason: str) -> None:
        """Called for a value that differs after a real restart, but that all forks would share."""
        if self._is_watching:
            package = importing_package()
            if package not in sys.stdlib_module_names and package not in HARMLESS:
                self._unsafe(reason)

    def _watch_process_id(self) -> None:
        real_getpid = os.getpid

        def getpid() -> int:
            self._on_passing_value("reads the process id")
            return real_getpid()

        replace_function(os, "getpid", getpid)

    def _watch_environment(self) -> None:
        environment = type(os.environ)
        real_get, real_names = environment.__getitem__, environment.__iter__

        def get(variables: Any, key: Any) -> Any:
            if self._is_watching and isinstance(key, str | bytes):
                name = os.fsdecode(key)
                if name in self._being_copied and variables is os.environ:
                    self._being_copied.remove(name)
                    return self._marker
                if name in self._run_variables or name in self._agent_variables:
                    self._unsafe(f"reads {name}")
            return real_get(variables, key)

        def names(variables: Any) -> Iterator[Any]:
            if self._is_watching:
                if self._agent_variables:
                    self._unsafe("reads the environment, which the agent changes,")
                self._being_copied = set(self._run_variables)
            return real_names(variables)

        replace_method(environment, "__getitem__", get)
        replace_method(environment, "__iter__", names)


def is_write(event: str, arguments: tuple[Any, ...]) -> bool:
    if event == "open":
        return bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
    return event == "os.mkdir" and not os.path.exists(arguments[0])


def is_own_module(code: Any) -> bool:
    path = getattr(code, "co_filename", "")
    return os.path.isfile(path) and is_own_file(path)


def modules_on_stack() -> list[str]:
    """The modules whose code is running, innermost first."""
    frame, modules = sys._getframe().f_back, []
    while frame:
        modules.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    return modules


def open_descriptors() -> set[int]:
    """The open file descriptors, less devices such as /dev/null, which lives can share."""
    descriptors = set()
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if not stat.S_ISCHR(os.fstat(descriptor).st_mode):
                descriptors.add(descriptor)
    return descriptors


def has_other_threads() -> bool:
    if _thread._count():
        return True
    if len(os.listdir("/proc/self/task")) == 1:
        return False
    # A native library that is ready for forks, as numpy's OpenBLAS is, ends its threads at one.
    child = os.fork()
    if child == 0:
        os._exit(0)
    os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) > 1
