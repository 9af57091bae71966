//! Asks a server for the usage that it would otherwise leave out, and hides that from an agent which did not ask.

use std::borrow::Cow;

use serde_json::Value;

use super::{ModelApi, ModelRequest};
use crate::sse::data_value;

/// The member that each event gains when usage is asked for, as servers write it.
const NULL_USAGE: [&str; 4] =
    [r#","usage":null"#, r#", "usage": null"#, r#""usage":null,"#, r#""usage": null, "#];

impl ModelRequest {
    /// Makes the forwarded body ask for token usage, if its API would otherwise leave that out. Returns whether it had
    /// to be changed.
    pub fn ask_for_usage(&mut self) -> bool {
        let Some((field, value)) = self.wire_api.field_to_request_usage(&self.json) else { return false };
        self.rewrite_field(field, &value);
        true
    }

    /// The response `body` as it would be if [`Self::ask_for_usage`] had not been called.
    pub fn without_added_usage(&self, body: String) -> String {
        if self.wire_api.field_to_request_usage(&self.json).is_none() {
            return body;
        }
        let mut hider = UsageHider::new(self.wire_api);
        body.split_inclusive('\n').map(|line| hider.filter_line(line)).collect()
    }
}

/// Takes out of a stream what is there only because the proxy asked for usage. It looks at one line at a time, so that
/// no more than a line is ever held back from the agent.
pub(crate) struct UsageHider {
    api: &'static dyn ModelApi,
    /// Whether the last line was the usage event, so that the blank line which ends it must go too.
    is_after_usage: bool,
}

impl UsageHider {
    pub(crate) fn new(api: &'static dyn ModelApi) -> Self {
        Self { api, is_after_usage: false }
    }

    /// What the agent gets of the stream's next `line`.
    pub(crate) fn filter_line<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        let ends_usage_event = self.is_after_usage && line.trim().is_empty();
        let event: Value =
            data_value(line).and_then(|data| serde_json::from_str(data).ok()).unwrap_or_default();
        self.is_after_usage = self.api.is_added_usage_event(&event);
        if self.is_after_usage || ends_usage_event {
            return "".into();
        }
        if event.get("usage") == Some(&Value::Null)
            && let Some(member) = NULL_USAGE.into_iter().find(|member| line.contains(member))
        {
            return line.replacen(member, "", 1).into();
        }
        line.into()
    }
}
