//! The ways in which an outside agent can be at work, behind one set of signs.

use dryworld_sim::CutOff;
use serde_json::Value;

use super::job::{BackgroundWork, Job};
use super::process::{CapturedOutput, ProcessEvent, ProcessTree};
use super::service::ServiceRequest;
use super::supervisor::{SupervisorCommand, SupervisorReport};

/// What can be seen of an agent besides its calls.
pub(super) enum AgentEvent {
    /// The stop has reached it.
    Signalled,
    /// It has answered, or its main process is gone.
    Ended {
        clean: bool,
        remains: BackgroundWork,
    },
    /// Nothing that it started for this life is left.
    Idle,
    CutOff(CutOff),
}

pub(super) enum AgentHandle {
    /// A process for this life alone. All that it prints is its answer.
    Cold(Box<ProcessTree>),
    /// A process that takes jobs and gives answers as lines of JSON.
    Warm(Box<WarmProcess>),
    Service(ServiceRequest),
    /// A service that dryworld has started. It serves every turn of one run, unless it crashes.
    StartedService(Box<StartedService>),
}

pub(super) struct StartedService {
    pub(super) process: ProcessTree,
    /// False once the main process has ended.
    pub(super) alive: bool,
    pub(super) request: ServiceRequest,
    /// What it has printed, and is not yet in the run's log.
    pub(super) printed: CapturedOutput,
}

impl StartedService {
    /// The answer is the response. All that the process prints is taken for logs.
    async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        loop {
            let sign = tokio::select! {
                biased;
                sign = self.request.next_event(output) => Some(sign),
                news = self.process.next_event(&mut self.printed) => {
                    self.alive &= matches!(news, ProcessEvent::Printed);
                    to_agent_event(news, &mut self.printed)
                }
            };
            output.log_all(std::mem::take(&mut self.printed));
            if let Some(sign) = sign {
                return sign;
            }
        }
    }
}

pub(super) struct WarmProcess {
    pub(super) process: ProcessTree,
    /// False once the main process has ended.
    pub(super) alive: bool,
    /// What it has printed, short of a whole line.
    printed: CapturedOutput,
    job_id: String,
    stop_message: Value,
    signalled: bool,
}

impl WarmProcess {
    pub(super) fn new(process: ProcessTree) -> Self {
        Self {
            process,
            alive: true,
            printed: CapturedOutput::default(),
            job_id: String::new(),
            stop_message: Value::Null,
            signalled: false,
        }
    }

    pub(super) async fn send_job(&mut self, job: &Job<'_>) {
        (self.job_id, self.stop_message, self.signalled) = (job.id(), job.stop_message(), false);
        self.process.send(&SupervisorCommand::Input { line: job.message().to_string(), last: false }).await;
    }

    /// Lines that are not about this life are taken for logs.
    fn read_line(&mut self, output: &mut CapturedOutput) -> Option<AgentEvent> {
        while let Some(end) = self.printed.stdout.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = self.printed.stdout.drain(..=end).collect();
            let said: Value = serde_json::from_slice(&line).unwrap_or_default();
            match said["type"].as_str().filter(|_| said["id"] == *self.job_id) {
                Some("idle") => return Some(AgentEvent::Idle),
                Some(kind @ ("answer" | "error")) => {
                    output.stdout = said["answer"].as_str().unwrap_or_default().into();
                    return Some(AgentEvent::Ended {
                        clean: kind == "answer",
                        remains: BackgroundWork::from_message(&said).unwrap_or(BackgroundWork::Pending),
                    });
                }
                _ => output.log(&line),
            }
        }
        None
    }

    async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        loop {
            if let Some(sign) = std::mem::take(&mut self.signalled)
                .then_some(AgentEvent::Signalled)
                .or_else(|| self.read_line(output))
            {
                return sign;
            }
            let news = self.process.next_event(&mut self.printed).await;
            self.alive &= matches!(news, ProcessEvent::Printed);
            if let Some(sign) = to_agent_event(news, output) {
                return sign;
            }
        }
    }

    /// Moves what it has logged to `output`.
    pub(super) async fn collect_log(&mut self, output: &mut CapturedOutput) {
        self.process.read_pending_stderr(&mut self.printed).await;
        output.log(&std::mem::take(&mut self.printed.stderr));
    }
}

fn to_agent_event(news: ProcessEvent, output: &mut CapturedOutput) -> Option<AgentEvent> {
    Some(match news {
        ProcessEvent::Printed
        | ProcessEvent::Report(SupervisorReport::Entered(_) | SupervisorReport::Started(_)) => return None,
        ProcessEvent::Flooded => AgentEvent::CutOff(CutOff::Flooded),
        ProcessEvent::Lost => AgentEvent::CutOff(CutOff::Lost),
        ProcessEvent::Report(SupervisorReport::Signalled) => AgentEvent::Signalled,
        ProcessEvent::Report(SupervisorReport::Exited { clean }) => {
            AgentEvent::Ended { clean, remains: BackgroundWork::Pending }
        }
        ProcessEvent::Report(SupervisorReport::Empty) => AgentEvent::Idle,
        ProcessEvent::Report(SupervisorReport::NotStarted(error)) => {
            output.log(error.as_bytes());
            AgentEvent::CutOff(CutOff::NotStarted)
        }
    })
}

impl AgentHandle {
    /// Nothing is lost if the future is dropped.
    pub(super) async fn next_event(&mut self, output: &mut CapturedOutput) -> AgentEvent {
        match self {
            Self::Cold(process) => loop {
                if let Some(sign) = to_agent_event(process.next_event(output).await, output) {
                    return sign;
                }
            },
            Self::Warm(warm) => warm.next_event(output).await,
            Self::Service(request) => request.next_event(output).await,
            Self::StartedService(service) => service.next_event(output).await,
        }
    }

    /// [`AgentEvent::Signalled`] follows, once the stop has been delivered.
    pub(super) async fn stop(&mut self) {
        match self {
            Self::Cold(process) => process.send(&SupervisorCommand::Terminate).await,
            Self::Warm(warm) => {
                warm.process
                    .send(&SupervisorCommand::Input { line: warm.stop_message.to_string(), last: false })
                    .await;
                warm.signalled = true;
            }
            Self::Service(request) => request.stop(),
            Self::StartedService(service) => service.request.stop(),
        }
    }

    /// Whether its main process has ended, though no sign may have said so yet.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self, Self::Cold(process) if process.has_ended())
    }

    /// Whether it will outlive this life, with its connections open.
    pub(super) fn outlives_instance(&self) -> bool {
        match self {
            Self::Cold(_) => false,
            Self::Warm(warm) => warm.alive,
            Self::Service(_) => true,
            Self::StartedService(service) => service.alive,
        }
    }
}
