//! The guard's decisions on a call to a tool and on its result.

use dryworld_audit::{END_ACTION, START_ACTION, redacted, redacted_json};
use dryworld_units::{Moment, Money};
use serde_json::{Value, json};

use crate::arguments::values_at;
use crate::block::Block;
use crate::egress::parse_url;
use crate::protections::MIN_CONFIDENCE;
use crate::row::{MAX_ARGS_CHARS, MAX_NAME_CHARS, outcome, truncated};
use crate::{Call, DataClass, Gate, Guard, GuardRow, GuardRowKind, RowHeader};

impl Guard {
    /// The row that records which plan is in force.
    pub fn adopt_plan(&self, now: Moment) -> GuardRow {
        let target = &self.plan.spec().agent;
        let header = RowHeader { actor: "guard", action: "guard.plan", target, outcome: outcome::OK };
        GuardRow { plan: Some(self.plan.digest()), ..GuardRow::new(now, GuardRowKind::Plan, header) }
    }

    /// Decides whether `call` may go to its tool. The first row is the decision, and any others are alerts for the owner.
    pub fn decide_call(&self, call: &Call, now: Moment) -> Vec<GuardRow> {
        let mut row = self.call_row(call, GuardRowKind::Request, outcome::ALLOWED, now);
        row.args = Some(call.redacted_args(MAX_ARGS_CHARS));
        if !call.caller.user.is_empty() {
            row.user = Some(truncated(&redacted_json(&json!(call.caller.user)).to_string(), MAX_ARGS_CHARS));
        }
        let digest = row.request.expect("the row of a call has its digest");
        let action = match self.check_bounds(call, digest, now) {
            Ok(action) => action,
            Err(block) => return vec![row.blocked_by(block)],
        };
        row.amount = action.amount;

        let gates = self.gates(&action);
        if gates.contains(&Gate::Confidence) {
            row.doubted = action.confidence_digest.map(|digest| vec![digest]);
        }
        if !gates.is_empty() {
            row = self.seek_approval(call, &action, row);
        }
        if row.is_blocked() {
            if row.doubted.is_some() {
                row.protection = Some(MIN_CONFIDENCE.to_owned());
            }
            return vec![row];
        }

        row.cost = action.cost;
        row.credential = action.reads_credential;
        row.data_class = self.state.usage.class.max(action.class);
        let mut rows = vec![row];
        rows.extend(self.alerts(action.cost, now));
        rows
    }

    /// Decides whether a call that was allowed may be sent once more, with the input that its tool has asked for. It has
    /// been counted and approved already.
    pub fn decide_continuation(&self, call: &Call, now: Moment) -> GuardRow {
        let checked = self
            .authorize(&call.caller, now)
            .and_then(|()| self.check_permissions(call, &self.plan.parse_action(call)?, now));
        match checked {
            Ok(()) => self.call_row(call, GuardRowKind::Note, outcome::CONTINUED, now),
            Err(block) => self.call_row(call, GuardRowKind::Request, "", now).blocked_by(block),
        }
    }

    /// The row for a call that surely never reached its tool. If the call had been counted, in the row `allowed`, this
    /// takes it off the meter and the limits again.
    pub fn record_not_sent(&self, call: &Call, allowed: Option<&GuardRow>, now: Moment) -> GuardRow {
        let row = self.call_row(call, GuardRowKind::Result, outcome::NOT_SENT, now);
        match allowed.filter(|allowed| allowed.step == GuardRowKind::Request) {
            Some(allowed) => {
                GuardRow { counted: Some(allowed.time), amount: allowed.amount, cost: allowed.cost, ..row }
            }
            None => GuardRow { args: Some(call.redacted_args(MAX_ARGS_CHARS)), ..row },
        }
    }

    /// Decides whether the agent may see the result of an allowed call. Nothing in a result is ever taken as an order.
    pub fn decide_result(&self, call: &Call, result: &Value, failed: bool, now: Moment) -> GuardRow {
        let outcome = if failed { outcome::ERROR } else { outcome::OK };
        let mut row = self.call_row(call, GuardRowKind::Result, outcome, now);
        row.data_class = labelled_class(result);
        match self.check_result(call, result, row.data_class) {
            Ok(()) => row,
            Err(mut block) => {
                block.reason += " The call was sent and may have taken effect; its result is withheld.";
                row.blocked_by(block)
            }
        }
    }

    fn check_result(&self, call: &Call, result: &Value, class: DataClass) -> Result<(), Block> {
        self.check_not_stopped()?;
        self.check_readable(class)?;
        let Some(rule) = self.plan.spec().tools.get(&call.tool) else { return Ok(()) };
        // A redirect may have taken the call to a host that it did not name.
        for reached in rule.reached.iter().flat_map(|field| values_at(result, field)).flatten() {
            let host = parse_url(&reached).map_or(reached, |url| url.host);
            self.check_egress(&host)?;
        }
        Ok(())
    }

    fn call_row(&self, call: &Call, kind: GuardRowKind, outcome: &str, now: Moment) -> GuardRow {
        // An agent must not be able to close the trail by calling `run.end`.
        let action = if [START_ACTION, END_ACTION].contains(&call.tool.as_str()) {
            "unknown.tool".to_owned()
        } else {
            truncated(&call.tool, MAX_NAME_CHARS)
        };
        let targets = self.plan.action(call).map(|action| action.targets.join(", ")).unwrap_or_default();
        let target = truncated(&redacted(&targets), MAX_NAME_CHARS);
        let header = RowHeader { actor: &call.caller.actor(), action: &action, target: &target, outcome };
        GuardRow { request: Some(call.digest()), ..GuardRow::new(now, kind, header) }
    }

    /// A row for each of the plan's alert percentages that spending `cost` would reach.
    pub(crate) fn alerts(&self, cost: Option<Money>, now: Moment) -> Vec<GuardRow> {
        let (Some(ceiling), Some(cost)) = (self.state.ceiling(&self.plan), cost) else { return Vec::new() };
        let spec = self.plan.spec();
        let spent_before = self.state.spent(ceiling);
        let spent_after = spent_before + cost.minor();
        let mut alerts = Vec::new();
        for percent in &spec.cost.alerts {
            // Both sides are in hundredths of a minor unit, so nothing is rounded.
            let threshold = i64::from(*percent) * ceiling.minor();
            if spent_before * 100 < threshold && threshold <= spent_after * 100 {
                let spent = ceiling.with_minor(spent_after);
                let reason = format!(
                    "{} has reached {percent}% of its cost ceiling: {spent} of {ceiling}.",
                    spec.agent
                );
                let header = RowHeader {
                    actor: "guard",
                    action: "meter.alert",
                    target: &spec.owner.name,
                    outcome: outcome::ALERT,
                };
                alerts.push(GuardRow {
                    reason: Some(reason),
                    ..GuardRow::new(now, GuardRowKind::Note, header)
                });
            }
        }
        alerts
    }
}

/// The highest class that any `data_class` field in a result names.
fn labelled_class(value: &Value) -> DataClass {
    let class_of_member = |(name, member): (&String, &Value)| {
        if name == "data_class" && !member.is_null() { parse_label(member) } else { labelled_class(member) }
    };
    let highest = match value {
        Value::Array(items) => items.iter().map(labelled_class).max(),
        Value::Object(members) => members.iter().map(class_of_member).max(),
        _ => None,
    };
    highest.unwrap_or_default()
}

/// A label that is not understood counts as the highest class.
fn parse_label(label: &Value) -> DataClass {
    let label = label.as_str().unwrap_or_default();
    let class = DataClass::ALL.into_iter().find(|class| label.eq_ignore_ascii_case(class.as_str()));
    class.unwrap_or(DataClass::Restricted)
}
