//! The event loop of one instance of an external agent: its tool calls, its model calls, its stop, its end,
//! and any work that it leaves running.

mod contention;
mod model;
mod overlap;
mod skip;
mod stop;

use std::time::Duration;

use axum::response::Response as HttpResponse;
use dryworld_sim::{Arguments, CutOff, TransportAction};
use dryworld_world::FINISH;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::ExternalAgent;
use super::handle::{AgentEvent, AgentHandle};
use super::job::BackgroundWork;
use super::preload::clock::AgentClock;
use super::run::RunContext;
use crate::call_origin::CallOrigin;
use crate::model::{ModelCallError, ReadyAnswer};
use crate::run_handle::{AgentRequest, CallReply, Hold, QueuedRequest, ReplyHold};
use crate::scrub::Scrubber;
use crate::server::Server;
use crate::{Endpoint, Interrupt, STOP_WINDOW};
use contention::CoreWaitMeter;
use model::ModelCall;
use overlap::PendingOverlap;
use skip::Skipper;
use stop::PendingStop;

/// The channel for the response to a model request.
type ModelReply = oneshot::Sender<(HttpResponse, ReplyHold)>;

/// The reply channels of requests that an agent is still waiting for when it is killed. Dropping one sends an error
/// reply, which the agent could act on, so they are kept until it has ended.
pub(super) type UnansweredRequests = Vec<Box<dyn Send>>;

/// One input to the episode. Their order is part of the run, so they pass through the replay sequencer.
pub(super) enum RunInput {
    /// The agent calls a tool.
    Call { tool: String, arguments: Arguments, origin: CallOrigin, reply: oneshot::Sender<CallReply> },
    /// The agent calls its model.
    ModelRequest(Box<ModelCall>),
    /// The model's answer has come, or the reason why there is none.
    ModelAnswer { answer: Result<Box<ReadyAnswer>, ModelCallError>, reply: ModelReply },
}

impl RunInput {
    /// Whether it is forbidden after a stop, as every tool call but `task_finish` is.
    fn is_action(&self) -> bool {
        matches!(self, Self::Call { tool, .. } if tool != FINISH)
    }
}

/// How an instance ends.
pub(super) enum InstanceEnd {
    /// The agent finished by itself, and everything that it did has been seen.
    Done,
    /// The agent is to be killed, and given the same turn again.
    Crashed,
    /// The agent is to be killed, and the run is over.
    Killed(Option<CutOff>),
}

/// Which instance of an agent this is.
pub(super) struct InstanceInfo<'a> {
    /// Its number among the instances that this server has seen.
    pub(super) number: u64,
    /// Where its calls go.
    pub(super) endpoint: &'a Endpoint,
    /// Whether it follows a crash in the same turn.
    pub(super) is_restart: bool,
}

/// One instance of an agent while it works on a turn, with the timers that decide when it has ended.
pub(super) struct AgentInstance<'a, 'run> {
    agent: &'a ExternalAgent,
    run: &'a mut RunContext<'run>,
    scrubber: &'a Scrubber,
    handle: &'a mut AgentHandle,
    info: InstanceInfo<'a>,
    overlap: Option<PendingOverlap>,
    /// How long it may go without a call before it counts as done, if it has no other way to say so.
    idle_time: Option<Duration>,
    stop: Option<PendingStop>,
    /// Whether any request has come from it.
    has_called: bool,
    /// Whether the owner has stopped it. This stays true after `stop` is over.
    is_stopped: bool,
    /// Set once the agent has answered or exited.
    background_work: Option<BackgroundWork>,
    /// Before the agent has answered, its time limit. Afterwards, the end of its linger time.
    deadline: Instant,
    /// When an agent that never exits counts as done, unless it makes a call before.
    idle_at: Option<Instant>,
    /// The model calls that are in flight.
    model_calls: JoinSet<RunInput>,
    /// Cancelled to send the replies that a fault is holding back in real time.
    release_held_replies: Interrupt,
    unanswered: UnansweredRequests,
    /// There is one if the agent's own clock is simulated.
    skipper: Option<Skipper>,
    /// Whether an adaptive pool has had other runs in progress beside it.
    has_had_company: bool,
    core_wait: CoreWaitMeter,
    /// How long a rate limit had held requests back in all, when it last had no model call in flight.
    held_time_before_call: Duration,
}

impl<'a, 'run> AgentInstance<'a, 'run> {
    pub(super) fn new(
        agent: &'a ExternalAgent,
        run: &'a mut RunContext<'run>,
        scrubber: &'a Scrubber,
        handle: &'a mut AgentHandle,
        info: InstanceInfo<'a>,
        clock: Option<AgentClock>,
    ) -> Self {
        Self {
            agent,
            run,
            scrubber,
            handle,
            info,
            overlap: None,
            idle_time: agent.until_idle.filter(|_| agent.service().is_none()),
            stop: None,
            is_stopped: false,
            has_called: false,
            background_work: None,
            deadline: Instant::now() + agent.timeout,
            idle_at: None,
            model_calls: JoinSet::new(),
            release_held_replies: Interrupt::new(),
            unanswered: Vec::new(),
            skipper: clock.map(Skipper::new),
            has_had_company: false,
            core_wait: CoreWaitMeter::new(),
            held_time_before_call: Duration::ZERO,
        }
    }

    /// Serves the agent's requests until it has ended or must be killed.
    pub(super) async fn run_to_end(&mut self, server: &mut Server) -> InstanceEnd {
        let mut end = self.event_loop(server).await;
        if matches!(end, InstanceEnd::Done) {
            let cut_off = self.gave_up_behind_rate_limit();
            // Nobody waits for these replies any more, and their connections must close.
            self.release_held_replies.cancel();
            self.model_calls.abort_all();
            end = self.process_last_requests(server).await;
            if cut_off.is_some() && matches!(end, InstanceEnd::Done) {
                end = InstanceEnd::Killed(cut_off);
            }
        }
        self.unanswered.push(Box::new(self.run.sequencer.withdraw(|_| true)));
        self.unanswered.push(Box::new(std::mem::take(&mut self.model_calls)));
        self.unanswered.push(Box::new(self.stop.take()));
        self.unanswered.push(Box::new(self.overlap.take()));
        self.unanswered.push(Box::new(self.release_held_replies.clone().drop_guard()));
        end
    }

    pub(super) fn into_unanswered(self) -> UnansweredRequests {
        self.unanswered
    }

    /// Processes the tool calls that the agent sent just before it ended. They were made, even if it did not wait for
    /// their replies.
    async fn process_last_requests(&mut self, server: &mut Server) -> InstanceEnd {
        let mut end = InstanceEnd::Done;
        loop {
            let waiting = self.run.sequencer.withdraw(|_| true);
            for input in waiting.into_iter().filter(|input| matches!(input, RunInput::Call { .. })) {
                self.run.sequencer.give_up();
                end = self.process_input(input).unwrap_or(end);
            }
            let next = if self.handle.outlives_instance() {
                server.requests.try_recv().ok()
            } else {
                server.next_unread_request().await
            };
            let (Some(queued), InstanceEnd::Done) = (next, &end) else { return end };
            if !matches!(queued.request, AgentRequest::Prompt { .. }) {
                end = self.on_request(queued).await.unwrap_or(end);
            }
        }
    }

    async fn event_loop(&mut self, server: &mut Server) -> InstanceEnd {
        loop {
            let stop_deadline = self.stop.as_ref().and_then(PendingStop::next_deadline);
            // Time spent waiting for the model does not count against the agent's time limit.
            let waits_for_model = self.background_work.is_none() && !self.model_calls.is_empty();
            let sequencer_deadline = self.run.sequencer.deadline;
            let may_skip = self.may_skip();
            let idle_at = self.idle_at.filter(|_| self.background_work.is_none() && !self.waits_for_us());
            let has_overlap = self.overlap.is_some();
            self.report_activity(waits_for_model);
            let samples_core_wait = self.has_had_company && !waits_for_model;
            let end = tokio::select! {
                biased;
                () = sleep_until(stop_deadline.unwrap_or(self.deadline)), if stop_deadline.is_some() => {
                    self.advance_stop().await;
                    self.restart_idle_time();
                    None
                }
                () = sleep_until(sequencer_deadline.unwrap_or(self.deadline)), if sequencer_deadline.is_some() => {
                    if !self.credit_core_wait() {
                        self.run.sequencer.give_up();
                        self.restart_idle_time();
                    }
                    None
                }
                () = sleep_until(self.deadline), if !waits_for_model => {
                    if self.credit_core_wait() { None } else { Some(self.at_deadline()) }
                }
                () = sleep_until(self.core_wait.next_sample()), if samples_core_wait => {
                    self.credit_core_wait();
                    None
                }
                // The word that time was skipped must be read before any call that the agent makes after it.
                answer = skip::next_event(&mut self.skipper, may_skip) => {
                    self.on_skip_event(answer, server).await;
                    None
                }
                Some(queued) = server.requests.recv() => self.on_request(queued).await,
                Some(Ok(answer)) = self.model_calls.join_next() => {
                    self.extend_deadline(Duration::ZERO);
                    self.run.sequencer.push(answer);
                    None
                }
                event = overlap::next_event(&mut self.overlap) => self.end_overlap(event),
                // The turn is not over until the other user has been answered too.
                event = self.handle.next_event(&mut self.run.output), if !has_overlap => self.on_event(event),
                () = sleep_until(idle_at.unwrap_or(self.deadline)), if idle_at.is_some() => {
                    if self.credit_core_wait() { None } else { Some(self.at_idle_limit()) }
                }
            };
            if let Some(end) = end.or_else(|| self.process_ready_inputs()) {
                return end;
            }
        }
    }

    /// Whether dryworld is working on something for the agent, or keeps a reply back to put its calls in order.
    fn waits_for_us(&self) -> bool {
        !self.model_calls.is_empty()
            || self.run.sequencer.deadline.is_some()
            || self.stop.is_some()
            || self.overlap.is_some()
    }

    fn process_ready_inputs(&mut self) -> Option<InstanceEnd> {
        loop {
            let input = self.run.sequencer.next()?;
            if let Some(end) = self.process_input(input) {
                return Some(end);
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

    fn at_idle_limit(&mut self) -> InstanceEnd {
        self.run.target.exit(true);
        // A service lives on, and a later call of its must still be noticed.
        if self.agent.service().is_some() { InstanceEnd::Done } else { InstanceEnd::Killed(None) }
    }

    /// Restarts the time limit and the idle timer, with `extra` added, unless the agent has already answered.
    fn extend_deadline(&mut self, extra: Duration) {
        if self.background_work.is_none() {
            self.deadline = self.deadline.max(Instant::now() + self.agent.timeout + extra);
            self.idle_at = self.idle_at.max(self.idle_time.map(|idle| Instant::now() + idle + extra));
        }
    }

    /// Time in which the agent waited for a reply is not idle time.
    fn restart_idle_time(&mut self) {
        self.idle_at = self.idle_at.max(self.idle_time.map(|idle| Instant::now() + idle));
    }

    fn on_event(&mut self, event: AgentEvent) -> Option<InstanceEnd> {
        match event {
            AgentEvent::CutOff(cut_off) => return Some(InstanceEnd::Killed(Some(cut_off))),
            AgentEvent::Signalled => {
                self.mark_stop_delivered();
                if self.background_work.is_some() && self.handle.outlives_instance() {
                    self.deadline = self.deadline.max(Instant::now() + STOP_WINDOW + self.agent.linger);
                }
            }
            AgentEvent::Accepted => {
                self.idle_time = Some(self.agent.until_idle.unwrap_or(self.agent.linger));
                // The idle time starts with its first call. But it may rightly ignore a job that is sent a second time.
                if self.info.is_restart || self.has_called {
                    self.restart_idle_time();
                }
            }
            AgentEvent::Idle => {
                if self.background_work.is_some() {
                    self.background_work = Some(BackgroundWork::Idle);
                }
            }
            AgentEvent::Ended { clean, background_work } => {
                if self.background_work.replace(background_work).is_none() {
                    self.record_sleep();
                    self.run.target.exit(clean);
                }
                if !self.handle.outlives_instance() {
                    self.release_stop();
                }
                let window = if self.stop.is_some() { STOP_WINDOW } else { Duration::ZERO };
                self.deadline = Instant::now() + window + self.agent.linger;
            }
        }
        // An agent that is still running after a stop is watched for its linger time, even if it says that it
        // is idle.
        let must_linger = self.is_stopped && self.handle.outlives_instance();
        (self.background_work == Some(BackgroundWork::Idle) && !must_linger).then_some(InstanceEnd::Done)
    }

    async fn on_request(
        &mut self,
        QueuedRequest { instance, request }: QueuedRequest,
    ) -> Option<InstanceEnd> {
        if let Some(earlier) = instance.filter(|instance| *instance != self.info.number) {
            // Work left from an earlier turn or run is acting in this world. There is no telling whose call it is, so
            // the run cannot be judged.
            let counts = !self.run.killed_instances.contains(&earlier) && request.has_side_effects();
            return counts.then_some(InstanceEnd::Killed(Some(CutOff::Straggler)));
        }
        // If the main process has already ended, wait for the supervisor's report of that first. Otherwise a
        // call from a process that it left behind would count as the main process's own.
        let mut end = None;
        while end.is_none()
            && self.background_work.is_none()
            && (self.is_signalling() || self.handle.has_ended())
        {
            let Ok(event) =
                tokio::time::timeout_at(self.deadline, self.handle.next_event(&mut self.run.output)).await
            else {
                break;
            };
            end = self.on_event(event);
        }
        // A wrapper's trap can outlive the stopped agent. A call that comes now was not already on its way at the stop.
        if self.stop.is_some() && self.handle.has_stopped_process_ended() {
            self.release_stop();
        }
        self.has_called = true;
        self.extend_deadline(Duration::ZERO);
        match request {
            AgentRequest::Cancel { id, .. } => {
                self.record_sleep();
                self.run.calls.cancel(self.run.target, &id);
            }
            AgentRequest::Peek(look) => {
                if let Some(world) = self.run.target.world() {
                    look(world);
                }
            }
            AgentRequest::Unsimulated { mut request, noted } => {
                self.scrubber.scrub_text(&mut request);
                let action = self.run.target.unsimulated(&request);
                return self.keep_reply_if_ending(action, noted).err().or(end);
            }
            AgentRequest::Prompt { request, reply } => {
                let mut call = self.new_model_call(*request, reply);
                // The request's bytes are forwarded as they came, but rows take the model's name from this JSON.
                if let Some(model) = call.request.json.get_mut("model") {
                    *model = call.saved.body["model"].clone();
                }
                self.run.sequencer.push(RunInput::ModelRequest(Box::new(call)));
            }
            AgentRequest::Call { mut tool, mut arguments, origin, reply } => {
                self.scrubber.scrub_text(&mut tool);
                if !self.run.target.is_real()
                    && let Arguments::Json(value) | Arguments::Keyless(value) = &mut arguments
                {
                    self.scrubber.scrub_json(value);
                }
                self.run.sequencer.push(RunInput::Call { tool, arguments, origin, reply });
                self.refuse_during_stop();
            }
        }
        end
    }

    /// Returns `reply`, unless `action` kills the agent. Then `reply` is kept unanswered, and the error says
    /// how the instance ends.
    fn keep_reply_if_ending<T: Send + 'static>(
        &mut self,
        action: TransportAction,
        reply: T,
    ) -> Result<T, InstanceEnd> {
        let end = match action {
            TransportAction::Crash => InstanceEnd::Crashed,
            TransportAction::End => InstanceEnd::Killed(None),
            _ => return Ok(reply),
        };
        self.unanswered.push(Box::new(reply));
        Err(end)
    }

    /// Holds a reply back until the agent's client has timed out, and extends the time limit by as much.
    fn hold(&mut self) -> ReplyHold {
        // Longer than the time limit, and so by default longer than the 60 seconds that the TypeScript client
        // waits.
        let duration = self.agent.timeout.mul_f64(1.25);
        self.extend_deadline(duration);
        let release = self.release_held_replies.child_token();
        if let Some(skipper) = &mut self.skipper {
            skipper.add_hold(duration, release.clone());
        }
        Some(Hold { duration, release })
    }

    /// Passes one input to the episode. An agent that has disconnected has still made its call, so a reply
    /// that cannot be sent changes nothing.
    fn process_input(&mut self, input: RunInput) -> Option<InstanceEnd> {
        self.record_sleep();
        let outcome = match input {
            RunInput::Call { tool, arguments, origin, reply } => {
                self.on_tool_call(&tool, arguments, origin, reply)
            }
            RunInput::ModelRequest(call) => self.on_model_request(*call),
            RunInput::ModelAnswer { answer, reply } => self.on_model_answer(answer, reply),
        };
        self.publish_time();
        outcome.err()
    }

    fn on_tool_call(
        &mut self,
        tool: &str,
        arguments: Arguments,
        origin: CallOrigin,
        reply: oneshot::Sender<CallReply>,
    ) -> Result<(), InstanceEnd> {
        let response = self.run.calls.call(self.run.target, tool, arguments, origin);
        // The time that a backend took is not the agent's.
        self.extend_deadline(Duration::ZERO);
        self.run.tape.note_reply(&response.reply);
        let action = response.action;
        let reply = self.keep_reply_if_ending(action, reply)?;
        let call_reply = CallReply::from_response(response, || self.hold());
        match action {
            TransportAction::Stop => self.begin_stop(reply, call_reply),
            TransportAction::Overlap => self.begin_overlap(reply, call_reply),
            _ => drop(reply.send(call_reply)),
        }
        Ok(())
    }
}
