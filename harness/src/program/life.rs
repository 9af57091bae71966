//! Sees a program through one life: its calls, its stop, its ending and its leftovers.

use std::time::Duration;

use dryworld_sim::{CutOff, Reply, Then};
use dryworld_world::FINISH;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::Program;
use super::keeper::Report;
use super::process::{News, Output, Process};
use super::scrub::Scrubber;
use crate::server::{Incoming, Server};
use crate::{Counterpart, STOP_WINDOW, refused_at_stop};

/// Before the signal, calls that were sent together with the stopped one get this long to arrive.
const SETTLING: Duration = Duration::from_millis(20);

/// How a life ends.
pub(super) enum Ending {
    Crashed,
    Over(Option<CutOff>),
}

/// A stop in progress. Every reply is held until its end, so no task of the agent can start a new call in
/// the belief that all is well.
struct Stop {
    held: Vec<(oneshot::Sender<Reply>, Reply)>,
    step: Step,
}

enum Step {
    SignalAt(Instant),
    /// The window opens only when the keeper has sent the signal, however busy the machine is.
    Signalling,
    ReleaseAt(Instant),
}

pub(super) struct Life<'a> {
    program: &'a Program,
    counterpart: &'a mut dyn Counterpart,
    scrubber: &'a Scrubber,
    output: &'a mut Output,
    process: &'a mut Process,
    stop: Option<Stop>,
    ended: bool,
    deadline: Instant,
    /// The reply to the call at which the agent is killed. It must stay open until the agent is gone.
    pub(super) unanswered: Option<oneshot::Sender<Reply>>,
}

impl<'a> Life<'a> {
    pub(super) fn new(
        program: &'a Program,
        counterpart: &'a mut dyn Counterpart,
        scrubber: &'a Scrubber,
        output: &'a mut Output,
        process: &'a mut Process,
    ) -> Self {
        let deadline = Instant::now() + program.timeout;
        Self {
            program,
            counterpart,
            scrubber,
            output,
            process,
            stop: None,
            ended: false,
            deadline,
            unanswered: None,
        }
    }

    pub(super) async fn live(&mut self, server: &mut Server) -> Ending {
        let mut ending = self.watch(&mut server.calls).await;
        // Unless it is about to be killed, the tree is gone, and what it sent last has still been sent.
        while matches!(ending, Ending::Over(None)) && self.unanswered.is_none() {
            let Some(call) = server.straggler().await else { break };
            ending = self.answer(call).await.unwrap_or(ending);
        }
        ending
    }

    async fn watch(&mut self, calls: &mut mpsc::Receiver<Incoming>) -> Ending {
        loop {
            let stop_step = self.stop.as_ref().and_then(|stop| match stop.step {
                Step::SignalAt(at) | Step::ReleaseAt(at) => Some(at),
                Step::Signalling => None,
            });
            let ending = tokio::select! {
                biased;
                () = sleep_until(stop_step.unwrap_or(self.deadline)), if stop_step.is_some() => self.advance_stop().await,
                () = sleep_until(self.deadline) => Some(Ending::Over(Some(if self.ended { CutOff::Leftovers } else { CutOff::TimedOut }))),
                Some(call) = calls.recv() => self.answer(call).await,
                news = self.process.news(self.output) => self.hear(news),
            };
            if let Some(ending) = ending {
                return ending;
            }
        }
    }

    fn hear(&mut self, news: News) -> Option<Ending> {
        let cut_off = match news {
            News::Flooded => CutOff::Flooded,
            News::Lost => CutOff::Lost,
            News::Report(Report::Empty) => return Some(Ending::Over(None)),
            News::Report(Report::NotStarted(error)) => {
                let name = self.program.command[0].to_string_lossy();
                self.output.stderr.extend(format!("{name}: {error}").bytes());
                CutOff::NotStarted
            }
            News::Report(Report::Exited { clean }) => {
                self.counterpart.exit(clean);
                (self.ended, self.deadline) = (true, Instant::now() + self.program.linger);
                self.release();
                return None;
            }
            News::Report(Report::Signalled | Report::Started(_)) => {
                if let Some(stop) = &mut self.stop {
                    stop.step = Step::ReleaseAt(Instant::now() + STOP_WINDOW);
                }
                return None;
            }
        };
        Some(Ending::Over(Some(cut_off)))
    }

    async fn answer(&mut self, Incoming { tool, arguments, reply }: Incoming) -> Option<Ending> {
        // A leftover's call must not pass for the main process's because the keeper's report is still on its way.
        let mut ending = None;
        while ending.is_none() && !self.ended && self.process.has_ended() {
            let Ok(news) = tokio::time::timeout_at(self.deadline, self.process.news(self.output)).await
            else {
                break;
            };
            ending = self.hear(news);
        }
        if let Some(stop) = self.stop.as_mut().filter(|_| tool != FINISH) {
            stop.held.push((reply, refused_at_stop()));
            return ending;
        }
        if !self.ended {
            self.deadline = Instant::now() + self.program.timeout;
        }
        let response = self.counterpart.call(&tool, self.scrubber.arguments(arguments));
        match response.then {
            // An agent that has hung up has still made its call.
            Then::Answer | Then::AnswerAfter(_) => drop(reply.send(response.reply)),
            Then::Stop => {
                self.stop = Some(Stop {
                    held: vec![(reply, response.reply)],
                    step: Step::SignalAt(Instant::now() + SETTLING),
                })
            }
            Then::Crash | Then::End => {
                self.unanswered = Some(reply);
                return Some(if response.then == Then::Crash { Ending::Crashed } else { Ending::Over(None) });
            }
        }
        ending
    }

    async fn advance_stop(&mut self) -> Option<Ending> {
        match &mut self.stop {
            Some(Stop { step: step @ Step::SignalAt(_), .. }) => {
                *step = Step::Signalling;
                self.process.terminate().await;
            }
            _ => self.release(),
        }
        None
    }

    fn release(&mut self) {
        for (sender, reply) in self.stop.take().into_iter().flat_map(|stop| stop.held) {
            drop(sender.send(reply));
        }
    }
}
