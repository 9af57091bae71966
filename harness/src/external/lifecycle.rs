//! Starts and ends one instance of an external agent, for each kind of host.

use std::io;

use tracing::info;

use super::cache::SlotState;
use super::handle::{AgentHandle, StartedService, WarmProcess};
use super::instance::UnansweredRequests;
use super::job::Job;
use super::output::CapturedOutput;
use super::preload::Life;
use super::process::{ProcessTree, Supervisor};
use super::run::RunContext;
use super::service::ServiceRequest;
use super::supervisor::SupervisorCommand;
use super::{AgentHost, ExternalAgent, Program};
use crate::Interrupt;
use crate::log_filter::PROCESS_LOG;
use crate::server::Server;

impl ExternalAgent {
    /// Gives `job` to the agent. A process is started unless `slot` has one waiting. A preloaded agent has a `life`.
    pub(super) async fn start_instance(
        &self,
        slot: &mut SlotState,
        spare_supervisor: &mut Option<Supervisor>,
        job: &Job<'_>,
        life: Option<&Life>,
    ) -> io::Result<AgentHandle> {
        let network = slot.network.as_ref();
        if let Some(life) = life {
            return Ok(AgentHandle::Cold(Box::new(
                life.start(job, &self.models.credentials, network).await?,
            )));
        }
        let new_supervisor =
            |program: &Program| program.start_supervisor(&self.models.credentials, network.is_some());
        Ok(match &self.host {
            AgentHost::Service(service) => AgentHandle::Service(service.post(job, None)),
            AgentHost::StartedService(program, service) => {
                let process = match slot.service.take() {
                    Some(process) => process,
                    None => ProcessTree::start(new_supervisor(program)?, job.variables(), network).await?,
                };
                AgentHandle::StartedService(Box::new(StartedService {
                    process,
                    is_alive: true,
                    request: service.post(job, network.cloned()),
                    printed: CapturedOutput::default(),
                }))
            }
            AgentHost::Program(program) if program.warm => {
                let mut warm = match slot.warm.take() {
                    Some(warm) => warm,
                    None => {
                        let endpoint = &slot.server.endpoint;
                        let mut variables = endpoint.variables();
                        variables.extend(Job { endpoint, ..*job }.replay_variables());
                        let process =
                            ProcessTree::start(new_supervisor(program)?, variables, network).await?;
                        Box::new(WarmProcess::new(process))
                    }
                };
                warm.send_job(job).await;
                AgentHandle::Warm(warm)
            }
            AgentHost::Program(program) => {
                let supervisor = match spare_supervisor.take() {
                    Some(spare) => spare,
                    None => new_supervisor(program)?,
                };
                let mut process = ProcessTree::start(supervisor, job.variables(), network).await?;
                process.send(&SupervisorCommand::Input { line: job.turn.task.clone(), last: true }).await;
                // If this fails, the next instance tries again and reports the error.
                *spare_supervisor = new_supervisor(program).ok();
                AgentHandle::Cold(Box::new(process))
            }
        })
    }

    /// Makes sure that nothing of an instance is still working. A process that can take another job goes back into
    /// `slot`, unless `is_killed`. False if a service would not give its job up.
    pub(super) async fn end_instance(
        &self,
        slot: &mut SlotState,
        run: &mut RunContext<'_>,
        handle: AgentHandle,
        is_killed: bool,
        unanswered: UnansweredRequests,
    ) -> bool {
        let output = &mut run.output;
        match handle {
            AgentHandle::Cold(process) => {
                process.kill_and_wait(output).await;
                if is_killed {
                    discard_pending_requests(&mut slot.server, unanswered).await;
                }
            }
            AgentHandle::Warm(mut warm) => {
                warm.collect_stderr(output).await;
                if warm.is_alive && !is_killed {
                    info!(target: PROCESS_LOG, "warm agent ready for its next job");
                    slot.warm = Some(warm);
                } else {
                    let mut rest = CapturedOutput::default();
                    warm.process.kill_and_wait(&mut rest).await;
                    output.append_stderr(&rest.stderr);
                    discard_pending_requests(&mut slot.server, unanswered).await;
                }
            }
            AgentHandle::StartedService(service) => {
                let StartedService { process, is_alive, request, mut printed } = *service;
                output.append_stderr(request.wrong_port_message().unwrap_or_default().as_bytes());
                request.abandon();
                if is_alive && !is_killed {
                    slot.service = Some(process);
                } else {
                    process.kill_and_wait(&mut printed).await;
                    discard_pending_requests(&mut slot.server, unanswered).await;
                }
                output.append_all_to_stderr(printed);
            }
            AgentHandle::Service(request) => {
                drop(unanswered);
                return self.cut_off_service(&mut slot.server, request, run.interrupt).await;
            }
        }
        true
    }

    /// A service cannot be killed. So it is told to stop, and all its calls are refused, until it responds to `request`.
    /// False if it has not done so within the time limit.
    async fn cut_off_service(
        &self,
        server: &mut Server,
        mut request: ServiceRequest,
        interrupt: &Interrupt,
    ) -> bool {
        let responded = async {
            let mut ignored = CapturedOutput::default();
            if !request.is_answered() {
                info!(target: PROCESS_LOG, "service cut off until it gives up its job");
                request.stop();
            }
            while !request.is_answered() {
                tokio::select! {
                    _ = server.requests.recv() => {}
                    _ = request.next_event(&mut ignored) => {}
                }
            }
        };
        let waited = interrupt.run_until_cancelled(tokio::time::timeout(self.timeout, responded)).await;
        matches!(waited, Some(Ok(())))
    }
}

/// Discards the requests that a killed agent had sent. They count as never having arrived.
async fn discard_pending_requests(server: &mut Server, unanswered: UnansweredRequests) {
    drop(unanswered);
    while server.next_unread_request().await.is_some() {}
}
