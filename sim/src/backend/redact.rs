//! A change to the state as a trail or a verdict may show it.

use dryworld_audit::json_without_known_keys;
use dryworld_world::backend::StateChange;
use serde_json::{Value, json};

use crate::Scenario;

impl Scenario {
    /// `change` without credentials and without the scenario's secrets. Call this before the change is abridged, or the
    /// start of a secret could be left.
    pub(crate) fn redacted_change(&self, change: &StateChange) -> StateChange {
        // A value is redacted under its field's name, since that may be what marks it as a credential.
        let name = change.fields().last().copied().unwrap_or_default();
        let redacted =
            |value: &Value| match json_without_known_keys(&json!({name: self.secrets.mask_json(value)})) {
                Value::Object(field) => field.into_values().next().unwrap_or_default(),
                other => other,
            };
        StateChange {
            path: change.path.clone(),
            kind: change.kind,
            before: redacted(&change.before),
            after: redacted(&change.after),
        }
    }
}
