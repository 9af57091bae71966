"""Moves a fork into its run's sandbox, as `spawn_in` of the isolation crate does for a program.

That crate supplies every number and the filter itself.
"""

import ctypes
import os
import struct
from typing import TypedDict

PR_SET_CHILD_SUBREAPER = 36
PR_CAPBSET_DROP = 24
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_SET_MODE_FILTER = 1
CAPABILITY_VERSION_3 = 0x20080522
FILTER_INSTRUCTION_BYTES = 8

LIBC = ctypes.CDLL(None, use_errno=True)


class Entry(TypedDict):
    """`ForkEntry` of the isolation crate."""

    holder: int
    namespaces: int
    kept_capabilities: int
    seccomp_call: int
    filter_flags: list[int]
    filter: list[int]


def checked(result: int, step: str) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{step}: {os.strerror(ctypes.get_errno())}")
    return result


def prctl(option: int, value: int) -> int:
    return int(LIBC.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def become_subreaper() -> None:
    checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "becoming a subreaper")


def enter(entry: Entry) -> int:
    """Returns the descriptor at which this process's paused system calls arrive."""
    folder = os.getcwd()
    holder = os.pidfd_open(entry["holder"])
    checked(LIBC.setns(holder, entry["namespaces"]), "entering the sandbox")
    os.close(holder)
    os.chdir(folder)
    drop_capabilities(entry["kept_capabilities"])
    checked(prctl(PR_SET_NO_NEW_PRIVS, 1), "giving up new privileges")
    return install_filter(entry)


def drop_capabilities(kept: int) -> None:
    with open("/proc/sys/kernel/cap_last_cap") as file:
        last = int(file.read())
    for number in range(last + 1):
        if not kept >> number & 1:
            checked(prctl(PR_CAPBSET_DROP, number), "dropping capabilities")
    # As after an `exec`, only root has any. With none inheritable, none stays ambient.
    held = kept if os.geteuid() == 0 else 0
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION_3, 0))
    checked(LIBC.capset(header, struct.pack("6I", held, held, 0, 0, 0, 0)), "dropping capabilities")


def install_filter(entry: Entry) -> int:
    instructions = ctypes.create_string_buffer(bytes(entry["filter"]))
    count = len(entry["filter"]) // FILTER_INSTRUCTION_BYTES
    program = struct.pack("HP", count, ctypes.addressof(instructions))
    descriptor = -1
    for flags in entry["filter_flags"]:
        numbers = map(ctypes.c_long, (entry["seccomp_call"], SECCOMP_SET_MODE_FILTER, flags))
        descriptor = LIBC.syscall(*numbers, program)
        if descriptor >= 0:
            break
    return checked(descriptor, "installing a seccomp filter")
