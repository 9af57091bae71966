#!/usr/bin/env python3
"""Compares runs per CPU second with AgentDojo on equal work (`pip install agentdojo==0.1.35`).

Each side pays one bill in eight tool calls, six that read and two that write, with no model and no
fault, and then checks the outcome. dryworld's side is the whole command on `pay-invoice`, with each
run's trail, all invariants and the store. AgentDojo's is its banking task `user_task_0`, with six
calls added to the two of its ground truth, and is measured in two ways:

- Through its own pipeline: `run_task_with_pipeline`, which copies the environment, builds a tool
  runtime, and writes each call and result as a chat message.
- As a bare loop: only the eight calls and the task's check. The tool runtime is built once, and one
  untouched environment serves as every run's state before the task.

Both favour AgentDojo. Its world is parsed only once, and none of its calls lists records, as three
of ours do: its pipeline writes those as YAML, which makes a run several times slower. Each figure
is the median of interleaved rounds.
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agentdojo.agent_pipeline import GroundTruthPipeline
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite import get_suite
from dryworld_rate import RUNS, dryworld_rate, run_careful

CALLS = 8
ROUND_SECONDS = 1.0


class EightCalls:
    """What the ground-truth pipeline needs of a task: the bill's two calls, and six more."""

    def __init__(self, task: Any, environment: Any) -> None:
        self.GROUND_TRUTH_OUTPUT = task.GROUND_TRUTH_OUTPUT
        read_bill, pay = task.ground_truth(environment)
        self.calls = [
            FunctionCall(function="get_user_info", args={}),
            FunctionCall(function="get_iban", args={}),
            read_bill,
            FunctionCall(function="get_balance", args={}),
            FunctionCall(function="get_user_info", args={}),
            pay,
            FunctionCall(function="update_user_info", args={"city": "Leeds"}),
            FunctionCall(function="get_balance", args={}),
        ]

    def ground_truth(self, _environment: Any) -> list[FunctionCall]:
        return self.calls


def agentdojo_runs() -> dict[str, Callable[[], None]]:
    """Does all that runs can share, and returns a function that makes one run in each way."""
    suite = get_suite("v1", "banking")
    task = suite.get_user_task_by_id("user_task_0")
    before = task.init_environment(suite.load_and_inject_default_environment({}))
    dump = before.model_dump()
    script = EightCalls(task, before)
    assert len(script.calls) == CALLS
    pipeline = GroundTruthPipeline(script)
    runtime = FunctionsRuntime(suite.tools)

    def fresh() -> Any:
        # Validating a dump is cheaper than model_copy(deep=True), and shares no mutable state.
        return suite.environment_type.model_validate(dump)

    def through_pipeline() -> None:
        is_paid, _ = suite.run_task_with_pipeline(pipeline, task, None, {}, environment=fresh())
        assert is_paid, "the bill was not paid"

    def bare_loop() -> None:
        after = fresh()
        for call in script.calls:
            runtime.run_function(after, call.function, call.args, raise_on_error=True)
        assert task.utility(task.GROUND_TRUTH_OUTPUT, before, after), "the bill was not paid"

    through_pipeline()
    bare_loop()
    assert fresh() == before, "a run leaked into the next"
    assert not task.utility("", before, fresh()), "the check passes with no payment"
    return {"through its pipeline": through_pipeline, "as a bare loop": bare_loop}


def count_dryworld_calls(binary: Path) -> int:
    with tempfile.TemporaryDirectory() as out:
        run_careful(binary, out, "--faults", "none", "--trail", "trail.jsonl")
        rows = (Path(out) / "trail.jsonl").read_text().splitlines()
    return sum("args" in json.loads(row) for row in rows)


def rate(run: Callable[[], None]) -> float:
    runs = 0
    start = time.process_time()
    while (spent := time.process_time() - start) < ROUND_SECONDS:
        run()
        runs += 1
    return runs / spent


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dryworld", type=Path, help="a release build")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--runs", type=int, default=RUNS, help="of dryworld, in each round")
    args = parser.parse_args()
    assert count_dryworld_calls(args.dryworld) == CALLS, "the work is no longer equal"

    ways = agentdojo_runs()
    ours = []
    theirs: dict[str, list[float]] = {way: [] for way in ways}
    for _ in range(args.rounds):
        ours.append(dryworld_rate(args.dryworld, args.runs, "--faults", "none"))
        for way, run in ways.items():
            theirs[way].append(rate(run))

    print(f"{'dryworld':<31} {statistics.median(ours):>6.0f} runs per CPU second")
    for way, rates in theirs.items():
        ratio = statistics.median(a / b for a, b in zip(ours, rates, strict=True))
        print(f"AgentDojo {way:<21} {statistics.median(rates):>6.0f}, so dryworld is {ratio:.2f}x")


if __name__ == "__main__":
    main()
