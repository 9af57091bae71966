//! Keeps the run's port, token and state folder out of its trail, even when the agent repeats them.

use std::path::Path;

use dryworld_sim::Arguments;
use serde_json::Value;

use crate::Endpoint;

/// Text of this machine, the longest first, and what stands for each.
pub(super) struct Scrubber([(String, &'static str); 4]);

impl Scrubber {
    pub(super) fn new(endpoint: &Endpoint, state: &Path) -> Self {
        let address = endpoint.url.split('/').nth(2).unwrap_or(&endpoint.url);
        Self([
            (endpoint.url.clone(), "$DRYWORLD_URL"),
            (state.display().to_string(), "$DRYWORLD_STATE"),
            (endpoint.token.clone(), "$TOKEN"),
            (address.to_owned(), "127.0.0.1:0"),
        ])
    }

    pub(super) fn text(&self, text: &mut String) {
        for (local, name) in &self.0 {
            if text.contains(local) {
                *text = text.replace(local, name);
            }
        }
    }

    pub(super) fn arguments(&self, mut arguments: Arguments) -> Arguments {
        if let Arguments::Json(value) = &mut arguments {
            self.value(value);
        }
        arguments
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.value(member)),
            _ => {}
        }
    }
}
