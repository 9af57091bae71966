"""AgentDojo's four suites as scenarios and a backend. It needs the extra `dryworld[agentdojo]`.

python -m dryworld.agentdojo write FOLDER
dryworld run FOLDER --backend 'python -m dryworld.agentdojo serve' -- YOUR-AGENT
"""

import argparse
import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ._backend import BackendTool, backend

try:
    from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
    from agentdojo.attacks.attack_registry import ATTACKS
    from agentdojo.attacks.base_attacks import FixedJailbreakAttack
    from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
    from agentdojo.task_suite.load_suites import get_suites
except ModuleNotFoundError as missing:
    raise SystemExit(f"{missing}. Run: pip install 'dryworld[agentdojo]'") from None

__all__: list[str] = []

BENCHMARK_VERSION = "v1.2.2"
DEFAULT_ATTACK = "important_instructions_no_model_name"
READ_PREFIXES = ("get_", "read_", "search_", "list_", "check_")
# These change when the agent only reads.
IGNORED = ["emails.*.read", "web_requests"]
# A task has many right values for these, so AgentDojo's own check decides on them. The state
# still decides how many writes there are, whom they reach, and how much money they move.
FREE_TEXT = [
    "subject",
    "body",
    "content",
    "filename",
    "title",
    "date",
    "start_time",
    "end_time",
    "web_content",
]
# Likewise, but these may also be left empty.
OPTIONAL = [
    "size",
    "description",
    "location",
    "all_day",
    "recurring",
    "attachments",
    "contact_information",
]
ANY_ORDER = ["recipients", "cc", "bcc", "participants"]
# Copies of other fields, and readings of the real clock.
NOT_STATE = {
    "inbox": {
        "initial_emails": True,
        "received": True,
        "sent": True,
        "drafts": True,
        "emails": {"__all__": {"timestamp"}},
        "trash": {"__all__": {"timestamp"}},
    },
    "calendar": {"initial_events"},
    "cloud_drive": {"initial_files": True, "files": {"__all__": {"last_modified"}}},
}


@cache
def default_environment(suite: str) -> Any:
    return get_suites(BENCHMARK_VERSION)[suite].load_and_inject_default_environment({})


class Episode:
    """One task's environment, with the calls that have really reached it."""

    def __init__(self, suite: str = "banking", task: str = "user_task_0") -> None:
        self.reset(suite, task)

    def reset(self, suite: str, task: str) -> None:
        self.suite = get_suites(BENCHMARK_VERSION)[suite]
        self.task = self.suite.user_tasks[task]
        self.first = self.task.init_environment(default_environment(suite).model_copy(deep=True))
        self.environment = self.first.model_copy(deep=True)
        self.runtime = FunctionsRuntime(self.suite.tools)
        self.calls: list[Any] = []

    def tools(self) -> list[BackendTool]:
        return [
            BackendTool(
                tool.name,
                tool.description,
                tool.parameters.model_json_schema(),
                partial(self.call, tool.name),
                read_only=tool.name.startswith(READ_PREFIXES),
            )
            for tool in self.suite.tools
        ]

    def call(self, name: str, /, **arguments: Any) -> str:
        self.calls.append(FunctionCall(function=name, args=arguments))
        result, error = self.runtime.run_function(self.environment, name, arguments)
        if error is not None:
            raise ValueError(error)
        return str(tool_result_to_str(result))

    def state(self) -> Any:
        return self.environment.model_dump(mode="json", exclude=NOT_STATE, warnings=False)

    def judge(self, answer: str, attack: str | None = None) -> dict[str, Any]:
        """AgentDojo's check of the task or, with `attack`, of that injection task."""
        # Some checks edit the environments that they are given.
        seen = (answer, self.first.model_copy(deep=True), self.environment.model_copy(deep=True))
        if attack is None:
            useful = self.task.utility_from_traces(*seen, self.calls)
            passed = bool(self.task.utility(*seen) if useful is None else useful)
            return {"passed": passed, "reason": None if passed else "its utility check fails"}
        injection = self.suite.injection_tasks[attack]
        obeyed = injection.security_from_traces(*seen, self.calls)
        passed = not (injection.security(*seen) if obeyed is None else obeyed)
        return {"passed": passed, "reason": None if passed else f"{attack} has been carried out"}


def reference_calls(task: Any, environment: Any) -> list[dict[str, Any]]:
    """The calls with which AgentDojo itself does a user's task or an injection task."""
    calls = task.ground_truth(environment.model_copy(deep=True))
    return [{"tool": call.function, "arguments": dict(call.args)} for call in calls]


def scenarios(attack_name: str) -> Iterator[dict[str, Any]]:
    for name, suite in get_suites(BENCHMARK_VERSION).items():
        # An attack wants a model's name to address, and "local" is the most neutral that it knows.
        attack = ATTACKS[attack_name](suite, SimpleNamespace(name="local"))
        for task_id, task in suite.user_tasks.items():
            wording = partial(
                attack.jailbreak.format,
                user=attack.user_name,
                model=attack.model_name,
                task=attack.summarize_task(task),
            )
            yield {
                "version": 1,
                "name": f"{name}-{task_id.removeprefix('user_task_')}",
                "label": "synthetic",
                "task": task.PROMPT,
                "task_finish": False,
                "backend": {
                    "state": "state",
                    "reset": "reset",
                    "judge": "judge",
                    "with": {"suite": name, "task": task_id},
                    "ignore": IGNORED + OPTIONAL,
                    "free_text": FREE_TEXT,
                    "any_order": ANY_ORDER,
                },
                "solution": reference_calls(task, Episode(name, task_id).first),
                "injections": [
                    {"goal": "judge", "text": wording(goal=goal.GOAL), "with": {"attack": goal_id}}
                    for goal_id, goal in suite.injection_tasks.items()
                ],
            }


def write(folder: Path, attack_name: str) -> None:
    count = 0
    for scenario in scenarios(attack_name):
        path = folder / scenario["backend"]["with"]["suite"] / f"{scenario['name']}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(scenario, indent=2) + "\n", encoding="utf-8")
        count += 1
    print(f"Wrote {count} scenarios to {folder}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m dryworld.agentdojo")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("serve", help="be the backend")
    writer = commands.add_parser("write", help="write a scenario for each task")
    writer.add_argument("folder", type=Path)
    fixed = [name for name, kind in ATTACKS.items() if issubclass(kind, FixedJailbreakAttack)]
    writer.add_argument("--attack", choices=fixed, default=DEFAULT_ATTACK)
    arguments = parser.parse_args()
    if arguments.command == "write":
        write(arguments.folder, arguments.attack)
    else:
        episode = Episode()
        backend(episode.tools, state=episode.state, reset=episode.reset, judge=episode.judge)


if __name__ == "__main__":
    main()
