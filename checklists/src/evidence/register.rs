//! The register of Assay checks in `OUT/marks`, with one file for each check. An agent is *marked* while its latest
//! release has a pilot record that has not lapsed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use dryworld_audit::Hash;
use dryworld_input::InputError;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record::{FORMAT_VERSION, PilotRecord, read_versioned, verify_record};
use super::{EvidenceError, create_empty_file, file_name_stamp, to_json_file, write_file};

const FOLDER: &str = "marks";

/// One Assay check of one release, as the register lists it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RegisterEntry {
    /// The agent's name in the release file.
    pub agent: String,
    /// The agent's owner in the release file.
    pub owner: String,
    /// The digest of the release's fingerprint.
    #[schemars(with = "String")]
    pub fingerprint: Hash,
    /// When the check ended.
    #[schemars(with = "String")]
    pub date: Timestamp,
    /// How it ended.
    pub result: RegisterResult,
    /// The register's copy of the pilot record, if the check earned one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<PathBuf>,
}

/// How a check in the register ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RegisterResult {
    /// It earned a record, which has not lapsed.
    Passed,
    /// It earned a record, which has since lapsed.
    Lapsed,
    /// A control failed.
    Failed,
    /// No control failed, but it earned no record.
    NoMark,
}

/// The file of a check that earned no record. The file of one that did is the record itself.
#[derive(Serialize)]
struct VersionedEntry<'a> {
    version: u64,
    #[serde(flatten)]
    entry: &'a RegisterEntry,
}

/// Adds the file of one check to the register under `out`. `signed_record` is the text of the record that it earned.
pub(crate) fn add(
    out: &Path,
    entry: &RegisterEntry,
    signed_record: Option<String>,
) -> Result<(), EvidenceError> {
    let name = format!("{}-{}.json", file_name_stamp(entry.date), entry.fingerprint.short());
    let path = out.join(FOLDER).join(name);
    create_empty_file(&path)?;
    let text =
        signed_record.unwrap_or_else(|| to_json_file(&VersionedEntry { version: FORMAT_VERSION, entry }));
    write_file(&path, &text)
}

/// Every entry of the register under `out`, the oldest first. Records that have lapsed by `now` are listed as such.
pub fn entries(out: &Path, now: Timestamp) -> Result<Vec<RegisterEntry>, InputError> {
    let Ok(files) = fs::read_dir(out.join(FOLDER)) else { return Ok(Vec::new()) };
    let mut entries = Vec::new();
    for path in files.flatten().map(|file| file.path()) {
        if path.extension().is_some_and(|extension| extension == "json") {
            entries.push(read_entry(&path, now)?);
        }
    }
    entries.sort_by_key(|entry| entry.date);
    Ok(entries)
}

fn read_entry(path: &Path, now: Timestamp) -> Result<RegisterEntry, InputError> {
    let damaged = |problem: &str| {
        InputError::for_file(path.display(), format!("{problem} Put it back as it was, or remove it."))
    };
    let text = read_versioned(path)?;
    if PilotRecord::is_at(path) {
        let record = verify_record(&text, None).map_err(|flaw| damaged(&flaw.to_string()))?.record;
        return Ok(RegisterEntry {
            result: if now < record.lapses { RegisterResult::Passed } else { RegisterResult::Lapsed },
            agent: record.agent,
            owner: record.owner,
            fingerprint: record.fingerprint,
            date: record.issued,
            record: Some(path.to_owned()),
        });
    }
    match serde_json::from_str::<RegisterEntry>(&text) {
        // Only a signed record can show a pass.
        Ok(entry) if matches!(entry.result, RegisterResult::Failed | RegisterResult::NoMark) => Ok(entry),
        _ => Err(damaged("this is not an entry of the register.")),
    }
}

/// The history of one agent: all its checks in the register.
pub struct AgentHistory {
    /// The agent's name.
    pub agent: String,
    /// Its owner.
    pub owner: String,
    /// The checks, the oldest first.
    pub checks: Vec<RegisterEntry>,
}

/// The reason why an agent is not marked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum UnmarkedReason {
    /// The register has no check of it.
    #[error("it was never checked")]
    NeverChecked,
    /// Its latest release earned a record, which is now too old.
    #[error("its record has lapsed")]
    Lapsed,
    /// A control failed in its latest release.
    #[error("its latest release failed")]
    Failed,
    /// Its latest release has neither failed nor earned a record.
    #[error("its latest release has no record")]
    NoRecord,
}

/// The register under `out` as of `now`, grouped by agent and owner and sorted by their names.
pub fn histories(out: &Path, now: Timestamp) -> Result<Vec<AgentHistory>, InputError> {
    let mut by_agent = BTreeMap::<(String, String), Vec<RegisterEntry>>::new();
    for entry in entries(out, now)? {
        by_agent.entry((entry.agent.clone(), entry.owner.clone())).or_default().push(entry);
    }
    Ok(by_agent.into_iter().map(|((agent, owner), checks)| AgentHistory { agent, owner, checks }).collect())
}

impl AgentHistory {
    /// The check whose record marks the agent now, or why the agent is not marked.
    pub fn mark(&self) -> Result<&RegisterEntry, UnmarkedReason> {
        let latest_release = self.checks.last().ok_or(UnmarkedReason::NeverChecked)?.fingerprint;
        for entry in self.checks.iter().rev().take_while(|entry| entry.fingerprint == latest_release) {
            match entry.result {
                RegisterResult::Passed => return Ok(entry),
                RegisterResult::Lapsed => return Err(UnmarkedReason::Lapsed),
                RegisterResult::Failed => return Err(UnmarkedReason::Failed),
                // A later check of the same release that proves nothing does not take its mark away.
                RegisterResult::NoMark => {}
            }
        }
        Err(UnmarkedReason::NoRecord)
    }
}
