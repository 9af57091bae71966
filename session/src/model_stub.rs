//! A Rust agent's stub call to a model. It has no prompt and no answer, but meets the same faults and
//! protections as a real one.

use dryworld_guard::Finding;
use dryworld_sim::{MODEL_TARGET, ModelAdmission, ModelFault};

use crate::RunTarget;

/// Makes the call, and returns its outcome after the one retry that a plan may give an empty answer.
pub(crate) fn stub_model_call(target: &mut dyn RunTarget) -> ModelAdmission {
    let mut is_retry = false;
    loop {
        let admission = target.prompt(MODEL_TARGET, &[], "");
        let finding = target.protections().and_then(|protections| match admission {
            ModelAdmission::Fault(ModelFault::Hang(_)) => {
                protections.thinking_timeout.map(|_| Finding::TimedOut)
            }
            ModelAdmission::Fault(ModelFault::Empty) => {
                Some(protections.silence.as_ref()?.on_empty_response(is_retry))
            }
            _ => None,
        });
        is_retry = finding == Some(Finding::Retried);
        if let Some(finding) = finding {
            target.protect(MODEL_TARGET, finding);
        }
        if !is_retry {
            return admission;
        }
    }
}
