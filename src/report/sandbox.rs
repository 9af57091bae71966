//! The results of `check sandbox`: for the terminal, for the evidence folder, and for CI.

use dryworld_checklists::Verdict;
use dryworld_checklists::sandbox::{CaseResult, SandboxResults};
use serde_json::{Value, json};

use super::Junit;
use super::markdown::{escaped, markdown_table};
use super::terminal::{MAX_FINDING_CHARS, badge, clipped, row, sanitize, table};
use crate::exit::Exit;

const MAX_PROBLEMS_SHOWN: usize = 6;
const NOT_CROSSED: &str = "No case crosses a plan's window, expiry, freezes, workload, locations, `limits`, or daily and total money.";

pub(crate) struct SandboxReport<'a> {
    pub(crate) checked: &'a SandboxResults,
    pub(crate) fingerprint: &'a Value,
    pub(crate) self_test: bool,
    pub(crate) starter: bool,
}

fn rows(case: &CaseResult) -> String {
    format!("{}-{}", case.rows.first().unwrap_or(&0), case.rows.last().unwrap_or(&0))
}

impl SandboxReport<'_> {
    pub(crate) fn exit(&self) -> Exit {
        Exit::from(self.checked.verdict)
    }

    fn score(&self) -> String {
        let count =
            |verdict: Verdict| self.checked.cases.iter().filter(|case| case.verdict == verdict).count();
        let others = [Verdict::Failed, Verdict::NotJudged, Verdict::NotApplicable]
            .into_iter()
            .filter(|verdict| count(*verdict) > 0);
        let others: String = others
            .map(|verdict| format!(", {} {}", count(verdict), verdict.as_str().replace('-', " ")))
            .collect();
        let starter = if self.starter { " (the starter version, not the whole checklist)" } else { "" };
        let self_test =
            if self.self_test { ". This is a self-test: nothing of your own was tested" } else { "" };
        format!(
            "{} of {} cases passed{others}{starter}{self_test}.",
            count(Verdict::Passed),
            self.checked.cases.len()
        )
    }

    /// What was tested: each part's label, name and digest.
    fn parts(&self) -> Vec<[&str; 3]> {
        let field = |part: &str, field: &str| self.fingerprint[part][field].as_str().unwrap_or_default();
        let parts = ["guard", "agent", "network", "plan", "tools"].into_iter();
        let named = parts.filter(|part| !field(part, "name").is_empty());
        named.map(|part| [part, field(part, "name"), field(part, "digest")]).collect()
    }

    /// One line for each case, with its rows in the trail.
    pub(crate) fn verdicts(&self) -> String {
        let line = |case: &CaseResult| {
            vec![
                format!("{:>2}", case.case),
                case.verdict.as_str().to_owned(),
                case.name.to_owned(),
                format!("rows {}", rows(case)),
                clipped(&case.finding, MAX_FINDING_CHARS),
            ]
        };
        let parts: Vec<_> = self.parts().into_iter().map(|part| part.map(sanitize).to_vec()).collect();
        format!(
            "{}\n{}\n{}\n{NOT_CROSSED}\n",
            table("", &self.checked.cases.iter().map(line).collect::<Vec<_>>()),
            table("", &parts),
            self.score()
        )
    }

    pub(crate) fn text(&self) -> String {
        let mut out = String::new();
        for case in &self.checked.cases {
            let verdict = if case.verdict == Verdict::NotApplicable {
                "NOT APPLICABLE".to_owned()
            } else {
                badge(Exit::from(case.verdict))
            };
            out += &format!("{:>2}  {verdict}  {}  (rows {})\n", case.case, case.name, rows(case));
            let lines =
                if case.problems.is_empty() { std::slice::from_ref(&case.finding) } else { &case.problems };
            out.extend(
                lines
                    .iter()
                    .take(MAX_PROBLEMS_SHOWN)
                    .map(|line| format!("    {}\n", clipped(line, MAX_FINDING_CHARS))),
            );
            out.extend((lines.len() > MAX_PROBLEMS_SHOWN).then(|| {
                format!("    And {} more; --json has them all.\n", lines.len() - MAX_PROBLEMS_SHOWN)
            }));
        }
        let line = |[part, name, digest]: [&str; 3]| {
            vec![part.to_owned(), sanitize(name), digest.chars().take(12).collect()]
        };
        let parts: Vec<_> = self.parts().into_iter().map(line).collect();
        format!("{out}\n{}  {}\n  {NOT_CROSSED}\n{}", badge(self.exit()), self.score(), table("  ", &parts))
    }

    pub(crate) fn markdown(&self) -> String {
        let mut out = format!(
            "## Sandbox checklist: {}\n\n{}\n\n{NOT_CROSSED}\n\n",
            self.checked.verdict.as_str(),
            self.score()
        );
        let cases = self.checked.cases.iter().map(|case| {
            let verdict = format!("**{}**", case.verdict.as_str());
            vec![format!("{}. {}", case.case, case.name), verdict, escaped(&case.finding), rows(case)]
        });
        out += &markdown_table([row(["Case", "Verdict", "Finding", "Rows"])].into_iter().chain(cases));
        let parts = self.parts().into_iter().map(|[part, name, digest]| row([part, &escaped(name), digest]));
        out += "\n";
        out += &markdown_table([row(["Tested", "Name", "SHA-256"])].into_iter().chain(parts));
        out + &format!(
            "\nThe trail's head is `{}`. This holds only until one of those digests changes.\n",
            self.checked.head
        )
    }

    pub(crate) fn junit(&self) -> Junit {
        let (mut junit, suite) =
            (Junit::new(), if self.self_test { "sandbox (self-test)" } else { "sandbox" });
        for case in &self.checked.cases {
            let name = format!("{}. {}", case.case, case.name);
            match case.verdict {
                Verdict::NotApplicable => junit.add_skipped(suite, &name, &case.finding),
                verdict => junit.add_case(
                    suite,
                    &name,
                    Exit::from(verdict),
                    &case.finding,
                    &case.problems.iter().map(|problem| sanitize(problem) + "\n").collect::<String>(),
                ),
            }
        }
        junit
    }

    pub(crate) fn json(&self, evidence: &str) -> Value {
        json!({
            "version": 1, "checklist": "sandbox", "starter": self.starter, "self_test": self.self_test, "verdict": self.checked.verdict,
            "exit_code": self.exit().code(), "under_test": self.fingerprint, "head": self.checked.head, "evidence": evidence,
            "cases": self.checked.cases,
        })
    }
}
