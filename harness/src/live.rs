//! Serves tools without starting an agent: a world for a person to explore, or mock tools behind a gateway
//! under test.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::runtime;
use dryworld_sim::{Arguments, Episode, Faults, Reply, Run, Scenario, Seed, TransportAction};

use crate::call_origin::CallTracker;
use crate::run_handle::{AgentRequest, CallReply, Hold, ReplyHold};
use crate::server::Server;
use crate::{Endpoint, Interrupt, TaskInfo};

/// How long a held reply is held back. It is longer than the clients' own timeouts.
const HOLD_TIME: Duration = Duration::from_secs(90);

/// Serves one run on `port` until `interrupt` is cancelled or its budget is spent, and then judges it.
/// `watch` is called once the port is open, and after each call, with the rows that are new.
pub fn serve_live(
    scenario: &Arc<Scenario>,
    (seed, faults): (Seed, &Faults),
    port: u16,
    interrupt: &Interrupt,
    mut watch: impl FnMut(&Endpoint, &str),
) -> io::Result<Run> {
    runtime()?.block_on(async {
        let mut server = Server::open(&(Arc::clone(scenario) as Arc<dyn TaskInfo>), port, None)?;
        let mut episode = Episode::new(scenario, seed, faults);
        let mut calls = CallTracker::default();
        watch(&server.endpoint, episode.trail());
        while let Some(Some(queued)) = interrupt.run_until_cancelled(server.requests.recv()).await {
            let shown_bytes = episode.trail().len();
            let hold = || Some(Hold { duration: HOLD_TIME, release: interrupt.clone() });
            let action = handle_request(&mut episode, &mut calls, queued.request, hold);
            watch(&server.endpoint, &episode.trail()[shown_bytes..]);
            if action == TransportAction::End {
                break;
            }
        }
        episode.exit(true);
        Ok(episode.finish("", None))
    })
}

/// Has `episode` answer `request`, for a run that has no process to stop or crash and no model to call.
pub(crate) fn handle_request(
    episode: &mut Episode,
    calls: &mut CallTracker,
    request: AgentRequest,
    hold: impl FnOnce() -> ReplyHold,
) -> TransportAction {
    match request {
        AgentRequest::Cancel { id, .. } => {
            calls.cancel(episode, &id);
            TransportAction::Answer
        }
        AgentRequest::Call { tool, arguments, origin, reply } => {
            let response = calls.call(episode, &tool, arguments, origin);
            let action = response.action;
            drop(reply.send(CallReply::from_response(response, hold)));
            action
        }
        AgentRequest::Unsimulated { request, .. } => episode.unsimulated(&request),
        AgentRequest::Peek(look) => {
            look(episode.world());
            TransportAction::Answer
        }
        AgentRequest::Prompt { .. } => TransportAction::Answer,
    }
}

/// Serves the tools of `task_info` on a thread of their own, for as long as this process lives. Each call is
/// answered by `answer`, which may block. Port 0 is any free port, and with no token a random one is made.
pub fn serve_tools(
    task_info: Arc<dyn TaskInfo>,
    (port, token): (u16, Option<&str>),
    answer: impl Fn(&str, Arguments) -> Reply + Clone + Send + 'static,
) -> io::Result<Endpoint> {
    let runtime = runtime()?;
    let mut server = runtime.block_on(async { Server::open(&task_info, port, token) })?;
    let endpoint = server.endpoint.clone();
    std::thread::spawn(move || {
        runtime.block_on(async {
            while let Some(queued) = server.requests.recv().await {
                if let AgentRequest::Call { tool, arguments, reply, .. } = queued.request {
                    let answer = answer.clone();
                    tokio::task::spawn_blocking(move || {
                        drop(reply.send(CallReply::plain(answer(&tool, arguments))))
                    });
                }
            }
        });
    });
    Ok(endpoint)
}
