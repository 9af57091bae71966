//! Keeps the run's port, token and state folder, and the user's credentials, out of everything that is
//! stored, even when the agent repeats them.

use std::path::Path;

use dryworld_audit::redacted_with;
use dryworld_sim::Destination;
use serde_json::Value;

use crate::credentials::PLACEHOLDER;
use crate::{Credentials, Endpoint};

/// A list of replacements that take secret or machine-specific values out of text. They are applied in order, so a value
/// comes before any value that is a part of it.
#[derive(Clone)]
pub(crate) struct Scrubber {
    replacements: Vec<Replacement>,
    /// The secrets on the agent's command line. They are taken only out of what is shown, so that no head depends on them.
    command_secrets: Vec<String>,
}

/// One value to take out, and what is written in its place.
#[derive(Clone)]
struct Replacement {
    value: String,
    placeholder: String,
}

impl Scrubber {
    /// The agent may know two endpoints: that of its `instance`, and the `server`'s own, whose token is a prefix of the
    /// other's.
    pub(crate) fn new(
        instance: &Endpoint,
        server: &Endpoint,
        state_folder: &Path,
        credentials: &Credentials,
    ) -> Self {
        let mut replacements = Vec::new();
        let mut add = |value: String, placeholder: &str| {
            replacements.push(Replacement { value, placeholder: placeholder.to_owned() });
        };
        for endpoint in [instance, server] {
            add(endpoint.url(), "$DRYWORLD_URL");
            add(endpoint.stripe_key(), "$DRYWORLD_STRIPE_KEY");
            add(endpoint.token.clone(), "$TOKEN");
        }
        add(state_folder.display().to_string(), "$DRYWORLD_STATE");
        add(instance.address.to_string(), "127.0.0.1:0");
        for (secret, placeholder) in credentials.secrets() {
            add(secret, &placeholder);
        }
        Self { replacements, command_secrets: Vec::new() }
    }

    pub(crate) fn with_command_secrets(self, command_secrets: Vec<String>) -> Self {
        Self { command_secrets, ..self }
    }

    /// `text` after the redactor, and without the secrets of the agent's command line, even where nothing names them.
    pub(crate) fn redacted(&self, text: &str) -> String {
        redacted_with(text, &self.command_secrets)
    }

    /// The values that it takes out.
    pub(crate) fn private_values(&self) -> impl Iterator<Item = &str> {
        self.replacements.iter().map(|replacement| replacement.value.as_str())
    }

    /// Those of its values that are the user's credentials.
    pub(crate) fn credentials(&self) -> impl Iterator<Item = &str> {
        let is_credential = |replacement: &&Replacement| replacement.placeholder.starts_with(PLACEHOLDER);
        self.replacements.iter().filter(is_credential).map(|replacement| replacement.value.as_str())
    }

    pub(crate) fn scrub_text(&self, text: &mut String) {
        for Replacement { value, placeholder } in &self.replacements {
            if text.contains(value) {
                *text = text.replace(value, placeholder);
            }
        }
    }

    pub(crate) fn scrub_destination(&self, mut destination: Destination) -> Destination {
        if let Destination::Http { url: text, .. } | Destination::UnixSocket { path: text } = &mut destination
        {
            self.scrub_text(text);
        }
        destination
    }

    pub(crate) fn scrub_json(&self, value: &mut Value) {
        for_each_string(value, &mut |text| self.scrub_text(text));
    }

    /// Puts this run's URL and state folder back into a model's answer, which may have been recorded in another run.
    pub(crate) fn restore_run_paths(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for placeholder in ["$DRYWORLD_URL", "$DRYWORLD_STATE"] {
            if let Some(replacement) =
                self.replacements.iter().find(|replacement| replacement.placeholder == placeholder)
            {
                text = text.replace(placeholder, &replacement.value);
            }
        }
        text
    }
}

/// Calls `edit` on every string in `value`, the keys of objects included.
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
