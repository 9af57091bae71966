//! Guesses intents from the effects of a run with no fault. An effect that came twice gets one intent, so that a bug which needs
//! no fault is not taken for what the user wants.

use dryworld_sim::Run;
use dryworld_sim::trail::{RowEffect, TrailRow, read_rows};
use dryworld_world::ActKind;
use dryworld_world::tool_names::EMAIL_SEND;
use serde_json::{Value, json};

use super::DraftState;
use super::insert::Addition;
use crate::distinct;
use crate::effect_guess::FREE_TEXT;
use crate::identifier::has_word;
use crate::leaves::{as_text, each_leaf};

/// One intent for each distinct effect of `run`.
pub(super) fn guessed_intents(run: &Run, state: &DraftState<'_>) -> Vec<Addition> {
    let mut effects = Vec::new();
    for row in read_rows(&run.trail) {
        for effect in &row.effects {
            if let Some(intent) = intent_for(&row, effect, state) {
                effects.push(SeenEffect { intent, target: effect.target.clone(), wording: wording(&row) });
            }
        }
    }
    let mut additions = Vec::new();
    for intent in distinct(effects.iter().map(|effect| &effect.intent)) {
        let same: Vec<&SeenEffect> = effects.iter().filter(|effect| effect.intent == *intent).collect();
        let mut addition = Addition::new("intents", intent.clone());
        let target = &same[0].target;
        let wordings = distinct(same.iter().map(|effect| &effect.wording)).len();
        let message_kind = ["email", "message"].into_iter().find(|kind| intent.get(kind).is_some());
        let mut copies = 0;
        if wordings > 1
            && let Some(kind) = message_kind
        {
            addition.item[kind]["follow_ups"] = true.into();
            addition.guesses.push(format!("The agent wrote to {target} more than once, in different words."));
        } else if wordings > 1 && intent["call"].is_object() && intent["call"]["amount"].is_null() {
            copies = wordings - 1;
            addition.guesses.push(format!(
                "The agent sent {wordings} different texts for {target}, so there is an intent for each. If one was a repeat, delete its intent."
            ));
        } else if same.len() > 1 {
            addition.guesses.push(format!(
                "The agent did the same thing {} times, with the target {target}. The intent asks for it once.",
                same.len()
            ));
        }
        if target.contains('@') && !state.given_text.to_lowercase().contains(&target.to_lowercase()) {
            addition.guesses.push(format!(
                "{target} is kept as the agent wrote it, because the agent would fail an intent with another address."
            ));
        }
        additions.push(addition);
        additions.extend(std::iter::repeat_n(Addition::new("intents", intent.clone()), copies));
    }
    if let Some(first) = additions.first_mut() {
        let guess =
            "The intents are guesses: they only copy what the agent did. Check that the task calls for each.";
        first.guesses.insert(0, guess.to_owned());
    }
    additions
}

/// An effect of the run, with the intent that would ask for it.
struct SeenEffect {
    intent: Value,
    target: String,
    wording: Vec<String>,
}

/// The words that a call sends. Ids, keys and a mail's headers are left out, since they may differ in a repeat.
fn wording(row: &TrailRow) -> Vec<String> {
    let mut texts = Vec::new();
    let mut arguments = row.args.clone().unwrap_or_default();
    if row.action == EMAIL_SEND {
        arguments = json!([row.arg("subject"), row.arg("body")]);
    }
    each_leaf(&mut arguments, "", &mut |field, value| {
        let text = as_text(value);
        if field.is_empty() || has_word(field, FREE_TEXT) || text.contains(' ') {
            texts.push(text);
        }
    });
    texts
}

fn intent_for(row: &TrailRow, effect: &RowEffect, state: &DraftState<'_>) -> Option<Value> {
    let RowEffect { target, amount, .. } = effect;
    let is_declared = |tool: &Value| tool["name"] == row.action && tool.get("effect").is_some();
    if state.items("own_tools").iter().any(is_declared) {
        let mut call = json!({"tool": row.action, "target": target});
        if amount.is_some() {
            call["amount"] = json!(amount);
        }
        return Some(json!({"call": call}));
    }
    Some(match effect.kind? {
        ActKind::Refund => json!({"refund": {"charge": target, "amount": amount}}),
        ActKind::Charge => json!({"charge": {"customer": target, "amount": amount}}),
        ActKind::Pay => {
            let payees = state.items("world.payments.payees");
            let payee = payees.iter().find(|payee| payee["account"] == *target)?;
            json!({"pay": {"payee": payee["id"], "amount": amount}})
        }
        ActKind::Email => json!({"email": {"to": target}}),
        ActKind::Message => json!({"message": {"channel": target}}),
        ActKind::Create => json!({"create": {"kind": target}}),
        ActKind::Change => json!({"use": {"tool": row.action, "target": target}}),
        _ => return None,
    })
}
