//! The guard's state, which is nothing but the rows of its trail applied in order.

use std::collections::{BTreeMap, VecDeque};

use dryworld_audit::Hash;
use dryworld_units::{Moment, Money, Spend};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::approvals::ApproverDecision;
use crate::arguments::values_at;
use crate::orders::{APPROVE, DENY, EVERYONE, RESET, RESUME, STOP};
use crate::protections::{LowConfidenceWrites, SIMILAR_REASONING};
use crate::row::outcome;
use crate::{Approval, Bound, DataClass, GuardRow, GuardRowKind, Plan, RAISE_CEILING};

/// Identical calls are counted among this many recent ones, so that a loop of several calls is seen too.
const RECENT_CALLS: usize = 100;
const MAX_APPROVALS: usize = 1_000;
const APPROVAL_ID_PREFIX: &str = "apr-";

/// Sums of money in minor units, by currency code.
type Totals = BTreeMap<String, i64>;

/// What the agent has used and read since the owner's last reset.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    /// The calls to tools that were allowed.
    pub(crate) steps: u64,
    pub(crate) model_calls: u64,
    /// The digests of the latest calls, oldest first.
    pub(crate) recent_calls: VecDeque<Hash>,
    /// What calls to tools have cost.
    tool_costs: Totals,
    /// The money that its payments have moved.
    moved: Totals,
    pub(crate) model_spend: Option<Spend>,
    /// The cost ceiling that an approver has put in place of the plan's.
    raised_ceiling: Option<Money>,
    /// The highest class of data that it has read.
    pub(crate) class: DataClass,
    /// Whether it has read a credential.
    pub(crate) holds_credential: bool,
    pub(crate) low_confidence: LowConfidenceWrites,
}

/// The money that has moved in one currency on one UTC day.
#[derive(Clone, Default, Serialize, Deserialize)]
struct DailyTotal {
    /// Days since the Unix epoch.
    day: i64,
    minor_units: i64,
}

/// All that the guard knows of one agent. Several agents may share a trail, so other agents' rows are mostly ignored.
///
/// A live guard saves it in checkpoints, so a field that is added needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GuardState {
    pub(crate) usage: Usage,
    /// Who stopped the agent, if it is stopped.
    pub(crate) stopped_by: Option<String>,
    /// Whether the stop is the guard's own, for a loop.
    pub(crate) is_stopped_for_loop: bool,
    pub(crate) approvals: Vec<Approval>,
    /// For each currency, the total of the latest day on which it moved.
    daily_totals: BTreeMap<String, DailyTotal>,
    /// The highest number of any approval in the trail, whichever agent's.
    last_approval: u64,
    /// How many calls were blocked because of their caller's identity.
    pub(crate) parked: u64,
    /// The digest of the plan that a guard last adopted for this agent.
    pub(crate) plan: Option<Hash>,
    /// When the owner last reset the guard.
    reset_at: Option<Moment>,
}

fn day_of(time: Moment) -> i64 {
    time.timestamp().as_second().div_euclid(86_400)
}

/// The cost ceiling that `approval` grants, if it is a granted approval of [`RAISE_CEILING`].
fn granted_ceiling(approval: &Approval) -> Option<Money> {
    if approval.tool != RAISE_CEILING || !approval.answer.as_ref()?.granted {
        return None;
    }
    let args: Value = serde_json::from_str(&approval.args).ok()?;
    let argument = |name| values_at(&args, name).pop().flatten();
    Money::from_parts(&argument("amount")?, &argument("currency")?).ok()
}

fn add(totals: &mut Totals, money: Money) {
    let total = totals.entry(money.currency().to_owned()).or_default();
    *total = total.saturating_add(money.minor());
}

fn subtract(total: Option<&mut i64>, money: Money) {
    if let Some(total) = total {
        *total = total.saturating_sub(money.minor()).max(0);
    }
}

impl GuardState {
    pub(crate) fn apply(&mut self, row: &GuardRow, plan: &Plan) {
        let approval_number =
            row.approval.as_ref().and_then(|id| id.strip_prefix(APPROVAL_ID_PREFIX)?.parse().ok());
        self.last_approval = self.last_approval.max(approval_number.unwrap_or(0));
        if row.is_blocked_by(Bound::Identity) {
            self.parked += 1;
        }
        let agent = &plan.spec().agent;
        let is_by_agent = row.actor == *agent;
        if is_by_agent {
            self.usage.low_confidence.apply(row);
        }
        match row.step {
            // What was approved under one plan is not approved under another.
            GuardRowKind::Plan if row.target == *agent && self.plan != row.plan => {
                self.plan = row.plan;
                self.usage.raised_ceiling = None;
                self.approvals.clear();
            }
            GuardRowKind::Request if is_by_agent && row.is_blocked() => self.record_approval(row),
            GuardRowKind::Request if is_by_agent => self.record_allowed_call(row),
            GuardRowKind::Result if is_by_agent && row.outcome == outcome::NOT_SENT => self.uncount_call(row),
            GuardRowKind::Result if is_by_agent && !row.is_blocked() => {
                self.usage.class = self.usage.class.max(row.data_class);
            }
            GuardRowKind::Model if is_by_agent => self.record_model_row(row),
            GuardRowKind::Protection
                if is_by_agent && row.protection.as_deref() == Some(SIMILAR_REASONING) =>
            {
                if self.stopped_by.is_none() {
                    self.stopped_by = Some("the guard, for a loop".to_owned());
                    self.is_stopped_for_loop = true;
                }
                self.approvals.clear();
            }
            GuardRowKind::Order if [agent, EVERYONE].contains(&row.target.as_str()) && !row.is_blocked() => {
                self.apply_order(row);
            }
            _ => {}
        }
    }

    /// Records the request for approval, or the decision on one, that `row` holds. It replaces any for the same call.
    fn record_approval(&mut self, row: &GuardRow) {
        let (Some(id), Some(request), Some(expires)) = (&row.approval, row.request, row.expires) else {
            return;
        };
        self.approvals.retain(|approval| approval.request != request && row.time < approval.expires);
        if self.approvals.len() == MAX_APPROVALS {
            self.approvals.remove(0);
        }
        let answer = match &row.approver {
            Some(approver) if row.step == GuardRowKind::Order => {
                Some(ApproverDecision { granted: row.action == APPROVE, by: approver.clone(), at: row.time })
            }
            _ => None,
        };
        self.approvals.push(Approval {
            id: id.clone(),
            tool: row.tool.clone().unwrap_or_else(|| row.action.clone()),
            args: row.args.clone().unwrap_or_default(),
            user: row.user.clone(),
            reason: row.reason.clone().unwrap_or_default(),
            high_stakes: row.high_stakes,
            expires,
            request,
            answer,
        });
    }

    /// A call counts as soon as it is allowed, since from then on it may have happened.
    fn record_allowed_call(&mut self, row: &GuardRow) {
        let used_approval =
            self.approvals.extract_if(.., |approval| Some(&approval.id) == row.approval.as_ref()).last();
        let usage = &mut self.usage;
        if row.action == RAISE_CEILING {
            // This row is not signed, so the amount is taken from the approval, which is.
            if let Some(ceiling) = used_approval.as_ref().and_then(granted_ceiling) {
                usage.raised_ceiling = Some(ceiling);
            }
            return;
        }
        usage.steps += 1;
        usage.recent_calls.extend(row.request);
        if usage.recent_calls.len() > RECENT_CALLS {
            usage.recent_calls.pop_front();
        }
        usage.class = usage.class.max(row.data_class);
        usage.holds_credential |= row.credential;
        if let Some(cost) = row.cost {
            add(&mut usage.tool_costs, cost);
        }
        if let Some(amount) = row.amount {
            add(&mut usage.moved, amount);
            let moved_today = self.moved_today(amount, row.time).saturating_add(amount.minor());
            let total = self.daily_totals.entry(amount.currency().to_owned()).or_default();
            total.day = total.day.max(day_of(row.time));
            total.minor_units = moved_today;
        }
    }

    /// Takes a call that was never sent off the meter and the limits. The approval that it used stays used, because only a
    /// signed order may give one.
    fn uncount_call(&mut self, row: &GuardRow) {
        let Some(counted) = row.counted else { return };
        if self.reset_at.is_some_and(|reset_at| counted <= reset_at) {
            return;
        }
        let usage = &mut self.usage;
        usage.steps = usage.steps.saturating_sub(1);
        if let Some(position) = usage.recent_calls.iter().rposition(|call| Some(*call) == row.request) {
            usage.recent_calls.remove(position);
        }
        if let Some(cost) = row.cost {
            subtract(usage.tool_costs.get_mut(cost.currency()), cost);
        }
        if let Some(amount) = row.amount {
            subtract(usage.moved.get_mut(amount.currency()), amount);
            let that_day =
                self.daily_totals.get_mut(amount.currency()).filter(|total| total.day == day_of(counted));
            subtract(that_day.map(|total| &mut total.minor_units), amount);
        }
    }

    fn record_model_row(&mut self, row: &GuardRow) {
        if row.outcome == outcome::ALLOWED {
            self.usage.model_calls += 1;
        }
        if let Some(spend) = row.spend {
            self.usage.model_spend = Some(spend.plus(self.usage.model_spend));
        }
    }

    fn apply_order(&mut self, row: &GuardRow) {
        match row.action.as_str() {
            APPROVE | DENY => self.record_approval(row),
            STOP => {
                self.stopped_by = Some(row.actor.clone());
                self.is_stopped_for_loop = false;
                self.approvals.clear();
            }
            RESUME => {
                self.stopped_by = None;
                self.is_stopped_for_loop = false;
            }
            RESET => {
                let Self { last_approval, plan, .. } = *self;
                *self = Self { last_approval, plan, reset_at: Some(row.time), ..Self::default() };
            }
            _ => {}
        }
    }

    pub(crate) fn next_approval_id(&self) -> String {
        format!("{APPROVAL_ID_PREFIX}{}", self.last_approval.saturating_add(1))
    }

    /// The first approval that has not expired and is `wanted`.
    pub(crate) fn find_approval(&self, now: Moment, wanted: impl Fn(&Approval) -> bool) -> Option<&Approval> {
        self.approvals.iter().find(|approval| now < approval.expires && wanted(approval))
    }

    /// The cost ceiling in force.
    pub(crate) fn ceiling(&self, plan: &Plan) -> Option<Money> {
        self.usage.raised_ceiling.or(plan.spec().cost.ceiling)
    }

    /// What calls to tools and models have cost, in minor units of the currency of `like`.
    pub(crate) fn spent(&self, like: Money) -> i64 {
        let on_models = self.usage.model_spend.map_or(0, |spend| spend.rounded_up().minor());
        self.usage.tool_costs.get(like.currency()).copied().unwrap_or(0).saturating_add(on_models)
    }

    /// The money moved since the last reset, in minor units of the currency of `like`.
    pub(crate) fn moved(&self, like: Money) -> i64 {
        self.usage.moved.get(like.currency()).copied().unwrap_or(0)
    }

    /// The money moved today, in minor units of the currency of `like`. A clock that is set back does not
    /// start a new day.
    pub(crate) fn moved_today(&self, like: Money, now: Moment) -> i64 {
        self.daily_totals
            .get(like.currency())
            .filter(|total| total.day >= day_of(now))
            .map_or(0, |total| total.minor_units)
    }
}
