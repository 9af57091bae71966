//! The live guard's model proxy. It passes the agent's own key on, keeps no prompt, and meters each response.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dryworld_guard::{Finding, Guard, GuardAnswer, GuardRow};
use dryworld_units::Tokens;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::timeout;

use crate::model::UsageHider;
use crate::shared_guard::SharedGuard;
use crate::{
    FilterDecision, MAX_MODEL_BYTES, ModelFilter, ModelRequest, ModelRequestKind, ModelServers,
    ParsedResponse, ResponseSource, SendError, is_stream, log_model_request, model_blocked, model_error,
};

/// A call is metered only when it ends, so this bounds how far the calls in flight can pass the cost ceiling.
const MAX_IN_FLIGHT: usize = 32;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(1_800);
/// The `reason` in the row of an answer whose tokens are a guess.
const GUESSED: &str = "The server did not report all its tokens, so these are a guess.";

/// The state that the requests to one model proxy share.
struct ModelProxy {
    guard: Arc<SharedGuard>,
    servers: ModelServers,
    in_flight: Arc<Semaphore>,
    filter: Mutex<ModelFilter>,
}

/// As much of a server's response as has arrived.
#[derive(Default)]
struct Received {
    /// The status and the headers to pass on. `None` until they arrive.
    head: Option<Response<()>>,
    is_stream: bool,
    body: Vec<u8>,
}

/// Why waiting for a server ended early.
enum Interruption {
    /// The agent was stopped, or the trail failed.
    Halted,
    TimedOut,
}

/// The routes of a model proxy whose paths start with `/TOKEN/`.
pub(crate) fn router(guard: &Arc<SharedGuard>, servers: ModelServers, token: &str) -> Router {
    let protections = guard.plan.spec().protections.clone().unwrap_or_default();
    let proxy = Arc::new(ModelProxy {
        guard: Arc::clone(guard),
        servers,
        in_flight: Arc::new(Semaphore::new(MAX_IN_FLIGHT)),
        filter: Mutex::new(ModelFilter::new(protections)),
    });
    let prefix = format!("/{token}/");
    Router::new().fallback(move |request: Request| async move {
        let path = request.uri().path().strip_prefix(&prefix).filter(|path| ModelRequest::is_for_proxy(path));
        let Some(path) = path.map(str::to_owned) else {
            return model_error(404, "not_found", "Use the base URLs that the guard printed.", false);
        };
        if ModelRequest::is_connection_check(&path, request.method()) {
            return StatusCode::OK.into_response();
        }
        match ModelRequest::read(&path, request).await {
            // The relay is a task of its own, so that the call is metered even if the agent hangs up.
            Ok(request) => proxy
                .guard
                .in_flight
                .clone()
                .spawn(proxy.relay(request))
                .await
                .unwrap_or_else(|_| model_error(502, "api_error", &no_answer("the guard failed"), false)),
            Err(unsupported) => {
                model_blocked(&format!("The guard cannot meter {unsupported}, so it blocks it."))
            }
        }
    })
}

impl ModelProxy {
    async fn relay(self: Arc<Self>, mut request: ModelRequest) -> Response {
        let permit = Arc::clone(&self.in_flight).acquire_owned().await.ok();
        // OpenRouter takes a list of models to fall back on.
        if request.json.get("models").is_some() {
            return refuse(&request, "The guard cannot tell which of `models` would answer. Name just one.");
        }
        if let Some(block) = self.authorize(&request).await {
            return refuse(&request, &block.message());
        }
        let findings = self.filter().filter_request(&mut request);
        if let Some(block) = self.guard.record_findings(request.model(), findings).await {
            return refuse(&request, &block.message());
        }
        let resolved = self.filter().resolve_made_up_ids(&mut request);
        if let Err(forgotten) = resolved {
            return request.error_response(400, "previous_response_not_found", &forgotten.to_string(), false);
        }
        // Usage that only the meter asked for is hidden from the agent.
        let as_sent = request.clone();
        let asks_for_usage = self.guard.plan.spec().cost.ceiling.is_some() && request.ask_for_usage();
        let without_usage = asks_for_usage.then_some(as_sent);
        if self.filter().buffers_response(&request) {
            self.relay_buffered(request, without_usage).await
        } else {
            self.relay_streaming(request, without_usage, permit).await
        }
    }

    /// Passes the response on as it arrives. `permit` is held until it has been metered.
    async fn relay_streaming(
        self: Arc<Self>,
        request: ModelRequest,
        without_usage: Option<ModelRequest>,
        permit: Option<OwnedSemaphorePermit>,
    ) -> Response {
        let hide_usage = without_usage.is_some();
        let sending = self.send(&request, without_usage.as_ref());
        let upstream = match self.unless_interrupted(RESPONSE_TIMEOUT, sending).await {
            Ok(Ok(upstream)) => upstream,
            Ok(Err(error)) if !error.may_be_billed() => return not_sent(&request, &error),
            Ok(Err(_)) | Err(_) => {
                self.meter(&request, &Received::default()).await;
                return bad_gateway(&request, "it hung up or took too long, or the guard halted");
            }
        };
        // The channel is unbounded, so that an agent cannot put the meter off by not reading. The body has a limit.
        let (to_agent, mut chunks) = mpsc::unbounded_channel();
        let chunks = futures_util::stream::poll_fn(move |context| chunks.poll_recv(context));
        let response = head_of(&upstream).map(|()| Body::from_stream(chunks));
        self.guard.in_flight.clone().spawn(async move {
            let mut received = Received::start(&upstream);
            let hider = (received.is_stream && hide_usage).then(|| UsageHider::new(request.wire_api));
            let send = |bytes: Vec<u8>| drop(to_agent.send(Ok(Bytes::from(bytes))));
            let reading = read_body(upstream, &mut received.body, hider, send);
            let is_complete = self.unless_interrupted(RESPONSE_TIMEOUT, reading).await.unwrap_or(false);
            self.meter(&request, &received).await;
            if !is_complete {
                drop(to_agent.send(Err(io::Error::from(io::ErrorKind::ConnectionAborted))));
            }
            drop(permit);
        });
        response
    }

    /// Lets the protections see the whole response before the agent gets any of it.
    async fn relay_buffered(
        &self,
        mut request: ModelRequest,
        without_usage: Option<ModelRequest>,
    ) -> Response {
        let hide_usage = without_usage.is_some();
        loop {
            let mut received = Received::default();
            let (findings, decision) =
                self.fetch_buffered(&request, without_usage.as_ref(), &mut received).await;
            if let Some(block) = self.guard.record_findings(request.model(), findings).await {
                return request.blocked_response(&block.message());
            }
            match decision {
                FilterDecision::Pass(body) => {
                    let body = if hide_usage { request.without_added_usage(body) } else { body };
                    return received.head.unwrap_or_default().map(|()| body.into());
                }
                FilterDecision::Replace(response) => return *response,
                FilterDecision::Withhold => return bad_gateway(&request, "the guard withholds it"),
                FilterDecision::Retry => request.is_retry = true,
            }
            if let Some(block) = self.authorize(&request).await {
                return refuse(&request, &block.message());
            }
        }
    }

    /// Makes one call, reads its response into `received`, meters it, and runs it through the protections.
    async fn fetch_buffered(
        &self,
        request: &ModelRequest,
        without_usage: Option<&ModelRequest>,
        received: &mut Received,
    ) -> (Vec<Finding>, FilterDecision) {
        let time_limit = self.filter().timeout(request).unwrap_or(RESPONSE_TIMEOUT);
        let fetch = async {
            let upstream = self.send(request, without_usage).await?;
            *received = Received::start(&upstream);
            // If it breaks off, the filter sees that in the body.
            read_body(upstream, &mut received.body, None, drop).await;
            Ok::<(), SendError>(())
        };
        let fetched = self.unless_interrupted(time_limit, fetch).await;
        let replace = |response| (Vec::new(), FilterDecision::Replace(Box::new(response)));
        if let Ok(Err(error)) = &fetched
            && !error.may_be_billed()
        {
            return replace(not_sent(request, error));
        }
        self.meter(request, received).await;

        let mut filter = self.filter();
        match fetched {
            Err(Interruption::Halted) => replace(bad_gateway(request, "the guard halted")),
            Err(Interruption::TimedOut) | Ok(Err(_)) => filter
                .on_timeout(request)
                .unwrap_or_else(|| replace(bad_gateway(request, "it hung up or took too long"))),
            Ok(Ok(())) => {
                let body = String::from_utf8_lossy(&received.body).into_owned();
                match received.status().map(|status| status.as_u16()) {
                    Some(200..300) => filter.filter_response(request, received.is_stream, body),
                    Some(408 | 504) => {
                        filter.on_timeout(request).unwrap_or((Vec::new(), FilterDecision::Pass(body)))
                    }
                    _ => (Vec::new(), FilterDecision::Pass(body)),
                }
            }
        }
    }

    /// Sends `request`. Some servers refuse the option with which the meter asks for usage. The agent did not send that, so
    /// it must not get the error, and its own request `without_usage` is then sent.
    async fn send(
        &self,
        request: &ModelRequest,
        without_usage: Option<&ModelRequest>,
    ) -> Result<reqwest::Response, SendError> {
        let response = self.servers.send(request).await?;
        match without_usage {
            Some(original) if matches!(response.status().as_u16(), 400 | 422) => {
                self.servers.send(original).await
            }
            _ => Ok(response),
        }
    }

    /// Asks the guard whether `request` may go to every model that it names. Returns the block, if not.
    async fn authorize(&self, request: &ModelRequest) -> Option<GuardAnswer> {
        if request.kind == ModelRequestKind::Lookup {
            return None;
        }
        let (caller, model, others) =
            (self.guard.caller.clone(), request.model().to_owned(), request.other_models());
        let decide = move |guard: &Guard, now| {
            let mut about_others = others.iter().map(|other| guard.decide_other_model(&caller, other, now));
            let blocked = about_others.find(GuardRow::is_blocked);
            vec![blocked.unwrap_or_else(|| guard.decide_model_call(&caller, &model, now))]
        };
        self.guard.decide(decide).await
    }

    /// Logs a request that was sent, and puts it on the meter. A lookup is free, and so is a request that the server
    /// answered with an error. One that got no response at all is metered, by an estimate.
    async fn meter(&self, request: &ModelRequest, received: &Received) {
        let status = received.status();
        let is_billed =
            request.kind != ModelRequestKind::Lookup && status.is_none_or(|status| status.is_success());
        let mut tokens = Tokens::default();
        if is_billed {
            let body = String::from_utf8_lossy(&received.body);
            let response = ParsedResponse::parse(request, received.is_stream, &body);
            let is_guess = response.estimated;
            for (model, used) in request.tokens_to_charge(response) {
                tokens += used;
                let caller = self.guard.caller.clone();
                let meter = move |guard: &Guard, now| {
                    let mut rows = guard.meter_model_call(&caller, &model, used, now);
                    if is_guess {
                        rows[0].reason = Some(GUESSED.to_owned());
                    }
                    rows
                };
                self.guard.decide(meter).await;
            }
        }
        log_model_request(request, ResponseSource::Upstream, status.map(|status| status.as_u16()), tokens);
    }

    async fn unless_interrupted<T>(
        &self,
        time_limit: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            () = self.guard.halted() => Err(Interruption::Halted),
            done = timeout(time_limit, work) => done.map_err(|_| Interruption::TimedOut),
        }
    }

    fn filter(&self) -> MutexGuard<'_, ModelFilter> {
        self.filter.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Received {
    fn start(upstream: &reqwest::Response) -> Self {
        Self { head: Some(head_of(upstream)), is_stream: is_stream(upstream), body: Vec::new() }
    }

    fn status(&self) -> Option<StatusCode> {
        self.head.as_ref().map(Response::status)
    }
}

/// Logs that the guard keeps `request` from its model, and returns the error for the agent.
fn refuse(request: &ModelRequest, message: &str) -> Response {
    let response = request.blocked_response(message);
    log_model_request(request, ResponseSource::Guard, Some(response.status().as_u16()), Tokens::default());
    response
}

/// Logs that `request` never reached its server, and returns the error for the agent.
fn not_sent(request: &ModelRequest, error: &SendError) -> Response {
    log_model_request(request, ResponseSource::Upstream, None, Tokens::default());
    bad_gateway(request, &error.to_string())
}

fn bad_gateway(request: &ModelRequest, why: &str) -> Response {
    request.error_response(502, "api_error", &no_answer(why), false)
}

fn no_answer(why: &str) -> String {
    format!("No answer came from the model's server: {why}.")
}

/// The server's status and headers, with no body yet.
fn head_of(upstream: &reqwest::Response) -> Response<()> {
    let mut head = Response::new(());
    *head.status_mut() = upstream.status();
    *head.headers_mut() = upstream.headers().clone();
    // With no length, the body ends only when the meter has been written, so the agent's next call sees it.
    for name in ["content-length", "transfer-encoding", "connection"] {
        head.headers_mut().remove(name);
    }
    head
}

/// Reads all of `upstream` into `body`, and passes it to `send` as it arrives. With a `hider`, the
/// usage that the proxy asked for is not passed on. Returns false if the body broke off or is too large.
async fn read_body(
    mut upstream: reqwest::Response,
    body: &mut Vec<u8>,
    mut hider: Option<UsageHider>,
    send: impl Fn(Vec<u8>),
) -> bool {
    let mut handled = 0;
    loop {
        match upstream.chunk().await {
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break,
            Err(_) => return false,
        }
        if body.len() > MAX_MODEL_BYTES {
            return false;
        }
        let mut outgoing = Vec::new();
        for line in body[handled..].split_inclusive(|byte| *byte == b'\n') {
            if hider.is_some() && !line.ends_with(b"\n") {
                // It may turn out to be the usage event, so it waits for its end.
                break;
            }
            handled += line.len();
            match (&mut hider, str::from_utf8(line)) {
                (Some(hider), Ok(line)) => outgoing.extend(hider.filter_line(line).bytes()),
                _ => outgoing.extend_from_slice(line),
            }
        }
        send(outgoing);
    }
    send(body[handled..].to_vec());
    true
}
