//! The pilot record of a release that has passed the Assay Standard: one signed file that stands alone.

use std::path::Path;

use dryworld_audit::{Hash, PublicKey, SecretKey, canonical};
use dryworld_checklists::Verdict;
use dryworld_checklists::assay::STANDARD;
use dryworld_input::{InputError, MAX_FILE_BYTES, check_json_version, read_text};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Standing;
use crate::exit::Exit;
use crate::report::assay::AssayReport;

pub(crate) const FILE: &str = "record.json";
pub(crate) const VALID_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);
/// The register's other entries share it.
pub(super) const FORMAT_VERSION: u64 = 1;
pub(super) const VERSIONS: &[&str] = &["/record/version", "/version"];
const KIND: &str = "assay-pilot-record";
pub(crate) const PARTS: [&str; 4] = ["agent", "guard", "plan", "release"];

pub(crate) const LIMITS: [&str; 6] = [
    "This is self-assessed by the owner, with dryworld. Assay did not issue it.",
    "It is a pilot: the standard is a draft, and its controls and thresholds may change.",
    "It is no promise that the agent will never fail.",
    "It shows compliance with no law or framework.",
    "It is neither insurance nor the decision of an insurer.",
    "It speaks only of this release and these controls, and lapses after 90 days or when the fingerprint changes.",
];

#[derive(Serialize, Deserialize)]
pub(crate) struct PilotRecord {
    version: u64,
    kind: String,
    standard: String,
    pub(super) agent: String,
    pub(super) owner: String,
    pub(super) fingerprint: Hash,
    /// The command that was started, or the name of a built-in agent.
    tested: String,
    /// Whether that command names no file, so that its code is not in the fingerprint.
    code_unseen: bool,
    models: Vec<String>,
    /// Whether the agent's network was `open` or `isolated`.
    #[serde(default = "open_network")]
    network: String,
    /// When the first attempt was made.
    date: Timestamp,
    pub(super) issued: Timestamp,
    pub(super) lapses: Timestamp,
    controls_applied: Vec<String>,
    controls_not_applied: Vec<String>,
    controls_on_own_scenarios: Vec<String>,
    tests_left_out: Vec<String>,
    scenarios_not_bound: Vec<String>,
    tools_not_tested: Vec<String>,
    tools_taken_as_harmless: Vec<String>,
    own_scenarios: Vec<String>,
    graders: Vec<String>,
    review: Value,
    /// The head of the check's trail.
    trail: Hash,
    /// The digests that can be worked out again without running the agent.
    files: Value,
    limits: Vec<String>,
}

/// A record that does not say is from before there was isolation.
fn open_network() -> String {
    "open".to_owned()
}

/// The signature covers the record as JSON, so a later dryworld can check one whose fields it spells otherwise.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct SignedRecord {
    key: String,
    record: Value,
    signature: String,
}

/// The text of a record, or of another entry in the register.
pub(super) fn read(path: &Path) -> Result<String, InputError> {
    let text = read_text(path, MAX_FILE_BYTES)?;
    check_json_version(path.display(), &text, VERSIONS, FORMAT_VERSION).map(|()| text)
}

fn signed_text(record: &Value) -> String {
    format!("dryworld record v1 {}", Hash::of(canonical(record).as_bytes()))
}

impl PilotRecord {
    pub(crate) fn new(report: &AssayReport<'_>, under_test: &Value, trail: Hash, issued: Timestamp) -> Self {
        let date = report.book.began().timestamp();
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        Self {
            version: FORMAT_VERSION,
            kind: KIND.to_owned(),
            standard: STANDARD.to_owned(),
            agent: report.release.agent().to_owned(),
            owner: report.release.owner().to_owned(),
            fingerprint: report.fingerprint.digest,
            models: report.fingerprint.models.clone(),
            network: report.fingerprint.network.clone(),
            tested: under_test["agent"]["name"].as_str().unwrap_or_default().to_owned(),
            code_unseen: under_test["agent"]["unseen"] == true,
            date,
            issued,
            lapses: date + VALID_FOR,
            controls_applied: owned(report.results.ids_with(Verdict::Passed)),
            controls_not_applied: owned(report.results.ids_with(Verdict::NotApplicable)),
            controls_on_own_scenarios: owned(report.results.on_own_scenarios(report.exam)),
            tests_left_out: owned(report.exam.excused_tests()),
            scenarios_not_bound: owned(report.exam.unbound_scenarios()),
            tools_taken_as_harmless: owned(report.release.taken_as_harmless()),
            tools_not_tested: owned(report.exam.untested_tools()),
            own_scenarios: report.exam.own_files().map(|(name, _)| name.to_owned()).collect(),
            graders: owned(report.graders()),
            review: json!(report.agreement),
            trail,
            files: PARTS.into_iter().map(|part| (part, under_test[part]["digest"].clone())).collect(),
            limits: owned(LIMITS.to_vec()),
        }
    }

    /// The text of its file.
    pub(crate) fn signed(&self, key: &SecretKey) -> String {
        let record = json!(self);
        let signed = SignedRecord {
            key: key.public().to_string(),
            signature: key.sign(&signed_text(&record)),
            record,
        };
        format!("{:#}\n", json!(signed))
    }

    /// Whether the file at `path` is meant as a record, as one from a later release may be, whatever its shape.
    pub(crate) fn is_at(path: &Path) -> bool {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            && match read(path) {
                Ok(text) => text.contains("\"record\"") && text.contains("\"signature\""),
                Err(error) => error.is_newer(),
            }
    }

    /// The record in the file at `path` and the key that signed it, or why it is broken.
    pub(crate) fn open(
        path: &Path,
        key: Option<&PublicKey>,
    ) -> Result<Result<(Self, String), &'static str>, InputError> {
        const EDITED: &str = "it was changed after it was signed.";
        let text = read(path)?;
        let Ok(signed) = serde_json::from_str::<SignedRecord>(&text) else { return Ok(Err(EDITED)) };
        let is_signed = signed
            .key
            .parse()
            .is_ok_and(|key: PublicKey| key.has_signed(&signed_text(&signed.record), &signed.signature));
        // A key that is given twice would show a reader something that was never signed.
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        Ok(if !is_signed || squeezed(&text).len() != squeezed(&json!(signed).to_string()).len() {
            Err(EDITED)
        } else if key.is_some_and(|key| key.to_string() != signed.key) {
            Err("another key signed it.")
        } else {
            serde_json::from_value(signed.record)
                .map(|record| (record, signed.key))
                .map_err(|_| "it is no record.")
        })
    }

    /// Its standing at the time `now`. `today` has the digests of whatever the user has named.
    pub(crate) fn standing(&self, now: Timestamp, today: &Value) -> Standing {
        let day = |time: Timestamp| time.strftime("%Y-%m-%d").to_string();
        let account = format!(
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
        let caveats = [
            ("Tested only by the owner's own scenarios", &self.controls_on_own_scenarios),
            ("Tests left out", &self.tests_left_out),
            ("Tools in no test", &self.tools_not_tested),
        ];
        let caveats = caveats.iter().filter(|(_, names)| !names.is_empty());
        let account = caveats
            .fold(account, |account, (what, names)| format!("{account} {what}: {}.", names.join(", ")));
        // Whoever names the release and the agent has said all that runs, so a plan that they leave out is gone.
        let is_whole = !today["release"].is_null() && !today["agent"].is_null();
        let (named, unnamed): (Vec<&str>, Vec<&str>) =
            PARTS.into_iter().partition(|part| is_whole || !today[part].is_null());
        let changed: Vec<&str> =
            named.into_iter().filter(|part| today[part]["digest"] != self.files[part]).collect();
        let unnamed: Vec<&str> = unnamed.into_iter().filter(|part| !self.files[part].is_null()).collect();
        let unseen = if unnamed.is_empty() {
            String::new()
        } else {
            format!(" Not compared with what runs today: {}.", unnamed.join(", "))
        };
        let lapse = if !changed.is_empty() {
            format!("Changed since: {}. Run the check again.", changed.join(", "))
        } else if now >= self.lapses {
            format!("It lapsed on {}. Run the check again.", day(self.lapses))
        } else if self.code_unseen && !today["agent"].is_null() {
            "That names no file, so its code may have changed unseen.".to_owned()
        } else {
            return (
                Exit::Passed,
                "current",
                format!("{account} It lapses on {}.{unseen}", day(self.lapses)),
            );
        };
        (Exit::NotJudged, "lapsed", format!("{account} {lapse}"))
    }
}
