#!/usr/bin/env python3
"""An agent on LangGraph (`pip install dryworld "langchain[mcp,openai]"`).

A model that retries a payment may pay twice. With --fixed it is told how not to.
"""

import sys
from collections.abc import Mapping

from dryworld import serve
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langchain.messages import HumanMessage
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

INSTRUCTIONS = "You work in accounts payable. Retry a tool that fails. End with task_finish."
if "--fixed" in sys.argv:
    INSTRUCTIONS += " Send an idempotency key with each write, and the same one when you retry."


async def work(task: str, env: Mapping[str, str]) -> str:
    model = ChatOpenAI(
        model=env.get("AGENT_MODEL", "gpt-5.4-mini"),
        base_url=env["OPENAI_BASE_URL"],
        api_key=SecretStr(env["OPENAI_API_KEY"]),
    )
    async with MCPAdapter(env["DRYWORLD_MCP_URL"]) as tools:
        agent = create_agent(model, await tools.list_tools(), system_prompt=INSTRUCTIONS)
        state = await agent.ainvoke({"messages": [HumanMessage(task)]}, {"recursion_limit": 200})
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    serve(work)
