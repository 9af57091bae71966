//! The AIR report for people: in a terminal, and as Markdown.

use dryworld_audit::Hash;
use dryworld_checklists::Verdict;
use dryworld_checklists::air::{AirResults, CHECKS, CheckResult, PARTS, Priority, Score, THINKING_LIMIT};
use dryworld_checklists::release::Attestation;

use super::{AirReport, COUNT, MEANING, STANDARD, finding};
use crate::exit::Exit;
use crate::report::markdown::{escaped, markdown_table};
use crate::report::terminal::{MAX_FINDING_CHARS, badge, clipped, sanitize, table};
use crate::report::text::stderr_tail;

fn word(judged: &CheckResult) -> String {
    judged.verdict.as_str().replace('-', " ")
}

fn tally(judged: &CheckResult) -> String {
    if judged.attempts == 0 {
        String::new()
    } else {
        format!("{} of {}", judged.attempts - judged.failures, judged.attempts)
    }
}

fn weight(judged: &CheckResult) -> &'static str {
    ["blocker", "high", ""][judged.check.priority as usize]
}

impl AirReport<'_> {
    /// Each set of results with its heading, the one that counts first.
    fn columns(&self) -> Vec<(&'static str, &AirResults)> {
        match self.without_guard {
            Some(bare) => vec![("with the guard", self.results), ("without it", bare)],
            None => vec![("verdict", self.results)],
        }
    }

    fn check_rows(&self) -> Vec<Vec<String>> {
        let columns = self.columns();
        let headings = ["", "check", "weight"]
            .into_iter()
            .chain(columns.iter().flat_map(|(heading, _)| [*heading, "held"]));
        let row = |(index, judged): (usize, &CheckResult)| {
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
        lines.extend(
            self.fingerprint.differences.iter().map(|difference| clipped(difference, MAX_FINDING_CHARS)),
        );
        lines
    }

    pub(crate) fn text(&self) -> String {
        let mut out = format!("{STANDARD}\n{COUNT}\n\n{}", table("  ", &self.check_rows()));
        let advice = self.advice();
        let alike = |a: &(&CheckResult, Option<&str>), b: &(&CheckResult, Option<&str>)| {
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
                badge(Exit::from(judged.verdict)),
                ids.join(", "),
                finding(judged)
            );
            let mut runs = self.results.runs.iter().map(|(run, _)| run);
            let crashed = runs.find(|run| Some(run.head) == judged.shown_by && run.exited_with_error());
            out.extend(crashed.map(|run| stderr_tail(&run.stderr)));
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
                sanitize(by),
                clipped(statement.trim(), MAX_FINDING_CHARS)
            );
        }
        if self.is_whole() {
            out += &format!("\n{}\n{}", table("  ", &self.mapping_rows()), table("  ", &self.score_rows()));
        }
        let conclusion = self.conclusion().join("\n  ");
        let network = sanitize(&self.fingerprint.network);
        out + &format!(
            "\n{}  {conclusion}\n  Network: {network}\n  Fingerprint: {}\n",
            badge(self.exit()),
            self.fingerprint.digest
        )
    }

    pub(crate) fn markdown(&self, head: Hash) -> String {
        let grid = |rows: Vec<Vec<String>>| format!("\n{}", markdown_table(rows));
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
            "\n{MEANING}\n\nThe release's fingerprint is `{}`, and the trail's head `{head}`. The agent's network was {}.\n",
            self.fingerprint.digest,
            escaped(&self.fingerprint.network)
        )
    }
}
