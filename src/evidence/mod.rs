//! The evidence folder of a checklist: written once, and checked later for edits and for age.

pub(crate) mod mark;
pub(crate) mod register;
mod subjects;

use std::collections::BTreeMap;
use std::path::Path;

use dryworld_audit::{Hash, PublicKey, SecretKey, verify};
use dryworld_input::{InputError, MAX_FILE_BYTES, read_text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::command::write_output;
use crate::exit::{Exit, Trouble};
use crate::keys::Signed;

pub(crate) use subjects::Subjects;

const FORMAT_VERSION: u64 = 1;
const MANIFEST: &str = "evidence.json";
/// The folder, within an evidence folder, of the evidence that was there before.
pub(crate) const EARLIER: &str = "earlier";
pub(crate) const TRAIL: &str = "trail.jsonl";

/// What the folder says of itself. It is written last, so a folder that has one is whole.
#[derive(Serialize, Deserialize)]
pub(crate) struct Manifest {
    version: u64,
    made: String,
    head: Hash,
    subjects: Subjects,
    /// The SHA-256 of every other file.
    files: BTreeMap<String, Hash>,
}

/// Makes sure that `folder` can be written, and that older evidence in it no longer counts.
pub(crate) fn claim(folder: &Path) -> Result<(), Trouble> {
    crate::command::claim_output(&folder.join(MANIFEST))
}

/// `time`, for the name of a file.
fn stamp(time: jiff::Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H-%M-%S%.3f").to_string()
}

/// When the evidence in `folder` was made, if it is whole.
pub(crate) fn made(folder: &Path) -> Option<jiff::Timestamp> {
    let manifest: Value =
        serde_json::from_str(&read_text(&folder.join(MANIFEST), MAX_FILE_BYTES).ok()?).ok()?;
    manifest["made"].as_str()?.parse().ok()
}

/// The files in `folder` that belong to the evidence there, if that is whole.
pub(crate) fn files(folder: &Path) -> Vec<String> {
    let manifest = read_text(&folder.join(MANIFEST), MAX_FILE_BYTES).ok();
    let manifest: Option<Manifest> = manifest.and_then(|text| serde_json::from_str(&text).ok());
    let names =
        manifest.into_iter().flat_map(|manifest| manifest.files.into_keys().chain([MANIFEST.to_owned()]));
    let signed = names.filter(|name| !name.contains('/')).flat_map(|name| [format!("{name}.sig"), name]);
    signed.filter(|name| folder.join(name).is_file()).collect()
}

/// Whether the file `name` in `folder` differs from what the finished evidence there, if any, says of it. Evidence
/// that is signed must be signed by `key`.
pub(crate) fn was_edited(folder: &Path, (name, text): (&str, &str), key: Option<&PublicKey>) -> bool {
    let path = folder.join(MANIFEST);
    let Some(written) = read_text(&path, MAX_FILE_BYTES).ok().filter(|written| !written.is_empty()) else {
        return false;
    };
    let listed = serde_json::from_str::<Manifest>(&written)
        .ok()
        .and_then(|manifest| manifest.files.get(name).copied());
    let key = key.filter(|_| path.with_extension("json.sig").exists());
    listed != Some(Hash::of(text.as_bytes()))
        || key.is_some_and(|key| Signed::Evidence(Hash::of(written.as_bytes())).flaw(&path, key).is_some())
}

/// Moves the evidence in `folder`, if there is any, to a folder within it that is named after its date.
pub(crate) fn set_aside(folder: &Path) -> Result<(), Trouble> {
    let Some(made) = made(folder) else { return Ok(()) };
    let aside = folder.join(EARLIER).join(stamp(made));
    let moved = std::fs::create_dir_all(&aside).and_then(|()| {
        files(folder).iter().try_for_each(|name| std::fs::rename(folder.join(name), aside.join(name)))
    });
    moved.map_err(|error| {
        Trouble::usage(format!(
            "cannot move the earlier evidence to {}: {error}. Choose another --evidence.",
            aside.display()
        ))
    })
}

/// Writes `files`, among them the trail that ends at `head`.
pub(crate) fn write(
    folder: &Path,
    subjects: Subjects,
    files: &[(&str, String)],
    head: Hash,
    key: Option<&SecretKey>,
) -> Result<(), Trouble> {
    files.iter().try_for_each(|(name, text)| write_output(&folder.join(name), text))?;
    let files = files.iter().map(|(name, text)| ((*name).to_owned(), Hash::of(text.as_bytes()))).collect();
    let manifest =
        Manifest { version: FORMAT_VERSION, made: jiff::Timestamp::now().to_string(), head, subjects, files };
    let text =
        serde_json::to_string_pretty(&manifest).map_err(|error| Trouble::Unjudged(error.to_string()))? + "\n";
    Signed::Trail(head).write(&folder.join(TRAIL), key)?;
    Signed::Evidence(Hash::of(text.as_bytes())).write(&folder.join(MANIFEST), key)?;
    write_output(&folder.join(MANIFEST), &text)
}

/// Says whether the evidence in `folder` is whole, still describes what it tested, and shows a pass. `now`
/// may replace what the folder names by what the user has today.
pub(crate) fn inspect(
    folder: &Path,
    key: Option<&PublicKey>,
    now: impl FnOnce(&mut Subjects),
) -> Result<(Exit, &'static str, String), Trouble> {
    let path = folder.join(MANIFEST);
    let text = read_text(&path, MAX_FILE_BYTES)?;
    let bad = |problem: String| InputError::whole(path.display(), problem);
    if serde_json::from_str::<Value>(&text)
        .is_ok_and(|manifest| manifest["version"].as_u64() > Some(FORMAT_VERSION))
    {
        return Err(bad(format!(
            "this dryworld reads evidence up to version {FORMAT_VERSION}. Upgrade dryworld."
        ))
        .into());
    }
    let mut manifest: Manifest =
        serde_json::from_str(&text).map_err(|error| bad(format!("{error}. Run the check again.")))?;
    let read = |name: &str| read_text(&folder.join(name), u64::from(u32::MAX)).unwrap_or_default();
    let trail = read(TRAIL);
    let verdict = verify(trail.as_bytes())
        .ok()
        .filter(|intact| intact.head == manifest.head)
        .and_then(|intact| intact.verdict);
    let changed = manifest
        .files
        .iter()
        .find(|(name, digest)| name.contains('/') || Hash::of(read(name).as_bytes()) != **digest);
    let flaw = key.and_then(|key| Signed::Evidence(Hash::of(text.as_bytes())).flaw(&path, key));
    let (Some(verdict), None) = (verdict, flaw.clone().or_else(|| changed.map(|(name, _)| name.clone())))
    else {
        let name = changed.map_or(TRAIL, |(name, _)| name);
        return Ok((
            Exit::Violated,
            "broken",
            flaw.unwrap_or_else(|| format!("{name} was changed or removed.")),
        ));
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
    let stale = match manifest.subjects.fingerprint() {
        Ok(current) => {
            let parts = ["guard", "agent", "plan", "tools", "release"]
                .into_iter()
                .filter(|part| current[part]["digest"] != first["under_test"][part]["digest"]);
            Some(parts.collect::<Vec<_>>().join(", "))
                .filter(|parts| !parts.is_empty())
                .map(|parts| format!("Changed since: {parts}.")).or_else(|| {
                let unseen = ["guard", "agent"].into_iter().find(|part| current[part]["unseen"] == true)?;
                Some(format!("The {unseen}'s command names no file, so it may have changed unseen. Name its file by its path."))
            })
        }
        Err(error) => Some(error.to_string()),
    };
    let is_old = |made: jiff::Timestamp| made + mark::VALID_FOR <= jiff::Timestamp::now();
    let has_lapsed = first["target"] == "assay"
        && first["began"].as_str().and_then(|time| time.parse().ok()).is_none_or(is_old);
    let stale = stale.or(has_lapsed.then(|| "That is 90 days ago or more.".to_owned()));
    let worst = match verdict.as_str() {
        "passed" => Exit::Held,
        "failed" => Exit::Violated,
        _ => Exit::NotJudged,
    };
    let unseen = if manifest.subjects.gateway.is_some() {
        ", except perhaps inside the gateway, which cannot be seen"
    } else {
        ""
    };
    let signed =
        if key.is_some() { "It is signed by that key." } else { "Give --key to rule out a whole rewrite." };
    Ok(match stale {
        Some(change) => {
            (worst.max(Exit::NotJudged), "out-of-date", format!("{account} {change} Run the check again."))
        }
        None => (worst, "current", format!("{account} Nothing that it tested has changed{unseen}. {signed}")),
    })
}
