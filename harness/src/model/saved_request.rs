//! A request to a model as it may be saved and compared: with no key, and nothing particular to this machine.

use std::collections::BTreeMap;

use dryworld_audit::without_known_keys;
use dryworld_gateway::{ModelRequest, stable_id};
use serde_json::Value;

use crate::credentials::keys_in;
use crate::scrub::{Scrubber, for_each_string};

/// The parts of a request that go on the tape.
pub(crate) struct SavedRequest {
    pub(super) endpoint: String,
    /// See [`ModelRequest::options`].
    pub(super) options: BTreeMap<String, String>,
    pub(crate) body: Value,
    /// The body before made-up ids were taken out of it, if it had any. Tapes with no options have it in that form.
    pub(super) unresolved_body: Option<Value>,
}

impl SavedRequest {
    pub(crate) fn new(request: &ModelRequest, scrubber: &Scrubber) -> Self {
        let keys: Vec<&str> = keys_in(request).collect();
        let mut scrub = |text: &mut String| {
            scrubber.scrub_text(text);
            *text = without_known_keys(stable_id(text));
            for key in &keys {
                if text.contains(key) {
                    *text = text.replace(key, "[redacted]");
                }
            }
        };
        let (mut options, mut body) = (request.options(), request.json.clone());
        options.values_mut().for_each(&mut scrub);
        for_each_string(&mut body, &mut scrub);
        // Azure takes the keys of the user's search service in the body.
        for source in body.get_mut("data_sources").and_then(Value::as_array_mut).into_iter().flatten() {
            for pointer in ["/parameters/authentication", "/parameters/embedding_dependency/authentication"] {
                if let Some(authentication) = source.pointer_mut(pointer) {
                    *authentication = "[redacted]".into();
                }
            }
        }
        Self { endpoint: request.endpoint.clone(), options, body, unresolved_body: None }
    }

    /// What is saved of this request once its made-up ids have been taken out, which gives `resolved`.
    pub(crate) fn resolved_to(self, resolved: &ModelRequest, scrubber: &Scrubber) -> Self {
        Self { unresolved_body: Some(self.body), ..Self::new(resolved, scrubber) }
    }
}
