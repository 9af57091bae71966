//! The world's invoices, subscriptions, disputes and events as Stripe's objects.

use dryworld_world::{LABEL, RecordKind};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::cards;
use super::error::RequestError;
use super::objects::{AccountView, amount, intent_of, list, merged, seconds, text, with_nulls};
use super::resource::Resource;
use super::routes::EVIDENCE;

const SECONDS_TO_ANSWER_A_DISPUTE: i64 = 14 * 86_400;

/// The events that the world logs, each with the kind of object that it is about.
pub(super) const EVENT_TYPES: &[(&str, Resource)] = &[
    ("charge.captured", Resource::Charge),
    ("charge.refunded", Resource::Charge),
    ("charge.succeeded", Resource::Charge),
    ("charge.updated", Resource::Charge),
    ("charge.dispute.closed", Resource::Dispute),
    ("charge.dispute.created", Resource::Dispute),
    ("charge.dispute.updated", Resource::Dispute),
    ("customer.created", Resource::Customer),
    ("customer.updated", Resource::Customer),
    ("customer.subscription.created", Resource::Subscription),
    ("customer.subscription.deleted", Resource::Subscription),
    ("customer.subscription.updated", Resource::Subscription),
    ("invoice.finalized", Resource::Invoice),
    ("invoice.paid", Resource::Invoice),
    ("invoice.payment_succeeded", Resource::Invoice),
    ("invoice.updated", Resource::Invoice),
    ("invoice.voided", Resource::Invoice),
    ("payment_intent.amount_capturable_updated", Resource::PaymentIntent),
    ("payment_intent.canceled", Resource::PaymentIntent),
    ("payment_intent.succeeded", Resource::PaymentIntent),
    ("refund.created", Resource::Refund),
    ("refund.updated", Resource::Refund),
    ("transfer.created", Resource::Transfer),
];

/// One period of a subscription, in seconds since 1970.
struct Period {
    start: i64,
    end: i64,
}

impl Period {
    /// The period that `time` is in, for a subscription that began at `anchor` and renews each `interval`.
    fn at(time: i64, anchor: i64, interval: &str) -> Self {
        let first = Timestamp::from_second(anchor).unwrap_or_default().to_zoned_datetime(TimeZone::UTC);
        let mut period = Self { start: anchor, end: anchor };
        for count in 1_i32.. {
            let span = match interval {
                "week" => count.weeks(),
                "year" => count.years(),
                _ => count.months(),
            };
            let Ok(end) = first.checked_add(span) else { break };
            period = Self { start: period.end, end: end.timestamp().as_second() };
            if period.end > time {
                break;
            }
        }
        period
    }
}

impl AccountView {
    /// When `record` got `status`, if that is its status.
    fn status_time(&self, record: &Value, status: &str) -> Option<i64> {
        if record["status"] != status {
            return None;
        }
        Some(seconds(&record["status_changed"]).unwrap_or(self.created(record)))
    }

    pub(super) fn invoice(&self, record: &Value) -> Result<Value, RequestError> {
        let id = text(&record["id"]);
        let notes = &record["notes"];
        let created = self.created(record);
        let total = amount(record, &record["minor_units"])?;
        let currency = text(&record["currency"]).to_lowercase();
        let paid_at = self.status_time(record, "paid");
        let due = seconds(&notes["due"]);
        let paid = if paid_at.is_some() { total } else { 0 };
        let intent =
            self.records.get(RecordKind::Charge, text(&notes["charge"])).map(|charge| intent_of(&charge));
        let line = json!({
            "object": "line_item", "id": format!("il_{}", id.trim_start_matches("in_")), "invoice": id, "amount": total,
            "subtotal": total, "currency": currency, "description": record["reference"], "quantity": 1,
            "quantity_decimal": "1", "period": {"start": created, "end": created}, "subscription": notes["subscription"],
            "discountable": true, "discounts": [], "discount_amounts": [], "pretax_credit_amounts": [], "taxes": [],
            "metadata": {}, "livemode": false, "parent": null, "pricing": null,
        });
        let payments = intent.iter().map(|intent| {
            json!({
                "object": "invoice_payment", "id": format!("inpay_{}", id.trim_start_matches("in_")), "invoice": id,
                "amount_paid": total, "amount_requested": total, "currency": currency, "created": paid_at,
                "status": "paid", "status_transitions": {"paid_at": paid_at, "canceled_at": null},
                "payment": {"type": "payment_intent", "payment_intent": intent, "charge": null, "payment_record": null},
                "is_default": true, "livemode": false,
            })
        });
        let parent = notes["subscription"].as_str().map(|subscription| {
            let details =
                json!({"subscription": subscription, "metadata": {}, "subscription_proration_date": null});
            json!({"type": "subscription_details", "subscription_details": details, "quote_details": null})
        });
        let amounts = json!({
            "total": total, "total_excluding_tax": total, "subtotal": total, "subtotal_excluding_tax": total,
            "amount_due": total, "amount_paid": paid, "amount_remaining": total - paid, "amount_overpaid": 0,
            "amount_shipping": 0, "starting_balance": 0, "ending_balance": 0, "post_payment_credit_notes_amount": 0,
            "pre_payment_credit_notes_amount": 0, "discounts": [], "default_tax_rates": [], "total_taxes": [],
            "total_discount_amounts": [], "total_pretax_credit_amounts": [],
        });
        let customer = self.customer(&self.payer(record));
        let parties = json!({
            "customer": record["party"], "customer_name": customer["name"], "customer_email": customer["email"],
            "customer_phone": customer["phone"], "customer_address": customer["address"],
            "customer_shipping": customer["shipping"], "customer_tax_exempt": "none", "customer_tax_ids": [],
            "issuer": {"type": "self", "account": null}, "account_country": "US",
        });
        let transitions = json!({
            "finalized_at": created, "paid_at": paid_at, "voided_at": self.status_time(record, "void"),
            "marked_uncollectible_at": self.status_time(record, "uncollectible"),
        });
        let mut invoice = json!({
            "number": record["reference"], "description": notes["description"], "status": record["status"],
            "status_transitions": transitions, "due_date": due, "effective_at": created,
            "collection_method": if due.is_some() { "send_invoice" } else { "charge_automatically" },
            "billing_reason": if parent.is_some() { "subscription_cycle" } else { "manual" }, "parent": parent,
            "period_start": created, "period_end": created, "auto_advance": false,
            "attempted": paid_at.is_some(), "attempt_count": u8::from(paid_at.is_some()),
            "lines": list(&format!("/v1/invoices/{id}/lines"), vec![line]),
            "payments": list("/v1/invoice_payments", payments.collect()),
            "automatic_tax": with_nulls(json!({"enabled": false}), "disabled_reason liability provider status"),
            "payment_settings": with_nulls(json!({}), "default_mandate payment_method_options payment_method_types"),
        });
        if self.legacy_fields {
            let legacy = json!({
                "paid": paid_at.is_some(), "paid_out_of_band": false, "charge": notes["charge"], "payment_intent": intent,
                "subscription": notes["subscription"], "discount": null, "tax": null,
            });
            invoice = merged(invoice, legacy);
        }
        Ok(with_nulls(
            merged(merged(invoice, amounts), parties),
            "account_name account_tax_ids amount_paid_off_stripe application automatically_finalizes_at \
             confirmation_secret custom_fields customer_account default_payment_method default_source footer from_invoice \
             hosted_invoice_url invoice_pdf last_finalization_error latest_revision next_payment_attempt on_behalf_of \
             receipt_number rendering shipping_cost shipping_details statement_descriptor status_details test_clock \
             threshold_reason webhooks_delivered_at",
        ))
    }

    pub(super) fn subscription(&self, record: &Value) -> Result<Value, RequestError> {
        let id = text(&record["id"]);
        let notes = &record["notes"];
        let created = self.created(record);
        let ended_at = self.status_time(record, "canceled");
        let ends_with_period = notes["cancel_at_period_end"] == "true" && ended_at.is_none();
        let canceled_at = if ends_with_period { seconds(&notes["canceled_at"]) } else { ended_at };
        let now = self.records.now().timestamp().as_second();
        let period = Period::at(canceled_at.unwrap_or(now), created, text(&notes["interval"]));
        let item = self.subscription_item(record, &period)?;
        let invoices = self.records.all(RecordKind::Invoice);
        let latest_invoice = invoices.iter().rfind(|invoice| invoice["notes"]["subscription"] == id);
        let is_trial = record["status"] == "trialing";
        let cancellation = json!({
            "comment": notes["cancellation_details[comment]"], "feedback": notes["cancellation_details[feedback]"],
            "reason": canceled_at.map(|_| "cancellation_requested"), "feedback_option": null,
        });
        let invoice_settings = json!({"issuer": {"type": "self", "account": null}});
        let mut subscription = json!({
            "customer": record["party"], "status": record["status"], "description": notes["description"],
            "start_date": created, "billing_cycle_anchor": created, "collection_method": "charge_automatically",
            "cancel_at_period_end": ends_with_period, "cancel_at": ends_with_period.then_some(period.end),
            "canceled_at": canceled_at, "ended_at": ended_at, "cancellation_details": cancellation,
            "trial_start": is_trial.then_some(created), "trial_end": is_trial.then_some(period.end),
            "latest_invoice": latest_invoice.map(|invoice| &invoice["id"]),
            "default_payment_method": cards::of_customer(&self.payer(record)),
            "discounts": [], "default_tax_rates": [], "billing_schedules": [],
            "billing_mode": with_nulls(json!({"type": "classic"}), "flexible updated_at"),
            "automatic_tax": with_nulls(json!({"enabled": false}), "disabled_reason liability"),
            "invoice_settings": with_nulls(invoice_settings, "account_tax_ids custom_fields description footer"),
        });
        if self.legacy_fields {
            let legacy = json!({
                "current_period_start": period.start, "current_period_end": period.end, "plan": item["plan"],
                "quantity": 1, "discount": null,
            });
            subscription = merged(subscription, legacy);
        }
        subscription["items"] = list(&format!("/v1/subscription_items?subscription={id}"), vec![item]);
        Ok(with_nulls(
            subscription,
            "application application_fee_percent billing_cycle_anchor_config billing_thresholds collection_details \
             customer_account days_until_due default_source managed_payments next_pending_invoice_item_invoice \
             on_behalf_of pause_collection payment_settings pending_invoice_item_interval pending_setup_intent \
             pending_update presentment_details schedule status_details test_clock transfer_data trial_settings",
        ))
    }

    fn subscription_item(&self, subscription: &Value, period: &Period) -> Result<Value, RequestError> {
        let id = text(&subscription["id"]);
        let notes = &subscription["notes"];
        let created = self.created(subscription);
        let own_id = |prefix: &str| format!("{prefix}_{}", id.trim_start_matches("sub_"));
        let cost = amount(subscription, &subscription["minor_units"])?;
        let recurring = json!({
            "interval": notes["interval"], "interval_count": 1, "usage_type": "licensed", "meter": null,
            "trial_period_days": null,
        });
        // A plan is the older form of a price, and the two objects share these fields.
        let shared_fields = json!({
            "id": notes["price"].as_str().map_or(own_id("price"), str::to_owned), "product": own_id("prod"),
            "nickname": subscription["reference"], "currency": text(&subscription["currency"]).to_lowercase(),
            "active": true, "billing_scheme": "per_unit", "created": created, "livemode": false, "metadata": {},
            "tiers": null, "tiers_mode": null,
        });
        let plan = json!({"object": "plan", "amount": cost, "amount_decimal": cost.to_string(), "transform_usage": null});
        let price = json!({
            "object": "price", "type": "recurring", "recurring": recurring, "unit_amount": cost,
            "unit_amount_decimal": cost.to_string(), "tax_behavior": "unspecified",
        });
        let price = with_nulls(price, "currency_options custom_unit_amount lookup_key transform_quantity");
        let item = json!({
            "object": "subscription_item", "id": own_id("si"), "subscription": id, "created": created, "quantity": 1,
            "current_period_start": period.start, "current_period_end": period.end,
            "price": merged(shared_fields.clone(), price), "plan": merged(merged(shared_fields, plan), recurring),
            "discounts": [], "tax_rates": [], "metadata": {},
        });
        Ok(with_nulls(item, "billed_until billing_thresholds current_trial"))
    }

    pub(super) fn dispute(&self, record: &Value) -> Result<Value, RequestError> {
        let charge = self.records.get(RecordKind::Charge, text(&record["party"])).unwrap_or_default();
        let fields = EVIDENCE.split_whitespace().map(|path| path.trim_start_matches("evidence."));
        let given: Value =
            fields.map(|field| (field, record["notes"][format!("evidence[{field}]")].clone())).collect();
        let has_evidence =
            given.as_object().is_some_and(|given| given.values().any(|value| !value.is_null()));
        let evidence = with_nulls(
            merged(given, json!({"enhanced_evidence": {}})),
            "appeal cancellation_policy customer_communication customer_signature duplicate_charge_documentation \
             receipt refund_policy service_documentation shipping_documentation uncategorized_file",
        );
        let is_submitted = record["status"] == "under_review";
        let details = json!({
            "due_by": self.created(record) + SECONDS_TO_ANSWER_A_DISPUTE, "past_due": false, "has_evidence": has_evidence,
            "submission_count": u8::from(is_submitted), "enhanced_eligibility": {}, "appeal_method": null,
            "submission_method": if is_submitted { "manual" } else { "not_submitted" },
        });
        let dispute = json!({
            "amount": amount(record, &record["minor_units"])?, "charge": record["party"],
            "payment_intent": intent_of(&charge), "reason": record["notes"]["reason"], "status": record["status"],
            "evidence": evidence, "evidence_details": details, "is_charge_refundable": false,
            "balance_transactions": [], "enhanced_eligibility_types": [],
        });
        Ok(with_nulls(dispute, "intended_submission_method network_reason_code payment_method_details"))
    }

    pub(super) fn event(&self, record: &Value) -> Result<Value, RequestError> {
        let Some((name, resource)) = EVENT_TYPES.iter().find(|(name, _)| record["event"] == *name) else {
            return Err(RequestError::NotSimulated(format!(
                " with an event of the type {}",
                record["event"]
            )));
        };
        let event = json!({
            "object": "event", "id": record["id"], "type": name, "created": self.created(record),
            "data": {"object": self.object(*resource, &record["record"])?, "previous_attributes": null},
            "request": {"id": null, "idempotency_key": null}, "pending_webhooks": 0, "livemode": false, "label": LABEL,
        });
        Ok(with_nulls(event, "account api_version context"))
    }
}
