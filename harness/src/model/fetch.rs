//! Calls a real model, with retries. A failure of the server's is never shown to the agent, nor blamed on it.

use std::sync::Arc;
use std::time::Duration;

use dryworld_audit::redacted;
use dryworld_gateway::{
    MAX_MODEL_BYTES, ModelRequest, ModelServers, ParsedResponse, is_stream, key_headers, retry_delay,
};
use dryworld_sim::ModelAnswer;
use serde_json::Value;

use super::{ModelCallError, Models, SharedAnswer};
use crate::TaskInfo;
use crate::credentials::keys_in;
use crate::scrub::Scrubber;

pub(super) const ATTEMPTS: u32 = 3;
pub(super) const FIRST_PAUSE: Duration = Duration::from_millis(250);
pub(super) const MAX_PAUSE: Duration = Duration::from_secs(60);
/// The official clients wait as long.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_QUOTED_CHARS: usize = 300;

/// One failed attempt to get an answer from a server.
struct Outage {
    /// What went wrong, such as "it hung up".
    why: String,
    retry: Retry,
}

/// Whether and when another attempt is made.
enum Retry {
    /// Another would not help.
    Never,
    /// After this pause, which grows with each attempt.
    After(Duration),
    /// When the throttle lets it. The server has limited the rate, and may have asked for a pause.
    Throttled(Option<Duration>),
}

impl Outage {
    fn transient(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry: Retry::After(FIRST_PAUSE) }
    }

    fn permanent(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry: Retry::Never }
    }
}

impl Models {
    /// Gets a new answer to `request` from its server.
    pub(super) async fn fetch(
        &self,
        mut request: ModelRequest,
        task: &dyn TaskInfo,
        scrubber: &Scrubber,
    ) -> Result<SharedAnswer, ModelCallError> {
        let servers = self.settings.servers.as_ref().expect("only a request that may go upstream is fetched");
        self.restore_keys(servers, &mut request);
        let as_sent = request.clone();
        let mut has_added_usage = request.ask_for_usage();
        let mut attempt = 1;
        let mut rate_limits = 0;
        loop {
            let permit = self.throttle.permit().await;
            self.check_caps(request.model(), task)?;
            for model in request.other_models() {
                self.check_caps(&model, task)?;
            }
            let outcome = tokio::time::timeout(RESPONSE_TIMEOUT, self.attempt(servers, &request, task)).await;
            match outcome.unwrap_or_else(|_| Err(Outage::permanent("it did not answer in time"))) {
                // Some servers do not know the option. The agent did not send it, so it must not get the error.
                Ok(answer)
                    if has_added_usage && answer.status >= 400 && answer.body.contains("stream_options") =>
                {
                    request = as_sent.clone();
                    has_added_usage = false;
                }
                Ok(mut answer) => {
                    permit.answered();
                    scrubber.scrub_text(&mut answer.body);
                    let mut state = self.state();
                    state.cached_bytes += answer.body.len();
                    state.answers_fetched += 1;
                    state.outages_in_a_row = 0;
                    return Ok(SharedAnswer { number: state.answers_fetched, answer: Arc::new(answer) });
                }
                Err(Outage { retry: Retry::After(pause), .. }) if attempt < ATTEMPTS => {
                    drop(permit);
                    tokio::time::sleep(pause.saturating_mul(attempt).min(MAX_PAUSE)).await;
                    attempt += 1;
                }
                Err(Outage { why, retry }) => {
                    if let Retry::Throttled(asked) = retry {
                        rate_limits += 1;
                        if permit.rate_limited(asked, rate_limits) {
                            continue;
                        }
                    }
                    let error = ModelCallError::Outage { host: servers.host(&request), why };
                    self.note_outage(&error);
                    return Err(error);
                }
            }
        }
    }

    /// Puts the real keys in place of the agent's placeholders, and removes any key that may not go to this server.
    fn restore_keys(&self, servers: &ModelServers, request: &mut ModelRequest) {
        let variables = servers.key_variables(request);
        for name in key_headers() {
            let Some(sent) = request.headers.remove(name) else { continue };
            // With no variable, the request was meant for another provider than the server that it goes to.
            if variables.is_empty() {
                continue;
            }
            let real = sent.to_str().ok().and_then(|sent| self.credentials.restore(sent, &variables));
            if let Some(Ok(real)) = real.map(|real| real.parse()) {
                request.headers.insert(name, real);
            }
        }
    }

    /// Sends `request` once, and meters the answer.
    async fn attempt(
        &self,
        servers: &ModelServers,
        request: &ModelRequest,
        task: &dyn TaskInfo,
    ) -> Result<ModelAnswer, Outage> {
        let response = servers.send(request).await.map_err(|error| Outage::transient(error.to_string()))?;
        let (status, stream) = (response.status().as_u16(), is_stream(&response));
        let headers = response.headers().clone();
        let mut body = read_body(response).await;
        for key in keys_in(request) {
            // A short key of a local server may be an ordinary word, which a model is free to use.
            if status >= 300 || key.contains(|c: char| c.is_ascii_digit()) {
                body = body.replace(key, "[redacted]");
            }
        }
        match status {
            200..300 => {
                let parsed = ParsedResponse::parse(request, stream, &body);
                self.meter(&parsed, task);
                if !parsed.complete {
                    return Err(Outage::transient("its answer broke off, or was not one of this API's"));
                }
                Ok(ModelAnswer { status, stream, body })
            }
            // The request itself is at fault, and the agent may know how to mend that.
            // Gemini also refuses a key with status 400.
            400 | 404 | 413 | 422 if !body.contains("API_KEY_INVALID") => {
                self.state().since_taken.made += 1;
                Ok(ModelAnswer { status, stream, body: dryworld_audit::without_known_keys(&body) })
            }
            429 => {
                let retry = Retry::Throttled(retry_delay(&headers, &body));
                Err(Outage { why: describe_error(request, status, &body), retry })
            }
            408 | 409 | 500.. => {
                let pause = retry_delay(&headers, &body).unwrap_or(FIRST_PAUSE);
                Err(Outage { why: describe_error(request, status, &body), retry: Retry::After(pause) })
            }
            // The server's own message is left out, because it often quotes part of a refused key.
            _ => Err(Outage::permanent(format!(
                "it answered with status {status}. Check --upstream and the key, which needs --pass-env if it has an unusual name"
            ))),
        }
    }

    fn meter(&self, response: &ParsedResponse, task: &dyn TaskInfo) {
        let state = &mut *self.state();
        for meter in [&mut state.whole_command, &mut state.since_taken] {
            meter.made += 1;
            meter.estimated |= response.estimated;
            for (model, tokens) in &response.by_model {
                meter.count(model, *tokens, task.price(model));
            }
        }
    }
}

/// The body, up to where it ends, breaks off or grows too large.
async fn read_body(mut response: reqwest::Response) -> String {
    let mut bytes = Vec::new();
    while let Ok(Some(chunk)) = response.chunk().await
        && bytes.len() <= MAX_MODEL_BYTES
    {
        bytes.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The status of an error response, with the start of the server's message.
fn describe_error(request: &ModelRequest, status: u16, body: &str) -> String {
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let message = redacted(request.wire_api.error_message(&body).unwrap_or_default());
    let message: String = message.chars().take(MAX_QUOTED_CHARS).collect();
    format!("it answered with status {status} {message}").trim_end_matches([' ', '.']).to_owned()
}
