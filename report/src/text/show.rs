//! The text that `show` prints.

use dryworld_runner::store::StoredRun;

use super::{network, stderr_tail};
use crate::Timeline;
use crate::terminal::sanitize;

/// Every row of a stored run, then its violations or the reason why it was not judged, and its head.
pub fn stored_run(StoredRun { listing, trail, findings, repro }: &StoredRun) -> String {
    let heading = format!(
        "{}  {}  seed {}  {}  {}",
        listing.id, listing.scenario, listing.seed, listing.verdict, listing.agent
    );
    let mut out = format!(
        "{}\n\n{}\n",
        sanitize(heading.trim_end()),
        Timeline::new(trail).all_rows(&findings.violations)
    );
    for (invariant, violation) in &findings.violations {
        let line = format!("{invariant}: {} {}", violation.summary, violation.cure);
        out += &format!("{}\n", sanitize(line.trim_end()));
    }
    if let Some(reason) = &findings.not_judged_reason {
        out += &format!("Not judged: {}\n", sanitize(reason));
    }
    out += &network::advice(repro.recording.refused());
    out += &stderr_tail(&findings.stderr);
    out + &format!("Head: {}\n", listing.head)
}
