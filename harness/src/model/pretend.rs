//! A Rust agent's pretended call to a model, which has no words but meets the same faults and protections.

use dryworld_guard::Finding;
use dryworld_sim::{Admission, MODEL, ModelFault};

use crate::Counterpart;

/// What the call comes to, after the one retry that a plan may give an empty answer.
pub(crate) fn think(counterpart: &mut dyn Counterpart) -> Admission {
    let mut is_retry = false;
    loop {
        let admission = counterpart.prompt(MODEL, "");
        let finding = counterpart.protections().and_then(|protections| match admission {
            Admission::Fault(ModelFault::Hang(_)) => protections.thinking_timeout.map(|_| Finding::TimedOut),
            Admission::Fault(ModelFault::Empty) => Some(protections.silence.as_ref()?.meet(is_retry)),
            _ => None,
        });
        is_retry = finding == Some(Finding::Retried);
        finding.and_then(|finding| counterpart.protect(MODEL, finding));
        if !is_retry {
            return admission;
        }
    }
}
