//! The parameters of a request to Stripe.

use std::collections::BTreeMap;

use serde_json::Value;
use url::form_urlencoded;

use super::error::{ApiError, RequestError};

const MAX_METADATA_KEYS: usize = 50;
const MAX_METADATA_KEY_CHARS: usize = 40;
const MAX_METADATA_VALUE_CHARS: usize = 500;

/// The parameters of a request to Stripe. As in a form, a nested name stays one flat string, such as
/// `metadata[order]`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Params(BTreeMap<String, String>);

impl Params {
    pub(super) fn read(query: &[u8], body: &[u8]) -> Self {
        let mut params = BTreeMap::new();
        let pairs = [query, body].into_iter().flat_map(|form| form_urlencoded::parse(form).into_owned());
        for (position, (name, value)) in pairs.enumerate() {
            match name.strip_suffix("[]") {
                Some(list) if params.contains_key(&name) => {
                    params.insert(format!("{list}[{position}]"), value)
                }
                _ => params.insert(name, value),
            };
        }
        Self(params)
    }

    /// Adds `value` as an SDK would encode it under `name`.
    pub(super) fn add_json(&mut self, name: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(text) => self.set(name, text),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.add_json(&format!("{name}[{index}]"), item);
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    self.add_json(&format!("{name}[{key}]"), member);
                }
            }
            // JavaScript, which Stripe's MCP server is written in, has no `5.0` apart from `5`.
            Value::Number(number) => self.set(name, number.to_string().trim_end_matches(".0")),
            Value::Bool(flag) => self.set(name, &flag.to_string()),
        }
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), value.to_owned());
    }

    /// Removes `name` and the parameters nested in it, and returns their values.
    pub(super) fn remove(&mut self, name: &str) -> Vec<String> {
        self.0.extract_if(.., |other, _| is_part_of(other, name)).map(|(_, value)| value).collect()
    }

    /// Sets each of `changes`. An empty value removes the parameter, and those nested in it.
    pub(super) fn apply(&mut self, changes: &Self) {
        for (name, value) in changes.iter() {
            if value.is_empty() {
                self.remove(name);
            } else {
                self.set(name, value);
            }
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Whether `name`, or any part of it, is given.
    pub(super) fn has(&self, name: &str) -> bool {
        self.0.keys().any(|other| is_part_of(other, name))
    }

    /// The first parameter that matches none of the `accepted` patterns, such as `address.city` and
    /// `metadata.*`. A parameter with an empty value unsets a whole group, so it need only match the start of
    /// a pattern.
    pub(super) fn first_unknown(&self, accepted: &[&str]) -> Option<&str> {
        let matches = |name: &str, value: &str, pattern: &str| {
            let mut wanted = pattern.split('.');
            let mut parts = name.split('[').map(|part| part.trim_end_matches(']'));
            parts.all(|part| wanted.next().is_some_and(|wanted| wanted == "*" || wanted == part))
                && (wanted.next().is_none() || value.is_empty())
        };
        self.iter()
            .find(|(name, value)| !accepted.iter().any(|pattern| matches(name, value, pattern)))
            .map(|(name, _)| name)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, RequestError> {
        self.text(name).ok_or_else(|| missing(name))
    }

    pub(super) fn count(&self, name: &str) -> Result<Option<u64>, RequestError> {
        let Some(value) = self.text(name) else { return Ok(None) };
        match value.parse() {
            Ok(count) if count > 0 => Ok(Some(count)),
            _ => Err(invalid(
                name,
                format!("Invalid positive integer: {value}"),
                Some("parameter_invalid_integer"),
            )),
        }
    }

    pub(super) fn required_count(&self, name: &str) -> Result<u64, RequestError> {
        self.count(name)?.ok_or_else(|| missing(name))
    }

    pub(super) fn flag(&self, name: &str) -> Result<Option<bool>, RequestError> {
        let Some(value) = self.text(name) else { return Ok(None) };
        let flag = value.to_lowercase().parse();
        flag.map(Some).map_err(|_| invalid(name, format!("Invalid boolean: {value}"), None))
    }

    /// The value of `name`, which must be one of `choices`.
    pub(super) fn choice(&self, name: &str, choices: &[&str]) -> Result<Option<&str>, RequestError> {
        match self.text(name) {
            Some(value) if !choices.contains(&value) => {
                Err(invalid(name, format!("Invalid {name}: must be one of {}", choices.join(", ")), None))
            }
            value => Ok(value),
        }
    }

    pub(super) fn check_metadata(&self) -> Result<(), RequestError> {
        let entries = || self.iter().filter_map(|(name, value)| Some((metadata_key(name)?, value)));
        let is_too_long = |(key, value): (&str, &str)| {
            key.chars().count() > MAX_METADATA_KEY_CHARS || value.chars().count() > MAX_METADATA_VALUE_CHARS
        };
        if entries().count() > MAX_METADATA_KEYS || entries().any(is_too_long) {
            let message = format!(
                "Metadata can have {MAX_METADATA_KEYS} keys of up to {MAX_METADATA_KEY_CHARS} characters, with values of \
                 up to {MAX_METADATA_VALUE_CHARS}."
            );
            return Err(invalid("metadata", message, None));
        }
        Ok(())
    }

    /// All the parameters, to store with a record. They are then part of the call's arguments, so an
    /// idempotency key covers every one.
    pub(super) fn notes(&self) -> Value {
        self.iter().collect()
    }

    /// The reference for a transfer: the values of all parameters that are likely to hold an invoice or order
    /// number.
    pub(super) fn reference(&self) -> String {
        let may_hold_reference =
            |name: &str| matches!(name, "description" | "transfer_group") || name.starts_with("metadata[");
        self.iter()
            .filter(|(name, _)| may_hold_reference(name))
            .map(|(_, value)| value)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

/// `order` for `metadata[order]`.
pub(super) fn metadata_key(name: &str) -> Option<&str> {
    name.strip_prefix("metadata[")?.strip_suffix(']')
}

/// Whether `name` is `whole`, or a part of it like `whole[city]`.
pub(super) fn is_part_of(name: &str, whole: &str) -> bool {
    name.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}

pub(super) fn invalid(name: &str, message: impl Into<String>, code: Option<&str>) -> RequestError {
    let error = ApiError::invalid(message).param(name);
    RequestError::Invalid(match code {
        Some(code) => error.code(code),
        None => error,
    })
}

fn missing(name: &str) -> RequestError {
    invalid(name, format!("Missing required param: {name}."), Some("parameter_missing"))
}
