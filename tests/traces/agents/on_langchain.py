"""A support agent on LangChain, traced by OpenInference or, with --langfuse, by Langfuse."""

import os
import sys

import shop
import telemetry
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler
from openinference.instrumentation.langchain import LangChainInstrumentor

callbacks: list[BaseCallbackHandler] = []
if "--langfuse" in sys.argv:
    Langfuse(public_key="public", secret_key="unused", base_url=os.environ["COLLECTOR_URL"])
    callbacks.append(CallbackHandler())
else:
    telemetry.start()
    LangChainInstrumentor().instrument()
agent = create_agent(
    ChatOpenAI(model=shop.MODEL, use_responses_api=False),
    tools=[shop.get_order, shop.refund_order],
    system_prompt=shop.INSTRUCTIONS,
    # This hands a tool's exception to the model.
    middleware=[ToolRetryMiddleware(max_retries=0)],
)
task = {"role": "user", "content": sys.stdin.read().strip()}
print(agent.invoke({"messages": [task]}, {"callbacks": callbacks})["messages"][-1].content)
