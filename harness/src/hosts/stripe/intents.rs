//! Payment intents.
//!
//! The world has no record for a payment intent: an intent that has a charge is represented by that charge.
//! Until then it is a [`DraftIntent`], which only this API knows. A draft has touched no card, so creating or
//! changing one counts as a read. The world ensures that an intent gets at most one charge.

use dryworld_world::tool_names::{BILLING_CANCEL, BILLING_HOLD, PAYMENTS_CHARGE};
use dryworld_world::{Decline, Money, RecordKind, SimTime};
use serde_json::{Value, json};

use super::error::{ApiError, RequestError};
use super::objects::{text, with_nulls};
use super::params::{Params, invalid};
use super::request::{ApiRequest, DraftReply, StripeState, key_reused};
use super::resource::Resource;
use super::{cards, currency};

const CANCELLATION_REASONS: &[&str] = &["abandoned", "duplicate", "fraudulent", "requested_by_customer"];
const ONLY_WITH_CONFIRM: &[&str] = &["off_session", "return_url", "error_on_requires_action"];
/// What can still be changed once an intent has a charge.
const ALWAYS_EDITABLE: &[&str] = &["description", "metadata", "receipt_email", "shipping", "transfer_group"];

/// A payment intent that has no charge yet. It is kept after it gets one.
#[derive(Clone)]
pub(super) struct DraftIntent {
    pub(super) id: String,
    pub(super) params: Params,
    pub(super) made: SimTime,
    /// Why its latest confirmation was declined, or null.
    pub(super) last_error: Value,
    /// The idempotency key of the request that made it.
    made_with: Option<String>,
}

impl DraftIntent {
    pub(super) fn money(&self) -> Result<Money, RequestError> {
        intent_money(&self.params)
    }
}

/// Checks the parameters of an intent, and gives its amount.
fn intent_money(params: &Params) -> Result<Money, RequestError> {
    params.choice("capture_method", &["automatic", "automatic_async", "manual"])?;
    params.choice("setup_future_usage", &["off_session", "on_session"])?;
    currency::chargeable(params.required_count("amount")?, params.required("currency")?)
}

fn charging_tool(params: &Params) -> &'static str {
    if params.text("capture_method") == Some("manual") { BILLING_HOLD } else { PAYMENTS_CHARGE }
}

impl ApiRequest<'_> {
    pub(super) async fn create_intent(&mut self) -> Result<Value, RequestError> {
        let params = self.params.clone();
        let money = intent_money(&params)?;
        if params.flag("confirm")? != Some(true) {
            if let Some(name) = ONLY_WITH_CONFIRM.iter().find(|name| params.has(name)) {
                return Err(invalid(
                    name,
                    format!("`{name}` can only be passed when `confirm` is true."),
                    None,
                ));
            }
            return self.save_draft(None, params).await;
        }
        let result =
            self.write(charging_tool(&params), self.charge_arguments(money, &params)?, "customer").await?;
        if Decline::in_result(&result).is_none() {
            return self.view.object(Resource::PaymentIntent, &result);
        }
        // The intent outlives the decline, and can be confirmed with another card.
        let key = self.keyed().map(|request| request.key);
        let earlier = self.view.drafts.iter().rfind(|draft| self.replayed && draft.made_with == key);
        let draft = earlier.cloned().unwrap_or_else(|| self.new_draft("pi_declined"));
        self.declined(DraftIntent { params, ..draft }, &result["id"])
    }

    pub(super) async fn confirm(&mut self) -> Result<Value, RequestError> {
        let Some(mut draft) = self.view.draft(&self.id).cloned() else {
            self.record_in_path()?;
            return Err(RequestError::Invalid(self.unexpected_state("confirmed")?));
        };
        draft.params.apply(&self.params);
        let mut arguments = self.charge_arguments(draft.money()?, &draft.params)?;
        arguments["processor"]["payment_intent"] = self.id.as_str().into();
        arguments["processor"]["once_per_intent"] = true.into();
        let result = self.write(charging_tool(&draft.params), arguments, "customer").await?;
        match Decline::in_result(&result) {
            None => self.view.object(Resource::PaymentIntent, &result),
            Some(Decline::Card) => self.declined(draft, &result["id"]),
            Some(_) => Err(RequestError::after_call(self.unexpected_state("confirmed")?)),
        }
    }

    pub(super) async fn update_intent(&mut self) -> Result<Value, RequestError> {
        let is_replay = self.keyed().is_some_and(|request| {
            self.run.current().state::<StripeState>().draft_keys.contains_key(&request.key)
        });
        let has_charge = self.view.record(Resource::PaymentIntent, &self.id).is_some();
        if let Some(mut draft) = self.view.draft(&self.id).filter(|_| is_replay || !has_charge).cloned() {
            if !is_replay && self.view.records.get(RecordKind::CanceledIntent, &self.id).is_some() {
                return Err(RequestError::Invalid(self.unexpected_state("changed")?));
            }
            draft.params.apply(&self.params);
            draft.money()?;
            let params = draft.params.clone();
            return self.save_draft(Some(draft), params).await;
        }
        self.record_in_path()?;
        let mut others = self.params.clone();
        for name in ALWAYS_EDITABLE {
            others.remove(name);
        }
        if others.iter().next().is_some() {
            return Err(RequestError::Invalid(self.unexpected_state("changed in this way")?));
        }
        self.update().await
    }

    /// Cancels an intent, which releases its hold. The cancellation of a draft is recorded in the world too,
    /// because a confirmation may still commit late.
    pub(super) async fn cancel_intent(&mut self) -> Result<Value, RequestError> {
        self.params.choice("cancellation_reason", CANCELLATION_REASONS)?;
        let has_charge = self.view.record(Resource::PaymentIntent, &self.id).is_some();
        let (kind, id) = if !has_charge && self.view.draft(&self.id).is_some() {
            (RecordKind::CanceledIntent, self.id.as_str().into())
        } else {
            (RecordKind::Charge, self.record_in_path()?["id"].take())
        };
        let arguments = json!({"kind": kind.name(), "id": id, "processor": self.params.notes()});
        match Decline::in_result(&self.write(BILLING_CANCEL, arguments, "id").await?) {
            None => self.view.intent_by_id(&self.id),
            Some(_) => Err(RequestError::after_call(self.unexpected_state("canceled")?)),
        }
    }

    /// The error for when the status of the intent in the path does not allow an action. `done` names the
    /// action, as in "confirmed".
    pub(super) fn unexpected_state(&self, done: &str) -> Result<ApiError, RequestError> {
        let intent = self.view.intent_by_id(&self.id)?;
        let message = match text(&intent["status"]) {
            "succeeded" => format!("This PaymentIntent cannot be {done}, because it has already succeeded."),
            status => format!("This PaymentIntent cannot be {done}, because it has a status of {status}."),
        };
        Ok(ApiError::invalid(message).code("payment_intent_unexpected_state").with("payment_intent", intent))
    }

    fn new_draft(&self, prefix: &str) -> DraftIntent {
        let mut current = self.run.current();
        let drafts = &mut current.state::<StripeState>().drafts;
        let number = drafts.iter().filter(|draft| draft.id.starts_with(prefix)).count() + 1;
        let draft = DraftIntent {
            id: format!("{prefix}{number:02}"),
            params: self.params.clone(),
            made: self.view.records.now(),
            last_error: Value::Null,
            made_with: self.keyed().map(|request| request.key),
        };
        // It is stored at once, so that a concurrent request gets another id.
        drafts.push(draft.clone());
        draft
    }

    /// Replaces the draft that has the id of `draft`.
    fn store(&mut self, draft: DraftIntent) {
        let mut current = self.run.current();
        let drafts = &mut current.state::<StripeState>().drafts;
        if let Some(stored) = drafts.iter_mut().find(|stored| stored.id == draft.id) {
            *stored = draft;
        }
        self.view.drafts = drafts.clone();
    }

    /// Stores `params` in `draft`, or in a new draft. A read is made first, which checks the customer and
    /// gives faults a call to strike.
    async fn save_draft(
        &mut self,
        draft: Option<DraftIntent>,
        params: Params,
    ) -> Result<Value, RequestError> {
        let keyed = self.keyed();
        if keyed.as_ref().is_some_and(|request| {
            self.run.current().state::<StripeState>().write_keys.contains(&request.key)
        }) {
            return Err(key_reused());
        }
        match params.text("customer") {
            Some(customer) => self.read(Resource::Customer, json!({"id": customer}), "customer").await?,
            None => self.read(Resource::PaymentIntent, json!({"among": []}), "id").await?,
        };
        if let Some(request) = &keyed
            && let Some(earlier) = self.run.current().state::<StripeState>().draft_keys.get(&request.key)
        {
            self.replayed = true;
            return Ok(earlier.object.clone());
        }
        let draft = DraftIntent { params, ..draft.unwrap_or_else(|| self.new_draft("pi_open")) };
        let id = draft.id.clone();
        self.store(draft);
        let object = self.view.intent_by_id(&id)?;
        let mut current = self.run.current();
        let state = current.state::<StripeState>();
        // A retried confirmation must charge what the draft says now, and not what it said at the first
        // attempt.
        let confirmation = format!("/v1/payment_intents/{id}/confirm");
        state.first_arguments.retain(|request, _| request.path != confirmation);
        if let Some(request) = keyed {
            state.draft_keys.insert(request.key.clone(), DraftReply { request, object: object.clone() });
        }
        Ok(object)
    }

    /// Records in `draft` that its card was declined, and returns the error for that.
    fn declined(&mut self, mut draft: DraftIntent, charge: &Value) -> Result<Value, RequestError> {
        let card = draft.params.remove("payment_method");
        let error = cards::decline(card.first().map(String::as_str), charge);
        let id = draft.id.clone();
        draft.last_error = with_nulls(
            error.fields.clone(),
            "advice_code doc_url network_advice_code network_decline_code param payment_intent payment_method \
             payment_method_type request_log_url setup_intent source",
        );
        self.store(draft);
        Err(RequestError::after_call(error.with("payment_intent", self.view.intent_by_id(&id)?)))
    }
}
