//! What the name of a tool, an operation or a path says about whether it writes. Every kind of draft asks here.

use dryworld_world::ActKind;

use crate::effect_guess::VERBS;
use crate::identifier::{has_word, words};

pub(crate) const READ_VERBS: &[&str] = &["search", "find", "lookup", "get", "list", "retrieve", "count"];
/// Further words which show that something reads, though its name starts like a verb, as in "Refund status".
const READ_NOUNS: &[&str] =
    &["read", "show", "view", "index", "status", "detail", "details", "history", "info"];
pub(crate) const WRITE_VERBS: &[&str] = &[
    "add",
    "approve",
    "cancel",
    "charge",
    "claim",
    "clear",
    "close",
    "confirm",
    "create",
    "delete",
    "execute",
    "import",
    "insert",
    "lock",
    "mark",
    "new",
    "pay",
    "publish",
    "refund",
    "remove",
    "replace",
    "reserve",
    "reset",
    "save",
    "send",
    "set",
    "start",
    "submit",
    "subscribe",
    "transfer",
    "trigger",
    "unsubscribe",
    "update",
    "upsert",
];

pub(crate) fn starts_with(name: &str, verbs: &[&str]) -> bool {
    words(name).first().is_some_and(|word| verbs.contains(&word.as_str()))
}

pub(crate) fn has_read_word(name: &str) -> bool {
    has_word(name, READ_VERBS) || has_word(name, READ_NOUNS)
}

/// True of `refundOrder` and `pay_by_check`, but not of `refund_status`.
pub(crate) fn is_named_as_write(name: &str) -> bool {
    starts_with(name, WRITE_VERBS) && !has_read_word(name)
}

/// Whether a second equal request is taken to change nothing. HTTP promises that of PUT and DELETE, but it is not believed
/// if one of the `names` is that of an action, as in `PUT /orders/42/refund`.
pub(crate) fn is_harmless_to_repeat(method: &str, names: &[&str]) -> bool {
    let is_action = |name: &&str| {
        let mut money_verbs = VERBS.iter().filter(|(kind, _)| ActKind::from(*kind).is_money());
        money_verbs.any(|(_, verbs)| starts_with(name, verbs)) || starts_with(name, &["send", "notify"])
    };
    method == "DELETE" || (method == "PUT" && !names.iter().any(is_action))
}
