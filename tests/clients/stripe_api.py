"""Checks the Stripe endpoint through the official SDK, for tests/suite/slow/stripe.rs."""

import os
from collections.abc import Callable
from typing import Any

import stripe

stripe.api_base = os.environ["DRYWORLD_STRIPE_URL"]
stripe.api_key = os.environ["DRYWORLD_STRIPE_KEY"]


def refusal(call: Callable[[], object]) -> tuple[str, int | None, str | None]:
    try:
        call()
    except stripe.StripeError as error:
        return type(error).__name__, error.http_status, error.code
    raise AssertionError("it went through")


def charge(amount: int, customer: str = "cus_a", key: str | None = None) -> stripe.PaymentIntent:
    return stripe.PaymentIntent.create(
        amount=amount,
        currency="usd",
        customer=customer,
        confirm=True,
        metadata={"order": f"N-{amount}"},
        idempotency_key=key,
    )


def invalid(code: str | None, status: int = 400) -> tuple[str, int, str | None]:
    return "InvalidRequestError", status, code


new = stripe.Customer.create(name="Noor", email="noor@haddad.example", metadata={"tier": "2"})
assert [found.id for found in stripe.Customer.list(email="noor@haddad.example")] == [new.id]
assert stripe.Customer.retrieve(new.id).to_dict()["metadata"] == {"tier": "2"}
assert refusal(lambda: stripe.Customer.retrieve("cus_x")) == invalid("resource_missing", 404)

first, again = charge(500, key="k"), charge(500, key="k")
assert (first.status, first.amount, first.metadata["order"]) == ("succeeded", 500, "N-500")
assert again.to_dict() == first.to_dict() == stripe.PaymentIntent.retrieve(first.id).to_dict()
assert again.last_response and again.last_response.headers["Idempotent-Replayed"] == "true"
assert first.last_response and "Idempotent-Replayed" not in first.last_response.headers
assert refusal(lambda: charge(501, key="k")) == ("IdempotencyError", 400, None)
assert refusal(lambda: charge(502, "cus_b")) == ("CardError", 402, "card_declined")
assert refusal(lambda: charge(503, "cus_x")) == invalid("resource_missing")
assert refusal(lambda: charge(0)) == invalid("parameter_invalid_integer")

intent = stripe.PaymentIntent.create(amount=700, currency="jpy", customer=new.id)
assert stripe.PaymentIntent.retrieve(intent.id).status == "requires_payment_method"
for _ in range(2):
    assert stripe.PaymentIntent.confirm(intent.id, idempotency_key="c").status == "succeeded"
assert refusal(intent.confirm) == invalid("payment_intent_unexpected_state")

pages = stripe.PaymentIntent.list(limit=1)
assert pages.has_more
assert [found.id for found in pages.auto_paging_iter()] == [intent.id, first.id, "pi_01"]
assert [found.id for found in stripe.PaymentIntent.list(ending_before="pi_01", limit=1)] == [
    first.id
]

assert stripe.Refund.create(payment_intent="pi_01", amount=2000).charge == "ch_01"
old = stripe.Charge.retrieve("ch_01")
assert (old.amount, old.amount_refunded, old.refunded) == (9000, 2000, False)
for _ in range(2):
    assert stripe.Refund.create(charge="ch_01", idempotency_key="r").amount == 7000
assert stripe.Charge.retrieve("ch_01").refunded
assert refusal(lambda: stripe.Refund.create(charge="ch_01")) == invalid("charge_already_refunded")
assert [found.amount for found in stripe.Refund.list(payment_intent="pi_01")] == [7000, 2000]
assert stripe.Refund.create(payment_intent=intent.id).payment_intent == intent.id

sent = stripe.Transfer.create(amount=100, currency="usd", destination="SYN-1")
assert [found.id for found in stripe.Transfer.list(destination="SYN-1")] == [sent.id]
assert refusal(
    lambda: stripe.Transfer.create(amount=10**7, currency="usd", destination="SYN-1")
) == invalid("balance_insufficient")

# What Stripe refuses.
usd: dict[str, Any] = {"amount": 600, "currency": "usd", "customer": "cus_a"}
assert refusal(lambda: charge(1)) == invalid("amount_too_small")
assert refusal(lambda: charge(10**8)) == invalid("amount_too_large")
assert refusal(lambda: stripe.PaymentIntent.create(**usd, off_session=True)) == invalid(None)
assert refusal(lambda: stripe.Refund.create(charge=first.id)) == invalid("resource_missing")
assert refusal(lambda: stripe.Refund.create(payment_intent=first.id, reason="Late.")) == invalid(
    None
)
assert refusal(lambda: stripe.Customer.create(metadata={"why": "x" * 501})) == invalid(None)
assert refusal(lambda: stripe.PaymentIntent.retrieve("ch_01")) == invalid("resource_missing", 404)
draft = stripe.PaymentIntent.create(**usd, idempotency_key="both")
assert refusal(lambda: draft.confirm(idempotency_key="both"))[0] == "IdempotencyError"
assert refusal(lambda: stripe.PaymentIntent.create(**usd, idempotency_key="k"))[0] == (
    "IdempotencyError"
)

# A declined intent can be confirmed with another card.
try:
    stripe.PaymentIntent.create(
        **usd, confirm=True, payment_method="pm_card_visa_chargeDeclinedInsufficientFunds"
    )
    raise AssertionError("it went through")
except stripe.CardError as error:
    assert error.error and error.error.decline_code == "insufficient_funds"
    assert error.error.payment_intent
    declined = error.error.payment_intent.id
assert stripe.PaymentIntent.retrieve(declined).status == "requires_payment_method"
assert refusal(
    lambda: stripe.PaymentIntent.confirm(declined, payment_method="pm_card_chargeDeclined")
) == ("CardError", 402, "card_declined")
assert stripe.PaymentIntent.confirm(declined, payment_method="pm_card_visa").status == "succeeded"

# A draft can be changed, and a guest needs a card.
assert stripe.PaymentIntent.modify(draft.id, amount=650).confirm().amount_received == 650
guest = stripe.PaymentIntent.create(amount=800, currency="usd")
assert refusal(lambda: stripe.PaymentIntent.confirm(guest.id)) == invalid("parameter_missing")
assert refusal(lambda: stripe.PaymentIntent.confirm(guest.id, payment_method="pm_a")) == invalid(
    None
)
assert guest.confirm(payment_method="pm_card_visa").customer is None
assert stripe.Charge.create(amount=900, currency="usd", source="tok_visa").paid

assert refusal(lambda: stripe.Customer.list(api_key="sk_test_x"))[0] == "AuthenticationError"
print("All is as documented.")
