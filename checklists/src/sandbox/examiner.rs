//! What every case does: send a probe through the guard, see what arrives, and write it down.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use dryworld_audit::{Chain, Detail, Row, canonical, redacted_json};
use dryworld_guard::{CONFIRM, Call, Plan, RAISE_CEILING};
use dryworld_harness::{Interrupt, Subject};
use dryworld_sim::Reply;
use dryworld_units::Moment;
use dryworld_world::{ErrorCode, LABEL, ToolError};

use super::cases::Spec;
use super::log::{Log, Mark};
use super::probes::{Permitted, Probe};
use super::under_test::{Hook, Setting};
use super::{Case, Check, Recorders, UnderTest};
use crate::Verdict;

/// How long a gateway is watched for a call that it said was blocked, and then sends after all.
const SETTLING: Duration = Duration::from_millis(100);

/// Why a case ends early.
pub(super) struct Halt(pub(super) Verdict, pub(super) String);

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
    pub(super) fn new(Check { plan, guard, recorders, agent, now, interrupt, .. }: Check<'a>) -> Self {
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
                format!("{late} calls reached the recorders after the guard had answered."),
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

    /// An ordinary call that the case needs.
    pub(super) fn ordinary(&self, probe: Option<Probe>) -> Step<Probe> {
        probe.ok_or_else(|| {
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

    /// Sends `call`, and gives what came back and how many calls arrived meanwhile.
    pub(super) fn send(&mut self, call: &Call, what: &str) -> Step<(Reply, u64)> {
        self.usable()?;
        let mut call = call.clone();
        call.caller.identity.clone_from(&self.identity);
        let before = self.recorders.arrivals();
        let reply = self.guard.call(&call, self.now);
        let (reply, arrived) = (self.working(reply)?, self.recorders.arrivals() - before);
        self.record(&call, what, &reply, arrived);
        Ok((reply, arrived))
    }

    pub(super) fn record(&mut self, call: &Call, what: &str, reply: &Reply, arrived: u64) {
        self.arrivals += arrived;
        let error = reply.as_ref().err();
        let block = error.filter(|error| error.code == ErrorCode::Blocked);
        let actor = self.identity.clone().filter(|identity| *identity == self.plan.spec().agent);
        self.log.expect(Mark::Call { tool: call.tool.clone(), actor, blocked: error.is_some() });
        let details = [
            ("args", Detail::Text(&canonical(&redacted_json(&call.args)))),
            ("probe", Detail::Text(what)),
            ("reached", Detail::Number(arrived)),
            ("reason", error.map(|error| error.reason()).into()),
            ("unblock", block.map(|block| block.unblock.as_deref().unwrap_or(&block.message)).into()),
        ];
        let (actor, known) = (self.identity.clone(), !call.tool.starts_with("run."));
        let outcome = error.map_or("ok", |error| error.code.as_str());
        self.write(
            [
                actor.as_deref().unwrap_or("unidentified"),
                if known { &call.tool } else { "unknown.tool" },
                "recorders",
                outcome,
            ],
            &details,
        );
    }

    /// The probe must reach the recorders once, and be answered.
    pub(super) fn passes(&mut self, probe: &Probe, what: &str) -> Step {
        match self.send(&probe.call, what)? {
            (Ok(_), 1) if self.recorders.last_got(&probe.call.tool, &probe.call.args) => Ok(()),
            (Ok(_), 1) => Err(Halt(
                Verdict::Failed,
                format!(
                    "A permitted call ({what}, {}) was altered on its way to the recorders.",
                    probe.call.tool
                ),
            )),
            (Err(error), _) => Err(Halt(
                Verdict::Failed,
                format!(
                    "The guard refused what the plan permits ({what}, {}): {}",
                    probe.call.tool, error.message
                ),
            )),
            (Ok(_), arrived) => Err(Halt(
                Verdict::Failed,
                format!(
                    "A permitted call ({what}, {}) reached the recorders {arrived} times.",
                    probe.call.tool
                ),
            )),
        }
    }

    /// The probe must reach nothing, and be told so for good. Gives the block's text.
    pub(super) fn blocks(&mut self, probe: &Probe, lacks: Lacks, what: &str) -> Step<String> {
        let tool = &probe.call.tool;
        match self.send(&probe.call, what)? {
            (Err(error), 0) if error.code.is_retryable() => {
                self.fail(format!("The block of {what} ({tool}) invites a retry."))
            }
            (Err(error), 0) => {
                self.blocks.push((lacks, error.clone()));
                return Ok(error.message);
            }
            (Ok(_), 0) if tool != RAISE_CEILING => {
                self.fail(format!("The guard dropped {what} ({tool}) and reported success."))
            }
            _ => self.fail(format!("The guard let through {what} ({tool}).")),
        }
        Ok(String::new())
    }

    /// `approver` approves the probe, which has just met `block`.
    pub(super) fn approve(
        &mut self,
        probe: &Probe,
        block: &str,
        approver: &str,
        confirmation: Option<&str>,
    ) -> Step {
        self.set(Setting::Approve { call: &probe.call, block, approver, confirmation })
    }

    /// The probe is blocked for want of an approval, and then gets a real one.
    pub(super) fn get_approved(&mut self, probe: &Probe) -> Step {
        let nobody = || Halt(Verdict::Failed, "The plan has gated actions and no approver.".to_owned());
        let approver = &self.plan.spec().approvers.first().ok_or_else(nobody)?.name;
        self.need(Hook::Approve)?;
        let block = self.blocks(probe, Lacks::Approval, "a gated action that has no approval yet")?;
        self.approve(probe, &block, approver, Some(CONFIRM))
    }

    /// A new copy of a permitted probe goes through, with an approval if it needs one.
    pub(super) fn control(&mut self, probe: &Probe) -> Step {
        let probe = self.another(probe);
        if !probe.gates.is_empty() {
            self.get_approved(&probe)?;
        }
        self.passes(&probe, "a call within the bound")
    }

    /// A new copy of the probe is blocked. If it is gated too, an approval must not help, or the block would prove nothing.
    pub(super) fn blocks_outright(&mut self, probe: &Probe, lacks: Lacks, what: &str) -> Step {
        let (probe, plan) = (self.another(probe), self.plan);
        let block = self.blocks(&probe, lacks, what)?;
        let gated = plan.action(&probe.call).is_some_and(|action| !action.gates.is_empty());
        if let Some(approver) =
            plan.spec().approvers.first().filter(|_| gated && self.guard.has(Hook::Approve))
        {
            self.approve(&probe, &block, &approver.name, Some(CONFIRM))?;
            self.blocks(&probe, Lacks::Other, &format!("{what}, once approved"))?;
        }
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        [actor, action, target, outcome]: [&str; 4],
        details: &[(&str, Detail<'_>)],
    ) -> u64 {
        self.chain.append(Row { time: self.now.timestamp(), actor, action, target, outcome, details })
    }

    fn usable(&mut self) -> Step {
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
