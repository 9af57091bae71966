//! Sends HTTP requests to a run without any socket, for the fuzz targets.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use dryworld_sim::{Episode, Scenario};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc::Receiver;

use crate::TaskInfo;
use crate::call_origin::CallTracker;
use crate::live::handle_request;
use crate::run_handle::QueuedRequest;
use crate::server::router;

/// A run's ordinary HTTP routes, called directly in memory.
pub struct InMemoryServer {
    router: TowerToHyperService<Router>,
    requests: Receiver<QueuedRequest>,
    runtime: Runtime,
    calls: CallTracker,
}

impl InMemoryServer {
    /// The routes for `scenario`, behind `token`.
    pub fn new(scenario: &Arc<Scenario>, token: &str) -> io::Result<Self> {
        let (router, _, requests) = router(&(Arc::clone(scenario) as Arc<dyn TaskInfo>), token);
        Ok(Self {
            router: TowerToHyperService::new(router),
            requests,
            calls: CallTracker::default(),
            runtime: Builder::new_current_thread().build()?,
        })
    }

    /// Has `episode` answer `request`. Returns the status and the body, which is null unless it is JSON.
    pub fn send(&mut self, episode: &mut Episode, request: Request) -> (u16, Value) {
        let answering = async {
            let Ok(response) = self.router.call(request).await;
            let status = response.status().as_u16();
            let body = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
            (status, serde_json::from_slice(&body).unwrap_or_default())
        };
        self.runtime.block_on(async {
            tokio::pin!(answering);
            loop {
                tokio::select! {
                    biased;
                    answer = &mut answering => return answer,
                    Some(queued) = self.requests.recv() => drop(handle_request(episode, &mut self.calls, queued.request, || None)),
                }
            }
        })
    }
}
