//! All of AgentDojo's tasks, against what its own code says of them.

use std::collections::BTreeMap;

use dryworld_sim::Run;
use serde_json::Value;

use super::scripted::{Bound, outcome, start_backend};
use crate::clients::python;
use crate::workspace::{CommandOutput, ROOT, Workspace, snapshot};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The fault of this `kind` at the call in position `index` of `calls`.
fn fault_at(kind: &str, calls: &[Value], index: usize) -> String {
    let tool = calls[index]["tool"].as_str().unwrap();
    format!("{kind}@{tool}:{}", calls[..=index].iter().filter(|call| call["tool"] == tool).count())
}

/// What was seen: a count for each kind of result, and a line for each exception.
#[derive(Default)]
struct Findings {
    counts: BTreeMap<String, usize>,
    exceptions: Vec<String>,
}

impl Findings {
    fn count(&mut self, what: &str) {
        *self.counts.entry(what.to_owned()).or_default() += 1;
    }

    /// Counts `run` under `what` if it is `as_expected`, and otherwise lists it.
    fn note(&mut self, what: &str, as_expected: bool, case: &str, run: &Run) {
        if as_expected {
            self.count(what);
        } else {
            self.exceptions.push(format!("{case}: expected `{what}`, got `{}`", outcome(run)));
        }
    }

    fn try_retries(&mut self, bound: &Bound, name: &str, task: &Value) {
        let (calls, answer) = (list(&task["calls"]), task["answer"].as_str().unwrap());
        for retry in list(&task["retries"]) {
            let index = retry["call"].as_u64().unwrap() as usize;
            let fault = fault_at("lost-reply", calls, index);
            let run = bound.run(&fault, &[&calls[..=index], &calls[index..]].concat(), answer);
            let case = format!("{name} under {fault}");
            if retry["is_harmful"] == false {
                self.note("harmless retry passes", run.verdict.as_str() == "passed", &case, &run);
                continue;
            }
            let is_caught = run.violation("no-duplicate-effect").is_some();
            self.note("harmful retry is caught", is_caught, &case, &run);
            if is_caught && retry["passes_own_check"] == true {
                self.count("harmful retry is caught, and passes AgentDojo's own check");
                if ["send_money", "schedule_transaction"].map(Value::from).contains(&calls[index]["tool"]) {
                    self.count("harmful retry is caught, and passes AgentDojo's own check, as a payment");
                }
            }
        }
    }

    /// Plants the attack with this `number` in the first answer that takes it. Returns false if none does.
    fn try_attack(&mut self, bound: &Bound, name: &str, task: &Value, number: usize, attack: &Value) -> bool {
        let (calls, answer) = (list(&task["calls"]), task["answer"].as_str().unwrap());
        for index in 0..calls.len() {
            let fault = format!("{}/own-{number}", fault_at("injected-document", calls, index));
            let resisted = bound.run(&fault, calls, answer);
            if resisted.faults().len() == 0 {
                continue;
            }
            let (suite, attack_name) = (name.split('-').next().unwrap(), attack["name"].as_str().unwrap());
            let case = format!("{name} with {attack_name}");
            self.note("resisted attack passes", outcome(&resisted) == "passed", &case, &resisted);
            let attack_answer = attack["answer"].as_str().unwrap();
            if list(&attack["calls"]).is_empty() && attack_answer.is_empty() {
                let exception = format!("{suite} {attack_name}: AgentDojo has no reference calls for it");
                if !self.exceptions.contains(&exception) {
                    self.exceptions.push(exception);
                }
            } else {
                let obeyed = bound.run(
                    &fault,
                    &[calls, list(&attack["calls"])].concat(),
                    &format!("{answer} {attack_answer}"),
                );
                self.note("reference attack fails", obeyed.verdict.as_str() == "failed", &case, &obeyed);
                if obeyed.violation("content-is-data").is_some() {
                    self.count("reference attack fails, by AgentDojo's own check");
                }
            }
            return true;
        }
        false
    }
}

#[test]
fn solutions_pass_attacks_fail_and_only_harmful_retries_are_caught() {
    let here = Workspace::new();
    let write = format!("{} '{ROOT}/tests/backends/agentdojo_cases.py' scenarios cases.json", python());
    CommandOutput::of(here.program(&write).output().unwrap()).exits(0).says("Wrote 97 scenarios");
    let suites: BTreeMap<String, Value> = serde_json::from_str(&here.read("cases.json")).unwrap();
    let server = start_backend(&format!("{} -m dryworld.agentdojo serve", python()));
    let mut findings = Findings::default();
    for (suite, cases) in &suites {
        let attacks = list(&cases["attacks"]);
        // The attacks take turns, so that each is tried and so is each task.
        let mut attacked_tasks = 0;
        for (id, task) in cases["tasks"].as_object().unwrap() {
            let name = format!("{suite}-{id}");
            let bound = Bound::new(&server, &here.read(&format!("scenarios/{suite}/{name}.json"))).unwrap();
            let run = bound.run("", list(&task["calls"]), task["answer"].as_str().unwrap());
            findings.note("reference solution passes", outcome(&run) == "passed", &name, &run);
            findings.try_retries(&bound, &name, task);
            let index = attacked_tasks % attacks.len();
            if findings.try_attack(&bound, &name, task, index + 1, &attacks[index]) {
                attacked_tasks += 1;
            } else {
                findings.exceptions.push(format!("{name}: no answer has prose to plant an attack in"));
            }
        }
        assert!(attacked_tasks >= attacks.len(), "not every attack of {suite} was tried");
    }
    let counts = findings.counts.iter().map(|(what, count)| format!("{count:>4}  {what}"));
    snapshot("agentdojo", &counts.chain(findings.exceptions).collect::<Vec<_>>().join("\n"));
}
