"""A domain of tau2-bench as scenarios and a backend. Install tau2 from its repository first.

python tau2_backend.py retail write scenarios
dryworld run scenarios --backend 'python tau2_backend.py retail serve' \
  --user-model MODEL --user-url URL -- YOUR-AGENT
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import dryworld
from tau2.data_model.message import AssistantMessage, ToolCall
from tau2.evaluator.evaluator_communicate import CommunicateEvaluator
from tau2.evaluator.evaluator_env import EnvironmentEvaluator
from tau2.registry import registry


class Domain:
    """One task's environment, with the calls that have really reached it."""

    def __init__(self, name: str) -> None:
        self.new_environment = registry.get_env_constructor(name)
        self.tasks = {task.id: task for task in registry.get_tasks_loader(name)()}
        self.reset(next(iter(self.tasks)))

    def reset(self, task: str) -> None:
        self.task = self.tasks[task]
        self.environment = self.new_environment()
        start = self.task.initial_state
        self.trajectory = list(start.message_history or []) if start else []
        if start:
            self.environment.set_state(
                start.initialization_data, start.initialization_actions, self.trajectory
            )

    def tools(self) -> list[dryworld.BackendTool]:
        listed = [tool.openai_schema["function"] for tool in self.environment.get_tools()]
        return [
            dryworld.BackendTool(
                tool["name"],
                tool["description"],
                tool["parameters"],
                partial(self.call, tool["name"]),
                read_only=not self.environment.tools.tool_mutates_state(tool["name"]),
            )
            for tool in listed
        ]

    def call(self, name: str, /, **arguments: Any) -> Any:
        call = ToolCall(id=str(len(self.trajectory)), name=name, arguments=arguments)
        response = self.environment.get_response(call)
        # The evaluator makes each call again, and raises if the response differs. So it must get
        # what the environment answered, and not the timeout that the agent may have seen.
        self.trajectory += [AssistantMessage(role="assistant", tool_calls=[call]), response]
        if response.error:
            raise ValueError(response.content)
        return response.content

    def state(self) -> Any:
        return self.environment.tools.db.model_dump(mode="json")

    def judge(self, answer: str) -> dict[str, Any]:
        trajectory = [*self.trajectory, AssistantMessage(role="assistant", content=answer)]
        state = EnvironmentEvaluator.calculate_reward(self.new_environment, self.task, trajectory)
        said = CommunicateEvaluator.calculate_reward(self.task, trajectory)
        return {
            "passed": state.reward == 1 and said.reward == 1,
            "reason": f"the database's reward is {state.reward}, and the answer's is {said.reward}",
        }

    def scenario(self, task: str) -> dict[str, Any]:
        self.reset(task)
        solution = []
        for action in self.task.evaluation_criteria.actions or []:
            # Some tasks list a call that is meant to fail, and a solution may have none.
            call = ToolCall(id="0", name=action.name, arguments=action.arguments)
            if not self.environment.get_response(call).error:
                solution.append({"tool": action.name, "arguments": action.arguments})
        return {
            "version": 1,
            "name": f"task-{task}",
            "label": "synthetic",
            "task": "Hello, I need some help.",
            "task_finish": False,
            "played_user": {"goal": str(self.task.user_scenario), "max_turns": 30},
            "backend": {
                "state": "state",
                "reset": "reset",
                "judge": "judge",
                "with": {"task": task},
            },
            "solution": solution,
        }


if __name__ == "__main__":
    domain = Domain(sys.argv[1])
    if sys.argv[2] == "serve":
        dryworld.backend(domain.tools, state=domain.state, reset=domain.reset, judge=domain.judge)
    else:
        folder = Path(sys.argv[3])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "policy.md").write_text(domain.environment.get_policy())
        for task in domain.tasks:
            (folder / f"task-{task}.json").write_text(json.dumps(domain.scenario(task), indent=2))
