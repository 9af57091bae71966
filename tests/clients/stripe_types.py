"""Checks the Stripe endpoint against the official SDK's types, for tests/suite/slow/stripe.rs.

`objects` checks the fields of every kind of object. `params FILE` checks the parameters that each
endpoint accepts, and then writes how many endpoints there were.
"""

import json
import os
import sys
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, ForwardRef, Literal, Union, get_args, get_origin
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import stripe
import stripe.params

# Each endpoint, with the SDK's class for its parameters.
ENDPOINTS = """
GET balance BalanceRetrieve
GET customers CustomerList
GET customers/search CustomerSearch
GET customers/x CustomerRetrieve
POST customers CustomerCreate
POST customers/x CustomerModify
GET customers/x/payment_methods CustomerListPaymentMethods
GET payment_methods PaymentMethodList
GET payment_methods/x PaymentMethodRetrieve
GET payment_intents PaymentIntentList
GET payment_intents/search PaymentIntentSearch
GET payment_intents/x PaymentIntentRetrieve
POST payment_intents PaymentIntentCreate
POST payment_intents/x PaymentIntentModify
POST payment_intents/x/confirm PaymentIntentConfirm
POST payment_intents/x/capture PaymentIntentCapture
POST payment_intents/x/cancel PaymentIntentCancel
GET charges ChargeList
GET charges/search ChargeSearch
GET charges/x ChargeRetrieve
POST charges ChargeCreate
POST charges/x ChargeModify
POST charges/x/capture ChargeCapture
GET refunds RefundList
GET refunds/x RefundRetrieve
POST refunds RefundCreate
POST refunds/x RefundModify
GET transfers TransferList
GET transfers/x TransferRetrieve
POST transfers TransferCreate
GET invoices InvoiceList
GET invoices/search InvoiceSearch
GET invoices/x InvoiceRetrieve
POST invoices/x InvoiceModify
POST invoices/x/pay InvoicePay
POST invoices/x/void InvoiceVoidInvoice
GET subscriptions SubscriptionList
GET subscriptions/search SubscriptionSearch
GET subscriptions/x SubscriptionRetrieve
POST subscriptions/x SubscriptionModify
DELETE subscriptions/x SubscriptionCancel
GET disputes DisputeList
GET disputes/x DisputeRetrieve
POST disputes/x DisputeModify
POST disputes/x/close DisputeClose
GET events EventList
GET events/x EventRetrieve
"""
# Earlier SDKs send this, where the current one sends `allowed_payment_method_types`.
OLDER_PARAMS = {"payment_method_types.*"}
# Of these objects' optional fields, Stripe sends only those that apply, such as `card` for a card.
SPARSE = {
    "Balance.Available.SourceTypes",
    "Balance.Pending.SourceTypes",
    "Charge.PaymentMethodDetails",
    "Dispute.Evidence.EnhancedEvidence",
    "Dispute.EvidenceDetails.EnhancedEligibility",
}


def ask(request: str, form: str = "") -> Any:
    method, path = request.split()
    headers = {
        "Authorization": f"Bearer {os.environ['DRYWORLD_STRIPE_KEY']}",
        "Stripe-Version": stripe.api_version,
    }
    url = f"{os.environ['DRYWORLD_STRIPE_URL']}/v1/{path}"
    try:
        return json.load(urlopen(Request(url, form.encode() or None, headers, method=method)))
    except HTTPError as error:
        return json.load(error)


def annotations(cls: type) -> dict[str, Any]:
    own = cls.__annotations__.items()
    return {name: hint for name, hint in own if "ClassVar" not in str(hint)}


class Names(dict[str, Any]):
    """A namespace that resolves the SDK's forward references.

    The SDK imports some of those classes only while types are checked.
    """

    def __missing__(self, name: str) -> Any:
        for module in (stripe, stripe.params, sys.modules["typing"], sys.modules["builtins"]):
            for spelling in (name, name.removesuffix("Resource")):
                if hasattr(module, spelling):
                    return getattr(module, spelling)
        return stripe.StripeObject


def alternatives(hint: Any) -> Iterator[Any]:
    """The members of a union, with forward references and wrappers resolved."""
    if isinstance(hint, ForwardRef):
        yield from alternatives(hint.__forward_arg__)
    elif isinstance(hint, str):
        for part in hint.split("|"):
            yield from alternatives(eval(part, {}, Names()))
    elif get_origin(hint) is Union or "Required" in str(get_origin(hint)):
        for member in get_args(hint):
            yield from alternatives(member)
    else:
        yield hint


def problems(value: Any, hint: Any, where: str) -> list[str]:
    """Why `value` is of none of the types in `hint`: the complaints about the closest."""
    options = list(alternatives(hint))
    # The SDK adds `str` to each enum for values that come later, and we have none of those.
    if any(get_origin(option) is Literal for option in options):
        options = [option for option in options if option is not str]
    fitting = [
        found for option in options if (found := shape_problems(value, option, where)) is not None
    ]
    return min(fitting, key=len, default=[f"{where} is {value!r}, not {hint}"])


def shape_problems(value: Any, hint: Any, where: str) -> list[str] | None:
    """How `value` differs from the type `hint`, or None if it has another shape altogether."""
    origin, inner = get_origin(hint), get_args(hint)
    if hint is Any:
        return []
    if origin is Literal:
        return [] if value in inner else None
    if origin is list:
        if not isinstance(value, list):
            return None
        return [found for item in value for found in problems(item, inner[0], f"{where}[]")]
    if hint in (str, int, bool, float, type(None), Decimal):
        return [] if type(value) is (str if hint is Decimal else hint) else None
    if not isinstance(value, dict):
        return None
    if origin is stripe.ListObject:
        whole = set(value) == {"object", "url", "data", "has_more"}
        return shape_problems(value["data"], list[inner[0]], where) if whole else None  # type: ignore[valid-type]
    if origin is not None:
        return [found for item in value.values() for found in problems(item, inner[0], where)]
    return check_object(value, hint, where)


def check_object(value: dict[str, Any], cls: type, where: str) -> list[str]:
    fields = annotations(cls)
    # Only a deleted object has `deleted`, and a payment method has the details of its own type.
    absent = {"deleted"}
    if cls.__qualname__ in SPARSE:
        absent |= {name for name, hint in fields.items() if type(None) in get_args(hint)}
    if cls is stripe.PaymentMethod:
        absent |= set(get_args(next(alternatives(fields["type"])))) - {"card"}
    found = [f"{where}.{name} is missing" for name in set(fields) - set(value) - absent]
    found += [f"{where}.{name} is not Stripe's" for name in set(value) - set(fields) - {"label"}]
    for name in set(fields) & set(value):
        found += problems(value[name], fields[name], f"{where}.{name}")
    return found


def check_objects() -> None:
    address = "address[city]=Porto&shipping[name]=N&shipping[address][city]=Porto"
    settings = (
        "invoice_settings[custom_fields][0][name]=a&invoice_settings[custom_fields][0][value]=b"
    )
    intent = "amount=700&currency=usd&automatic_payment_methods[enabled]=true"
    objects = [
        ask("GET balance"),
        ask("POST customers", f"name=N&{address}&{settings}&preferred_locales[0]=pt"),
        ask("POST payment_intents", intent),
        ask("POST payment_intents/pi_open01/cancel"),
        ask("POST payment_intents", f"{intent}&customer=cus_ines&confirm=true&shipping[name]=N"),
        ask("POST payment_intents", f"{intent}&customer=cus_olaf&confirm=true")["error"][
            "payment_intent"
        ],
        ask("POST refunds", "charge=ch_old&reason=duplicate&expand[]=charge.refunds"),
        ask("POST transfers", "amount=100&currency=usd&destination=SYN-1"),
        ask("POST invoices/in_open/pay", "expand[]=payments.data.payment.payment_intent"),
        ask("POST subscriptions/sub_ines", "cancel_at_period_end=true"),
        ask("DELETE subscriptions/sub_olaf?cancellation_details[feedback]=unused"),
        ask("POST disputes/dp_01", "evidence[customer_name]=Olaf"),
        ask("GET payment_methods/pm_ines?expand[]=customer.subscriptions"),
    ]
    for name in ("customers", "charges", "payment_intents", "refunds", "invoices", "disputes"):
        objects += ask(f"GET {name}")["data"]
    events = ask("GET events?limit=100")["data"]
    objects += events + [event["data"]["object"] for event in events]
    found = set()
    for each in objects:
        assert each["label"] == "synthetic demo", each
        name = each["object"].title().replace("_", "")
        found.update(check_object(each, getattr(stripe, name), name))
    assert not found, "\n".join(sorted(found))
    assert len({each["object"] for each in objects}) == 11
    broken = {**objects[0], "livemode": "no", "extra": 1}
    del broken["pending"]
    assert len(check_object(broken, stripe.Balance, "Balance")) == 3


def has_param(hint: Any, path: list[str]) -> bool:
    if not path:
        return True
    for option in alternatives(hint):
        if path[0] == "*" and get_origin(option) not in (None, Literal):
            if has_param(get_args(option)[-1], path[1:]):
                return True
        elif path[0] in getattr(option, "__annotations__", {}):
            return has_param(option.__annotations__[path[0]], path[1:])
    return False


def check_params() -> int:
    lines = ENDPOINTS.strip().splitlines()
    for line in lines:
        method, path, name = line.split()
        message = ask(f"{method} {path}?no_such=1")["error"]["message"]
        cls = getattr(stripe.params, f"{name}Params")
        accepted = set(message.split("It takes: ")[1].split(", ")) - OLDER_PARAMS
        strays = [param for param in accepted if not has_param(cls, param.split("."))]
        assert not strays, (line, strays)
    assert not has_param(stripe.params.CustomerCreateParams, ["address", "planet"])
    return len(lines)


if sys.argv[1] == "objects":
    check_objects()
else:
    Path(sys.argv[2]).write_text(f"{check_params()} endpoints")
print("All is as documented.")
