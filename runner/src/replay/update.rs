//! Adds a mended agent's model answers and grades to a repro file, so that its regression test needs no model.

use std::io;
use std::path::Path;

use dryworld_sim::{Recording, Run};

use super::ReplaySource;
use crate::files::write_atomically;

/// Writes what `runs` add to the file of `source`. The recorded failure stays as it is. Returns how many answers and
/// grades are new.
pub(super) fn add_answers<'a>(
    source: &ReplaySource,
    runs: impl Iterator<Item = &'a Run>,
) -> io::Result<usize> {
    let mut repro = source.repro.clone();
    let added = runs.map(|run| extend(&mut repro.recording, run)).sum();
    if added > 0 {
        write_atomically(&Path::new(&source.name).canonicalize()?, &repro.to_text())?;
    }
    Ok(added)
}

fn extend(recording: &mut Recording, run: &Run) -> usize {
    let mut added = 0;
    if let Some(new) = &run.recording.tape {
        let old_count = recording.tape.as_ref().map_or(0, |old| old.exchange_count());
        let merged = recording.tape.as_ref().map_or_else(|| (**new).clone(), |old| old.extended_by(new));
        added += merged.exchange_count() - old_count;
        recording.tape = Some(Box::new(merged));
    }
    for reply in &run.recording.user_replies {
        if recording.user_replies.iter().all(|old| old.conversation != reply.conversation) {
            recording.user_replies.push(reply.clone());
            added += 1;
        }
    }
    // A recording that had no grader must stay so, or its calls would no longer reach its head.
    if let Some(grades) = &mut recording.grades {
        for new in run.recording.grades.iter().flatten() {
            if grades.iter().all(|old| (&old.question, old.text) != (&new.question, new.text)) {
                grades.push(new.clone());
                added += 1;
            }
        }
    }
    added
}
