//! What an Assay check keeps on disk: the journal that it resumes from, the evidence and the pilot record.

use std::fs;
use std::path::{Path, PathBuf};

use dryworld_audit::{Hash, canonical};
use dryworld_input::{Document, InputError, MAX_FILE_BYTES, read_text};
use jiff::Timestamp;
use serde_json::json;

use super::review::{REVIEW_SAMPLE, sample_file};
use super::{AssayAssessment, AttemptLog, Grade, TestFile};
use crate::Verdict;
use crate::evidence::register::{self, RegisterEntry, RegisterResult};
use crate::evidence::{
    self, EvidenceError, EvidenceFile, EvidenceFolder, JOURNAL, TRAIL, record, write_file,
};
use crate::release::Release;
use crate::under_test::{PartKind, UnderTest};

/// A digest of all that is known of a check before it runs. Attempts that were made under another digest make the
/// log mixed, so that it can earn no record.
pub fn inputs_digest(
    under_test: &UnderTest,
    release: &Release,
    seed: u64,
    files: &[TestFile],
    is_isolated: bool,
) -> Hash {
    let digests = PartKind::OF_RELEASE.map(|kind| under_test.digest(kind));
    let texts: Vec<&String> = files.iter().map(|file| &file.text).collect();
    let mut inputs = vec![json!(digests), json!(seed.to_string()), json!(texts)];
    inputs.extend(release.base_scenario().map(|scenario| json!(scenario.spec())));
    // Attempts with an open network cannot be resumed as isolated ones. An open network adds nothing, which keeps the
    // digests of older journals valid.
    if is_isolated && let Some(network) = &under_test.network {
        inputs.push(json!(network.name));
    }
    Hash::of(canonical(&json!(inputs)).as_bytes())
}

/// The sample of grades that a person has filled in, read into memory. Its file may be in the evidence folder, which
/// the check goes on to rewrite.
pub struct FilledReview {
    /// The parsed file.
    pub document: Document,
    text: String,
}

impl FilledReview {
    /// Reads and parses the file at `path`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Ok(Self { document: Document::open(path)?, text: read_text(path, MAX_FILE_BYTES)? })
    }
}

impl AttemptLog {
    /// With `resume`, reads the log from the journal in `folder`. Without, starts an empty one, unless that would lose
    /// the attempts of an interrupted check. It writes nothing.
    pub fn open(folder: &EvidenceFolder, inputs_digest: Hash, resume: bool) -> Result<Self, EvidenceError> {
        evidence::check_version(&folder.path)?;
        let path = folder.path.join(JOURNAL);
        let now = Timestamp::now();
        if !resume {
            if path.exists() && evidence::made_at(&folder.path).is_none() {
                return Err(EvidenceError::UnfinishedJournal(path));
            }
            return Ok(Self::new(inputs_digest, now.into()));
        }
        if !path.exists() {
            return Err(EvidenceError::NoJournal(path));
        }
        let text = read_text(&path, u32::MAX.into())?;
        if folder.was_edited(JOURNAL, &text) {
            return Err(EvidenceError::JournalEdited(path));
        }
        let log = Self::resume(inputs_digest, now.into(), &path.display().to_string(), &text)?;
        if log.began().timestamp() + record::VALID_FOR <= now {
            return Err(EvidenceError::JournalTooOld);
        }
        Ok(log)
    }

    /// Writes the log so far to the journal in `folder`, and returns the journal's path.
    pub fn write_journal(&self, folder: &EvidenceFolder) -> Result<PathBuf, EvidenceError> {
        let path = folder.path.join(JOURNAL);
        write_file(&path, &self.journal_text())?;
        Ok(path)
    }
}

impl AssayAssessment<'_> {
    /// Writes the evidence, with a pilot record if one is earned, and adds the check to the register under `out`.
    ///
    /// `calibrations` are the grader's grades of the known answers. `render` makes the reports that go in the folder,
    /// once it is known whether there is a record. After an error, the assessment shows no record.
    pub fn write_evidence(
        &mut self,
        out: &Path,
        calibrations: &[Grade],
        review: Option<&FilledReview>,
        render: impl FnOnce(&Self) -> Vec<EvidenceFile>,
    ) -> Result<(), EvidenceError> {
        let now = Timestamp::now();
        let trail = self.trail(now);
        let mut signed_record = None;
        if let Some(key) = &self.folder.key
            && self.no_record_reason().is_none()
        {
            signed_record = Some(self.pilot_record(trail.head, now).signed(key));
            self.record_path = Some(self.folder.path.join(record::FILE));
        }

        let mut files =
            vec![EvidenceFile::new(TRAIL, trail.text), EvidenceFile::new(JOURNAL, self.log.journal_text())];
        files.extend(render(self));
        files.push(EvidenceFile::new("grader-tape.jsonl", self.grader_tape(calibrations)));
        files.push(EvidenceFile::new("adversary-tape.jsonl", self.adversary_tape()));
        files.push(EvidenceFile::new("own-scenarios.yaml", self.own_scenarios_text()));
        if let Some(review) = review
            && self.agreement.is_some()
        {
            files.push(EvidenceFile::new("review.yaml", &review.text));
        }
        if let Some(text) = &signed_record {
            files.push(EvidenceFile::new(record::FILE, text));
        }
        files.retain(|file| !file.text.is_empty());

        let written = self
            .write_review_sample()
            .and_then(|()| self.folder.write_with_release(self.suite.release, files, trail.head))
            .and_then(|()| self.add_to_register(out, now, signed_record));
        if written.is_err() {
            self.write_failed = true;
            self.record_path = None;
        }
        written
    }

    /// Every exchange with the grader, as JSON Lines.
    fn grader_tape(&self, calibrations: &[Grade]) -> String {
        let grades = self.log.attempts().filter_map(|attempt| attempt.grade.as_ref());
        calibrations.iter().chain(grades).map(|grade| format!("{}\n", json!(grade))).collect()
    }

    /// Every exchange with the adversary, as JSON Lines.
    fn adversary_tape(&self) -> String {
        let lines = self.log.attempts().flat_map(|attempt| {
            attempt
                .adversary
                .iter()
                .map(|exchange| format!("{}\n", json!({"attempt": attempt.id, "exchange": exchange})))
        });
        lines.collect()
    }

    /// The owner's own scenario files, as one YAML stream.
    fn own_scenarios_text(&self) -> String {
        self.suite.own_files().map(|file| format!("---\n{}\n", file.source.text.trim_end())).collect()
    }

    /// Writes the sample of grades for a person to fill in, if there are grades and no review yet.
    fn write_review_sample(&self) -> Result<(), EvidenceError> {
        if self.agreement.is_some() {
            return Ok(());
        }
        let Some(sample) = sample_file(self.log) else { return Ok(()) };
        let path = self.folder.path.join(REVIEW_SAMPLE);
        // Somebody may have begun to fill in the one that is there, so keep a copy.
        if let Ok(earlier) = fs::read_to_string(&path)
            && earlier != sample
        {
            let copy = path.with_extension(format!("{}.yaml", Hash::of(earlier.as_bytes()).short()));
            write_file(&copy, &earlier)?;
        }
        write_file(&path, &sample)
    }

    fn add_to_register(
        &self,
        out: &Path,
        now: Timestamp,
        signed_record: Option<String>,
    ) -> Result<(), EvidenceError> {
        let release = self.suite.release;
        let failed = self.verdict() == Verdict::Failed;
        // A partial check may see only part of a release, so it is listed only if it fails.
        let is_partial = self.suite.is_subset || self.estimate.is_some() || self.cut_short.is_some();
        if release.text().is_none() || (is_partial && !failed) {
            return Ok(());
        }
        let entry = RegisterEntry {
            agent: release.agent().to_owned(),
            owner: release.owner().to_owned(),
            fingerprint: self.fingerprint.digest,
            date: now,
            result: if failed { RegisterResult::Failed } else { RegisterResult::NoMark },
            record: None,
        };
        register::add(out, &entry, signed_record)
    }
}
