//! Lists, and single objects.

use serde_json::{Value, json};

use super::objects::{Resource, intent_id};
use super::{ApiRequest, Refusal};

const USUAL_LIMIT: u64 = 10;
const MAX_LIMIT: u64 = 100;

impl ApiRequest {
    /// The charge that has this id, or that the payment intent with this id made.
    pub(super) async fn charge(&self, name: &str) -> Option<Value> {
        let name = name.to_owned();
        self.line
            .peek(move |world| world.find_charge(|id, notes| id == name || intent_id(id, notes) == name))
            .await
    }

    /// What the world calls the record that Stripe calls `name`.
    async fn own_id(&self, name: Option<&str>) -> Value {
        let charge = match name.filter(|name| name.starts_with("pi_")) {
            Some(intent) => self.charge(intent).await,
            None => None,
        };
        charge.map_or(name.into(), |mut charge| charge["id"].take())
    }

    pub(super) async fn list(&mut self, path: &str) -> Result<Value, Refusal> {
        let filters: &[&str] = match self.resource {
            Resource::Customer => &["email"],
            Resource::Charge | Resource::PaymentIntent => &["customer"],
            Resource::Refund => &["payment_intent", "charge"],
            Resource::Transfer => &["destination"],
        };
        let params = &self.params;
        params.only(&[filters, &["limit", "starting_after", "ending_before"]].concat())?;
        let window = json!({
            "party": self.own_id(filters.iter().find_map(|name| params.text(name))).await,
            "limit": params.count("limit")?.unwrap_or(USUAL_LIMIT).min(MAX_LIMIT),
            "starting_after": self.own_id(params.text("starting_after")).await,
            "ending_before": self.own_id(params.text("ending_before")).await,
        });
        let page = self.read(self.resource, window, "starting_after").await?;
        let data: Value = page["data"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|record| self.resource.object(record))
            .collect();
        Ok(json!({"object": "list", "url": path, "data": data, "has_more": page["has_more"]}))
    }

    pub(super) async fn retrieve(&mut self, id: &str) -> Result<Value, Refusal> {
        self.params.only(&[])?;
        let own_id = self.own_id(Some(id)).await;
        if let Some(open) = self.open_intent(id).filter(|_| own_id == id) {
            return self
                .read(Resource::PaymentIntent, json!({"limit": 1}), "id")
                .await
                .map(|_| open.object());
        }
        let page = self.read(self.resource, json!({"id": own_id}), "id").await?;
        Ok(self.resource.object(&page["data"][0]))
    }

    pub(super) async fn read(
        &mut self,
        resource: Resource,
        mut window: Value,
        missing: &str,
    ) -> Result<Value, Refusal> {
        window.as_object_mut().into_iter().for_each(|window| window.retain(|_, value| !value.is_null()));
        self.call(resource.reader(), json!({"processor": window}), None, missing).await
    }
}
