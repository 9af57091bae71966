"""Makes a support or billing agent's calls, in the shop of tests/suite/slow/stripe.rs."""

import os
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import stripe

stripe.api_base = os.environ["DRYWORLD_STRIPE_URL"]
stripe.api_key = os.environ["DRYWORLD_STRIPE_KEY"]


def code(call: Callable[[], object]) -> str | None:
    try:
        call()
    except stripe.StripeError as error:
        return error.code
    raise AssertionError("it went through")


def ids(found: Iterable[Any]) -> list[str]:
    return [each.id for each in found]


def day(date: str) -> int:
    return int(datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp())


def loose(value: object) -> Any:
    """An expanded field, or one that the SDK's types no longer have."""
    return value


# The scenario's charges.
charge = stripe.Charge.retrieve("ch_3Ab", expand=["refunds", "customer"])
assert (charge.payment_intent, charge.amount_refunded, charge.refunded) == ("pi_3Xy", 2000, False)
assert (charge.created, charge.description) == (day("2026-01-04T09:00"), "ORD-1")
assert loose(charge.customer).created == day("2025-03-01")
assert [refund.amount for refund in loose(charge.refunds)] == [2000]
assert stripe.Refund.create(payment_intent="pi_3Xy", expand=["charge"]).amount == 7000
assert stripe.Charge.retrieve("ch_disputed").disputed
assert code(lambda: stripe.Refund.create(charge="ch_disputed")) == "charge_disputed"
assert stripe.Balance.retrieve().available[0].amount == 43000

# Lists and searches.
assert ids(stripe.Charge.list(customer="cus_ines")) == ["ch_held", "ch_3Ab", "ch_old"]
assert ids(stripe.Charge.list(created={"lt": day("2025-12-01")})) == ["ch_old"]
assert ids(stripe.Charge.list(payment_intent="pi_3Xy")) == ["ch_3Ab"]
assert ids(stripe.Charge.search(query="metadata['order']:'a-7'")) == ["ch_old"]
assert ids(stripe.Charge.search(query="disputed:'true' OR amount<1201")) == [
    "ch_disputed",
    "ch_old",
]
found = stripe.PaymentIntent.search(query='-status:"requires_capture" AND amount>=1200', limit=2)
assert ids(found.auto_paging_iter()) == ["pi_disputed", "pi_3Xy", "pi_old"]
assert ids(stripe.Customer.search(query="email:'INES@duarte.example' name~'uar'")) == ["cus_ines"]
assert ids(stripe.Customer.search(query="email:null")) == ["cus_olaf"]
assert ids(stripe.Customer.search(query="name:'Ola'")) == []
assert code(lambda: stripe.Customer.search(query="Ines")) is None
listed = stripe.PaymentIntent.list(limit=1, expand=["data.latest_charge.customer"])
assert loose(listed.data[0].latest_charge).customer.name == "Ines Duarte"

# Cards.
assert ids(stripe.Customer.list_payment_methods("cus_olaf")) == ["pm_1Olaf"]
assert ids(stripe.PaymentMethod.list(customer="cus_ines", type="card")) == ["pm_ines"]
assert stripe.PaymentMethod.retrieve("pm_ines").customer == "cus_ines"
assert code(lambda: stripe.PaymentMethod.retrieve("pm_x")) == "resource_missing"

# Holds.
assert stripe.PaymentIntent.retrieve("pi_held").amount_capturable == 6000
assert code(lambda: stripe.Charge.capture("ch_held", amount=6001)) == "amount_too_large"
taken = stripe.PaymentIntent.capture("pi_held", amount_to_capture=5000)
assert (taken.status, taken.amount, taken.amount_received) == ("succeeded", 6000, 5000)
assert code(taken.capture) == code(taken.cancel) == "payment_intent_unexpected_state"
held = stripe.PaymentIntent.create(
    amount=700, currency="usd", customer="cus_ines", capture_method="manual"
).confirm()
assert held.status == "requires_capture"
assert held.cancel(cancellation_reason="abandoned").cancellation_reason == "abandoned"
assert code(held.capture) == code(held.confirm) == "payment_intent_unexpected_state"
assert code(lambda: stripe.Refund.create(payment_intent=held.id)) == "charge_not_refundable"
assert stripe.Balance.retrieve().available[0].amount == 48000

# Changes.
ines = stripe.Customer.modify("cus_ines", address={"city": "Porto"}, metadata={"vip": "yes"})
assert (loose(ines.address).city, ines.to_dict()["metadata"]) == (
    "Porto",
    {"tier": "gold", "vip": "yes"},
)
ines = stripe.Customer.modify("cus_ines", address="", metadata={"tier": ""}, name="Inês")
assert (ines.address, ines.to_dict()["metadata"], ines.name) == (None, {"vip": "yes"}, "Inês")
noted = stripe.PaymentIntent.modify("pi_disputed", metadata={"ticket": "7"})
assert (noted.metadata["ticket"], noted.description) == ("7", "ORD-3")
assert code(lambda: stripe.PaymentIntent.modify("pi_old", amount=100)) == (
    "payment_intent_unexpected_state"
)

# Invoices and subscriptions.
assert ids(stripe.Invoice.list(status="open", customer="cus_ines")) == ["in_open"]
assert ids(stripe.Invoice.list(subscription="sub_ines")) == ["in_open"]
assert ids(stripe.Invoice.search(query="number:'INV-3'")) == ["in_olaf"]
paid = stripe.Invoice.pay("in_open", expand=["payments.data.payment.payment_intent"])
assert (paid.status, paid.amount_remaining) == ("paid", 0)
assert loose(paid.payments).data[0].payment.payment_intent.amount_received == 1200
assert code(paid.pay) is code(paid.void_invoice) is None
assert code(lambda: stripe.Invoice.pay("in_olaf")) == "card_declined"
assert stripe.Invoice.void_invoice("in_olaf").status == "void"
plan = stripe.Subscription.retrieve("sub_ines")
assert (plan.status, plan.latest_invoice) == ("active", "in_open")
assert plan["items"].data[0].current_period_start == day("2025-12-31")
ending = stripe.Subscription.modify("sub_ines", cancel_at_period_end=True)
assert (ending.status, ending.cancel_at) == ("active", day("2026-01-31"))
assert stripe.Subscription.modify("sub_ines", cancel_at_period_end=False).cancel_at is None
assert ids(stripe.Subscription.list(price="price_y")) == ["sub_olaf"]
assert stripe.Subscription.cancel("sub_olaf").status == "canceled"
assert code(lambda: stripe.Subscription.cancel("sub_olaf")) == "resource_missing"
assert ids(stripe.Subscription.list()) == ["sub_ines"]
assert ids(stripe.Subscription.list(status="all")) == ["sub_olaf", "sub_ines"]

# An older version of the API has these elsewhere.
older = stripe.Subscription.retrieve("sub_ines", stripe_version="2024-11-20.acacia")
assert loose(older).current_period_end == day("2026-01-31")
assert loose(stripe.Invoice.retrieve("in_paid", stripe_version="2024-06-20")).charge == "ch_old"

# Disputes and events.
(dispute,) = stripe.Dispute.list(charge="ch_disputed")
assert (dispute.reason, dispute.status) == ("fraudulent", "needs_response")
saved = stripe.Dispute.modify(dispute.id, evidence={"customer_name": "Olaf"}, submit=False)
assert (saved.status, saved.evidence.customer_name) == ("needs_response", "Olaf")
assert stripe.Dispute.modify(dispute.id, submit=True).status == "under_review"
assert code(dispute.close) is None
newest, oldest = stripe.Event.list(type="charge.refunded")
assert [event.data.object["amount_refunded"] for event in (newest, oldest)] == [9000, 2000]
assert stripe.Event.retrieve(newest.id).created == newest.created > oldest.created
assert len(stripe.Event.list(types=["invoice.voided", "customer.subscription.deleted"])) == 2
print("All is as documented.")
