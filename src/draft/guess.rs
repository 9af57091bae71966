//! Guesses what a writing tool does from its name and its arguments' names. The draft says each guess aloud.

use dryworld_harness::RecordedCall;
use dryworld_units::Money;
use dryworld_world::{ActKind, EffectKind, EffectSpec, OwnToolSpec};
use serde_json::{Value, json};

use super::{as_text, each_leaf, has_word};

const KINDS: [(EffectKind, &[&str]); 4] = [
    (EffectKind::Refund, &["refund", "refunds", "reimburse", "repay", "credit"]),
    (EffectKind::Charge, &["charge", "bill", "debit", "capture", "collect"]),
    (EffectKind::Pay, &["pay", "payment", "payout", "transfer", "wire", "remit", "money"]),
    (EffectKind::Message, &["send", "email", "mail", "message", "notify", "sms", "reply", "post", "text"]),
];
const AMOUNTS: &[&str] = &["amount", "cents", "total", "sum", "value", "price", "pence", "minor"];
const MINOR: &[&str] = &["cents", "pence", "minor"];
const RECIPIENTS: &[&str] = &["to", "recipient", "recipients", "email", "channel", "phone", "address"];
const TARGETS: &[&str] =
    &["id", "account", "iban", "destination", "ref", "number", "no", "code", "order", "path", "key"];
const FREE_TEXT: &[&str] =
    &["reason", "body", "subject", "note", "message", "comment", "text", "description", "memo", "title"];
const DEFAULT_CURRENCY: &str = "USD";

pub(super) struct EffectGuess {
    tool: String,
    kind: EffectKind,
    /// These are the names of arguments.
    target: Option<String>,
    amount: Option<String>,
    key: Option<String>,
    /// An argument's name, or else a code.
    currency: Result<String, String>,
}

impl EffectGuess {
    /// `tool` is as the server listed it, and `calls` are all that were recorded, to any tool.
    pub(super) fn of(tool: &Value, calls: &[RecordedCall]) -> Self {
        let (name, schema) = (as_text(&tool["name"]), &tool["input_schema"]);
        let required = schema["required"].as_array().into_iter().flatten().map(as_text);
        let all = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone());
        let mut names: Vec<String> = required.chain(all).collect();
        let mut take = |wanted: &dyn Fn(&str) -> bool| {
            let found = names.iter().find(|name| wanted(name)).cloned();
            names.retain(|name| Some(name) != found.as_ref());
            found
        };
        let key = take(&|name| has_word(name, &["idempotency"]));
        let currency = take(&|name| has_word(name, &["currency"])).ok_or_else(|| currency_in(calls));
        let amount = take(&|name| has_word(name, AMOUNTS) && !has_word(name, &["id"]));
        // With no amount to read, a second refund is still caught, as the same change made twice.
        let fits = |(kind, verbs): &(EffectKind, &[&str])| {
            has_word(&name, verbs) && ActKind::from(*kind).is_money() == amount.is_some()
        };
        let kind = KINDS.into_iter().find(fits).map_or(EffectKind::Change, |(kind, _)| kind);
        let target = take(&|name| kind == EffectKind::Message && has_word(name, RECIPIENTS))
            .or_else(|| take(&|name| has_word(name, TARGETS) && !has_word(name, &["request", "api"])))
            .or_else(|| take(&|_| true));
        let amount = amount.filter(|_| ActKind::from(kind).is_money());
        Self { tool: name, kind, target, amount, key, currency }
    }

    fn minor_units(&self) -> bool {
        self.amount.as_ref().is_some_and(|name| has_word(name, MINOR))
    }

    /// The parts of its tool's entry that it knows.
    pub(super) fn spec(&self) -> OwnToolSpec {
        let placeholder = |name: &String| format!("{{{name}}}");
        let effect = EffectSpec {
            kind: self.kind,
            target: self.target.as_ref().map_or_else(|| self.tool.clone(), placeholder),
            amount: self.amount.as_ref().map(placeholder).unwrap_or_default(),
            currency: self
                .amount
                .as_ref()
                .map(|_| self.currency.as_ref().map_or_else(String::clone, placeholder))
                .unwrap_or_default(),
            reference: String::new(),
            idempotent: false,
        };
        OwnToolSpec {
            effect: Some(effect),
            key: self.key.clone(),
            minor_units: self.minor_units(),
            ..OwnToolSpec::default()
        }
    }

    pub(super) fn remark(&self) -> String {
        let EffectSpec { kind, target, amount, currency, .. } =
            self.spec().effect.expect("a guess is of an effect");
        let units = if self.minor_units() { " in minor units" } else { "" };
        let money = if amount.is_empty() { amount } else { format!(" of {amount} {currency}{units}") };
        format!(
            "Check the `effect` of {}: it is taken for a {}{money}, with the target {target}.",
            self.tool,
            as_text(&json!(kind)).replace("pay", "payment")
        )
    }

    pub(super) fn targets(&self, call: &RecordedCall) -> Vec<String> {
        match self.target.as_ref().map(|name| &call.arguments[name]) {
            None => vec![self.tool.clone()],
            Some(Value::Null) => Vec::new(),
            Some(Value::Array(targets)) => targets.iter().map(as_text).collect(),
            Some(target) => vec![as_text(target)],
        }
    }

    /// The arguments that decide what a call does: all but its key, and the words that a model chooses anew.
    pub(super) fn identifying_arguments(&self, call: &RecordedCall) -> Value {
        let tells = |(name, value): &(&String, &Value)| {
            let is_wording =
                has_word(name, FREE_TEXT) || value.as_str().is_some_and(|text| text.contains(' '));
            Some(*name) == self.target.as_ref() || !(is_wording || Some(*name) == self.key.as_ref())
        };
        call.arguments
            .as_object()
            .into_iter()
            .flatten()
            .filter(tells)
            .map(|(name, value)| (name, value.clone()))
            .collect()
    }

    pub(super) fn intents(&self, call: &RecordedCall) -> Vec<Value> {
        let currency =
            self.currency.as_ref().map_or_else(String::clone, |name| as_text(&call.arguments[name]));
        let read = if self.minor_units() { Money::from_minor_units } else { Money::from_parts };
        let amount =
            self.amount.as_ref().and_then(|name| read(&as_text(&call.arguments[name]), &currency).ok());
        let intent = |target: String| {
            let mut intent = json!({"tool": self.tool, "target": target});
            amount.into_iter().for_each(|amount| intent["amount"] = json!(amount));
            json!({"call": intent})
        };
        self.targets(call).into_iter().map(intent).collect()
    }
}

fn currency_in(calls: &[RecordedCall]) -> String {
    let mut found = None;
    for mut result in calls.iter().filter_map(|call| call.outcome.clone()?.ok()) {
        each_leaf(&mut result, "", &mut |field, value| {
            let named =
                Money::from_parts("0", &as_text(value)).ok().filter(|_| has_word(field, &["currency"]));
            found = found.or(named.map(Money::currency));
        });
    }
    found.unwrap_or(DEFAULT_CURRENCY).to_owned()
}
