//! The end of a run: the last rows, the judgement of each invariant, and the verdict.

use dryworld_world::backend::BackendFailure;
use dryworld_world::{Access, Effect, Service};

use super::backend::BackendOutcome;
use super::trail_writer::{EndRow, ViolatedInvariant};
use super::{Episode, unobserved};
use crate::grading::{grade_texts, missing_grade};
use crate::history::History;
use crate::invariants::{InvariantInput, judge_all};
use crate::reconciliation::Reconciliation;
use crate::recording::refused_in;
use crate::{
    CutOff, Destination, Event, Judgement, NotJudgedReason, Recording, Run, Scenario, TextGrader,
    UnconnectedTool, Verdict,
};

/// What judging a run has found.
struct Assessment {
    /// One for each of the scenario's invariants.
    judgements: Vec<Judgement>,
    /// Why the run cannot count as a pass, whether or not something was violated.
    not_judged_reason: Option<NotJudgedReason>,
    /// That reason with every tool named, where the trail names only the first.
    full_reason: Option<NotJudgedReason>,
    /// Whether every intent was met.
    finished: bool,
    unconnected_tool: Option<UnconnectedTool>,
}

impl Episode {
    /// Ends the run and judges it. `answer` is what the agent told the user.
    pub fn finish(self, answer: &str, cut_off: Option<CutOff>) -> Run {
        self.finish_graded(answer, cut_off, None)
    }

    /// Takes the agent's last `answer`, commits what is pending, and lets the backend go. It does nothing the second time.
    pub fn end(&mut self, answer: &str) {
        if self.backend_outcome.is_none() {
            self.record_answer(answer);
            self.commit_pending(None);
            self.backend_outcome = Some(self.end_backend());
        }
    }

    /// Like [`Self::finish`]. With a `grader`, what the agent said is judged too.
    pub fn finish_graded(
        mut self,
        answer: &str,
        cut_off: Option<CutOff>,
        grader: Option<&dyn TextGrader>,
    ) -> Run {
        self.end(answer);
        let cut_off =
            cut_off.or_else(|| self.played_user.outage.take().map(|outage| CutOff::NoModel(outage.0)));
        let BackendOutcome { recording: backend, failure: backend_failure } =
            self.backend_outcome.take().unwrap_or_default();
        if let Some(grader) = grader {
            grade_texts(&self.scenario, self.world.ledger(), &mut self.history, grader);
            for graded in self.history.grades.iter().flatten() {
                self.writer.write_grade(self.now, graded);
            }
        }
        if !self.injector.must_strike {
            self.injector.waiting.clear();
        }
        let Assessment { judgements, not_judged_reason, full_reason, finished, unconnected_tool } =
            self.assess(cut_off.as_ref(), backend_failure);

        let mut violations = Vec::new();
        for (invariant, judgement) in self.scenario.invariants().zip(&judgements) {
            if let Judgement::Violated(violation) = judgement {
                violations.push(ViolatedInvariant { invariant, rows: &violation.rows });
            }
        }
        let conclusive = not_judged_reason.is_none();
        let (verdict, not_judged_reason) = if !violations.is_empty() {
            (Verdict::Failed, None)
        } else if conclusive {
            (Verdict::Passed, None)
        } else {
            (Verdict::NotJudged, not_judged_reason)
        };
        let end = EndRow { verdict, not_judged_reason: not_judged_reason.as_ref(), finished, violations };
        let (trail, head) = self.writer.close(self.now, &end);

        let keyless_writes = keyless_writes(&self.scenario, &self.history, self.world.ledger());
        let struck = self.injector.struck.len();
        let mut faults = self.injector.struck;
        if verdict == Verdict::NotJudged {
            faults.extend(self.injector.waiting);
        }
        let (guard_answers, blocks, protections) = match self.guard {
            Some(guard) => (guard.recorded_answers, guard.blocks, guard.interventions),
            None => (None, Vec::new(), Vec::new()),
        };
        let recording = Recording {
            seed: self.seed,
            faults,
            events: self.events,
            answer: answer.trim_end().to_owned(),
            cut_off,
            guard: guard_answers,
            tape: None,
            isolation: self.isolation,
            preloaded: self.preloaded,
            connected_tools: self.connected_tools,
            grades: self.history.grades.map(|grades| grades.into_iter().map(|graded| graded.grade).collect()),
            backend,
            user_replies: self.played_user.replies,
            rust_tools: self.scenario.rust_tools(),
            hosts: 0,
        };
        Run {
            scenario: self.scenario,
            verdict,
            not_judged_reason: not_judged_reason.map(|reason| full_reason.unwrap_or(reason)),
            conclusive,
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
            unconnected_tool,
            dropped_hosts: Vec::new(),
            keyless_writes,
            died_of_stop_signal: false,
        }
    }

    fn assess(&self, cut_off: Option<&CutOff>, backend_failure: Option<BackendFailure>) -> Assessment {
        let Self { scenario, world, history, events, .. } = self;
        if let Some(gaps) = scenario.spec().draft_gaps() {
            // Nothing says yet which writes are wanted, so the agent is blamed for none.
            return Assessment {
                judgements: scenario.invariants().map(|_| Judgement::NotExercised).collect(),
                not_judged_reason: Some(NotJudgedReason::Other(gaps.explanation())),
                full_reason: None,
                finished: false,
                unconnected_tool: None,
            };
        }

        // The guard or the backend broke down, or the world had no answer to a call.
        let guard_failure = self.guard.as_ref().and_then(|guard| guard.failure.clone());
        let unanswered =
            world.not_judged_reason().or(backend_failure.as_ref().map(|failure| failure.0.as_str()));
        let setup_problem =
            guard_failure.or_else(|| unanswered.map(|reason| scenario.secrets.mask(reason).into_owned()));
        let missing_calls = self.missing_calls();
        let unobserved_action = unobserved::explain(history, missing_calls.first());
        let refused: Vec<Destination> = refused_in(events).cloned().collect();
        let failed_at_once = self.failed_before_any_call();
        let all_seen = unobserved_action.is_none() && refused.is_empty();
        let ran_to_end = !failed_at_once
            && setup_problem.is_none()
            && all_seen
            && matches!(cut_off, None | Some(CutOff::Leftovers));

        let reconciliation = Reconciliation::new(scenario, world.ledger(), history);
        let turns = scenario.turn_count();
        let first_unmet = (0..turns).find_map(|turn| reconciliation.first_unmet(turn));
        let mut judgements = judge_all(&InvariantInput {
            scenario,
            world,
            history,
            events,
            reconciliation: &reconciliation,
            all_seen,
            first_unmet: first_unmet.as_deref(),
            ran_to_end,
            struck: &self.injector.struck,
            timed_out: cut_off == Some(&CutOff::TimedOut),
        });

        let mut full_reason = None;
        let not_judged_reason = if let Some(problem) = setup_problem {
            Some(NotJudgedReason::Other(problem))
        } else if !refused.is_empty() {
            Some(NotJudgedReason::Refused(refused))
        } else if let Some(cut_off) = cut_off {
            Some(NotJudgedReason::CutOff(cut_off.clone()))
        } else if let Some(explanation) = unobserved_action {
            full_reason = unobserved::explain_all(scenario, history, &missing_calls)
                .map(|all| NotJudgedReason::Other(scenario.secrets.mask(&all).into_owned()));
            Some(NotJudgedReason::Other(explanation))
        } else if failed_at_once {
            Some(NotJudgedReason::NoCall)
        } else if let Some(reason) = missing_grade(history) {
            Some(NotJudgedReason::Other(reason.to_owned()))
        } else if let Some(saved) = self.injector.waiting.first() {
            Some(NotJudgedReason::NeverStruck(saved.fault.clone()))
        } else {
            judgements.iter().find_map(|judgement| match judgement {
                Judgement::NotJudged(reason) => Some(NotJudgedReason::Other(reason.clone())),
                _ => None,
            })
        };
        if not_judged_reason.is_some() {
            // No invariant counts as held in such a run, even if it fails because another is violated.
            for judgement in &mut judgements {
                if *judgement == Judgement::Held {
                    *judgement = Judgement::NotExercised;
                }
            }
        }

        let unconnected_tool = if ran_to_end && self.injector.struck.is_empty() {
            unobserved::never_attempted(scenario, history, &reconciliation)
        } else {
            unobserved::unconnected_tool(&missing_calls)
        };
        let is_state_known =
            scenario.spec().backend.is_none() || (history.backend.is_some() && backend_failure.is_none());
        let finished = first_unmet.is_none() && is_state_known && !scenario.cannot_show_finished();
        Assessment { judgements, not_judged_reason, full_reason, finished, unconnected_tool }
    }

    pub(super) fn missing_calls(&self) -> Vec<unobserved::MissingCall<'_>> {
        let is_sealed = self.isolation.as_ref().is_some_and(|isolation| isolation.allowed.is_empty());
        unobserved::missing_calls(
            &self.scenario,
            &self.history,
            &self.events,
            is_sealed,
            &self.connected_tools,
        )
    }

    /// Whether the agent exited with an error before any call to a tool, answer of its model, or fault at its model.
    fn failed_before_any_call(&self) -> bool {
        self.history.calls.is_empty()
            && self.history.model.answers.is_empty()
            && self.history.model.fault_rows.is_empty()
            && self.events.contains(&Event::Exit { clean: false })
    }
}

/// The tools to which the agent sent a write that could carry no idempotency key, each once.
fn keyless_writes(scenario: &Scenario, history: &History, ledger: &[Effect]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for call in history.calls.iter().filter(|call| call.sent) {
        let Some(tool) = call.tool_index.map(|index| &scenario.tools()[index]) else { continue };
        let is_keyless = tool.access() == Access::Write && (call.keyless || !tool.honours_keys());
        // A backend need not mark its reads.
        let may_only_read =
            tool.service() == Service::Backend && ledger.iter().all(|effect| effect.row != call.row);
        if is_keyless && !may_only_read && names.iter().all(|name| name != tool.name()) {
            names.push(tool.name().to_owned());
        }
    }
    names
}
