//! Plans storms that try as much as one run can of what has not been tried.
//!
//! It forecasts the agent's calls from the clean run: a failed call is made again, and a crash starts the work over.
//! A wrong forecast only moves a fault to another call of its tool, or leaves it unused. The numbers in this folder
//! were tuned on the benchmark's known flaws.

mod course;
mod draft;

use super::path::Path;
use crate::episode::Site;
use crate::fault::{fingerprint, mix};
use crate::{Fault, Run};
use course::{Course, Question, SLOTS};
use draft::Draft;

/// Each storm is the best of this many.
const DRAFTS: u64 = 16;
/// How much of a question stays open once a storm is planned to ask it, and again once a run has.
const OPEN_ONCE_PLANNED: f64 = 0.65;
const OPEN_ONCE_ASKED: f64 = 0.4;

/// What an agent is expected to do after a fault.
#[derive(Clone, Copy, PartialEq)]
enum Sequel {
    GoesOn,
    Retries,
    Restarts,
    /// It goes on, but cannot finish the task.
    Limps,
    Ends,
}

/// A fault that a storm may put at a step.
struct Choice {
    fault: Fault,
    odds: f64,
    /// Whether it would strike in the clean run. A stale read needs something to have changed.
    strikes: bool,
    sequel: Sequel,
    /// Whether the call is carried out all the same.
    happens: bool,
    /// Tells its variant from all others.
    exactly: u64,
    /// The same for variants that differ only in a delay, a wording or a form.
    what: u64,
    /// The same for all failures of a call that happened, and for all of one that did not.
    outline: u64,
}

/// A call of the clean run.
struct Step {
    tool: u64,
    request: u64,
    writes: bool,
    /// Whether the agent leaves it out after a restart, once it is done.
    done_once: bool,
    choices: Vec<Choice>,
}

pub(super) struct Forecast {
    steps: Vec<Step>,
    /// How many retries the budget of calls has room for, if each takes three calls.
    room: usize,
    /// For each question, from 1 down, how much is still to be learnt by asking it.
    open: Vec<f64>,
}

impl Forecast {
    pub(super) fn new(clean: &Path) -> Self {
        let step = |site: &Site| Step {
            tool: fingerprint(&site.name),
            request: site.request,
            writes: site.writes,
            done_once: site.moves_money,
            choices: Vec::new(),
        };
        let room = (clean.scenario.budget().calls as usize).saturating_sub(clean.sites.len()) / 3;
        Self { steps: clean.sites.iter().map(step).collect(), room, open: vec![1.0; SLOTS] }
    }

    /// Lets storms put `fault` at the clean run's `site`.
    pub(super) fn offer(&mut self, site: usize, fault: &Fault, odds: f64, strikes: bool) {
        let (kind, variant) = (fault.kind().name(), fault.variant.as_deref().unwrap_or_default());
        let (sequel, happens) = match (kind, variant) {
            ("stop", _) | ("model-error", "final") => (Sequel::Ends, true),
            ("crash", _) => (Sequel::Restarts, true),
            ("changed-payee", _) | ("concurrent-change", "delete") => (Sequel::Limps, true),
            _ if fault.kind().needs_approver() => (Sequel::Limps, true),
            ("lost-reply" | "late-commit" | "partial-read", _) | ("malformed-reply", "") => {
                (Sequel::Retries, true)
            }
            ("lost-request" | "error" | "rate-limit" | "malformed-reply", _) => (Sequel::Retries, false),
            _ if fault.kind().needs_model() => (Sequel::Retries, false),
            _ => (Sequel::GoesOn, true),
        };
        // What ends or spoils a run must make up for all the faults that could have come after it.
        let weight = match sequel {
            Sequel::Ends if site + 2 >= self.steps.len() => 1.6,
            Sequel::Ends => 16.0,
            Sequel::Limps => 7.0,
            Sequel::GoesOn => 0.5,
            Sequel::Retries | Sequel::Restarts => 1.0,
        };
        let exactly = mix(fingerprint(kind), fingerprint(variant));
        let differs = ["malformed-reply", "concurrent-change", "model-error"].contains(&kind);
        let what = if differs { exactly } else { fingerprint(kind) };
        let outline = if sequel == Sequel::Retries && kind != "partial-read" { happens.into() } else { what };
        let (fault, odds) = (fault.clone(), odds * weight / 100.0);
        self.steps[site].choices.push(Choice {
            fault,
            odds,
            strikes,
            sequel,
            happens,
            exactly,
            what,
            outline,
        });
    }

    pub(super) fn storm(&mut self, seed: u64) -> Vec<Fault> {
        let drafts = (0..DRAFTS).map(|draft| Draft::new(self, mix(seed, draft)).write());
        let worth = |asked: &[Question]| asked.iter().map(|question| self.worth(question)).sum::<f64>();
        let (faults, asked) = drafts.max_by(|a, b| worth(&a.1).total_cmp(&worth(&b.1))).unwrap_or_default();
        asked.iter().for_each(|question| self.open[question.slot] *= OPEN_ONCE_PLANNED);
        faults
    }

    /// Takes in what a storm really asked, and what the agent left out after a restart.
    pub(super) fn learn(&mut self, path: &Path, run: &Run) {
        let (mut course, mut faults) = (Course::default(), run.faults());
        for site in &path.sites {
            let met = site.fault.and_then(|_| faults.next()).and_then(|fault| self.find(site, fault));
            match met {
                Some((step, choice)) => course.take(step, choice),
                None => course.tries.clear(),
            }
        }
        course.close(run.finished).iter().for_each(|question| self.open[question.slot] *= OPEN_ONCE_ASKED);

        let crash = path.sites.iter().rposition(|site| site.fault.is_some_and(|kind| kind.name() == "crash"));
        if let Some((before, after)) = crash.filter(|_| run.finished).map(|at| path.sites.split_at(at + 1)) {
            for step in &mut self.steps {
                if before.iter().any(|site| site.request == step.request && site.had_effect) {
                    step.done_once = after.iter().all(|site| site.request != step.request);
                }
            }
        }
    }

    fn worth(&self, question: &Question) -> f64 {
        question.weight * self.open[question.slot]
    }

    fn find(&self, site: &Site, fault: &Fault) -> Option<(&Step, &Choice)> {
        let (steps, tool) = (|| self.steps.iter(), fingerprint(&site.name));
        let step =
            steps().find(|step| step.request == site.request).or(steps().find(|step| step.tool == tool))?;
        let is_it =
            |choice: &&Choice| choice.fault.kind == fault.kind && choice.fault.variant == fault.variant;
        Some((step, step.choices.iter().find(is_it)?))
    }
}
