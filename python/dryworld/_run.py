"""`dryworld run` and `dryworld replay` as functions, and as checks that raise."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from ._command import Command, UsageError, Word, finish, out_flag, start, to_arguments
from ._explain import explain_report
from ._result import Json, Result, Verdict


def run(scenario: Word, /, *more: Word, command: Command | None = None, **flags: object) -> Result:
    """`dryworld run`. `command` is your agent's, and each other keyword is a flag.

    A failure does not raise. In a test, use `check`.
    """
    return run_with_arguments(
        [*(os.fspath(path) for path in (scenario, *more)), *to_arguments(flags, command)],
        os.getcwd(),
    )


def replay(
    source: Word,
    /,
    *more: Word,
    command: Command | None = None,
    recorded: bool = False,
    **flags: object,
) -> Result:
    """`dryworld replay`, of repro files, folders of them or stored runs.

    With no agent named it takes the project's. `recorded` judges the recorded calls instead.
    A failure does not raise. In a test, use `check_fix`.
    """
    words = [*(os.fspath(path) for path in (source, *more)), *to_arguments(flags, command)]
    has_agent = "--project" in words or names_an_agent(words)
    if recorded and has_agent:
        raise UsageError(
            "`recorded` judges the recorded calls, and runs no agent. Drop one of them."
        )
    return replay_with_arguments(
        words if recorded or has_agent else ["--project", *words], os.getcwd()
    )


def check(
    scenario: Word, /, *more: Word, command: Command | None = None, **flags: object
) -> Result:
    """As `run`, but raises `AssertionError` unless it passed."""
    __tracebackhide__ = True
    result = run(scenario, *more, command=command, **flags)
    result.check()
    return result


def check_fix(
    source: Word, /, *more: Word, command: Command | None = None, **flags: object
) -> Result:
    """Gives the agent saved failures, and raises `AssertionError` unless each is proved fixed."""
    __tracebackhide__ = True
    result = replay(source, *more, command=command, recorded=False, **flags)
    result.check()
    return result


def names_an_agent(words: Sequence[str]) -> bool:
    return "--" in words[:-1] or any(word.split("=")[0] in ("--agent", "--url") for word in words)


def run_with_arguments(words: Sequence[str], folder: str) -> Result:
    own = words[: words.index("--")] if "--" in words else words
    if any(word.split("=")[0] == "--export" for word in own):
        raise UsageError("--export is taken. The result has every run, in `runs` and `frame()`.")
    # The report lists only the first thousand runs.
    with tempfile.TemporaryDirectory(prefix="dryworld-") as scratch:
        export = Path(scratch, "runs.jsonl")
        ended = finish(start(["run", "--json", f"--export={export}", *words], folder))
        return result_of(ended, report_of(ended), read_export(export), words, folder)


def replay_with_arguments(words: Sequence[str], folder: str) -> Result:
    ended = finish(start(["replay", "--json", *words], folder))
    report = report_of(ended)
    rows = [
        # A run can pass and yet prove no fix, so the verdict is the replay's own.
        replay["result"]
        | {
            "scenario": replay["scenario"],
            "source": replay["source"],
            "verdict": verdict_of([replay]),
        }
        for replay in report.get("replays", [])
    ]
    return result_of(ended, report, rows, words, folder)


def result_of(
    ended: subprocess.CompletedProcess[str],
    report: Json,
    rows: list[Json],
    words: Sequence[str],
    folder: str,
) -> Result:
    def explain() -> str:
        return f"{explain_report(report, out_flag(words), folder)}\n\n{ended.stderr}".strip()

    return Result(verdict_of([report]), report, rows, explain)


def report_of(ended: subprocess.CompletedProcess[str]) -> Json:
    """The command's JSON or, if it ended without any, a report that nothing was judged."""
    if ended.returncode == 2:
        raise UsageError(ended.stderr.strip())
    try:
        report: Json = json.loads(ended.stdout)
    except ValueError:
        note = f"dryworld ended with status {ended.returncode} and no report."
        return {"version": 1, "exit_code": 3, "notes": [note]}
    # The command may have failed after it had printed a report that says it passed.
    if report["exit_code"] == 0 and ended.returncode != 0:
        report["exit_code"] = 3
    return report


def verdict_of(reports: Iterable[Json]) -> Verdict:
    """Failed if any report failed, passed if there are some and all passed, or else not judged."""
    codes = {report["exit_code"] for report in reports}
    if 1 in codes:
        return "failed"
    return "passed" if codes == {0} else "not-judged"


def read_export(export: Path) -> list[Json]:
    """The rows of an --export file, without a last line that was cut off."""
    if not export.exists():
        return []
    with export.open("rb") as lines:
        return [json.loads(line) for line in lines if line.endswith(b"\n")]
