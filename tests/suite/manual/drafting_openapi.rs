//! The walk through the OpenAPI part of docs/drafting.md.

use super::reader::PageRunner;
use crate::workspace::doc_blocks;

pub fn from_openapi(page: &mut PageRunner) {
    page.here.copy_in("agents/python/orders-openapi.yaml").copy_in("agents/python/orders_agent.py");
    page.run("dryworld draft", 0).says("it is taken for a refund of {cents} EUR in minor units");

    let blocks = doc_blocks("docs/drafting.md", "yaml");
    let (task_and_intents, later_answer) = (&blocks[0], &blocks[1]);
    let first_answers = "    answers:\n";
    let edited = page.here.read("orders.yaml").replacen(
        first_answers,
        &format!("{first_answers}      {later_answer}"),
        1,
    );
    page.here.write("orders.yaml", edited + task_and_intents);

    page.substitute("--runs 6", "--runs 3");
    page.run("dryworld run", 1).says("no-double-charge").says("twice");
    page.run("dryworld run", 0).says("3 finished the task");
}
