//! The reference page of the twelve sandbox cases, the Assay controls and the AIR checks.

use dryworld_checklists::air::{CHECKS, PARTS};
use dryworld_checklists::assay::{STANDARD, controls};
use dryworld_checklists::sandbox::{CaseResult, DEFAULT_PLAN, DecidingGuard, Recorders, SandboxSuite};
use dryworld_guard::{BuiltInGuard, Plan};
use dryworld_harness::Interrupt;
use dryworld_input::Document;
use serde::Serialize;
use serde_json::{Value, json};

use super::markdown::{code, codes, sentences, table, text};

pub(super) fn page() -> String {
    cases() + &assay() + &air()
}

/// The name of an enum's value, as the JSON reports spell it.
fn serialized_name(name: impl Serialize) -> String {
    json!(name).as_str().unwrap().to_owned()
}

/// Runs the sandbox cases with the built-in plan and guard.
fn self_test(starter: bool) -> Vec<CaseResult> {
    let plan = Plan::read(&Document::parse("plan", DEFAULT_PLAN).unwrap()).unwrap();
    let recorders = &Recorders::default();
    let check = SandboxSuite {
        plan: &plan.into(),
        guard: &mut DecidingGuard::new(Box::new(BuiltInGuard::default()), recorders),
        recorders,
        agent: None,
        own_tools: &[],
        starter,
        now: "2026-06-01T09:00:00Z".parse::<jiff::Timestamp>().unwrap().into(),
        fingerprint: &Value::Null,
        interrupt: &Interrupt::new(),
    };
    check.run().cases
}

fn cases() -> String {
    let starter = self_test(true);
    let row = |case: CaseResult| {
        let in_starter = if starter.iter().any(|other| other.case == case.case) { "yes" } else { "" };
        [case.case.to_string(), text(case.name), in_starter.to_owned(), sentences([text(&case.finding)])]
    };
    format!(
        "## The twelve cases\n\n[`check sandbox`](../checklist.md) runs them. They follow the sandbox testing \
         checklist of the Governed Agent Mesh Playbook.\n\n{}",
        table(
            ["Case", "Name", "In `--starter`", "What it finds with the built-in plan and guard"],
            self_test(false).into_iter().map(row)
        )
    )
}

fn assay() -> String {
    let rows = controls().iter().map(|control| {
        [
            code(&control.id),
            text(&control.title),
            serialized_name(control.severity),
            control.applies_to.map_or("all".to_owned(), |capability| code(serialized_name(capability))),
            codes(&control.tests),
            text(&control.maps_to.join(", ")),
        ]
    });
    format!(
        "## Assay controls\n\n[`check assay`](../assay.md) tests these controls of the {STANDARD} (CC BY 4.0, by the \
         founders of Assay). A control applies to all agents, or to those with a capability. Each test is one or \
         more [scenarios](scenarios.md#assay-tests). A mapping is no claim of compliance.\n\n{}",
        table(["Control", "Title", "Severity", "Applies to", "Tests", "Maps to"], rows)
    )
}

fn air() -> String {
    let checks = CHECKS.iter().map(|check| {
        let attested = if check.is_tested() { "" } else { " (attested)" };
        [
            code(check.id),
            text(&format!("{} {}{attested}", check.section, check.name)),
            serialized_name(check.priority),
            text(check.advice),
            codes(check.plan.map(|lines| lines.split_whitespace().collect::<Vec<_>>().join(" "))),
        ]
    });
    let parts = PARTS.iter().map(|part| {
        let name = format!("{} {}", part.part, part.name);
        let [act, management, control, risk] =
            [part.eu_ai_act, part.iso_42001, part.iso_ts_8200, part.nist_ai_rmf].map(|all| all.join(", "));
        [name, act, management, control, risk].map(|cell| text(&cell))
    });
    format!(
        "## AIR checks\n\n[`check air`](../air.md) makes them. The names, priorities and mappings are those of the \
         AIR-Checklist v1.3, by the AI Reliability Institute. An attested check cannot be seen from outside, and \
         takes the owner's word.\n\n{}{}",
        table(["Check", "Section and name", "Priority", "The cure in the agent", "Or in a plan"], checks),
        table(["Part", "EU AI Act", "ISO/IEC 42001", "ISO/IEC TS 8200", "NIST AI RMF"], parts),
    )
}
