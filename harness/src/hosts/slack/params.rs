//! The parameters of a request to Slack, which may come as JSON, as a form or in the query.

use serde_json::{Map, Value};
use url::form_urlencoded;

use super::SlackFailure;
use crate::hosts::body::BodyContent;

/// The parameters of a request to Slack. Reading one removes it, so that [`Self::finish`] can refuse any that
/// was never read.
pub(super) struct Params(Map<String, Value>);

impl Params {
    pub(super) fn read(query: Option<&str>, body: BodyContent) -> Result<Self, SlackFailure> {
        let query = form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned();
        let mut fields: Vec<(String, Value)> = query.map(|(name, text)| (name, text.into())).collect();
        match body {
            BodyContent::Empty => {}
            BodyContent::Json(Value::Object(members)) => fields.extend(members),
            BodyContent::Form(pairs) => {
                fields.extend(pairs.into_iter().map(|(name, text)| (name, text.into())))
            }
            BodyContent::Json(_) | BodyContent::Text(_) => {
                return Err(SlackFailure::Invalid("invalid_payload"));
            }
        }
        let mut params = Map::new();
        for (name, value) in fields {
            // Any token is accepted, and there is one workspace.
            if value.is_null() || value == "" || ["token", "team_id"].contains(&name.as_str()) {
                continue;
            }
            if params.get(&name).is_some_and(|earlier| *earlier != value) {
                return Err(SlackFailure::NotSimulated(format!(" with two values for `{name}`")));
            }
            params.insert(name, value);
        }
        Ok(Self(params))
    }

    pub(super) fn text(&mut self, name: &str) -> Option<String> {
        match self.0.remove(name)? {
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }

    /// A boolean parameter. Clients write true as `true`, `True` or `1`.
    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.text(name).is_some_and(|text| text == "1" || text.eq_ignore_ascii_case("true"))
    }

    /// A list or an object, which a form holds as JSON text. `code` is Slack's error for anything else.
    pub(super) fn json(&mut self, name: &str, code: &'static str) -> Result<Option<Value>, SlackFailure> {
        let value = match self.0.remove(name) {
            None => return Ok(None),
            Some(Value::String(text)) => serde_json::from_str(&text).unwrap_or_default(),
            Some(value) => value,
        };
        match value {
            Value::Array(items) if items.is_empty() => Ok(None),
            Value::Array(_) | Value::Object(_) => Ok(Some(value)),
            _ => Err(SlackFailure::Invalid(code)),
        }
    }

    /// Fails if a parameter is left, since it might change what the request does.
    pub(super) fn finish(self) -> Result<(), SlackFailure> {
        match self.0.keys().next() {
            Some(name) => Err(SlackFailure::NotSimulated(format!(" with `{name}`"))),
            None => Ok(()),
        }
    }
}
