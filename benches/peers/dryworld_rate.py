"""Measures a dryworld binary's runs per CPU second, for the scripts beside this one."""

import resource
import subprocess
import tempfile
from pathlib import Path

# Past 10,000 runs, the store keeps only the head of a run that passes.
RUNS = 20_000


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_careful(binary: Path, out: str, *flags: str) -> None:
    """Runs the built-in `careful` agent on the binary's own `pay-invoice`. Every run must pass."""
    command = [str(binary.resolve()), "run", "pay-invoice", "--agent", "careful", "--jobs", "1"]
    subprocess.run([*command, *flags], cwd=out, check=True, capture_output=True)


def dryworld_rate(binary: Path, runs: int, *flags: str) -> float:
    """The rate of a whole command: its start, each trail, all invariants, and the store."""
    with tempfile.TemporaryDirectory() as out:
        start = children_cpu_seconds()
        run_careful(binary, out, "--runs", str(runs), *flags)
        return runs / (children_cpu_seconds() - start)
