//! The ways in which an outside agent can be at work, behind one set of signs.

use dryworld_sim::CutOff;
use serde_json::Value;

use super::job::{Job, Remains};
use super::keeper::{Order, Report};
use super::process::{News, Output, Process};
use super::service::Request;

/// What can be seen of an agent besides its calls.
pub(super) enum Sign {
    /// The stop has reached it.
    Signalled,
    /// It has answered, or its main process is gone.
    Ended {
        clean: bool,
        remains: Remains,
    },
    /// Nothing that it started for this life is left.
    Idle,
    CutOff(CutOff),
}

pub(super) enum Body {
    /// A process for this life alone. All that it prints is its answer.
    Cold(Box<Process>),
    /// A process that takes jobs and gives answers as lines of JSON.
    Warm(Box<Warm>),
    Service(Request),
    /// A service that dryworld has started. It serves every turn of one run, unless it crashes.
    StartedService(Box<StartedService>),
}

pub(super) struct StartedService {
    pub(super) process: Process,
    /// False once the main process has ended.
    pub(super) alive: bool,
    pub(super) request: Request,
    /// What it has printed, and is not yet in the run's log.
    pub(super) printed: Output,
}

impl StartedService {
    /// The answer is the response. All that the process prints is taken for logs.
    async fn sign(&mut self, output: &mut Output) -> Sign {
        loop {
            let sign = tokio::select! {
                biased;
                sign = self.request.sign(output) => Some(sign),
                news = self.process.news(&mut self.printed) => {
                    self.alive &= matches!(news, News::Printed);
                    sign_in(news, &mut self.printed)
                }
            };
            output.log_all(std::mem::take(&mut self.printed));
            if let Some(sign) = sign {
                return sign;
            }
        }
    }
}

pub(super) struct Warm {
    pub(super) process: Process,
    /// False once the main process has ended.
    pub(super) alive: bool,
    /// What it has printed, short of a whole line.
    printed: Output,
    id: String,
    stop: Value,
    signalled: bool,
}

impl Warm {
    pub(super) fn new(process: Process) -> Self {
        Self {
            process,
            alive: true,
            printed: Output::default(),
            id: String::new(),
            stop: Value::Null,
            signalled: false,
        }
    }

    pub(super) async fn give(&mut self, job: &Job<'_>) {
        (self.id, self.stop, self.signalled) = (job.id(), job.stop_message(), false);
        self.process.order(&Order::Input { line: job.message().to_string(), last: false }).await;
    }

    /// Lines that are not about this life are taken for logs.
    fn read_line(&mut self, output: &mut Output) -> Option<Sign> {
        while let Some(end) = self.printed.stdout.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = self.printed.stdout.drain(..=end).collect();
            let said: Value = serde_json::from_slice(&line).unwrap_or_default();
            match said["type"].as_str().filter(|_| said["id"] == *self.id) {
                Some("idle") => return Some(Sign::Idle),
                Some(kind @ ("answer" | "error")) => {
                    output.stdout = said["answer"].as_str().unwrap_or_default().into();
                    return Some(Sign::Ended {
                        clean: kind == "answer",
                        remains: Remains::said_in(&said).unwrap_or(Remains::Something),
                    });
                }
                _ => output.log(&line),
            }
        }
        None
    }

    async fn sign(&mut self, output: &mut Output) -> Sign {
        loop {
            if let Some(sign) = std::mem::take(&mut self.signalled)
                .then_some(Sign::Signalled)
                .or_else(|| self.read_line(output))
            {
                return sign;
            }
            let news = self.process.news(&mut self.printed).await;
            self.alive &= matches!(news, News::Printed);
            if let Some(sign) = sign_in(news, output) {
                return sign;
            }
        }
    }

    /// Moves what it has logged to `output`.
    pub(super) async fn collect_log(&mut self, output: &mut Output) {
        self.process.catch_up(&mut self.printed).await;
        output.log(&std::mem::take(&mut self.printed.stderr));
    }
}

fn sign_in(news: News, output: &mut Output) -> Option<Sign> {
    Some(match news {
        News::Printed | News::Report(Report::Entered(_) | Report::Started(_)) => return None,
        News::Flooded => Sign::CutOff(CutOff::Flooded),
        News::Lost => Sign::CutOff(CutOff::Lost),
        News::Report(Report::Signalled) => Sign::Signalled,
        News::Report(Report::Exited { clean }) => Sign::Ended { clean, remains: Remains::Something },
        News::Report(Report::Empty) => Sign::Idle,
        News::Report(Report::NotStarted(error)) => {
            output.log(error.as_bytes());
            Sign::CutOff(CutOff::NotStarted)
        }
    })
}

impl Body {
    /// Nothing is lost if the future is dropped.
    pub(super) async fn sign(&mut self, output: &mut Output) -> Sign {
        match self {
            Self::Cold(process) => loop {
                if let Some(sign) = sign_in(process.news(output).await, output) {
                    return sign;
                }
            },
            Self::Warm(warm) => warm.sign(output).await,
            Self::Service(request) => request.sign(output).await,
            Self::StartedService(service) => service.sign(output).await,
        }
    }

    /// [`Sign::Signalled`] follows, once the stop has been delivered.
    pub(super) async fn stop(&mut self) {
        match self {
            Self::Cold(process) => process.order(&Order::Terminate).await,
            Self::Warm(warm) => {
                warm.process.order(&Order::Input { line: warm.stop.to_string(), last: false }).await;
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
    pub(super) fn lives_on(&self) -> bool {
        match self {
            Self::Cold(_) => false,
            Self::Warm(warm) => warm.alive,
            Self::Service(_) => true,
            Self::StartedService(service) => service.alive,
        }
    }
}
