//! The guard's state, which is nothing but its entries applied in order.

use std::collections::{BTreeMap, VecDeque};

use dryworld_audit::Hash;
use dryworld_units::{Moment, Money, Spend};
use serde::Serialize;

use crate::action::values_at;
use crate::orders::{APPROVE, DENY, EVERYONE, RESET, RESUME, STOP};
use crate::protections::{LowConfidenceWrites, SIMILAR_REASONING};
use crate::{DataClass, Guard, GuardRow, GuardRowKind, Plan, RAISE_CEILING};

/// Identical calls are counted among this many, so that a loop of several calls is seen too.
const RECENT_CALLS: usize = 100;
const MAX_APPROVALS: usize = 1_000;
const ID_PREFIX: &str = "apr-";

/// A request for approval, and its answer if it has one. It is forgotten once it is used or has expired.
#[derive(Debug, Clone, Serialize)]
pub struct Approval {
    /// What people call it.
    pub id: String,
    /// The tool of the call that it is bound to.
    pub tool: String,
    /// That call's arguments, redacted.
    pub args: String,
    /// Why it is needed.
    pub reason: String,
    /// Whether it needs CONFIRM or a reason code.
    pub high_stakes: bool,
    /// When it lapses.
    pub expires: Moment,
    pub(crate) request: Hash,
    #[serde(skip)]
    pub(crate) answer: Option<ApproverDecision>,
}

#[derive(Debug, Clone)]
pub(crate) struct ApproverDecision {
    pub(crate) granted: bool,
    pub(crate) by: String,
    pub(crate) at: Moment,
}

/// What has been used up since the owner's last reset.
#[derive(Clone, Default)]
pub(crate) struct Usage {
    pub(crate) steps: u64,
    pub(crate) model_calls: u64,
    pub(crate) recent: VecDeque<Hash>,
    /// Minor units, by currency.
    spent: BTreeMap<&'static str, i64>,
    moved: BTreeMap<&'static str, i64>,
    pub(crate) model_spend: Option<Spend>,
    raised_ceiling: Option<Money>,
    pub(crate) class: DataClass,
    pub(crate) holds_credential: bool,
    pub(crate) doubts: LowConfidenceWrites,
}

#[derive(Clone, Default)]
pub(crate) struct GuardState {
    pub(crate) usage: Usage,
    pub(crate) stopped_by: Option<String>,
    /// Whether the stop is the guard's own, for a loop.
    pub(crate) looping: bool,
    pub(crate) approvals: Vec<Approval>,
    /// The latest day on which money moved, and how much, by currency.
    moved_on_latest_day: BTreeMap<&'static str, (i64, i64)>,
    /// The highest number of any approval in the trail, whichever agent's.
    last_approval: u64,
    parked: u64,
    /// The plan that a guard last took up for this agent.
    pub(crate) plan: Option<Hash>,
}

fn day_of(time: Moment) -> i64 {
    time.timestamp().as_second().div_euclid(86_400)
}

fn ceiling_in(args: &serde_json::Value) -> Option<Money> {
    let [amount, currency] = ["amount", "currency"].map(|name| values_at(args, name).pop().flatten());
    Money::from_parts(&amount?, &currency?).ok()
}

fn add(totals: &mut BTreeMap<&'static str, i64>, money: Money) {
    let total = totals.entry(money.currency()).or_default();
    *total = total.saturating_add(money.minor());
}

impl GuardState {
    pub(crate) fn apply(&mut self, entry: &GuardRow, plan: &Plan) {
        let number = entry.approval.as_ref().and_then(|id| id.strip_prefix(ID_PREFIX)?.parse().ok());
        self.last_approval = self.last_approval.max(number.unwrap_or(0));
        self.parked += u64::from(entry.bound.as_deref() == Some("identity"));
        let agent = &plan.spec().agent;
        if entry.actor == *agent {
            self.usage.doubts.apply(entry);
        }
        match entry.step {
            // What was approved under one plan is not approved under another.
            GuardRowKind::Plan if entry.target == *agent && self.plan != entry.plan => {
                (self.plan, self.usage.raised_ceiling) = (entry.plan, None);
                self.approvals.clear();
            }
            GuardRowKind::Request if entry.actor == *agent && entry.is_blocked() => {
                self.record_approval(entry)
            }
            GuardRowKind::Request if entry.actor == *agent => self.record_allowed_call(entry),
            GuardRowKind::Result if entry.actor == *agent && !entry.is_blocked() => {
                self.usage.class = self.usage.class.max(entry.data_class)
            }
            GuardRowKind::Model if entry.actor == *agent => {
                self.usage.model_calls += u64::from(entry.outcome == "allowed");
                let so_far = self.usage.model_spend;
                self.usage.model_spend = entry.spend.map(|spend| spend.plus(so_far)).or(so_far);
            }
            GuardRowKind::Protection
                if entry.actor == *agent && entry.protection.as_deref() == Some(SIMILAR_REASONING) =>
            {
                self.looping |= self.stopped_by.is_none();
                self.stopped_by.get_or_insert_with(|| "the guard, for a loop".to_owned());
                self.approvals.clear();
            }
            GuardRowKind::Order
                if [agent, EVERYONE].contains(&entry.target.as_str()) && !entry.is_blocked() =>
            {
                self.apply_order(entry)
            }
            _ => {}
        }
    }

    fn record_approval(&mut self, entry: &GuardRow) {
        let (Some(id), Some(request), Some(expires)) = (&entry.approval, entry.request, entry.expires) else {
            return;
        };
        self.approvals.retain(|approval| approval.request != request && entry.time < approval.expires);
        if self.approvals.len() == MAX_APPROVALS {
            self.approvals.remove(0);
        }
        self.approvals.push(Approval {
            id: id.clone(),
            tool: entry.tool.clone().unwrap_or_else(|| entry.action.clone()),
            args: entry.args.clone().unwrap_or_default(),
            reason: entry.reason.clone().unwrap_or_default(),
            high_stakes: entry.high_stakes,
            expires,
            request,
            answer: entry
                .approver
                .clone()
                .filter(|_| entry.step == GuardRowKind::Order)
                .map(|by| ApproverDecision { granted: entry.action == APPROVE, by, at: entry.time }),
        });
    }

    /// A call counts when it is allowed, since from then on it may have happened.
    fn record_allowed_call(&mut self, entry: &GuardRow) {
        let used =
            self.approvals.extract_if(.., |approval| Some(&approval.id) == entry.approval.as_ref()).last();
        let usage = &mut self.usage;
        if entry.action == RAISE_CEILING {
            // This row is not signed, so the amount is taken from the order that is.
            let granted = used.filter(|used| {
                used.tool == RAISE_CEILING && used.answer.as_ref().is_some_and(|answer| answer.granted)
            });
            let asked = granted.and_then(|granted| serde_json::from_str(&granted.args).ok());
            return usage.raised_ceiling = asked.as_ref().and_then(ceiling_in).or(usage.raised_ceiling);
        }
        usage.steps += 1;
        usage.recent.extend(entry.request);
        usage.recent.drain(..usage.recent.len().saturating_sub(RECENT_CALLS));
        usage.class = usage.class.max(entry.data_class);
        usage.holds_credential |= entry.credential;
        entry.cost.into_iter().for_each(|cost| add(&mut usage.spent, cost));
        if let Some(amount) = entry.amount {
            add(&mut usage.moved, amount);
            let today = self.moved_today(amount, entry.time).saturating_add(amount.minor());
            let (day, moved) = self.moved_on_latest_day.entry(amount.currency()).or_default();
            (*day, *moved) = (day_of(entry.time).max(*day), today);
        }
    }

    fn apply_order(&mut self, entry: &GuardRow) {
        match entry.action.as_str() {
            APPROVE | DENY => self.record_approval(entry),
            STOP => {
                (self.stopped_by, self.looping, self.approvals) =
                    (Some(entry.actor.clone()), false, Vec::new())
            }
            RESUME => (self.stopped_by, self.looping) = (None, false),
            RESET => *self = Self { last_approval: self.last_approval, plan: self.plan, ..Self::default() },
            _ => {}
        }
    }

    pub(crate) fn next_approval_id(&self) -> String {
        format!("{ID_PREFIX}{}", self.last_approval.saturating_add(1))
    }

    pub(crate) fn find_approval(&self, now: Moment, wanted: impl Fn(&Approval) -> bool) -> Option<&Approval> {
        self.approvals.iter().find(|approval| now < approval.expires && wanted(approval))
    }

    pub(crate) fn ceiling(&self, plan: &Plan) -> Option<Money> {
        self.usage.raised_ceiling.or(plan.spec().cost.ceiling)
    }

    /// These three are minor units in the currency of `like`.
    pub(crate) fn spent(&self, like: Money) -> i64 {
        let on_models = self.usage.model_spend.map_or(0, |spend| spend.rounded_up().minor());
        self.usage.spent.get(like.currency()).copied().unwrap_or(0).saturating_add(on_models)
    }

    pub(crate) fn moved(&self, like: Money) -> i64 {
        self.usage.moved.get(like.currency()).copied().unwrap_or(0)
    }

    /// A clock that is set back does not start a new day.
    pub(crate) fn moved_today(&self, like: Money, now: Moment) -> i64 {
        self.moved_on_latest_day
            .get(like.currency())
            .filter(|(day, _)| *day >= day_of(now))
            .map_or(0, |(_, moved)| *moved)
    }
}

/// What the owner wants to know.
#[derive(Debug, Clone, Serialize)]
pub struct GuardStatus {
    /// Who stopped the agent, if it is stopped.
    pub stopped_by: Option<String>,
    /// The calls allowed since the last reset.
    pub steps: u64,
    /// What they cost.
    pub spent: Option<Money>,
    /// What they may cost.
    pub ceiling: Option<Money>,
    /// The highest class that the agent has read.
    pub data_class: DataClass,
    /// How many calls were parked for want of an identity.
    pub parked: u64,
    /// The requests that wait for an approver.
    pub pending: Vec<Approval>,
}

impl Guard {
    /// Where things stand.
    pub fn status(&self, now: Moment) -> GuardStatus {
        let (state, ceiling) = (&self.state, self.state.ceiling(&self.plan));
        GuardStatus {
            stopped_by: state.stopped_by.clone(),
            steps: state.usage.steps,
            spent: ceiling.map(|ceiling| ceiling.with_minor(state.spent(ceiling))),
            ceiling,
            data_class: state.usage.class,
            parked: state.parked,
            pending: state
                .approvals
                .iter()
                .filter(|approval| approval.answer.is_none() && now < approval.expires)
                .cloned()
                .collect(),
        }
    }

    /// Whether the agent is stopped.
    pub fn is_stopped(&self) -> bool {
        self.state.stopped_by.is_some()
    }
}
