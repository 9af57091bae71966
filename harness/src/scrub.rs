//! Keeps the run's port, token and state folder, and the user's credentials, out of all that a run leaves
//! behind, even when the agent repeats them.

use std::path::Path;

use dryworld_sim::Destination;
use serde_json::Value;

use crate::{Credentials, Endpoint};

/// Text of this machine, the longest first, and what stands for each.
#[derive(Clone)]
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

    pub(crate) fn scrub_text(&self, text: &mut String) {
        for (local, name) in &self.0 {
            if text.contains(local) {
                *text = text.replace(local, name);
            }
        }
    }

    pub(crate) fn scrub_destination(&self, mut place: Destination) -> Destination {
        if let Destination::Http { url: text, .. } | Destination::UnixSocket { path: text } = &mut place {
            self.scrub_text(text);
        }
        place
    }

    pub(crate) fn scrub_json(&self, value: &mut Value) {
        for_each_string(value, &mut |text| self.scrub_text(text));
    }

    /// A model's answer, which may be another run's, with this run's own URL and folder put back.
    pub(crate) fn restore_run_paths(&self, text: &str) -> String {
        let own = |name: &'static str| {
            self.0.iter().find(|(_, known)| known == name).map(|(local, _)| (name, local))
        };
        ["$DRYWORLD_URL", "$DRYWORLD_STATE"]
            .into_iter()
            .filter_map(own)
            .fold(text.to_owned(), |text, (name, local)| text.replace(name, local))
    }
}

pub(crate) fn for_each_string(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => edit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, edit)),
        Value::Object(members) => {
            let edited = std::mem::take(members).into_iter().map(|(mut name, mut member)| {
                edit(&mut name);
                for_each_string(&mut member, edit);
                (name, member)
            });
            *members = edited.collect();
        }
        _ => {}
    }
}
