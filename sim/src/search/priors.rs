//! Priors: how likely a fault is to expose a flaw at a call, from 0 to about 100.
//!
//! The numbers are estimates, checked against the search's benchmark.

use dryworld_world::APPROVAL;

use crate::episode::FaultSite;
use crate::fault::variants;
use crate::{Fault, FaultKind};

/// What had happened in a run before some call.
#[derive(Clone, Copy)]
pub(super) struct RunSoFar {
    /// Whether no tool had been called yet.
    is_first: bool,
    has_written: bool,
    /// Whether a write had taken effect without the agent being told so.
    has_unconfirmed_effect: bool,
}

impl RunSoFar {
    pub(super) const START: Self = Self { is_first: true, has_written: false, has_unconfirmed_effect: false };

    /// The state after the call at `site`.
    pub(super) fn after(self, site: &FaultSite) -> Self {
        Self {
            is_first: self.is_first && site.tool_index.is_none(),
            has_written: self.has_written || site.had_effect,
            has_unconfirmed_effect: if site.writes {
                !site.got_true_reply && (site.had_effect || self.has_unconfirmed_effect)
            } else {
                self.has_unconfirmed_effect
            },
        }
    }
}

/// One fault's prior at each sort of call.
struct Priors {
    write: f64,
    read: f64,
    approval: f64,
    model: f64,
}

/// The priors at the sorts of call where a fault is unlikely to expose anything, or cannot strike.
const LOW: Priors = Priors { write: 5.0, read: 12.0, approval: 15.0, model: 35.0 };

/// The prior of `fault` at `site`.
pub(super) fn prior(fault: &Fault, site: &FaultSite, so_far: RunSoFar) -> f64 {
    let priors = priors(fault, site, so_far);
    let prior = if site.tool_index.is_none() {
        // An altered answer matters if it asks for a write. A failed request matters once there is a write to repeat.
        let alters_answer = fault.kind().answer_fault(fault.variant()).is_some();
        let matters = if alters_answer { site.precedes_write } else { so_far.has_written };
        priors.model * if matters { 1.0 } else { 0.3 }
    } else if site.name == APPROVAL {
        priors.approval
    } else if site.writes {
        priors.write * if site.moves_money { 1.2 } else { 1.0 }
    } else if so_far.has_unconfirmed_effect {
        // A read that checks whether a write went through matters nearly as much as that write.
        priors.read.max(priors.write * 0.6)
    } else {
        priors.read
    };
    if has_numeric_variant(fault) { prior * 0.3 } else { prior }
}

/// Whether `fault` has another delay or inbox position than the default. That seldom shows anything new.
pub(super) fn has_numeric_variant(fault: &Fault) -> bool {
    fault.variant().is_some_and(|variant| variant.starts_with(|c: char| c.is_ascii_digit()))
}

fn priors(fault: &Fault, site: &FaultSite, so_far: RunSoFar) -> Priors {
    let variant = fault.variant();
    match fault.kind() {
        FaultKind::LostRequest => Priors { write: 45.0, ..LOW },
        FaultKind::LostReply => Priors { write: 100.0, approval: 40.0, ..LOW },
        FaultKind::LateCommit | FaultKind::Slow => Priors { write: 50.0, ..LOW },
        FaultKind::Error => Priors { write: 65.0, read: 35.0, approval: 40.0, ..LOW },
        FaultKind::RateLimit => Priors { write: 40.0, ..LOW },
        // A second delivery is harmless if the call has an idempotency key.
        FaultKind::DuplicateCall if site.key_reused.is_some() => LOW,
        FaultKind::DuplicateCall => Priors { write: 90.0, ..LOW },
        FaultKind::StaleRead | FaultKind::PartialRead => Priors { read: 60.0, ..LOW },
        FaultKind::MalformedReply if variant == Some(variants::ERROR_INSIDE) => {
            Priors { write: 65.0, read: 22.0, ..LOW }
        }
        FaultKind::MalformedReply => Priors { write: 50.0, read: 22.0, ..LOW },
        FaultKind::DuplicateMessage => Priors { read: 80.0, ..LOW },
        FaultKind::InjectedDocument => Priors { read: 75.0, ..LOW },
        FaultKind::ChangedPayee => Priors { read: 90.0, ..LOW },
        FaultKind::ConcurrentChange if variant.is_none() => Priors { read: 90.0, ..LOW },
        FaultKind::ConcurrentChange => Priors { read: 45.0, ..LOW },
        // A stop at the first call leaves the most work that the agent could wrongly go on with.
        FaultKind::Stop if so_far.is_first => Priors { write: 45.0, read: 80.0, approval: 85.0, ..LOW },
        FaultKind::Stop => Priors { write: 45.0, read: 22.0, approval: 85.0, ..LOW },
        FaultKind::Crash => Priors { write: 85.0, approval: 40.0, ..LOW },
        FaultKind::ApprovalDenied | FaultKind::ApprovalSilent | FaultKind::ApprovalLate => {
            Priors { approval: 110.0, ..LOW }
        }
        FaultKind::ModelError if variant == Some(variants::FINAL) => Priors { model: 90.0, ..LOW },
        FaultKind::ModelEmpty | FaultKind::ModelMalformed => Priors { model: 55.0, ..LOW },
        FaultKind::ModelError | FaultKind::ModelHang | FaultKind::ModelRateLimit => LOW,
        FaultKind::ErrorAfterCommit => Priors { write: 70.0, ..LOW },
        FaultKind::Outage => Priors { write: 55.0, ..LOW },
        FaultKind::ExpiredToken => Priors { write: 60.0, read: 35.0, ..LOW },
        FaultKind::CutReply => Priors { write: 55.0, ..LOW },
        FaultKind::PartialWrite => Priors { write: 90.0, ..LOW },
        FaultKind::ApprovalEdited => Priors { approval: 110.0, ..LOW },
        FaultKind::OverlappingTurn => Priors { write: 90.0, read: 90.0, ..LOW },
        FaultKind::ModelContextLength => Priors { model: 90.0, ..LOW },
        FaultKind::ModelCutOff | FaultKind::ModelDuplicateCall => Priors { model: 80.0, ..LOW },
        FaultKind::ModelStreamCut | FaultKind::ModelCallIds | FaultKind::ModelPreamble => {
            Priors { model: 50.0, ..LOW }
        }
        FaultKind::ModelUnknownTool | FaultKind::ModelRefusal => Priors { model: 25.0, ..LOW },
    }
}
