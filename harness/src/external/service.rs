//! An agent that is already an HTTP service: a turn is a POST, and its response is the answer.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use dryworld_gateway::http_client;
use dryworld_sim::CutOff;
use hyper::client::conn::http1::handshake;
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::task::JoinHandle;
use url::{Position, Url};

use super::handle::AgentEvent;
use super::job::{BackgroundWork, Job};
use super::process::{CapturedOutput, MAX_STDOUT_BYTES};
use crate::isolated::SandboxNetwork;
use crate::scrub::for_each_string;

const TEXT_FIELDS: [&str; 7] = ["answer", "chunk", "content", "delta", "message", "text", "token"];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Where a service takes its work. In each of these, `{task}`, `{user}`, `{run}`, `{id}` and the names of the
/// variables, such as `{DRYWORLD_MCP_URL}`, stand for their values.
#[derive(Debug, Clone)]
pub struct Service {
    /// What is posted to.
    pub url: String,
    /// What is posted, if not the message of a warm agent.
    pub body: Option<Value>,
    /// What is posted to in order to cancel that work, if anything.
    pub stop_url: Option<String>,
}

/// The status and the body. An error says whether the service was reached at all.
type PostResult = Result<(u16, Vec<u8>), bool>;

/// A turn that a service is working on.
pub(super) struct ServiceRequest {
    response: Option<JoinHandle<PostResult>>,
    stop: Option<(String, Value)>,
    stopping: Option<JoinHandle<PostResult>>,
    /// The sandbox that the service is in, if dryworld has started it.
    network: Option<Arc<SandboxNetwork>>,
    port: Option<u16>,
}

impl Service {
    pub(super) fn post(&self, job: &Job<'_>, network: Option<Arc<SandboxNetwork>>) -> ServiceRequest {
        let mut values = job.variables();
        values.extend([
            ("task", job.turn.task.clone()),
            ("user", job.turn.user.clone()),
            ("run", job.run.to_owned()),
            ("id", job.id()),
        ]);
        let body = self.body.clone().map_or_else(
            || job.message(),
            |mut body| {
                for_each_string(&mut body, &mut |text| *text = fill_template(text, &values, str::to_owned));
                body
            },
        );
        let url = |template: &String| {
            fill_template(template, &values, |value| utf8_percent_encode(value, ESCAPED).to_string())
        };
        let stop = self.stop_url.as_ref().map(|template| (url(template), job.stop_message()));
        let port = Url::parse(&url(&self.url)).ok().and_then(|url| url.port_or_known_default());
        let response = tokio::spawn(post(url(&self.url), body, network.clone()));
        ServiceRequest { response: Some(response), stop, stopping: None, network, port }
    }
}

/// In one pass, so that a task which has braces in it stays as it is.
fn fill_template(template: &str, values: &[(&str, String)], write: impl Fn(&str) -> String) -> String {
    let piece = |(index, piece): (usize, &str)| {
        let known = piece
            .split_once('}')
            .and_then(|(name, rest)| Some((&values.iter().find(|known| known.0 == name)?.1, rest)));
        match known {
            _ if index == 0 => piece.to_owned(),
            Some((value, rest)) => write(value) + rest,
            None => format!("{{{piece}"),
        }
    };
    template.split('{').enumerate().map(piece).collect()
}

async fn post(url: String, body: Value, network: Option<Arc<SandboxNetwork>>) -> PostResult {
    if let Some(network) = network {
        return post_in_sandbox(&network, &url, &body).await;
    }
    let request = http_client(&url).map_err(|_| false)?.post(url).header("content-type", "application/json");
    let mut response = request.body(body.to_string()).send().await.map_err(|error| !error.is_connect())?;
    let mut bytes = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|_| true)?.filter(|_| bytes.len() <= MAX_STDOUT_BYTES)
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok((response.status().as_u16(), bytes))
}

/// Posts to a service on the sandbox's loopback, which this process's own sockets cannot reach.
async fn post_in_sandbox(network: &SandboxNetwork, url: &str, body: &Value) -> PostResult {
    let url = Url::parse(url).map_err(|_| false)?;
    let stream =
        network.connect_to_agent(url.port_or_known_default().unwrap_or_default()).await.map_err(|_| false)?;
    let (mut sender, connection) = handshake(TokioIo::new(stream)).await.map_err(|_| false)?;
    tokio::spawn(connection);
    let request = hyper::Request::post(&url[Position::BeforePath..Position::AfterQuery])
        .header("host", &url[Position::BeforeHost..Position::AfterPort])
        .header("content-type", "application/json")
        .body(body.to_string());
    let response = sender.send_request(request.map_err(|_| false)?).await.map_err(|_| true)?;
    let status = response.status().as_u16();
    // A body that is longer still counts as cut off.
    let bytes = to_bytes(Body::new(response.into_body()), 2 * MAX_STDOUT_BYTES).await.map_err(|_| true)?;
    Ok((status, bytes.into()))
}

/// A stream of server-sent events has its words in pieces, which are put together in front of it.
fn with_stream_joined(body: &str) -> String {
    fn words(value: &Value, is_text: bool) -> String {
        match value {
            Value::String(text) if is_text => text.clone(),
            Value::Array(items) => items.iter().map(|item| words(item, is_text)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(name, member)| words(member, TEXT_FIELDS.contains(&name.as_str())))
                .collect(),
            _ => String::new(),
        }
    }
    let pieces = body
        .lines()
        .filter_map(|line| line.strip_prefix("data:"))
        .map(|data| data.strip_prefix(' ').unwrap_or(data));
    let piece = |data: &str| {
        serde_json::from_str(data)
            .ok()
            .filter(|value: &Value| !value.is_number())
            .map_or(data.to_owned(), |value| words(&value, true))
    };
    let joined: String = pieces.map(piece).collect();
    if joined.is_empty() { body.to_owned() } else { format!("{joined}\n{body}") }
}

impl ServiceRequest {
    pub(super) fn is_answered(&self) -> bool {
        self.response.is_none()
    }

    /// Sends the stop, if the service has a way to take one.
    pub(super) fn stop(&mut self) {
        if let Some((url, message)) = self.stop.take() {
            self.stopping = Some(tokio::spawn(post(url, message, self.network.clone())));
        }
    }

    /// A line for the log, if a service that was started has never listened at the port of its URL.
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

    /// Gives up a post that still waits for the service, so that it cannot reach the next one to be started.
    pub(super) fn abandon(self) {
        [self.response, self.stopping].iter().flatten().for_each(JoinHandle::abort);
    }

    pub(super) async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        async fn end_of<T>(task: &mut Option<JoinHandle<T>>) -> Option<T> {
            let Some(running) = task else { return std::future::pending().await };
            let ended = running.await.ok();
            *task = None;
            ended
        }
        let (status, bytes) = tokio::select! {
            biased;
            stopped = end_of(&mut self.stopping) => return match stopped {
                Some(Ok((200..300, _))) => AgentEvent::Signalled,
                _ => AgentEvent::CutOff(CutOff::NotStopped),
            },
            response = end_of(&mut self.response) => match response {
                Some(Ok(response)) => response,
                Some(Err(true)) => (0, Vec::new()),
                _ => {
                    output.log(b"Nothing answers at --url.\n");
                    return AgentEvent::CutOff(CutOff::NotStarted);
                }
            },
        };
        let said: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let clean = (200..300).contains(&status) && said["type"] != "error";
        if !clean {
            output.log(&[format!("Status {status}: ").as_bytes(), &bytes, b"\n"].concat());
        }
        // A user sees an error's body too.
        output.stdout = said["answer"]
            .as_str()
            .map_or_else(|| with_stream_joined(&String::from_utf8_lossy(&bytes)), str::to_owned)
            .into();
        if output.is_flooded() {
            AgentEvent::CutOff(CutOff::Flooded)
        } else {
            AgentEvent::Ended {
                clean,
                remains: BackgroundWork::from_message(&said).unwrap_or(BackgroundWork::Unknown),
            }
        }
    }
}
