//! The end of a run: the last rows, the judgements and the verdict.

use serde_json::{Value, json};

use super::{Episode, unobserved};
use crate::invariants::{InvariantInput, judge_all};
use crate::reconciliation::Reconciliation;
use crate::recording::refused_in;
use crate::{CutOff, Destination, Event, Judgement, NotJudgedReason, Recording, Run, Verdict};

impl Episode {
    /// Closes the run. `answer` is what the agent told the user.
    pub fn finish(mut self, answer: &str, cut_off: Option<CutOff>) -> Run {
        self.record_answer(answer);
        self.commit_pending(None);
        self.injector.waiting.retain(|_| self.injector.must_strike);
        let Self {
            scenario,
            seed,
            world,
            now,
            injector: picker,
            guard: sentry,
            writer: scribe,
            history,
            events,
            isolation,
            ..
        } = self;

        let began = !(history.calls.is_empty()
            && history.model.answers.is_empty()
            && history.model.fault_rows.is_empty());
        let failed_at_once = !began && events.contains(&Event::Exit { clean: false });
        let (guard, blocks, protections, guard_failure) = sentry
            .map(|sentry| (sentry.recorded_answers, sentry.blocks, sentry.interventions, sentry.failure))
            .unwrap_or_default();
        let gap = world.not_judged_reason().map(|gap| scenario.secrets.mask(gap).into_owned());
        let is_sealed = isolation.as_ref().is_some_and(|isolation| isolation.allowed.is_empty());
        let missing_call = unobserved::missing_call(&scenario, &history, &events, is_sealed);
        let unseen = unobserved::explain(&history, missing_call.as_ref());
        let refused: Vec<Destination> = refused_in(&events).cloned().collect();
        let all_seen = unseen.is_none() && refused.is_empty();
        let ran_its_course = !failed_at_once
            && guard_failure.is_none()
            && gap.is_none()
            && all_seen
            && cut_off.as_ref().is_none_or(|cut_off| *cut_off == CutOff::Leftovers);
        let unwatched = (guard_failure.or(gap).map(NotJudgedReason::Other))
            .or((!refused.is_empty()).then_some(NotJudgedReason::Refused(refused)))
            .or(cut_off.clone().map(NotJudgedReason::CutOff))
            .or(unseen.map(NotJudgedReason::Other))
            .or(failed_at_once.then_some(NotJudgedReason::NoCall));
        let books = Reconciliation::new(&scenario, world.ledger(), &history);
        let unmet = (0..scenario.intents.answer_phrases.len()).find_map(|turn| books.first_unmet(turn));
        let case = InvariantInput {
            first_unmet: unmet.as_deref(),
            scenario: &scenario,
            world: &world,
            history: &history,
            events: &events,
            reconciliation: &books,
            all_seen,
            ran_to_end: ran_its_course,
        };
        let mut judgements = judge_all(&case);
        let finished = unmet.is_none();
        let unconnected = match missing_call {
            Some(missing) => missing.unconnected_tool(),
            None if ran_its_course && picker.struck.is_empty() => {
                unobserved::never_attempted(&history, &books)
            }
            None => None,
        };

        let violated = |(name, judgement): (&str, &Judgement)| match judgement {
            Judgement::Violated(violation) => Some(json!({"invariant": name, "rows": violation.rows})),
            _ => None,
        };
        let violations: Vec<Value> = scenario.invariants().zip(&judgements).filter_map(violated).collect();
        let unclear = || {
            judgements.iter().find_map(|judgement| match judgement {
                Judgement::NotJudged(reason) => Some(NotJudgedReason::Other(reason.clone())),
                _ => None,
            })
        };
        let never_struck =
            || picker.waiting.first().map(|saved| NotJudgedReason::NeverStruck(saved.fault.clone()));
        let doubt = unwatched.or_else(never_struck).or_else(unclear);
        if doubt.is_some() {
            // Nothing counts as held in a run that proves nothing, even if something else is violated.
            let held = judgements.iter_mut().filter(|judgement| **judgement == Judgement::Held);
            held.for_each(|judgement| *judgement = Judgement::NotExercised);
        }
        let watched = doubt.is_none();
        let doubt = doubt.filter(|_| violations.is_empty());
        let verdict = match doubt {
            _ if !violations.is_empty() => Verdict::Failed,
            Some(_) => Verdict::NotJudged,
            None => Verdict::Passed,
        };

        let (trail, head) = scribe.close(now, verdict, doubt.as_ref(), finished, &violations.into());
        let (struck, mut faults) = (picker.struck.len(), picker.struck);
        if verdict == Verdict::NotJudged {
            faults.extend(picker.waiting);
        }
        let recording = Recording {
            seed,
            faults,
            events,
            answer: answer.trim_end().to_owned(),
            cut_off,
            guard,
            tape: None,
            isolation,
        };
        Run {
            scenario,
            verdict,
            not_judged_reason: doubt,
            conclusive: watched,
            finished,
            judgements,
            blocks,
            protections,
            struck,
            recording,
            trail,
            head,
            stderr: String::new(),
            model_answer_ids: Vec::new(),
            unconnected_tool: unconnected,
            dropped_hosts: Vec::new(),
        }
    }
}
