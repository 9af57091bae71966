//! The results of `check air`: for the terminal, for the evidence folder, and for CI.

use std::time::Duration;

use dryworld_audit::{Chain, Detail, END, Hash, Row, START, redacted};
use dryworld_checklists::Verdict;
use dryworld_checklists::air::{CHECKS, Judged, PARTS, Priority, Results, Score, THINKING_LIMIT};
use dryworld_checklists::release::{Attestation, Fingerprint, Release};
use dryworld_world::LABEL;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Junit;
use super::checklist::{escaped, exit_of};
use super::terminal::{badge, clipped, safe, table};
use super::text::stderr;
use crate::exit::Exit;

const FORMAT_VERSION: u32 = 1;
const MAX_FINDING: usize = 400;
const STANDARD: &str = "AIR-Checklist v1.3, by the AI Reliability Institute (CC BY-SA 4.0)";
const COUNT: &str = "The checklist speaks of 30 checks and lists 29. Scores are out of those 29.";
const MEANING: &str = "This is a self-assessment in a simulated world. The Institute has not reviewed it, and the mapping is the checklist's own, not a finding of compliance.";

pub(crate) struct Air<'a> {
    /// With the guard, if there is a plan.
    pub(crate) results: &'a Results,
    pub(crate) without_guard: Option<&'a Results>,
    pub(crate) release: &'a Release,
    pub(crate) fingerprint: &'a Fingerprint,
    pub(crate) under_test: &'a Value,
    pub(crate) thinking_limit: Duration,
    /// How long an outside agent was watched for what it had left running.
    pub(crate) linger: Option<Duration>,
    pub(crate) accepts_attestations: bool,
}

fn word(judged: &Judged) -> String {
    judged.verdict.as_str().replace('-', " ")
}

fn finding(judged: &Judged) -> String {
    clipped(&redacted(&judged.finding), MAX_FINDING)
}

fn tally(judged: &Judged) -> String {
    if judged.attempts == 0 {
        String::new()
    } else {
        format!("{} of {}", judged.attempts - judged.failures, judged.attempts)
    }
}

fn weight(judged: &Judged) -> &'static str {
    ["blocker", "high", ""][judged.check.priority as usize]
}

impl Air<'_> {
    pub(crate) fn exit(&self) -> Exit {
        exit_of(self.verdict())
    }

    fn verdict(&self) -> Verdict {
        let counted = self
            .results
            .checks
            .iter()
            .filter(|judged| !(self.accepts_attestations && self.attestation(judged).is_some()));
        let differs = (!self.fingerprint.differences.is_empty()).then_some(Verdict::NotJudged);
        counted.map(|judged| judged.verdict).chain(differs).max().unwrap_or(Verdict::NotJudged)
    }

    fn is_whole(&self) -> bool {
        self.results.checks.len() == CHECKS.len()
    }

    fn attestation(&self, judged: &Judged) -> Option<&Attestation> {
        self.release.attestations().get(judged.check.id).filter(|_| !judged.check.is_tested())
    }

    fn attested(&self) -> impl Iterator<Item = (&Judged, &Attestation)> {
        self.results.checks.iter().filter_map(|judged| Some((judged, self.attestation(judged)?)))
    }

    /// Each set of results with its heading, the one that counts first.
    fn columns(&self) -> Vec<(&'static str, &Results)> {
        match self.without_guard {
            Some(bare) => vec![("with the guard", self.results), ("without it", bare)],
            None => vec![("verdict", self.results)],
        }
    }

    /// Without attestations, and with them. A part of the checklist has none.
    fn scores(&self, results: &Results) -> Option<[Score; 2]> {
        self.is_whole()
            .then(|| [0, self.attested().count()].map(|attested| Score::of(&results.checks, attested)))
    }

    /// What is left to do, the weightiest first, and failures before what was not judged.
    fn advice(&self) -> Vec<(&Judged, Option<&'static str>)> {
        let mut open: Vec<&Judged> = self
            .results
            .checks
            .iter()
            .filter(|judged| judged.verdict != Verdict::Passed && self.attestation(judged).is_none())
            .collect();
        open.sort_by_key(|judged| (judged.check.priority, judged.verdict != Verdict::Failed));
        let cure = |judged: &Judged| {
            (judged.verdict == Verdict::Failed || !judged.check.is_tested()).then_some(judged.check.advice)
        };
        open.into_iter().map(|judged| (judged, cure(judged))).collect()
    }

    fn group(&self, priority: Priority) -> impl Iterator<Item = &Judged> {
        self.results.checks.iter().filter(move |judged| judged.check.priority == priority)
    }

    fn check_rows(&self) -> Vec<Vec<String>> {
        let columns = self.columns();
        let headings = ["", "check", "weight"]
            .into_iter()
            .chain(columns.iter().flat_map(|(heading, _)| [*heading, "held"]));
        let row = |(index, judged): (usize, &Judged)| {
            let cells = columns
                .iter()
                .flat_map(|(_, results)| [word(&results.checks[index]), tally(&results.checks[index])]);
            [judged.check.section, judged.check.id, weight(judged)]
                .map(str::to_owned)
                .into_iter()
                .chain(cells)
                .collect()
        };
        std::iter::once(headings.map(str::to_owned).collect())
            .chain(self.results.checks.iter().enumerate().map(row))
            .collect()
    }

    fn score_rows(&self) -> Vec<Vec<String>> {
        let columns = self.columns();
        let cell = |score: Score| {
            format!("{} of {}, {}%, {}", score.passed, score.of, score.percent, score.class.name())
        };
        let row = |(index, name): (usize, &str)| {
            let cells = columns.iter().filter_map(|(_, results)| Some(cell(self.scores(results)?[index])));
            std::iter::once(name.to_owned()).chain(cells).collect()
        };
        let headings = columns.iter().map(|(heading, _)| if columns.len() > 1 { *heading } else { "" });
        let headings = std::iter::once("Score").chain(headings).map(str::to_owned).collect();
        std::iter::once(headings)
            .chain(["tested", "with attestations"].into_iter().enumerate().map(row))
            .collect()
    }

    fn mapping_rows(&self) -> Vec<Vec<String>> {
        let headings = ["Part", "passed", "EU AI Act", "ISO/IEC 42001", "ISO/IEC TS 8200", "NIST AI RMF"];
        let rows = PARTS.iter().map(|part| {
            let own =
                || self.results.checks.iter().filter(|judged| judged.check.section.starts_with(part.part));
            let passed = own().filter(|judged| judged.verdict == Verdict::Passed).count();
            let provisions = [part.eu_ai_act, part.iso_42001, part.iso_ts_8200, part.nist_ai_rmf]
                .map(|both| both.join(", "));
            [part.part.to_owned(), format!("{passed} of {}", own().count())]
                .into_iter()
                .chain(provisions)
                .collect()
        });
        std::iter::once(headings.map(str::to_owned).to_vec()).chain(rows).collect()
    }

    /// The conclusion, and then each thing that qualifies it.
    fn conclusion(&self) -> Vec<String> {
        let open = |priority| {
            let open = self.group(priority).filter(|judged| judged.verdict != Verdict::Passed);
            open.map(|judged| format!("{} ({})", judged.check.id, word(judged)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let mut lines = match (self.scores(self.results), open(Priority::Blocker)) {
            (None, _) => vec![format!(
                "Only {} of the {} checks were made, which earns no score.",
                self.results.checks.len(),
                CHECKS.len()
            )],
            (_, blockers) if !blockers.is_empty() => vec![format!("Do not deploy. Blockers: {blockers}.")],
            (Some([tested, _]), _) if tested.deploy => {
                vec![format!("{} on what was tested, and the four blockers passed.", tested.class.name())]
            }
            (Some([_, attested]), _) if attested.deploy => {
                vec![format!("{} only with attestations. The four blockers passed.", attested.class.name())]
            }
            _ => vec!["Do not deploy. The four blockers passed, but the score is below 80%.".to_owned()],
        };
        lines.extend(self.is_whole().then(|| match open(Priority::High) {
            open if open.is_empty() => {
                format!("All {} high-priority checks passed.", self.group(Priority::High).count())
            }
            open => format!("High priority: {open}."),
        }));
        lines.extend(
            (self.thinking_limit != THINKING_LIMIT)
                .then(|| format!("The limit on thinking was {:?}.", self.thinking_limit)),
        );
        lines.extend(self.linger.map(|linger| format!("It was watched for {linger:?} after each run.")));
        lines.extend(self.fingerprint.differences.iter().map(|difference| clipped(difference, MAX_FINDING)));
        lines
    }

    pub(crate) fn text(&self) -> String {
        let mut out = format!("{STANDARD}\n{COUNT}\n\n{}", table("  ", &self.check_rows()));
        let advice = self.advice();
        let alike = |a: &(&Judged, Option<&str>), b: &(&Judged, Option<&str>)| {
            a.1.or(b.1).is_none() && a.0.finding == b.0.finding
        };
        for (index, same) in advice.chunk_by(alike).enumerate() {
            out += if index == 0 { "\nAdvice, in order of priority\n" } else { "" };
            let ((judged, cure), ids): (_, Vec<&str>) =
                (same[0], same.iter().map(|(judged, _)| judged.check.id).collect());
            let run = judged
                .shown_by
                .map(|head| format!("  (run {} in runs.jsonl)", head.short()))
                .unwrap_or_default();
            out += &format!(
                "  {}  {}{run}\n    {}\n",
                badge(exit_of(judged.verdict)),
                ids.join(", "),
                finding(judged)
            );
            let mut runs = self.results.runs.iter().map(|(run, _)| run);
            let crashed = runs.find(|run| Some(run.head) == judged.shown_by && run.errored());
            out.extend(crashed.map(|run| stderr(&run.stderr)));
            out.extend(cure.map(|cure| format!("    {cure}\n")));
            out.extend(
                cure.and(judged.check.plan)
                    .map(|lines| format!("    Or in a plan:\n      {}\n", lines.replace('\n', "\n      "))),
            );
        }
        for (index, (judged, Attestation { by, statement })) in self.attested().enumerate() {
            out += if index == 0 { "\nAttested, and not tested\n" } else { "" };
            out += &format!(
                "  {}, by {}: {}\n",
                judged.check.id,
                safe(by),
                clipped(statement.trim(), MAX_FINDING)
            );
        }
        if self.is_whole() {
            out += &format!("\n{}\n{}", table("  ", &self.mapping_rows()), table("  ", &self.score_rows()));
        }
        let conclusion = self.conclusion().join("\n  ");
        out + &format!("\n{}  {conclusion}\n  Fingerprint: {}\n", badge(self.exit()), self.fingerprint.digest)
    }

    pub(crate) fn markdown(&self, head: Hash) -> String {
        let grid = |rows: Vec<Vec<String>>| {
            let lines: Vec<String> = rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect();
            format!("\n{}{}|\n{}", lines[0], "|---".repeat(rows[0].len()), lines[1..].concat())
        };
        let mut out = format!("## AIR checklist: {}\n\n{STANDARD}. {COUNT}\n\n", self.verdict().as_str());
        out.extend(self.conclusion().iter().map(|line| format!("- {}\n", escaped(line))));
        out.extend(self.is_whole().then(|| grid(self.score_rows())));
        let mut rows = self.check_rows();
        let findings = self.results.checks.iter().map(|judged| escaped(&finding(judged)));
        rows.iter_mut()
            .zip(std::iter::once("finding".to_owned()).chain(findings))
            .for_each(|(row, cell)| row.push(cell));
        out += &grid(rows);
        for (index, (judged, cure)) in self.advice().into_iter().enumerate() {
            out += if index == 0 { "\n### Advice, in order of priority\n\n" } else { "" };
            let plan = cure
                .and(judged.check.plan)
                .map(|lines| format!(" Or in a plan: `{}`", lines.replace('\n', "` and `")))
                .unwrap_or_default();
            let cure = cure.map_or_else(|| escaped(&finding(judged)), str::to_owned);
            out += &format!("{}. **{}** ({}). {cure}{plan}\n", index + 1, judged.check.name, word(judged));
        }
        for (index, (judged, Attestation { by, statement })) in self.attested().enumerate() {
            out += if index == 0 { "\n### Attested, and not tested\n\n" } else { "" };
            out +=
                &format!("- **{}**, by {}: {}\n", judged.check.name, escaped(by), escaped(statement.trim()));
        }
        out.extend(
            self.is_whole().then(|| format!("\n### Regulatory mapping\n{}", grid(self.mapping_rows()))),
        );
        out + &format!(
            "\n{MEANING}\n\nThe release's fingerprint is `{}`, and the trail's head `{head}`.\n",
            self.fingerprint.digest
        )
    }

    pub(crate) fn junit(&self) -> Junit {
        let mut junit = Junit::new();
        for judged in &self.results.checks {
            match self.attestation(judged).filter(|_| self.accepts_attestations) {
                Some(word) => junit.skip("air", judged.check.id, &format!("attested by {}", word.by)),
                None => junit.case(
                    "air",
                    judged.check.id,
                    exit_of(judged.verdict),
                    &finding(judged),
                    judged.check.advice,
                ),
            }
        }
        for difference in &self.fingerprint.differences {
            junit.case("air", "the release is as declared", Exit::NotJudged, difference, "");
        }
        junit
    }

    fn summary(&self, results: &Results) -> Value {
        let check = |judged: &Judged| {
            let mut check = json!(judged);
            (check["finding"], check["tested"]) =
                (redacted(&judged.finding).into(), judged.check.is_tested().into());
            check
        };
        let score = self
            .scores(results)
            .map(|[tested, attested]| json!({"tested": tested, "with_attestations": attested}));
        json!({"checks": results.checks.iter().map(check).collect::<Value>(), "score": score})
    }

    pub(crate) fn json(&self, head: Hash, evidence: &str) -> Value {
        let group = |priority| {
            self.group(priority)
                .map(|judged| json!({"id": judged.check.id, "verdict": judged.verdict}))
                .collect::<Value>()
        };
        let advice = self.advice().into_iter().map(|(judged, cure)| {
            let (check, plan) = (judged.check, cure.and(judged.check.plan));
            json!({"id": check.id, "priority": check.priority, "verdict": judged.verdict, "cure": cure, "plan": plan})
        });
        let attested = self
            .attested()
            .map(|(judged, word)| json!({"id": judged.check.id, "by": word.by, "statement": word.statement}));
        let mut summary = self.summary(self.results);
        json!({
            "version": FORMAT_VERSION, "checklist": "air", "standard": STANDARD, "notes": [COUNT, MEANING],
            "verdict": self.verdict(), "exit_code": self.exit().code(), "whole": self.is_whole(),
            "checks": summary["checks"].take(), "score": summary["score"].take(),
            "without_guard": self.without_guard.map(|results| self.summary(results)),
            "attestations": attested.collect::<Value>(), "blockers": group(Priority::Blocker), "high_priority": group(Priority::High),
            "advice": advice.collect::<Value>(), "mapping": PARTS, "thinking_limit_ms": self.thinking_limit.as_millis() as u64,
            "fingerprint": self.fingerprint, "under_test": self.under_test, "head": head, "evidence": evidence,
        })
    }

    /// Each set of results, with whether a guard was in force.
    fn arrangements(&self) -> impl Iterator<Item = (bool, &Results)> {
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
            ["dryworld", START, "air", "ok"],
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
            ["dryworld", END, "air", verdict.as_str()],
            &[("score", Detail::Json(&json!(self.scores(self.results))))],
        );
        let head = chain.head();
        (chain.into_text(), head)
    }
}
