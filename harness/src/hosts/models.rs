//! The model proxy's three ways in: below the run's URL, at a provider's real host, and at the host of `--upstream`.

use axum::extract::Request;
use axum::response::Response;
use dryworld_gateway::{ANTHROPIC, ModelRequest, Provider, model_blocked, model_error};

use crate::line::{AgentRequest, RunHandle, wait_for_hold};

/// Where openai-agents sends its traces, whatever the base URL.
const TRACES: &str = "/v1/traces/ingest";

/// Answers a request to `path`, which is what follows the run's token.
pub(crate) async fn answer_proxy(line: &RunHandle, path: &str, request: Request) -> Response {
    forward(line, path, None, request).await
}

/// Whether `request` is telemetry, though it goes to a provider's host.
pub(crate) fn is_telemetry(request: &Request) -> bool {
    request.uri().path() == TRACES && request.uri().host().and_then(Provider::at).is_some()
}

pub(super) async fn answer_provider(
    line: &RunHandle,
    provider: &'static Provider,
    request: Request,
) -> Response {
    let format = if *provider == ANTHROPIC { "anthropic" } else { "openai" };
    let path = request.uri().path();
    let path = format!("{format}{}", path.strip_prefix(provider.base_path).unwrap_or(path));
    forward(line, &path, Some(provider), request).await
}

/// Answers a client in which the URL of `--upstream` is hard-coded.
pub(crate) async fn answer_upstream(line: &RunHandle, request: Request) -> Response {
    let path = request.uri().path();
    let endpoint = path.rsplit_once("/v1/").map_or(path, |(_, endpoint)| endpoint).trim_start_matches('/');
    let format = if endpoint.starts_with("messages") { "anthropic" } else { "openai" };
    forward(line, &format!("{format}/{endpoint}"), None, request).await
}

async fn forward(
    line: &RunHandle,
    path: &str,
    provider: Option<&'static Provider>,
    request: Request,
) -> Response {
    let mut request = match ModelRequest::read(path, request).await {
        Ok(request) => Box::new(request),
        Err(what) => {
            line.unsimulated(&what).await;
            let message = format!("{what} is not simulated by dryworld's model proxy.");
            return model_error(404, "not_simulated", &message, false);
        }
    };
    request.provider = provider;
    match line.request(|reply| AgentRequest::Prompt { request, reply }).await {
        Some((response, hold)) => {
            wait_for_hold(hold).await;
            response
        }
        None => model_blocked("No run is asking its model here."),
    }
}
