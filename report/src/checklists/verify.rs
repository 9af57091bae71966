//! What `verify` says about a trail, an evidence folder or a pilot record.

use dryworld_audit::{END_ACTION, Hash, LIVE_LABEL, VerifiedTrail};
use dryworld_checklists::Verdict;
use dryworld_checklists::evidence::{Inspection, TrailFinding, TrailInspection};
use schemars::JsonSchema;
use serde::Serialize;

use crate::json::FORMAT_VERSION;
use crate::terminal::{counted, sanitize};

/// The JSON document of `verify` for a trail.
#[derive(Serialize, JsonSchema)]
pub struct TrailDocument {
    version: u32,
    /// `intact`, `open` or `broken`.
    status: &'static str,
    finding: String,
    /// The line at which the hash chain breaks, if it does.
    line: Option<u64>,
    /// The number of rows, if the hash chain is intact.
    rows: Option<u64>,
    #[schemars(with = "Option<String>")]
    head: Option<Hash>,
    /// The verdict in the trail's closing row.
    verdict: Option<String>,
}

impl TrailDocument {
    /// Describes `inspection`.
    pub fn new(inspection: &TrailInspection) -> Self {
        let status = match inspection.verdict() {
            Verdict::Passed => "intact",
            Verdict::NotJudged | Verdict::NotApplicable => "open",
            Verdict::Failed => "broken",
        };
        match inspection {
            TrailInspection::BrokenChain(error) => Self {
                version: FORMAT_VERSION,
                status,
                finding: format!("{error}."),
                line: Some(error.line),
                rows: None,
                head: None,
                verdict: None,
            },
            TrailInspection::IntactChain(trail, finding) => Self {
                version: FORMAT_VERSION,
                status,
                finding: describe(trail, finding),
                line: None,
                rows: Some(trail.rows),
                head: Some(trail.head),
                verdict: trail.verdict.clone(),
            },
        }
    }

    /// The same as one line of text, about the file called `name`.
    pub fn text(&self, name: &str) -> String {
        status_line(self.status, name, &self.finding)
    }
}

fn describe(trail: &VerifiedTrail, finding: &TrailFinding) -> String {
    let rows = counted(trail.rows, "row");
    let head = trail.head;
    let verdict = trail.verdict.as_deref().unwrap_or_default();
    match finding {
        TrailFinding::NotSigned(flaw) => flaw.to_string(),
        TrailFinding::Truncated => {
            format!("it ends after {rows} without `{END_ACTION}`, so its end was cut off.")
        }
        TrailFinding::WrongHead => {
            format!("its head is {head}, not the one given, so it was cut or rewritten.")
        }
        TrailFinding::StillOpen => {
            let kind = if trail.label == LIVE_LABEL { "live trail" } else { "guard's log" };
            format!("{rows} are intact up to {head}, but this {kind} is not yet closed.")
        }
        TrailFinding::MatchesHead => {
            format!("{rows} lead to the given head. The run's verdict is {verdict}.")
        }
        TrailFinding::Signed => {
            format!("{rows} lead to {head}, which that key signed. The run's verdict is {verdict}.")
        }
        TrailFinding::Unanchored => format!(
            "{rows} lead to {head}. The run's verdict is {verdict}. Give --head or --key to check that it was not rewritten from start to end."
        ),
    }
}

/// The JSON document of `verify` for an evidence folder or a pilot record.
#[derive(Serialize, JsonSchema)]
pub struct EvidenceDocument {
    version: u32,
    /// `current`, `out-of-date`, `lapsed` or `broken`.
    status: &'static str,
    finding: String,
}

impl EvidenceDocument {
    /// Describes `inspection`.
    pub fn new(inspection: &Inspection) -> Self {
        Self {
            version: FORMAT_VERSION,
            status: inspection.status.as_str(),
            finding: inspection.finding.clone(),
        }
    }

    /// The same as one line of text, about the folder or file called `name`.
    pub fn text(&self, name: &str) -> String {
        status_line(self.status, name, &self.finding)
    }
}

fn status_line(status: &str, name: &str, finding: &str) -> String {
    format!("{}  {}: {}\n", status.to_uppercase().replace('-', " "), sanitize(name), sanitize(finding))
}
