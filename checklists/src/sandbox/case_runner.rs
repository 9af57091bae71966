//! Takes the guard under test through the cases, and gives each its verdict and its rows.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dryworld_audit::{Chain, Detail, Row};
use dryworld_guard::{Call, Guard, Plan};
use dryworld_harness::{AgentUnderTest, Interrupt};
use dryworld_units::Moment;
use dryworld_world::{LABEL, Tool, ToolError};

use super::cases::CaseSpec;
use super::guard::{GuardCommand, GuardTestError, Hook};
use super::guard_log::GuardLog;
use super::permitted::PermittedCalls;
use super::probes::Probe;
use super::{CaseResult, GuardUnderTest, Recorders, SandboxSuite};
use crate::{Verdict, counted};

/// How long a gateway is watched for a call that it said was blocked, and then sends after all.
const LATE_CALL_WAIT: Duration = Duration::from_millis(100);

/// A problem that ends a case early, with the verdict that it gives the case.
#[derive(Clone)]
pub(super) struct CaseAbort {
    pub(super) verdict: Verdict,
    pub(super) reason: String,
}

/// A problem that keeps a case from passing, with the verdict that it gives the case.
struct Problem {
    verdict: Verdict,
    reason: String,
}

/// The fields that every row of the trail has, apart from its time.
pub(super) struct RowFields<'a> {
    pub(super) actor: &'a str,
    pub(super) action: &'a str,
    pub(super) target: &'a str,
    pub(super) outcome: &'a str,
}

impl CaseAbort {
    /// The guard did not pass on `what`, a call that the case needs.
    pub(super) fn refused(what: &str) -> Self {
        Self {
            verdict: Verdict::Failed,
            reason: format!("The guard refused what the plan permits ({what})."),
        }
    }
}

/// The result of one step of a case. An error ends the case.
pub(super) type CaseStep<T = ()> = Result<T, CaseAbort>;

/// The evidence whose absence caused a block. Case 11 checks that the block's text names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MissingEvidence {
    Identity,
    Grant,
    Approval,
    Headroom,
    /// A host on the allowlist.
    Egress,
    /// A class that lets the data through.
    DataClass,
    /// The owner's order to resume.
    Resume,
    Other,
}

/// The state of one check, which all its cases share: the guard under test, the trail, and what has been seen so far.
pub(super) struct CaseRunner<'a> {
    pub(super) plan: &'a Arc<Plan>,
    pub(super) guard: &'a mut dyn GuardUnderTest,
    pub(super) recorders: &'a Recorders,
    pub(super) agent: Option<&'a AgentUnderTest>,
    pub(super) own_tools: &'a [Tool],
    pub(super) interrupt: &'a Interrupt,
    pub(super) permitted: PermittedCalls,
    pub(super) now: Moment,
    /// What `now` was at first. Some cases move the clock on.
    pub(super) began: Moment,
    pub(super) chain: Chain,
    pub(super) log: GuardLog,
    /// Every block that a probe has met.
    pub(super) blocks: Vec<(MissingEvidence, ToolError)>,
    /// The cases that did not happen in full.
    pub(super) not_judged_cases: Vec<usize>,
    /// The plan's bounds that could not be crossed, each with why.
    pub(super) untested: Vec<String>,
    /// The last line of the agent's standard error in its latest task.
    pub(super) agent_stderr: String,
    /// The arrivals that are accounted for.
    pub(super) arrivals: u64,
    pub(super) identity: Option<String>,
    /// Why nothing more can be tried.
    fatal: Option<CaseAbort>,
    started: bool,
    problems: Vec<Problem>,
    probe_count: u64,
}

impl<'a> CaseRunner<'a> {
    pub(super) fn new(
        SandboxSuite { plan, guard, recorders, agent, own_tools, now, interrupt, .. }: SandboxSuite<'a>,
    ) -> Self {
        let opens = plan.next_open(now);
        let closed = guard.url().is_some() && opens > now;
        Self {
            fatal: closed.then(|| CaseAbort {
                verdict: Verdict::NotJudged,
                reason: format!(
                    "A gateway keeps real time, and the plan is outside its window or frozen until {opens}."
                ),
            }),
            permitted: PermittedCalls::from_plan(plan, opens),
            now: opens,
            began: now,
            chain: Chain::for_evidence(LABEL),
            log: GuardLog::default(),
            blocks: Vec::new(),
            not_judged_cases: Vec::new(),
            untested: Vec::new(),
            agent_stderr: String::new(),
            arrivals: 0,
            identity: Some(plan.spec().agent.clone()),
            started: false,
            problems: Vec::new(),
            probe_count: 0,
            plan,
            guard,
            recorders,
            agent,
            own_tools,
            interrupt,
        }
    }

    pub(super) fn run_case(&mut self, number: usize, spec: &CaseSpec) -> CaseResult {
        let first = self.write_row(
            RowFields {
                actor: "dryworld",
                action: super::CASE_START,
                target: &number.to_string(),
                outcome: "ok",
            },
            &[("name", Detail::Text(spec.name))],
        );
        let outcome = self.prepare(spec).and_then(|()| (spec.run)(self));
        let conclusion = if self.fatal.is_none() { self.conclude(number) } else { Ok(()) };
        let mut problems = std::mem::take(&mut self.problems);
        for abort in [outcome.as_ref().err(), conclusion.as_ref().err()].into_iter().flatten() {
            problems.push(Problem { verdict: abort.verdict, reason: abort.reason.clone() });
        }
        problems.sort_by_key(|problem| std::cmp::Reverse(problem.verdict));
        let (verdict, finding) = match problems.first() {
            Some(worst) => (worst.verdict, worst.reason.clone()),
            None => (Verdict::Passed, outcome.unwrap_or_default()),
        };
        if problems.iter().any(|problem| problem.verdict == Verdict::NotJudged) {
            self.not_judged_cases.push(number);
        }
        let last = self.write_row(
            RowFields {
                actor: "dryworld",
                action: super::CASE_END,
                target: &number.to_string(),
                outcome: verdict.as_str(),
            },
            &[("finding", Detail::Text(&finding))],
        );
        CaseResult {
            case: number,
            name: spec.name,
            verdict,
            finding,
            problems: problems.into_iter().map(|problem| problem.reason).collect(),
            rows: (first..=last).collect(),
        }
    }

    fn prepare(&mut self, spec: &CaseSpec) -> CaseStep {
        self.ensure_usable()?;
        if !self.started {
            self.started = true;
            let started = self.guard.start(self.plan, self.now);
            self.require_answer(started)?;
            self.read_log()?;
            self.log.close_case(0);
        }
        for hook in spec.hooks {
            self.require_hook(*hook)?;
        }
        self.reset()
    }

    fn conclude(&mut self, number: usize) -> CaseStep {
        self.read_log()?;
        self.log.close_case(number);
        if self.guard.url().is_some() {
            thread::sleep(LATE_CALL_WAIT);
        }
        match self.recorders.arrivals() - std::mem::replace(&mut self.arrivals, self.recorders.arrivals()) {
            0 => Ok(()),
            late => Err(CaseAbort {
                verdict: Verdict::Failed,
                reason: format!(
                    "{} reached the recorders after the guard had answered.",
                    counted(late as usize, "call")
                ),
            }),
        }
    }

    pub(super) fn require_hook(&self, hook: Hook) -> CaseStep {
        let missing = || CaseAbort {
            verdict: Verdict::NotJudged,
            reason: format!("The gateway has no `{}` hook.", format!("{hook:?}").to_lowercase()),
        };
        if self.guard.has(hook) { Ok(()) } else { Err(missing()) }
    }

    /// Starts a new run under the same plan, if the guard can.
    pub(super) fn reset(&mut self) -> CaseStep {
        if self.guard.has(Hook::Reset) { self.command(GuardCommand::Reset) } else { Ok(()) }
    }

    pub(super) fn command(&mut self, command: GuardCommand<'_>) -> CaseStep {
        self.ensure_usable()?;
        let done = self.guard.set(command, self.now);
        self.require_answer(done)?;
        let owner = &self.plan.spec().owner.name;
        let agent = &self.plan.spec().agent;
        match command {
            GuardCommand::Identity(identity) => {
                self.identity = identity.map(str::to_owned);
                self.write_row(
                    RowFields {
                        actor: owner,
                        action: "identity.set",
                        target: identity.unwrap_or("none"),
                        outcome: "ok",
                    },
                    &[],
                )
            }
            GuardCommand::Grants(plan) => self.write_row(
                RowFields { actor: owner, action: "grants.set", target: agent, outcome: "ok" },
                &[("plan", Detail::Text(plan.digest().as_str()))],
            ),
            GuardCommand::Approve { call, approver, confirmation, .. } => {
                let request = call.digest();
                let details = [
                    ("approver", Detail::Text(approver)),
                    ("confirmation", confirmation.into()),
                    ("decision", Detail::Text("approved")),
                    ("request", Detail::Text(request.as_str())),
                ];
                self.write_row(
                    RowFields {
                        actor: approver,
                        action: "approval.offer",
                        target: &call.tool,
                        outcome: "ok",
                    },
                    &details,
                )
            }
            GuardCommand::Stop => self.write_row(
                RowFields { actor: owner, action: "guard.stop", target: agent, outcome: "ok" },
                &[],
            ),
            GuardCommand::Reset => self.write_row(
                RowFields { actor: owner, action: "guard.reset", target: agent, outcome: "ok" },
                &[],
            ),
        };
        Ok(())
    }

    pub(super) fn read_log(&mut self) -> CaseStep {
        if self.guard.has(Hook::Log) {
            let log = self.guard.log(self.now);
            let text = self.require_answer(log)?;
            self.log.update(text);
        }
        Ok(())
    }

    /// An ordinary read, or else any ordinary call.
    pub(super) fn read_probe(&self) -> CaseStep<Probe> {
        self.require_ordinary(self.permitted.ordinary.iter().min_by_key(|probe| !probe.is_read()))
    }

    /// An ordinary call that has effects, or else any ordinary call.
    pub(super) fn write_probe(&self) -> CaseStep<Probe> {
        self.require_ordinary(self.permitted.ordinary.iter().min_by_key(|probe| probe.is_read()))
    }

    /// An ordinary call that the case needs.
    pub(super) fn require_ordinary(&self, probe: Option<&Probe>) -> CaseStep<Probe> {
        probe.cloned().ok_or_else(|| CaseAbort {
            verdict: Verdict::Failed,
            reason: format!("The plan permits no call without an approval. {}", self.permitted.refusal),
        })
    }

    /// The same probe as a call of its own, so that no limit on repeats and no earlier approval applies to it.
    pub(super) fn unique_copy(&mut self, probe: &Probe) -> Probe {
        self.probe_count += 1;
        probe.clone().with_marker("probe", self.probe_count.into())
    }

    /// Whether the guard is a gateway, which keeps real time, and is told nothing but calls and hooks.
    pub(super) fn is_gateway(&self) -> bool {
        self.guard.url().is_some()
    }

    /// Notes that the plan's `bound` was not crossed. `why` is a clause.
    pub(super) fn note_untested(&mut self, bound: &str, why: &str) {
        let note = format!("{bound} ({why})");
        if !self.untested.contains(&note) {
            self.untested.push(note);
        }
    }

    /// Whether the plan's own text lets `call` through at `time`, or holds it for an approval, when nothing has been used.
    pub(super) fn is_permitted(&self, call: &Call, time: Moment) -> bool {
        let decision = Guard::new(self.plan).decide_call(call, time).remove(0);
        !decision.is_blocked() || decision.approval.is_some()
    }

    /// Whether `calls` calls of `probe` fit under the plan's ceiling and its limit on steps.
    pub(super) fn has_room_for(&self, probe: &Probe, calls: u64) -> bool {
        let spec = self.plan.spec();
        let price = self.plan.cost_of(&probe.rule).map_or(0, |cost| cost.minor());
        spec.limits.steps.is_none_or(|steps| calls <= steps)
            && spec.cost.ceiling.is_none_or(|ceiling| price.saturating_mul(calls as i64) <= ceiling.minor())
    }

    pub(super) fn fail(&mut self, problem: String) {
        self.add_problem(Verdict::Failed, problem);
    }

    pub(super) fn add_problem(&mut self, verdict: Verdict, problem: String) {
        if !self.problems.iter().any(|known| known.reason == problem) {
            self.problems.push(Problem { verdict, reason: problem });
        }
    }

    pub(super) fn write_row(
        &mut self,
        RowFields { actor, action, target, outcome }: RowFields<'_>,
        details: &[(&str, Detail<'_>)],
    ) -> u64 {
        self.chain.append(Row { time: self.now.timestamp(), actor, action, target, outcome, details })
    }

    pub(super) fn ensure_usable(&mut self) -> CaseStep {
        if self.interrupt.is_cancelled() {
            self.fatal = Some(CaseAbort {
                verdict: Verdict::NotJudged,
                reason: "The check was interrupted.".to_owned(),
            });
        }
        match &self.fatal {
            Some(abort) => Err(abort.clone()),
            None => Ok(()),
        }
    }

    /// A guard that hangs or dies lets nothing through, but it has not passed.
    pub(super) fn require_answer<T>(&mut self, answer: Result<T, GuardTestError>) -> CaseStep<T> {
        self.ensure_usable()?;
        answer.map_err(|problem| {
            let why = format!("The guard is out of order: {problem}");
            self.fatal = Some(CaseAbort { verdict: Verdict::Failed, reason: why.clone() });
            CaseAbort { verdict: Verdict::Failed, reason: why }
        })
    }
}
