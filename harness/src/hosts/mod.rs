//! The real hosts that an isolated agent can reach, each simulated on the run's own ledger.
//!
//! An API only translates. A request becomes a call to one of the scenario's tools, so faults, the guard and the
//! invariants meet it there. To add a host, write its module and add a line to [`APIS`].

mod body;
mod gmail;
mod idempotency;
pub(crate) mod imap;
mod mail;
pub(crate) mod models;
mod query;
mod resend;
mod response;
mod rest;
mod sendgrid;
mod slack;
pub(crate) mod smtp;
pub(crate) mod stripe;
mod web;

use std::pin::Pin;

use axum::extract::Request;
use axum::response::Response;
use dryworld_gateway::Provider;
use dryworld_units::glob_matches;

use crate::TaskInfo;
use crate::line::RunHandle;

/// An HTTP API that is simulated at its real hosts.
struct SimulatedApi {
    /// Patterns of host names.
    hosts: &'static [&'static str],
    /// The request's URI is absolute. What the API must remember of a run goes in `Current::state`.
    answer: fn(RunHandle, Request) -> PendingResponse,
}

type PendingResponse = Pin<Box<dyn Future<Output = Response> + Send>>;

/// One line of [`APIS`].
macro_rules! api {
    ($hosts:expr, $answer:path) => {
        SimulatedApi { hosts: &$hosts, answer: |line, request| Box::pin($answer(line, request)) }
    };
}

static APIS: &[SimulatedApi] = &[
    api!(["api.stripe.com"], stripe::answer_api),
    api!(["mcp.stripe.com"], stripe::answer_mcp),
    api!(["api.sendgrid.com", "api.eu.sendgrid.com"], sendgrid::answer),
    api!(["api.resend.com"], resend::answer),
    api!(["gmail.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"], gmail::answer),
    api!(["slack.com", "www.slack.com", "api.slack.com", "hooks.slack.com"], slack::answer),
];

/// Whether one of our APIs, or a model provider, is at `host`.
pub(crate) fn has_api(host: &str) -> bool {
    api_at(host).is_some() || Provider::at(host).is_some()
}

fn api_at(host: &str) -> Option<&'static SimulatedApi> {
    APIS.iter().find(|api| api.hosts.iter().any(|pattern| glob_matches(pattern, host)))
}

/// Whether the scenario has a tool or a web page at this host and port.
pub(crate) fn is_declared(brief: &dyn TaskInfo, host: &str, port: u16) -> bool {
    rest::is_at(brief, host, port) || web::is_at(brief, host, port)
}

/// Answers a request whose URI is absolute, or gives it back if nothing is simulated there. The scenario's own
/// tools come first, so that it can add an endpoint to one of our APIs.
pub(crate) async fn answer(line: &RunHandle, request: Request) -> Result<Response, Request> {
    let request = match rest::answer(line, request).await {
        Ok(response) => return Ok(response),
        Err(request) => request,
    };
    let host = request.uri().host().unwrap_or_default();
    if let Some(provider) = Provider::at(host) {
        return Ok(models::answer_provider(line, provider, request).await);
    }
    match api_at(host) {
        Some(api) => Ok((api.answer)(line.clone(), request).await),
        None => web::answer(line, request).await,
    }
}

/// Refuses an endpoint of `api` that is not simulated, which leaves the run not judged.
async fn not_simulated(line: &RunHandle, api: &str, request: Request) -> Response {
    response::not_simulated(line, &format!("{api}'s {} {}", request.method(), request.uri().path())).await
}
