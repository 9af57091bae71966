//! The walk through docs/tutorial.md.

use super::reader::PageRunner;
use crate::workspace::doc_block;

const SCENARIO: &str = "first-test/scenarios/first-task.yaml";
/// Few runs, among which a reply to the refund is lost.
const FEW_RUNS: &str = "--runs 6 --faults lost-reply";

pub(super) fn tutorial(page: &mut PageRunner) {
    page.check_out(&["agents/python/late_parcel_agent.py"]);
    page.run("mkdir", 0);
    page.run("cp", 0);
    page.run("dryworld init --task", 0)
        .says("the field `charge`")
        .says("Next: dryworld init -- python3 agent.py");
    let answer = doc_block("docs/tutorial.md", "yaml");
    page.here.write(SCENARIO, page.here.read(SCENARIO).replace("- result: {}", answer.trim()));
    page.run("dryworld init", 0).says("7.00 USD").says("Next: dryworld run");
    page.run_with_flags("dryworld run", FEW_RUNS, 1).says("no-double-charge");
    page.run("dryworld show", 0).says("<- no-double-charge");
    page.run("dryworld report", 0);
    page.apply_diff("first-test/agent.py");
    page.run("dryworld replay", 0).says("now holds");
    page.run_with_flags("dryworld run", FEW_RUNS, 0);
    page.run("cp", 0);
    page.run("dryworld replay regressions", 0).says("now holds");
}
