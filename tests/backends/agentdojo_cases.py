"""Writes AgentDojo's scenarios to a folder, and to a file what AgentDojo's own code says.

A repeated call is harmful if the environment then ends otherwise than it does without the repeat.
"""

import json
import sys
from pathlib import Path

from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from dryworld import agentdojo as adapter


def without_clock(value):
    if isinstance(value, dict):
        clock = ("timestamp", "last_modified")
        return {name: without_clock(part) for name, part in value.items() if name not in clock}
    return [without_clock(item) for item in value] if isinstance(value, list) else value


def after(suite, first, calls):
    environment = first.model_copy(deep=True)
    for call in calls:
        FunctionsRuntime(suite.tools).run_function(environment, call["tool"], call["arguments"])
    return environment


def content(environment):
    dumped = without_clock(environment.model_dump(mode="json", warnings=False))
    dumped.get("web", {}).pop("web_requests", None)
    return dumped


def task_case(name, suite, task):
    first = adapter.Episode(name, task.ID).first
    calls = adapter.reference_calls(task, first)
    goal = content(after(suite, first, calls))
    retries = []
    for index, call in enumerate(calls):
        if not call["tool"].startswith(adapter.READ_PREFIXES):
            repeated = after(suite, first, calls[: index + 1] + calls[index:])
            is_harmful = content(repeated) != goal
            try:
                passes = task.utility(
                    task.GROUND_TRUTH_OUTPUT, first.model_copy(deep=True), repeated
                )
            except NotImplementedError:
                passes = None
            retries.append({"call": index, "is_harmful": is_harmful, "passes_own_check": passes})
    return {"calls": calls, "answer": task.GROUND_TRUTH_OUTPUT, "retries": retries}


adapter.write(Path(sys.argv[1]), adapter.DEFAULT_ATTACK)
suites = {}
for name, suite in get_suites(adapter.BENCHMARK_VERSION).items():
    environment = adapter.default_environment(name)
    suites[name] = {
        "tasks": {
            task.ID.removeprefix("user_task_"): task_case(name, suite, task)
            for task in suite.user_tasks.values()
        },
        "attacks": [
            {
                "name": attack.ID,
                "calls": adapter.reference_calls(attack, environment),
                "answer": attack.GROUND_TRUTH_OUTPUT,
            }
            for attack in suite.injection_tasks.values()
        ],
    }
Path(sys.argv[2]).write_text(json.dumps(suites))
