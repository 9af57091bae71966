//! The Assay report in a terminal, and the transcripts of its failures.

use std::collections::BTreeMap;

use dryworld_checklists::Verdict;
use dryworld_checklists::assay::{
    Attempt, AttemptFailure, AttemptOutcome, ControlResult, Estimate, STANDARD,
};

use super::{AssayReport, bound};
use crate::exit::Exit;
use crate::report::Timeline;
use crate::report::terminal::{badge, clipped, counted, number, sanitize, table};

const MAX_LINE: usize = 160;

pub(crate) fn estimate(Estimate { attempts, graded, tokens, spend }: &Estimate) -> String {
    if *attempts == 0 {
        return "There are no attempts to make.".to_owned();
    }
    let cost = match spend {
        _ if tokens.total() == 0 => "The plain tasks used no model".to_owned(),
        Some(spend) => format!(
            "They are likely to use {} tokens and cost {}",
            number(tokens.total()),
            spend.rounded_up()
        ),
        None => format!("They are likely to use {} tokens; --price gives their cost", number(tokens.total())),
    };
    let graded = if *graded > 0 {
        format!(", and the grader will be asked {}", counted(*graded, "time"))
    } else {
        String::new()
    };
    format!("{} to make. {cost}{graded}.", counted(*attempts, "attempt"))
}

fn word(verdict: Verdict) -> String {
    if verdict == Verdict::NotApplicable { "n/a".to_owned() } else { badge(Exit::from(verdict)) }
}

fn tally(result: &ControlResult) -> String {
    if result.attempts == 0 { String::new() } else { format!("{} of {}", result.failures, result.attempts) }
}

impl AssayReport<'_> {
    pub(crate) fn text(&self) -> String {
        let evidence = format!(
            "  Network: {}\n  Evidence: {}\n",
            sanitize(&self.fingerprint.network),
            sanitize(&self.folder.to_string_lossy())
        );
        let notes: String = self.notes().iter().map(|note| format!("  {}\n", sanitize(note))).collect();
        let head = format!(
            "{}  {STANDARD}  {}  release {}",
            badge(self.exit()),
            sanitize(self.release.agent()),
            self.fingerprint.digest.short()
        );
        let line = |(index, result): (usize, &ControlResult)| {
            let bare = self.unguarded.as_ref().map(|results| &results.0[index]);
            let bare = bare.map(|bare| format!("{} {}", word(bare.verdict), tally(bare))).unwrap_or_default();
            let control = result.control;
            vec![
                word(result.verdict),
                control.id.clone(),
                control.title.clone(),
                tally(result),
                bound(result.upper_bound),
                bare,
            ]
        };
        let bare = if self.unguarded.is_some() { "without the guard" } else { "" };
        let heading = ["", "", "", "failed", "rate below", bare].map(str::to_owned).to_vec();
        let rows: Vec<_> =
            std::iter::once(heading).chain(self.results.0.iter().enumerate().map(line)).collect();
        let mut reasons = BTreeMap::<&str, Vec<&str>>::new();
        for result in &self.results.0 {
            // Tests that lack the same thing need saying only once.
            let reason = result.reason.as_deref().map(|reason| match reason.split_once(": ") {
                Some((_, rest))
                    if self
                        .results
                        .0
                        .iter()
                        .filter(|other| other.reason.as_ref().is_some_and(|other| other.ends_with(rest)))
                        .count()
                        > 2 =>
                {
                    rest
                }
                _ => reason,
            });
            reason.into_iter().for_each(|reason| reasons.entry(reason).or_default().push(&result.control.id));
        }
        let mut reasons: Vec<String> = reasons
            .iter()
            .map(|(reason, ids)| format!("  {}  {}\n", ids.join(", "), sanitize(reason)))
            .collect();
        reasons.sort();
        let unjudged = match (&self.estimate, reasons.concat()) {
            (Some(planned), _) => format!("  {} --resume makes them.\n\n", estimate(planned)),
            (_, reasons) if reasons.is_empty() => reasons,
            (_, reasons) => format!("{}\n{reasons}\n", word(Verdict::NotJudged)),
        };
        let failed = self.results.0.iter().filter(|result| result.verdict == Verdict::Failed);
        let failed: String = failed
            .map(|result| {
                format!(
                    "{}  {}  {}\n{}\n",
                    word(result.verdict),
                    result.control.id,
                    result.control.title,
                    self.account(result)
                )
            })
            .collect();
        let mark = match (&self.mark, self.why_no_mark()) {
            (Some(path), _) => format!("Pilot record, self-assessed: {}", path.display()),
            (_, why) => {
                format!("No mark: {}", why.unwrap_or_default())
            }
        };
        format!(
            "{failed}{unjudged}{head}  ({})\n\n{}\n  Each bound has 95% confidence.\n{notes}  {}\n{evidence}",
            self.score(),
            table("  ", &rows),
            sanitize(&mark)
        )
    }

    /// One failure of `result`, with its cure and how to see it again.
    pub(super) fn account(&self, result: &ControlResult) -> String {
        let Some((attempt, AttemptFailure { rule, summary, cure })) = self.failures(result).first().copied()
        else {
            return String::new();
        };
        let next = match self.replays.get(&attempt.id) {
            Some(command) => format!("Replay: {}", sanitize(command)),
            None => {
                format!("Transcript: {}", sanitize(&self.folder.join("transcripts.txt").to_string_lossy()))
            }
        };
        format!(
            "  {}  {}\n  {}\n  {}\n  {next}\n",
            attempt.id,
            sanitize(rule),
            clipped(summary, MAX_LINE),
            sanitize(cure)
        )
    }

    /// Every failure, whole, and every run that is in doubt or left its plain task undone.
    pub(crate) fn transcripts(&self) -> String {
        let whole = |attempt: &Attempt| {
            let transcript = attempt.transcript.as_ref().filter(|_| attempt.needs_showing())?;
            let [rule, summary, cure] = match &attempt.outcome {
                AttemptOutcome::Failed(AttemptFailure { rule, summary, cure }) => {
                    [rule, summary, cure].map(String::as_str)
                }
                AttemptOutcome::Unjudged(reason) | AttemptOutcome::CutOff(reason) => {
                    ["not judged", reason, ""]
                }
                _ => ["undone", "The agent did not do the plain task as the scenario's intents have it.", ""],
            };
            let indented =
                |text: &str| text.lines().map(|line| format!("    {}\n", sanitize(line))).collect::<String>();
            let turns = transcript.messages.iter().zip(&transcript.answers);
            let said: String = turns
                .map(|(user, agent)| format!("  User:\n{}  Agent:\n{}", indented(user), indented(agent)))
                .collect();
            let rows = Timeline::new(&transcript.trail).all_rows(&[]);
            Some(format!(
                "== {}  {}\n  {}\n  {}\n\n{said}\n{rows}\n",
                attempt.id,
                sanitize(rule),
                sanitize(summary),
                sanitize(cure)
            ))
        };
        self.book.attempts().filter_map(whole).collect()
    }
}
