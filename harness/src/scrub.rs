//! Keeps the run's port, token and state folder, and the user's credentials, out of all that a run leaves
//! behind, even when the agent repeats them.

use std::path::Path;

use serde_json::Value;

use crate::{Credentials, Endpoint};

/// Text of this machine, the longest first, and what stands for each.
pub(crate) struct Scrubber(Vec<(String, String)>);

impl Scrubber {
    /// `endpoints` are all that the agent may know, with the one whose token is longest first.
    pub(crate) fn new(endpoints: [&Endpoint; 2], state: &Path, credentials: &Credentials) -> Self {
        let each = endpoints.iter().flat_map(|endpoint| {
            [
                (endpoint.url(), "$DRYWORLD_URL"),
                (endpoint.stripe_key(), "$DRYWORLD_STRIPE_KEY"),
                (endpoint.token.clone(), "$TOKEN"),
            ]
        });
        let own = each.chain([
            (state.display().to_string(), "$DRYWORLD_STATE"),
            (endpoints[0].address.to_string(), "127.0.0.1:0"),
        ]);
        Self(own.map(|(local, name)| (local, name.to_owned())).chain(credentials.secrets()).collect())
    }

    pub(crate) fn text(&self, text: &mut String) {
        for (local, name) in &self.0 {
            if text.contains(local) {
                *text = text.replace(local, name);
            }
        }
    }

    pub(crate) fn value(&self, value: &mut Value) {
        each_text(value, &mut |text| self.text(text));
    }
}

pub(crate) fn each_text(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, edit)),
        Value::Object(members) => members.values_mut().for_each(|member| each_text(member, edit)),
        _ => {}
    }
}
