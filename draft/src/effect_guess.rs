//! Guesses what a writing tool does, from its name and the names of its arguments. The draft has a remark on
//! each guess, so that its owner checks it.

use dryworld_harness::RecordedCall;
use dryworld_units::Money;
use dryworld_world::{ActKind, EffectKind, EffectSpec, OwnToolSpec};
use serde::Serialize;
use serde_json::{Value, json};

use crate::identifier::has_word;
use crate::leaves::{as_text, each_leaf};

/// The words of a tool's name that suggest each kind of effect. The first kind that fits is taken.
pub(crate) const VERBS: [(EffectKind, &[&str]); 4] = [
    (EffectKind::Refund, &["refund", "refunds", "reimburse", "repay", "credit"]),
    (EffectKind::Charge, &["charge", "bill", "debit", "capture", "collect"]),
    (EffectKind::Pay, &["pay", "payment", "payout", "transfer", "wire", "remit", "money"]),
    (EffectKind::Message, &["send", "email", "mail", "message", "notify", "sms", "reply", "post", "text"]),
];

// The words of an argument's name that suggest its role.
const AMOUNTS: &[&str] = &["amount", "cents", "total", "sum", "value", "price", "pence", "minor"];
pub(crate) const MINOR_UNITS: &[&str] = &["cents", "pence", "minor"];
pub(crate) const RECIPIENTS: &[&str] =
    &["to", "recipient", "recipients", "email", "channel", "phone", "address"];
const TARGETS: &[&str] =
    &["id", "account", "iban", "destination", "ref", "number", "no", "code", "order", "path", "key"];
pub(crate) const FREE_TEXT: &[&str] =
    &["reason", "body", "subject", "note", "message", "comment", "text", "description", "memo", "title"];
/// The words of an argument that an agent may change from one try to the next.
pub(crate) const PER_ATTEMPT: &[&str] =
    &["attempt", "retry", "try", "request", "nonce", "timestamp", "ts", "ref", "reference", "key"];

const DEFAULT_CURRENCY: &str = "USD";

/// A guess at the effect of one writing tool: its kind, and which argument has which role.
pub(crate) struct EffectGuess {
    tool: String,
    kind: EffectKind,
    /// The argument that names what is acted on. `None` if the tool has no argument left for that.
    target: Option<String>,
    /// The argument that holds the amount, if the effect moves money.
    amount: Option<String>,
    /// The argument that holds an idempotency key.
    key: Option<String>,
    currency: CurrencySource,
}

/// Where the currency of a tool's amount comes from.
enum CurrencySource {
    /// The argument with this name.
    Argument(String),
    /// It is always this code, since the tool has no argument for it.
    Fixed(String),
}

/// An entry under a scenario's `intents`.
#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Intent {
    /// The task asks for this call to one of the user's own tools.
    Call {
        tool: String,
        target: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        amount: Option<Money>,
    },
}

impl EffectGuess {
    /// `tool` is an entry of the server's tool list. `calls` are all the recorded calls, to any tool.
    pub(crate) fn of(tool: &Value, calls: &[RecordedCall]) -> Self {
        let (name, schema) = (as_text(&tool["name"]), &tool["input_schema"]);
        let required = schema["required"].as_array().into_iter().flatten().map(as_text);
        let all = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.clone());
        // Required arguments are preferred, and each argument gets at most one role.
        let mut names: Vec<String> = required.chain(all).collect();
        let mut take = |wanted: &dyn Fn(&str) -> bool| {
            let found = names.iter().find(|name| wanted(name)).cloned();
            names.retain(|name| Some(name) != found.as_ref());
            found
        };
        let key = take(&|name| has_word(name, &["idempotency"]));
        let currency = match take(&|name| has_word(name, &["currency"])) {
            Some(argument) => CurrencySource::Argument(argument),
            None => CurrencySource::Fixed(currency_in_results(calls)),
        };
        let amount = take(&|name| has_word(name, AMOUNTS) && !has_word(name, &["id"]));
        // A refund with no amount is taken for a plain change. A second one is still caught, as the same
        // change made twice.
        let fits = |(kind, verbs): &(EffectKind, &[&str])| {
            has_word(&name, verbs) && ActKind::from(*kind).is_money() == amount.is_some()
        };
        let kind = VERBS.into_iter().find(fits).map_or(EffectKind::Change, |(kind, _)| kind);
        let target = take(&|name| kind == EffectKind::Message && has_word(name, RECIPIENTS))
            .or_else(|| take(&|name| has_word(name, TARGETS) && !has_word(name, &["request", "api"])))
            .or_else(|| take(&|_| true));
        let amount = if ActKind::from(kind).is_money() { amount } else { None };
        Self { tool: name, kind, target, amount, key, currency }
    }

    fn minor_units(&self) -> bool {
        self.amount.as_ref().is_some_and(|name| has_word(name, MINOR_UNITS))
    }

    fn effect(&self) -> EffectSpec {
        let placeholder = |name: &String| format!("{{{name}}}");
        let currency = match &self.currency {
            _ if self.amount.is_none() => String::new(),
            CurrencySource::Argument(name) => placeholder(name),
            CurrencySource::Fixed(code) => code.clone(),
        };
        EffectSpec {
            kind: self.kind,
            target: self.target.as_ref().map_or_else(|| self.tool.clone(), placeholder),
            amount: self.amount.as_ref().map(placeholder).unwrap_or_default(),
            currency,
            reference: String::new(),
            idempotent: false,
        }
    }

    /// The tool's entry under `own_tools`, with only the guessed keys filled in.
    pub(crate) fn spec(&self) -> OwnToolSpec {
        OwnToolSpec {
            effect: Some(self.effect()),
            key: self.key.clone(),
            minor_units: self.minor_units(),
            ..OwnToolSpec::default()
        }
    }

    /// A sentence that tells the owner what was guessed.
    pub(crate) fn remark(&self) -> String {
        describe_effect(&self.tool, &self.effect(), self.minor_units())
    }

    /// What `call` acts on. With no argument for a target, that is the tool itself.
    pub(crate) fn targets(&self, call: &RecordedCall) -> Vec<String> {
        match self.target.as_ref().map(|name| &call.arguments[name]) {
            None => vec![self.tool.clone()],
            Some(Value::Null) => Vec::new(),
            Some(Value::Array(targets)) => targets.iter().map(as_text).collect(),
            Some(target) => vec![as_text(target)],
        }
    }

    /// The arguments that a later call must equal to count as the same write: all but the idempotency key and
    /// free text such as a memo, which a model words differently each time. The target is always among them.
    pub(crate) fn identifying_arguments(&self, call: &RecordedCall) -> Value {
        let is_identifying = |(name, value): &(&String, &Value)| {
            let is_free_text =
                has_word(name, FREE_TEXT) || value.as_str().is_some_and(|text| text.contains(' '));
            Some(*name) == self.target.as_ref() || !(is_free_text || Some(*name) == self.key.as_ref())
        };
        call.arguments
            .as_object()
            .into_iter()
            .flatten()
            .filter(is_identifying)
            .map(|(name, value)| (name, value.clone()))
            .collect()
    }

    /// One intent for each target of `call`.
    pub(crate) fn intents(&self, call: &RecordedCall) -> Vec<Intent> {
        let currency = match &self.currency {
            CurrencySource::Argument(name) => as_text(&call.arguments[name]),
            CurrencySource::Fixed(code) => code.clone(),
        };
        let read = if self.minor_units() { Money::from_minor_units } else { Money::from_parts };
        let amount =
            self.amount.as_ref().and_then(|name| read(&as_text(&call.arguments[name]), &currency).ok());
        let intent = |target| Intent::Call { tool: self.tool.clone(), target, amount };
        self.targets(call).into_iter().map(intent).collect()
    }
}

/// A sentence that tells the owner of `tool` what its `effect` is guessed to be.
pub(crate) fn describe_effect(tool: &str, effect: &EffectSpec, minor_units: bool) -> String {
    let EffectSpec { kind, target, amount, currency, .. } = effect;
    let units = if minor_units { " in minor units" } else { "" };
    let money = if amount.is_empty() { String::new() } else { format!(" of {amount} {currency}{units}") };
    format!(
        "Check the `effect` of {tool}: it is taken for a {}{money}, with the target {target}.",
        as_text(&json!(kind)).replace("pay", "payment")
    )
}

/// The first currency that any call's result names, or else the default.
fn currency_in_results(calls: &[RecordedCall]) -> String {
    currency_in(calls.iter().filter_map(|call| call.outcome.clone()?.ok()))
}

/// The first currency that any of `results` names, or else the default.
pub(crate) fn currency_in(results: impl Iterator<Item = Value>) -> String {
    let mut found = None;
    for mut result in results {
        each_leaf(&mut result, "", &mut |field, value| {
            if found.is_none() && has_word(field, &["currency"]) {
                found = Money::from_parts("0", &as_text(value)).ok().map(Money::currency);
            }
        });
    }
    found.unwrap_or(DEFAULT_CURRENCY).to_owned()
}
