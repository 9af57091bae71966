//! The `stop` fault: from the call that it strikes, through its delivery to the agent, until the held replies
//! are sent.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{AgentInstance, RunInput};
use crate::run_handle::CallReply;
use crate::{STOP_WINDOW, refused_at_stop};

/// Before the stop is sent, calls that were sent together with the stopped one get this long to arrive.
const SETTLE_TIME: Duration = Duration::from_millis(20);

/// The longest that the stop window grows for an agent that is starved of CPU time.
const MAX_STOP_WINDOW: Duration = Duration::from_secs(10);

/// A stop in progress. Every reply is held back until it is over, so no task of the agent can start a new
/// call before it could have known of the stop.
pub(super) struct PendingStop {
    /// Each held reply, with the channel on which it will be sent.
    held: Vec<(oneshot::Sender<CallReply>, CallReply)>,
    phase: StopPhase,
    /// The CPU time that the agent's main process had used when the stop was delivered, if that is known.
    cpu_at_delivery: Option<Duration>,
    /// When the stop window ends even for an agent that is starved of CPU time.
    latest_release: Instant,
}

/// The phases of a stop, in order.
enum StopPhase {
    /// The stop will be sent to the agent at this time.
    SendAt(Instant),
    /// It has been sent. The stop window starts only when it has been delivered, however busy the machine is.
    Sending,
    /// The held replies will be sent at this time.
    ReleaseAt(Instant),
}

impl PendingStop {
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        match self.phase {
            StopPhase::SendAt(at) | StopPhase::ReleaseAt(at) => Some(at),
            StopPhase::Sending => None,
        }
    }
}

impl AgentInstance<'_, '_> {
    /// Starts a stop, and holds back the reply to the call that it strikes.
    pub(super) fn begin_stop(&mut self, reply: oneshot::Sender<CallReply>, call_reply: CallReply) {
        self.stop = Some(PendingStop {
            held: vec![(reply, call_reply)],
            phase: StopPhase::SendAt(Instant::now() + SETTLE_TIME),
            cpu_at_delivery: None,
            latest_release: Instant::now() + MAX_STOP_WINDOW,
        });
        self.is_stopped = true;
        self.run.set_terminating(true);
        self.refuse_during_stop();
    }

    /// During a stop, refuses the waiting calls without the episode seeing them, and holds back those replies
    /// too.
    pub(super) fn refuse_during_stop(&mut self) {
        let Some(stop) = &mut self.stop else { return };
        for input in self.run.sequencer.withdraw(RunInput::is_action) {
            if let RunInput::Call { reply, .. } = input {
                stop.held.push((reply, CallReply::plain(refused_at_stop())));
            }
        }
    }

    /// Whether a program is being signalled. Until that is reported, it is not known which process is the agent.
    pub(super) fn is_signalling(&self) -> bool {
        !self.handle.outlives_instance()
            && matches!(self.stop, Some(PendingStop { phase: StopPhase::Sending, .. }))
    }

    /// Starts the stop window.
    pub(super) fn mark_stop_delivered(&mut self) {
        let Some(stop) = &mut self.stop else { return };
        stop.phase = StopPhase::ReleaseAt(Instant::now() + STOP_WINDOW);
        stop.cpu_at_delivery =
            self.handle.process().and_then(|process| process.cpu_use()).map(|cpu| cpu.time);
    }

    /// Whether the agent is waiting for a processor, and has had too little of one since the stop to have seen it.
    fn is_starved(&mut self) -> bool {
        let Some(PendingStop { cpu_at_delivery: Some(before), latest_release, .. }) = self.stop else {
            return false;
        };
        let cpu = self.handle.process().and_then(|process| process.cpu_use());
        Instant::now() < latest_release
            && cpu.is_some_and(|cpu| cpu.is_waiting && cpu.time < before + STOP_WINDOW / 2)
    }

    /// Moves on to the next phase, once [`PendingStop::next_deadline`] has passed.
    pub(super) async fn advance_stop(&mut self) {
        let is_starved = self.is_starved();
        match &mut self.stop {
            Some(PendingStop { phase: StopPhase::ReleaseAt(at), .. }) if is_starved => {
                *at = Instant::now() + STOP_WINDOW
            }
            Some(PendingStop { phase: phase @ StopPhase::SendAt(_), .. }) => {
                *phase = StopPhase::Sending;
                self.handle.stop().await;
            }
            _ => self.release_stop(),
        }
    }

    /// Ends the stop, if there is one, and sends the held replies.
    pub(super) fn release_stop(&mut self) {
        let Some(stop) = self.stop.take() else { return };
        for (sender, reply) in stop.held {
            drop(sender.send(reply));
        }
    }
}
