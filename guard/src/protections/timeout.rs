//! The thinking timeout: if a model hangs, the agent gets a safe message.
//!
//! The message comes as an ordinary answer, since an error would crash an agent that has no handler for one.

use std::time::Duration;

use super::Protections;

impl Protections {
    /// How long a proxy waits for a whole answer.
    pub fn response_timeout(&self) -> Option<Duration> {
        self.thinking_timeout.map(|limit| Duration::from_secs(limit.as_seconds()))
    }

    /// What the agent gets in place of an answer that did not come.
    pub fn timeout_message(&self) -> Option<String> {
        self.thinking_timeout.map(|limit| {
            format!("Error: the model timed out, with no answer within {limit}. The task may be unfinished, so a person should check it.")
        })
    }
}
