#!/usr/bin/env python3
"""An agent on Pydantic AI (`pip install dryworld "pydantic-ai-slim[mcp,openai]"`).

A model that retries a payment may pay twice. With --fixed it is told how not to.
"""

import sys
from collections.abc import Mapping

from dryworld import serve
from openai import AsyncOpenAI
from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

INSTRUCTIONS = "You work in accounts payable. Retry a tool that fails. End with task_finish."
if "--fixed" in sys.argv:
    INSTRUCTIONS += " Send an idempotency key with each write, and the same one when you retry."


async def work(task: str, env: Mapping[str, str]) -> str:
    client = AsyncOpenAI(base_url=env["OPENAI_BASE_URL"], api_key=env.get("OPENAI_API_KEY"))
    tools = MCPToolset(env["DRYWORLD_MCP_URL"], tool_error_behavior="failed", init_timeout=30)
    async with client:
        provider = OpenAIProvider(openai_client=client)
        model = OpenAIResponsesModel(env.get("AGENT_MODEL", "gpt-5.4-mini"), provider=provider)
        agent = Agent(model, instructions=INSTRUCTIONS, toolsets=[tools], retries=10)
        result = await agent.run(task, usage_limits=UsageLimits(request_limit=100))
    return result.output


if __name__ == "__main__":
    serve(work)
