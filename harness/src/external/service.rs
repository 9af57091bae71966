//! An agent that is an HTTP service. Each turn is a POST, and the response is the agent's answer.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use dryworld_gateway::http_client;
use dryworld_sim::CutOff;
use hyper::client::conn::http1::handshake;
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::task::JoinHandle;
use tracing::info;
use url::{Position, Url};

use super::handle::AgentEvent;
use super::job::{BackgroundWork, Job};
use super::output::{CapturedOutput, MAX_STDOUT_BYTES};
use super::service_answer::{answer_in, has_error_event};
use crate::isolated::SandboxNetwork;
use crate::log_filter::PROCESS_LOG;
use crate::scrub::for_each_string;

/// The characters that are percent-encoded when a value is put into a URL.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// The URLs and the request body of an agent that is a service. Each is a template: `{task}`, `{user}`,
/// `{run}`, `{id}` and the names of the variables, such as `{DRYWORLD_MCP_URL}`, are replaced by their
/// values.
#[derive(Debug, Clone)]
pub struct Service {
    /// The URL to which each job is posted.
    pub url: String,
    /// The body of that request. With none, it is the message that a warm agent gets.
    pub body: Option<Value>,
    /// The URL to which a stop is posted, if the service can cancel a job.
    pub stop_url: Option<String>,
}

/// A service's HTTP response.
struct ServiceResponse {
    status: u16,
    body: Vec<u8>,
}

/// Why a POST got no response.
enum PostError {
    /// No connection was made, so the service never saw the request.
    NotReached,
    /// The connection broke after it was made.
    Broken,
}

type PostResult = Result<ServiceResponse, PostError>;

/// The request that cancels a job.
struct StopRequest {
    url: String,
    body: Value,
}

/// The HTTP request of a job that a service is working on.
pub(super) struct ServiceRequest {
    /// The POST of the job. `None` once it has been answered.
    response: Option<JoinHandle<PostResult>>,
    /// `None` if the service cannot be stopped, or once the stop has been sent.
    stop: Option<StopRequest>,
    /// The POST of the stop, while it is in flight.
    stopping: Option<JoinHandle<PostResult>>,
    /// The sandbox that the service is in, if dryworld has started it.
    network: Option<Arc<SandboxNetwork>>,
    /// The port in the job's URL.
    port: Option<u16>,
    /// What the user wrote.
    task: String,
}

impl Service {
    /// Starts to post `job`, inside `network` if the service is in a sandbox.
    pub(super) fn post(&self, job: &Job<'_>, network: Option<Arc<SandboxNetwork>>) -> ServiceRequest {
        let mut values = job.variables();
        values.extend([
            ("task", job.turn.task.clone()),
            ("user", job.turn.user.clone()),
            ("run", job.run.to_owned()),
            ("id", job.id()),
        ]);
        let body = match self.body.clone() {
            Some(mut body) => {
                for_each_string(&mut body, &mut |text| *text = fill_template(text, &values, str::to_owned));
                body
            }
            None => job.message(),
        };
        let url = |template: &String| {
            fill_template(template, &values, |value| utf8_percent_encode(value, ESCAPED).to_string())
        };
        let stop = self
            .stop_url
            .as_ref()
            .map(|template| StopRequest { url: url(template), body: job.stop_message() });
        let port = Url::parse(&url(&self.url)).ok().and_then(|url| url.port_or_known_default());
        let response = tokio::spawn(post(url(&self.url), body, network.clone()));
        ServiceRequest {
            response: Some(response),
            stop,
            stopping: None,
            network,
            port,
            task: job.turn.task.clone(),
        }
    }
}

/// Replaces each `{name}` that is in `values` by its value, passed through `encode`. It makes a single pass, so braces
/// inside a value, such as the task, stay as they are.
fn fill_template(template: &str, values: &[(&str, String)], encode: impl Fn(&str) -> String) -> String {
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((name, rest)) = piece.split_once('}')
            && let Some((_, value)) = values.iter().find(|(known, _)| *known == name)
        {
            filled += &encode(value);
            filled += rest;
        } else {
            filled.push('{');
            filled += piece;
        }
    }
    filled
}

async fn post(url: String, body: Value, network: Option<Arc<SandboxNetwork>>) -> PostResult {
    if let Some(network) = network {
        return post_in_sandbox(&network, &url, &body).await;
    }
    let request = http_client(&url)
        .map_err(|_| PostError::NotReached)?
        .post(url)
        .header("content-type", "application/json");
    let mut response = request
        .body(body.to_string())
        .send()
        .await
        .map_err(|error| if error.is_connect() { PostError::NotReached } else { PostError::Broken })?;
    let mut bytes = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|_| PostError::Broken)?.filter(|_| bytes.len() <= MAX_STDOUT_BYTES)
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(ServiceResponse { status: response.status().as_u16(), body: bytes })
}

/// Posts to a service on the sandbox's loopback, which this process's own sockets cannot reach.
async fn post_in_sandbox(network: &SandboxNetwork, url: &str, body: &Value) -> PostResult {
    let url = Url::parse(url).map_err(|_| PostError::NotReached)?;
    let stream = network
        .connect_to_agent(url.port_or_known_default().unwrap_or_default())
        .await
        .map_err(|_| PostError::NotReached)?;
    let (mut sender, connection) =
        handshake(TokioIo::new(stream)).await.map_err(|_| PostError::NotReached)?;
    tokio::spawn(connection);
    let request = hyper::Request::post(&url[Position::BeforePath..Position::AfterQuery])
        .header("host", &url[Position::BeforeHost..Position::AfterPort])
        .header("content-type", "application/json")
        .body(body.to_string());
    let response = sender
        .send_request(request.map_err(|_| PostError::NotReached)?)
        .await
        .map_err(|_| PostError::Broken)?;
    let status = response.status().as_u16();
    // A body that is over even this limit counts as a broken connection.
    let bytes = to_bytes(Body::new(response.into_body()), 2 * MAX_STDOUT_BYTES)
        .await
        .map_err(|_| PostError::Broken)?;
    Ok(ServiceResponse { status, body: bytes.into() })
}

impl ServiceRequest {
    pub(super) fn is_answered(&self) -> bool {
        self.response.is_none()
    }

    /// Sends the stop, if the service has a way to take one.
    pub(super) fn stop(&mut self) {
        if let Some(StopRequest { url, body }) = self.stop.take() {
            self.stopping = Some(tokio::spawn(post(url, body, self.network.clone())));
        }
    }

    /// A line of diagnostics, if dryworld started the service and it has never listened on the port of its
    /// URL.
    pub(super) fn wrong_port_message(&self) -> Option<String> {
        let (ports, wanted) = (self.network.as_ref()?.agent_ports(), self.port?);
        let others: Vec<String> = ports.iter().map(|port| format!(" It listened on port {port}.")).collect();
        (!ports.contains(&wanted)).then(|| {
            format!(
                "dryworld: the service never listened on port {wanted}, which --url names.{}\n",
                others.concat()
            )
        })
    }

    /// Aborts any POST that is still waiting for the service, so that it cannot reach the next service to be
    /// started.
    pub(super) fn abandon(self) {
        [self.response, self.stopping].iter().flatten().for_each(JoinHandle::abort);
    }

    /// Waits for the response to the job or to the stop. It is cancel safe.
    pub(super) async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        async fn end_of<T>(task: &mut Option<JoinHandle<T>>) -> Option<T> {
            let Some(running) = task else { return std::future::pending().await };
            let ended = running.await.ok();
            *task = None;
            ended
        }
        let ServiceResponse { status, body: bytes } = tokio::select! {
            biased;
            stopped = end_of(&mut self.stopping) => return match stopped {
                Some(Ok(ServiceResponse { status: 200..300, .. })) => {
                    info!(target: PROCESS_LOG, "service signalled at its stop URL");
                    AgentEvent::Signalled
                }
                _ => AgentEvent::CutOff(CutOff::NotStopped),
            },
            response = end_of(&mut self.response) => match response {
                Some(Ok(response)) => response,
                Some(Err(PostError::Broken)) => ServiceResponse { status: 0, body: Vec::new() },
                Some(Err(PostError::NotReached)) | None => {
                    info!(target: PROCESS_LOG, "service could not be reached");
                    output.append_stderr(b"Nothing answers at --url.\n");
                    return AgentEvent::CutOff(CutOff::NotStarted);
                }
            },
        };
        info!(target: PROCESS_LOG, status, "service answered");
        let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let body = String::from_utf8_lossy(&bytes);
        let clean = (200..300).contains(&status) && message["type"] != "error" && !has_error_event(&body);
        if !clean {
            output.append_stderr(&[format!("Status {status}: ").as_bytes(), &bytes, b"\n"].concat());
        }
        // The body of an error is the answer too, because a user would see it.
        output.stdout =
            message["answer"].as_str().map_or_else(|| answer_in(&body, &self.task), str::to_owned).into();
        if output.is_flooded() {
            AgentEvent::CutOff(CutOff::Flooded)
        } else if status == 202 && message["idle"] != true {
            AgentEvent::Accepted
        } else {
            AgentEvent::Ended {
                clean,
                background_work: BackgroundWork::from_message(&message).unwrap_or(BackgroundWork::Unknown),
            }
        }
    }
}
