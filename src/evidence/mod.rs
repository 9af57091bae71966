//! What a checklist leaves behind: its evidence folder and, for Assay, a pilot record and an entry in the register.

mod folder;
mod inspect;
pub(crate) mod mark;
pub(crate) mod register;
mod subjects;

use crate::exit::Exit;

pub(crate) use folder::{EARLIER, TRAIL, check_version, claim, files, made_at, set_aside, was_edited, write};
pub(crate) use inspect::inspect;
pub(crate) use subjects::Subjects;

/// What evidence or a record comes to today: an exit, a status in a word, and a finding in sentences.
pub(crate) type Standing = (Exit, &'static str, String);

/// `time`, for the name of a file.
fn file_name_stamp(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H-%M-%S%.3f").to_string()
}
