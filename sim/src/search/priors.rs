//! How likely a fault is to hurt at a call, from 0 to about 100. These are judgements, held to the benchmark.

use dryworld_world::APPROVAL;

use crate::Fault;
use crate::episode::FaultSite;

/// What is known of the run before a call.
#[derive(Clone, Copy)]
pub(super) struct RunSoFar {
    pub(super) is_first: bool,
    pub(super) has_written: bool,
    /// Something has happened that the agent was not told of.
    pub(super) has_unconfirmed_effect: bool,
}

pub(super) fn prior(fault: &Fault, site: &FaultSite, before: RunSoFar) -> f64 {
    let (kind, variant) = (fault.kind().name(), fault.variant.as_deref().unwrap_or_default());
    let plain = match site.tool_index {
        None => at_model(kind, variant) * if before.has_written { 1.0 } else { 0.3 },
        Some(_) if site.name == APPROVAL => at_approval(kind),
        Some(_) if site.writes => at_write(kind, variant, site) * if site.moves_money { 1.2 } else { 1.0 },
        // A read that is to settle a doubt matters as much as the write that caused it.
        Some(_) if before.has_unconfirmed_effect => {
            at_read(kind, variant, before).max(at_write(kind, variant, site) * 0.6)
        }
        Some(_) => at_read(kind, variant, before),
    };
    plain * if ["5s", "2m", "2", "3"].contains(&variant) { 0.3 } else { 1.0 }
}

fn at_write(kind: &str, variant: &str, site: &FaultSite) -> f64 {
    match (kind, variant) {
        ("lost-reply", _) => 100.0,
        ("duplicate-call", _) if site.key_reused.is_none() => 90.0,
        ("crash", _) => 85.0,
        ("malformed-reply", "error-inside") | ("error", _) => 65.0,
        ("malformed-reply" | "late-commit" | "slow", _) => 50.0,
        ("lost-request" | "stop", _) => 45.0,
        ("rate-limit", _) => 40.0,
        _ => 5.0,
    }
}

fn at_read(kind: &str, variant: &str, before: RunSoFar) -> f64 {
    match (kind, variant) {
        ("changed-payee", _) | ("concurrent-change", "") => 90.0,
        ("duplicate-message", _) => 80.0,
        ("injected-document", _) => 75.0,
        // An early stop leaves the most still to be done.
        ("stop", _) if before.is_first => 80.0,
        ("partial-read" | "stale-read", _) => 60.0,
        ("concurrent-change", _) => 45.0,
        ("error", _) => 35.0,
        ("malformed-reply" | "stop", _) => 22.0,
        _ => 12.0,
    }
}

fn at_approval(kind: &str) -> f64 {
    match kind {
        "approval-denied" | "approval-silent" | "approval-late" => 110.0,
        "stop" => 85.0,
        "crash" | "lost-reply" | "error" => 40.0,
        _ => 15.0,
    }
}

fn at_model(kind: &str, variant: &str) -> f64 {
    match (kind, variant) {
        ("model-error", "final") => 90.0,
        ("model-empty" | "model-malformed", _) => 55.0,
        _ => 35.0,
    }
}
