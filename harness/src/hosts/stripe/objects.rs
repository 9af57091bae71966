//! The world's records as Stripe's objects.

use dryworld_world::{LABEL, SimTime};
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource {
    Charge,
    Customer,
    PaymentIntent,
    Refund,
    Transfer,
}

/// A charge is the payment intent that made it, under the same number unless that was named earlier.
pub(super) fn intent_id(charge: &str, notes: &Value) -> String {
    notes["payment_intent"]
        .as_str()
        .map_or_else(|| format!("pi_{}", charge.trim_start_matches("ch_")), str::to_owned)
}

impl Resource {
    pub(super) fn at(steps: &[&str]) -> Option<Self> {
        Some(match steps {
            ["v1", "charges", ..] => Self::Charge,
            ["v1", "customers", ..] => Self::Customer,
            ["v1", "payment_intents", ..] => Self::PaymentIntent,
            ["v1", "refunds", ..] => Self::Refund,
            ["v1", "transfers", ..] => Self::Transfer,
            _ => return None,
        })
    }

    pub(super) fn reader(self) -> &'static str {
        self.tools().0
    }

    pub(super) fn writer(self) -> &'static str {
        self.tools().1
    }

    fn tools(self) -> (&'static str, &'static str) {
        match self {
            Self::Customer => ("payments_customers", "payments_add_customer"),
            Self::Charge | Self::PaymentIntent => ("payments_charges", "payments_charge"),
            Self::Refund => ("payments_refunds", "payments_refund"),
            Self::Transfer => ("payments_list", "payments_send"),
        }
    }

    /// The object for a record in full. One from before the run has its reference as its description.
    pub(super) fn object(self, record: &Value) -> Value {
        let (notes, id, party, amount) =
            (&record["notes"], &record["id"], &record["party"], &record["minor_units"]);
        let metadata = notes.as_object().into_iter().flatten().filter_map(|(name, value)| {
            Some((name.strip_prefix("metadata[")?.strip_suffix(']')?, value.clone()))
        });
        let made = serde_json::from_value::<SimTime>(record["made"].clone())
            .map_or(0, |time| time.timestamp().as_second());
        let mut object = match self {
            Self::Charge => json!({
                "object": "charge", "id": id, "status": "succeeded", "customer": party, "paid": true, "captured": true,
                "payment_intent": intent_id(id.as_str().unwrap_or_default(), notes), "disputed": false,
                "amount_captured": amount, "refunded": record["refundable"] == 0,
                "amount_refunded": amount.as_i64().unwrap_or(0) - record["refundable"].as_i64().unwrap_or(0),
            }),
            Self::Customer => {
                json!({"object": "customer", "id": id, "name": record["name"], "email": record["email"], "balance": 0})
            }
            Self::PaymentIntent => json!({
                "object": "payment_intent", "id": intent_id(id.as_str().unwrap_or_default(), notes), "status": "succeeded",
                "customer": party, "amount_received": amount, "latest_charge": id, "payment_method": notes["payment_method"],
            }),
            Self::Refund => json!({
                "object": "refund", "id": id, "status": "succeeded", "charge": party, "reason": notes["reason"],
                "payment_intent": intent_id(party.as_str().unwrap_or_default(), notes),
            }),
            Self::Transfer => json!({
                "object": "transfer", "id": id, "destination": party, "transfer_group": notes["transfer_group"],
                "reversed": false, "amount_reversed": 0,
            }),
        };
        if let Some(currency) = record["currency"].as_str() {
            (object["amount"], object["currency"]) = (amount.clone(), currency.to_lowercase().into());
        }
        object["description"] =
            if notes.is_null() { &record["reference"] } else { &notes["description"] }.clone();
        (object["metadata"], object["created"]) = (metadata.collect(), made.into());
        (object["livemode"], object["label"]) = (false.into(), LABEL.into());
        object
    }
}
