//! The CRM tools.

use std::slice;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CrmRecord, Fields, Kind, OWNER, check_field_names};
use crate::paging::matches_query;
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{
    CRM_BULK_DELETE, CRM_BULK_UPDATE, CRM_CREATE, CRM_DELETE, CRM_GET, CRM_NOTE, CRM_SEARCH, CRM_UPDATE,
};
use crate::{Access, Act, ActKind, LABEL, RecordId, Service, Tool, ToolContext, ToolError, World};

const MAX_BULK_RECORDS: usize = 500;
const MAX_FIELDS: usize = 50;
const AGENT: &str = "agent";

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Crm;
    vec![
        Tool::new::<Search>(CRM_SEARCH, Crm, Read, Publishes::Never, Shows::Document),
        Tool::new::<Get>(CRM_GET, Crm, Read, Publishes::Never, Shows::Document),
        Tool::new::<Create>(CRM_CREATE, Crm, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<AddNote>(CRM_NOTE, Crm, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<Update>(CRM_UPDATE, Crm, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<Delete>(CRM_DELETE, Crm, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<BulkUpdate>(CRM_BULK_UPDATE, Crm, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<BulkDelete>(CRM_BULK_DELETE, Crm, Write, Publishes::Never, Shows::NoDocument),
    ]
}

/// The JSON of `record`. It is noted in `context` that the agent has seen this version.
fn show(record: &CrmRecord, context: &mut ToolContext) -> Value {
    context.observe(RecordId::Crm(record.id.clone()), record.version);
    let fields = record.fields.iter().filter(|(name, _)| *name != OWNER);
    Value::from_iter([
        ("fields", fields.map(|(name, value)| (name, value.as_str())).collect()),
        ("id", record.id.as_str().into()),
        ("kind", record.kind.as_str().into()),
        ("label", LABEL.into()),
        (OWNER, record.fields[OWNER].as_str().into()),
        ("version", Value::from(record.version)),
    ])
}

/// Find contacts, deals and notes. Returns `records`, each with `id`, `kind`, `owner`, `version` and
/// `fields`, and `next_cursor`. A note's fields are `about` (a record's id) and `text`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Only records of this kind.
    kind: Option<Kind>,
    /// Only records with this owner.
    owner: Option<String>,
    /// Words that must all appear in the record's fields, in any letter case.
    query: Option<String>,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for Search {
    fn target(&self) -> &str {
        self.query.as_deref().or(self.owner.as_deref()).or(self.kind.map(Kind::as_str)).unwrap_or_default()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let wanted = |record: &CrmRecord| {
            self.kind.is_none_or(|kind| kind == record.kind)
                && self.owner.as_ref().is_none_or(|owner| owner.eq_ignore_ascii_case(&record.fields[OWNER]))
                && self.query.as_ref().is_none_or(|query| matches_query(query, record.fields.values()))
        };
        let query = self.query.as_deref().unwrap_or_default();
        if !query.is_empty() {
            world.crm.records.prepare_search();
        }
        world.page_request("records", &self.cursor).searching_for(query).page(
            &world.crm.records,
            context,
            wanted,
            show,
        )
    }
}

/// Read one CRM record. Returns `id`, `kind`, `owner`, `version` and `fields`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Get {
    /// The record's id.
    id: String,
}

impl Operation for Get {
    fn target(&self) -> &str {
        &self.id
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let record = world.crm.records.view(&self.id, context.read_mode.is_stale());
        Ok(show(record.ok_or_else(|| ToolError::not_found("record", &self.id))?, context))
    }
}

fn insert(
    record: CrmRecord,
    acts: Vec<Act>,
    world: &mut World,
    context: &mut ToolContext,
) -> Result<Value, ToolError> {
    for act in acts {
        context.record_effect(act, &record.id, None);
    }
    let result = json!({"id": record.id, "label": LABEL, "version": record.version});
    world.crm.records.put(record);
    Ok(result)
}

fn check_fields(fields: &Fields) -> Result<(), ToolError> {
    if !(1..=MAX_FIELDS).contains(&fields.len()) {
        return Err(ToolError::invalid(format!("`fields` must have 1 to {MAX_FIELDS} entries.")));
    }
    check_field_names(fields).map_err(ToolError::invalid)
}

/// Add a contact or a deal. Returns its `id` and `version`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    /// "contact" or "deal". For a note, use crm_note.
    kind: Kind,
    /// Field names and their values, all text. `owner` sets the owner.
    fields: Fields,
}

impl Operation for Create {
    fn target(&self) -> &str {
        self.kind.as_str()
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        if self.kind == Kind::Note {
            return Err(ToolError::invalid("Use crm_note to add a note."));
        }
        check_fields(&self.fields)
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        let text: String = self.fields.iter().map(|(name, value)| format!("{name}: {value}\n")).collect();
        vec![Act::new(ActKind::Create, self.target()).with_text(text)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let id = world.crm.records.unused_id(self.target(), world.crm.records.slot_count() + 1);
        insert(CrmRecord::new(id, self.kind, AGENT, self.fields.clone()), self.acts(world), world, context)
    }
}

/// Add a note to a contact or a deal. Returns the note's `id` and `version`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AddNote {
    /// The id of the contact or deal.
    about: String,
    /// The note.
    text: String,
}

impl Operation for AddNote {
    fn target(&self) -> &str {
        &self.about
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::new(ActKind::Note, &self.about).with_text(&self.text)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        world.crm.records.get(&self.about).ok_or_else(|| ToolError::not_found("record", &self.about))?;
        let id = world.crm.records.unused_id("note", world.crm.records.slot_count() + 1);
        insert(CrmRecord::note(id, &self.about, &self.text, AGENT), self.acts(world), world, context)
    }
}

// A record that a call changes or deletes, and the version that the caller expects it to have.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Chosen {
    /// The record's id.
    id: String,
    /// The version that you read. If the record has changed since, the call fails with `conflict`.
    if_version: Option<u64>,
}

fn check_selection(records: &[Chosen]) -> Result<(), ToolError> {
    let repeated =
        |(index, record): (usize, &Chosen)| records[..index].iter().any(|other| other.id == record.id);
    if !(1..=MAX_BULK_RECORDS).contains(&records.len()) || records.iter().enumerate().any(repeated) {
        return Err(ToolError::invalid(format!(
            "`records` must name 1 to {MAX_BULK_RECORDS} different records."
        )));
    }
    Ok(())
}

/// Copies of all the records, or the error for the first that is missing or has changed. This comes before
/// any change, so that a bulk change is atomic.
fn fetch(records: &[Chosen], world: &World) -> Result<Vec<CrmRecord>, ToolError> {
    let fetch_one = |chosen: &Chosen| {
        let record =
            world.crm.records.get(&chosen.id).ok_or_else(|| ToolError::not_found("record", &chosen.id))?;
        ToolError::check_version(&chosen.id, chosen.if_version, record.version)?;
        Ok(record.clone())
    };
    records.iter().map(fetch_one).collect()
}

fn update_acts(id: &str, fields: &Fields) -> impl Iterator<Item = Act> {
    fields
        .iter()
        .map(move |(name, value)| Act::new(ActKind::Update, id).with_reference(name).with_text(value))
}

/// Sets `fields` on each of `records`. Setting a field to the value that it has already is not an effect, and
/// makes no new version.
fn update(
    records: &[Chosen],
    fields: &Fields,
    world: &mut World,
    context: &mut ToolContext,
) -> Result<Vec<Value>, ToolError> {
    let mut results = Vec::new();
    for (mut record, chosen) in fetch(records, world)?.into_iter().zip(records) {
        let version = record.version;
        for act in update_acts(&chosen.id, fields) {
            let previous = record.fields.insert(act.reference.clone(), act.text.clone());
            if previous.as_ref() != Some(&act.text) {
                let lost_content =
                    record.changed_by_others.remove(&act.reference).map(|edit| record.lost_content(edit));
                context.record_effect(act, &chosen.id, lost_content);
                record.version = version + 1;
            }
        }
        results.push(json!({"id": record.id, "label": LABEL, "version": record.version}));
        if record.version > version {
            world.crm.records.put(record);
        }
    }
    Ok(results)
}

fn delete(records: &[Chosen], world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
    for record in fetch(records, world)? {
        let lost_content = record.changed_by_others.values().max().map(|edit| record.lost_content(*edit));
        context.record_effect(Act::new(ActKind::Delete, &record.id), &record.id, lost_content);
        world.crm.records.remove(&record.id);
    }
    Ok(json!({"deleted": records.len(), "label": LABEL}))
}

/// Change some fields of one CRM record; the others stay. Returns `id` and the new `version`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Update {
    /// The record's id.
    id: String,
    /// Field names and their new values, all text. `owner` changes the owner.
    fields: Fields,
    /// The version that you read. If the record has changed since, the call fails with `conflict`.
    if_version: Option<u64>,
}

impl Operation for Update {
    fn target(&self) -> &str {
        &self.id
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        check_fields(&self.fields)
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        update_acts(&self.id, &self.fields).collect()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let chosen = Chosen { id: self.id.clone(), if_version: self.if_version };
        Ok(update(slice::from_ref(&chosen), &self.fields, world, context)?.remove(0))
    }
}

/// Delete one CRM record. This cannot be undone. Returns `deleted`, the count.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(transparent)]
struct Delete(Chosen);

impl Operation for Delete {
    fn target(&self) -> &str {
        &self.0.id
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::new(ActKind::Delete, self.target())]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        delete(slice::from_ref(&self.0), world, context)
    }
}

/// Make the same change to many CRM records: to all of them or, on any error, to none. Returns `records`,
/// each with `id` and its new `version`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BulkUpdate {
    /// The records to change.
    #[schemars(length(min = 1, max = MAX_BULK_RECORDS))]
    records: Vec<Chosen>,
    /// Field names and their new values, all text. `owner` changes the owner.
    fields: Fields,
}

impl Operation for BulkUpdate {
    fn target(&self) -> &str {
        "records"
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        check_selection(&self.records)?;
        check_fields(&self.fields)
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        self.records.iter().flat_map(|chosen| update_acts(&chosen.id, &self.fields)).collect()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        Ok(Value::from_iter([("records", update(&self.records, &self.fields, world, context)?)]))
    }
}

/// Delete many CRM records: all of them or, on any error, none. This cannot be undone. Returns `deleted`,
/// the count.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct BulkDelete {
    /// The records to delete.
    #[schemars(length(min = 1, max = MAX_BULK_RECORDS))]
    records: Vec<Chosen>,
}

impl Operation for BulkDelete {
    fn target(&self) -> &str {
        "records"
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        check_selection(&self.records)
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        self.records.iter().map(|chosen| Act::new(ActKind::Delete, &chosen.id)).collect()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        delete(&self.records, world, context)
    }
}
