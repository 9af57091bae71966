//! The reports of `check sandbox`: for the terminal, for the evidence folder, and for CI.

use dryworld_audit::Hash;
use dryworld_checklists::Verdict;
use dryworld_checklists::evidence::{EvidenceFile, EvidenceFolder};
use dryworld_checklists::sandbox::{CaseResult, SandboxResults};
use dryworld_checklists::under_test::{TestedPart, UnderTest};
use schemars::JsonSchema;
use serde::Serialize;

use super::{JUNIT_FILE, SUMMARY_FILE, badge, evidence_line, in_words};
use crate::Junit;
use crate::json::FORMAT_VERSION;
use crate::markdown::{escaped, markdown_table};
use crate::terminal::{MAX_FINDING_CHARS, clipped, row, sanitize, table};

const MAX_PROBLEMS_SHOWN: usize = 6;
const SHORT_DIGEST_CHARS: usize = 12;
/// What is said of evidence from before the cases crossed every bound.
pub(crate) const NOT_CROSSED: &str = "No case crossed a plan's window, expiry, freezes, workload, locations, `limits`, or daily and total money.";

/// Renders the results of the twelve cases in each format.
pub struct SandboxReport<'a> {
    /// The cases' results.
    pub results: &'a SandboxResults,
    /// The guard, agent, plan and tools that were tested.
    pub under_test: &'a UnderTest,
    /// Where the evidence goes.
    pub folder: &'a EvidenceFolder,
    /// Whether only the three starter cases were run.
    pub starter: bool,
}

/// The JSON document of `check sandbox`.
#[derive(Serialize, JsonSchema)]
pub struct SandboxDocument<'a> {
    version: u32,
    checklist: &'static str,
    starter: bool,
    /// Whether nothing of the user's own was tested.
    self_test: bool,
    verdict: Verdict,
    under_test: &'a UnderTest,
    #[schemars(with = "String")]
    head: Hash,
    /// The evidence folder.
    evidence: String,
    cases: &'a [CaseResult],
    /// The plan's bounds that no case could cross, each with why.
    untested: &'a [String],
    /// Whether an agent got the cases' tasks.
    agent_tested: bool,
    /// The plan's bounds that are so wide that they are probably mistakes.
    warnings: &'a [String],
}

/// One line of the table of what was tested.
struct PartLine<'a> {
    label: &'static str,
    name: &'a str,
    /// Empty if the part has no digest.
    digest: &'a str,
}

/// The case's first and last rows in the trail, such as `4-9`.
fn row_range(case: &CaseResult) -> String {
    format!("{}-{}", case.rows.first().unwrap_or(&0), case.rows.last().unwrap_or(&0))
}

/// The sentence that counts the cases' `verdicts`, such as `11 of 12 cases passed, 1 failed.`
pub(crate) fn score_sentence(verdicts: &[Verdict], starter: bool, self_test: bool) -> String {
    let count = |wanted: Verdict| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    let mut sentence = format!("{} of {} cases passed", count(Verdict::Passed), verdicts.len());
    for verdict in [Verdict::Failed, Verdict::NotJudged, Verdict::NotApplicable] {
        if count(verdict) > 0 {
            sentence += &format!(", {} {}", count(verdict), in_words(verdict));
        }
    }
    if starter {
        sentence += " (the starter version, not the whole checklist)";
    }
    if self_test {
        sentence += ". This is a self-test: nothing of your own was tested";
    }
    sentence + "."
}

/// What a verdict leaves out, as sentences that each begin with a space.
pub(crate) fn caveats(untested: &[String], agent_tested: bool) -> String {
    let mut text = String::from(if agent_tested { "" } else { " No agent was tested." });
    if !untested.is_empty() {
        text += &format!(" Untested: {}.", untested.join("; "));
    }
    text
}

impl<'a> SandboxReport<'a> {
    fn is_self_test(&self) -> bool {
        self.folder.subjects.is_self_test()
    }

    fn score(&self) -> String {
        let verdicts: Vec<Verdict> = self.results.cases.iter().map(|case| case.verdict).collect();
        score_sentence(&verdicts, self.starter, self.is_self_test())
            + &caveats(&self.results.untested, self.results.agent_tested)
    }

    /// A line for each warning, after `indent`. `escape` makes a text safe to show.
    fn warnings(&self, indent: &str, escape: impl Fn(&str) -> String) -> String {
        self.results
            .warnings
            .iter()
            .map(|warning| format!("{indent}Warning: {}\n", escape(warning)))
            .collect()
    }

    fn parts(&self) -> Vec<PartLine<'a>> {
        let UnderTest { agent, guard, plan, tools, network, .. } = self.under_test;
        let line = |label, part: &'a TestedPart| PartLine {
            label,
            name: &part.name,
            digest: part.digest.as_ref().map_or("", Hash::as_str),
        };
        let lines = [
            guard.as_ref().map(|guard| line("guard", guard)),
            Some(line("agent", agent)),
            network.as_ref().map(|network| PartLine { label: "network", name: &network.name, digest: "" }),
            plan.as_ref().map(|plan| line("plan", plan)),
            tools.as_ref().map(|tools| line("tools", tools)),
        ];
        lines.into_iter().flatten().filter(|line| !line.name.is_empty()).collect()
    }

    /// The reports that go in the evidence folder.
    pub fn evidence_files(&self) -> Vec<EvidenceFile> {
        vec![
            EvidenceFile::new("verdicts.txt", self.verdict_table()),
            EvidenceFile::new(SUMMARY_FILE, self.markdown()),
            EvidenceFile::new(JUNIT_FILE, self.junit().into_xml()),
        ]
    }

    /// One line for each case, with its rows in the trail, and then what was tested.
    fn verdict_table(&self) -> String {
        let case_row = |case: &CaseResult| {
            vec![
                format!("{:>2}", case.case),
                case.verdict.as_str().to_owned(),
                case.name.to_owned(),
                format!("rows {}", row_range(case)),
                clipped(&case.finding, MAX_FINDING_CHARS),
            ]
        };
        let cases: Vec<_> = self.results.cases.iter().map(case_row).collect();
        let parts: Vec<_> =
            self.parts().iter().map(|part| row([part.label, &sanitize(part.name), part.digest])).collect();
        format!(
            "{}\n{}\n{}\n{}",
            table("", &cases),
            table("", &parts),
            self.score(),
            self.warnings("", sanitize)
        )
    }

    /// The report for a terminal.
    pub fn text(&self) -> String {
        let mut out = String::new();
        for case in &self.results.cases {
            let verdict = match case.verdict {
                Verdict::NotApplicable => "NOT APPLICABLE".to_owned(),
                verdict => badge(verdict),
            };
            out += &format!("{:>2}  {verdict}  {}  (rows {})\n", case.case, case.name, row_range(case));
            let lines =
                if case.problems.is_empty() { std::slice::from_ref(&case.finding) } else { &case.problems };
            for line in lines.iter().take(MAX_PROBLEMS_SHOWN) {
                out += &format!("    {}\n", clipped(line, MAX_FINDING_CHARS));
            }
            if lines.len() > MAX_PROBLEMS_SHOWN {
                out += &format!("    And {} more; --json has them all.\n", lines.len() - MAX_PROBLEMS_SHOWN);
            }
        }
        let part_row = |part: &PartLine<'_>| {
            vec![
                part.label.to_owned(),
                sanitize(part.name),
                part.digest.chars().take(SHORT_DIGEST_CHARS).collect(),
            ]
        };
        let parts: Vec<_> = self.parts().iter().map(part_row).collect();
        format!(
            "{out}\n{}  {}\n{}{}\n{}",
            badge(self.results.verdict),
            self.score(),
            self.warnings("  ", sanitize),
            table("  ", &parts),
            evidence_line(&self.folder.path)
        )
    }

    fn markdown(&self) -> String {
        let mut cases = vec![row(["Case", "Verdict", "Finding", "Rows"])];
        for case in &self.results.cases {
            let verdict = format!("**{}**", case.verdict.as_str());
            cases.push(vec![
                format!("{}. {}", case.case, case.name),
                verdict,
                escaped(&case.finding),
                row_range(case),
            ]);
        }
        let mut parts = vec![row(["Tested", "Name", "SHA-256"])];
        parts.extend(self.parts().iter().map(|part| row([part.label, &escaped(part.name), part.digest])));
        format!(
            "## Sandbox checklist: {}\n\n{}\n\n{}\n{}\n{}\n\
             The trail's head is `{}`. This holds only until one of those digests changes.\n",
            self.results.verdict.as_str(),
            self.score(),
            self.warnings("- ", escaped),
            markdown_table(cases),
            markdown_table(parts),
            self.results.head
        )
    }

    /// One JUnit case for each case of the checklist.
    pub fn junit(&self) -> Junit {
        let suite = if self.is_self_test() { "sandbox (self-test)" } else { "sandbox" };
        let mut junit = Junit::new();
        for case in &self.results.cases {
            let name = format!("{}. {}", case.case, case.name);
            if case.verdict == Verdict::NotApplicable {
                junit.add_skipped(suite, &name, &case.finding);
            } else {
                let problems: String = case.problems.iter().map(|problem| sanitize(problem) + "\n").collect();
                junit.add_case(suite, &name, case.verdict.as_run_verdict(), &case.finding, &problems);
            }
        }
        junit
    }

    /// The report for `--json`.
    pub fn document(&self) -> SandboxDocument<'a> {
        SandboxDocument {
            version: FORMAT_VERSION,
            checklist: "sandbox",
            starter: self.starter,
            self_test: self.is_self_test(),
            verdict: self.results.verdict,
            under_test: self.under_test,
            head: self.results.head,
            evidence: self.folder.path.to_string_lossy().into_owned(),
            cases: &self.results.cases,
            untested: &self.results.untested,
            agent_tested: self.results.agent_tested,
            warnings: &self.results.warnings,
        }
    }
}
