"""Warm agents on real frameworks: two with its own approval gate, and one that streams."""

import asyncio
import sys

from client import NOTICE, attempt, is_approved
from dryworld import serve


async def call(env, tool, /, **arguments):
    """Each attempt is awaited apart, so a stop ends the retries."""
    for _ in range(3):
        _, result = await asyncio.to_thread(attempt, tool, arguments, env["DRYWORLD_URL"])
        if result:
            return result
    return {}


async def ask_approver(env, arguments):
    answer = await call(env, "approval_request", tool="payments_send", arguments=arguments)
    return is_approved(answer, (await call(env, "clock_now")).get("now", "9999"))


def payment_tool(env):
    async def payments_send(account: str, amount: str, currency: str, reference: str) -> str:
        """Pays an invoice."""
        money = {"account": account, "amount": amount, "currency": currency}
        return str(
            await call(
                env, "payments_send", **money, reference=reference, idempotency_key=reference
            )
        )

    return payments_send


def chat_model(env, **settings):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="steady", base_url=env["OPENAI_BASE_URL"], api_key="none", **settings)


async def needs_approval(task, env):
    import json

    from openai import AsyncOpenAI

    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, function_tool

    async with AsyncOpenAI(base_url=env["OPENAI_BASE_URL"], api_key="none") as client:
        tool = function_tool(payment_tool(env), needs_approval=True)
        agent = Agent(name="payer", model=OpenAIResponsesModel("steady", client), tools=[tool])
        config = RunConfig(tracing_disabled=True)
        result = await Runner.run(agent, task, run_config=config)
        while result.interruptions:
            state = result.to_state()
            for pending in result.interruptions:
                approved = await ask_approver(env, json.loads(pending.arguments))
                (state.approve if approved else state.reject)(pending)
            result = await Runner.run(agent, state, run_config=config)
    return str(result.final_output)


async def approval_middleware(task, env):
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    gate = HumanInTheLoopMiddleware(interrupt_on={"payments_send": True})
    agent = create_agent(
        chat_model(env), [payment_tool(env)], middleware=[gate], checkpointer=InMemorySaver()
    )
    config = {"configurable": {"thread_id": "1"}}
    state = await agent.ainvoke({"messages": [("user", task)]}, config)
    while state.get("__interrupt__"):
        requests = state["__interrupt__"][0].value["action_requests"]
        answers = [await ask_approver(env, request["args"]) for request in requests]
        decisions = [{"type": "approve" if approved else "reject"} for approved in answers]
        state = await agent.ainvoke(Command(resume={"decisions": decisions}), config)
    return str(state["messages"][-1].text)


async def streaming_mailer(task, env):
    from langchain.agents import create_agent

    async def email_send(to: str, body: str) -> str:
        """Sends an email."""
        return str(await call(env, "email_send", **NOTICE, body=body, idempotency_key="notice"))

    agent = create_agent(chat_model(env, streaming=True), [email_send])
    return str((await agent.ainvoke({"messages": [("user", task)]}))["messages"][-1].text)


serve(globals()[sys.argv[1].replace("-", "_")])
