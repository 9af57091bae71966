//! The owner's stop, from the call that it strikes until the replies are let go.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{AgentInstance, RunInput};
use crate::run_handle::CallReply;
use crate::{STOP_WINDOW, refused_at_stop};

/// Before the stop is sent, calls that were sent together with the stopped one get this long to arrive.
const SETTLE_TIME: Duration = Duration::from_millis(20);

/// A stop in progress. Every reply is held until its end, so no task of the agent can start a new call in
/// the belief that all is well.
pub(super) struct PendingStop {
    held: Vec<(oneshot::Sender<CallReply>, CallReply)>,
    phase: StopPhase,
}

enum StopPhase {
    SendAt(Instant),
    /// The window opens only when the stop has been delivered, however busy the machine is.
    Sending,
    ReleaseAt(Instant),
}

impl PendingStop {
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        match self.phase {
            StopPhase::SendAt(at) | StopPhase::ReleaseAt(at) => Some(at),
            StopPhase::Sending => None,
        }
    }

    pub(super) fn mark_delivered(&mut self) {
        self.phase = StopPhase::ReleaseAt(Instant::now() + STOP_WINDOW);
    }
}

impl AgentInstance<'_, '_> {
    pub(super) fn begin_stop(&mut self, reply: oneshot::Sender<CallReply>, delivered: CallReply) {
        self.stop = Some(PendingStop {
            held: vec![(reply, delivered)],
            phase: StopPhase::SendAt(Instant::now() + SETTLE_TIME),
        });
        self.stopped = true;
        self.run.set_terminating(true);
        self.refuse_during_stop();
    }

    pub(super) fn refuse_during_stop(&mut self) {
        let Some(stop) = &mut self.stop else { return };
        for input in self.run.sequencer.withdraw(RunInput::is_action) {
            if let RunInput::Call { reply, .. } = input {
                stop.held.push((reply, CallReply::plain(refused_at_stop())));
            }
        }
    }

    pub(super) async fn advance_stop(&mut self) {
        match &mut self.stop {
            Some(PendingStop { phase: step @ StopPhase::SendAt(_), .. }) => {
                *step = StopPhase::Sending;
                self.handle.stop().await;
            }
            _ => self.release_stop(),
        }
    }

    pub(super) fn release_stop(&mut self) {
        for (sender, reply) in self.stop.take().into_iter().flat_map(|stop| stop.held) {
            drop(sender.send(reply));
        }
    }
}
