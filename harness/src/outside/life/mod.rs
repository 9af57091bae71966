//! Sees an outside agent through one life: its calls, its model, its stop, its ending and its leftovers.

mod stop;
mod thinking;

use std::time::Duration;

use axum::response::Response as HttpResponse;
use dryworld_audit::Hash;
use dryworld_gateway::ModelRequest;
use dryworld_sim::{Arguments, CutOff, Then};
use dryworld_world::FINISH;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::body::{Body, Sign};
use super::job::Remains;
use super::process::Output;
use super::{Attendance, Outside};
use crate::line::{Delivered, Hold, Incoming};
use crate::model::{Reel, Taken};
use crate::scrub::Scrubber;
use crate::server::Server;
use crate::{Interrupt, STOP_WINDOW};
use stop::Stop;

type ModelReply = oneshot::Sender<(HttpResponse, Hold)>;

/// What goes into the episode, and so has a place in its order.
pub(super) enum Input {
    Call { tool: String, arguments: Arguments, reply: oneshot::Sender<Delivered> },
    Prompt { request: Box<ModelRequest>, cleaned: Value, key: Hash, reply: ModelReply },
    Answer(Result<Box<Taken>, String>, ModelReply),
}

impl Input {
    /// Whether a stop forbids it.
    fn is_action(&self) -> bool {
        matches!(self, Self::Call { tool, .. } if tool != FINISH)
    }
}

/// How a life ends.
pub(super) enum Ending {
    /// By itself, with all of it seen.
    Done,
    /// The agent is to be killed, and given the same turn again.
    Crashed,
    /// The agent is to be killed, and the run is over.
    Killed(Option<CutOff>),
}

pub(super) struct Life<'a, 'run> {
    outside: &'a Outside,
    run: &'a mut Attendance<'run>,
    scrubber: &'a Scrubber,
    output: &'a mut Output,
    body: &'a mut Body,
    /// Its number among the lives that this server has seen.
    number: u64,
    stop: Option<Stop>,
    stopped: bool,
    /// Set once the agent has answered or exited.
    remains: Option<Remains>,
    deadline: Instant,
    /// When an agent that never exits counts as done, unless it makes a call before.
    idle_at: Option<Instant>,
    thinking: JoinSet<Input>,
    /// Ends the replies that are being held in real time.
    released: Interrupt,
    /// The replies that are still owed when the agent is killed. They must stay open until it is gone.
    pub(super) unanswered: Vec<Box<dyn Send>>,
}

impl<'a, 'run> Life<'a, 'run> {
    pub(super) fn new(
        outside: &'a Outside,
        run: &'a mut Attendance<'run>,
        (scrubber, output): (&'a Scrubber, &'a mut Output),
        (body, number): (&'a mut Body, u64),
    ) -> Self {
        Self {
            outside,
            run,
            scrubber,
            output,
            body,
            number,
            stop: None,
            stopped: false,
            remains: None,
            deadline: Instant::now() + outside.timeout,
            idle_at: None,
            thinking: JoinSet::new(),
            released: Interrupt::new(),
            unanswered: Vec::new(),
        }
    }

    pub(super) async fn live(&mut self, server: &mut Server) -> Ending {
        let mut ending = self.watch(server).await;
        if matches!(ending, Ending::Done) {
            // Nobody waits for these any more, and their connections must close.
            self.released.cancel();
            self.thinking.abort_all();
            // What the agent sent last has still been sent.
            loop {
                let waiting = self.run.turnstile.withdraw(|_| true);
                for input in waiting.into_iter().filter(|input| matches!(input, Input::Call { .. })) {
                    self.run.turnstile.give_up();
                    ending = self.handle(input).unwrap_or(ending);
                }
                let next = if self.body.lives_on() {
                    server.incoming.try_recv().ok()
                } else {
                    server.straggler().await
                };
                let Some((life, incoming)) = next.filter(|_| matches!(ending, Ending::Done)) else { break };
                if !matches!(incoming, Incoming::Prompt { .. }) {
                    ending = self.arrive(life, incoming).await.unwrap_or(ending);
                }
            }
        }
        let owed =
            (self.run.turnstile.withdraw(|_| true), std::mem::take(&mut self.thinking), self.stop.take());
        self.unanswered.push(Box::new((owed, self.released.clone().drop_guard())));
        ending
    }

    async fn watch(&mut self, server: &mut Server) -> Ending {
        loop {
            let stop_step = self.stop.as_ref().and_then(Stop::next_step);
            // The model's time is not the agent's.
            let waits_for_model = self.remains.is_none() && !self.thinking.is_empty();
            let out_of_turn = self.run.turnstile.deadline;
            let waits_for_us = waits_for_model || out_of_turn.is_some() || self.stop.is_some();
            let idle_at = self.idle_at.filter(|_| self.remains.is_none() && !waits_for_us);
            let ending = tokio::select! {
                biased;
                () = sleep_until(stop_step.unwrap_or(self.deadline)), if stop_step.is_some() => {
                    self.advance_stop().await;
                    self.restart_idle_time();
                    None
                }
                () = sleep_until(out_of_turn.unwrap_or(self.deadline)), if out_of_turn.is_some() => {
                    self.run.turnstile.give_up();
                    self.restart_idle_time();
                    None
                }
                () = sleep_until(self.deadline), if !waits_for_model => Some(self.at_deadline()),
                Some((life, incoming)) = server.incoming.recv() => self.arrive(life, incoming).await,
                Some(Ok(answer)) = self.thinking.join_next() => {
                    self.extend_deadline(Duration::ZERO);
                    self.run.turnstile.push(answer);
                    None
                }
                sign = self.body.sign(self.output) => self.heed(sign),
                () = sleep_until(idle_at.unwrap_or(self.deadline)), if idle_at.is_some() => {
                    self.run.counterpart.exit(true);
                    Some(Ending::Killed(None))
                }
            };
            if let Some(ending) = ending.or_else(|| self.take_turns()) {
                return ending;
            }
        }
    }

    fn take_turns(&mut self) -> Option<Ending> {
        loop {
            let input = self.run.turnstile.next()?;
            if let Some(ending) = self.handle(input) {
                return Some(ending);
            }
        }
    }

    fn at_deadline(&self) -> Ending {
        match self.remains {
            None => Ending::Killed(Some(CutOff::TimedOut)),
            Some(Remains::Something) => Ending::Killed(Some(CutOff::Leftovers)),
            Some(Remains::Nothing | Remains::Unknown) => Ending::Done,
        }
    }

    fn extend_deadline(&mut self, also: Duration) {
        if self.remains.is_none() {
            self.deadline = self.deadline.max(Instant::now() + self.outside.timeout + also);
            self.idle_at = self.idle_at.max(self.outside.until_idle.map(|idle| Instant::now() + idle + also));
        }
    }

    /// Time in which the agent waited for a reply is not idle time.
    fn restart_idle_time(&mut self) {
        self.idle_at = self.idle_at.max(self.outside.until_idle.map(|idle| Instant::now() + idle));
    }

    fn heed(&mut self, sign: Sign) -> Option<Ending> {
        match sign {
            Sign::CutOff(cut_off) => return Some(Ending::Killed(Some(cut_off))),
            Sign::Signalled => {
                self.stop.iter_mut().for_each(Stop::delivered);
                if self.remains.is_some() && self.body.lives_on() {
                    self.deadline = self.deadline.max(Instant::now() + STOP_WINDOW + self.outside.linger);
                }
            }
            Sign::Idle => self.remains = self.remains.map(|_| Remains::Nothing),
            Sign::Ended { clean, remains } => {
                if self.remains.replace(remains).is_none() {
                    self.run.counterpart.exit(clean);
                }
                if !self.body.lives_on() {
                    self.release();
                }
                let window = if self.stop.is_some() { STOP_WINDOW } else { Duration::ZERO };
                self.deadline = Instant::now() + window + self.outside.linger;
            }
        }
        // An agent that a stop leaves alive is watched, whatever it says of itself.
        let watched = self.stopped && self.body.lives_on();
        (self.remains == Some(Remains::Nothing) && !watched).then_some(Ending::Done)
    }

    async fn arrive(&mut self, life: Option<u64>, incoming: Incoming) -> Option<Ending> {
        if let Some(earlier) = life.filter(|life| *life != self.number) {
            let counts = !self.run.killed.contains(&earlier) && incoming.acts();
            // An earlier turn's leftover acts in this run's world, but nothing says whose its calls are.
            return counts.then_some(Ending::Killed(Some(CutOff::Straggler)));
        }
        // A leftover's call must not pass for the main process's because the keeper's report is still on its way.
        let mut ending = None;
        while ending.is_none() && self.remains.is_none() && self.body.has_ended() {
            let Ok(sign) = tokio::time::timeout_at(self.deadline, self.body.sign(self.output)).await else {
                break;
            };
            ending = self.heed(sign);
        }
        self.extend_deadline(Duration::ZERO);
        match incoming {
            Incoming::Peek(look) => {
                self.run.counterpart.world().into_iter().zip([look]).for_each(|(world, look)| look(world))
            }
            Incoming::Unsimulated { mut request, noted } => {
                self.scrubber.text(&mut request);
                let then = self.run.counterpart.unsimulated(&request);
                return self.unless_over(then, noted).err().or(ending);
            }
            Incoming::Prompt { mut request, reply } => {
                let cleaned = Reel::cleaned(&request, self.scrubber);
                // The bytes go on as they came, but rows take the model's name from here.
                request.json.get_mut("model").into_iter().for_each(|model| *model = cleaned["model"].clone());
                let key = self.run.reel.key(&request.endpoint, &cleaned);
                self.run.turnstile.push(Input::Prompt { request, cleaned, key, reply });
            }
            Incoming::Call { mut tool, mut arguments, reply } => {
                self.scrubber.text(&mut tool);
                if let (Arguments::Json(value) | Arguments::Keyless(value), false) =
                    (&mut arguments, self.run.counterpart.is_real())
                {
                    self.scrubber.value(value);
                }
                self.run.turnstile.push(Input::Call { tool, arguments, reply });
                self.refuse_during_stop();
            }
        }
        ending
    }

    /// Gives `reply` back, unless the agent is to be killed with it still owed.
    fn unless_over<T: Send + 'static>(&mut self, then: Then, reply: T) -> Result<T, Ending> {
        let ending = match then {
            Then::Crash => Ending::Crashed,
            Then::End => Ending::Killed(None),
            _ => return Ok(reply),
        };
        self.unanswered.push(Box::new(reply));
        Err(ending)
    }

    fn hold(&mut self) -> Hold {
        // Longer than the time limit, and so than the TypeScript client's 60 seconds.
        let span = self.outside.timeout.mul_f64(1.25);
        self.extend_deadline(span);
        Some((span, self.released.clone()))
    }

    /// An agent that has hung up has still made its call, so a reply that cannot be sent changes nothing.
    fn handle(&mut self, input: Input) -> Option<Ending> {
        match input {
            Input::Call { tool, arguments, reply } => self.call(&tool, arguments, reply),
            Input::Prompt { request, cleaned, key, reply } => self.prompt(*request, cleaned, key, reply),
            Input::Answer(answer, reply) => self.give_answer(answer, reply),
        }
        .err()
    }

    fn call(
        &mut self,
        tool: &str,
        arguments: Arguments,
        reply: oneshot::Sender<Delivered>,
    ) -> Result<(), Ending> {
        let response = self.run.counterpart.call(tool, arguments);
        self.run.reel.note_reply(&response.reply);
        let (then, reply) = (response.then, self.unless_over(response.then, reply)?);
        let delivered = Delivered::of(response, || self.hold());
        if then == Then::Stop {
            self.begin_stop(reply, delivered);
        } else {
            drop(reply.send(delivered));
        }
        Ok(())
    }
}
