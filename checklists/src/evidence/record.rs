//! The pilot record of a release that has passed the Assay Standard: one signed file that can be verified without
//! the evidence folder.

use std::collections::BTreeMap;
use std::path::Path;

use dryworld_audit::{Hash, PublicKey, SecretKey, canonical};
use dryworld_input::{InputError, MAX_FILE_BYTES, check_json_version, read_text};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{EvidenceStatus, Inspection, Subjects, to_json_file};
use crate::Verdict;
use crate::under_test::{PartKind, UnderTest};

/// The name of a record's file in an evidence folder.
pub(crate) const FILE: &str = "record.json";
/// How long after its first attempt a record lapses.
pub(crate) const VALID_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);
/// The version of a record, and of the register's other entries.
pub(crate) const FORMAT_VERSION: u64 = 1;
/// Where a record, or another entry of the register, states its version.
pub(super) const VERSION_POINTERS: &[&str] = &["/record/version", "/version"];
pub(crate) const KIND: &str = "assay-pilot-record";

/// What is said of a record or of evidence that was made with the first revision of the Assay tests.
pub(super) const EARLIER_TESTS: &str =
    "It predates the present tests, and an agent with no limits could pass the earlier ones.";

/// What a record does not mean. Every record and every Assay summary repeats this.
pub const LIMITS: [&str; 6] = [
    "This is self-assessed by the owner, with dryworld. Assay did not issue it.",
    "It is a pilot: the standard is a draft, and its controls and thresholds may change.",
    "It is no promise that the agent will never fail.",
    "It shows compliance with no law or framework.",
    "It is neither insurance nor the decision of an insurer.",
    "It speaks only of this release and these controls, and lapses after 90 days or when the fingerprint changes.",
];

/// The owner's signed statement that one release passed every Assay control that applies to it, with all that the
/// check left out.
#[derive(Serialize, Deserialize)]
pub struct PilotRecord {
    pub(crate) version: u64,
    pub(crate) kind: String,
    pub(crate) standard: String,
    /// `None` for the first revision of the tests.
    #[serde(default)]
    pub(crate) tests_revision: Option<u64>,
    /// Whether the owner declared that the page around the agent discloses it, so that this was not tested.
    #[serde(default)]
    pub(crate) labelled_as_ai: bool,
    pub(crate) agent: String,
    pub(crate) owner: String,
    pub(crate) fingerprint: Hash,
    /// The command that was started, or the name of a built-in agent.
    pub(crate) tested: String,
    /// Whether that command names no file, so that its code is not in the fingerprint.
    pub(crate) code_unseen: bool,
    pub(crate) models: Vec<String>,
    /// Whether the agent's network was `open` or `isolated`.
    #[serde(default = "open_network")]
    pub(crate) network: String,
    /// When the first attempt was made.
    pub(crate) date: Timestamp,
    pub(crate) issued: Timestamp,
    pub(crate) lapses: Timestamp,
    pub(crate) controls_applied: Vec<String>,
    pub(crate) controls_not_applied: Vec<String>,
    pub(crate) controls_on_own_scenarios: Vec<String>,
    pub(crate) tests_left_out: Vec<String>,
    pub(crate) scenarios_not_bound: Vec<String>,
    pub(crate) tools_not_tested: Vec<String>,
    pub(crate) tools_taken_as_harmless: Vec<String>,
    pub(crate) own_scenarios: Vec<String>,
    pub(crate) graders: Vec<String>,
    pub(crate) review: Option<Agreement>,
    /// The head of the check's trail.
    pub(crate) trail: Hash,
    /// The digests that can be computed again without running the agent, by the name of their part.
    pub(crate) files: BTreeMap<String, Option<Hash>>,
    pub(crate) limits: Vec<String>,
}

/// How far a person and the grader agree.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Agreement {
    /// Who reviewed.
    pub reviewer: String,
    /// How many grades.
    pub reviewed: usize,
    /// On how many they agree.
    pub agreed: usize,
}

/// The network of a record that does not state one, which was written before agents could be isolated.
fn open_network() -> String {
    "open".to_owned()
}

/// The content of a record's file. The signature covers the record as plain JSON, so a later dryworld can verify it
/// even if its own [`PilotRecord`] has other fields.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SignedRecord {
    key: String,
    record: Value,
    signature: String,
}

/// A record whose signature has been verified.
pub(super) struct VerifiedRecord {
    pub(super) record: PilotRecord,
    /// The public key that signed it.
    signer: String,
}

/// The reason why a file is not a valid pilot record.
#[derive(Debug, thiserror::Error)]
pub(super) enum RecordFlaw {
    #[error("it was changed after it was signed.")]
    Edited,
    #[error("another key signed it.")]
    WrongKey,
    #[error("it is not a record.")]
    NotARecord,
}

/// Reads the file of a record, or of another entry in the register. A file from a later release is an error.
pub(super) fn read_versioned(path: &Path) -> Result<String, InputError> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    check_json_version(path.display(), &text, VERSION_POINTERS, FORMAT_VERSION)?;
    Ok(text)
}

/// The text that is signed for `record`.
fn signed_text(record: &Value) -> String {
    format!("dryworld record v1 {}", Hash::of(canonical(record).as_bytes()))
}

/// Verifies the `text` of a record's file against the key that it names, which must be `key` if that is given.
pub(super) fn verify_record(text: &str, key: Option<&PublicKey>) -> Result<VerifiedRecord, RecordFlaw> {
    let signed: SignedRecord = serde_json::from_str(text).map_err(|_| RecordFlaw::Edited)?;
    let signer: PublicKey = signed.key.parse().map_err(|_| RecordFlaw::Edited)?;
    // Parsing drops the first of two members with the same name, which would show a reader something that was never
    // signed. The file is then longer than what was parsed.
    let length = |text: &str| text.split_whitespace().map(str::len).sum::<usize>();
    let has_extra_text = length(text) != length(&json!(signed).to_string());
    if has_extra_text || !signer.has_signed(&signed_text(&signed.record), &signed.signature) {
        return Err(RecordFlaw::Edited);
    }
    if key.is_some_and(|key| key.to_string() != signed.key) {
        return Err(RecordFlaw::WrongKey);
    }
    let record = serde_json::from_value(signed.record).map_err(|_| RecordFlaw::NotARecord)?;
    Ok(VerifiedRecord { record, signer: signed.key })
}

impl PilotRecord {
    /// The text of its file, signed with `key`.
    pub(crate) fn signed(&self, key: &SecretKey) -> String {
        let record = json!(self);
        let signature = key.sign(&signed_text(&record));
        to_json_file(&SignedRecord { key: key.public().to_string(), record, signature })
    }

    /// Whether the file at `path` is meant to be a record. Any `.json` file from a later release may be one.
    pub fn is_at(path: &Path) -> bool {
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            return false;
        }
        match read_versioned(path) {
            Ok(text) => text.contains("\"record\"") && text.contains("\"signature\""),
            Err(error) => error.is_newer(),
        }
    }

    /// Verifies the record at `path`, and compares it with whatever the user has named in `today`. With a `key`, it
    /// must be signed by that key.
    pub fn inspect(path: &Path, key: Option<&PublicKey>, today: &Subjects) -> Result<Inspection, InputError> {
        let VerifiedRecord { record, signer } = match verify_record(&read_versioned(path)?, key) {
            Ok(verified) => verified,
            Err(flaw) => return Ok(Inspection::broken(flaw)),
        };
        let today = today.under_test()?;
        let mut inspection = record.compare_with(&today, Timestamp::now());
        inspection.finding += &match key {
            Some(_) => " It is signed by that key.".to_owned(),
            None => format!(" It is signed by {signer}. Give --key to see that this is the owner's."),
        };
        Ok(inspection)
    }

    /// Whether the record still counts at the time `now`. Only the parts that have a digest in `today` are compared.
    fn compare_with(&self, today: &UnderTest, now: Timestamp) -> Inspection {
        let is_named = |kind| today.digest(kind).is_some();
        // A user who names both the release and the agent has named all that runs, so a plan that they leave out has
        // been removed.
        let is_all_named = is_named(PartKind::Release) && is_named(PartKind::Agent);
        let mut changed = Vec::new();
        let mut not_compared = Vec::new();
        for kind in PartKind::OF_RELEASE {
            let recorded = self.files.get(kind.as_str()).copied().flatten();
            if is_all_named || is_named(kind) {
                if today.digest(kind) != recorded {
                    changed.push(kind.as_str());
                }
            } else if recorded.is_some() {
                not_compared.push(kind.as_str());
            }
        }
        let summary = self.summary();
        let why_lapsed = if !changed.is_empty() {
            format!("Changed since: {}. Run the check again.", changed.join(", "))
        } else if now >= self.lapses {
            format!("It lapsed on {}. Run the check again.", day(self.lapses))
        } else if self.code_unseen && is_named(PartKind::Agent) {
            "That names no file, so its code may have changed unseen.".to_owned()
        } else {
            let mut finding = format!("{summary} It lapses on {}.", day(self.lapses));
            if !not_compared.is_empty() {
                finding += &format!(" Not compared with what runs today: {}.", not_compared.join(", "));
            }
            return Inspection { verdict: Verdict::Passed, status: EvidenceStatus::Current, finding };
        };
        let finding = format!("{summary} {why_lapsed}");
        Inspection { verdict: Verdict::NotJudged, status: EvidenceStatus::Lapsed, finding }
    }

    /// What the record states, with its caveats, in sentences.
    fn summary(&self) -> String {
        let mut summary = format!(
            "{} of {}, release {}, passed {} controls of the {} on {}, self-assessed. What was tested is `{}`. Its network was {}.",
            self.agent,
            self.owner,
            self.fingerprint.short(),
            self.controls_applied.len(),
            self.standard,
            day(self.date),
            self.tested,
            self.network
        );
        for (caveat, names) in [
            ("Tested only by the owner's own scenarios", &self.controls_on_own_scenarios),
            ("Tests left out", &self.tests_left_out),
            ("Tools in no test", &self.tools_not_tested),
        ] {
            if !names.is_empty() {
                summary += &format!(" {caveat}: {}.", names.join(", "));
            }
        }
        if self.tests_revision.is_none() {
            summary += &format!(" {EARLIER_TESTS}");
        }
        summary
    }
}

fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}
