//! A simulation of Stripe's API on top of the payment tools, so that the retries of the official SDKs are
//! tested too.
//!
//! Each request becomes exactly one call to a payment or billing tool. It therefore has a row in the trail,
//! and faults and the guard apply to it. A request that is not simulated is refused with an error that says
//! so, and the run is then not judged.

mod billing_objects;
mod cards;
mod changes;
mod currency;
mod error;
mod expand;
mod filter;
mod intents;
mod mcp;
mod objects;
mod params;
mod reads;
mod request;
mod resource;
mod routes;
mod writes;

use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::response::Response;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::idempotency::Idempotency;
use super::response::transport_failure;
use crate::run_handle::RunHandle;
use crate::server::{MAX_REQUEST_BYTES, json_response};
use error::{ApiError, StripeFailure};
use params::Params;
use request::ClientRequest;

pub(super) use mcp::answer_mcp;

pub(crate) const KEY_PREFIX: &str = "sk_test_";
/// The version of the API that moved fields of invoices and subscriptions elsewhere.
const FIRST_WITHOUT_LEGACY_FIELDS: &str = "2025-03-31";

/// The token in the request's API key, which comes as a bearer token or as a user name.
pub(crate) fn token_of(request: &Request) -> Option<String> {
    let key = match request.headers().get("authorization")?.to_str().ok()?.split_once(' ')? {
        ("Basic", encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?,
        (_, key) => key.to_owned(),
    };
    Some(key.strip_prefix(KEY_PREFIX)?.trim_end_matches(':').to_owned())
}

/// Answers a request on loopback. `run` is the run that the request's API key names, if it names one.
pub(crate) async fn answer(run: Option<RunHandle>, request: Request) -> Response {
    match run {
        Some(run) => answer_api(run, request).await,
        None => respond(&ApiError::invalid("Invalid API Key provided. Use DRYWORLD_STRIPE_KEY.").status(401)),
    }
}

/// Answers a request to `api.stripe.com`, which takes any key.
pub(super) async fn answer_api(run: RunHandle, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let key = parts.headers.get("idempotency-key").filter(|_| parts.method == Method::POST);
    let idempotency = match parts.method {
        Method::POST => Idempotency::in_header(key),
        Method::DELETE => Idempotency::Unsupported,
        _ => Idempotency::NoKey,
    };
    let path = parts.uri.path().trim_end_matches('/');
    let name = format!("Stripe's {} {path}", parts.method);
    let Ok(body) = to_bytes(body, MAX_REQUEST_BYTES).await else {
        return respond(
            &request::not_simulated(&run, &name, " with a body that is too large or cut off").await,
        );
    };
    if let Some(header) = account_header(&parts.headers) {
        return respond(&request::not_simulated(&run, &name, &format!(" with `{header}`")).await);
    }
    let is_json = parts
        .headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let version = parts.headers.get("stripe-version");
    let client_request = ClientRequest {
        name,
        method: parts.method.clone(),
        path: path.to_owned(),
        params: Params::read(parts.uri.query().unwrap_or_default().as_bytes(), &body),
        has_json_body: is_json && !body.is_empty(),
        idempotency,
        sees_has_more: true,
        legacy_fields: version.is_none_or(|version| *version < FIRST_WITHOUT_LEGACY_FIELDS),
    };
    let answer = request::answer(&run, client_request).await;
    let mut response = match answer.result {
        Ok(object) => json_response(200, object.to_string()),
        Err(StripeFailure::Error(error)) => respond(&error),
        Err(StripeFailure::BrokenBody(body)) => json_response(200, body),
        Err(StripeFailure::Fault(error, form)) => {
            transport_failure(&error, form).unwrap_or_else(|| respond(&ApiError::from_tool_error(&error)))
        }
    };
    if let Some(key) = key {
        response.headers_mut().insert("idempotency-key", key.clone());
    }
    if answer.replayed {
        response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true"));
    }
    response
}

/// The header, if there is one, that makes a request act on another account than the run's own.
fn account_header(headers: &HeaderMap) -> Option<&'static str> {
    ["Stripe-Account", "Stripe-Context"].into_iter().find(|name| headers.contains_key(*name))
}

fn respond(error: &ApiError) -> Response {
    json_response(error.status, error.body().to_string())
}
