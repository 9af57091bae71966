//! One interface to a running agent, whether it is a cold program, a warm one or a service.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use dryworld_sim::CutOff;
use rustix::process::Signal;
use serde_json::Value;
use tracing::info;

use super::job::{BackgroundWork, Job};
use super::output::CapturedOutput;
use super::process::{ProcessEvent, ProcessTree};
use super::service::ServiceRequest;
use super::supervisor::{SupervisorCommand, SupervisorReport};
use crate::log_filter::PROCESS_LOG;

/// Something that has happened to an agent, apart from its calls.
pub(super) enum AgentEvent {
    /// The owner's stop has been delivered to it.
    Signalled,
    /// It has answered, or its main process is gone.
    Ended { clean: bool, background_work: BackgroundWork },
    /// It is a service that has answered 202, and works on.
    Accepted,
    /// Nothing that it started for this instance is still running.
    Idle,
    /// It cannot be watched any further.
    CutOff(CutOff),
}

/// The process or the HTTP request through which one instance of an agent is watched and stopped.
pub(super) enum AgentHandle {
    /// A process for this instance alone. All of its standard output is its answer.
    Cold(Box<ProcessTree>),
    /// A process that takes jobs and gives answers as lines of JSON.
    Warm(Box<WarmProcess>),
    /// A request to a service that was already running.
    Service(ServiceRequest),
    /// A service that dryworld has started. It serves every turn of one run, unless it crashes.
    StartedService(Box<StartedService>),
}

/// A service's process, with the request that it is working on.
pub(super) struct StartedService {
    pub(super) process: ProcessTree,
    /// False once the main process has ended.
    pub(super) is_alive: bool,
    pub(super) request: ServiceRequest,
    /// What the process has printed, until it is moved to the run's captured output.
    pub(super) printed: CapturedOutput,
}

impl StartedService {
    /// The answer is the HTTP response, so all that the process prints counts as diagnostics.
    async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        loop {
            let event = tokio::select! {
                biased;
                event = self.request.next_event(output) => Some(event),
                process_event = self.process.next_event(&mut self.printed) => {
                    self.is_alive &= matches!(process_event, ProcessEvent::Printed);
                    to_agent_event(process_event, &mut self.printed)
                }
            };
            output.append_all_to_stderr(std::mem::take(&mut self.printed));
            if let Some(event) = event {
                return event;
            }
        }
    }
}

/// A warm agent's process, which reads jobs from standard input and writes messages about them to standard
/// output.
pub(super) struct WarmProcess {
    pub(super) process: ProcessTree,
    /// False once the main process has ended.
    pub(super) is_alive: bool,
    /// What it has printed and is not yet parsed, such as an unfinished line.
    printed: CapturedOutput,
    job_id: String,
    /// The message that stops the current job.
    stop_message: Value,
    /// Whether a stop has been sent, and [`AgentEvent::Signalled`] is still to be returned for it.
    has_unreported_stop: bool,
}

impl WarmProcess {
    pub(super) fn new(process: ProcessTree) -> Self {
        Self {
            process,
            is_alive: true,
            printed: CapturedOutput::default(),
            job_id: String::new(),
            stop_message: Value::Null,
            has_unreported_stop: false,
        }
    }

    pub(super) async fn send_job(&mut self, job: &Job<'_>) {
        self.job_id = job.id();
        self.stop_message = job.stop_message();
        self.has_unreported_stop = false;
        self.process.send(&SupervisorCommand::Input { line: job.message().to_string(), last: false }).await;
    }

    /// Parses whole lines up to the first message about the current job. Any other line counts as
    /// diagnostics.
    fn parse_next_message(&mut self, output: &mut CapturedOutput) -> Option<AgentEvent> {
        while let Some(end) = self.printed.stdout.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = self.printed.stdout.drain(..=end).collect();
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            match message["type"].as_str().filter(|_| message["id"] == *self.job_id) {
                Some("idle") => return Some(AgentEvent::Idle),
                Some(kind @ ("answer" | "error")) => {
                    output.stdout = message["answer"].as_str().unwrap_or_default().into();
                    return Some(AgentEvent::Ended {
                        clean: kind == "answer",
                        background_work: BackgroundWork::from_message(&message)
                            .unwrap_or(BackgroundWork::Pending),
                    });
                }
                _ => output.append_stderr(&line),
            }
        }
        None
    }

    async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        loop {
            if self.has_unreported_stop {
                self.has_unreported_stop = false;
                return AgentEvent::Signalled;
            }
            if let Some(event) = self.parse_next_message(output) {
                return event;
            }
            let process_event = self.process.next_event(&mut self.printed).await;
            self.is_alive &= matches!(process_event, ProcessEvent::Printed);
            if let Some(event) = to_agent_event(process_event, output) {
                return event;
            }
        }
    }

    /// Moves what it has written to standard error to `output`.
    pub(super) async fn collect_stderr(&mut self, output: &mut CapturedOutput) {
        self.process.read_pending_stderr(&mut self.printed).await;
        output.append_stderr(&std::mem::take(&mut self.printed.stderr));
    }
}

fn to_agent_event(process_event: ProcessEvent, output: &mut CapturedOutput) -> Option<AgentEvent> {
    Some(match process_event {
        ProcessEvent::Printed
        | ProcessEvent::Report(SupervisorReport::Entered(_) | SupervisorReport::Started(_)) => return None,
        ProcessEvent::Flooded => AgentEvent::CutOff(CutOff::Flooded),
        ProcessEvent::Lost => AgentEvent::CutOff(CutOff::Lost),
        ProcessEvent::Report(SupervisorReport::Signalled { .. }) => AgentEvent::Signalled,
        ProcessEvent::Report(SupervisorReport::Exited { clean, wait_status }) => {
            // A shell or a launcher reports its child's death by a signal as 128 plus the signal's number.
            let (status, sigterm) = (ExitStatus::from_raw(wait_status), Signal::TERM.as_raw());
            output.died_of_sigterm = status.signal() == Some(sigterm) || status.code() == Some(128 + sigterm);
            AgentEvent::Ended { clean, background_work: BackgroundWork::Pending }
        }
        ProcessEvent::Report(SupervisorReport::Empty) => AgentEvent::Idle,
        ProcessEvent::Report(SupervisorReport::NotStarted(error)) => {
            output.append_stderr(error.as_bytes());
            AgentEvent::CutOff(CutOff::NotStarted)
        }
    })
}

impl AgentHandle {
    /// Collects output until something happens. It is cancel safe.
    pub(super) async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        match self {
            Self::Cold(process) => loop {
                if let Some(event) = to_agent_event(process.next_event(output).await, output) {
                    return event;
                }
            },
            Self::Warm(warm) => warm.next_event(output).await,
            Self::Service(request) => request.next_event(output).await,
            Self::StartedService(service) => service.next_event(output).await,
        }
    }

    /// The agent's processes, if dryworld started them.
    pub(super) fn process(&mut self) -> Option<&mut ProcessTree> {
        match self {
            Self::Cold(process) => Some(process),
            Self::Warm(warm) => Some(&mut warm.process),
            Self::Service(_) => None,
            Self::StartedService(service) => Some(&mut service.process),
        }
    }

    /// Sends the owner's stop. [`AgentEvent::Signalled`] follows once it has been delivered.
    pub(super) async fn stop(&mut self) {
        match self {
            Self::Cold(process) => process.send(&SupervisorCommand::Terminate).await,
            Self::Warm(warm) => {
                warm.process
                    .send(&SupervisorCommand::Input { line: warm.stop_message.to_string(), last: false })
                    .await;
                warm.has_unreported_stop = true;
                info!(target: PROCESS_LOG, "warm agent signalled with a stop message");
            }
            Self::Service(request) => request.stop(),
            Self::StartedService(service) => service.request.stop(),
        }
    }

    /// Whether a cold program's main process has ended, though no event may have said so yet.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self, Self::Cold(process) if process.has_ended())
    }

    /// Whether a cold program has been sent a stop, and the process that got it has ended.
    pub(super) fn has_stopped_process_ended(&self) -> bool {
        matches!(self, Self::Cold(process) if process.has_signalled_process_ended())
    }

    /// Whether the agent will keep running after this instance, with its connections open.
    pub(super) fn outlives_instance(&self) -> bool {
        match self {
            Self::Cold(_) => false,
            Self::Warm(warm) => warm.is_alive,
            Self::Service(_) => true,
            Self::StartedService(service) => service.is_alive,
        }
    }
}
