//! Making customers, payment intents, refunds and transfers.

use dryworld_world::Money;
use serde_json::{Value, json};

use super::objects::{Resource, intent_id};
use super::{ApiRequest, Refusal, error};

const CUSTOMER: &[&str] = &[
    "name",
    "email",
    "description",
    "metadata",
    "phone",
    "address",
    "shipping",
    "payment_method",
    "invoice_settings",
    "preferred_locales",
];
const CONFIRMATION: &[&str] = &[
    "payment_method",
    "off_session",
    "return_url",
    "receipt_email",
    "shipping",
    "setup_future_usage",
    "error_on_requires_action",
];
const INTENT: &[&str] = &[
    "amount",
    "currency",
    "customer",
    "confirm",
    "description",
    "metadata",
    "transfer_group",
    "payment_method_types",
    "allowed_payment_method_types",
    "automatic_payment_methods",
    "statement_descriptor",
    "statement_descriptor_suffix",
];
const REFUND: &[&str] = &["amount", "charge", "payment_intent", "reason", "metadata"];
const TRANSFER: &[&str] = &["amount", "currency", "destination", "description", "metadata", "transfer_group"];

/// A payment intent that waits to be confirmed.
#[derive(Clone)]
pub(super) struct OpenIntent {
    id: String,
    /// What its charge will be called with.
    arguments: Value,
    minor_units: u64,
    made_with: Option<String>,
    /// The idempotency key of the request that may have confirmed it.
    confirmed_with: Option<String>,
}

impl OpenIntent {
    pub(super) fn object(&self) -> Value {
        let arguments = &self.arguments;
        let mut object = Resource::PaymentIntent.object(&json!({
            "notes": arguments["processor"], "party": arguments["customer"],
            "minor_units": self.minor_units, "currency": arguments["currency"],
        }));
        let has_method = !object["payment_method"].is_null();
        object["status"] =
            if has_method { "requires_confirmation" } else { "requires_payment_method" }.into();
        object["amount_received"] = 0.into();
        object
    }
}

fn refused(status: u16, kind: &str, code: &str, message: &str) -> Refusal {
    Refusal::Response(Box::new(error(status, kind, code, "", message)))
}

impl ApiRequest {
    pub(super) async fn create(&mut self) -> Result<Value, Refusal> {
        match self.resource {
            Resource::Charge => Err(Refusal::NotSimulated(String::new())),
            Resource::Customer => {
                self.params.only(CUSTOMER)?;
                let (name, email) = (self.params.text("name").unwrap_or_default(), self.params.text("email"));
                let arguments = json!({"name": name, "email": email, "processor": self.params.notes()});
                self.write(arguments, self.key.clone(), "").await
            }
            Resource::PaymentIntent => self.create_intent().await,
            Resource::Refund => self.refund().await,
            Resource::Transfer => {
                self.params.only(TRANSFER)?;
                let arguments = self.transfer(
                    ("account", self.params.required("destination")?),
                    self.amount()?,
                    self.params.required("currency")?,
                )?;
                self.write(arguments, self.key.clone(), "destination").await
            }
        }
    }

    fn amount(&self) -> Result<u64, Refusal> {
        self.params.required("amount").and(self.params.count("amount")).map(Option::unwrap_or_default)
    }

    /// The arguments of a tool that moves money.
    fn transfer(
        &self,
        (field, party): (&str, &str),
        minor_units: u64,
        currency: &str,
    ) -> Result<Value, Refusal> {
        let money = Money::from_minor_units(&minor_units.to_string(), currency);
        let money = money.map_err(|error| Refusal::Invalid("", "currency".to_owned(), error.to_string()))?;
        Ok(json!({
            field: party, "amount": money.decimal(), "currency": money.currency(),
            "reference": self.params.reference(), "processor": self.params.notes(),
        }))
    }

    async fn write(
        &mut self,
        arguments: Value,
        key: Option<String>,
        missing: &str,
    ) -> Result<Value, Refusal> {
        let record = self.call(self.resource.writer(), arguments, key, missing).await?;
        let Some(reason) = record["reason"].as_str() else { return Ok(self.resource.object(&record)) };
        Err(match self.resource {
            Resource::PaymentIntent => refused(402, "card_error", "card_declined", reason),
            _ if reason.contains("balance") => {
                refused(400, "invalid_request_error", "balance_insufficient", reason)
            }
            Resource::Refund if self.params.text("amount").is_none() => {
                refused(400, "invalid_request_error", "charge_already_refunded", reason)
            }
            Resource::Refund => refused(400, "invalid_request_error", "amount_too_large", reason),
            _ => refused(400, "invalid_request_error", "account_invalid", reason),
        })
    }

    async fn refund(&mut self) -> Result<Value, Refusal> {
        self.params.only(REFUND)?;
        let param = if self.params.text("charge").is_some() { "charge" } else { "payment_intent" };
        let name = self.params.required(param)?;
        let missing =
            || Refusal::Invalid("resource_missing", param.to_owned(), format!("No such {param}: '{name}'"));
        let charge = self.charge(name).await.ok_or_else(missing)?;
        let [id, currency] = ["id", "currency"].map(|field| charge[field].as_str().unwrap_or_default());
        // With nothing left, asking for the whole charge gets the refusal that is due.
        let left = charge["refundable"]
            .as_u64()
            .filter(|left| *left > 0)
            .or(charge["minor_units"].as_u64())
            .unwrap_or(0);
        let amount = match (self.params.count("amount")?, &self.key) {
            (Some(amount), _) => amount,
            (None, Some(key)) => {
                *self.line.current().state::<super::Till>().whole_refunds.entry(key.clone()).or_insert(left)
            }
            (None, None) => left,
        };
        let mut arguments = self.transfer(("charge", id), amount, currency)?;
        arguments["processor"]["payment_intent"] = intent_id(id, &charge["notes"]).into();
        self.write(arguments, self.key.clone(), param).await
    }

    async fn create_intent(&mut self) -> Result<Value, Refusal> {
        self.params.only(&[INTENT, CONFIRMATION].concat())?;
        let (minor_units, currency) = (self.amount()?, self.params.required("currency")?);
        let customer = self
            .params
            .text("customer")
            .ok_or_else(|| Refusal::NotSimulated(" without `customer`".to_owned()))?;
        let mut arguments = self.transfer(("customer", customer), minor_units, currency)?;
        if self.params.text("confirm").is_some_and(|confirm| confirm.eq_ignore_ascii_case("true")) {
            return self.write(arguments, self.key.clone(), "customer").await;
        }
        self.read(Resource::Customer, json!({"id": customer}), "customer").await?;
        let mut current = self.line.current();
        let intents = &mut current.state::<super::Till>().open_intents;
        let earlier = intents.iter().find(|intent| self.key.is_some() && intent.made_with == self.key);
        let id =
            earlier.map_or_else(|| format!("pi_open{:02}", intents.len() + 1), |earlier| earlier.id.clone());
        arguments["processor"]["payment_intent"] = id.as_str().into();
        self.replayed = earlier.is_some();
        match earlier {
            Some(earlier) if earlier.arguments == arguments => Ok(earlier.object()),
            Some(_) => Err(refused(
                400,
                "idempotency_error",
                "",
                "This idempotency key was already used with other parameters.",
            )),
            None => {
                let intent = OpenIntent {
                    id,
                    arguments,
                    minor_units,
                    made_with: self.key.clone(),
                    confirmed_with: None,
                };
                intents.push(intent.clone());
                Ok(intent.object())
            }
        }
    }

    pub(super) fn open_intent(&self, id: &str) -> Option<OpenIntent> {
        self.line.current().state::<super::Till>().open_intents.iter().find(|intent| intent.id == id).cloned()
    }

    /// One intent is charged once, whatever keys its confirmations have.
    pub(super) async fn confirm(&mut self, id: &str) -> Result<Value, Refusal> {
        self.params.only(CONFIRMATION)?;
        let (code, succeeded) =
            ("payment_intent_unexpected_state", "This PaymentIntent has already succeeded.");
        let Some(intent) = self.open_intent(id) else {
            return Err(match self.charge(id).await {
                Some(_) => Refusal::Invalid(code, String::new(), succeeded.to_owned()),
                None => Refusal::Invalid(
                    "resource_missing",
                    "id".to_owned(),
                    format!("No such payment_intent: '{id}'"),
                ),
            });
        };
        let confirmed = self.write(intent.arguments, Some(format!("confirm {id}")), "customer").await;
        if !self.replayed {
            let mut current = self.line.current();
            let intents = &mut current.state::<super::Till>().open_intents;
            intents
                .iter_mut()
                .filter(|open| open.id == id)
                .for_each(|open| open.confirmed_with = self.key.clone());
        } else if confirmed.is_ok() && (self.key.is_none() || self.key != intent.confirmed_with) {
            self.replayed = false;
            return Err(refused(400, "invalid_request_error", code, succeeded));
        }
        confirmed
    }
}
