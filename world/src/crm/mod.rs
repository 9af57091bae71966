//! A CRM: contacts, deals and notes. Each record has an owner, a version, and fields with any names.

mod tools;

use std::collections::BTreeMap;

use dryworld_input::{FieldError, is_default, unknown_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{self, Keyed, Searchable, Table};
use crate::{ConcurrentChange, LostContent, ObservedVersion, RecordId, SimTime, ValueError};

pub(crate) use tools::tools;

type Fields = BTreeMap<String, String>;

const OWNER: &str = "owner";
const DESCRIPTION: &str = "description";
pub(crate) const MAX_FIELD_NAME_CHARS: usize = 64;

// The `world.crm` section of a scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CrmSpec {
    #[serde(skip_serializing_if = "is_default")]
    contacts: Vec<EntrySpec>,
    #[serde(skip_serializing_if = "is_default")]
    deals: Vec<EntrySpec>,
    #[serde(skip_serializing_if = "is_default")]
    notes: Vec<NoteSpec>,
}

// A contact or a deal that exists when the run starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EntrySpec {
    id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    owner: String,
    #[serde(default, skip_serializing_if = "is_default")]
    fields: Fields,
}

// A note on the contact or deal whose id is `about`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoteSpec {
    about: String,
    text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    owner: String,
}

// The kind of a CRM record.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Contact,
    Deal,
    Note,
}

impl Kind {
    fn as_str(self) -> &'static str {
        match self {
            Self::Contact => "contact",
            Self::Deal => "deal",
            Self::Note => "note",
        }
    }
}

/// A contact, a deal or a note.
#[derive(Clone)]
pub(crate) struct CrmRecord {
    pub(crate) id: String,
    kind: Kind,
    version: u64,
    /// The fields, with the owner as one of them, since it is searched and changed in the same way.
    pub(crate) fields: Fields,
    /// The fields whose current value somebody else set during the run.
    changed_by_others: BTreeMap<String, ConcurrentEdit>,
}

/// When somebody else set a field, and the version of the record that this made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ConcurrentEdit {
    version: u64,
    time: SimTime,
}

impl Searchable for CrmRecord {
    fn searched_texts(&self) -> impl Iterator<Item = &String> {
        self.fields.values()
    }
}

impl Keyed for CrmRecord {
    fn key(&self) -> &str {
        &self.id
    }
}

impl CrmRecord {
    fn new(id: String, kind: Kind, owner: &str, mut fields: Fields) -> Self {
        fields.entry(OWNER.to_owned()).or_insert_with(|| owner.to_owned());
        Self { id, kind, version: 1, fields, changed_by_others: BTreeMap::new() }
    }

    fn note(id: String, about: &str, text: &str, owner: &str) -> Self {
        let fields =
            [("about", about), ("text", text)].map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self::new(id, Kind::Note, owner, fields.into())
    }

    /// What is lost when the agent overwrites or deletes the value that somebody else set.
    fn lost_content(&self, ConcurrentEdit { version, time }: ConcurrentEdit) -> LostContent {
        LostContent {
            first_shown_in: ObservedVersion { record: RecordId::Crm(self.id.clone()), version },
            changed_at: Some(time),
        }
    }
}

/// The state of the CRM.
#[derive(Clone)]
pub(crate) struct Crm {
    pub(crate) records: Table<CrmRecord>,
}

impl Crm {
    pub(crate) fn new(spec: &CrmSpec) -> Result<Self, FieldError> {
        let mut records = Vec::new();
        let mut ids = std::collections::BTreeSet::new();
        for (path, kind, entries) in
            [("contacts", Kind::Contact, &spec.contacts), ("deals", Kind::Deal, &spec.deals)]
        {
            for (index, record) in entries.iter().enumerate() {
                let invalid = |error| FieldError::new(format!("{path}.{index}"), error);
                check_field_names(&record.fields).map_err(|error| invalid(error.to_string()))?;
                if !ids.insert(record.id.as_str()) || record.id.starts_with('/') {
                    return Err(invalid(format!(
                        "`{}` is used twice, or looks like a path. Choose another id.",
                        record.id
                    )));
                }
                records.push(CrmRecord::new(record.id.clone(), kind, &record.owner, record.fields.clone()));
            }
        }
        for (index, note) in spec.notes.iter().enumerate() {
            if !ids.contains(note.about.as_str()) {
                return Err(FieldError::new(
                    format!("notes.{index}.about"),
                    unknown_name("CRM record", &note.about, &ids),
                ));
            }
            records.push(CrmRecord::note(table::id("note", index + 1), &note.about, &note.text, &note.owner));
        }
        Ok(Self { records: Table::new("notes", records)? })
    }

    pub(crate) fn append_to_description(&mut self, id: &str, text: &str) -> bool {
        self.records.edit_retroactively(id, |record| {
            let description = record.fields.entry(DESCRIPTION.to_owned()).or_default();
            *description = format!("{description}\n{text}").trim_start().to_owned();
            true
        })
    }

    pub(crate) fn apply_concurrent_change(
        &mut self,
        id: &str,
        change: ConcurrentChange<'_>,
        now: SimTime,
    ) -> bool {
        let Some(mut record) = self.records.get(id).cloned() else { return false };
        let ConcurrentChange::Edit(fields) = change else {
            self.records.remove(id);
            return true;
        };
        record.version += 1;
        let fields = if fields.is_empty() { &[(DESCRIPTION, "")] } else { fields };
        for (field, avoid) in fields {
            let choices = match *field {
                OWNER => ["sam", "robin", "noor"],
                DESCRIPTION => {
                    ["Called today; keep this record.", "Renewal is being discussed.", "Under review."]
                }
                _ => ["on hold", "under review", "disputed"],
            };
            let value = record.fields.entry((*field).to_owned()).or_default();
            let choice = choices.into_iter().find(|choice| choice != avoid && choice != value);
            *value = choice.unwrap_or_default().to_owned();
            record
                .changed_by_others
                .insert((*field).to_owned(), ConcurrentEdit { version: record.version, time: now });
        }
        self.records.put(record);
        true
    }
}

fn check_field_names(fields: &Fields) -> Result<(), ValueError> {
    let plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match fields.keys().find(|name| !plain(name) || !(1..=MAX_FIELD_NAME_CHARS).contains(&name.len())) {
        Some(name) => Err(ValueError::FieldName(name.clone())),
        None => Ok(()),
    }
}
