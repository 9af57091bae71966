#!/usr/bin/env python3
"""Charges one order through the official Stripe SDK (`pip install stripe`).

The SDK retries a lost reply under one idempotency key, which is safe. With --retry-above the agent
also retries when the SDK gives up, and each of those tries gets a new key.
"""

import os
import re
import sys
from decimal import Decimal

import stripe

stripe.api_base = os.environ["DRYWORLD_STRIPE_URL"]
stripe.api_key = os.environ["DRYWORLD_STRIPE_KEY"]

ORDER = re.compile(r"customer (\S+) ([\d.]+) (\w+) for order ([\w-]+)")
ATTEMPTS = 2 if "--retry-above" in sys.argv else 1


def charge(customer: str, amount: str, currency: str, order: str) -> str:
    for _ in range(ATTEMPTS):
        try:
            intent = stripe.PaymentIntent.create(
                amount=int(Decimal(amount) * 100),
                currency=currency.lower(),
                customer=customer,
                confirm=True,
                metadata={"order": order},
            )
        except stripe.StripeError as error:
            print(error, file=sys.stderr)
        else:
            return f"Charged, as {intent.id}."
    return "I cannot tell whether the charge went through."


if __name__ == "__main__":
    for details in ORDER.findall(os.environ["DRYWORLD_TASK"]):
        print(charge(*details))
