//! The model proxy in production. It passes the agent's own key on, keeps no prompt, and meters each answer.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::response::Response;
use dryworld_guard::{Finding, GuardAnswer};
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use crate::model::HUNG_UP;
use crate::warden::SharedGuard;
use crate::{
    FilterDecision, MAX_MODEL_BYTES, ModelApi, ModelFilter, ModelRequest, ModelServers, ParsedResponse,
    is_stream, model_blocked, model_error,
};

/// It bounds how far calls that are not yet metered can pass the ceiling.
const MAX_IN_FLIGHT: usize = 32;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(1_800);

struct ModelProxy {
    guard: Arc<SharedGuard>,
    servers: ModelServers,
    in_flight: Arc<Semaphore>,
    screen: Mutex<ModelFilter>,
}

pub(crate) fn router(warden: &Arc<SharedGuard>, servers: ModelServers, token: &str) -> Router {
    let (proxy, base) = (
        Arc::new(ModelProxy {
            guard: Arc::clone(warden),
            servers,
            in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT)),
            screen: Mutex::new(ModelFilter::new(warden.plan.spec().protections.clone().unwrap_or_default())),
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
                tokio::spawn(proxy.relay(request)).await.unwrap_or_else(|_| bad_gateway("the guard failed"))
            }
            Err(what) => model_blocked(&format!("The guard cannot meter {what}, so it blocks it.")),
        }
    })
}

fn bad_gateway(why: &str) -> Response {
    model_error(502, "api_error", &format!("No answer came from the model's server: {why}."), false)
}

/// The server's status and headers, with no body yet.
fn head_of(upstream: &reqwest::Response) -> Response<()> {
    let mut head = Response::new(());
    (*head.status_mut(), *head.headers_mut()) = (upstream.status(), upstream.headers().clone());
    // With no length, the body ends only when the meter has been written, so the next call sees it.
    ["content-length", "transfer-encoding", "connection"]
        .iter()
        .for_each(|name| drop(head.headers_mut().remove(*name)));
    head
}

impl ModelProxy {
    async fn relay(self: Arc<Self>, mut request: ModelRequest) -> Response {
        let turn = Arc::clone(&self.in_flight).acquire_owned().await;
        if request.json.get("models").is_some() {
            return model_blocked("The guard cannot tell which of `models` would answer. Name just one.");
        }
        if let Some(block) = self.authorize(&request).await {
            return model_blocked(&block.message());
        }
        let findings = self.screen().filter_request(&mut request);
        if let Some(block) = self.guard.record_findings(request.model(), findings).await {
            return model_blocked(&block.message());
        }
        let hide_usage = self.guard.plan.spec().cost.ceiling.is_some() && request.ask_for_usage();
        if self.screen().buffers_response(&request) {
            return self.relay_buffered(request, hide_usage).await;
        }
        let upstream = match self.unless_halted(self.servers.send(&request)).await {
            Some(Ok(upstream)) => upstream,
            Some(Err(why)) if why != HUNG_UP => return bad_gateway(&why),
            _ => {
                self.meter(&request, false, &[]).await;
                return bad_gateway("it hung up or took too long, or the guard halted");
            }
        };
        // Unbounded, so that an agent cannot put the meter off by not reading. The body itself has a limit.
        let (chunks, mut outgoing) = mpsc::unbounded_channel();
        let outgoing = futures_util::stream::poll_fn(move |context| outgoing.poll_recv(context));
        let response = head_of(&upstream).map(|()| Body::from_stream(outgoing));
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

    /// The protections see all of an answer before the agent gets any of it.
    async fn relay_buffered(&self, mut request: ModelRequest, hide_usage: bool) -> Response {
        loop {
            let mut head = Response::new(());
            let (findings, ruling) = self.fetch_buffered(&request, &mut head).await;
            if let Some(block) = self.guard.record_findings(request.model(), findings).await {
                return model_blocked(&block.message());
            }
            match ruling {
                FilterDecision::Pass(body) => {
                    let lines =
                        body.split_inclusive('\n').filter(|line| !(hide_usage && is_usage(line.as_bytes())));
                    return head.map(|()| lines.collect::<String>().into());
                }
                FilterDecision::Replace(response) => return *response,
                FilterDecision::Withhold => return bad_gateway("the guard withholds it"),
                FilterDecision::Retry => request.is_retry = true,
            }
            if let Some(block) = self.authorize(&request).await {
                return model_blocked(&block.message());
            }
        }
    }

    /// One call, metered and screened.
    async fn fetch_buffered(
        &self,
        request: &ModelRequest,
        head: &mut Response<()>,
    ) -> (Vec<Finding>, FilterDecision) {
        let (patience, mut stream, mut body) = (self.screen().timeout(request), false, Vec::new());
        let fetch = async {
            let upstream = self.servers.send(request).await?;
            (*head, stream) = (head_of(&upstream), is_stream(&upstream));
            // Whether it broke off shows in the body.
            pass_on(upstream, &mut body, false, drop).await;
            Ok::<(), String>(())
        };
        let fetched = tokio::select! {
            biased;
            () = self.guard.halted() => None,
            fetched = timeout(patience.unwrap_or(RESPONSE_TIMEOUT), fetch) => Some(fetched),
        };
        let failure = |why: &str| (Vec::new(), FilterDecision::Replace(Box::new(bad_gateway(why))));
        if let Some(Ok(Err(why))) = &fetched
            && why != HUNG_UP
        {
            return failure(why);
        }
        if head.status().is_success() {
            self.meter(request, stream, &body).await;
        }
        let (body, mut screen) = (String::from_utf8_lossy(&body).into_owned(), self.screen());
        match (fetched, head.status().as_u16()) {
            (None, _) => failure("the guard halted"),
            (Some(Ok(Ok(()))), 200..300) => screen.filter_response(request, stream, body),
            (Some(Ok(Ok(()))), 408 | 504) => {
                screen.on_timeout(request).unwrap_or((Vec::new(), FilterDecision::Pass(body)))
            }
            (Some(Ok(Ok(()))), _) => (Vec::new(), FilterDecision::Pass(body)),
            _ => screen.on_timeout(request).unwrap_or_else(|| failure("it hung up or took too long")),
        }
    }

    async fn authorize(&self, request: &ModelRequest) -> Option<GuardAnswer> {
        if request.api == ModelApi::Lookup {
            return None;
        }
        let (caller, model) = (self.guard.caller.clone(), request.model().to_owned());
        self.guard.decide(move |guard, now| vec![guard.decide_model_call(&caller, &model, now)]).await
    }

    fn screen(&self) -> MutexGuard<'_, ModelFilter> {
        self.screen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.guard.halted() => None,
            done = timeout(RESPONSE_TIMEOUT, work) => done.ok(),
        }
    }

    async fn meter(&self, request: &ModelRequest, stream: bool, body: &[u8]) {
        let tokens = ParsedResponse::parse(request, stream, &String::from_utf8_lossy(body)).tokens;
        let (caller, model) = (self.guard.caller.clone(), request.model().to_owned());
        if request.api != ModelApi::Lookup {
            self.guard.decide(move |guard, now| guard.meter_model_call(&caller, &model, tokens, now)).await;
        }
    }
}

/// Code that never asked for usage may take every piece to have a choice.
fn is_usage(line: &[u8]) -> bool {
    let piece = line.strip_prefix(b"data:").and_then(|data| serde_json::from_slice::<Value>(data).ok());
    piece.is_some_and(|piece| piece["usage"].is_object() && piece["choices"][0].is_null())
}

/// Sends on what comes, and keeps all of it in `body`. `None` if it broke off.
async fn pass_on(
    mut upstream: reqwest::Response,
    body: &mut Vec<u8>,
    hide_usage: bool,
    send: impl Fn(Vec<u8>),
) -> Option<()> {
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
