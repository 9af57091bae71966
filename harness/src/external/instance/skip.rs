//! Skips the time in which a preloaded agent is only waiting, and moves the run's clock by it.
//!
//! Time is skipped only if all of these hold, since otherwise a timeout could fire before a reply that is on its way:
//! - dryworld owes the agent nothing but replies that a fault holds back;
//! - the agent's helper says that every thread is in a wait that it knows;
//! - the agent has not connected to anything real in this life, and has no child process;
//! - the kernel says that every thread is asleep.

use std::time::Duration;

use dryworld_units::{Moment, Span};
use tokio::time::{Instant, sleep_until};

use super::AgentInstance;
use crate::Interrupt;
use crate::external::preload::clock::{AgentClock, Answer, Peer, Question, Timer};
use crate::server::Server;

/// How soon to look again at an agent that is at work.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
/// How soon to ask again after an answer that allowed no skip.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);
/// The most that is skipped in one life. A longer sleep means "for ever".
const MAX_SKIPPED: Duration = Duration::from_secs(365 * 86_400);
/// Enough turns of the runtime to take a request from a new connection to the run's queue, or a reply to its socket.
const SETTLING_TURNS: usize = 16;

/// The state of the skipping of one life's waits.
pub(super) struct Skipper {
    clock: AgentClock,
    phase: Phase,
    held: Vec<HeldReply>,
    /// Whether the reply to the latest input is held.
    has_new_hold: bool,
    skipped: Duration,
    /// The second, since 1970, until which the agent has slept. The run is told when the agent next does something, so
    /// that one which is killed for its silence leaves the same trail each time.
    slept_until: u64,
}

enum Phase {
    /// Look at the agent at this time.
    PollAt(Instant),
    AskedForState,
    AskedToSkip(Skip),
}

/// A skip that has been offered to the agent.
struct Skip {
    length: Duration,
    /// The timer that it reaches. `None` if it reaches the end of a hold.
    timer: Option<Timer>,
}

/// A reply that a fault holds back, until the agent's client times out or `until` has come.
struct HeldReply {
    until: Instant,
    release: Interrupt,
}

impl Skipper {
    pub(super) fn new(clock: AgentClock) -> Self {
        let phase = Phase::PollAt(Instant::now());
        Self { clock, phase, held: Vec::new(), has_new_hold: false, skipped: Duration::ZERO, slept_until: 0 }
    }

    /// Makes skipped time count towards the hold that `release` ends.
    pub(super) fn add_hold(&mut self, duration: Duration, release: Interrupt) {
        self.held.push(HeldReply { until: Instant::now() + duration, release });
        self.has_new_hold = true;
    }

    /// A skip to the agent's `timer`, or to the end of a hold if that comes first.
    fn next_skip(&mut self, timer: Option<Timer>) -> Option<Skip> {
        let now = Instant::now();
        self.held.retain(|held| held.until > now);
        let hold = self.held.iter().map(|held| Skip { length: held.until - now, timer: None });
        let timer = timer.map(|timer| Skip { length: timer.time_left(), timer: Some(timer) });
        let first = hold.chain(timer).min_by_key(|skip| skip.length)?;
        (self.skipped + first.length <= MAX_SKIPPED).then_some(first)
    }

    fn record(&mut self, skip: Skip) {
        self.skipped += skip.length;
        if let Some(timer) = skip.timer {
            self.slept_until = self.slept_until.max(timer.second());
        }
        let reached = Instant::now() + skip.length;
        for ended in self.held.extract_if(.., |held| held.until <= reached) {
            ended.release.cancel();
        }
        for held in &mut self.held {
            held.until -= skip.length;
        }
    }

    fn set_time(&self, now: Moment) {
        // These bytes of the file exist already, so writing them needs no space.
        let _ = self.clock.set(now);
    }

    fn ask(&mut self, question: &Question, phase: Phase) {
        self.phase = if self.clock.ask(question).is_ok() { phase } else { poll_after(RETRY_INTERVAL) };
    }
}

fn poll_after(interval: Duration) -> Phase {
    Phase::PollAt(Instant::now() + interval)
}

/// Waits for the helper's answer, or gives `None` when it is time to look at the agent and that `may_poll`. It is cancel
/// safe.
pub(super) async fn next_event(skipper: &mut Option<Skipper>, may_poll: bool) -> Option<Answer> {
    match skipper {
        Some(Skipper { phase: Phase::PollAt(at), .. }) if may_poll => {
            sleep_until(*at).await;
            None
        }
        Some(Skipper { phase: Phase::AskedForState | Phase::AskedToSkip(_), clock, .. }) => {
            Some(clock.next_answer().await)
        }
        _ => std::future::pending().await,
    }
}

impl AgentInstance<'_, '_> {
    /// Handles what [`next_event`] gave.
    pub(super) async fn on_skip_event(&mut self, answer: Option<Answer>, server: &Server) {
        let Some(mut skipper) = self.skipper.take() else { return };
        let phase = std::mem::replace(&mut skipper.phase, poll_after(POLL_INTERVAL));
        match (phase, answer) {
            (_, None) => {
                if self.is_asleep() {
                    skipper.ask(&Question::State, Phase::AskedForState);
                }
            }
            (Phase::AskedForState, Some(Answer::Waiting { timer, peers })) => {
                match skipper.next_skip(timer) {
                    Some(skip) if self.is_alone(&peers) => {
                        if self.has_settled(server).await && !self.becomes_idle_within(skip.length) {
                            let milliseconds = skip.length.as_millis() as u64;
                            skipper.ask(&Question::Skip { milliseconds }, Phase::AskedToSkip(skip));
                        }
                    }
                    _ => skipper.phase = poll_after(RETRY_INTERVAL),
                }
            }
            (Phase::AskedToSkip(skip), Some(Answer::Skipped)) => {
                self.idle_at = self.idle_at.map(|at| at.checked_sub(skip.length).unwrap_or(at));
                let ends_hold = skip.timer.is_none();
                skipper.record(skip);
                if ends_hold && let Some(now) = self.run.target.now() {
                    skipper.set_time(now);
                }
            }
            _ => skipper.phase = poll_after(RETRY_INTERVAL),
        }
        self.skipper = Some(skipper);
    }

    /// Whether the agent has yet to end, and waits for nothing that dryworld is working on.
    pub(super) fn may_skip(&self) -> bool {
        self.background_work.is_none() && !self.waits_for_us()
    }

    fn is_asleep(&mut self) -> bool {
        self.handle.process().is_some_and(|process| process.is_asleep())
    }

    /// Whether nothing but dryworld could wake the agent.
    fn is_alone(&mut self, peers: &[Peer]) -> bool {
        let address = self.info.endpoint.address;
        let is_ours = |peer: &Peer| {
            if self.run.is_isolated() {
                self.agent.isolation.allowed.iter().all(|allowed| allowed.port != Some(peer.port))
            } else {
                peer.host.to_canonical() == address.ip() && peer.port == address.port()
            }
        };
        peers.iter().all(is_ours) && self.handle.process().is_some_and(|process| process.has_only_main())
    }

    /// Lets the server read and write all that it can. True if the agent is then still only waiting.
    async fn has_settled(&mut self, server: &Server) -> bool {
        for _ in 0..SETTLING_TURNS {
            tokio::task::yield_now().await;
        }
        // The threads are read one after another, so one look could miss a thread that wakes another and goes to sleep.
        server.requests.is_empty() && self.may_skip() && self.is_asleep() && self.is_asleep()
    }

    /// If an agent that never exits would count as done before `wait` is over, it does so at once.
    fn becomes_idle_within(&mut self, wait: Duration) -> bool {
        let now = Instant::now();
        let is_idle = self.idle_at.is_some_and(|at| at <= now + wait);
        if is_idle {
            self.idle_at = Some(now);
        }
        is_idle
    }

    /// Moves the run's clock on to where the agent's sleeps have brought it.
    pub(super) fn record_sleep(&mut self) {
        let (Some(skipper), Some(now)) = (&self.skipper, self.run.target.now()) else { return };
        let seconds = skipper.slept_until.saturating_sub(now.timestamp().as_second().unsigned_abs());
        if seconds > 0 {
            self.run.target.sleep(Span::seconds(seconds.min(MAX_SKIPPED.as_secs())));
        }
    }

    /// Lets the agent read the run's time. The server has not run since the episode did, so no reply has gone out yet.
    ///
    /// The time that a held reply takes is left out until the next call, since the agent is about to wait through it.
    pub(super) fn publish_time(&mut self) {
        let (Some(skipper), Some(now)) = (&mut self.skipper, self.run.target.now()) else { return };
        if !std::mem::take(&mut skipper.has_new_hold) {
            skipper.set_time(now);
        }
    }
}
