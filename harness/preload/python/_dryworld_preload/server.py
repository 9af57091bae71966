"""The fork server: imports installed packages, and forks whenever dryworld asks for a life.

Its standard input is a socket. A request is a length of four bytes, with any file descriptors, and
then that much JSON. A reply is a line of JSON. It ends when the socket closes.
"""

import gc
import json
import os
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, NoReturn

from . import certificates, clock, dice, file_times, origin, pydantic_models, skipping, waits
from .life import LateImports, Life, Request
from .program import Program
from .safety import ImportWatch, modules_on_stack
from .scan import ImportScan, find_module
from .stand_in import update_imported_names

# An import cannot be undone, so the server starts again without a package that is not safe. After
# this many times, it keeps to the modules that it has already found safe.
MAX_RESTARTS = 3
# Names the file descriptor through which the plan outlives a restart.
PLAN_VARIABLE = "DRYWORLD_PRELOAD_PLAN"


@dataclass
class Plan:
    """What to preload."""

    # Each module in order, with the variables that the agent may have set before importing it.
    modules: dict[str, list[str]] = field(default_factory=dict)
    # Top-level packages that are not safe. dryworld's own reads the run's URL on import.
    left_out: list[str] = field(default_factory=lambda: ["dryworld"])
    restarts: int = 0


class Server:
    """The process that holds the imported packages. It never runs the user's own code."""

    def __init__(self, settings: dict[str, Any], program: Program) -> None:
        self._settings = settings
        self._program = program
        self._first_folder = os.getcwd()
        self._first_environment = dict(os.environ)
        self._first_streams = [os.dup(number) for number in range(3)]
        self._socket = socket.socket(fileno=self._first_streams[0])
        self._plan = Plan()
        # The module that is being imported.
        self._current = ""
        # No import may read dryworld's requests, or block on a full pipe.
        for number in range(3):
            in_memory = os.memfd_create("stream")
            os.dup2(in_memory, number)
            os.close(in_memory)
        if settings["sets_hash_seed"]:
            del os.environ["PYTHONHASHSEED"]
        self._watch = ImportWatch(settings["run_variables"], self._is_left_out, self._restart)

    def preload(self) -> None:
        if saved := os.environ.pop(PLAN_VARIABLE, None):
            with open(int(saved)) as file:
                self._plan = Plan(**json.load(file))
        else:
            found = first_imports(self._program, self._plan.left_out)
            self._plan.modules = {name: [] for name in found}
        self._import(list(self._plan.modules))
        self._become_ready()

    def serve(self) -> None:
        while True:
            length, descriptors, _, _ = socket.recv_fds(self._socket, 4, 4)
            if not length:
                return
            body = self._socket.recv(int.from_bytes(length, "little"), socket.MSG_WAITALL)
            request = json.loads(body)
            if "fork" in request:
                self._fork(request["fork"], descriptors)
            else:
                self._learn(request["learn"])

    def _learn(self, late: LateImports) -> None:
        may_grow = self._plan.restarts < MAX_RESTARTS
        new = [name for name in late["modules"] if may_grow and name not in self._plan.modules]
        self._plan.modules.update(dict.fromkeys(new, late["variables"]))
        self._import(new)
        for module, name in late["models"]:
            pydantic_models.build(module, name)
        self._become_ready()

    def _reply(self, message: object) -> None:
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _is_left_out(self, module: str) -> bool:
        return module.partition(".")[0] in self._plan.left_out

    def _import(self, modules: list[str]) -> None:
        for name in modules:
            if name not in sys.modules and not self._is_left_out(name):
                self._current = name
                self._watch.import_module(name, self._plan.modules[name])

    def _become_ready(self) -> None:
        # The collector would otherwise write to every object, and each fork would copy them all.
        gc.freeze()
        self._reply("ready")

    def _restart(self, reason: str) -> NoReturn:
        """Starts afresh without the package that is being imported, and those that it is in."""
        package = self._current.partition(".")[0]
        plan = self._plan
        plan.restarts += 1
        plan.left_out.append(package)
        for module in modules_on_stack():
            inner = module.partition(".")[0]
            if inner not in sys.stdlib_module_names and inner not in (__package__, "__main__"):
                plan.left_out.append(inner)
        what = "it starts"
        if plan.restarts >= MAX_RESTARTS:
            names = list(plan.modules)
            plan.modules = {key: plan.modules[key] for key in names[: names.index(self._current)]}
            what = "it and all later imports start"
        note = f"`{package}` {reason} when it is imported, so {what} cold in each run."
        self._reply({"note": f"{note} It is not safe to fork."})

        saved = os.memfd_create("plan", 0)
        os.write(saved, json.dumps(asdict(plan)).encode())
        os.lseek(saved, 0, os.SEEK_SET)
        for number, stream in enumerate(self._first_streams):
            os.dup2(stream, number)
        # Native code may have opened some that an `exec` would not close.
        os.closerange(3, saved)
        os.closerange(saved + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        os.chdir(self._first_folder)
        environment = self._first_environment | {PLAN_VARIABLE: str(saved)}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)

    def _fork(self, request: Request, descriptors: list[int]) -> None:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        sys.stderr.flush()
        supervisor = os.fork()
        if supervisor == 0:
            try:
                self._watch.retire()
                self._socket.detach()
                for stream in self._first_streams:
                    os.close(stream)
                Life(
                    self._program,
                    request,
                    supervisor=self._settings["supervisor"],
                    control=descriptors[0],
                    streams=descriptors[1:],
                    salts_hashes=self._settings["sets_hash_seed"],
                ).start()
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        for descriptor in descriptors:
            os.close(descriptor)
        self._reply({"forked": supervisor})


def first_imports(program: Program, left_out: list[str]) -> list[str]:
    scan = ImportScan(left_out)
    if program.is_module:
        scan.add_module(program.target)
        scan.add_module(f"{program.target}.__main__")
    else:
        scan.add_file(program.target)
    return scan.installed


def claim_own_package(module: str) -> None:
    """The package that `python -m` runs is the user's own, wherever it is installed."""
    spec = find_module(module.partition(".")[0])
    if spec and spec.submodule_search_locations:
        for folder in spec.submodule_search_locations:
            origin.own_folders.append(os.path.join(os.path.realpath(folder), ""))
    elif spec and spec.origin:
        origin.own_folders.append(os.path.realpath(spec.origin))


def main() -> None:
    # Imports make little garbage, and looking for it is a good part of their time.
    gc.disable()
    settings = json.loads(sys.argv[1])
    program = Program(sys.argv[2], settings["is_module"], sys.argv[3:])
    program.set_up_interpreter()
    if program.is_module:
        claim_own_package(program.target)
    clock.install()
    waits.install()
    skipping.install()
    file_times.install()
    dice.install()
    certificates.install()
    update_imported_names()
    server = Server(settings, program)
    server.preload()
    server.serve()
    # The packages' exit handlers are for the lives.
    os._exit(0)
