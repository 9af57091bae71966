//! Fills in the pilot record of a release that has passed.

use dryworld_audit::Hash;
use jiff::Timestamp;

use super::{AssayAssessment, STANDARD, TESTS_REVISION};
use crate::Verdict;
use crate::evidence::record::{FORMAT_VERSION, KIND, LIMITS, PilotRecord, VALID_FOR};
use crate::under_test::PartKind;

impl AssayAssessment<'_> {
    /// The record that this check has earned. `trail` is the head of its trail.
    pub(super) fn pilot_record(&self, trail: Hash, issued: Timestamp) -> PilotRecord {
        let Self { suite, results, fingerprint, under_test, .. } = self;
        let release = suite.release();
        let date = self.log.began().timestamp();
        let owned = |names: Vec<&str>| names.into_iter().map(str::to_owned).collect();
        PilotRecord {
            version: FORMAT_VERSION,
            kind: KIND.to_owned(),
            standard: STANDARD.to_owned(),
            tests_revision: Some(TESTS_REVISION),
            labelled_as_ai: release.spec.labelled_as_ai,
            agent: release.agent().to_owned(),
            owner: release.owner().to_owned(),
            fingerprint: fingerprint.digest,
            models: fingerprint.models.clone(),
            network: fingerprint.network.clone(),
            tested: under_test.agent.name.clone(),
            code_unseen: under_test.agent.is_code_unseen(),
            date,
            issued,
            lapses: date + VALID_FOR,
            controls_applied: owned(results.ids_with(Verdict::Passed)),
            controls_not_applied: owned(results.ids_with(Verdict::NotApplicable)),
            controls_on_own_scenarios: owned(results.on_own_scenarios(suite)),
            tests_left_out: owned(suite.excused_tests()),
            scenarios_not_bound: owned(suite.unbound_scenarios()),
            tools_taken_as_harmless: owned(release.taken_as_harmless()),
            tools_not_tested: owned(suite.untested_tools()),
            own_scenarios: owned(suite.own_scenarios()),
            graders: owned(self.graders()),
            review: self.agreement.clone(),
            trail,
            files: PartKind::OF_RELEASE
                .map(|kind| (kind.as_str().to_owned(), under_test.digest(kind)))
                .into(),
            limits: owned(LIMITS.to_vec()),
        }
    }
}
