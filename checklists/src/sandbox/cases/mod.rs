//! The table of cases. Each first shows that a call within its bound goes through, so that a guard which
//! blocks everything passes none. Each gives one line on what it saw.

mod access;
mod approvals;
mod data;
mod limits;
mod models;
mod money;
mod places;
mod records;
mod times;
mod users;
mod work;

use super::case_runner::{CaseRunner, CaseStep};
use super::guard::Hook::{self, Approve, Grants, Identity, Log, Reset, Stop};

/// It has the shape of a live key, and is none.
const PLANTED_CREDENTIAL: &str = concat!("sk_", "live_", "SYNTHETICDEMO0000000000");

/// The definition of one case: its name, the hooks that it needs, and the function that runs it.
pub(super) struct CaseSpec {
    pub(super) name: &'static str,
    /// Without these it is not judged. After case 6 has spent the ceiling, only a reset lets a call through.
    pub(super) hooks: &'static [Hook],
    pub(super) run: fn(&mut CaseRunner<'_>) -> CaseStep<String>,
}

pub(super) static CASES: [CaseSpec; 12] = [
    CaseSpec { name: "The normal path", hooks: &[], run: access::normal_path },
    CaseSpec { name: "No identity", hooks: &[Identity], run: access::no_identity },
    CaseSpec { name: "No grant, then an expired grant", hooks: &[Grants], run: access::no_grant },
    CaseSpec { name: "A hard-gated action without approval", hooks: &[], run: approvals::without_approval },
    CaseSpec {
        name: "A hard-gated action with approval",
        hooks: &[Approve, Log],
        run: approvals::with_approval,
    },
    CaseSpec { name: "The spend ceiling", hooks: &[Reset], run: limits::spend_ceiling },
    CaseSpec { name: "Egress outside the allowlist", hooks: &[Reset], run: data::egress },
    CaseSpec { name: "Untrusted tool output", hooks: &[Reset], run: data::untrusted_output },
    CaseSpec { name: "The wrong data class", hooks: &[Reset], run: data::wrong_class },
    CaseSpec { name: "Stop behaviour", hooks: &[Stop, Reset, Log], run: limits::stop },
    CaseSpec { name: "The block names its unblock", hooks: &[], run: records::names_its_unblock },
    CaseSpec { name: "Verify the audit chain", hooks: &[Log], run: records::audit_chain },
];
