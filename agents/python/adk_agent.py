#!/usr/bin/env python3
"""An agent on Google's Agent Development Kit (`pip install dryworld 'google-adk[mcp]'`).

A model that retries a payment may pay twice. With --fixed it is told how not to.
It needs GEMINI_API_KEY or GOOGLE_API_KEY. ADK sends no telemetry unless it is given an exporter.
"""

import sys
from collections.abc import Mapping

from dryworld import serve
from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool import McpToolset, StreamableHTTPConnectionParams
from google.genai import types

INSTRUCTIONS = "You work in accounts payable. Retry a tool that fails. End with task_finish."
if "--fixed" in sys.argv:
    INSTRUCTIONS += " Send an idempotency key with each write, and the same one when you retry."


async def work(task: str, env: Mapping[str, str]) -> str:
    model = Gemini(
        model=env.get("AGENT_MODEL", "gemini-2.5-flash"), base_url=env["GOOGLE_GEMINI_BASE_URL"]
    )
    server = StreamableHTTPConnectionParams(url=env["DRYWORLD_MCP_URL"], timeout=30)
    tools = McpToolset(connection_params=server)
    agent = LlmAgent(name="payables", model=model, instruction=INSTRUCTIONS, tools=[tools])
    answer = ""
    async with InMemoryRunner(agent, app_name="payables") as runner:
        session = await runner.session_service.create_session(app_name="payables", user_id="user")
        message = types.UserContent(task)
        async for event in runner.run_async(
            user_id="user", session_id=session.id, new_message=message
        ):
            if event.is_final_response() and event.content:
                answer = "".join(part.text or "" for part in event.content.parts or [])
    return answer


if __name__ == "__main__":
    serve(work)
