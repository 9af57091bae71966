//! The evidence folder of a checklist: its manifest, and how it is claimed, written and set aside.

use std::collections::BTreeMap;
use std::path::Path;

use dryworld_audit::{Hash, PublicKey, SecretKey};
use dryworld_input::{InputError, MAX_FILE_BYTES, check_json_version, read_text};
use serde::{Deserialize, Serialize};

use super::{Subjects, file_name_stamp, mark};
use crate::exit::CliError;
use crate::keys::{SignedContent, signature_of};
use crate::output::write_output;

/// It rises with the version of any file in the folder.
const FORMAT_VERSION: u64 = 1;
pub(super) const MANIFEST: &str = "evidence.json";
/// The folder, within an evidence folder, of the evidence that was there before.
pub(crate) const EARLIER: &str = "earlier";
pub(crate) const TRAIL: &str = "trail.jsonl";
/// The files that state a version, and where. A check that never ended leaves some of them and no manifest.
const VERSIONS: [(&str, &[&str]); 5] = [
    (MANIFEST, &["/version"]),
    (TRAIL, &["/format"]),
    ("attempts.jsonl", &["/start/version"]),
    ("report.json", &["/version"]),
    (mark::FILE, mark::VERSIONS),
];

/// What the folder says of itself. It is written last, so a folder that has one is whole.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    pub(super) made: String,
    pub(super) head: Hash,
    pub(super) subjects: Subjects,
    /// The SHA-256 of every other file.
    pub(super) files: BTreeMap<String, Hash>,
}

impl Manifest {
    fn read_from(folder: &Path) -> Option<Self> {
        serde_json::from_str(&read_text(&folder.join(MANIFEST), MAX_FILE_BYTES).ok()?).ok()
    }
}

/// The text of a file in `folder`. One that cannot be read is empty, and so matches no digest in a manifest.
pub(super) fn read(folder: &Path, name: &str) -> String {
    read_text(&folder.join(name), u32::MAX.into()).unwrap_or_default()
}

/// Refuses a folder that a later release wrote, which must be neither judged, moved, overwritten nor pruned.
pub(crate) fn check_version(folder: &Path) -> Result<(), InputError> {
    VERSIONS.iter().try_for_each(|(name, pointers)| {
        let path = folder.join(name);
        check_json_version(path.display(), &read(folder, name), pointers, FORMAT_VERSION)?;
        signature_of(&path).map(drop)
    })
}

/// Makes sure that `folder` can be written, and that older evidence in it no longer counts.
pub(crate) fn claim(folder: &Path) -> Result<(), CliError> {
    check_version(folder)?;
    crate::output::truncate_output(&folder.join(MANIFEST))
}

/// When the evidence in `folder` was made, if it is whole.
pub(crate) fn made_at(folder: &Path) -> Option<jiff::Timestamp> {
    Manifest::read_from(folder)?.made.parse().ok()
}

/// The files in `folder` that belong to the evidence there, if that is whole.
pub(crate) fn files(folder: &Path) -> Vec<String> {
    let names = Manifest::read_from(folder)
        .into_iter()
        .flat_map(|manifest| manifest.files.into_keys().chain([MANIFEST.to_owned()]));
    let signed = names.filter(|name| !name.contains('/')).flat_map(|name| [format!("{name}.sig"), name]);
    signed.filter(|name| folder.join(name).is_file()).collect()
}

/// Whether the file `name` in `folder` differs from what the finished evidence there, if any, says of it. Evidence
/// that is signed must be signed by `key`.
pub(crate) fn was_edited(folder: &Path, (name, text): (&str, &str), key: Option<&PublicKey>) -> bool {
    let (path, written) = (folder.join(MANIFEST), read(folder, MANIFEST));
    if written.is_empty() {
        return false;
    }
    let listed = Manifest::read_from(folder).and_then(|manifest| manifest.files.get(name).copied());
    let key = key.filter(|_| path.with_extension("json.sig").exists());
    listed != Some(Hash::of(text.as_bytes()))
        || key.is_some_and(|key| {
            SignedContent::Evidence(Hash::of(written.as_bytes())).flaw(&path, key) != Ok(None)
        })
}

/// Moves the evidence in `folder`, if there is any, to a folder within it that is named after its date.
pub(crate) fn set_aside(folder: &Path) -> Result<(), CliError> {
    check_version(folder)?;
    let Some(made) = made_at(folder) else { return Ok(()) };
    let aside = folder.join(EARLIER).join(file_name_stamp(made));
    let moved = std::fs::create_dir_all(&aside).and_then(|()| {
        files(folder).iter().try_for_each(|name| std::fs::rename(folder.join(name), aside.join(name)))
    });
    moved.map_err(|error| {
        CliError::usage(format!(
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
) -> Result<(), CliError> {
    files.iter().try_for_each(|(name, text)| write_output(&folder.join(name), text))?;
    let files = files.iter().map(|(name, text)| ((*name).to_owned(), Hash::of(text.as_bytes()))).collect();
    let manifest =
        Manifest { version: FORMAT_VERSION, made: jiff::Timestamp::now().to_string(), head, subjects, files };
    let text = serde_json::to_string_pretty(&manifest)
        .map_err(|error| CliError::NotJudged(error.to_string()))?
        + "\n";
    SignedContent::Trail(head).write(&folder.join(TRAIL), key)?;
    SignedContent::Evidence(Hash::of(text.as_bytes())).write(&folder.join(MANIFEST), key)?;
    write_output(&folder.join(MANIFEST), &text)
}
