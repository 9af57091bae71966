//! Lists, searches, single objects and the balance.

use dryworld_sim::Arguments;
use dryworld_world::{LABEL, Money};
use serde_json::{Value, json};

use super::error::RequestError;
use super::filter::Filter;
use super::objects::{AccountView, list, with_nulls};
use super::request::ApiRequest;
use super::resource::Resource;
use super::{cards, currency};

const DEFAULT_LIMIT: u64 = 10;
const MAX_LIMIT: u64 = 100;

impl ApiRequest<'_> {
    pub(super) async fn balance(&mut self) -> Result<Value, RequestError> {
        let result = self.call(self.route.tool(), Arguments::Json(json!({})), "id").await?;
        let (mut available, mut pending) = (Vec::new(), Vec::new());
        for balance in result["balances"].as_array().into_iter().flatten() {
            let text = |field: &str| balance[field].as_str().unwrap_or_default();
            let money = Money::from_parts(text("amount"), text("currency"))
                .map_err(|_| RequestError::NotSimulated(" of so much money".to_owned()))?;
            let funds = |amount: i64| json!({"amount": amount, "currency": money.currency().to_lowercase(), "source_types": {"card": amount}});
            available.push(funds(currency::amount(money)?));
            pending.push(funds(0));
        }
        let balance = json!({"object": "balance", "available": available, "pending": pending, "livemode": false, "label": LABEL});
        Ok(with_nulls(balance, "connect_reserved instant_available issuing refund_and_dispute_prefunding"))
    }

    pub(super) async fn retrieve(&mut self) -> Result<Value, RequestError> {
        let resource = self.route.resource;
        let record = self.view.record(resource, &self.id);
        if record.is_none() && resource == Resource::PaymentIntent && self.view.draft(&self.id).is_some() {
            self.read(resource, json!({"limit": 1}), "id").await?;
            return self.view.intent_by_id(&self.id);
        }
        if resource == Resource::PaymentMethod && cards::working_test_card(&self.id).is_some() {
            self.read(resource, json!({"among": []}), "id").await?;
            return Ok(self.view.card(&self.id, &Value::Null));
        }
        let window = match record {
            Some(record) => json!({"id": record["id"]}),
            // The id is that of the underlying record and not of this kind of object, such as a charge's id
            // given for a payment intent.
            None if self.view.records.get(resource.kind(), &self.id).is_some() => {
                return Err(RequestError::Invalid(self.no_such("id")));
            }
            None => json!({"id": self.id}),
        };
        let page = self.read(resource, window, "id").await?;
        self.view.object(resource, &page["data"][0])
    }

    pub(super) async fn list_cards(&mut self) -> Result<Value, RequestError> {
        let (customer, param) = match self.params.text("customer") {
            Some(customer) => (customer, "customer"),
            None if self.id.is_empty() => {
                return Err(RequestError::NotSimulated(" without `customer`".to_owned()));
            }
            None => (self.id.as_str(), "id"),
        };
        let page = self.read(Resource::Customer, json!({"id": customer}), param).await?;
        let mut cards = Vec::new();
        if self.params.text("type").is_none_or(|kind| kind == "card") {
            cards.push(self.view.object(Resource::PaymentMethod, &page["data"][0])?);
        }
        Ok(list(&self.path, cards))
    }

    pub(super) async fn list(&mut self) -> Result<Value, RequestError> {
        let resource = self.route.resource;
        let mut filters = self.params.clone();
        for paging in ["limit", "starting_after", "ending_before"] {
            filters.remove(paging);
        }
        for (param, linked) in [("charge", Resource::Charge), ("payment_intent", Resource::PaymentIntent)] {
            if let Some(id) = filters.text(param)
                && self.view.record(linked, id).is_none()
                && self.view.draft(id).is_none()
            {
                return Err(RequestError::Invalid(self.no_such(param)));
            }
        }
        let mut window = json!({
            "limit": self.limit()?,
            "starting_after": self.record_id(resource, "starting_after"),
            "ending_before": self.record_id(resource, "ending_before"),
        });
        // The tools can pick out the records of one party by themselves.
        let party_param = match resource {
            Resource::Customer => "email",
            Resource::Charge | Resource::PaymentIntent => "customer",
            Resource::Refund if filters.has("payment_intent") => "payment_intent",
            Resource::Refund => "charge",
            _ => "destination",
        };
        window["party"] = match party_param {
            "payment_intent" => self.record_id(Resource::PaymentIntent, party_param),
            _ => filters.text(party_param).into(),
        };
        filters.remove(party_param);
        let filter = Filter::for_list(resource, &filters)?;
        if !filter.is_empty() {
            window["among"] = self.matching_ids(&filter)?;
        }
        let cursor = if self.params.has("ending_before") { "ending_before" } else { "starting_after" };
        self.page(window, cursor).await
    }

    pub(super) async fn search(&mut self) -> Result<Value, RequestError> {
        let resource = self.route.resource;
        let filter = Filter::for_search(resource, self.params.required("query")?)?;
        let window = json!({
            "limit": self.limit()?,
            "starting_after": self.record_id(resource, "page"),
            "among": self.matching_ids(&filter)?,
        });
        let mut page = self.page(window, "page").await?;
        let last = page["data"].as_array().and_then(|data| data.last()).filter(|_| page["has_more"] == true);
        page["next_page"] = last.map_or(Value::Null, |object| object["id"].clone());
        page["object"] = "search_result".into();
        Ok(page)
    }

    async fn page(&mut self, mut window: Value, cursor: &str) -> Result<Value, RequestError> {
        if !self.sees_has_more {
            window["never_short"] = true.into();
        }
        let resource = self.route.resource;
        let page = self.read(resource, window, cursor).await?;
        let records = page["data"].as_array().into_iter().flatten();
        let objects = records.map(|record| self.view.object(resource, record)).collect::<Result<_, _>>()?;
        let mut list = list(&self.path, objects);
        list["has_more"] = page["has_more"].clone();
        Ok(list)
    }

    fn limit(&self) -> Result<u64, RequestError> {
        Ok(self.params.count("limit")?.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT))
    }

    /// The world's id for the object that `param` names. Null if there is no such parameter.
    fn record_id(&self, resource: Resource, param: &str) -> Value {
        let Some(id) = self.params.text(param) else { return Value::Null };
        self.view.record(resource, id).map_or(id.into(), |mut record| record["id"].take())
    }

    /// The ids of the records that match `filter`. The call is given these ids and not the filter, because a
    /// filter often has a time from the agent's wall clock, which must stay out of the trail.
    fn matching_ids(&self, filter: &Filter) -> Result<Value, RequestError> {
        let resource = self.route.resource;
        // Some filters are on fields that only older versions show.
        let view = AccountView { legacy_fields: true, ..self.view.clone() };
        let mut ids = Vec::new();
        for mut record in view.records.all(resource.kind()) {
            if filter.matches(&view.object(resource, &record)?) {
                ids.push(record["id"].take());
            }
        }
        Ok(ids.into())
    }
}
