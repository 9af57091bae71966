//! The files in the evidence folder of a sandbox check.

use super::{EvidenceError, EvidenceFile, EvidenceFolder, TRAIL};
use crate::sandbox::SandboxResults;

impl EvidenceFolder {
    /// Writes the evidence of a sandbox check: the trail, the guard's log, the text of the plan, and the rendered `reports`.
    pub fn write_sandbox_results(
        &self,
        results: &SandboxResults,
        plan_text: &str,
        reports: Vec<EvidenceFile>,
    ) -> Result<(), EvidenceError> {
        let guard_log =
            results.guard_log.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let mut files = vec![
            EvidenceFile::new(TRAIL, &results.trail),
            EvidenceFile::new("guard-log.jsonl", guard_log),
            EvidenceFile::new("plan.yaml", plan_text),
        ];
        files.extend(reports);
        self.write(&files, results.head)
    }
}
