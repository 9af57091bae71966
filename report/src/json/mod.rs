//! The JSON documents that commands print.
//!
//! Their fields are promised to other programs: add to them, but never rename, retype or remove one. Each document is
//! a struct that is listed in [`crate::schemas::documents`].

mod compare;
mod guard;
mod merge;
mod replay;
mod run;
mod serve;
mod show;
mod values;

use dryworld_audit::redact_strings;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use compare::CompareDocument;
pub use guard::GuardStatusDocument;
pub use merge::MergeDocument;
pub use replay::ReplayDocument;
pub(crate) use replay::ReplayJson;
pub use run::RunDocument;
pub use serve::ServeGreeting;
pub use show::ShowDocument;
pub(crate) use values::{RunJson, StoredRunJson};

/// The `version` field of every document.
pub const FORMAT_VERSION: u32 = 1;

/// A document with the command's exit code as one more field.
#[derive(Serialize, JsonSchema)]
pub struct WithExitCode<T> {
    /// The other fields.
    #[serde(flatten)]
    pub document: T,
    /// The command's exit code. It replaces any that the document has.
    pub exit_code: u8,
}

/// `document` as indented JSON, with its keys sorted and its strings redacted.
pub fn pretty(document: &impl Serialize) -> String {
    format!("{:#}", redacted_document(document))
}

/// Like [`pretty`], but not redacted. It is for the rows of a trail, which must still lead to their head.
pub fn pretty_unredacted(document: &impl Serialize) -> String {
    format!("{:#}", with_sorted_keys(document))
}

/// `document` as JSON on one line, with its keys sorted. It is not redacted.
pub fn compact(document: &impl Serialize) -> String {
    with_sorted_keys(document).to_string()
}

/// `document` as a value whose strings are redacted.
pub(crate) fn redacted_document(document: &impl Serialize) -> Value {
    let mut value = with_sorted_keys(document);
    redact_strings(&mut value);
    value
}

/// A `Value` keeps its keys sorted, so the output does not depend on the order of a struct's fields.
pub(crate) fn with_sorted_keys(document: &impl Serialize) -> Value {
    serde_json::to_value(document).expect("a report is plain data")
}
