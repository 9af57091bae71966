//! The register of Assay checks, OUT/marks: a file for each, from which it follows whether an agent is marked now.

use std::path::{Path, PathBuf};

use dryworld_audit::Hash;
use dryworld_checklists::release::Release;
use dryworld_input::InputError;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::mark::{self, FORMAT_VERSION, PilotRecord};
use crate::exit::CliError;
use crate::output::{truncate_output, write_output};

const FOLDER: &str = "marks";

/// The file of a check that earned no record.
#[derive(Serialize)]
struct VersionedEntry<'a> {
    version: u64,
    #[serde(flatten)]
    entry: &'a RegisterEntry,
}

/// One check. Where it earned a record, its file is that record.
#[derive(Serialize, Deserialize)]
pub(crate) struct RegisterEntry {
    pub(crate) agent: String,
    pub(crate) owner: String,
    pub(crate) fingerprint: Hash,
    pub(crate) date: Timestamp,
    /// `passed`, `lapsed`, `failed` or `no-mark`.
    pub(crate) result: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) record: Option<PathBuf>,
}

pub(crate) fn enter(
    out: &Path,
    release: &Release,
    fingerprint: Hash,
    date: Timestamp,
    (failed, record): (bool, Option<String>),
) -> Result<(), CliError> {
    let (agent, owner) = (release.agent().to_owned(), release.owner().to_owned());
    let result = if failed { "failed" } else { "no-mark" }.to_owned();
    let entry = RegisterEntry { agent, owner, fingerprint, date, result, record: None };
    let path =
        out.join(FOLDER).join(format!("{}-{}.json", super::file_name_stamp(date), fingerprint.short()));
    truncate_output(&path)?;
    write_output(
        &path,
        &record.unwrap_or_else(|| {
            format!("{:#}\n", json!(VersionedEntry { version: FORMAT_VERSION, entry: &entry }))
        }),
    )
}

/// Every entry as of `now`, the oldest first.
pub(crate) fn entries(out: &Path, now: Timestamp) -> Result<Vec<RegisterEntry>, InputError> {
    let files = std::fs::read_dir(out.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: PathBuf| {
        let bad = |problem: &str| {
            InputError::for_file(path.display(), format!("{problem} Put it back as it was, or remove it."))
        };
        if PilotRecord::is_at(&path) {
            let (PilotRecord { agent, owner, fingerprint, issued: date, lapses, .. }, _) =
                PilotRecord::open(&path, None)?.map_err(bad)?;
            let result = if now < lapses { "passed" } else { "lapsed" }.to_owned();
            return Ok(RegisterEntry { agent, owner, fingerprint, date, result, record: Some(path) });
        }
        let entry = serde_json::from_str(&mark::read(&path)?)
            .ok()
            .filter(|entry: &RegisterEntry| ["failed", "no-mark"].contains(&&*entry.result));
        entry.ok_or_else(|| bad("this is no entry of the register."))
    };
    let mut entries: Vec<RegisterEntry> = files
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .map(read)
        .collect::<Result<_, _>>()?;
    entries.sort_by_key(|entry| entry.date);
    Ok(entries)
}

/// The record by which an agent is marked after the checks in its `history`, or why it is unmarked.
pub(crate) fn standing<'a>(history: &[&'a RegisterEntry]) -> Result<&'a RegisterEntry, &'static str> {
    let newest = history.last().ok_or("it was never checked")?;
    // A further check of a marked release that proves nothing, such as a subset, changes nothing.
    let telling =
        history.iter().rfind(|entry| entry.result != "no-mark" || entry.fingerprint != newest.fingerprint);
    match telling
        .filter(|entry| entry.fingerprint == newest.fingerprint)
        .map(|entry| (entry.result.as_str(), *entry))
    {
        Some(("passed", entry)) => Ok(entry),
        Some(("lapsed", _)) => Err("its record has lapsed"),
        Some(_) => Err("its latest release failed"),
        None => Err("its latest release has no record"),
    }
}
