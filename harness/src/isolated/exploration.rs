//! Exploration: runs in which a request to an unknown host is recorded and gets an empty answer, so that a scenario can be
//! drafted from it. Such a run is still not judged, and nothing leaves the sandbox.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value};
use url::Url;

/// An HTTP request for which the scenario has no tool.
#[derive(Debug, Clone)]
pub struct UnknownRequest {
    /// Such as `POST`.
    pub method: String,
    /// Its URL, with no query. The path may hold a secret.
    pub url: Url,
    /// The fields of its body and its query.
    pub fields: Map<String, Value>,
    /// The name of its header that holds an idempotency key, in lower case.
    pub key_header: Option<String>,
}

/// Collects the unknown requests of an isolated agent. Its clones share one list.
#[derive(Debug, Clone, Default)]
pub struct Exploration(Arc<Mutex<ExplorationState>>);

#[derive(Debug, Default)]
struct ExplorationState {
    requests: Vec<UnknownRequest>,
    /// Each `HOST:PORT`, besides the usual web ports, at which HTTP is served.
    http_addresses: Vec<String>,
}

impl Exploration {
    /// The requests since this was last called, in order.
    pub fn take_requests(&self) -> Vec<UnknownRequest> {
        std::mem::take(&mut self.state().requests)
    }

    /// From now on, accepts connections to this host and port, and reads them as HTTP. Returns false if it already does.
    pub fn serve_http_at(&self, host: &str, port: u16) -> bool {
        let is_new = !self.serves_http_at(host, port);
        if is_new {
            self.state().http_addresses.push(format!("{host}:{port}"));
        }
        is_new
    }

    pub(super) fn serves_http_at(&self, host: &str, port: u16) -> bool {
        self.state().http_addresses.contains(&format!("{host}:{port}"))
    }

    pub(super) fn record(&self, request: UnknownRequest) {
        self.state().requests.push(request);
    }

    fn state(&self) -> MutexGuard<'_, ExplorationState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
