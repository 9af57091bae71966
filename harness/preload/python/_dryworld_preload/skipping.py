"""A hidden thread that tells dryworld what the agent waits for, and skips the time that it grants.

The messages are those of harness/src/external/preload/clock.rs.
"""

import _socket
import _thread
import fcntl
import ipaddress
import json
import os
import signal
import socket
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from .clock import CLOCK
from .stand_in import replace_method
from .waits import WAITS, Wait, poll_for

MILLISECOND = 1_000_000
# The ioctl for the number of bytes that a TCP socket has yet to send.
SIOCOUTQNSD = 0x894B
# The module and function of each wait without a timeout that is made in C, and so not registered.
UNTIMED_WAITS = {("concurrent.futures.thread", "_worker"), ("threading", "_shutdown")}


class Contacts:
    """What this life has connected to, or tried to.

    A server may be at work for the agent after the connection has closed, as when it polls a job.
    """

    def __init__(self) -> None:
        # The hosts and ports of TCP servers. dryworld knows which of them are its own.
        self.peers: set[tuple[str, int]] = set()
        # Whether it has connected to something that has no such address, such as a Unix socket.
        self.has_others = False
        self.listening_ports: set[int] = set()

    def add(self, connection: socket.socket, address: Any) -> None:
        with suppress(OSError):
            address = connection.getpeername()
        try:
            if connection.family == socket.AF_UNIX:
                self.has_others |= not is_own_unix_peer(connection)
                return
            host, port = ipaddress.ip_address(address[0]), address[1]
            is_local = host.is_loopback or str(host) == connection.getsockname()[0]
        except (OSError, ValueError, TypeError, LookupError):
            self.has_others = True
            return
        if connection.type != socket.SOCK_STREAM:
            self.has_others = True
        elif not (is_local and port in self.listening_ports):
            self.peers.add((str(host), port))


CONTACTS = Contacts()


def install() -> None:
    real_listen = socket.socket.listen

    def listen(self: socket.socket, *args: Any) -> None:
        real_listen(self, *args)
        if self.family in (socket.AF_INET, socket.AF_INET6):
            CONTACTS.listening_ports.add(self.getsockname()[1])

    replace_method(socket.socket, "listen", listen)
    for name in ("connect", "connect_ex"):
        replace_method(socket.socket, name, remembering_peer(getattr(socket.socket, name)))


def remembering_peer(real_connect: Callable[..., Any]) -> Callable[..., Any]:
    def connect(self: socket.socket, address: Any) -> Any:
        try:
            return real_connect(self, address)
        finally:
            CONTACTS.add(self, address)

    return connect


def start(folder: str) -> None:
    questions = os.open(f"{folder}/questions", os.O_RDWR)
    answers = os.open(f"{folder}/answers", os.O_RDWR)
    # `threading` does not list a thread that is started in this way.
    _thread.start_new_thread(answer_questions, (questions, answers))


def answer_questions(questions: int, answers: int) -> None:
    def answer(message: object) -> None:
        os.write(answers, json.dumps(message).encode() + b"\n")

    # Signals are for the agent's own threads, whose waits they must interrupt.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    reported: list[Wait] | None = None
    # The agent may close every descriptor. Its waits then take real time.
    with suppress(OSError), open(questions, "rb") as lines:
        for question in map(json.loads, lines):
            waits = all_waits()
            if question == "state":
                reported = waits
                answer(describe(waits))
            elif waits is None or waits != reported:
                answer("busy")
            else:
                # dryworld must have the answer before any call that follows from the skip.
                answer("skipped")
                CLOCK.skipped += question["skip"]["milliseconds"] * MILLISECOND
                for wait in waits:
                    wait.wake()


def all_waits() -> list[Wait] | None:
    """What the agent's threads wait for. None if one works, or waits in a way that is not known."""
    if signal.getitimer(signal.ITIMER_REAL)[0]:
        return None
    waits = []
    for thread, frame in sys._current_frames().items():
        place = (frame.f_globals.get("__name__"), frame.f_code.co_name)
        if wait := WAITS.get(thread):
            waits.append(wait)
        elif thread != _thread.get_ident() and place not in UNTIMED_WAITS:
            return None
    return None if any(poll_for(wait.events, 0) for wait in waits) else waits


def describe(waits: list[Wait] | None) -> object:
    peers = None if waits is None else outside_peers()
    if waits is None or peers is None:
        return "busy"
    timer = None
    if deadlines := [wait.deadline for wait in waits if wait.deadline]:
        first = min(deadlines, key=lambda deadline: deadline.monotonic)
        left = max(first.monotonic - CLOCK.monotonic_ns(), 0)
        timer = {"milliseconds": -(-left // MILLISECOND), "date": first.date // MILLISECOND}
    return {"waiting": {"timer": timer, "peers": peers}}


def outside_peers() -> list[dict[str, Any]] | None:
    """The other ends of the TCP connections that leave this process, or have done so.

    None if a connection is being made, has bytes to send, or has left it in another protocol.
    """
    if CONTACTS.has_others:
        return None
    own, peers = set(), set()
    for connection in open_sockets():
        is_ip = connection.family in (socket.AF_INET, socket.AF_INET6)
        is_stream = connection.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_STREAM
        if is_ip:
            own.add(connection.getsockname()[:2])
        try:
            peer = connection.getpeername()
        except OSError:
            if is_ip and is_stream and is_connecting(connection):
                return None
            continue
        if is_ip and is_stream and not any(fcntl.ioctl(connection, SIOCOUTQNSD, bytes(4))):
            peers.add(peer[:2])
        elif connection.family != socket.AF_UNIX or not is_own_unix_peer(connection):
            return None
    return [{"host": host, "port": port} for host, port in (peers - own) | CONTACTS.peers]


def is_connecting(connection: _socket.socket) -> bool:
    syn_sent = 2
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] == syn_sent


def is_own_unix_peer(connection: _socket.socket) -> bool:
    return connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED) == os.getpid()


def open_sockets() -> Iterator[_socket.socket]:
    """Every socket of this process, including those of native code."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        try:
            if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                continue
            # With this type, the constructor leaves the descriptor's flags alone.
            connection = _socket.socket(-1, socket.SOCK_NONBLOCK, 0, descriptor)
        except OSError:
            continue
        try:
            yield connection
        finally:
            connection.detach()
