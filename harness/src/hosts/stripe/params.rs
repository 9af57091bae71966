//! The form-encoded parameters of a request to Stripe.

use std::collections::BTreeMap;

use serde_json::Value;
use url::form_urlencoded;

use super::Refusal;

/// Nested names stay flat: `metadata[order]`.
pub(super) struct Params(BTreeMap<String, String>);

impl Params {
    pub(super) fn read(query: &[u8], body: &[u8]) -> Self {
        Self([query, body].into_iter().flat_map(|form| form_urlencoded::parse(form).into_owned()).collect())
    }

    /// Any other parameter might change what a request means, so it is never just ignored.
    pub(super) fn only(&self, known: &[&str]) -> Result<(), Refusal> {
        let stray =
            self.0.keys().filter_map(|name| name.split('[').next()).find(|name| !known.contains(name));
        stray.map_or(Ok(()), |name| Err(Refusal::NotSimulated(format!(" with `{name}`"))))
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, Refusal> {
        let missing = || {
            Refusal::Invalid("parameter_missing", name.to_owned(), format!("Missing required param: {name}."))
        };
        self.text(name).ok_or_else(missing)
    }

    pub(super) fn count(&self, name: &str) -> Result<Option<u64>, Refusal> {
        let invalid = |value| {
            Refusal::Invalid(
                "parameter_invalid_integer",
                name.to_owned(),
                format!("Invalid positive integer: {value}"),
            )
        };
        self.text(name)
            .map(|value| value.parse().ok().filter(|count| *count > 0).ok_or_else(|| invalid(value)))
            .transpose()
    }

    /// All of them, to keep with a record. An idempotency key then covers every one.
    pub(super) fn notes(&self) -> Value {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
    }

    /// Wherever an invoice or order number is likely to be.
    pub(super) fn reference(&self) -> String {
        let telling =
            |name: &str| matches!(name, "description" | "transfer_group") || name.starts_with("metadata[");
        self.0
            .iter()
            .filter(|(name, _)| telling(name))
            .map(|(_, value)| value.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }
}
