//! The text of `guard status`.

use dryworld_guard::{GuardStatus, Plan};

use crate::terminal::{counted, sanitize};

/// What the agent of `plan` has used, whether it is stopped, and which of its calls wait for approval.
pub fn guard_status(plan: &Plan, status: &GuardStatus) -> String {
    let state = status
        .stopped_by
        .as_ref()
        .map_or("is not stopped".to_owned(), |person| format!("was stopped by {}", sanitize(person)));
    let meter = status
        .spent
        .zip(status.ceiling)
        .map(|(spent, ceiling)| format!(", spent {spent} of {ceiling}"))
        .unwrap_or_default();
    let mut out = format!(
        "{} {state}. It has taken {}{meter}, and read up to {} data.\n",
        plan.spec().agent,
        counted(status.steps, "step"),
        status.data_class.as_str()
    );
    if status.parked > 0 {
        out += &format!(
            "Blocked and set aside because the agent gave no --identity: {}.\n",
            counted(status.parked, "call")
        );
    }
    if status.pending.is_empty() {
        out += "No request waits for approval.\n";
    }
    for pending in &status.pending {
        let stakes = if pending.high_stakes { "  high stakes" } else { "" };
        let user = pending.user.as_ref().map(|user| format!("  for {}", sanitize(user))).unwrap_or_default();
        out += &format!(
            "\n{}  until {}{stakes}{user}\n  {}\n  {}\n",
            sanitize(&pending.id),
            pending.expires,
            sanitize(&format!("{} {}", pending.tool, pending.args)),
            sanitize(&pending.reason)
        );
    }
    out
}
