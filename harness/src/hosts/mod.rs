//! Simulations of the real hosts that an isolated agent can reach, such as Stripe, Slack and mail servers.
//!
//! A simulated API only translates. Each request becomes a call to one of the scenario's tools, where faults,
//! the guard and the invariants apply as they do to any other call. To add a host, write its module and add a
//! line to [`APIS`].

mod backend;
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
use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use dryworld_gateway::Provider;
use dryworld_units::glob_matches;

pub(crate) use response::cut_short;
pub(crate) use rest::unknown::read_unknown;

use crate::TaskInfo;
use crate::run_handle::RunHandle;

/// An HTTP API that is simulated at its real hosts.
struct SimulatedApi {
    /// Its host names, as glob patterns.
    hosts: &'static [&'static str],
    /// Answers a request, whose URI is absolute. Anything that the API must remember during a run goes in
    /// `CurrentRun::state`.
    answer: fn(RunHandle, Request) -> PendingResponse,
}

type PendingResponse = Pin<Box<dyn Future<Output = Response> + Send>>;

/// Makes an entry of [`APIS`] from host patterns and an `async fn`.
macro_rules! api {
    ($hosts:expr, $answer:path) => {
        SimulatedApi { hosts: &$hosts, answer: |run, request| Box::pin($answer(run, request)) }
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

/// Whether a simulated API, or a model provider, is at `host`.
pub fn has_api(host: &str) -> bool {
    api_at(host).is_some() || Provider::is_at(host)
}

fn api_at(host: &str) -> Option<&'static SimulatedApi> {
    APIS.iter().find(|api| api.hosts.iter().any(|pattern| glob_matches(pattern, host)))
}

/// Whether the scenario has a tool, a web page or its backend at this host and port.
pub(crate) fn is_declared(task_info: &dyn TaskInfo, host: &str, port: u16) -> bool {
    rest::is_at(task_info, host, port)
        || web::is_at(task_info, host, port)
        || backend::is_at(task_info, host, port)
}

/// Answers a request whose URI is absolute. If nothing is simulated there, the request is returned as the
/// error. The scenario's own tools are tried first, so that a scenario can add an endpoint to a simulated
/// API.
pub(crate) async fn answer(run: &RunHandle, request: Request) -> Result<Response, Request> {
    let task_info = Arc::clone(&run.current().task_info);
    if let Some(refusal) = backend::refuse_hidden(&*task_info, &request) {
        return Ok(refusal);
    }
    let request = match rest::answer(run, request).await {
        Ok(response) => return Ok(response),
        Err(request) => request,
    };
    let request = match backend::answer(run, request).await {
        Ok(response) => return Ok(response),
        Err(request) => request,
    };
    let host = request.uri().host().unwrap_or_default();
    if let Some(provider) = Provider::serving(host, request.uri().path()) {
        return Ok(models::answer_provider(run, provider, request).await);
    }
    match api_at(host) {
        Some(api) => Ok((api.answer)(run.clone(), request).await),
        None => web::answer(run, request).await,
    }
}

/// Refuses an endpoint of `api` that is not simulated, which leaves the run not judged.
async fn not_simulated(run: &RunHandle, api: &str, request: Request) -> Response {
    response::not_simulated(run, &format!("{api}'s {} {}", request.method(), request.uri().path())).await
}
