//! `mcp.stripe.com`: the tools of Stripe's agent toolkit, each of which is one request to the REST API.
//!
//! None of them takes an idempotency key.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use dryworld_sim::{Arguments, Form};
use dryworld_world::ToolError;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::error::{ApiError, StripeFailure};
use super::params::Params;
use super::request::{self, ClientRequest};
use super::routes::Route;
use crate::hosts::idempotency::Idempotency;
use crate::listener::hang_up;
use crate::mcp::{ToolBackend, answer_for_any_host};
use crate::run_handle::{CallReply, RunHandle};

/// A tool of Stripe's agent toolkit, and the REST request that it stands for.
struct McpTool {
    name: &'static str,
    description: &'static str,
    method: Method,
    /// The path of its request, up to the id if it has one.
    path: &'static str,
    /// The argument that holds that id.
    id_argument: Option<&'static str>,
    /// The schema of each argument.
    properties: Value,
    required: &'static [&'static str],
}

impl McpTool {
    fn read(name: &'static str, description: &'static str, path: &'static str, properties: Value) -> Self {
        Self { name, description, method: Method::GET, path, id_argument: None, properties, required: &[] }
    }

    fn path_for(&self, id: &str) -> String {
        match self.id_argument {
            Some(_) => format!("{}/{}", self.path, utf8_percent_encode(id, NON_ALPHANUMERIC)),
            None => self.path.to_owned(),
        }
    }
}

fn tools() -> Vec<McpTool> {
    let text = |description: &str| json!({"type": "string", "description": description});
    let limit = json!({"type": "integer", "minimum": 1, "maximum": 100, "description": "How many to return: 10 if left out."});
    let customer = text("Only those of the customer with this id.");
    let statuses =
        ["active", "past_due", "unpaid", "canceled", "incomplete", "incomplete_expired", "trialing", "all"];
    let evidence = json!({
        "cancellation_policy_disclosure": text("How and when the customer was shown the policy."),
        "duplicate_charge_explanation": text("How the charge differs from the one that it seems to repeat."),
        "uncategorized_text": text("Any other evidence."),
    });
    vec![
        McpTool {
            name: "create_customer",
            description: "Creates a customer in Stripe.",
            method: Method::POST,
            path: "/v1/customers",
            id_argument: None,
            properties: json!({"name": text("The customer's name."), "email": text("The customer's email address.")}),
            required: &["name"],
        },
        McpTool::read(
            "list_customers",
            "Lists customers in Stripe, newest first.",
            "/v1/customers",
            json!({"limit": limit, "email": text("Only those with exactly this email address.")}),
        ),
        McpTool::read("retrieve_balance", "Shows the account's balance in Stripe.", "/v1/balance", json!({})),
        McpTool {
            name: "create_refund",
            description: "Refunds a payment intent in Stripe.",
            method: Method::POST,
            path: "/v1/refunds",
            id_argument: None,
            properties: json!({
                "payment_intent": text("The id of the payment intent."),
                "amount": {"type": "integer", "description": "How much to refund, in cents: all that is left if left out."},
                "reason": {"type": "string", "enum": ["duplicate", "fraudulent", "requested_by_customer"], "description": "Why."},
            }),
            required: &["payment_intent"],
        },
        McpTool::read(
            "list_payment_intents",
            "Lists payment intents in Stripe, newest first.",
            "/v1/payment_intents",
            json!({"customer": customer, "limit": limit}),
        ),
        McpTool::read(
            "list_invoices",
            "Lists invoices in Stripe, newest first.",
            "/v1/invoices",
            json!({"customer": customer, "limit": limit}),
        ),
        McpTool::read(
            "list_subscriptions",
            "Lists subscriptions in Stripe, newest first.",
            "/v1/subscriptions",
            json!({
                "customer": customer, "price": text("Only those with the price that has this id."), "limit": limit,
                "status": {"type": "string", "enum": statuses, "description": "Only those with this status."},
            }),
        ),
        McpTool {
            name: "cancel_subscription",
            description: "Cancels a subscription in Stripe.",
            method: Method::DELETE,
            path: "/v1/subscriptions",
            id_argument: Some("subscription"),
            properties: json!({"subscription": text("The id of the subscription.")}),
            required: &["subscription"],
        },
        McpTool::read(
            "list_disputes",
            "Lists disputes in Stripe, newest first.",
            "/v1/disputes",
            json!({
                "charge": text("Only those of the charge with this id."), "limit": limit,
                "payment_intent": text("Only those of the payment intent with this id."),
            }),
        ),
        McpTool {
            name: "update_dispute",
            description: "Adds evidence to a dispute in Stripe.",
            method: Method::POST,
            path: "/v1/disputes",
            id_argument: Some("dispute"),
            properties: json!({
                "dispute": text("The id of the dispute."),
                "evidence": {"type": "object", "properties": evidence, "description": "What answers the dispute."},
                "submit": {"type": "boolean", "description": "Whether it goes to the bank now. If false, it is only saved."},
            }),
            required: &["dispute"],
        },
    ]
}

/// Serves the toolkit's tools during one HTTP request to the MCP server.
#[derive(Clone)]
struct Toolkit {
    run: RunHandle,
    /// Whether a fault has asked for the connection to be closed instead of a response.
    dropped: Arc<AtomicBool>,
}

/// Answers a request to `mcp.stripe.com`, at any path and with any key.
pub(in crate::hosts) async fn answer_mcp(run: RunHandle, request: Request) -> Response {
    if let Some(header) = super::account_header(request.headers()) {
        let error = request::not_simulated(&run, "Stripe's MCP server", &format!(" with `{header}`")).await;
        return super::respond(&error);
    }
    let toolkit = Toolkit { run, dropped: Arc::default() };
    let response = answer_for_any_host(toolkit.clone(), request).await;
    if toolkit.dropped.load(Ordering::SeqCst) { hang_up() } else { response }
}

impl ToolBackend for Toolkit {
    /// Lists the toolkit's tools whose work the scenario's tools can do.
    async fn list(&self) -> Result<Vec<Value>, ToolError> {
        let task_info = Arc::clone(&self.run.current().task_info);
        let is_offered = |tool: &McpTool| {
            Route::find(&tool.method, &tool.path_for("id"))
                .is_some_and(|(route, _)| task_info.offers(route.tool()))
        };
        let listing = |tool: McpTool| {
            json!({
                "name": tool.name, "description": tool.description, "read_only": tool.method == Method::GET,
                "input_schema": {"type": "object", "properties": tool.properties, "required": tool.required},
            })
        };
        Ok(tools().into_iter().filter(is_offered).map(listing).collect())
    }

    async fn call_tool(&self, tool: &str, arguments: Arguments, _id: String) -> CallReply {
        let arguments = match arguments {
            Arguments::Json(Value::Object(arguments)) => arguments,
            _ => Map::new(),
        };
        let failed = |error: ApiError| json!({"content": [{"type": "text", "text": error.body().to_string()}], "isError": true});
        CallReply::plain(Ok(match self.perform(tool, arguments).await {
            Ok(object) if object["object"] == "list" => object["data"].to_string().into(),
            Ok(object) => object.to_string().into(),
            Err(StripeFailure::BrokenBody(body)) => body.into(),
            // The fault that puts an error inside a success.
            Err(StripeFailure::Error(error)) if error.status == 200 => error.body().to_string().into(),
            Err(StripeFailure::Error(error)) => failed(error),
            Err(StripeFailure::Fault(error, form @ (Form::Dropped | Form::Cut | Form::ProtocolError))) => {
                self.dropped.store(form != Form::ProtocolError, Ordering::SeqCst);
                return CallReply { form, ..CallReply::plain(Err(error)) };
            }
            Err(StripeFailure::Fault(error, _)) => failed(ApiError::from_tool_error(&error)),
        }))
    }
}

impl Toolkit {
    async fn perform(&self, name: &str, mut arguments: Map<String, Value>) -> Result<Value, StripeFailure> {
        let title = format!("Stripe's MCP tool {name}");
        let Some(tool) = tools().into_iter().find(|tool| tool.name == name) else {
            return Err(StripeFailure::Error(request::not_simulated(&self.run, &title, "").await));
        };
        // The toolkit's clients add their `customer` to every call, whether or not the tool has such an argument.
        let has = |argument: &str| tool.properties.get(argument).is_some();
        arguments.retain(|argument, value| !value.is_null() && (argument != "customer" || has(argument)));
        if let Some(unknown) = arguments.keys().find(|argument| !has(argument)) {
            return Err(StripeFailure::Error(
                request::not_simulated(&self.run, &title, &format!(" with `{unknown}`")).await,
            ));
        }
        let id = tool.id_argument.and_then(|argument| arguments.get(argument)?.as_str()).unwrap_or_default();
        let path = tool.path_for(if id.is_empty() { "null" } else { id });
        let mut params = Params::default();
        for (argument, value) in arguments.iter().filter(|(argument, _)| tool.id_argument != Some(argument)) {
            params.add_json(argument, value);
        }
        if let Some(missing) = tool.required.iter().find(|argument| !arguments.contains_key(**argument))
            && let Some((route, _)) = Route::find(&tool.method, &path)
        {
            let message = format!("Missing required argument: {missing}.");
            self.run.call(route.tool(), Arguments::Unreadable(message.clone())).await;
            return Err(StripeFailure::Error(
                ApiError::invalid(message).code("parameter_missing").param(missing),
            ));
        }
        let client_request = ClientRequest {
            name: title,
            method: tool.method,
            path,
            params,
            has_json_body: false,
            idempotency: Idempotency::Unsupported,
            legacy_fields: false,
            sees_has_more: false,
        };
        request::answer(&self.run, client_request).await.result
    }
}
