//! The requests that change or cancel an object, and move no money.

use dryworld_world::Decline;
use dryworld_world::tool_names::{BILLING_CANCEL, BILLING_UPDATE};
use serde_json::{Value, json};

use super::error::{ApiError, RequestError};
use super::objects::text;
use super::params::Params;
use super::request::ApiRequest;
use super::resource::Resource;

const FEEDBACK: &[&str] = &[
    "customer_service",
    "low_quality",
    "missing_features",
    "other",
    "switched_service",
    "too_complex",
    "too_expensive",
    "unused",
];

impl ApiRequest<'_> {
    /// Updates an object. Setting `cancel_at_period_end` becomes a call to `billing_cancel`, so that one
    /// intent in a scenario covers both ways to cancel a subscription.
    pub(super) async fn update(&mut self) -> Result<Value, RequestError> {
        self.check_saved_card()?;
        let mut fields = self.fields()?;
        let kind = self.route.resource.kind().name();
        let id = self.record_in_path()?["id"].take();
        if fields.flag("cancel_at_period_end")? == Some(true) {
            fields.remove("cancel_at_period_end");
            let arguments =
                json!({"kind": kind, "id": id, "at_period_end": true, "processor": fields.notes()});
            return self.change(BILLING_CANCEL, arguments).await;
        }
        self.change(BILLING_UPDATE, json!({"kind": kind, "id": id, "fields": fields.notes()})).await
    }

    pub(super) async fn cancel(&mut self) -> Result<Value, RequestError> {
        let mut fields = self.fields()?;
        // Either would make an invoice or a credit.
        for name in ["invoice_now", "prorate"] {
            if fields.flag(name)? == Some(true) {
                return Err(RequestError::unsupported(name));
            }
            fields.remove(name);
        }
        let kind = self.route.resource.kind().name();
        let id = self.record_in_path()?["id"].take();
        self.change(BILLING_CANCEL, json!({"kind": kind, "id": id, "processor": fields.notes()})).await
    }

    /// The parameters, validated, with each boolean normalised to `true` or `false`.
    fn fields(&self) -> Result<Params, RequestError> {
        let mut fields = self.params.clone();
        fields.choice("cancellation_details[feedback]", FEEDBACK)?;
        for name in ["cancel_at_period_end", "submit"] {
            if let Some(flag) = fields.flag(name)? {
                fields.set(name, &flag.to_string());
            }
        }
        Ok(fields)
    }

    async fn change(&mut self, tool: &str, arguments: Value) -> Result<Value, RequestError> {
        let resource = self.route.resource;
        let result = self.write(tool, arguments, "id").await?;
        if Decline::in_result(&result).is_none() {
            return self.view.object(resource, &result);
        }
        // Stripe says that a subscription does not exist when it is canceled a second time.
        if resource == Resource::Subscription && self.route.tool() == BILLING_CANCEL {
            return Err(RequestError::after_call(self.no_such("id")));
        }
        let record = self.record_in_path()?;
        let message =
            format!("This cannot be done, because the {} is {}.", resource.name(), text(&record["status"]));
        Err(RequestError::after_call(ApiError::invalid(message)))
    }
}
