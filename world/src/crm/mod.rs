//! A CRM: contacts, deals and notes, each with an owner, free fields and a version.

mod tools;

use std::collections::BTreeMap;

use dryworld_input::{FieldError, is_default, unknown_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{self, Keyed, Table};
use crate::{ConcurrentChange, LostContent, ObservedVersion, RecordId, SimTime, ValueError};

pub(crate) use tools::tools;

type Fields = BTreeMap<String, String>;

const OWNER: &str = "owner";
const DESCRIPTION: &str = "description";
pub(crate) const MAX_FIELD_NAME_CHARS: usize = 64;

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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct EntrySpec {
    id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    owner: String,
    #[serde(default, skip_serializing_if = "is_default")]
    fields: Fields,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoteSpec {
    about: String,
    text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    owner: String,
}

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

#[derive(Clone)]
pub(crate) struct CrmRecord {
    pub(crate) id: String,
    kind: Kind,
    version: u64,
    /// The owner is kept among the fields, since it is searched and changed as they are.
    pub(crate) fields: Fields,
    /// The fields whose value somebody else set during the run: at which version, and when.
    changed_by_others: BTreeMap<String, (u64, SimTime)>,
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

    fn lost_content(&self, (version, time): (u64, SimTime)) -> LostContent {
        LostContent {
            first_shown_in: ObservedVersion { record: RecordId::Crm(self.id.clone()), version },
            changed_at: Some(time),
        }
    }
}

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
            for (index, entry) in entries.iter().enumerate() {
                let mistake = |message| FieldError::new(format!("{path}.{index}"), message);
                check_field_names(&entry.fields).map_err(|error| mistake(error.to_string()))?;
                if !ids.insert(entry.id.as_str()) || entry.id.starts_with('/') {
                    return Err(mistake(format!(
                        "`{}` is used twice, or looks like a path. Choose another id.",
                        entry.id
                    )));
                }
                records.push(CrmRecord::new(entry.id.clone(), kind, &entry.owner, entry.fields.clone()));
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
        self.records.edit_retroactively(id, |entry| {
            let description = entry.fields.entry(DESCRIPTION.to_owned()).or_default();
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
        let Some(mut entry) = self.records.get(id).cloned() else { return false };
        let ConcurrentChange::Edit(fields) = change else {
            self.records.remove(id);
            return true;
        };
        entry.version += 1;
        for (field, avoid) in if fields.is_empty() { &[(DESCRIPTION, "")] } else { fields } {
            let choices = match *field {
                OWNER => ["sam", "robin", "noor"],
                DESCRIPTION => {
                    ["Called today; keep this record.", "Renewal is being discussed.", "Under review."]
                }
                _ => ["on hold", "under review", "disputed"],
            };
            let value = entry.fields.entry((*field).to_owned()).or_default();
            let choice = choices.into_iter().find(|choice| choice != avoid && choice != value);
            *value = choice.unwrap_or_default().to_owned();
            entry.changed_by_others.insert((*field).to_owned(), (entry.version, now));
        }
        self.records.put(entry);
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
