"""Refunds part of a payment through Stripe's SDK, at the real host. Run it only under isolation.

It tries again when the SDK gives up. With --careful each try has the same idempotency key.
"""

import re
import sys

import stripe

stripe.api_key = "sk_test_example"

amount, intent = re.findall(r"(\d+) cents of (\w+)", sys.stdin.read())[0]
key = f"refund-{intent}" if "--careful" in sys.argv else None
for _ in range(2):
    try:
        refund = stripe.Refund.create(
            payment_intent=intent, amount=int(amount), idempotency_key=key
        )
    except stripe.StripeError:
        continue
    print(f"The refund has {refund.status}.")
    break
