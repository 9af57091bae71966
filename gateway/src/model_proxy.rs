//! The model proxy in production. It passes the agent's own key on, keeps no prompt, and meters each answer.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::Response;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use crate::model::HUNG_UP;
use crate::warden::Warden;
use crate::{Api, MAX_MODEL_BYTES, ModelRequest, ModelServers, Reading, is_stream, model_error};

/// It bounds how far calls that are not yet metered can pass the ceiling.
const MAX_IN_FLIGHT: usize = 32;
const ANSWER_WITHIN: Duration = Duration::from_secs(1_800);

struct ModelProxy {
    warden: Arc<Warden>,
    servers: ModelServers,
    in_flight: Arc<Semaphore>,
}

pub(crate) fn router(warden: &Arc<Warden>, servers: ModelServers, token: &str) -> Router {
    let (proxy, base) = (
        Arc::new(ModelProxy {
            warden: Arc::clone(warden),
            servers,
            in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT)),
        }),
        format!("/{token}/"),
    );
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
    async fn relay(self: Arc<Self>, mut request: ModelRequest) -> Response {
        let turn = Arc::clone(&self.in_flight).acquire_owned().await;
        let (caller, model) = (self.warden.caller.clone(), request.model().to_owned());
        if request.json.get("models").is_some() {
            return model_error(
                403,
                "blocked",
                "The guard cannot tell which of `models` would answer. Name just one.",
                false,
            );
        }
        if request.api != Api::Lookup
            && let Some(block) =
                self.warden.decide(move |guard, now| vec![guard.judge_model(&caller, &model, now)]).await
        {
            return model_error(403, "blocked", &format!("{} {}", block.reason, block.unblock), false);
        }
        let hide_usage = self.warden.plan.spec().cost.ceiling.is_some() && request.ask_for_usage();
        let upstream = match self.unless_halted(self.servers.send(&request)).await {
            Some(Ok(upstream)) => upstream,
            Some(Err(why)) if why != HUNG_UP => return failed(&why),
            _ => {
                self.meter(&request, false, &[]).await;
                return failed("it hung up or took too long, or the guard halted");
            }
        };
        // Unbounded, so that an agent cannot put the meter off by not reading. The body itself has a limit.
        let (chunks, mut outgoing) = mpsc::unbounded_channel();
        let mut response = Response::new(Body::from_stream(futures_util::stream::poll_fn(move |context| {
            outgoing.poll_recv(context)
        })));
        (*response.status_mut(), *response.headers_mut()) = (upstream.status(), upstream.headers().clone());
        // With no length, the body ends only when the meter has been written, so the next call sees it.
        ["content-length", "transfer-encoding", "connection"]
            .iter()
            .for_each(|name| drop(response.headers_mut().remove(*name)));
        tokio::spawn(async move {
            let (stream, billed, mut body) =
                (is_stream(&upstream), upstream.status().is_success(), Vec::new());
            let send = |bytes: Vec<u8>| drop(chunks.send(Ok(Bytes::from(bytes))));
            let whole =
                self.unless_halted(pass_on(upstream, &mut body, stream && hide_usage, send)).await.flatten();
            if billed {
                self.meter(&request, stream, &body).await;
            }
            if whole.is_none() {
                drop(chunks.send(Err(io::Error::from(io::ErrorKind::ConnectionAborted))));
            }
            drop(turn);
        });
        response
    }

    async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.warden.halted() => None,
            done = timeout(ANSWER_WITHIN, work) => done.ok(),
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

/// Sends on what comes, and keeps all of it in `body`. `None` if it broke off.
async fn pass_on(
    mut upstream: reqwest::Response,
    body: &mut Vec<u8>,
    hide_usage: bool,
    send: impl Fn(Vec<u8>),
) -> Option<()> {
    // Code that never asked for usage may take every piece to have a choice.
    let is_usage = |line: &&[u8]| {
        let piece = line.strip_prefix(b"data:").and_then(|data| serde_json::from_slice::<Value>(data).ok());
        piece.is_some_and(|piece| piece["usage"].is_object() && piece["choices"][0].is_null())
    };
    let mut sent = 0;
    while let Some(chunk) = upstream.chunk().await.ok()? {
        body.extend_from_slice(&chunk);
        (body.len() <= MAX_MODEL_BYTES).then_some(())?;
        let unsent = &body[sent..];
        let lines =
            unsent.split_inclusive(|byte| *byte == b'\n').filter(|line| !hide_usage || line.ends_with(b"\n"));
        let lines: Vec<&[u8]> =
            lines.inspect(|line| sent += line.len()).filter(|line| !(hide_usage && is_usage(line))).collect();
        send(lines.concat());
    }
    send(body[sent..].to_vec());
    Some(())
}
