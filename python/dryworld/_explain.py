"""Turns a command's JSON report into text: what failed, with timelines, and what was not tested."""

import shlex
from collections.abc import Iterator, Sequence

from ._command import finish, start
from ._result import Json


def explain_report(report: Json, store: Sequence[str], folder: str) -> str:
    """The text for `report`. `store` is the command's --out flag, if it had one.

    Timelines come from `dryworld show`, which is run in `folder`.
    """

    def timeline(run: str) -> str:
        shown = finish(start(["show", run, *store], folder))
        return shown.stdout.rstrip() or f"Run {run} is not in the store."

    def paragraphs() -> Iterator[str]:
        yield from report.get("notes", [])
        for sweep in report.get("scenarios", []):
            yield (
                f"{sweep['name']}: {sweep['passed']} passed, {sweep['failed']} failed, "
                f"{sweep['not_judged']} not judged"
            )
            if sweep.get("errored"):
                yield f"The agent exited with an error in {sweep['errored']} of those runs."
            for refused in sweep.get("refused", []):
                yield f"Refused: {refused['place']}\n{refused['cure']}"
            invariants = sweep.get("invariants", {}).items()
            never = [name for name, runs in invariants if runs["held"] + runs["violated"] == 0]
            if never:
                yield f"Never exercised: {', '.join(never)}"
            for failure in sweep.get("failures", []):
                faults = ", ".join(failure["faults"]) or "no fault"
                yield f"{failure['invariant']}, first at seed {failure['seed']}, needs {faults}"
                yield timeline(failure["id"])
                by_id = shlex.join(["dryworld", "replay", failure["id"], *store])
                yield f"Replay: {failure['replay'] or by_id}"
            runs = filter(None, [sweep.get("fault_free"), *sweep.get("results", [])])
            if not_judged := next((run for run in runs if run["verdict"] == "not-judged"), None):
                yield timeline(not_judged["id"])
        # A file may have been replayed several times. Its last replay that did not pass is shown.
        replays = report.get("replays", [])
        not_passed = {replay["source"]: replay for replay in replays if replay["exit_code"]}
        for source, replay in not_passed.items():
            yield f"{source}: {replay['finding']}"
            yield timeline(replay["result"]["id"])

    return "\n\n".join(map(printable, paragraphs()))


def printable(text: str) -> str:
    """Escapes control characters, which an agent's text may hold, but keeps line breaks."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
