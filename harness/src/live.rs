//! Tools that stay open with no agent process: a world for a person to explore, or recorders for a gateway.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::runtime;
use dryworld_sim::{Arguments, Episode, Faults, Reply, Run, Scenario, Seed, TransportAction};

use crate::run_handle::{AgentRequest, CallReply, ReplyHold};
use crate::server::Server;
use crate::{Endpoint, Interrupt, TaskInfo};

/// Longer than the clients' own timeouts.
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
        let (mut episode, mut then) = (Episode::new(scenario, seed, faults), TransportAction::Answer);
        watch(&server.endpoint, episode.trail());
        while then != TransportAction::End {
            let Some(Some((_, incoming))) = interrupt.run_until_cancelled(server.requests.recv()).await
            else {
                break;
            };
            let shown = episode.trail().len();
            then = handle_request(&mut episode, incoming, || Some((HOLD_TIME, interrupt.clone())));
            watch(&server.endpoint, &episode.trail()[shown..]);
        }
        episode.exit(true);
        Ok(episode.finish("", None))
    })
}

/// Has `episode` answer `incoming`, where there is no process to stop or crash and no model to ask.
pub(crate) fn handle_request(
    episode: &mut Episode,
    incoming: AgentRequest,
    hold: impl FnOnce() -> ReplyHold,
) -> TransportAction {
    match incoming {
        AgentRequest::Call { tool, arguments, reply } => {
            let response = episode.call(&tool, arguments);
            let then = response.action;
            drop(reply.send(CallReply::from_response(response, hold)));
            then
        }
        AgentRequest::Unsimulated { request, .. } => episode.unsimulated(&request),
        AgentRequest::Peek(look) => {
            look(episode.world());
            TransportAction::Answer
        }
        AgentRequest::Prompt { .. } => TransportAction::Answer,
    }
}

/// Serves the tools of `brief` on a thread of their own, for as long as this process lives. Each call is
/// answered by `answer`, which may take its time.
pub fn serve_tools(
    brief: Arc<dyn TaskInfo>,
    (port, token): (u16, Option<&str>),
    answer: impl Fn(&str, Arguments) -> Reply + Clone + Send + 'static,
) -> io::Result<Endpoint> {
    let runtime = runtime()?;
    let mut server = runtime.block_on(async { Server::open(&brief, port, token) })?;
    let endpoint = server.endpoint.clone();
    std::thread::spawn(move || {
        runtime.block_on(async {
            while let Some((_, incoming)) = server.requests.recv().await {
                if let AgentRequest::Call { tool, arguments, reply } = incoming {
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
