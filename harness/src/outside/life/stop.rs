//! The owner's stop, from the call that it strikes until the replies are let go.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::{Input, Life};
use crate::line::Delivered;
use crate::{STOP_WINDOW, refused_at_stop};

/// Before the stop is sent, calls that were sent together with the stopped one get this long to arrive.
const SETTLING: Duration = Duration::from_millis(20);

/// A stop in progress. Every reply is held until its end, so no task of the agent can start a new call in
/// the belief that all is well.
pub(super) struct Stop {
    held: Vec<(oneshot::Sender<Delivered>, Delivered)>,
    step: Step,
}

enum Step {
    SendAt(Instant),
    /// The window opens only when the stop has been delivered, however busy the machine is.
    Sending,
    ReleaseAt(Instant),
}

impl Stop {
    pub(super) fn next_step(&self) -> Option<Instant> {
        match self.step {
            Step::SendAt(at) | Step::ReleaseAt(at) => Some(at),
            Step::Sending => None,
        }
    }

    pub(super) fn delivered(&mut self) {
        self.step = Step::ReleaseAt(Instant::now() + STOP_WINDOW);
    }
}

impl Life<'_, '_> {
    pub(super) fn begin_stop(&mut self, reply: oneshot::Sender<Delivered>, delivered: Delivered) {
        self.stop =
            Some(Stop { held: vec![(reply, delivered)], step: Step::SendAt(Instant::now() + SETTLING) });
        self.stopped = true;
        self.run.set_being_ended(true);
        self.refuse_during_stop();
    }

    pub(super) fn refuse_during_stop(&mut self) {
        let Some(stop) = &mut self.stop else { return };
        for input in self.run.turnstile.withdraw(Input::is_action) {
            if let Input::Call { reply, .. } = input {
                stop.held.push((reply, Delivered::plain(refused_at_stop())));
            }
        }
    }

    pub(super) async fn advance_stop(&mut self) {
        match &mut self.stop {
            Some(Stop { step: step @ Step::SendAt(_), .. }) => {
                *step = Step::Sending;
                self.body.stop().await;
            }
            _ => self.release(),
        }
    }

    pub(super) fn release(&mut self) {
        for (sender, reply) in self.stop.take().into_iter().flat_map(|stop| stop.held) {
            drop(sender.send(reply));
        }
    }
}
