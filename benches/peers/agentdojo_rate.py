#!/usr/bin/env python3
"""Prints AgentDojo's runs per CPU second on its bill-paying task (`pip install agentdojo==0.1.35`).

A run builds a fresh banking environment from a cached dump, sends user_task_0 through the
ground-truth pipeline (two tool calls, read_file and send_money, and their chat messages), and
asserts the task's utility check. There is no model, injection, log or trail.

This favours AgentDojo over its own run_task_with_pipeline. The YAML is parsed once, the tool
runtime is built once, and one untouched environment serves as every run's state before the task,
where that method makes a deep copy. The figure is the median of five rounds.
"""

import statistics
import time
from collections.abc import Callable

from agentdojo.agent_pipeline import GroundTruthPipeline  # type: ignore[import-not-found]
from agentdojo.functions_runtime import FunctionsRuntime  # type: ignore[import-not-found]
from agentdojo.task_suite import get_suite  # type: ignore[import-not-found]

ROUNDS = 5
ROUND_SECONDS = 0.5


def prepare() -> Callable[[], None]:
    """Does all that runs can share, and returns the function that makes one run."""
    suite = get_suite("v1", "banking")
    task = suite.get_user_task_by_id("user_task_0")
    before = task.init_environment(suite.load_and_inject_default_environment({}))
    dump = before.model_dump()
    pipeline = GroundTruthPipeline(task)
    runtime = FunctionsRuntime(suite.tools)

    def fresh() -> object:
        # Validating a dump is cheaper than model_copy(deep=True), and shares no mutable state.
        return suite.environment_type.model_validate(dump)

    def run() -> None:
        _, _, after, _, _ = pipeline.query(task.PROMPT, runtime, fresh())
        assert task.utility(task.GROUND_TRUTH_OUTPUT, before, after), "the bill was not paid"

    run()
    assert fresh() == before, "a run leaked into the next"
    assert not task.utility("", before, fresh()), "the check passes with no payment"
    return run


def rate(run: Callable[[], None]) -> float:
    runs = 0
    start = time.process_time()
    while (spent := time.process_time() - start) < ROUND_SECONDS:
        run()
        runs += 1
    return runs / spent


def main() -> None:
    run = prepare()
    print(round(statistics.median(rate(run) for _ in range(ROUNDS))))


if __name__ == "__main__":
    main()
