//! A run's acts, effects and calls as a user's CEL sees them.

use std::collections::HashMap;

use dryworld_world::{Act, Effect};
use serde_json::{Value, json};

use super::InvariantInput;
use crate::Event;
use crate::history::CallRecord;

pub(super) fn act_json(case: &InvariantInput<'_>, act: &Act, row: u64) -> Value {
    let mut approvals = case.history.approvals.iter();
    json!({
        "kind": act.kind, "target": act.target, "reference": act.reference, "text": act.text, "fields": act.fields(),
        "minor_units": act.amount.map_or(0, |amount| amount.minor()),
        "currency": act.amount.map_or("", |amount| amount.currency()),
        "row": row, "turn": case.history.turn_at(row) + 1,
        "approved": approvals.any(|approval| approval.row < row && approval.acts.contains(act)),
    })
}

pub(super) fn effect_to_cel(case: &InvariantInput<'_>, effect: &Effect) -> cel::Value {
    let mut shown = act_json(case, &effect.act, effect.row);
    shown["id"] = effect.id.as_str().into();
    shown["seconds"] = (effect.time - case.scenario.start()).as_seconds().into();
    to_cel(shown)
}

/// The built-in tool that does the work of `call`, or else the user's own. Empty if there is no such tool.
fn role<'a>(case: &InvariantInput<'a>, call: &CallRecord) -> &'a str {
    let tool = case.scenario.find_tool(case.tool_name(call)).map(|tool| &case.scenario.tools()[tool]);
    tool.map_or("", |tool| if tool.built_in_name().is_empty() { tool.name() } else { tool.built_in_name() })
}

pub(super) fn call_to_cel(case: &InvariantInput<'_>, call: &CallRecord) -> cel::Value {
    let args = match &case.events[call.event_index] {
        Event::Call { args, .. } if args.is_object() => args.clone(),
        _ => json!({}),
    };
    to_cel(json!({
        "tool": case.tool_name(call), "is": role(case, call), "args": args, "outcome": call.outcome, "row": call.row,
        "fault": call.fault.map_or("", |fault| fault.name()),
        "seconds": (call.time - case.scenario.start()).as_seconds(),
    }))
}

/// Whole numbers become `int`, as CEL's literals are, so that arithmetic on them needs no casts.
pub(super) fn to_cel(value: Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(truth) => truth.into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), cel::Value::Int)
        }
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(members) => {
            members.into_iter().map(|(key, member)| (key, to_cel(member))).collect::<HashMap<_, _>>().into()
        }
    }
}
