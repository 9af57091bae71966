//! The servers and processes that a runner keeps from one run of an external agent to the next.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;

use dryworld_gateway::runtime;
use dryworld_isolation::Sandbox;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tracing::info;

use super::ExternalAgent;
use super::handle::WarmProcess;
use super::output::CapturedOutput;
use super::process::{ProcessEvent, ProcessTree, Supervisor};
use super::supervisor::SupervisorReport;
use crate::isolated::SandboxNetwork;
use crate::log_filter::PROCESS_LOG;
use crate::run_handle::QueuedRequest;
use crate::server::Server;
use crate::{HarnessError, TaskInfo, scratch_folder};

/// The cache of one runner. It has two halves, because an isolated run and an open one cannot share a process.
#[derive(Default)]
pub(crate) struct RunnerCache {
    pub(super) open: ModeCache,
    pub(super) isolated: ModeCache,
}

/// The half of a [`RunnerCache`] for isolated runs, or for those with an open network.
#[derive(Default)]
pub(super) struct ModeCache {
    /// The server of a warm agent or a service.
    pub(super) slot: Option<ServerSlot>,
    /// A supervisor takes milliseconds to start, so a cold program's next one is started while the current one works.
    pub(super) spare_supervisor: Option<Supervisor>,
}

/// One server port, with the agent that uses it and the runtime that drives both. A cold program gets a new slot for
/// each run, so that nothing from one run can reach the next.
pub(super) struct ServerSlot {
    /// This comes first so that it is dropped before its runtime.
    pub(super) state: SlotState,
    pub(super) runtime: Runtime,
}

/// Everything in a [`ServerSlot`] but its runtime, so that a future on that runtime can borrow it.
pub(super) struct SlotState {
    pub(super) server: Server,
    /// The sandbox that the server is in, if the agent is isolated.
    pub(super) network: Option<Arc<SandboxNetwork>>,
    /// A warm agent, while it has no job.
    pub(super) warm: Option<Box<WarmProcess>>,
    /// A service that dryworld has started, between two turns of a run.
    pub(super) service: Option<ProcessTree>,
    /// How many agent instances this server has seen. They are numbered from 1.
    pub(super) instance_count: u64,
    /// The instances that count as killed. A service cannot really be killed, so what they still send is ignored.
    pub(super) killed_instances: BTreeSet<u64>,
}

impl RunnerCache {
    /// Watches each agent that has outlived its last run, for its `linger` time or until nothing of it is left.
    /// True if one made a call or was refused a connection, because that run was judged without it.
    pub(crate) fn wait_for_late_call(&mut self, agent: &ExternalAgent) -> bool {
        let mut slots = [&mut self.open.slot, &mut self.isolated.slot].into_iter().flatten();
        let is_seen = slots.any(|slot| slot.wait_for_late_call(agent));
        if is_seen {
            info!(target: PROCESS_LOG, "agent made a call after its last run was judged");
        }
        is_seen
    }
}

impl ServerSlot {
    /// Opens a server for `agent`, inside a new sandbox if `is_isolated`. `beside` is the sandbox of its fork server.
    pub(super) fn open(
        agent: &ExternalAgent,
        task_info: &Arc<dyn TaskInfo>,
        is_isolated: bool,
        beside: Option<&Sandbox>,
    ) -> Result<Self, HarnessError> {
        let runtime = runtime()?;
        let (server, network) = {
            let _in_runtime = runtime.enter();
            let (port, token) = match &agent.listen {
                Some((port, token)) => (*port, Some(token.as_str())),
                None => (0, None),
            };
            if is_isolated {
                agent.check_isolation()?;
                let executable = &agent.program_to_isolate()?.supervisor_path;
                let (network, server) = SandboxNetwork::open(
                    executable,
                    beside,
                    &agent.isolation,
                    &agent.models,
                    task_info,
                    port,
                    token,
                )?;
                (server, Some(network))
            } else {
                (Server::open(task_info, port, token)?, None)
            }
        };
        let state = SlotState {
            server,
            network,
            warm: None,
            service: None,
            instance_count: 0,
            killed_instances: BTreeSet::new(),
        };
        Ok(Self { state, runtime })
    }

    fn wait_for_late_call(&mut self, agent: &ExternalAgent) -> bool {
        let Self { state, runtime } = self;
        let SlotState { server, warm, killed_instances, .. } = state;
        let is_late_call = |QueuedRequest { instance, request }: QueuedRequest| {
            let is_ignored = instance.is_some_and(|instance| killed_instances.contains(&instance));
            request.has_side_effects() && !is_ignored
        };
        let watch = async {
            let mut ended = pin!(wait_until_ended(warm.as_deref_mut()));
            loop {
                tokio::select! {
                    biased;
                    queued = server.requests.recv() => if queued.is_none_or(is_late_call) {
                        return true;
                    },
                    // dryworld cannot see the processes of a service that it did not start.
                    () = &mut ended, if agent.is_warm() => break,
                }
            }
            // What it sent just before it ended may not have been read yet.
            while let Some(queued) = server.next_unread_request().await {
                if is_late_call(queued) {
                    return true;
                }
            }
            false
        };
        let has_called =
            runtime.block_on(async { tokio::time::timeout(agent.linger, watch).await == Ok(true) });
        has_called
            || state.network.as_ref().is_some_and(|network| !network.take_attempts().refused.is_empty())
    }
}

/// Waits until it is certain that no process of a warm agent is left. With no `warm`, all have been killed already.
async fn wait_until_ended(warm: Option<&mut WarmProcess>) {
    let Some(warm) = warm else { return };
    loop {
        match warm.process.next_event(&mut CapturedOutput::default()).await {
            ProcessEvent::Report(SupervisorReport::Empty) => return,
            ProcessEvent::Lost => std::future::pending().await,
            ProcessEvent::Report(_) | ProcessEvent::Printed | ProcessEvent::Flooded => {}
        }
    }
}

impl SlotState {
    /// Makes a folder that the agent can reach too, which lasts as long as the `TempDir`. The path is the one that the agent
    /// sees.
    pub(super) fn new_folder(&self, purpose: &str) -> io::Result<(TempDir, PathBuf)> {
        if let Some(network) = &self.network {
            return network.new_folder(&format!("dryworld-{purpose}-"));
        }
        let folder = scratch_folder(purpose)?;
        let path = folder.path().to_owned();
        Ok((folder, path))
    }
}
