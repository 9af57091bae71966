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
        body.split_inclusive('\n').map(|line| self.wire_api.line_without_added_usage(line)).collect()
    }
}

impl dyn ModelApi {
    /// One `line` of a stream, less what is there only because the proxy asked for usage. This looks at one line, so
    /// that no more than a line is ever held back from the agent.
    pub(crate) fn line_without_added_usage<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let event: Value =
            data_value(line).and_then(|data| serde_json::from_str(data).ok()).unwrap_or_default();
        if self.is_added_usage_event(&event) {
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
