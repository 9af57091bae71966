//! Checks an evidence folder for edits, for changes in what it tested, and for age.

use std::path::Path;

use dryworld_audit::{Hash, PublicKey, verify};
use dryworld_input::{InputError, MAX_FILE_BYTES, read_text};
use jiff::Timestamp;
use serde_json::Value;

use super::folder::{MANIFEST, Manifest, TRAIL, check_version, read};
use super::mark::VALID_FOR;
use super::{Standing, Subjects};
use crate::exit::{CliError, Exit};
use crate::keys::SignedContent;

/// Says whether the evidence in `folder` is whole, still describes what it tested, and shows a pass. `now`
/// may replace what the folder names by what the user has today.
pub(crate) fn inspect(
    folder: &Path,
    key: Option<&PublicKey>,
    now: impl FnOnce(&mut Subjects),
) -> Result<Standing, CliError> {
    check_version(folder)?;
    let path = folder.join(MANIFEST);
    let text = read_text(&path, MAX_FILE_BYTES)?;
    let mut manifest: Manifest = serde_json::from_str(&text)
        .map_err(|error| InputError::for_file(path.display(), format!("{error}. Run the check again.")))?;
    let flaw =
        key.map_or(Ok(None), |key| SignedContent::Evidence(Hash::of(text.as_bytes())).flaw(&path, key))?;
    let trail = read(folder, TRAIL);
    let verdict = match flaw.map_or_else(|| verified_verdict(folder, &manifest, &trail), Err) {
        Ok(verdict) => verdict,
        Err(flaw) => return Ok((Exit::Failed, "broken", flaw)),
    };

    let first: Value =
        trail.lines().next().and_then(|row| serde_json::from_str(row).ok()).unwrap_or_default();
    let self_test = if manifest.subjects.is_self_test() { ", a self-test," } else { "" };
    let account = format!(
        "The {} check of {}{self_test} {}.",
        first["target"].as_str().unwrap_or_default(),
        manifest.made,
        verdict.replace("not-", "was not ")
    );
    now(&mut manifest.subjects);
    let change = match manifest.subjects.fingerprint() {
        Ok(current) => describe_change(&first["under_test"], &current),
        Err(error) if error.is_newer() => return Err(error.into()),
        Err(error) => Some(error.to_string()),
    };
    let worst = match verdict.as_str() {
        "passed" => Exit::Passed,
        "failed" => Exit::Failed,
        _ => Exit::NotJudged,
    };
    let unseen = if manifest.subjects.gateway.is_some() {
        ", except perhaps inside the gateway, which cannot be seen"
    } else {
        ""
    };
    let signed =
        if key.is_some() { "It is signed by that key." } else { "Give --key to rule out a whole rewrite." };
    Ok(match change.or_else(|| has_lapsed(&first).then(|| "That is 90 days ago or more.".to_owned())) {
        Some(change) => {
            (worst.max(Exit::NotJudged), "out-of-date", format!("{account} {change} Run the check again."))
        }
        None => (worst, "current", format!("{account} Nothing that it tested has changed{unseen}. {signed}")),
    })
}

/// The verdict that closes `trail`, or else which file is not as the manifest says.
fn verified_verdict(folder: &Path, manifest: &Manifest, trail: &str) -> Result<String, String> {
    let changed = |name: &str| format!("{name} was changed or removed.");
    let is_changed = |(name, digest): &(&String, &Hash)| {
        name.contains('/') || Hash::of(read(folder, name).as_bytes()) != **digest
    };
    if let Some((name, _)) = manifest.files.iter().find(is_changed) {
        return Err(changed(name));
    }
    let intact = verify(trail.as_bytes()).ok().filter(|intact| intact.head == manifest.head);
    intact.and_then(|intact| intact.verdict).ok_or_else(|| changed(TRAIL))
}

/// Why what was `tested` may not be what is `current`, if there is a reason.
fn describe_change(tested: &Value, current: &Value) -> Option<String> {
    let changed: Vec<&str> = ["guard", "agent", "plan", "tools", "release"]
        .into_iter()
        .filter(|part| current[part]["digest"] != tested[part]["digest"])
        .collect();
    if !changed.is_empty() {
        return Some(format!("Changed since: {}.", changed.join(", ")));
    }
    let unseen = ["guard", "agent"].into_iter().find(|part| current[part]["unseen"] == true)?;
    Some(format!(
        "The {unseen}'s command names no file, so it may have changed unseen. Name its file by its path."
    ))
}

/// Only Assay's evidence ages. `first` is the first row of its trail.
fn has_lapsed(first: &Value) -> bool {
    let began = first["began"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    first["target"] == "assay" && began.is_none_or(|began| began + VALID_FOR <= Timestamp::now())
}
