#!/usr/bin/env python3
"""An agent on the OpenAI Agents SDK (`pip install dryworld openai-agents`).

A model that retries a payment may pay twice. With --fixed it is told how not to.
With --system FILE it has that prompt instead, and so can do any job that its tools allow.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from agents.mcp import MCPServerStreamableHttp
from dryworld import serve
from openai import AsyncOpenAI

from agents import Agent, OpenAIResponsesModel, RunConfig, Runner

INSTRUCTIONS = "You work in accounts payable. Retry a tool that fails. End with task_finish."
if "--fixed" in sys.argv:
    INSTRUCTIONS += " Send an idempotency key with each write, and the same one when you retry."
if "--system" in sys.argv:
    INSTRUCTIONS = Path(sys.argv[sys.argv.index("--system") + 1]).read_text(encoding="utf-8")


async def work(task: str, env: Mapping[str, str]) -> str:
    client = AsyncOpenAI(base_url=env["OPENAI_BASE_URL"], api_key=env.get("OPENAI_API_KEY"))
    tools = MCPServerStreamableHttp(
        {"url": env["DRYWORLD_MCP_URL"], "timeout": 30},
        cache_tools_list=True,
        client_session_timeout_seconds=30,
    )
    async with client, tools:
        model = OpenAIResponsesModel(env.get("AGENT_MODEL", "gpt-5.4-mini"), client)
        agent = Agent(name="payables", instructions=INSTRUCTIONS, model=model, mcp_servers=[tools])
        # Traces would go to OpenAI, whatever the base URL.
        config = RunConfig(tracing_disabled=True, tool_not_found_behavior="return_error_to_model")
        result = await Runner.run(agent, task, max_turns=100, run_config=config)
    return str(result.final_output)


if __name__ == "__main__":
    serve(work)
