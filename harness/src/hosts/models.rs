//! The model proxy's three ways in: below the run's URL, at a provider's real host, and at the host of `--upstream`.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dryworld_gateway::{ApiFamily, ModelRequest, Provider, model_blocked, model_error};

use crate::run_handle::{AgentRequest, RunHandle, wait_for_hold};

/// Where openai-agents sends its traces, whatever the base URL.
const TRACES: &str = "/v1/traces/ingest";

/// Answers a request to `path`, which is what follows the run's token.
pub(crate) async fn answer_proxy(run: &RunHandle, path: &str, request: Request) -> Response {
    forward(run, path, None, request).await
}

/// Whether `request` is telemetry, though it goes to a provider's host.
pub(crate) fn is_telemetry(request: &Request) -> bool {
    request.uri().path() == TRACES && request.uri().host().is_some_and(Provider::is_at)
}

/// Answers a request that an isolated agent sent to the real host of `provider`.
pub(super) async fn answer_provider(
    run: &RunHandle,
    provider: &'static Provider,
    request: Request,
) -> Response {
    let path = provider.proxy_path(request.uri().path());
    forward(run, &path, Some(provider), request).await
}

/// Answers a client in which the URL of `--upstream` is hard-coded.
pub(crate) async fn answer_upstream(run: &RunHandle, request: Request) -> Response {
    let path = ApiFamily::proxy_path_from_upstream(request.uri().path());
    forward(run, &path, None, request).await
}

/// Hands the request to the run, and waits for its response. `path` is the request's path at the proxy.
async fn forward(
    run: &RunHandle,
    path: &str,
    provider: Option<&'static Provider>,
    request: Request,
) -> Response {
    if ModelRequest::is_connection_check(path, request.method()) {
        return StatusCode::OK.into_response();
    }
    let mut request = match ModelRequest::read(path, request).await {
        Ok(request) => Box::new(request),
        Err(unsupported) => {
            let what = unsupported.to_string();
            run.unsimulated(&what).await;
            let message = format!("{what} is not simulated by dryworld's model proxy.");
            return model_error(404, "not_simulated", &message, false);
        }
    };
    request.provider = provider;
    match run.request(|reply| AgentRequest::Prompt { request, reply }).await {
        Some((response, hold)) => {
            wait_for_hold(hold).await;
            response
        }
        None => model_blocked("No run is asking its model here."),
    }
}
