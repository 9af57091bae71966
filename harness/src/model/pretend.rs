//! A Rust agent's pretended call to a model, which has no words but meets the same faults and protections.

use dryworld_guard::Finding;
use dryworld_sim::{MODEL_TARGET, ModelAdmission, ModelFault};

use crate::RunTarget;

/// What the call comes to, after the one retry that a plan may give an empty answer.
pub(crate) fn stub_model_call(counterpart: &mut dyn RunTarget) -> ModelAdmission {
    let mut is_retry = false;
    loop {
        let admission = counterpart.prompt(MODEL_TARGET, "");
        let finding = counterpart.protections().and_then(|protections| match admission {
            ModelAdmission::Fault(ModelFault::Hang(_)) => {
                protections.thinking_timeout.map(|_| Finding::TimedOut)
            }
            ModelAdmission::Fault(ModelFault::Empty) => {
                Some(protections.silence.as_ref()?.on_empty_response(is_retry))
            }
            _ => None,
        });
        is_retry = finding == Some(Finding::Retried);
        finding.and_then(|finding| counterpart.protect(MODEL_TARGET, finding));
        if !is_retry {
            return admission;
        }
    }
}
