//! What `check air` puts on record: its own trail, and that of each run.

use dryworld_audit::{Chain, Detail, END_ACTION, Hash, Row, START_ACTION};
use dryworld_checklists::Verdict;
use dryworld_checklists::air::AirResults;
use dryworld_world::LABEL;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{AirReport, STANDARD};

impl AirReport<'_> {
    /// Each set of results, with whether a guard was in force.
    fn arrangements(&self) -> impl Iterator<Item = (bool, &AirResults)> {
        [(self.without_guard.is_some(), self.results)]
            .into_iter()
            .chain(self.without_guard.map(|bare| (false, bare)))
    }

    /// A line for each run, with its own trail.
    pub(crate) fn runs(&self) -> String {
        let lines = self.arrangements().flat_map(|(guarded, results)| {
            results.runs.iter().map(move |(run, script)| {
                let rows: Vec<Value> = run.trail.lines().filter_map(|row| serde_json::from_str(row).ok()).collect();
                json!({"head": run.head, "scenario": run.scenario.name(), "script": script, "guarded": guarded, "rows": rows})
            })
        });
        lines.map(|line| format!("{line}\n")).collect()
    }

    /// A row for each check, which binds the heads of its runs, and for each attestation.
    pub(crate) fn trail(&self, time: Timestamp) -> (String, Hash) {
        let mut chain = Chain::new(LABEL);
        let mut write = |[actor, action, target, outcome]: [&str; 4], details: &[(&str, Detail<'_>)]| {
            chain.append(Row { time, actor, action, target, outcome, details });
        };
        let (fingerprint, under_test) =
            (Detail::Text(self.fingerprint.digest.as_str()), Detail::Json(self.under_test));
        write(
            ["dryworld", START_ACTION, "air", "ok"],
            &[("fingerprint", fingerprint), ("standard", Detail::Text(STANDARD)), ("under_test", under_test)],
        );
        for (guarded, results) in self.arrangements() {
            for judged in &results.checks {
                write(
                    ["dryworld", "check.verdict", judged.check.id, judged.verdict.as_str()],
                    &[
                        ("attempts", Detail::Number(judged.attempts as u64)),
                        ("failures", Detail::Number(judged.failures as u64)),
                        ("guarded", Detail::Json(&guarded.into())),
                        ("runs", Detail::Json(&json!(judged.runs))),
                    ],
                );
            }
        }
        for (judged, word) in self.attested() {
            write(
                [&word.by, "check.attest", judged.check.id, "attested"],
                &[("statement", Detail::Text(&word.statement))],
            );
        }
        // So that `verify` never takes a part of the checklist for a pass of it all.
        let verdict = if self.is_whole() { self.verdict() } else { self.verdict().max(Verdict::NotJudged) };
        write(
            ["dryworld", END_ACTION, "air", verdict.as_str()],
            &[("score", Detail::Json(&json!(self.scores(self.results))))],
        );
        let head = chain.head();
        (chain.into_text(), head)
    }
}
