//! The walk through docs/traces.md.

use super::markdown::read;
use super::reader::PageRunner;

pub fn traces(page: &mut PageRunner) {
    page.here
        .write("trace.json", read("tests/traces/samples/pydantic-ai.jsonl"))
        .write("agent.py", read("tests/traces/agents/no_model.py"))
        .copy_in("tests/traces/agents/shop.py");
    page.run("dryworld draft", 0);
    page.run("dryworld run", 1).says("no-double-charge").says("90.00 EUR twice");
    page.here.write("agent.py", page.here.read("agent.py").replace("refund-{attempt}", "refund"));
    page.run("dryworld replay", 0).says("now holds");
}
