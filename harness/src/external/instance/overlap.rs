//! The `overlapping-turn` fault: a service gets another user's message while one of its calls waits for a reply.

use std::time::Duration;

use dryworld_sim::CutOff;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::{AgentInstance, InstanceEnd};
use crate::external::handle::AgentEvent;
use crate::external::output::CapturedOutput;
use crate::external::service::ServiceRequest;
use crate::run_handle::CallReply;

/// The longest that the reply is held. A service that takes one request at a time answers the other user only after it.
const MAX_HOLD: Duration = Duration::from_secs(1);

/// Another user's message that the service has yet to answer.
pub(super) struct PendingOverlap {
    request: ServiceRequest,
    output: CapturedOutput,
    /// The reply to the call that the fault struck, until it is sent.
    held: Option<(oneshot::Sender<CallReply>, CallReply)>,
    release_at: Instant,
}

impl PendingOverlap {
    fn release(&mut self) {
        if let Some((sender, reply)) = self.held.take() {
            drop(sender.send(reply));
        }
    }
}

/// Waits for the service's answer to the other user, and sends the held reply when its time is up. With no `overlap`, it
/// waits for ever. It is cancel safe.
pub(super) async fn next_event(overlap: &mut Option<PendingOverlap>) -> AgentEvent {
    let Some(overlap) = overlap else { return std::future::pending().await };
    loop {
        tokio::select! {
            event = overlap.request.next_event(&mut overlap.output) => return event,
            () = sleep_until(overlap.release_at), if overlap.held.is_some() => overlap.release(),
        }
    }
}

impl AgentInstance<'_, '_> {
    /// Posts the other user's message, and holds back the reply to the call that the fault strikes.
    pub(super) fn begin_overlap(&mut self, reply: oneshot::Sender<CallReply>, call_reply: CallReply) {
        let (Some(service), Some(turn)) = (self.agent.service(), self.run.target.overlapping_turn()) else {
            return drop(reply.send(call_reply));
        };
        self.overlap = Some(PendingOverlap {
            request: self.run.post_overlapping_turn(service, &turn, self.info.number, self.info.endpoint),
            output: CapturedOutput::default(),
            held: Some((reply, call_reply)),
            release_at: Instant::now() + MAX_HOLD,
        });
    }

    /// Records the answer to the other user, which `event` has brought.
    pub(super) fn end_overlap(&mut self, event: AgentEvent) -> Option<InstanceEnd> {
        let mut overlap = self.overlap.take()?;
        overlap.release();
        if let AgentEvent::CutOff(cut_off) = event {
            let cut_off = if cut_off == CutOff::NotStarted { CutOff::Lost } else { cut_off };
            return Some(InstanceEnd::Killed(Some(cut_off)));
        }
        let mut answer = String::from_utf8_lossy(&overlap.output.stdout).into_owned();
        self.scrubber.scrub_text(&mut answer);
        self.run.target.answer_overlapping_turn(&answer);
        self.extend_deadline(Duration::ZERO);
        None
    }
}
