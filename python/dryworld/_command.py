"""Finds the dryworld command, builds its arguments, and runs it."""

import functools
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

Word = str | os.PathLike[str]
Command = str | Sequence[Word]

# These take their values as one word with commas. Every other flag is repeated.
COMMA_FLAGS = {"faults", "forms"}


class UsageError(Exception):
    """Bad usage or a bad input file, for which the command exits 2."""


@functools.cache
def executable() -> str:
    """The binary that came in this package's wheel or, in a source tree, the one on the PATH."""
    from importlib import metadata  # It is slow to import, and agents never need it.

    for wheel in metadata.distributions(name="dryworld"):
        for file in wheel.files or []:
            if file.name == "dryworld" and os.path.isfile(path := str(file.locate())):
                return os.path.abspath(path)
    if found := shutil.which("dryworld"):
        return os.path.abspath(found)
    raise UsageError("The dryworld command is missing. Install the wheel, or put it on the PATH.")


def start(words: Sequence[str], folder: str | None = None) -> subprocess.Popen[str]:
    """Starts dryworld with these arguments in `folder`, with its output captured."""
    # So that `python` in an agent's command is this one, even if its venv was never activated.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", os.defpath)])
    return subprocess.Popen(
        [executable(), *words],
        cwd=folder,
        env=os.environ | {"PATH": path, "NO_COLOR": "1", "CLICOLOR_FORCE": "0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    )


def finish(process: subprocess.Popen[str]) -> subprocess.CompletedProcess[str]:
    """Waits for the command. If the wait is interrupted, the command is ended too."""
    try:
        stdout, stderr = process.communicate()
    except BaseException:
        process.terminate()  # Unlike a kill, this lets it end the agent and keep the finished runs.
        process.communicate()
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def to_arguments(flags: Mapping[str, object], command: Command | None) -> list[str]:
    """The command-line arguments for keyword `flags`, and then the agent's `command` after `--`."""
    words = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, list | tuple):
            values = [",".join(map(str, value))] if name in COMMA_FLAGS else value
            words += [f"{flag}={each}" for each in values]
        elif value is not None and value is not False:
            words.append(f"{flag}={value}")
    if command is not None:
        program = shlex.split(command) if isinstance(command, str) else command
        if not program:
            raise UsageError("The command is empty. Name your agent's program.")
        words += ["--", *(os.fspath(word) for word in program)]
    return words


def out_flag(words: Sequence[str]) -> list[str]:
    """The --out among `words`, to give to a command that reads the same store."""
    own = list(words[: words.index("--")] if "--" in words else words)
    for index, word in enumerate(own):
        if word == "--out" or word.startswith("--out="):
            return own[index : index + (2 if word == "--out" else 1)]
    return []
