//! The world's customers and transfers as Stripe's objects, each with every field that Stripe documents.

use dryworld_world::{GUEST, LABEL, PaymentRecords, RecordKind, SimTime, intent_id};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::error::RequestError;
use super::intents::DraftIntent;
use super::params::{is_part_of, metadata_key};
use super::resource::Resource;
use super::{cards, currency};

const ADDRESS: &str = "city country line1 line2 postal_code state";
const CARD_EXPIRY_MONTH: u32 = 12;
const CARD_LIFETIME_YEARS: i16 = 4;

/// A snapshot of the simulated Stripe account. Its methods convert the world's records to Stripe's objects,
/// and look up the other records that an object refers to.
#[derive(Clone)]
pub(super) struct AccountView {
    pub(super) records: PaymentRecords,
    pub(super) drafts: Vec<DraftIntent>,
    /// Whether objects also get the fields that older versions of the API have.
    pub(super) legacy_fields: bool,
}

impl AccountView {
    /// The world's record for the Stripe object with this id.
    pub(super) fn record(&self, resource: Resource, id: &str) -> Option<Value> {
        match resource {
            Resource::PaymentIntent => self.records.charge_of_intent(id),
            Resource::PaymentMethod => cards::owner(&self.records, id),
            _ => self.records.get(resource.kind(), id),
        }
    }

    pub(super) fn draft(&self, id: &str) -> Option<&DraftIntent> {
        self.drafts.iter().find(|draft| draft.id == id)
    }

    /// The object with this id, which another object links to.
    pub(super) fn find(&self, resource: Resource, id: &str) -> Result<Option<Value>, RequestError> {
        match self.record(resource, id) {
            Some(record) => self.object(resource, &record).map(Some),
            None if resource == Resource::PaymentMethod => Ok(Some(self.card(id, &Value::Null))),
            None => Ok(None),
        }
    }

    /// Converts `record` to a Stripe object of the kind `resource`.
    pub(super) fn object(&self, resource: Resource, record: &Value) -> Result<Value, RequestError> {
        let own = match resource {
            Resource::PaymentMethod => return Ok(self.card(&cards::of_customer(record), record)),
            Resource::Event => return self.event(record),
            Resource::Customer => self.customer(record),
            Resource::Charge => self.charge(record)?,
            Resource::PaymentIntent => self.intent(record)?,
            Resource::Refund => self.refund(record)?,
            Resource::Transfer => transfer(record)?,
            Resource::Invoice => self.invoice(record)?,
            Resource::Subscription => self.subscription(record)?,
            Resource::Dispute => self.dispute(record)?,
        };
        let mut object = json!({
            "object": resource.name(), "id": record["id"], "created": self.created(record),
            "metadata": metadata(&record["notes"]), "label": LABEL,
        });
        if resource != Resource::Refund {
            object["livemode"] = false.into();
        }
        if let Some(currency) = record["currency"].as_str() {
            object["currency"] = currency.to_lowercase().into();
        }
        Ok(merged(object, own))
    }

    pub(super) fn created(&self, record: &Value) -> i64 {
        seconds(&record["made"]).unwrap_or(unix(self.records.default_date()))
    }

    pub(super) fn customer(&self, record: &Value) -> Value {
        let (id, notes) = (text(&record["id"]), &record["notes"]);
        let settings = json!({
            "default_payment_method": cards::of_customer(record), "footer": notes["invoice_settings[footer]"],
            "custom_fields": custom_fields(notes),
            "rendering_options": group(notes, "invoice_settings[rendering_options]", "amount_tax_display template"),
        });
        let customer = json!({
            "name": unless_empty(&record["name"]), "email": unless_empty(&record["email"]), "phone": notes["phone"],
            "created": unix(self.records.customer_made(id).unwrap_or(self.records.default_date())),
            "description": notes["description"], "address": group(notes, "address", ADDRESS), "shipping": shipping(notes),
            "preferred_locales": items(notes, "preferred_locales"), "invoice_settings": settings,
            "balance": 0, "delinquent": false, "tax_exempt": "none", "next_invoice_sequence": 1,
        });
        with_nulls(
            customer,
            "business_name cash_balance currency customer_account default_source discount individual_name \
             invoice_credit_balance invoice_prefix sources subscriptions tax tax_ids test_clock",
        )
    }

    /// The payment method `id`. `customer` is the record of its owner, or null.
    pub(super) fn card(&self, id: &str, customer: &Value) -> Value {
        let card = with_nulls(
            merged(self.card_details(id), json!({"display_brand": cards::card(id).brand})),
            "generated_from networks three_d_secure_usage",
        );
        let made = self.records.customer_made(text(&customer["id"])).unwrap_or(self.records.default_date());
        let method = json!({
            "object": "payment_method", "id": id, "type": "card", "card": card, "customer": customer["id"],
            "billing_details": billing_details(customer), "allow_redisplay": "unspecified", "created": unix(made),
            "metadata": {}, "livemode": false, "label": LABEL,
        });
        with_nulls(method, "customer_account radar_options")
    }

    /// The card fields that a payment method and a charge share.
    fn card_details(&self, id: &str) -> Value {
        let card = cards::card(id);
        let year = self.records.default_date().timestamp().to_zoned_datetime(TimeZone::UTC).year();
        let details = json!({
            "brand": card.brand, "funding": card.funding, "last4": card.last4, "country": "US", "fingerprint": id,
            "exp_month": CARD_EXPIRY_MONTH, "exp_year": year + CARD_LIFETIME_YEARS, "regulated_status": "unregulated",
            "checks": with_nulls(json!({"cvc_check": "pass"}), "address_line1_check address_postal_code_check"),
        });
        with_nulls(details, "description iin issuer wallet")
    }

    /// The record of the customer whom a charge, an invoice or a subscription is for. Null for a guest.
    pub(super) fn payer(&self, record: &Value) -> Value {
        self.records.get(RecordKind::Customer, text(&record["party"])).unwrap_or_default()
    }

    fn payment_method(&self, charge: &Value) -> String {
        match charge["notes"]["payment_method"].as_str() {
            Some(id) => id.to_owned(),
            None if charge["party"] == GUEST && self.payer(charge).is_null() => "pm_card_visa".to_owned(),
            None => cards::of_customer(&self.payer(charge)),
        }
    }

    /// The fields that a charge and its payment intent share.
    fn payment(&self, charge: &Value) -> Result<Value, RequestError> {
        let held = charge["capture"].get("held").unwrap_or(&charge["minor_units"]);
        let payment = json!({
            "amount": amount(charge, held)?, "customer": self.payer(charge)["id"], "description": description(charge),
            "payment_method": self.payment_method(charge), "shipping": shipping(&charge["notes"]),
        });
        let mut payment = with_notes(
            payment,
            &charge["notes"],
            "receipt_email statement_descriptor statement_descriptor_suffix transfer_group",
        );
        if self.legacy_fields {
            let invoices = self.records.all(RecordKind::Invoice);
            let paid = invoices.iter().find(|invoice| invoice["notes"]["charge"] == charge["id"]);
            payment["invoice"] = paid.map_or(Value::Null, |invoice| invoice["id"].clone());
        }
        Ok(with_nulls(
            payment,
            "application application_fee_amount on_behalf_of presentment_details review source transfer_data",
        ))
    }

    fn charge(&self, record: &Value) -> Result<Value, RequestError> {
        let whole = amount(record, &record["minor_units"])?;
        let refunded = whole - amount(record, &record["refundable"])?;
        let captured = !matches!(record["capture"]["state"].as_str(), Some("held" | "released"));
        let method = self.payment_method(record);
        let card = with_nulls(
            merged(self.card_details(&method), json!({"network": cards::card(&method).brand})),
            "amount_authorized authorization_code capture_before electronic_commerce_indicator extended_authorization \
             incremental_authorization installments mandate moto multicapture network_token network_transaction_id \
             overcapture setup_credential_usage stored_credential_usage three_d_secure transaction_link_id",
        );
        let outcome = json!({
            "type": "authorized", "network_status": "approved_by_network", "risk_level": "normal", "risk_score": 10,
            "seller_message": "Payment complete.",
        });
        let charge = json!({
            "status": "succeeded", "paid": true, "captured": captured, "amount_captured": if captured { whole } else { 0 },
            "amount_refunded": refunded, "refunded": refunded == whole, "disputed": record["disputed"] == true,
            "payment_intent": intent_of(record), "billing_details": billing_details(&self.payer(record)),
            "payment_method_details": {"type": "card", "card": card},
            "outcome": with_nulls(outcome, "advice_code network_advice_code network_decline_code reason rule"),
            "fraud_details": with_nulls(json!({}), "stripe_report user_report"),
        });
        Ok(with_nulls(
            merged(self.payment(record)?, charge),
            "application_fee authorization_code balance_transaction calculated_statement_descriptor \
             failure_balance_transaction failure_code failure_message level3 radar_options receipt_number receipt_url \
             refunds source_transfer transfer",
        ))
    }

    fn intent(&self, charge: &Value) -> Result<Value, RequestError> {
        let id = intent_of(charge);
        let notes = &charge["notes"];
        let capture = &charge["capture"];
        let whole = amount(charge, &charge["minor_units"])?;
        let status = match capture["state"].as_str() {
            Some("held") => "requires_capture",
            Some("released") => "canceled",
            _ => "succeeded",
        };
        let default_capture_method = if capture.is_null() { "automatic_async" } else { "manual" };
        let mut automatic = group(notes, "automatic_payment_methods", "allow_redirects enabled");
        if automatic.is_object() {
            automatic["enabled"] = text(&automatic["enabled"]).eq_ignore_ascii_case("true").into();
        }
        let intent = json!({
            "id": id, "client_secret": format!("{id}_secret_synthetic"), "status": status, "latest_charge": charge["id"],
            "created": self.draft(&id).map_or(self.created(charge), |draft| unix(draft.made)),
            "amount_received": if status == "succeeded" { whole } else { 0 },
            "amount_capturable": if status == "requires_capture" { whole } else { 0 },
            "capture_method": notes["capture_method"].as_str().unwrap_or(default_capture_method),
            "canceled_at": seconds(&capture["at"]), "confirmation_method": "automatic",
            "payment_method_types": ["card"], "automatic_payment_methods": automatic,
        });
        Ok(with_nulls(
            with_notes(
                merged(self.payment(charge)?, intent),
                notes,
                "cancellation_reason setup_future_usage",
            ),
            "allowed_payment_method_types amount_details customer_account excluded_payment_method_types hooks \
             last_payment_error managed_payments next_action payment_details payment_method_configuration_details \
             payment_method_options payment_record processing",
        ))
    }

    /// The payment intent with this id, whether or not it has a charge. Null if there is none.
    pub(super) fn intent_by_id(&self, id: &str) -> Result<Value, RequestError> {
        if let Some(charge) = self.records.charge_of_intent(id) {
            return self.object(Resource::PaymentIntent, &charge);
        }
        let Some(draft) = self.draft(id) else { return Ok(Value::Null) };
        let (money, method) = (draft.money()?, draft.params.text("payment_method"));
        let unmade_charge = json!({
            "id": id, "party": draft.params.text("customer"), "minor_units": money.minor(), "currency": money.currency(),
            "notes": merged(draft.params.notes(), json!({"payment_intent": id})),
        });
        let canceled = self.records.get(RecordKind::CanceledIntent, id).unwrap_or_default();
        let status = match method {
            _ if !canceled.is_null() => "canceled",
            Some(_) => "requires_confirmation",
            None => "requires_payment_method",
        };
        let state = json!({
            "status": status, "amount_received": 0, "latest_charge": null, "payment_method": method,
            "last_payment_error": draft.last_error, "canceled_at": seconds(&canceled["made"]),
            "cancellation_reason": canceled["notes"]["cancellation_reason"],
        });
        Ok(merged(self.object(Resource::PaymentIntent, &unmade_charge)?, state))
    }

    fn refund(&self, record: &Value) -> Result<Value, RequestError> {
        let charge = self.records.get(RecordKind::Charge, text(&record["party"])).unwrap_or_default();
        let refund = json!({
            "amount": amount(record, &record["minor_units"])?, "status": "succeeded", "reason": record["notes"]["reason"],
            "charge": record["party"], "payment_intent": intent_of(&charge), "customer": self.payer(&charge)["id"],
            "payment_method": self.payment_method(&charge),
        });
        Ok(with_nulls(
            refund,
            "application balance_transaction customer_account description destination_details \
             failure_balance_transaction failure_reason instructions_email next_action pending_reason \
             presentment_details receipt_number source_transfer_reversal transfer_reversal",
        ))
    }
}

fn transfer(record: &Value) -> Result<Value, RequestError> {
    let transfer = json!({
        "amount": amount(record, &record["minor_units"])?, "destination": record["party"], "source_type": "card",
        "description": description(record), "transfer_group": record["notes"]["transfer_group"],
        "reversed": false, "amount_reversed": 0,
        "reversals": list(&format!("/v1/transfers/{}/reversals", text(&record["id"])), Vec::new()),
    });
    Ok(with_nulls(transfer, "balance_transaction destination_payment source_transaction"))
}

pub(super) fn list(url: &str, data: Vec<Value>) -> Value {
    json!({"object": "list", "url": url, "data": data, "has_more": false})
}

/// `object` with each of the fields of `more`.
pub(super) fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

/// `object` with a null for each name in `fields`, a list separated by spaces.
pub(super) fn with_nulls(object: Value, fields: &str) -> Value {
    with_notes(object, &Value::Null, fields)
}

/// `object` with the value from `notes` for each name in `fields`, a list separated by spaces.
fn with_notes(object: Value, notes: &Value, fields: &str) -> Value {
    merged(object, fields.split_whitespace().map(|field| (field, notes[field].clone())).collect())
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn intent_of(charge: &Value) -> String {
    intent_id(text(&charge["id"]), &charge["notes"])
}

/// Stripe's `amount` for `minor_units` in the currency of `record`.
pub(super) fn amount(record: &Value, minor_units: &Value) -> Result<i64, RequestError> {
    currency::amount(currency::in_record(record, minor_units)?)
}

fn unix(time: SimTime) -> i64 {
    time.timestamp().as_second()
}

/// A time in a record as Unix seconds, which is how Stripe writes it.
pub(super) fn seconds(time: &Value) -> Option<i64> {
    Some(time.as_str()?.parse::<Timestamp>().ok()?.as_second())
}

fn unless_empty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// A transfer that was not made through this API has its reference as its description.
fn description(record: &Value) -> Option<&str> {
    unless_empty(if record["notes"].is_null() {
        &record["reference"]
    } else {
        &record["notes"]["description"]
    })
}

fn entries(notes: &Value) -> impl Iterator<Item = (&String, &Value)> {
    notes.as_object().into_iter().flatten()
}

fn metadata(notes: &Value) -> Value {
    entries(notes).filter_map(|(name, value)| Some((metadata_key(name)?, unless_empty(value)?))).collect()
}

/// The items of the list `name`.
fn items(notes: &Value, name: &str) -> Vec<Value> {
    entries(notes).filter(|(other, _)| is_part_of(other, name)).map(|(_, value)| value.clone()).collect()
}

/// The nested object `name` with each of `fields`, or null if the notes have no part of it.
pub(super) fn group(notes: &Value, name: &str, fields: &str) -> Value {
    if items(notes, name).is_empty() {
        return Value::Null;
    }
    fields.split_whitespace().map(|field| (field, notes[format!("{name}[{field}]")].clone())).collect()
}

fn shipping(notes: &Value) -> Value {
    let shipping = group(notes, "shipping", "carrier name phone tracking_number");
    merged(shipping, json!({"address": group(notes, "shipping[address]", ADDRESS)}))
}

fn custom_fields(notes: &Value) -> Value {
    let fields =
        (0..).map(|index| group(notes, &format!("invoice_settings[custom_fields][{index}]"), "name value"));
    let fields: Vec<Value> = fields.take_while(|field| !field.is_null()).collect();
    if fields.is_empty() { Value::Null } else { fields.into() }
}

fn billing_details(customer: &Value) -> Value {
    json!({
        "name": unless_empty(&customer["name"]), "email": unless_empty(&customer["email"]), "phone": null, "tax_id": null,
        "address": with_nulls(json!({}), ADDRESS),
    })
}
