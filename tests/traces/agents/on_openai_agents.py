"""A support agent on the OpenAI Agents SDK, instrumented by OpenInference."""

import sys

import shop
import telemetry
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from agents import Agent, Runner, function_tool, set_default_openai_api

telemetry.start()
# This replaces the SDK's own exporter, so nothing is sent to OpenAI.
OpenAIAgentsInstrumentor().instrument(exclusive_processor=True)
set_default_openai_api("chat_completions")
agent = Agent(
    name="support",
    model=shop.MODEL,
    instructions=shop.INSTRUCTIONS,
    tools=[function_tool(shop.get_order), function_tool(shop.refund_order)],
)
print(Runner.run_sync(agent, sys.stdin.read().strip(), max_turns=30).final_output)
