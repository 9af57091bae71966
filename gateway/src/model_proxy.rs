//! The model proxy in production. It passes the agent's own key on, keeps no prompt, and meters each answer.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::Response;
use tokio::sync::mpsc;

use crate::warden::Warden;
use crate::{Api, MAX_MODEL_BYTES, ModelRequest, ModelServers, Reading, is_stream, model_error};

const CHUNKS_AHEAD: usize = 64;

struct ModelProxy {
    warden: Arc<Warden>,
    servers: ModelServers,
}

pub(crate) fn router(warden: &Arc<Warden>, servers: ModelServers, token: &str) -> Router {
    let (proxy, base) = (Arc::new(ModelProxy { warden: Arc::clone(warden), servers }), format!("/{token}/"));
    Router::new().fallback(move |request: Request| async move {
        let path = request.uri().path().strip_prefix(&base).filter(|path| ModelRequest::is_for_proxy(path));
        let Some(path) = path.map(str::to_owned) else {
            return model_error(404, "not_found", "Use the base URLs that the guard printed.", false);
        };
        match ModelRequest::read(&path, request).await {
            // A task of its own, so that a call is metered even if the agent hangs up.
            Ok(request) => {
                tokio::spawn(proxy.relay(request)).await.unwrap_or_else(|_| failed("the guard failed"))
            }
            Err(what) => model_error(
                403,
                "blocked",
                &format!("The guard cannot meter {what}, so it blocks it."),
                false,
            ),
        }
    })
}

fn failed(why: &str) -> Response {
    model_error(502, "api_error", &format!("No answer came from the model's server: {why}."), false)
}

impl ModelProxy {
    async fn relay(self: Arc<Self>, request: ModelRequest) -> Response {
        let (caller, model) = (self.warden.caller.clone(), request.model().to_owned());
        if request.api != Api::Lookup
            && let Some(block) =
                self.warden.decide(move |guard, now| vec![guard.judge_model(&caller, &model, now)]).await
        {
            return model_error(403, "blocked", &format!("{} {}", block.reason, block.unblock), false);
        }
        let sent = tokio::select! {
            biased;
            () = self.warden.halted() => None,
            sent = self.servers.send(&request) => Some(sent),
        };
        let upstream = match sent {
            Some(Ok(upstream)) => upstream,
            Some(Err(why)) => return failed(&why),
            None => {
                self.meter(&request, false, &[]).await;
                return model_error(403, "blocked", "The guard halted.", false);
            }
        };
        let (chunks, mut outgoing) = mpsc::channel(CHUNKS_AHEAD);
        let mut response = Response::new(Body::from_stream(futures_util::stream::poll_fn(move |context| {
            outgoing.poll_recv(context)
        })));
        (*response.status_mut(), *response.headers_mut()) = (upstream.status(), upstream.headers().clone());
        // With no length, the body ends only when the meter has been written, so the next call sees it.
        ["content-length", "transfer-encoding", "connection"]
            .iter()
            .for_each(|name| drop(response.headers_mut().remove(*name)));
        tokio::spawn(async move { self.pass_on(&request, upstream, &chunks).await });
        response
    }

    async fn pass_on(
        &self,
        request: &ModelRequest,
        mut upstream: reqwest::Response,
        chunks: &mpsc::Sender<io::Result<Bytes>>,
    ) {
        let (stream, billed, mut body) = (is_stream(&upstream), upstream.status().is_success(), Vec::new());
        let relayed = async {
            while let Some(chunk) = upstream.chunk().await.ok()? {
                body.extend_from_slice(&chunk);
                // An agent that has hung up still pays for the rest.
                drop(chunks.send(Ok(chunk)).await);
                (body.len() <= MAX_MODEL_BYTES).then_some(())?;
            }
            Some(())
        };
        let whole = tokio::select! {
            biased;
            () = self.warden.halted() => None,
            whole = relayed => whole,
        };
        if billed {
            self.meter(request, stream, &body).await;
        }
        if whole.is_none() {
            drop(chunks.send(Err(io::ErrorKind::ConnectionAborted.into())).await);
        }
    }

    async fn meter(&self, request: &ModelRequest, stream: bool, body: &[u8]) {
        let tokens = Reading::of(request, stream, &String::from_utf8_lossy(body)).tokens;
        let (caller, model) = (self.warden.caller.clone(), request.model().to_owned());
        if request.api != Api::Lookup {
            self.warden.decide(move |guard, now| guard.meter_model(&caller, &model, tokens, now)).await;
        }
    }
}
