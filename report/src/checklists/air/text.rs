//! The AIR report for people: in a terminal, and as Markdown.

use dryworld_checklists::air::{Advice, AttestedCheck, Priority, STANDARD, THINKING_LIMIT};

use super::conclusion::{AirConclusion, CheckVerdict};
use super::tables::{check_rows, mapping_rows, score_rows};
use super::{AirReport, COUNT_NOTE, DISCLAIMER, short_finding};
use crate::checklists::{badge, evidence_line, in_words};
use crate::markdown::{escaped, markdown_table};
use crate::terminal::{MAX_FINDING_CHARS, clipped, sanitize, table};
use crate::text::stderr_tail;

impl AirReport<'_> {
    /// Whether the agent may be deployed, and then a line for each thing that qualifies that.
    fn conclusion(&self) -> Vec<String> {
        let assessment = self.assessment;
        let verdicts_with = |priority| {
            let results = assessment.with_priority(priority);
            results.map(|result| CheckVerdict { id: result.check.id, verdict: result.verdict }).collect()
        };
        let conclusion = AirConclusion {
            deployment: assessment.deployment(),
            checks_made: assessment.results.checks.len(),
            blockers: verdicts_with(Priority::Blocker),
            high_priority: verdicts_with(Priority::High),
        };
        let mut lines = conclusion.lines();
        if assessment.thinking_limit != THINKING_LIMIT {
            lines.push(format!("The limit on thinking was {:?}.", assessment.thinking_limit));
        }
        if let Some(linger) = assessment.linger {
            lines.push(format!("It was watched for {linger:?} after each run."));
        }
        for difference in &assessment.fingerprint.differences {
            lines.push(clipped(difference, MAX_FINDING_CHARS));
        }
        lines
    }

    /// The report for a terminal.
    pub fn text(&self) -> String {
        let assessment = self.assessment;
        let mut out = format!("{STANDARD}\n{COUNT_NOTE}\n\n{}", table("  ", &check_rows(assessment)));
        let advice = assessment.advice();
        if !advice.is_empty() {
            out += "\nAdvice, in order of priority\n";
        }
        // Neighbouring checks that were not judged for the same reason are listed together.
        let same_reason = |a: &Advice<'_>, b: &Advice<'_>| {
            a.cure.is_none() && b.cure.is_none() && a.result.finding == b.result.finding
        };
        for group in advice.chunk_by(same_reason) {
            out += &self.advice_text(group);
        }
        let attested = assessment.attested();
        if !attested.is_empty() {
            out += "\nAttested, and not tested\n";
        }
        for AttestedCheck { result, attestation } in attested {
            let statement = clipped(attestation.statement.trim(), MAX_FINDING_CHARS);
            out += &format!("  {}, by {}: {statement}\n", result.check.id, sanitize(&attestation.by));
        }
        if assessment.is_complete() {
            out += &format!(
                "\n{}\n{}",
                table("  ", &mapping_rows(assessment)),
                table("  ", &score_rows(assessment))
            );
        }
        out + &format!(
            "\n{}  {}\n  Network: {}\n  Fingerprint: {}\n{}",
            badge(assessment.verdict()),
            self.conclusion().join("\n  "),
            sanitize(&assessment.fingerprint.network),
            assessment.fingerprint.digest,
            evidence_line(self.folder)
        )
    }

    /// The advice for a `group` of checks that share a finding. The details are those of the first.
    fn advice_text(&self, group: &[Advice<'_>]) -> String {
        let Advice { result, cure, plan } = group[0];
        let ids: Vec<&str> = group.iter().map(|advice| advice.result.check.id).collect();
        let mut out = format!("  {}  {}", badge(result.verdict), ids.join(", "));
        if let Some(head) = result.shown_by {
            out += &format!("  (run {} in runs.jsonl)", head.short());
        }
        out += &format!("\n    {}\n", short_finding(result));
        let mut runs = self.assessment.results.runs.iter().map(|recorded| &recorded.run);
        if let Some(crashed) = runs.find(|run| Some(run.head) == result.shown_by && run.exited_with_error()) {
            out += &stderr_tail(&crashed.stderr);
        }
        if let Some(cure) = cure {
            out += &format!("    {cure}\n");
        }
        if let Some(plan) = plan {
            out += &format!("    Or in a plan:\n      {}\n", plan.replace('\n', "\n      "));
        }
        out
    }

    pub(super) fn markdown(&self) -> String {
        let assessment = self.assessment;
        let mut out =
            format!("## AIR checklist: {}\n\n{STANDARD}. {COUNT_NOTE}\n\n", assessment.verdict().as_str());
        for line in self.conclusion() {
            out += &format!("- {}\n", escaped(&line));
        }
        if assessment.is_complete() {
            out += &format!("\n{}", markdown_table(score_rows(assessment)));
        }
        let mut rows = check_rows(assessment);
        rows[0].push("finding".to_owned());
        for (cells, result) in rows[1..].iter_mut().zip(&assessment.results.checks) {
            cells.push(escaped(&short_finding(result)));
        }
        out += &format!("\n{}", markdown_table(rows));

        let advice = assessment.advice();
        if !advice.is_empty() {
            out += "\n### Advice, in order of priority\n\n";
        }
        for (number, Advice { result, cure, plan }) in (1..).zip(advice) {
            let mut text = cure.map_or_else(|| escaped(&short_finding(result)), str::to_owned);
            if let Some(plan) = plan {
                text += &format!(" Or in a plan: `{}`", plan.replace('\n', "` and `"));
            }
            out += &format!("{number}. **{}** ({}). {text}\n", result.check.name, in_words(result.verdict));
        }
        let attested = assessment.attested();
        if !attested.is_empty() {
            out += "\n### Attested, and not tested\n\n";
        }
        for AttestedCheck { result, attestation } in attested {
            let statement = escaped(attestation.statement.trim());
            out += &format!("- **{}**, by {}: {statement}\n", result.check.name, escaped(&attestation.by));
        }
        if assessment.is_complete() {
            out += &format!("\n### Regulatory mapping\n\n{}", markdown_table(mapping_rows(assessment)));
        }
        out + &format!(
            "\n{DISCLAIMER}\n\nThe release's fingerprint is `{}`, and the trail's head `{}`. The agent's network was {}.\n",
            assessment.fingerprint.digest,
            self.head,
            escaped(&assessment.fingerprint.network)
        )
    }
}
