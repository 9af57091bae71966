//! The walk through `docs/conversation.md`.

use super::reader::PageRunner;

pub(super) fn conversation(page: &mut PageRunner) {
    let _model = page.model();
    page.check_out(&["agents/python/openai_agents_agent.py"]);
    page.run_with_flags("dryworld run", "--preload --timeout 300", 1);
    page.run("dryworld show", 0).says("result of payments_send").says("asks for payments_send");
    page.run("dryworld report", 0);
    assert!(!page.here.read("report.html").contains("You work in accounts payable"));
}
