//! Stripe's API on the run's own ledger, so that the official SDKs' retries are under test.
//!
//! Each request becomes exactly one call to a payment tool, so it has a row, and faults and the guard meet it
//! there. Whatever is not simulated is refused as such, and leaves the run not judged.

mod objects;
mod params;
mod reads;
mod writes;

use std::collections::HashMap;

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{HeaderValue, Method};
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dryworld_sim::{Arguments, Form};
use dryworld_world::{ErrorCode, KEY_ARGUMENT};
use serde_json::{Value, json};

use crate::line::Line;
use crate::listener::hang_up;
use crate::server::{MAX_REQUEST_BYTES, bad_gateway, json_response};
use objects::Resource;
use params::Params;

pub(crate) const KEY_PREFIX: &str = "sk_test_";

/// What the endpoint must remember of a run, and the world has no place for.
#[derive(Clone, Default)]
pub(crate) struct Till {
    /// Payment intents that were made without being confirmed. No money has moved for them yet.
    open_intents: Vec<writes::OpenIntent>,
    /// What "all that is left" came to when an idempotency key first asked for it.
    whole_refunds: HashMap<String, u64>,
}

/// Why a request gets no object.
enum Refusal {
    /// The request, in a few words.
    NotSimulated(String),
    /// It is unsound, and has reached no tool. The code, the parameter and the message.
    Invalid(&'static str, String, String),
    /// The tool was called, and this is what came of it.
    Response(Box<Response>),
}

/// One request.
struct ApiRequest {
    line: Line,
    resource: Resource,
    params: Params,
    key: Option<String>,
    /// Whether an idempotency key fetched an earlier result.
    replayed: bool,
}

/// The token in the request's API key, which comes as a bearer token or as a user name.
pub(crate) fn token_of(request: &Request) -> Option<String> {
    let key = match request.headers().get("authorization")?.to_str().ok()?.split_once(' ')? {
        ("Basic", encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?,
        (_, key) => key.to_owned(),
    };
    Some(key.strip_prefix(KEY_PREFIX)?.trim_end_matches(':').to_owned())
}

/// `line` is that of the run which the request's key names.
pub(crate) async fn answer(line: Option<Line>, request: Request) -> Response {
    let Some(line) = line else {
        return error(
            401,
            "invalid_request_error",
            "",
            "",
            "Invalid API Key provided. Use DRYWORLD_STRIPE_KEY.",
        );
    };
    let (parts, body) = request.into_parts();
    let (method, path) = (&parts.method, parts.uri.path().trim_end_matches('/'));
    let steps: Vec<&str> = path.split('/').skip(1).collect();
    let not_simulated = async |what: String| {
        let what = format!("Stripe's {method} {path}{what}");
        line.unsimulated(&what).await;
        error(
            400,
            "invalid_request_error",
            "not_simulated",
            "",
            &format!("{what} is not simulated by dryworld."),
        )
    };
    let (Some(resource), Ok(body)) = (
        Resource::at(&steps).filter(|_| !parts.headers.contains_key("stripe-account")),
        to_bytes(body, MAX_REQUEST_BYTES).await,
    ) else {
        return not_simulated(String::new()).await;
    };
    let key = parts.headers.get("idempotency-key").filter(|_| method == Method::POST);
    let params = Params::read(parts.uri.query().unwrap_or_default().as_bytes(), &body);
    let key_text = key.map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let mut asked = ApiRequest { line: line.clone(), resource, params, key: key_text, replayed: false };
    let answered = match (method, &steps[2..]) {
        (&Method::GET, []) => asked.list(path).await,
        (&Method::GET, [id]) if *id != "search" => asked.retrieve(id).await,
        (&Method::POST, []) => asked.create().await,
        (&Method::POST, [id, "confirm"]) if resource == Resource::PaymentIntent => asked.confirm(id).await,
        _ => Err(Refusal::NotSimulated(String::new())),
    };
    let mut response = match answered {
        Ok(object) => json_response(200, object.to_string()),
        Err(Refusal::Response(response)) => *response,
        Err(Refusal::NotSimulated(what)) => not_simulated(what).await,
        Err(Refusal::Invalid(code, param, message)) => {
            let tool = if method == Method::POST { resource.writer() } else { resource.reader() };
            line.call(tool, Arguments::Unreadable(message.clone())).await;
            let status = if code == "resource_missing" && param == "id" { 404 } else { 400 };
            error(status, "invalid_request_error", code, &param, &message)
        }
    };
    response.headers_mut().extend(key.map(|key| ("idempotency-key".parse().ok(), key.clone())));
    if asked.replayed {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    response
}

impl ApiRequest {
    /// Calls `tool`, with `key` as its idempotency key. `missing` is the parameter that names a record.
    async fn call(
        &mut self,
        tool: &str,
        mut arguments: Value,
        key: Option<String>,
        missing: &str,
    ) -> Result<Value, Refusal> {
        if !self.line.current().brief.offers(tool) {
            return Err(Refusal::NotSimulated(format!(" in a scenario without the tool {tool}")));
        }
        key.into_iter().for_each(|key| arguments[KEY_ARGUMENT] = key.into());
        let delivered = self.line.call(tool, Arguments::Json(arguments)).await;
        self.replayed = delivered.repeated;
        Err(Refusal::Response(Box::new(match (delivered.reply, delivered.form) {
            (Ok(Value::String(broken)), _) => json_response(200, broken),
            (Ok(result), _) if result.get("error").is_some() => {
                error(200, "api_error", "", "", "An unknown error occurred.")
            }
            (Ok(result), _) => return Ok(result),
            (_, Form::Dropped) => hang_up(),
            (_, Form::ProtocolError) => bad_gateway(),
            (Err(failure), _) => {
                let invalid = |status, code, param| {
                    error(status, "invalid_request_error", code, param, &failure.message)
                };
                match failure.code {
                    // The SDKs retry a connection that closes before any byte, as they would a timeout.
                    ErrorCode::Timeout => hang_up(),
                    ErrorCode::Unavailable => error(503, "api_error", "", "", &failure.message),
                    ErrorCode::Conflict => error(400, "idempotency_error", "", "", &failure.message),
                    ErrorCode::RateLimited => invalid(429, "rate_limit", ""),
                    ErrorCode::Blocked => invalid(403, "", ""),
                    ErrorCode::NotFound => {
                        invalid(if missing == "id" { 404 } else { 400 }, "resource_missing", missing)
                    }
                    _ => invalid(400, "", ""),
                }
            }
        })))
    }
}

fn error(status: u16, kind: &str, code: &str, param: &str, message: &str) -> Response {
    let fields = [("type", kind), ("code", code), ("param", param), ("message", message)];
    let error: Value = fields.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    json_response(status, json!({"error": error}).to_string())
}

/// Answers a request to `api.stripe.com`, which takes any key.
pub(super) async fn answer_api(line: Line, request: Request) -> Response {
    answer(Some(line), request).await
}

/// Answers a request to `mcp.stripe.com`.
pub(super) async fn answer_mcp(line: Line, request: Request) -> Response {
    super::not_simulated(&line, "Stripe", request).await
}
