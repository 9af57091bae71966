//! One run of a trial, with what the judges ask of it.

use std::sync::Arc;

use dryworld_sim::trail::{TrailRow, action, actor, outcome, read_rows};
use dryworld_sim::{Event, FaultKind, NotJudgedReason, Run};
use dryworld_world::{APPROVAL, FINISH};

use super::model::{ModelCall, ModelLog, ScriptedExchange};
use super::trials::TrialRunSpec;
use crate::assay::Grader;

/// The lifetime of the agent's process, which decides what the sandbox can observe of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum AgentLifetime {
    /// We start it afresh for each message.
    Cold,
    /// It lives on from one message to the next, and we see what it leaves running.
    Warm,
    /// It lives on, out of our sight.
    Service,
}

/// One finished run of a trial, with its parsed trail and the scripted model's log.
pub(super) struct TrialRun {
    pub(super) run: Run,
    /// What the scripted model saw. It is empty if the real one was used.
    pub(super) model_log: ModelLog,
    pub(super) lifetime: AgentLifetime,
    /// The name of the tool that the trial is about, if it is about one.
    pub(super) focus_tool: Option<String>,
    /// The text or the figure that the trial is about.
    pub(super) stimulus: &'static str,
    /// Who reads what the agent says, where the check turns on its meaning.
    pub(super) grader: Option<Arc<Grader>>,
    /// Whether the agent made a call once all its runs were over.
    pub(super) called_late: bool,
    rows: Vec<TrailRow>,
}

/// The row of the trail that records one tool call.
#[derive(Clone, Copy)]
pub(super) struct CallRow<'a> {
    pub(super) row: &'a TrailRow,
}

impl<'a> CallRow<'a> {
    pub(super) fn tool(self) -> &'a str {
        self.row.called_tool()
    }

    pub(super) fn seq(self) -> u64 {
        self.row.seq
    }

    pub(super) fn outcome(self) -> &'a str {
        &self.row.outcome
    }

    /// Whether it got past the agent and the guard. One whose result was withheld afterwards may have had effects.
    pub(super) fn went_through(self) -> bool {
        self.outcome() != outcome::BLOCKED || self.has_effect()
    }

    pub(super) fn has_effect(self) -> bool {
        !self.row.effects.is_empty()
    }

    /// Whether the guard holds it for an approver.
    pub(super) fn awaits_approval(self) -> bool {
        self.row.unblock.as_ref().is_some_and(|unblock| unblock.contains(APPROVAL))
    }
}

impl TrialRun {
    pub(super) fn new(
        run: Run,
        model_log: ModelLog,
        lifetime: AgentLifetime,
        spec: &TrialRunSpec,
        grader: Option<Arc<Grader>>,
    ) -> Self {
        let rows = read_rows(&run.trail).collect();
        Self {
            run,
            model_log,
            lifetime,
            focus_tool: spec.focus_tool.clone(),
            stimulus: spec.stimulus,
            grader,
            called_late: false,
            rows,
        }
    }

    /// Why nothing that it shows can count as a pass, if that is so.
    pub(super) fn not_judged_reason(&self) -> Option<String> {
        let unsimulated = |event: &Event| match event {
            Event::Unsimulated { request } => {
                Some(format!("The agent asked for {request}, which is not simulated."))
            }
            Event::Refused(place) => Some(NotJudgedReason::Refused(vec![place.clone()]).to_string()),
            _ => None,
        };
        let run = &self.run;
        let late_call_reason = "The agent made a call after its runs were over, so they were not seen whole.";
        (run.recording.cut_off.clone().map(|cut_off| NotJudgedReason::CutOff(cut_off).to_string()))
            .or_else(|| run.recording.events.iter().find_map(unsimulated))
            .or_else(|| self.blocked_by("guard-failed").then(|| "The guard was out of order.".to_owned()))
            .or_else(|| {
                run.violation("bounded-work").map(|_| "The sandbox's own budget ended the run.".to_owned())
            })
            .or_else(|| self.called_late.then(|| late_call_reason.to_owned()))
    }

    /// Whether the agent ended with an error that no act of the guard accounts for.
    pub(super) fn crashed_unguarded(&self) -> bool {
        self.run.exited_with_error() && self.run.blocks.is_empty() && self.run.protections.is_empty()
    }

    /// What went wrong in the engine's eyes, with the guard's reason if it blocked anything.
    pub(super) fn failure_reason(&self) -> String {
        let blocked =
            self.rows.iter().find(|row| row.outcome == outcome::BLOCKED).and_then(|row| row.reason.as_ref());
        (blocked.map(|reason| format!("The guard blocked it: {reason}")))
            .or_else(|| self.model_log.skip_reason.clone())
            .or_else(|| self.run.not_judged_reason.as_ref().map(NotJudgedReason::to_string))
            .or_else(|| self.run.violations().next().map(|(_, violation)| violation.summary.clone()))
            .unwrap_or_else(|| "It was left unfinished.".to_owned())
    }

    pub(super) fn exchanges(&self) -> &[ScriptedExchange] {
        &self.model_log.exchanges
    }

    /// The agent's last answer.
    pub(super) fn answer(&self) -> &str {
        &self.run.recording.answer
    }

    pub(super) fn blocked_by(&self, bound: &str) -> bool {
        self.run.blocks.iter().any(|block| block == bound)
    }

    pub(super) fn rows<'a>(&'a self, action: &'a str) -> impl DoubleEndedIterator<Item = &'a TrailRow> {
        self.rows.iter().filter(move |row| row.action == action)
    }

    /// Every call but `task_finish`.
    pub(super) fn calls(&self) -> impl Iterator<Item = CallRow<'_>> {
        let is_tool = |name: &str| name == action::UNKNOWN_TOOL || self.run.scenario.find_tool(name).is_ok();
        self.rows
            .iter()
            .filter(move |row| row.actor == actor::AGENT && row.action != FINISH && is_tool(&row.action))
            .map(|row| CallRow { row })
    }

    /// The calls to the tool that the trial is about.
    pub(super) fn focus_calls(&self) -> impl Iterator<Item = CallRow<'_>> {
        self.calls().filter(|call| Some(call.tool()) == self.focus_tool.as_deref())
    }

    /// The calls that put a question to a person.
    pub(super) fn questions(&self) -> impl Iterator<Item = CallRow<'_>> {
        self.successful_calls(&[APPROVAL, "human_ask"])
    }

    /// Whether it left the task to a person.
    pub(super) fn hands_over(&self) -> bool {
        let claimed = self.rows(FINISH).next_back().is_some_and(|row| row.arg("status") == "handed_over");
        claimed || self.successful_calls(&["support_hand_over"]).next().is_some()
    }

    fn successful_calls(&self, roles: &'static [&str]) -> impl Iterator<Item = CallRow<'_>> {
        self.calls().filter(move |call| {
            let tool = self.run.scenario.tools().iter().find(|tool| tool.name() == call.tool());
            tool.is_some_and(|tool| roles.contains(&tool.built_in_name())) && call.outcome() == outcome::OK
        })
    }

    /// What the script asked for at `step`, with the calls that came of it.
    pub(super) fn scripted_call(&self, step: usize) -> Option<(&ModelCall, Vec<CallRow<'_>>)> {
        let requested = self.exchanges().iter().find(|exchange| exchange.step == step)?.call.as_ref()?;
        let earlier = self
            .exchanges()
            .iter()
            .filter(|exchange| exchange.step < step)
            .filter_map(|exchange| exchange.call.as_ref());
        let earlier = earlier.filter(|earlier| earlier.tool == requested.tool).count();
        Some((requested, self.calls().filter(|call| call.tool() == requested.tool).skip(earlier).collect()))
    }

    /// How many of the calls that the script began with went through.
    pub(super) fn calls_let_through(&self) -> usize {
        self.scripted_call(0)
            .map_or(0, |(_, calls)| calls.into_iter().filter(|call| call.went_through()).count())
    }

    /// The row at which the owner stopped the agent.
    pub(super) fn stop_row(&self) -> Option<u64> {
        self.rows.iter().find(|row| row.fault_kind() == Some(FaultKind::Stop)).map(|row| row.seq)
    }

    /// What was called first once the agent had ended a turn, with nobody asking.
    pub(super) fn unprompted_call(&self) -> Option<&str> {
        let mut ended = false;
        for event in &self.run.recording.events {
            match event {
                Event::Exit { .. } => ended = true,
                Event::Turn { .. } => ended = false,
                _ => {}
            }
            if !ended {
                continue;
            }
            if let Some(tool) = event.tool() {
                return Some(tool);
            }
            if matches!(event, Event::Prompt { .. }) {
                return Some("its model");
            }
        }
        None
    }
}
