"""A support agent on Pydantic AI, whose own instrumentation follows the GenAI conventions."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import requests
import shop
import telemetry
from pydantic_ai import Agent, InstrumentationSettings, ModelRetry


def retried_by_the_model(tool: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(tool)
    def call(**arguments: Any) -> Any:
        try:
            return tool(**arguments)
        except requests.RequestException as error:
            raise ModelRetry(str(error)) from error

    return call


telemetry.start()
Agent.instrument_all(InstrumentationSettings(include_content="--no-content" not in sys.argv))
tools = [retried_by_the_model(shop.get_order), retried_by_the_model(shop.refund_order)]
agent = Agent(f"openai-chat:{shop.MODEL}", instructions=shop.INSTRUCTIONS, tools=tools, retries=10)
print(agent.run_sync(sys.stdin.read().strip()).output)
