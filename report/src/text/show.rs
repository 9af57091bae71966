//! The text that `show` prints.

use dryworld_runner::store::StoredRun;
use dryworld_timeline::MAX_MESSAGE_CHARS;

use super::{conversation, network, stderr_tail};
use crate::Timeline;
use crate::conversation::{Conversation, is_short_message};
use crate::terminal::sanitize;

/// Every row of a stored run, then its violations or the reason why it was not judged, and its head. If
/// `with_conversation`, what was said is beneath the rows, and the agent's standard error follows.
pub fn stored_run(run: &StoredRun, with_conversation: bool) -> String {
    let StoredRun { listing, trail, findings, repro } = run;
    let timeline = Timeline::new(trail);
    let conversation = with_conversation.then(|| {
        Conversation::of_stored_run(run, timeline.rows(), |row| !is_short_message(row, MAX_MESSAGE_CHARS))
    });
    let entries = conversation.as_ref().map_or(&[][..], |conversation| &conversation.entries);
    let rows = timeline.all_rows_with(&findings.violations, |row| {
        let position = entries.binary_search_by_key(&row.seq, |entry| entry.row);
        position.map(|position| conversation::entry(&entries[position])).unwrap_or_default()
    });
    let heading = format!(
        "{}  {}  seed {}  {}  {}",
        listing.id, listing.scenario, listing.seed, listing.verdict, listing.agent
    );
    let mut out = format!("{}\n\n{rows}\n", sanitize(heading.trim_end()));
    for (invariant, violation) in &findings.violations {
        let line = format!("{invariant}: {} {}", violation.summary, violation.cure);
        out += &format!("{}\n", sanitize(line.trim_end()));
    }
    if let Some(reason) = &findings.not_judged_reason {
        out += &format!("Not judged: {}\n", sanitize(reason));
    }
    out += &network::advice(repro.recording.refused());
    if let Some(conversation) = &conversation {
        for note in &conversation.notes {
            out += &format!("{note}\n");
        }
        out += &stderr_tail(&conversation.stderr);
    }
    out + &format!("Head: {}\n", listing.head)
}
