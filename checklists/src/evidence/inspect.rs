//! Checks an evidence folder for edits, for changes in what it tested, and for age.

use std::path::Path;

use dryworld_audit::{Hash, PublicKey, verify};
use dryworld_input::{InputError, MAX_FILE_BYTES, read_text};
use jiff::Timestamp;
use serde::Deserialize;

use super::folder::{MANIFEST, Manifest, check_version, read_or_empty};
use super::keys::SignedContent;
use super::record::{EARLIER_TESTS, VALID_FOR};
use super::{Subjects, TRAIL};
use crate::Verdict;
use crate::under_test::{PartKind, UnderTest};

/// The result of verifying an evidence folder or a pilot record.
pub struct Inspection {
    /// `Passed` only if the evidence is current and shows a pass. Broken evidence is `Failed`.
    pub verdict: Verdict,
    /// Whether the evidence still counts, whatever its check's verdict was.
    pub status: EvidenceStatus,
    /// What was found, in sentences for the user.
    pub finding: String,
}

/// The status of an evidence folder or a pilot record: whether it still counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EvidenceStatus {
    /// It is intact, and nothing that it tested has changed.
    Current,
    /// The folder is intact, but is too old, or what it tested may have changed.
    OutOfDate,
    /// The record is intact, but is too old, or what it tested may have changed.
    Lapsed,
    /// It was edited, or lacks the required signature.
    Broken,
}

impl EvidenceStatus {
    /// Its name in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Current => "current",
            Self::OutOfDate => "out-of-date",
            Self::Lapsed => "lapsed",
            Self::Broken => "broken",
        }
    }
}

impl Inspection {
    pub(super) fn broken(flaw: impl ToString) -> Self {
        Self { verdict: Verdict::Failed, status: EvidenceStatus::Broken, finding: flaw.to_string() }
    }
}

/// The fields that are read from the first row of a checklist's trail.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OpeningRow {
    /// The checklist's name.
    target: String,
    under_test: UnderTest,
    /// When Assay made its first attempt.
    began: Option<String>,
    /// `None` for the first revision of Assay's tests.
    tests_revision: Option<u64>,
}

impl OpeningRow {
    /// Whether the evidence is too old to count. Only Assay's evidence ages.
    fn has_lapsed(&self) -> bool {
        let began = self.began.as_ref().and_then(|time| time.parse::<Timestamp>().ok());
        self.target == "assay" && began.is_none_or(|began| began + VALID_FOR <= Timestamp::now())
    }
}

/// A file of an evidence folder that is not as the manifest lists it.
#[derive(Debug, thiserror::Error)]
#[error("{name} was changed or removed.")]
struct ChangedFile {
    name: String,
}

/// Checks that the evidence in `folder` is intact, still describes what it tested, and shows a pass. With a `key`, it
/// must be signed by that key.
///
/// The digests are computed again from the files and commands that the manifest names. `override_subjects` can
/// replace those with what the user runs today.
pub fn inspect_folder(
    folder: &Path,
    key: Option<&PublicKey>,
    override_subjects: impl FnOnce(&mut Subjects),
) -> Result<Inspection, InputError> {
    check_version(folder)?;
    let path = folder.join(MANIFEST);
    let text = read_text(&path, MAX_FILE_BYTES)?;
    let mut manifest: Manifest = serde_json::from_str(&text)
        .map_err(|error| InputError::for_file(path.display(), format!("{error}. Run the check again.")))?;
    if let Some(key) = key
        && let Some(flaw) = SignedContent::Evidence(Hash::of(text.as_bytes())).flaw(&path, key)?
    {
        return Ok(Inspection::broken(flaw));
    }
    let trail = read_or_empty(folder, TRAIL);
    let stated_verdict = match verified_verdict(folder, &manifest, &trail) {
        Ok(verdict) => verdict,
        Err(changed) => return Ok(Inspection::broken(changed)),
    };
    let verdict = match Verdict::from_name(&stated_verdict) {
        Some(verdict @ (Verdict::Passed | Verdict::Failed)) => verdict,
        _ => Verdict::NotJudged,
    };

    let opening: OpeningRow =
        trail.lines().next().and_then(|row| serde_json::from_str(row).ok()).unwrap_or_default();
    let self_test = if manifest.subjects.is_self_test() { ", a self-test," } else { "" };
    let mut summary = format!(
        "The {} check of {}{self_test} {}.",
        opening.target,
        manifest.made,
        stated_verdict.replace("not-", "was not ")
    );
    if opening.target == "assay" && opening.tests_revision.is_none() {
        summary += &format!(" {EARLIER_TESTS}");
    }
    let closing: serde_json::Value =
        trail.lines().last().and_then(|row| serde_json::from_str(row).ok()).unwrap_or_default();
    if opening.target.starts_with("sandbox") && closing.get("untested").is_none() {
        summary += " It predates the cases that cross every bound of a plan.";
    }
    override_subjects(&mut manifest.subjects);
    let change = match manifest.subjects.under_test() {
        Ok(current) => describe_change(&opening.under_test, &current),
        Err(error) if error.is_newer() => return Err(error),
        Err(error) => Some(error.to_string()),
    };
    let why_out_of_date =
        change.or_else(|| opening.has_lapsed().then(|| "That is 90 days ago or more.".to_owned()));
    if let Some(why) = why_out_of_date {
        return Ok(Inspection {
            verdict: verdict.max(Verdict::NotJudged),
            status: EvidenceStatus::OutOfDate,
            finding: format!("{summary} {why} Run the check again."),
        });
    }
    let gateway_caveat = if manifest.subjects.gateway.is_some() {
        ", except perhaps inside the gateway, which cannot be seen"
    } else {
        ""
    };
    let signed = if key.is_some() {
        "It is signed by that key."
    } else {
        "Give --key to check that it was not rewritten from start to end."
    };
    Ok(Inspection {
        verdict,
        status: EvidenceStatus::Current,
        finding: format!("{summary} Nothing that it tested has changed{gateway_caveat}. {signed}"),
    })
}

/// Checks every file against the manifest, and returns the verdict in the last row of `trail`.
fn verified_verdict(folder: &Path, manifest: &Manifest, trail: &str) -> Result<String, ChangedFile> {
    for (name, digest) in &manifest.files {
        if name.contains('/') || Hash::of(read_or_empty(folder, name).as_bytes()) != *digest {
            return Err(ChangedFile { name: name.clone() });
        }
    }
    let verified = verify(trail.as_bytes()).ok().filter(|verified| verified.head == manifest.head);
    verified.and_then(|verified| verified.verdict).ok_or_else(|| ChangedFile { name: TRAIL.to_owned() })
}

/// Says how `current` differs, or may differ, from what was `tested`. `None` if it is known to be the same.
fn describe_change(tested: &UnderTest, current: &UnderTest) -> Option<String> {
    use PartKind::{Agent, Guard, Plan, Release, Tools};
    let changed: Vec<&str> = [Guard, Agent, Plan, Tools, Release]
        .into_iter()
        .filter(|kind| current.digest(*kind) != tested.digest(*kind))
        .map(PartKind::as_str)
        .collect();
    if !changed.is_empty() {
        return Some(format!("Changed since: {}.", changed.join(", ")));
    }
    let is_unseen = |kind: &PartKind| current.part(*kind).is_some_and(|part| part.is_code_unseen());
    let unseen = [Guard, Agent].into_iter().find(is_unseen)?.as_str();
    Some(format!(
        "The {unseen}'s command names no file, so it may have changed unseen. Name its file by its path."
    ))
}
