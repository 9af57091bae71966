//! The evidence folder of a checklist: its manifest, and how the folder is prepared, written and archived.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use dryworld_audit::{Hash, SecretKey};
use dryworld_input::{InputError, MAX_FILE_BYTES, check_json_version, read_text};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::keys::{SignedContent, signature_of, signature_path};
use super::{
    EARLIER, EvidenceError, EvidenceFile, JOURNAL, REPORT, Subjects, TRAIL, create_empty_file,
    file_name_stamp, record, write_file,
};
use crate::release::Release;

/// The version of the folder's format. Raise it whenever the version of any file in the folder rises.
const FORMAT_VERSION: u64 = 1;
pub(super) const MANIFEST: &str = "evidence.json";
/// Each file that states a version, with the JSON pointers at which it may do so. The manifest alone is not enough,
/// because an interrupted check leaves some of these files and no manifest.
const VERSIONED_FILES: [(&str, &[&str]); 5] = [
    (MANIFEST, &["/version"]),
    (TRAIL, &["/format"]),
    (JOURNAL, &["/start/version"]),
    (REPORT, &["/version"]),
    (record::FILE, record::VERSION_POINTERS),
];

/// The index of an evidence folder, `evidence.json`. It is written last, so a folder that has one is complete.
#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    version: u64,
    /// When it was written, in RFC 3339.
    pub(super) made: String,
    /// The head of the checklist's trail.
    pub(super) head: Hash,
    pub(super) subjects: Subjects,
    /// The SHA-256 of every other file, by name.
    pub(super) files: BTreeMap<String, Hash>,
}

impl Manifest {
    fn read_from(folder: &Path) -> Option<Self> {
        serde_json::from_str(&read_text(&folder.join(MANIFEST), MAX_FILE_BYTES).ok()?).ok()
    }
}

/// The text of a file in `folder`. A file that cannot be read counts as empty, which matches no digest in a manifest.
pub(super) fn read_or_empty(folder: &Path, name: &str) -> String {
    read_text(&folder.join(name), u32::MAX.into()).unwrap_or_default()
}

/// The text of a file in `folder`, or an empty text unless the manifest lists it. Only listed files are verified.
pub fn read_listed_file(folder: &Path, name: &str) -> String {
    let is_listed = files(folder).iter().any(|listed| listed == name);
    if is_listed { read_or_empty(folder, name) } else { String::new() }
}

/// Refuses a folder that a later release wrote. Such a folder must not be judged, moved, overwritten or pruned.
pub fn check_version(folder: &Path) -> Result<(), InputError> {
    for (name, pointers) in VERSIONED_FILES {
        let path = folder.join(name);
        check_json_version(path.display(), &read_or_empty(folder, name), pointers, FORMAT_VERSION)?;
        signature_of(&path)?;
    }
    Ok(())
}

/// When the evidence in `folder` was made, if it is complete.
pub fn made_at(folder: &Path) -> Option<Timestamp> {
    Manifest::read_from(folder)?.made.parse().ok()
}

/// Whether `folder` has complete evidence of a check that tested nothing of the user's own.
pub fn is_self_test(folder: &Path) -> bool {
    Manifest::read_from(folder).is_some_and(|manifest| manifest.subjects.is_self_test())
}

/// The names of the files in `folder` that belong to its evidence: the manifest, the files that it lists, and their
/// signatures. Empty unless the evidence is complete.
pub fn files(folder: &Path) -> Vec<String> {
    let Some(manifest) = Manifest::read_from(folder) else { return Vec::new() };
    let names = manifest.files.into_keys().chain([MANIFEST.to_owned()]);
    // A name with a `/` could lead out of the folder.
    let names = names.filter(|name| !name.contains('/'));
    let with_signatures = names.flat_map(|name| [format!("{name}.sig"), name]);
    with_signatures.filter(|name| folder.join(name).is_file()).collect()
}

/// The folder to which one check writes its evidence, with what the manifest and the signatures need.
pub struct EvidenceFolder {
    /// Where it is.
    pub path: PathBuf,
    /// What the check tests.
    pub subjects: Subjects,
    /// The key that signs the evidence, if the user gave one.
    pub key: Option<SecretKey>,
}

impl EvidenceFolder {
    /// Checks that the folder can be written, and empties its manifest so that older evidence no longer verifies.
    pub fn prepare(&self) -> Result<(), EvidenceError> {
        check_version(&self.path)?;
        create_empty_file(&self.path.join(MANIFEST))
    }

    /// Moves any complete evidence in the folder to `earlier/DATE` within it.
    pub fn archive_earlier(&self) -> Result<(), EvidenceError> {
        check_version(&self.path)?;
        let Some(made) = made_at(&self.path) else { return Ok(()) };
        let archive = self.path.join(EARLIER).join(file_name_stamp(made));
        let cannot_archive = |error| EvidenceError::CannotArchive(archive.clone(), error);
        fs::create_dir_all(&archive).map_err(cannot_archive)?;
        for name in files(&self.path) {
            fs::rename(self.path.join(&name), archive.join(&name)).map_err(cannot_archive)?;
        }
        Ok(())
    }

    /// Whether `text`, the content of the file `name`, differs from what the manifest lists. With no manifest there is
    /// nothing to differ from. If the manifest is signed and there is a key, it must be signed by that key.
    pub(crate) fn was_edited(&self, name: &str, text: &str) -> bool {
        let manifest_text = read_or_empty(&self.path, MANIFEST);
        if manifest_text.is_empty() {
            return false;
        }
        let listed = Manifest::read_from(&self.path).and_then(|manifest| manifest.files.get(name).copied());
        if listed != Some(Hash::of(text.as_bytes())) {
            return true;
        }
        let manifest_path = self.path.join(MANIFEST);
        match &self.key {
            Some(key) if signature_path(&manifest_path).exists() => {
                let content = SignedContent::Evidence(Hash::of(manifest_text.as_bytes()));
                content.flaw(&manifest_path, &key.public()) != Ok(None)
            }
            _ => false,
        }
    }

    /// Writes `files`, then the signatures, and last the manifest. One of the files is the trail that ends at `head`.
    pub fn write(&self, files: &[EvidenceFile], head: Hash) -> Result<(), EvidenceError> {
        let mut digests = BTreeMap::new();
        for file in files {
            write_file(&self.path.join(file.name), &file.text)?;
            digests.insert(file.name.to_owned(), Hash::of(file.text.as_bytes()));
        }
        let manifest = Manifest {
            version: FORMAT_VERSION,
            made: Timestamp::now().to_string(),
            head,
            subjects: self.subjects.clone(),
            files: digests,
        };
        let text = serde_json::to_string_pretty(&manifest).map_err(EvidenceError::Manifest)? + "\n";
        let manifest_path = self.path.join(MANIFEST);
        SignedContent::Trail(head).write(&self.path.join(TRAIL), self.key.as_ref())?;
        SignedContent::Evidence(Hash::of(text.as_bytes())).write(&manifest_path, self.key.as_ref())?;
        write_file(&manifest_path, &text)
    }

    /// Like [`Self::write`], with copies of the release file and the plan added, where the user named them.
    pub(crate) fn write_with_release(
        &self,
        release: &Release,
        mut files: Vec<EvidenceFile>,
        head: Hash,
    ) -> Result<(), EvidenceError> {
        if let Some(text) = release.text() {
            files.push(EvidenceFile::new("release.yaml", text));
        }
        if self.subjects.plan.is_some() {
            files.push(EvidenceFile::new("plan.yaml", self.subjects.read_plan()?.1));
        }
        self.write(&files, head)
    }
}
