//! The JSON documents that commands print.
//!
//! Their fields are promised to other programs: add to them, but never rename, retype or remove one. Each document is
//! a struct that is listed in [`documents`], from which `tests/suite/promises.rs` derives the promised fields.

mod compare;
mod guard;
mod merge;
mod replay;
mod run;
mod serve;
mod show;
mod values;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde_json::Value;

use crate::export::ExportRow;
use crate::list::Lists;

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

/// The schema of every document that a command prints or exports.
pub fn documents() -> Vec<DocumentSchema> {
    let mut documents = vec![
        DocumentSchema::of::<WithExitCode<CompareDocument<'_>>>("compare"),
        DocumentSchema::of::<ExportRow<'_>>("export"),
        DocumentSchema::of::<GuardStatusDocument<'_>>("guard"),
        DocumentSchema::of::<Lists>("list"),
        DocumentSchema::of::<WithExitCode<MergeDocument<'_>>>("merge"),
        DocumentSchema::of::<WithExitCode<ReplayDocument<'_>>>("replay"),
        DocumentSchema::of::<WithExitCode<RunDocument<'_>>>("run"),
        DocumentSchema::of::<ServeGreeting<'_>>("serve"),
        DocumentSchema::of::<ShowDocument<'_>>("show"),
    ];
    documents.extend(crate::checklists::documents());
    documents
}

/// The JSON Schema of one kind of document.
pub struct DocumentSchema {
    /// The command that prints it, such as `run`. A command may print several kinds.
    pub name: &'static str,
    /// The schema, with every definition inlined.
    pub schema: Schema,
}

impl DocumentSchema {
    /// The schema of a serialized `T`.
    pub fn of<T: JsonSchema>(name: &'static str) -> Self {
        let mut settings = SchemaSettings::draft2020_12().for_serialize();
        settings.inline_subschemas = true;
        Self { name, schema: settings.into_generator().into_root_schema_for::<T>() }
    }
}

/// A document with the command's exit code as one more field.
#[derive(Serialize, JsonSchema)]
pub struct WithExitCode<T> {
    /// The other fields.
    #[serde(flatten)]
    pub document: T,
    /// It replaces any `exit_code` that `document` has.
    pub exit_code: u8,
}

/// `document` as indented JSON, with its keys sorted.
pub fn pretty(document: &impl Serialize) -> String {
    format!("{:#}", with_sorted_keys(document))
}

/// `document` as JSON on one line, with its keys sorted.
pub fn compact(document: &impl Serialize) -> String {
    with_sorted_keys(document).to_string()
}

/// A `Value` keeps its keys sorted, so the output does not depend on the order of a struct's fields.
pub(crate) fn with_sorted_keys(document: &impl Serialize) -> Value {
    serde_json::to_value(document).expect("a report is plain data")
}
