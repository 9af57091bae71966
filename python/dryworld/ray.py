"""A sweep on a Ray cluster: `dryworld run --shard` in each task, and `dryworld merge` here."""

import os
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

try:
    import ray
except ImportError as error:
    raise ImportError("A sweep on Ray needs Ray: install `dryworld[ray]`.") from error

from ._command import Command, UsageError, Word, finish, start, to_arguments
from ._explain import explain_report
from ._result import Json, Result
from ._run import read_export, report_of, verdict_of

__all__ = ["run"]

_TRIES = 2
# These would name a file on some worker, or break the split.
_REFUSED_FLAGS = {"export", "inject", "junit", "shard", "trail"}
# A shell script that kills the shard's command and removes its folder once its input closes, which
# happens only if the worker dies. A lost shard must not go on calling a model.
_WATCHDOG = 'read _; kill "$1"; rm -rf "$2"'


@dataclass
class _Shard:
    """What a worker sends back: how its command ended, its runs, and its store's files."""

    ended: subprocess.CompletedProcess[str]
    rows: list[Json]
    store: dict[str, bytes]


def run(
    scenario: Word,
    /,
    *more: Word,
    runs: int,
    shards: int,
    out: Word,
    command: Command | None = None,
    **flags: object,
) -> Result:
    """As `dryworld.run`, in `shards` tasks on the cluster that `ray.init` has connected to.

    The runs are merged into `out`, an empty folder. A shard whose worker is lost is run again,
    once. If it is lost again, the sweep cannot pass.
    """
    store = Path(out).absolute()
    if refused := _REFUSED_FLAGS & flags.keys():
        raise UsageError(f"A sweep on Ray takes no {', '.join(sorted(refused))}. Leave it out.")
    if not 1 <= shards <= runs:
        raise UsageError(f"There can be from 1 to {runs} shards of {runs} runs, and not {shards}.")
    if store.exists() and (not store.is_dir() or any(store.iterdir())):
        raise UsageError(f"{out} is in use. Name an empty folder for the merged runs.")
    if not ray.is_initialized():
        raise UsageError("There is no cluster. Call ray.init() first: dryworld never starts one.")

    # Ray gives each task one core.
    scenarios = [os.fspath(path) for path in (scenario, *more)]
    words = [*scenarios, *to_arguments({"runs": runs, "jobs": 1} | flags, command)]
    reports, rows, lost = _gather(words, shards, store)
    folders = {number: store / "shards" / str(number) for number in sorted(reports)}
    report: Json = {"version": 1, "exit_code": 3, "merged": False, "notes": [], "scenarios": []}
    if stores := [str(folder) for folder in folders.values() if folder.exists()]:
        report |= report_of(finish(start(["merge", "--json", f"--out={store}", *stores])))
    if report["merged"]:
        shutil.rmtree(store / "shards")
    missing = [number for number in range(1, shards + 1) if number not in reports]
    report["notes"] += [f"Shard {number}/{shards} was lost twice." for number in missing]
    verdict = verdict_of([report, *reports.values(), *({"exit_code": 3} for _ in missing)])
    report |= {"exit_code": {"passed": 0, "failed": 1, "not-judged": 3}[verdict], "lost": lost}

    def explain() -> str:
        parts, explained = [explain_report(report, [], str(store.parent))], set[str]()
        for number, folder in folders.items():
            if new_findings := _findings(reports[number]) - explained:
                explained |= new_findings
                where = [f"--out={store if report['merged'] else folder}"]
                parts += [
                    f"Shard {number}/{shards}:",
                    explain_report(reports[number], where, str(store)),
                ]
        return "\n\n".join(parts)

    return Result(verdict, report, rows, explain)


def _gather(
    words: list[str], shards: int, store: Path
) -> tuple[dict[int, Json], list[Json], list[Json]]:
    """The reports of the shards that came back, their rows in order, and each loss."""
    # Ray's own retries have no limit after some kinds of loss, such as a lack of memory.
    task = ray.remote(max_retries=0)(_run_shard)
    waiting = {task.remote(words, number, shards): number for number in range(1, shards + 1)}
    reports: dict[int, Json] = {}
    rows: dict[int, list[Json]] = {}
    lost: list[Json] = []
    store.mkdir(parents=True, exist_ok=True)
    try:
        while waiting:
            [ready], _ = ray.wait(list(waiting))
            number = waiting.pop(ready)
            try:
                shard = ray.get(ready)
            except UsageError as error:
                raise UsageError(str(getattr(error, "cause", error))) from None
            except ray.exceptions.RayError as error:
                lost.append({"shard": number, "reason": str(error)})
                if sum(loss["shard"] == number for loss in lost) < _TRIES:
                    waiting[task.remote(words, number, shards)] = number
                continue
            reports[number], rows[number] = report_of(shard.ended), shard.rows
            for sweep in reports[number].get("scenarios", []):
                for failure in sweep["failures"]:
                    failure["repro"] = failure["replay"] = None  # They name paths on the worker.
            reports[number].setdefault("notes", [])
            if "scenarios" not in reports[number]:
                reports[number]["notes"].append(shard.ended.stderr)
            for name, content in shard.store.items():
                path = store / "shards" / str(number) / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
    finally:
        for unfinished in waiting:
            ray.cancel(unfinished)
    return reports, _in_order([row for number in sorted(rows) for row in rows[number]]), lost


def _run_shard(words: list[str], number: int, shards: int) -> _Shard:
    with tempfile.TemporaryDirectory(prefix="dryworld-") as scratch:
        store, export = Path(scratch, "store"), Path(scratch, "runs.jsonl")
        own = ["--json", f"--shard={number}/{shards}", f"--out={store}", f"--export={export}"]
        process = start(["run", *own, *words])
        watch = ["sh", "-c", _WATCHDOG, "sh", str(process.pid), scratch]
        with subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
            try:
                ended = finish(process)
            finally:
                watchdog.kill()
        if ended.returncode < 0:
            raise ChildProcessError(f"dryworld was ended by signal {-ended.returncode}.")
        files = (path for path in store.rglob("*") if path.is_file())
        content = {str(path.relative_to(store)): path.read_bytes() for path in files}
        return _Shard(ended, read_export(export), content)


def _in_order(rows: list[Json]) -> list[Json]:
    """Numbers the runs as one sweep does, without each shard's own fault-free run."""
    counts = Counter[str]()
    kept = [row for row in rows if row["run"] > 0]
    for row in kept:
        counts[row["scenario"]] += 1
        row["run"] = counts[row["scenario"]]
    names = list(counts)
    return sorted(kept, key=lambda row: names.index(row["scenario"]))


def _findings(report: Json) -> set[str]:
    """What a shard found, so that each thing is told once and not once for each shard."""
    found = set(report["notes"])
    for sweep in report.get("scenarios", []):
        found |= {f"{sweep['name']} {failure['invariant']}" for failure in sweep["failures"]}
        if sweep["not_judged"] or report["exit_code"] == 3:
            found.add(f"{sweep['name']} not judged")
    return found
