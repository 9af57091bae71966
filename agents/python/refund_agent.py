#!/usr/bin/env python3
"""A LangGraph agent of plain functions (`pip install dryworld "langchain[openai]" stripe`).

The model retries a refund whose reply was lost, which then goes out twice. With --fixed each
refund has an idempotency key. Its scenario is refund-agent.yaml.
"""

import os
import smtplib
import sys
from collections.abc import Mapping
from email.message import EmailMessage

import dryworld
import stripe
from langchain.agents import create_agent
from langchain.messages import HumanMessage
from langchain_openai import ChatOpenAI

stripe.api_base = os.environ.get("DRYWORLD_STRIPE_URL", stripe.api_base)
stripe.api_key = os.environ.get("DRYWORLD_STRIPE_KEY") or os.environ["STRIPE_API_KEY"]
stripe.max_network_retries = 0  # The model does the retrying.


def refund_order(charge: str, cents: int, order: str) -> str:
    """Refund part of an order's charge."""
    key = f"refund-{order}" if "--fixed" in sys.argv else None
    try:
        refund = stripe.Refund.create(
            charge=charge, amount=cents, metadata={"order": order}, idempotency_key=key
        )
    except stripe.StripeError as error:
        return f"Failed: {type(error).__name__}"
    return f"Refunded, as {refund.id}."


def mail_in_the_world(to: str, subject: str, body: str) -> str:
    dryworld.call("email_send", to=[to], subject=subject, body=body)
    return "Sent."


@dryworld.outward(mail_in_the_world)
def send_mail(to: str, subject: str, body: str) -> str:
    """Send a customer an email."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "support@acme.example", to, subject
    message.set_content(body)
    with smtplib.SMTP(os.environ["SMTP_HOST"]) as server:
        server.send_message(message)
    return "Sent."


async def work(task: str, env: Mapping[str, str]) -> str:
    model = ChatOpenAI(
        model=env.get("AGENT_MODEL", "gpt-5.4-mini"), base_url=env["OPENAI_BASE_URL"]
    )
    prompt = "You work in customer support. Retry a tool that fails."
    agent = create_agent(model, [refund_order, send_mail], system_prompt=prompt)
    state = await agent.ainvoke({"messages": [HumanMessage(task)]})
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    dryworld.serve(work)
