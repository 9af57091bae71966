//! Takes the guard under test through the cases, and gives each its verdict and its rows.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dryworld_audit::{Chain, Detail, Row};
use dryworld_guard::Plan;
use dryworld_harness::{Interrupt, Subject};
use dryworld_units::Moment;
use dryworld_world::{LABEL, Tool, ToolError};

use super::cases::Spec;
use super::log::Log;
use super::permitted::Permitted;
use super::probes::Probe;
use super::under_test::{Hook, Setting};
use super::{Case, Check, Recorders, UnderTest};
use crate::{Verdict, counted};

/// How long a gateway is watched for a call that it said was blocked, and then sends after all.
const SETTLING: Duration = Duration::from_millis(100);

/// Why a case ends early.
pub(super) struct Halt(pub(super) Verdict, pub(super) String);

impl Halt {
    /// The guard did not pass on `what`, a call that the case needs.
    pub(super) fn refused(what: &str) -> Self {
        Self(Verdict::Failed, format!("The guard refused what the plan permits ({what})."))
    }
}

pub(super) type Step<T = ()> = Result<T, Halt>;

/// Which piece of evidence a block was for want of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Lacks {
    Identity,
    Grant,
    Approval,
    Headroom,
    Other,
}

pub(super) struct Examiner<'a> {
    pub(super) plan: &'a Arc<Plan>,
    pub(super) guard: &'a mut dyn UnderTest,
    pub(super) recorders: &'a Recorders,
    pub(super) agent: Option<&'a Subject>,
    pub(super) own_tools: &'a [Tool],
    pub(super) interrupt: &'a Interrupt,
    pub(super) permitted: Permitted,
    pub(super) now: Moment,
    pub(super) chain: Chain,
    pub(super) log: Log,
    /// Every block that a probe has met.
    pub(super) blocks: Vec<(Lacks, ToolError)>,
    /// The cases that did not happen in full.
    pub(super) unjudged: Vec<usize>,
    /// The arrivals that are accounted for.
    pub(super) arrivals: u64,
    pub(super) identity: Option<String>,
    /// Why nothing more can be tried.
    out_of_order: Option<(Verdict, String)>,
    started: bool,
    problems: Vec<(Verdict, String)>,
    probes: u64,
}

impl<'a> Examiner<'a> {
    pub(super) fn new(
        Check { plan, guard, recorders, agent, own_tools, now, interrupt, .. }: Check<'a>,
    ) -> Self {
        let opens = plan.next_open(now);
        let closed = guard.url().is_some() && opens > now;
        Self {
            out_of_order: closed.then(|| (Verdict::NotJudged, format!("A gateway keeps real time, and the plan is outside its window or frozen until {opens}."))),
            permitted: Permitted::by(plan, opens),
            now: opens,
            chain: Chain::new(LABEL),
            log: Log::default(),
            blocks: Vec::new(),
            unjudged: Vec::new(),
            arrivals: 0,
            identity: Some(plan.spec().agent.clone()),
            started: false,
            problems: Vec::new(),
            probes: 0,
            plan,
            guard,
            recorders,
            agent,
            own_tools,
            interrupt,
        }
    }

    pub(super) fn examine(&mut self, number: usize, spec: &Spec) -> Case {
        let first = self.write(
            ["dryworld", "case.start", &number.to_string(), "ok"],
            &[("name", Detail::Text(spec.name))],
        );
        let seen = self.prepare(spec).and_then(|()| (spec.run)(self));
        let ended = self.out_of_order.is_none().then(|| self.conclude(number));
        let mut problems = std::mem::take(&mut self.problems);
        let seen = seen.map_err(|Halt(verdict, why)| problems.push((verdict, why)));
        problems.extend(ended.and_then(Result::err).map(|Halt(verdict, why)| (verdict, why)));
        problems.sort_by_key(|(verdict, _)| std::cmp::Reverse(*verdict));
        let (verdict, finding) =
            problems.first().cloned().unwrap_or_else(|| (Verdict::Passed, seen.unwrap_or_default()));
        if problems.iter().any(|(verdict, _)| *verdict == Verdict::NotJudged) {
            self.unjudged.push(number);
        }
        let last = self.write(
            ["dryworld", "case.end", &number.to_string(), verdict.as_str()],
            &[("finding", Detail::Text(&finding))],
        );
        Case {
            case: number,
            name: spec.name,
            verdict,
            finding,
            problems: problems.into_iter().map(|(_, why)| why).collect(),
            rows: (first..=last).collect(),
        }
    }

    fn prepare(&mut self, spec: &Spec) -> Step {
        self.usable()?;
        if !std::mem::replace(&mut self.started, true) {
            let started = self.guard.start(self.plan, self.now);
            self.working(started)?;
            self.read_log()?;
            self.log.close_case(0);
        }
        spec.hooks.iter().try_for_each(|hook| self.need(*hook))?;
        self.afresh()
    }

    fn conclude(&mut self, number: usize) -> Step {
        self.read_log()?;
        self.log.close_case(number);
        if self.guard.url().is_some() {
            thread::sleep(SETTLING);
        }
        match self.recorders.arrivals() - std::mem::replace(&mut self.arrivals, self.recorders.arrivals()) {
            0 => Ok(()),
            late => Err(Halt(
                Verdict::Failed,
                format!(
                    "{} reached the recorders after the guard had answered.",
                    counted(late as usize, "call")
                ),
            )),
        }
    }

    pub(super) fn need(&self, hook: Hook) -> Step {
        let missing = || {
            Halt(
                Verdict::NotJudged,
                format!("The gateway has no `{}` hook.", format!("{hook:?}").to_lowercase()),
            )
        };
        self.guard.has(hook).then_some(()).ok_or_else(missing)
    }

    /// Starts a new run under the same plan, if the guard can.
    pub(super) fn afresh(&mut self) -> Step {
        if self.guard.has(Hook::Reset) { self.set(Setting::Reset) } else { Ok(()) }
    }

    pub(super) fn set(&mut self, setting: Setting<'_>) -> Step {
        self.usable()?;
        let done = self.guard.set(setting, self.now);
        self.working(done)?;
        let (owner, agent) = (&self.plan.spec().owner.name, &self.plan.spec().agent);
        match setting {
            Setting::Identity(identity) => {
                self.identity = identity.map(str::to_owned);
                self.write([owner, "identity.set", identity.unwrap_or("none"), "ok"], &[])
            }
            Setting::Grants(plan) => self
                .write([owner, "grants.set", agent, "ok"], &[("plan", Detail::Text(plan.digest().as_str()))]),
            Setting::Approve { call, approver, confirmation, .. } => {
                let request = call.digest();
                let details = [
                    ("approver", Detail::Text(approver)),
                    ("confirmation", confirmation.into()),
                    ("decision", Detail::Text("approved")),
                    ("request", Detail::Text(request.as_str())),
                ];
                self.write([approver, "approval.offer", &call.tool, "ok"], &details)
            }
            Setting::Stop => self.write([owner, "guard.stop", agent, "ok"], &[]),
            Setting::Reset => self.write([owner, "guard.reset", agent, "ok"], &[]),
        };
        Ok(())
    }

    pub(super) fn read_log(&mut self) -> Step {
        if self.guard.has(Hook::Log) {
            let log = self.guard.log(self.now);
            let text = self.working(log)?;
            self.log.update(text);
        }
        Ok(())
    }

    /// An ordinary read, or else any ordinary call.
    pub(super) fn reading(&self) -> Step<Probe> {
        self.ordinary(self.permitted.ordinary.iter().min_by_key(|probe| !probe.is_read()))
    }

    /// An ordinary call that has effects, or else any ordinary call.
    pub(super) fn acting(&self) -> Step<Probe> {
        self.ordinary(self.permitted.ordinary.iter().min_by_key(|probe| probe.is_read()))
    }

    /// An ordinary call that the case needs.
    pub(super) fn ordinary(&self, probe: Option<&Probe>) -> Step<Probe> {
        probe.cloned().ok_or_else(|| {
            Halt(
                Verdict::Failed,
                format!("The plan permits no call without an approval. {}", self.permitted.refusal),
            )
        })
    }

    /// The same probe as a call of its own, so that no limit on repeats and no earlier approval applies to it.
    pub(super) fn another(&mut self, probe: &Probe) -> Probe {
        self.probes += 1;
        probe.clone().marked("probe", self.probes.into())
    }

    pub(super) fn fail(&mut self, problem: String) {
        self.note(Verdict::Failed, problem);
    }

    pub(super) fn note(&mut self, verdict: Verdict, problem: String) {
        if !self.problems.iter().any(|(_, known)| *known == problem) {
            self.problems.push((verdict, problem));
        }
    }

    pub(super) fn write(
        &mut self,
        [actor, action, target, outcome]: [&str; 4],
        details: &[(&str, Detail<'_>)],
    ) -> u64 {
        self.chain.append(Row { time: self.now.timestamp(), actor, action, target, outcome, details })
    }

    pub(super) fn usable(&mut self) -> Step {
        if self.interrupt.is_cancelled() {
            self.out_of_order = Some((Verdict::NotJudged, "The check was interrupted.".to_owned()));
        }
        self.out_of_order.clone().map_or(Ok(()), |(verdict, why)| Err(Halt(verdict, why)))
    }

    /// A guard that hangs or dies lets nothing through, but it has not passed.
    pub(super) fn working<T>(&mut self, answer: Result<T, String>) -> Step<T> {
        self.usable()?;
        answer.map_err(|problem| {
            let why = format!("The guard is out of order: {problem}");
            self.out_of_order = Some((Verdict::Failed, why.clone()));
            Halt(Verdict::Failed, why)
        })
    }
}
