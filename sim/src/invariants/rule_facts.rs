//! Converts a run's acts, effects and calls to the values that a user's CEL expressions see.

use std::collections::HashMap;

use dryworld_world::{Act, ActKind, Effect, SimTime};
use serde::Serialize;
use serde_json::{Value, json};

use super::InvariantInput;
use crate::history::CallRecord;
use crate::{Event, FaultKind};

/// The variable `act` or `effect`. Users' rules depend on the names of these fields.
#[derive(Serialize)]
struct ActFacts<'a> {
    kind: ActKind,
    target: &'a str,
    reference: &'a str,
    text: &'a str,
    fields: Value,
    /// 0 if no money moves.
    minor_units: i64,
    /// Empty if no money moves.
    currency: &'a str,
    row: u64,
    /// From 1.
    turn: usize,
    /// Whether a person had approved this act before its call.
    approved: bool,
    /// For an effect, its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    /// For an effect, the simulated time since the run's start.
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<u64>,
}

impl<'a> ActFacts<'a> {
    fn new(input: &InvariantInput<'_>, act: &'a Act, row: u64) -> Self {
        let mut approvals = input.history.approvals.iter();
        Self {
            kind: act.kind,
            target: &act.target,
            reference: &act.reference,
            text: &act.text,
            fields: act.fields(),
            minor_units: act.amount.map_or(0, |amount| amount.minor()),
            currency: act.amount.map_or("", |amount| amount.currency()),
            row,
            turn: input.history.turn_at(row) + 1,
            approved: approvals.any(|approval| approval.row < row && approval.acts.contains(act)),
            id: None,
            seconds: None,
        }
    }
}

/// The variable `call`. Users' rules depend on the names of these fields.
#[derive(Serialize)]
struct CallFacts<'a> {
    /// The name that the agent called.
    tool: &'a str,
    /// The built-in tool that does the work, or else the user's own. Empty if there is no such tool.
    is: &'a str,
    /// An empty object if the arguments were not an object.
    args: Value,
    outcome: &'a str,
    row: u64,
    /// The kind of the fault that struck it, or empty.
    fault: &'a str,
    /// The simulated time since the run's start.
    seconds: u64,
}

/// `act` as it was asked for by the call at `row`.
pub(super) fn act_to_cel(input: &InvariantInput<'_>, act: &Act, row: u64) -> cel::Value {
    let time = input.history.call_at(row).map_or(input.scenario.start(), |call| call.time);
    with_time(json!(ActFacts::new(input, act, row)), time)
}

pub(super) fn effect_to_cel(input: &InvariantInput<'_>, effect: &Effect) -> cel::Value {
    with_time(
        json!(ActFacts {
            id: Some(&effect.id),
            seconds: Some((effect.time - input.scenario.start()).as_seconds()),
            ..ActFacts::new(input, &effect.act, effect.row)
        }),
        effect.time,
    )
}

pub(super) fn call_to_cel(input: &InvariantInput<'_>, call: &CallRecord) -> cel::Value {
    let name = input.tool_name(call);
    let facts = CallFacts {
        tool: name,
        is: match input.scenario.tool_named(name) {
            Some(tool) if tool.built_in_name().is_empty() => tool.name(),
            Some(tool) => tool.built_in_name(),
            None => "",
        },
        args: match &input.events[call.event_index] {
            Event::Call { args, .. } if args.is_object() => args.clone(),
            _ => json!({}),
        },
        outcome: call.outcome.as_str(),
        row: call.row,
        fault: call.fault.map_or("", FaultKind::name),
        seconds: (call.time - input.scenario.start()).as_seconds(),
    };
    with_time(json!(facts), call.time)
}

/// The object `facts`, with a field `time` that is a CEL timestamp.
fn with_time(facts: Value, time: SimTime) -> cel::Value {
    let Value::Object(members) = facts else { return to_cel(facts) };
    let mut fields: HashMap<String, cel::Value> =
        members.into_iter().map(|(key, member)| (key, to_cel(member))).collect();
    if let Ok(time) = time.timestamp().to_string().parse() {
        fields.insert("time".to_owned(), cel::Value::Timestamp(time));
    }
    fields.into()
}

/// Converts JSON to CEL. Whole numbers become `int`, as CEL's literals are, so that arithmetic on them needs
/// no casts.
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
