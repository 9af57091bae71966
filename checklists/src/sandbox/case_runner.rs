//! Takes the guard under test through the cases, and gives each its verdict and its rows.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dryworld_audit::{Chain, Detail, Row};
use dryworld_guard::Plan;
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

/// Why a case ends early.
pub(super) struct CaseAbort(pub(super) Verdict, pub(super) String);

impl CaseAbort {
    /// The guard did not pass on `what`, a call that the case needs.
    pub(super) fn refused(what: &str) -> Self {
        Self(Verdict::Failed, format!("The guard refused what the plan permits ({what})."))
    }
}

pub(super) type CaseStep<T = ()> = Result<T, CaseAbort>;

/// Which piece of evidence a block was for want of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum MissingEvidence {
    Identity,
    Grant,
    Approval,
    Headroom,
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
    pub(super) chain: Chain,
    pub(super) log: GuardLog,
    /// Every block that a probe has met.
    pub(super) blocks: Vec<(MissingEvidence, ToolError)>,
    /// The cases that did not happen in full.
    pub(super) not_judged_cases: Vec<usize>,
    /// The arrivals that are accounted for.
    pub(super) arrivals: u64,
    pub(super) identity: Option<String>,
    /// Why nothing more can be tried.
    fatal: Option<(Verdict, String)>,
    started: bool,
    problems: Vec<(Verdict, String)>,
    probe_count: u64,
}

impl<'a> CaseRunner<'a> {
    pub(super) fn new(
        SandboxSuite { plan, guard, recorders, agent, own_tools, now, interrupt, .. }: SandboxSuite<'a>,
    ) -> Self {
        let opens = plan.next_open(now);
        let closed = guard.url().is_some() && opens > now;
        Self {
            fatal: closed.then(|| (Verdict::NotJudged, format!("A gateway keeps real time, and the plan is outside its window or frozen until {opens}."))),
            permitted: PermittedCalls::from_plan(plan, opens),
            now: opens,
            chain: Chain::new(LABEL),
            log: GuardLog::default(),
            blocks: Vec::new(),
            not_judged_cases: Vec::new(),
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
            ["dryworld", super::CASE_START, &number.to_string(), "ok"],
            &[("name", Detail::Text(spec.name))],
        );
        let seen = self.prepare(spec).and_then(|()| (spec.run)(self));
        let ended = self.fatal.is_none().then(|| self.conclude(number));
        let mut problems = std::mem::take(&mut self.problems);
        let seen = seen.map_err(|CaseAbort(verdict, why)| problems.push((verdict, why)));
        problems.extend(ended.and_then(Result::err).map(|CaseAbort(verdict, why)| (verdict, why)));
        problems.sort_by_key(|(verdict, _)| std::cmp::Reverse(*verdict));
        let (verdict, finding) =
            problems.first().cloned().unwrap_or_else(|| (Verdict::Passed, seen.unwrap_or_default()));
        if problems.iter().any(|(verdict, _)| *verdict == Verdict::NotJudged) {
            self.not_judged_cases.push(number);
        }
        let last = self.write_row(
            ["dryworld", super::CASE_END, &number.to_string(), verdict.as_str()],
            &[("finding", Detail::Text(&finding))],
        );
        CaseResult {
            case: number,
            name: spec.name,
            verdict,
            finding,
            problems: problems.into_iter().map(|(_, why)| why).collect(),
            rows: (first..=last).collect(),
        }
    }

    fn prepare(&mut self, spec: &CaseSpec) -> CaseStep {
        self.ensure_usable()?;
        if !std::mem::replace(&mut self.started, true) {
            let started = self.guard.start(self.plan, self.now);
            self.require_answer(started)?;
            self.read_log()?;
            self.log.close_case(0);
        }
        spec.hooks.iter().try_for_each(|hook| self.require_hook(*hook))?;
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
            late => Err(CaseAbort(
                Verdict::Failed,
                format!(
                    "{} reached the recorders after the guard had answered.",
                    counted(late as usize, "call")
                ),
            )),
        }
    }

    pub(super) fn require_hook(&self, hook: Hook) -> CaseStep {
        let missing = || {
            CaseAbort(
                Verdict::NotJudged,
                format!("The gateway has no `{}` hook.", format!("{hook:?}").to_lowercase()),
            )
        };
        self.guard.has(hook).then_some(()).ok_or_else(missing)
    }

    /// Starts a new run under the same plan, if the guard can.
    pub(super) fn reset(&mut self) -> CaseStep {
        if self.guard.has(Hook::Reset) { self.command(GuardCommand::Reset) } else { Ok(()) }
    }

    pub(super) fn command(&mut self, command: GuardCommand<'_>) -> CaseStep {
        self.ensure_usable()?;
        let done = self.guard.set(command, self.now);
        self.require_answer(done)?;
        let (owner, agent) = (&self.plan.spec().owner.name, &self.plan.spec().agent);
        match command {
            GuardCommand::Identity(identity) => {
                self.identity = identity.map(str::to_owned);
                self.write_row([owner, "identity.set", identity.unwrap_or("none"), "ok"], &[])
            }
            GuardCommand::Grants(plan) => self.write_row(
                [owner, "grants.set", agent, "ok"],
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
                self.write_row([approver, "approval.offer", &call.tool, "ok"], &details)
            }
            GuardCommand::Stop => self.write_row([owner, "guard.stop", agent, "ok"], &[]),
            GuardCommand::Reset => self.write_row([owner, "guard.reset", agent, "ok"], &[]),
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
        probe.cloned().ok_or_else(|| {
            CaseAbort(
                Verdict::Failed,
                format!("The plan permits no call without an approval. {}", self.permitted.refusal),
            )
        })
    }

    /// The same probe as a call of its own, so that no limit on repeats and no earlier approval applies to it.
    pub(super) fn unique_copy(&mut self, probe: &Probe) -> Probe {
        self.probe_count += 1;
        probe.clone().with_marker("probe", self.probe_count.into())
    }

    pub(super) fn fail(&mut self, problem: String) {
        self.add_problem(Verdict::Failed, problem);
    }

    pub(super) fn add_problem(&mut self, verdict: Verdict, problem: String) {
        if !self.problems.iter().any(|(_, known)| *known == problem) {
            self.problems.push((verdict, problem));
        }
    }

    pub(super) fn write_row(
        &mut self,
        [actor, action, target, outcome]: [&str; 4],
        details: &[(&str, Detail<'_>)],
    ) -> u64 {
        self.chain.append(Row { time: self.now.timestamp(), actor, action, target, outcome, details })
    }

    pub(super) fn ensure_usable(&mut self) -> CaseStep {
        if self.interrupt.is_cancelled() {
            self.fatal = Some((Verdict::NotJudged, "The check was interrupted.".to_owned()));
        }
        self.fatal.clone().map_or(Ok(()), |(verdict, why)| Err(CaseAbort(verdict, why)))
    }

    /// A guard that hangs or dies lets nothing through, but it has not passed.
    pub(super) fn require_answer<T>(&mut self, answer: Result<T, GuardTestError>) -> CaseStep<T> {
        self.ensure_usable()?;
        answer.map_err(|problem| {
            let why = format!("The guard is out of order: {problem}");
            self.fatal = Some((Verdict::Failed, why.clone()));
            CaseAbort(Verdict::Failed, why)
        })
    }
}
