"""Makes the times of files agree with the agent's date.

The kernel stamps a file with the real time. So each move of the date is logged with the real time
at which it happened, and `os.stat` gives the date that held when the file was stamped. All lives of
a run share the log.
"""

import bisect
import builtins
import io
import os
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .clock import CLOCK, SECOND, real_time_ns, set_attribute
from .stand_in import replace_function

# A real time and a date, in nanoseconds.
MOVE = struct.Struct("<qq")
# The clock that stamps files. It ticks every few milliseconds.
CLOCK_REALTIME_COARSE = 5
# How often to look for its next tick, in seconds, and how many times at most.
TICK_POLL = 0.0005
MAX_TICK_POLLS = 40
# The place of each time in a `stat_result`.
TIME_FIELDS = {"st_atime": 7, "st_mtime": 8, "st_ctime": 9}

real_open = io.open
real_sleep = time.sleep


class DateLog:
    """The moves of the agent's date in this run, oldest first. It is empty until `start`."""

    def __init__(self) -> None:
        self._path = ""
        self._moves: list[tuple[int, int]] = []

    def start(self, path: str) -> None:
        self._path = path
        with suppress(FileNotFoundError), real_open(path, "rb") as file:
            self._moves = sorted(MOVE.iter_unpack(file.read()))
        CLOCK.on_move = self._add
        CLOCK.date()

    def _add(self, date: int) -> None:
        move = (real_time_ns(), date)
        self._moves.append(move)
        with suppress(OSError), real_open(self._path, "ab", buffering=0) as file:
            file.write(MOVE.pack(*move))

    def prepare_write(self) -> None:
        """Waits until a file would be stamped with a later time than the date's last move."""
        if not self._moves:
            return
        CLOCK.date()
        moved_at, _ = self._moves[-1]
        for _ in range(MAX_TICK_POLLS):
            if time.clock_gettime_ns(CLOCK_REALTIME_COARSE) >= moved_at:
                return
            real_sleep(TICK_POLL)

    def _date_at(self, stamp: int) -> int:
        """A stamp from outside the run is left as it is. The agent may have set it to a date."""
        moves_before = bisect.bisect_right(self._moves, stamp, key=lambda move: move[0])
        if moves_before == 0 or stamp > real_time_ns():
            return stamp
        _, date = self._moves[moves_before - 1]
        return min(date, CLOCK.date())

    def with_dates(self, status: os.stat_result) -> os.stat_result:
        if not self._moves or status.st_ctime_ns < self._moves[0][0]:
            return status
        parts: Any = status.__reduce__()[1]
        numbered, named = list(parts[0]), parts[1]
        for name, place in TIME_FIELDS.items():
            date = named[f"{name}_ns"] = self._date_at(named[f"{name}_ns"])
            numbered[place], named[name] = date // SECOND, date / SECOND
        return os.stat_result(numbered, named)


DATE_LOG = DateLog()


def install() -> None:
    """This must come before packages import these functions by name."""
    for name in ("stat", "lstat", "fstat"):
        replace_in_os(name, giving_dates(getattr(os, name)))
    set_attribute(os.DirEntry, "stat", giving_dates(os.DirEntry.stat))
    for name in ("open", "mkdir", "utime"):
        replace_in_os(name, writing(getattr(os, name)))

    def open_file(file: Any, mode: Any = "r", *args: Any, **keywords: Any) -> Any:
        if mode not in ("r", "rb", "rt"):
            DATE_LOG.prepare_write()
        return real_open(file, mode, *args, **keywords)

    replace_function(io, "open", open_file)
    vars(builtins)["open"] = io.open


def replace_in_os(name: str, function: Callable[..., Any]) -> None:
    """Also lists the stand-in in the sets from which `shutil` learns what a function supports."""
    real = getattr(os, name)
    replace_function(os, name, function)
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if real in supported:
            supported.add(getattr(os, name))


def giving_dates(real_stat: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
    return lambda *args, **keywords: DATE_LOG.with_dates(real_stat(*args, **keywords))


def writing(real_function: Callable[..., Any]) -> Callable[..., Any]:
    def write(*args: Any, **keywords: Any) -> Any:
        DATE_LOG.prepare_write()
        return real_function(*args, **keywords)

    return write
