"""One life of the agent: a fork that becomes its supervisor, and a fork of that which runs it."""

import gc
import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn, TypedDict

from . import dice, pydantic_models, sandbox, skipping
from .clock import CLOCK
from .file_times import DATE_LOG
from .origin import is_own_file
from .program import Program, end_process


class Request(TypedDict):
    """`ForkRequest` of harness/src/external/preload/fork_server.rs."""

    variables: list[tuple[str, str]]
    # Holds the clock's files, and takes the list of imports.
    folder: str
    seed: str
    sandbox: sandbox.Entry | None


class LateImports(TypedDict):
    """`LateImports` of the same file."""

    modules: list[str]
    variables: list[str]
    models: list[tuple[str, str]]


class ImportLog:
    """A finder that finds nothing, and notes the order in which modules are asked for."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        self.names.append(name)


@dataclass(frozen=True)
class Life:
    """All that a fork needs."""

    program: Program
    request: Request
    # dryworld's executable.
    supervisor: str
    # The supervisor's socket.
    control: int
    # The agent's standard input, output and error.
    streams: list[int]
    # Whether PYTHONHASHSEED is dryworld's, and not the user's.
    salts_hashes: bool

    def start(self) -> NoReturn:
        """Forks the agent, and turns this process into its supervisor."""
        os.setpgid(0, 0)
        sandbox.become_subreaper()
        is_ready, is_starting = os.pipe()
        agent = os.fork()
        if agent == 0:
            self._introduce_agent()
            for descriptor in (self.control, is_ready, is_starting):
                os.close(descriptor)
            self._run_agent()
        # The socket is the agent's until it closes its end of this pipe.
        os.close(is_starting)
        os.read(is_ready, 1)
        os.dup2(self.control, 0)
        for descriptor in (self.control, *self.streams):
            os.close(descriptor)
        os.execv(self.supervisor, [self.supervisor, "adopt", str(agent)])

    def _introduce_agent(self) -> None:
        """Sends the first reports of a supervisor, and enters the sandbox if there is one."""
        os.setpgid(0, 0)
        self._report({"Started": os.getpid()})
        if entry := self.request["sandbox"]:
            try:
                listener = sandbox.enter(entry)
            except OSError as error:
                self._report({"NotStarted": str(error)})
                os._exit(1)
            self._report({"Entered": listener})
            while (byte := os.read(self.control, 1)) != b"\n":
                if not byte:
                    os._exit(1)
            os.close(listener)

    def _report(self, report: object) -> None:
        os.write(self.control, json.dumps(report).encode() + b"\n")

    def _run_agent(self) -> NoReturn:
        for number, stream in enumerate(self.streams):
            os.dup2(stream, number)
            os.close(stream)
        os.environ.update(self.request["variables"])
        folder = self.request["folder"]
        if os.path.exists(f"{folder}/now"):
            CLOCK.start(f"{folder}/now")
            DATE_LOG.start(f"{folder}/dates")
            skipping.start(folder)
        dice.DICE.start(self.request["seed"])
        own_names = dice.salt_hashes(self.request["seed"]) if self.salts_hashes else {}
        models = pydantic_models.record_builds()
        environment, imports = dict(os.environ), ImportLog()
        sys.meta_path.insert(0, imports)
        gc.enable()
        agent = os.getpid()

        code = self.program.run(own_names)

        installed, own = split_by_origin(imports.names)
        changed = {name for name, _ in environment.items() ^ os.environ.items()}
        if (installed or models) and os.getpid() == agent:
            with suppress(OSError), open(f"{folder}/imports", "w") as file:
                late = LateImports(modules=installed, variables=sorted(changed), models=models)
                json.dump(late, file)
        end_process(code, ["__main__", *own])


def split_by_origin(names: list[str]) -> tuple[list[str], list[str]]:
    """Those of the modules that were imported from a file: installed ones, and the user's own."""
    installed: list[str] = []
    own: list[str] = []
    for name in dict.fromkeys(names):
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if spec and spec.has_location and spec.name == name:
            (own if is_own_file(spec.origin) else installed).append(name)
    return installed, own
