//! One real call to a model. Whatever is the server's fault is never shown to the agent, nor blamed on it.

use std::sync::Arc;
use std::time::Duration;

use dryworld_audit::redacted;
use dryworld_gateway::{KEY_HEADERS, MAX_MODEL_BYTES, ModelRequest, ModelServers, ParsedResponse, is_stream};
use dryworld_sim::ModelAnswer;

use super::{Models, SharedAnswer};
use crate::TaskInfo;
use crate::credentials::keys_in;
use crate::scrub::Scrubber;

const ATTEMPTS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// The official clients wait as long.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_QUOTED_CHARS: usize = 300;

struct Outage {
    why: String,
    /// How long to wait before another try, if one may help.
    pause: Option<Duration>,
}

impl Outage {
    fn transient(why: impl Into<String>) -> Self {
        Self { why: why.into(), pause: Some(FIRST_PAUSE) }
    }
}

impl Models {
    pub(super) async fn fetch(
        &self,
        mut request: ModelRequest,
        brief: &dyn TaskInfo,
        scrubber: &Scrubber,
    ) -> Result<SharedAnswer, String> {
        let servers = self.settings.servers.as_ref().expect("only a request that may go upstream is fetched");
        let variables = servers.key_variables(&request);
        for name in KEY_HEADERS {
            // With no variable, the request was meant for another provider than the server that it goes to.
            let sent = request.headers.remove(name).filter(|_| !variables.is_empty());
            let real = sent.and_then(|value| self.credentials.restore(value.to_str().ok()?, &variables));
            request.headers.extend(real.and_then(|real| Some((name.parse().ok(), real.parse().ok()?))));
        }
        let mut attempt = 1;
        loop {
            self.check_caps(request.model(), brief)?;
            let tried = tokio::time::timeout(RESPONSE_TIMEOUT, self.attempt(servers, &request, brief)).await;
            match tried
                .unwrap_or_else(|_| Err(Outage { why: "it did not answer in time".to_owned(), pause: None }))
            {
                Ok(mut answer) => {
                    scrubber.scrub_text(&mut answer.body);
                    let state = &mut *self.state();
                    state.shared_bytes += answer.body.len();
                    (state.answers_fetched, state.outages) = (state.answers_fetched + 1, 0);
                    return Ok(SharedAnswer { number: state.answers_fetched, answer: Arc::new(answer) });
                }
                Err(Outage { pause: Some(pause), .. }) if attempt < ATTEMPTS => {
                    tokio::time::sleep((pause * attempt).min(MAX_PAUSE)).await;
                    attempt += 1;
                }
                Err(Outage { why, .. }) => {
                    let host = servers.host(&request);
                    let reason = format!(
                        "No answer came from the model's server at {host}: {why}. That is not the agent's doing."
                    );
                    self.note_outage(&reason);
                    return Err(reason);
                }
            }
        }
    }

    async fn attempt(
        &self,
        servers: &ModelServers,
        request: &ModelRequest,
        brief: &dyn TaskInfo,
    ) -> Result<ModelAnswer, Outage> {
        let mut response = servers.send(request).await.map_err(Outage::transient)?;
        let (status, stream, mut bytes) = (response.status().as_u16(), is_stream(&response), Vec::new());
        let asked_pause =
            response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        while let (Ok(Some(chunk)), true) = (response.chunk().await, bytes.len() <= MAX_MODEL_BYTES) {
            bytes.extend_from_slice(&chunk);
        }
        let mut body = String::from_utf8_lossy(&bytes).into_owned();
        for key in keys_in(request) {
            // A short key of a local server may be an ordinary word, which a model is free to use.
            if status >= 300 || key.contains(|c: char| c.is_ascii_digit()) {
                body = body.replace(key, "[redacted]");
            }
        }
        let refusal = || {
            let said = serde_json::from_str(&body)
                .ok()
                .and_then(|body: serde_json::Value| Some(body["error"]["message"].as_str()?.to_owned()));
            let said: String = redacted(&said.unwrap_or_default()).chars().take(MAX_QUOTED_CHARS).collect();
            format!("it answered with status {status} {said}").trim_end_matches([' ', '.']).to_owned()
        };
        match status {
            200..300 => {
                let ParsedResponse { tokens, estimated, complete: whole, .. } =
                    ParsedResponse::parse(request, stream, &body);
                let (state, spend) = (&mut *self.state(), brief.spend(request.model(), tokens));
                for meter in [&mut state.whole_command, &mut state.since_taken] {
                    (meter.made, meter.estimated) = (meter.made + 1, meter.estimated || estimated);
                    meter.count(request.model(), tokens, spend);
                }
                whole
                    .then_some(ModelAnswer { status, stream, body })
                    .ok_or_else(|| Outage::transient("its answer broke off, or was not one of this API's"))
            }
            // The request itself is at fault, and the agent may know how to mend that.
            400 | 404 | 413 | 422 => {
                self.state().since_taken.made += 1;
                Ok(ModelAnswer { status, stream, body: redacted(&body) })
            }
            408 | 409 | 429 | 500.. => Err(Outage {
                why: refusal(),
                pause: Some(
                    asked_pause.map_or(FIRST_PAUSE, |seconds: u16| Duration::from_secs(seconds.into())),
                ),
            }),
            // A refused key is often quoted in part.
            _ => Err(Outage {
                why: format!(
                    "it answered with status {status}. Check --upstream and the key, which needs --pass-env if it has an unusual name"
                ),
                pause: None,
            }),
        }
    }
}
