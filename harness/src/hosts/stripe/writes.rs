//! The requests that move money or make a customer, apart from those that make a payment intent.

use dryworld_world::tool_names::{BILLING_HOLD, PAYMENTS_CHARGE};
use dryworld_world::{Decline, GUEST, Money};
use serde_json::{Value, json};

use super::error::{ApiError, RequestError};
use super::objects::{intent_of, text};
use super::params::{Params, invalid};
use super::request::ApiRequest;
use super::resource::Resource;
use super::{cards, currency};

const REFUND_REASONS: &[&str] = &["duplicate", "fraudulent", "requested_by_customer"];

/// The arguments of a tool that moves money. `party_argument` is what that tool calls the party.
fn transfer_arguments(party_argument: &str, party: &str, money: Money, params: &Params) -> Value {
    json!({
        party_argument: party, "amount": money.decimal(), "currency": money.currency(),
        "reference": params.reference(), "processor": params.notes(),
    })
}

impl ApiRequest<'_> {
    pub(super) async fn create_customer(&mut self) -> Result<Value, RequestError> {
        self.check_saved_card()?;
        let (name, email) = (self.params.text("name").unwrap_or_default(), self.params.text("email"));
        let arguments = json!({"name": name, "email": email, "processor": self.params.notes()});
        let customer = self.write(self.route.tool(), arguments, "id").await?;
        self.view.object(Resource::Customer, &customer)
    }

    /// Refuses to save a declining test card for a customer. It would have to decline their later charges,
    /// which is not simulated.
    pub(super) fn check_saved_card(&self) -> Result<(), RequestError> {
        for param in ["payment_method", "invoice_settings[default_payment_method]"] {
            if let Some(id) = self.params.text(param)
                && cards::declines(id)?
            {
                return Err(RequestError::unsupported(id));
            }
        }
        Ok(())
    }

    pub(super) async fn transfer(&mut self) -> Result<Value, RequestError> {
        let params = &self.params;
        let account = params.required("destination")?;
        let money = currency::money(params.required_count("amount")?, params.required("currency")?)?;
        let arguments = transfer_arguments("account", account, money, params);
        let result = self.write(self.route.tool(), arguments, "destination").await?;
        let Some(decline) = Decline::in_result(&result) else {
            return self.view.object(Resource::Transfer, &result);
        };
        let code = if decline == Decline::LowBalance { "balance_insufficient" } else { "account_invalid" };
        Err(RequestError::after_call(ApiError::invalid(decline.reason()).code(code)))
    }

    pub(super) async fn refund(&mut self) -> Result<Value, RequestError> {
        self.params.choice("reason", REFUND_REASONS)?;
        let charge = self.charge_to_refund()?;
        let (id, intent) = (text(&charge["id"]), intent_of(&charge));
        self.view.object(Resource::Charge, &charge)?;
        let money = match self.params.count("amount")? {
            Some(amount) => currency::money(amount, text(&charge["currency"]))?,
            // If nothing is left, ask for the whole charge, so that the tool declines as Stripe would.
            None if charge["refundable"] == 0 => currency::in_record(&charge, &charge["minor_units"])?,
            None => currency::in_record(&charge, &charge["refundable"])?,
        };
        let mut arguments = transfer_arguments("charge", id, money, &self.params);
        arguments["processor"]["payment_intent"] = intent.into();
        let result = self.write(self.route.tool(), arguments, "charge").await?;
        let Some(decline) = Decline::in_result(&result) else {
            return self.view.object(Resource::Refund, &result);
        };
        let is_refunded =
            self.view.record(Resource::Charge, id).is_some_and(|charge| charge["refundable"] == 0);
        let error = ApiError::invalid(decline.reason());
        Err(RequestError::after_call(match decline {
            Decline::LowBalance => error.code("balance_insufficient"),
            Decline::Disputed => error.code("charge_disputed"),
            Decline::MoreThanLeft if is_refunded => {
                ApiError::invalid(format!("Charge {id} has already been refunded."))
                    .code("charge_already_refunded")
            }
            Decline::MoreThanLeft => error.code("amount_too_large").param("amount"),
            _ => error.code("charge_not_refundable"),
        }))
    }

    fn charge_to_refund(&self) -> Result<Value, RequestError> {
        if let Some(id) = self.params.text("charge") {
            let charge = self
                .view
                .record(Resource::Charge, id)
                .ok_or_else(|| RequestError::Invalid(self.no_such("charge")))?;
            if self.params.text("payment_intent").is_some_and(|intent| intent != intent_of(&charge)) {
                return Err(invalid(
                    "payment_intent",
                    format!("Charge {id} is not of this PaymentIntent."),
                    None,
                ));
            }
            // At Stripe this would release the hold, which is not the effect that the refund tool has.
            if charge["capture"]["state"] == "held" {
                return Err(RequestError::NotSimulated(" of a charge that is not captured".to_owned()));
            }
            return Ok(charge);
        }
        let intent = self.params.required("payment_intent")?;
        match self.view.record(Resource::PaymentIntent, intent) {
            Some(charge) => Ok(charge),
            None if self.view.draft(intent).is_some() => {
                let message =
                    format!("This PaymentIntent ({intent}) does not have a successful charge to refund.");
                Err(invalid("payment_intent", message, None))
            }
            None => Err(RequestError::Invalid(self.no_such("payment_intent"))),
        }
    }

    /// The arguments that charge `money` to the card and the customer in `params`, or hold it there.
    pub(super) fn charge_arguments(&self, money: Money, params: &Params) -> Result<Value, RequestError> {
        let customer = params.text("customer");
        let mut arguments = transfer_arguments("customer", customer.unwrap_or(GUEST), money, params);
        if customer.is_none()
            && let Some(notes) = arguments["processor"].as_object_mut()
        {
            notes.remove("customer");
        }
        match params.text("payment_method") {
            None if customer.is_none() => {
                let message = "There is no payment method to charge. Give one, or a customer who has one.";
                return Err(invalid("payment_method", message, Some("parameter_missing")));
            }
            None => {}
            Some(card) if cards::declines(card)? => arguments["processor"]["card_declines"] = true.into(),
            Some(card) => {
                let is_own = |customer: Value| cards::of_customer(&customer) == card;
                if !customer.and_then(|id| self.view.record(Resource::Customer, id)).is_some_and(is_own)
                    && let Some(owner) = cards::owner(&self.view.records, card)
                {
                    let message = format!(
                        "{card} belongs to the customer {}. Give them as `customer`.",
                        text(&owner["id"])
                    );
                    return Err(invalid("payment_method", message, None));
                }
            }
        }
        Ok(arguments)
    }

    /// Handles `POST /v1/charges`, the older way to charge a card. A test token such as `tok_visa` stands for
    /// the test card `pm_card_visa`.
    pub(super) async fn create_charge(&mut self) -> Result<Value, RequestError> {
        let mut params = self.params.clone();
        if let Some(source) = params.remove("source").first() {
            params.set("payment_method", &source.replacen("tok_", "pm_card_", 1));
        }
        let money = currency::chargeable(params.required_count("amount")?, params.required("currency")?)?;
        let tool = if params.flag("capture")? == Some(false) { BILLING_HOLD } else { PAYMENTS_CHARGE };
        let result = self.write(tool, self.charge_arguments(money, &params)?, "customer").await?;
        match Decline::in_result(&result) {
            Some(_) => {
                Err(RequestError::after_call(cards::decline(params.text("payment_method"), &result["id"])))
            }
            None => self.view.object(Resource::Charge, &result),
        }
    }

    /// Captures a held charge. The money moves now, and not when it was held.
    pub(super) async fn capture(&mut self) -> Result<Value, RequestError> {
        let resource = self.route.resource;
        if self.view.record(resource, &self.id).is_none() && self.view.draft(&self.id).is_some() {
            return Err(RequestError::Invalid(self.unexpected_state("captured")?));
        }
        let charge = self.record_in_path()?;
        let amount_param = if resource == Resource::Charge { "amount" } else { "amount_to_capture" };
        let money = match self.params.count(amount_param)? {
            Some(amount) => currency::money(amount, text(&charge["currency"]))?,
            None => currency::in_record(&charge, &charge["minor_units"])?,
        };
        let mut arguments = transfer_arguments("customer", text(&charge["party"]), money, &self.params);
        arguments["reference"] =
            format!("{} {}", text(&charge["reference"]), self.params.reference()).trim().into();
        arguments["processor"]["captures"] = charge["id"].clone();
        let result = self.write(PAYMENTS_CHARGE, arguments, "id").await?;
        Err(RequestError::after_call(match Decline::in_result(&result) {
            None => return self.view.object(resource, &result),
            Some(decline @ Decline::MoreThanHeld) => {
                ApiError::invalid(decline.reason()).code("amount_too_large").param(amount_param)
            }
            Some(_) if resource == Resource::PaymentIntent => self.unexpected_state("captured")?,
            Some(_) if charge["capture"]["state"] == "released" => {
                ApiError::invalid(format!("Charge {} has been released.", self.id))
                    .code("charge_expired_for_capture")
            }
            Some(_) => ApiError::invalid(format!("Charge {} has already been captured.", self.id))
                .code("charge_already_captured"),
        }))
    }

    /// Charges the invoice's customer its whole amount, with its number as the reference.
    pub(super) async fn pay_invoice(&mut self) -> Result<Value, RequestError> {
        let invoice = self.record_in_path()?;
        let mut params = self.params.clone();
        params.set("invoice", &self.id);
        params.set("customer", text(&invoice["party"]));
        params.set("description", text(&invoice["reference"]));
        let money = currency::in_record(&invoice, &invoice["minor_units"])?;
        let result = self.write(PAYMENTS_CHARGE, self.charge_arguments(money, &params)?, "id").await?;
        let invoice = self.record_in_path()?;
        Err(RequestError::after_call(match Decline::in_result(&result) {
            None => return self.view.object(Resource::Invoice, &invoice),
            Some(Decline::Card) => cards::decline(params.text("payment_method"), &result["id"]),
            Some(_) => ApiError::invalid(format!("Invoice is already {}", text(&invoice["status"]))),
        }))
    }
}
