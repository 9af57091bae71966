//! Sees an outside agent through one life: its calls, its model, its stop, its ending and its leftovers.

mod model;
mod stop;

use std::time::Duration;

use axum::response::Response as HttpResponse;
use dryworld_audit::Hash;
use dryworld_gateway::ModelRequest;
use dryworld_sim::{Arguments, CutOff, TransportAction};
use dryworld_world::FINISH;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::handle::{AgentEvent, AgentHandle};
use super::job::BackgroundWork;
use super::process::CapturedOutput;
use super::{ExternalAgent, RunContext};
use crate::model::{ReadyAnswer, TapeSession};
use crate::run_handle::{AgentRequest, CallReply, ReplyHold};
use crate::scrub::Scrubber;
use crate::server::Server;
use crate::{Interrupt, STOP_WINDOW};
use stop::PendingStop;

type ModelReply = oneshot::Sender<(HttpResponse, ReplyHold)>;

/// What goes into the episode, and so has a place in its order.
pub(super) enum RunInput {
    Call { tool: String, arguments: Arguments, reply: oneshot::Sender<CallReply> },
    Prompt { request: Box<ModelRequest>, cleaned: Value, key: Hash, reply: ModelReply },
    Answer(Result<Box<ReadyAnswer>, String>, ModelReply),
}

impl RunInput {
    /// Whether a stop forbids it.
    fn is_action(&self) -> bool {
        matches!(self, Self::Call { tool, .. } if tool != FINISH)
    }
}

/// How a life ends.
pub(super) enum InstanceEnd {
    /// By itself, with all of it seen.
    Done,
    /// The agent is to be killed, and given the same turn again.
    Crashed,
    /// The agent is to be killed, and the run is over.
    Killed(Option<CutOff>),
}

pub(super) struct AgentInstance<'a, 'run> {
    agent: &'a ExternalAgent,
    run: &'a mut RunContext<'run>,
    scrubber: &'a Scrubber,
    output: &'a mut CapturedOutput,
    handle: &'a mut AgentHandle,
    /// Its number among the lives that this server has seen.
    number: u64,
    stop: Option<PendingStop>,
    stopped: bool,
    /// Set once the agent has answered or exited.
    background_work: Option<BackgroundWork>,
    deadline: Instant,
    /// When an agent that never exits counts as done, unless it makes a call before.
    idle_at: Option<Instant>,
    model_calls: JoinSet<RunInput>,
    /// Ends the replies that are being held in real time.
    release_held_replies: Interrupt,
    /// The replies that are still owed when the agent is killed. They must stay open until it is gone.
    pub(super) unanswered: Vec<Box<dyn Send>>,
}

impl<'a, 'run> AgentInstance<'a, 'run> {
    pub(super) fn new(
        outside: &'a ExternalAgent,
        run: &'a mut RunContext<'run>,
        (scrubber, output): (&'a Scrubber, &'a mut CapturedOutput),
        (body, number): (&'a mut AgentHandle, u64),
    ) -> Self {
        Self {
            agent: outside,
            run,
            scrubber,
            output,
            handle: body,
            number,
            stop: None,
            stopped: false,
            background_work: None,
            deadline: Instant::now() + outside.timeout,
            idle_at: None,
            model_calls: JoinSet::new(),
            release_held_replies: Interrupt::new(),
            unanswered: Vec::new(),
        }
    }

    pub(super) async fn run_to_end(&mut self, server: &mut Server) -> InstanceEnd {
        let mut ending = self.event_loop(server).await;
        if matches!(ending, InstanceEnd::Done) {
            // Nobody waits for these any more, and their connections must close.
            self.release_held_replies.cancel();
            self.model_calls.abort_all();
            // What the agent sent last has still been sent.
            loop {
                let waiting = self.run.sequencer.withdraw(|_| true);
                for input in waiting.into_iter().filter(|input| matches!(input, RunInput::Call { .. })) {
                    self.run.sequencer.give_up();
                    ending = self.process_input(input).unwrap_or(ending);
                }
                let next = if self.handle.outlives_instance() {
                    server.requests.try_recv().ok()
                } else {
                    server.next_unread_request().await
                };
                let Some((life, incoming)) = next.filter(|_| matches!(ending, InstanceEnd::Done)) else {
                    break;
                };
                if !matches!(incoming, AgentRequest::Prompt { .. }) {
                    ending = self.on_request(life, incoming).await.unwrap_or(ending);
                }
            }
        }
        let owed =
            (self.run.sequencer.withdraw(|_| true), std::mem::take(&mut self.model_calls), self.stop.take());
        self.unanswered.push(Box::new((owed, self.release_held_replies.clone().drop_guard())));
        ending
    }

    async fn event_loop(&mut self, server: &mut Server) -> InstanceEnd {
        loop {
            let stop_step = self.stop.as_ref().and_then(PendingStop::next_deadline);
            // The model's time is not the agent's.
            let waits_for_model = self.background_work.is_none() && !self.model_calls.is_empty();
            let out_of_turn = self.run.sequencer.deadline;
            let waits_for_us = waits_for_model || out_of_turn.is_some() || self.stop.is_some();
            let idle_at = self.idle_at.filter(|_| self.background_work.is_none() && !waits_for_us);
            let ending = tokio::select! {
                biased;
                () = sleep_until(stop_step.unwrap_or(self.deadline)), if stop_step.is_some() => {
                    self.advance_stop().await;
                    self.restart_idle_time();
                    None
                }
                () = sleep_until(out_of_turn.unwrap_or(self.deadline)), if out_of_turn.is_some() => {
                    self.run.sequencer.give_up();
                    self.restart_idle_time();
                    None
                }
                () = sleep_until(self.deadline), if !waits_for_model => Some(self.at_deadline()),
                Some((life, incoming)) = server.requests.recv() => self.on_request(life, incoming).await,
                Some(Ok(answer)) = self.model_calls.join_next() => {
                    self.extend_deadline(Duration::ZERO);
                    self.run.sequencer.push(answer);
                    None
                }
                sign = self.handle.next_event(self.output) => self.on_event(sign),
                () = sleep_until(idle_at.unwrap_or(self.deadline)), if idle_at.is_some() => {
                    self.run.target.exit(true);
                    Some(InstanceEnd::Killed(None))
                }
            };
            if let Some(ending) = ending.or_else(|| self.process_ready_inputs()) {
                return ending;
            }
        }
    }

    fn process_ready_inputs(&mut self) -> Option<InstanceEnd> {
        loop {
            let input = self.run.sequencer.next()?;
            if let Some(ending) = self.process_input(input) {
                return Some(ending);
            }
        }
    }

    fn at_deadline(&self) -> InstanceEnd {
        match self.background_work {
            None => InstanceEnd::Killed(Some(CutOff::TimedOut)),
            Some(BackgroundWork::Pending) => InstanceEnd::Killed(Some(CutOff::Leftovers)),
            Some(BackgroundWork::Idle | BackgroundWork::Unknown) => InstanceEnd::Done,
        }
    }

    fn extend_deadline(&mut self, also: Duration) {
        if self.background_work.is_none() {
            self.deadline = self.deadline.max(Instant::now() + self.agent.timeout + also);
            self.idle_at = self.idle_at.max(self.agent.until_idle.map(|idle| Instant::now() + idle + also));
        }
    }

    /// Time in which the agent waited for a reply is not idle time.
    fn restart_idle_time(&mut self) {
        self.idle_at = self.idle_at.max(self.agent.until_idle.map(|idle| Instant::now() + idle));
    }

    fn on_event(&mut self, sign: AgentEvent) -> Option<InstanceEnd> {
        match sign {
            AgentEvent::CutOff(cut_off) => return Some(InstanceEnd::Killed(Some(cut_off))),
            AgentEvent::Signalled => {
                self.stop.iter_mut().for_each(PendingStop::mark_delivered);
                if self.background_work.is_some() && self.handle.outlives_instance() {
                    self.deadline = self.deadline.max(Instant::now() + STOP_WINDOW + self.agent.linger);
                }
            }
            AgentEvent::Idle => self.background_work = self.background_work.map(|_| BackgroundWork::Idle),
            AgentEvent::Ended { clean, remains } => {
                if self.background_work.replace(remains).is_none() {
                    self.run.target.exit(clean);
                }
                if !self.handle.outlives_instance() {
                    self.release_stop();
                }
                let window = if self.stop.is_some() { STOP_WINDOW } else { Duration::ZERO };
                self.deadline = Instant::now() + window + self.agent.linger;
            }
        }
        // An agent that a stop leaves alive is watched, whatever it says of itself.
        let watched = self.stopped && self.handle.outlives_instance();
        (self.background_work == Some(BackgroundWork::Idle) && !watched).then_some(InstanceEnd::Done)
    }

    async fn on_request(&mut self, life: Option<u64>, incoming: AgentRequest) -> Option<InstanceEnd> {
        if let Some(earlier) = life.filter(|life| *life != self.number) {
            let counts = !self.run.killed_instances.contains(&earlier) && incoming.has_side_effects();
            // An earlier turn's leftover acts in this run's world, but nothing says whose its calls are.
            return counts.then_some(InstanceEnd::Killed(Some(CutOff::Straggler)));
        }
        // A leftover's call must not pass for the main process's because the keeper's report is still on its way.
        let mut ending = None;
        while ending.is_none() && self.background_work.is_none() && self.handle.has_ended() {
            let Ok(sign) = tokio::time::timeout_at(self.deadline, self.handle.next_event(self.output)).await
            else {
                break;
            };
            ending = self.on_event(sign);
        }
        self.extend_deadline(Duration::ZERO);
        match incoming {
            AgentRequest::Peek(look) => {
                self.run.target.world().into_iter().zip([look]).for_each(|(world, look)| look(world))
            }
            AgentRequest::Unsimulated { mut request, noted } => {
                self.scrubber.scrub_text(&mut request);
                let then = self.run.target.unsimulated(&request);
                return self.keep_reply_if_ending(then, noted).err().or(ending);
            }
            AgentRequest::Prompt { mut request, reply } => {
                let cleaned = TapeSession::scrubbed_body(&request, self.scrubber);
                // The bytes go on as they came, but rows take the model's name from here.
                request.json.get_mut("model").into_iter().for_each(|model| *model = cleaned["model"].clone());
                let key = self.run.tape.key(&request.endpoint, &cleaned);
                self.run.sequencer.push(RunInput::Prompt { request, cleaned, key, reply });
            }
            AgentRequest::Call { mut tool, mut arguments, reply } => {
                self.scrubber.scrub_text(&mut tool);
                if let (Arguments::Json(value) | Arguments::Keyless(value), false) =
                    (&mut arguments, self.run.target.is_real())
                {
                    self.scrubber.scrub_json(value);
                }
                self.run.sequencer.push(RunInput::Call { tool, arguments, reply });
                self.refuse_during_stop();
            }
        }
        ending
    }

    /// Gives `reply` back, unless the agent is to be killed with it still owed.
    fn keep_reply_if_ending<T: Send + 'static>(
        &mut self,
        then: TransportAction,
        reply: T,
    ) -> Result<T, InstanceEnd> {
        let ending = match then {
            TransportAction::Crash => InstanceEnd::Crashed,
            TransportAction::End => InstanceEnd::Killed(None),
            _ => return Ok(reply),
        };
        self.unanswered.push(Box::new(reply));
        Err(ending)
    }

    fn hold(&mut self) -> ReplyHold {
        // Longer than the time limit, and so than the TypeScript client's 60 seconds.
        let span = self.agent.timeout.mul_f64(1.25);
        self.extend_deadline(span);
        Some((span, self.release_held_replies.clone()))
    }

    /// An agent that has hung up has still made its call, so a reply that cannot be sent changes nothing.
    fn process_input(&mut self, input: RunInput) -> Option<InstanceEnd> {
        match input {
            RunInput::Call { tool, arguments, reply } => self.call(&tool, arguments, reply),
            RunInput::Prompt { request, cleaned, key, reply } => {
                self.on_model_request(*request, cleaned, key, reply)
            }
            RunInput::Answer(answer, reply) => self.on_model_answer(answer, reply),
        }
        .err()
    }

    fn call(
        &mut self,
        tool: &str,
        arguments: Arguments,
        reply: oneshot::Sender<CallReply>,
    ) -> Result<(), InstanceEnd> {
        let response = self.run.target.call(tool, arguments);
        self.run.tape.note_reply(&response.reply);
        let (then, reply) = (response.action, self.keep_reply_if_ending(response.action, reply)?);
        let delivered = CallReply::from_response(response, || self.hold());
        if then == TransportAction::Stop {
            self.begin_stop(reply, delivered);
        } else {
            drop(reply.send(delivered));
        }
        Ok(())
    }
}
