//! `/health` and `/metrics` of the live guard. Neither needs a token, so neither says anything of a call.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use dryworld_guard::Bound;
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, timeout};

use crate::mcp_proxy::McpProxy;
use crate::shared_guard::SharedGuard;

/// How long the trail's lock and the MCP server are each waited for.
const CHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// The parts of a running guard that its health depends on.
#[derive(Clone)]
pub(crate) struct Monitor {
    pub(crate) guard: Arc<SharedGuard>,
    pub(crate) tools: Option<Arc<McpProxy>>,
}

/// A reason why calls cannot pass.
#[derive(Serialize)]
struct Problem {
    /// `draining`, `server`, or the name of a bound, such as `stop` or `trail`.
    cause: String,
    reason: String,
}

impl Problem {
    fn new(cause: &str, reason: impl Into<String>) -> Self {
        Self { cause: cause.to_owned(), reason: reason.into() }
    }
}

impl Monitor {
    pub(crate) fn router(self) -> Router {
        Router::new().route("/health", get(health)).route("/metrics", get(metrics)).with_state(self)
    }

    async fn problems(&self) -> Vec<Problem> {
        if self.guard.is_draining() {
            return vec![Problem::new("draining", "The guard is shutting down.")];
        }
        let (guard, server) = tokio::join!(self.guard_problem(), self.server_problem());
        guard.into_iter().chain(server).collect()
    }

    async fn guard_problem(&self) -> Option<Problem> {
        match timeout(CHECK_TIMEOUT, self.guard.why_no_call_passes()).await {
            Ok(block) => block.map(|block| Problem::new(&block.bound, block.reason)),
            Err(_) => {
                Some(Problem::new(Bound::Trail.as_str(), "The trail is locked, or its disk does not answer."))
            }
        }
    }

    async fn server_problem(&self) -> Option<Problem> {
        // It is a task of its own, so that a server that is slow to start is not started anew by each check.
        let tools = Arc::clone(self.tools.as_ref()?);
        let checking = tokio::spawn(async move { tools.check_server(Instant::now()).await });
        let why = match timeout(CHECK_TIMEOUT, checking).await {
            Ok(Ok(Ok(()))) => return None,
            Ok(Ok(Err(why))) => why.to_string(),
            Ok(Err(_)) | Err(_) => {
                format!("it has not answered a ping within {} seconds", CHECK_TIMEOUT.as_secs())
            }
        };
        Some(Problem::new("server", format!("The MCP server is away: {why}.")))
    }
}

async fn health(State(monitor): State<Monitor>) -> impl IntoResponse {
    let problems = monitor.problems().await;
    let status = if problems.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let body = json!({"healthy": problems.is_empty(), "problems": problems});
    (status, [(header::CONTENT_TYPE, "application/json")], format!("{body}\n"))
}

async fn metrics(State(monitor): State<Monitor>) -> impl IntoResponse {
    let guard = &monitor.guard;
    let (problems, status) = tokio::join!(monitor.problems(), timeout(CHECK_TIMEOUT, guard.status()));
    let text = guard.metrics.text(problems.is_empty(), guard.in_flight.len(), status.ok().flatten().as_ref());
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
