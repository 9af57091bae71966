//! The list of all JSON documents, with their schemas. `tests/suite/promises.rs` derives the promised fields from it.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use crate::checklists::{
    AirDocument, AssayDocument, EvidenceDocument, MarksDocument, SandboxDocument, TrailDocument,
};
use crate::export::ExportRow;
use crate::json::{
    CompareDocument, GuardStatusDocument, MergeDocument, ReplayDocument, RunDocument, ServeGreeting,
    ShowDocument, WithExitCode,
};
use crate::list::Lists;

/// The schema of every document that a command prints or exports.
pub fn documents() -> Vec<DocumentSchema> {
    vec![
        DocumentSchema::of::<WithExitCode<CompareDocument<'_>>>("compare"),
        DocumentSchema::of::<ExportRow<'_>>("export"),
        DocumentSchema::of::<GuardStatusDocument<'_>>("guard"),
        DocumentSchema::of::<Lists>("list"),
        DocumentSchema::of::<WithExitCode<MergeDocument<'_>>>("merge"),
        DocumentSchema::of::<WithExitCode<ReplayDocument<'_>>>("replay"),
        DocumentSchema::of::<WithExitCode<RunDocument<'_>>>("run"),
        DocumentSchema::of::<ServeGreeting<'_>>("serve"),
        DocumentSchema::of::<ShowDocument>("show"),
        DocumentSchema::of::<WithExitCode<SandboxDocument<'_>>>("sandbox"),
        DocumentSchema::of::<WithExitCode<AssayDocument<'_>>>("assay"),
        DocumentSchema::of::<WithExitCode<AirDocument<'_>>>("air"),
        DocumentSchema::of::<MarksDocument<'_>>("marks"),
        DocumentSchema::of::<TrailDocument>("verify"),
        DocumentSchema::of::<EvidenceDocument>("verify"),
    ]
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
    fn of<T: JsonSchema>(name: &'static str) -> Self {
        let mut settings = SchemaSettings::draft2020_12().for_serialize();
        settings.inline_subschemas = true;
        Self { name, schema: settings.into_generator().into_root_schema_for::<T>() }
    }
}
