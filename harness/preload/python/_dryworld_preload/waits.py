"""The standard library's ways to wait, made so that they can be seen and cut short.

Each really waits, on the agent's monotonic clock. `skipping` moves that clock when dryworld says.
"""

import asyncio
import os
import queue
import select
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from .clock import CLOCK, SECOND
from .stand_in import replace_function, replace_method

# Longer timeouts, in seconds, are left to the real functions, which may refuse them.
MAX_TIMEOUT = 1e9
MAX_POLL_SECONDS = 86_400.0
# Nothing can interrupt a `join`, so one with a timeout is made in pieces of this many seconds.
JOIN_STEP = 0.005


@dataclass(frozen=True)
class Deadline:
    """The end of a wait on each of the agent's clocks."""

    monotonic: int
    date: int

    @staticmethod
    def after(seconds: float) -> "Deadline":
        length = round(seconds * SECOND)
        return Deadline(CLOCK.monotonic_ns() + length, CLOCK.date() + length)


@dataclass(eq=False)
class Wait:
    """What one thread is waiting for."""

    deadline: Deadline | None = None
    # Makes the thread look at the clock again.
    wake: Callable[[], object] = lambda: None
    # The `poll` events that would end it, by file descriptor.
    events: Mapping[int, int] = field(default_factory=dict)


# By the id of the waiting thread.
WAITS: dict[int, Wait] = {}


@contextmanager
def registered(wait: Wait) -> Iterator[None]:
    thread = threading.get_ident()
    # A signal's handler may wait in the middle of another wait.
    outer = WAITS.get(thread)
    WAITS[thread] = wait
    try:
        yield
    finally:
        if outer:
            WAITS[thread] = outer
        else:
            WAITS.pop(thread, None)


def wait_until(wait: Wait, block: Callable[[float | None], bool]) -> bool:
    """Calls `block` with the seconds that are left until it returns True. False at the deadline."""
    with registered(wait):
        while True:
            left = None
            if wait.deadline:
                left = max(wait.deadline.monotonic - CLOCK.monotonic_ns(), 0) / SECOND
            if block(left):
                return True
            if wait.deadline and left == 0:
                CLOCK.reach(wait.deadline.date)
                return False


def can_shorten(timeout: object) -> bool:
    return CLOCK.is_simulated and isinstance(timeout, int | float) and 0 < timeout < MAX_TIMEOUT


class Notification:
    """Stands in for the lock that `Condition.notify` releases."""

    def __init__(self) -> None:
        self._messages: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def release(self) -> None:
        self._messages.put(True)

    def wake(self) -> None:
        self._messages.put(False)

    def block(self, seconds: float | None) -> bool:
        try:
            return self._messages.get(timeout=seconds)
        except queue.Empty:
            return False


class WakeDescriptor:
    """An eventfd, which stays open for as long as either thread can use it."""

    def __init__(self) -> None:
        self.number = os.eventfd(0, os.EFD_CLOEXEC)

    def wake(self) -> None:
        os.eventfd_write(self.number, 1)

    def __del__(self) -> None:
        with suppress(OSError, AttributeError):
            os.close(self.number)


def poll_for(events: Mapping[int, int], seconds: float | None) -> list[int]:
    """The descriptors on which one of `events` happens within that time."""
    poll = select.poll()
    for descriptor, mask in events.items():
        poll.register(descriptor, mask)
    milliseconds = None if seconds is None else min(seconds, MAX_POLL_SECONDS) * 1000
    return [descriptor for descriptor, _ in poll.poll(milliseconds)]


def wait_for_events(events: Mapping[int, int], deadline: Deadline) -> bool:
    if poll_for(events, 0):
        return True
    waker = WakeDescriptor()

    def block(seconds: float | None) -> bool:
        ready = poll_for({**events, waker.number: select.POLLIN}, seconds)
        if waker.number in ready:
            os.eventfd_read(waker.number)
            ready.remove(waker.number)
        return bool(ready)

    return wait_until(Wait(deadline, waker.wake, events), block)


def install() -> None:
    install_for_threads()
    install_for_selectors()
    install_for_sockets()


def install_for_threads() -> None:
    real_sleep, real_wait, real_join = time.sleep, threading.Condition.wait, threading.Thread.join

    def sleep(seconds: float) -> None:
        if not can_shorten(seconds):
            return real_sleep(seconds)
        never = Notification()
        wait_until(Wait(Deadline.after(seconds), never.wake), never.block)

    def wait(self: Any, timeout: float | None = None) -> bool:
        if timeout is None:
            with registered(Wait()):
                return real_wait(self)
        if not can_shorten(timeout) or not self._is_owned():
            return real_wait(self, timeout)
        notification = Notification()
        self._waiters.append(notification)
        lock_state = self._release_save()
        try:
            return wait_until(Wait(Deadline.after(timeout), notification.wake), notification.block)
        finally:
            self._acquire_restore(lock_state)
            with suppress(ValueError):
                self._waiters.remove(notification)

    def join(self: threading.Thread, timeout: float | None = None) -> None:
        def block(seconds: float | None) -> bool:
            real_join(self, None if seconds is None else min(seconds, JOIN_STEP))
            return not self.is_alive()

        if timeout is None:
            wait_until(Wait(), block)
        elif can_shorten(timeout):
            wait_until(Wait(Deadline.after(timeout)), block)
        else:
            real_join(self, timeout)

    replace_function(time, "sleep", sleep)
    replace_method(threading.Condition, "wait", wait)
    replace_method(threading.Thread, "join", join)


class TimerTime(float):
    """The time of an asyncio timer, with the date at which it is due."""

    date: int


def install_for_selectors() -> None:
    real_call_at = asyncio.BaseEventLoop.call_at

    def call_at(self: Any, when: Any, callback: Any, *args: Any, context: Any = None) -> Any:
        # The date is fixed now, since the time that is left when the loop waits varies a little.
        if isinstance(when, float) and can_shorten(delay := when - CLOCK.last_monotonic()):
            when = TimerTime(when)
            when.date = Deadline.after(round(delay, 6)).date
        return real_call_at(self, when, callback, *args, context=context)

    replace_method(asyncio.BaseEventLoop, "call_at", call_at)
    for selector in (selectors.EpollSelector, selectors.PollSelector):
        replace_method(selector, "select", shortened_select(selector.select))


def shortened_select(real_select: Callable[..., Any]) -> Callable[..., Any]:
    def select_events(self: Any, timeout: float | None = None) -> Any:
        if timeout is None:
            with registered(Wait()):
                return real_select(self)
        if not can_shorten(timeout):
            return real_select(self, timeout)
        wait_for_events(events_of(self), next_timer_of(self) or Deadline.after(timeout))
        return real_select(self, 0)

    return select_events


def events_of(selector: selectors.BaseSelector) -> dict[int, int]:
    if isinstance(selector, selectors.EpollSelector):
        return {selector.fileno(): select.POLLIN}
    return {
        key.fd: (select.POLLIN if key.events & selectors.EVENT_READ else 0)
        | (select.POLLOUT if key.events & selectors.EVENT_WRITE else 0)
        for key in selector.get_map().values()
    }


def next_timer_of(selector: selectors.BaseSelector) -> Deadline | None:
    """The first timer of the running event loop, if `selector` is that loop's."""
    loop: Any = asyncio._get_running_loop()
    if getattr(loop, "_selector", None) is not selector or not loop._scheduled:
        return None
    when = loop._scheduled[0].when()
    return Deadline(round(when * SECOND), when.date) if isinstance(when, TimerTime) else None


def install_for_sockets() -> None:
    for name in ("recv", "recv_into", "accept"):
        replace_method(socket.socket, name, shortened_receive(getattr(socket.socket, name)))
    real_read = ssl.SSLSocket.read

    def read(self: ssl.SSLSocket, *args: Any, **keywords: Any) -> Any:
        timeout = self.gettimeout()
        if timeout is None:
            with registered(Wait()):
                return real_read(self, *args, **keywords)
        if not can_shorten(timeout):
            return real_read(self, *args, **keywords)
        deadline = Deadline.after(timeout)
        # Bytes on the socket need not be data, so only a read can tell whether to wait on.
        while True:
            self.settimeout(0)
            try:
                return real_read(self, *args, **keywords)
            except ssl.SSLWantReadError:
                event = select.POLLIN
            except ssl.SSLWantWriteError:
                event = select.POLLOUT
            finally:
                self.settimeout(timeout)
            if not wait_for_events({self.fileno(): event}, deadline):
                raise TimeoutError("The read operation timed out")

    replace_method(ssl.SSLSocket, "read", read)


def shortened_receive(real_receive: Callable[..., Any]) -> Callable[..., Any]:
    def receive(self: socket.socket, *args: Any, **keywords: Any) -> Any:
        timeout = self.gettimeout()
        if timeout is None:
            with registered(Wait()):
                return real_receive(self, *args, **keywords)
        if can_shorten(timeout) and self.fileno() >= 0:
            has_data = wait_for_events({self.fileno(): select.POLLIN}, Deadline.after(timeout))
            if not has_data:
                raise TimeoutError("timed out")
        return real_receive(self, *args, **keywords)

    return receive
