"""The agent's two clocks.

The date is the run's simulated time, which calls and waits move and computing does not. The
monotonic clock, which timeouts use, is the real one plus the time that has been skipped. So a call
that takes 30 simulated seconds and is answered at once fires no timeout.
"""

import ctypes
import datetime
import gc
import mmap
import threading
import time
from collections.abc import Callable
from typing import Any

from .stand_in import replace_function

SECOND = 1_000_000_000
# Each reading of the date is this much later than the last, so no two are equal.
TICK = 1_000

real_time_ns = time.time_ns
real_monotonic_ns = time.monotonic_ns
real_perf_counter_ns = time.perf_counter_ns
real_localtime = time.localtime


class Clock:
    """Both clocks, in nanoseconds. They are the real ones until `start`."""

    def __init__(self) -> None:
        self.skipped = 0
        # The run's time in seconds, which dryworld writes before each reply.
        self._run_time: mmap.mmap | None = None
        self._last_run_time = 0
        self._date = 0
        self._this_thread = threading.local()
        # Called when either clock is read before there is a life.
        self.on_early_reading: Callable[[], None] | None = None
        # Told the new date when a call or a wait has moved it.
        self.on_move: Callable[[int], None] = lambda date: None

    @property
    def is_simulated(self) -> bool:
        return self._run_time is not None

    def start(self, path: str) -> None:
        with open(path, "rb") as file:
            self._run_time = mmap.mmap(file.fileno(), 8, access=mmap.ACCESS_READ)

    def date(self) -> int:
        """The date, without counting as a reading."""
        if self._run_time is None:
            self._note_reading()
            return real_time_ns()
        run_time = int.from_bytes(self._run_time[:8], "little")
        if run_time != self._last_run_time:
            self._last_run_time = run_time
            # Waits in real time may have put the date ahead. A call must still move it.
            self._date = max(run_time, self._date // SECOND + 1) * SECOND
            self.on_move(self._date)
        return self._date

    def _note_reading(self) -> None:
        if self.on_early_reading:
            self.on_early_reading()

    def reach(self, date: int) -> None:
        """Moves the date on to the end of a wait."""
        if date > self.date():
            self._date = date
            self.on_move(date)

    def time_ns(self) -> int:
        date = self._date = self.date() + TICK
        return date

    def time(self) -> float:
        return self.time_ns() / SECOND

    def monotonic_ns(self) -> int:
        self._note_reading()
        return real_monotonic_ns() + self.skipped

    def perf_counter_ns(self) -> int:
        self._note_reading()
        return real_perf_counter_ns() + self.skipped

    def monotonic(self) -> float:
        reading = self._this_thread.reading = self.monotonic_ns() / SECOND
        return reading

    def last_monotonic(self) -> float:
        """This thread's latest reading, from which it has worked out any deadline that it sets."""
        return getattr(self._this_thread, "reading", None) or self.monotonic()


CLOCK = Clock()


def install() -> None:
    """Makes `time` and `datetime` read CLOCK. This must come before packages import their names."""
    replace_function(time, "time", CLOCK.time)
    replace_function(time, "time_ns", CLOCK.time_ns)
    replace_function(time, "monotonic", CLOCK.monotonic)
    replace_function(time, "monotonic_ns", CLOCK.monotonic_ns)
    replace_function(time, "perf_counter", lambda: time.perf_counter_ns() / SECOND)
    replace_function(time, "perf_counter_ns", CLOCK.perf_counter_ns)
    for name in ("gmtime", "localtime", "ctime"):
        replace_function(time, name, defaulting_to_now(getattr(time, name)))
    strftime, asctime = time.strftime, time.asctime
    replace_function(time, "strftime", lambda form, at=None: strftime(form, at or time.localtime()))
    replace_function(time, "asctime", lambda at=None: asctime(at or time.localtime()))

    def now(cls: type[datetime.datetime], tz: datetime.tzinfo | None = None) -> datetime.datetime:
        return cls.fromtimestamp(CLOCK.time(), tz)

    def utcnow(cls: type[datetime.datetime]) -> datetime.datetime:
        return now(cls, datetime.UTC).replace(tzinfo=None)

    def today(cls: type[datetime.date]) -> datetime.date:
        return cls.fromtimestamp(CLOCK.time())

    set_class_method(datetime.datetime, now)
    set_class_method(datetime.datetime, utcnow)
    set_class_method(datetime.date, today)


def defaulting_to_now(convert: Callable[[float], Any]) -> Callable[..., Any]:
    return lambda seconds=None: convert(CLOCK.time() if seconds is None else seconds)


def set_class_method(built_in: type, method: Callable[..., Any]) -> None:
    set_attribute(built_in, method.__name__, classmethod(method))


def set_attribute(built_in: type, name: str, value: object) -> None:
    """Changes a built-in class in place. A subclass would fail exact checks, such as pydantic's."""
    attributes = gc.get_referents(built_in.__dict__)[0]
    attributes[name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(built_in))
