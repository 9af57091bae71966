//! The end of a run: the last rows, the judgements and the verdict.

use serde_json::{Value, json};

use super::{Episode, unseen};
use crate::books::Books;
use crate::invariants::{Case, judge_all};
use crate::recording::refused_in;
use crate::{CutOff, Destination, Doubt, Event, Judgement, Recording, Run, Verdict};

impl Episode {
    /// Closes the run. `answer` is what the agent told the user.
    pub fn finish(mut self, answer: &str, cut_off: Option<CutOff>) -> Run {
        self.note_answer(answer);
        self.commit_late(None);
        self.picker.waiting.retain(|_| self.picker.must_strike);
        let Self { scenario, seed, world, now, picker, sentry, scribe, history, events, isolation, .. } =
            self;

        let began = !(history.calls.is_empty()
            && history.model.answers.is_empty()
            && history.model.faults.is_empty());
        let failed_at_once = !began && events.contains(&Event::Exit { clean: false });
        let (guard, blocks, protections, guard_failure) = sentry
            .map(|sentry| (sentry.answers, sentry.blocks, sentry.interventions, sentry.failure))
            .unwrap_or_default();
        let gap = world.gap().map(|gap| scenario.secrets.mask(gap).into_owned());
        let is_sealed = isolation.as_ref().is_some_and(|isolation| isolation.allowed.is_empty());
        let missing_call = unseen::missing_call(&scenario, &history, &events, is_sealed);
        let unseen = unseen::reason(&history, missing_call.as_ref());
        let refused: Vec<Destination> = refused_in(&events).cloned().collect();
        let all_seen = unseen.is_none() && refused.is_empty();
        let ran_its_course = !failed_at_once
            && guard_failure.is_none()
            && gap.is_none()
            && all_seen
            && cut_off.as_ref().is_none_or(|cut_off| *cut_off == CutOff::Leftovers);
        let unwatched = (guard_failure.or(gap).map(Doubt::Unclear))
            .or((!refused.is_empty()).then_some(Doubt::Refused(refused)))
            .or(cut_off.clone().map(Doubt::CutOff))
            .or(unseen.map(Doubt::Unclear))
            .or(failed_at_once.then_some(Doubt::NoCall));
        let books = Books::new(&scenario, world.ledger(), &history);
        let unmet = (0..scenario.wishes.answers.len()).find_map(|turn| books.first_unmet(turn));
        let case = Case {
            unmet: unmet.as_deref(),
            scenario: &scenario,
            world: &world,
            history: &history,
            events: &events,
            books: &books,
            all_seen,
            ran_its_course,
        };
        let mut judgements = judge_all(&case);
        let finished = unmet.is_none();
        let unconnected = match missing_call {
            Some(missing) => missing.unconnected_tool(),
            None if ran_its_course && picker.struck.is_empty() => unseen::never_attempted(&history, &books),
            None => None,
        };

        let violated = |(name, judgement): (&str, &Judgement)| match judgement {
            Judgement::Violated(violation) => Some(json!({"invariant": name, "rows": violation.rows})),
            _ => None,
        };
        let violations: Vec<Value> = scenario.invariants().zip(&judgements).filter_map(violated).collect();
        let unclear = || {
            judgements.iter().find_map(|judgement| match judgement {
                Judgement::Unclear(reason) => Some(Doubt::Unclear(reason.clone())),
                _ => None,
            })
        };
        let never_struck = || picker.waiting.first().map(|saved| Doubt::NeverStruck(saved.fault.clone()));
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
            doubt,
            watched,
            finished,
            judgements,
            blocks,
            protections,
            struck,
            recording,
            trail,
            head,
            stderr: String::new(),
            samples: Vec::new(),
            unconnected,
            dropped_hosts: Vec::new(),
        }
    }
}
