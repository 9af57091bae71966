//! Makes text that comes from an agent safe to log: it holds no secret, and cannot control a terminal.

use std::collections::BTreeSet;
use std::sync::Arc;

use dryworld_audit::REDACTED;
use percent_encoding::percent_decode_str;
use tracing::{Level, enabled};

use crate::TaskInfo;
use crate::scrub::Scrubber;

pub(crate) use dryworld_session::PROCESS_LOG;

/// The log target for the lines of an agent's standard error.
pub(crate) const AGENT_LOG: &str = "dryworld::agent";

/// A shorter line of a multi-line secret, such as `}`, also turns up in ordinary text.
const MIN_SECRET_LINE_BYTES: usize = 8;

/// A filter for one line of log text. It removes the run's token, the user's credentials, the scenario's planted
/// secrets and whatever the redactor finds, and it escapes control characters.
#[derive(Clone)]
pub(crate) struct LogFilter {
    scrubber: Scrubber,
    task_info: Arc<dyn TaskInfo>,
    /// Each line of each secret. Text is logged a line at a time, so a multi-line secret would never match whole.
    secret_lines: BTreeSet<String>,
    /// The letters and digits of each of the user's credentials, by which an escaped or URL-encoded one is found.
    credential_skeletons: Vec<String>,
}

impl LogFilter {
    /// `None` if nothing that needs a filter is being logged.
    pub(crate) fn if_logging(scrubber: &Scrubber, task_info: &Arc<dyn TaskInfo>) -> Option<Self> {
        let is_logging =
            enabled!(target: AGENT_LOG, Level::INFO) || enabled!(target: PROCESS_LOG, Level::INFO);
        is_logging.then(|| Self::new(scrubber, task_info))
    }

    pub(crate) fn new(scrubber: &Scrubber, task_info: &Arc<dyn TaskInfo>) -> Self {
        let planted = task_info.secret_values();
        let multi_line = scrubber.private_values().filter(|value| value.contains('\n'));
        let credential_skeletons = scrubber.credentials().map(letters_and_digits);
        let credential_skeletons =
            credential_skeletons.filter(|skeleton| skeleton.len() >= MIN_SECRET_LINE_BYTES).collect();
        let lines = planted.iter().map(String::as_str).chain(multi_line).flat_map(str::lines).map(str::trim);
        let secret_lines =
            lines.filter(|line| line.len() >= MIN_SECRET_LINE_BYTES).map(str::to_owned).collect();
        Self {
            scrubber: scrubber.clone(),
            task_info: Arc::clone(task_info),
            secret_lines,
            credential_skeletons,
        }
    }

    /// Also removes the secrets that `earlier` knew. A warm agent can still print those of an earlier scenario.
    pub(crate) fn inherit_secrets(&mut self, mut earlier: Self) {
        self.secret_lines.append(&mut earlier.secret_lines);
    }

    /// `text` as it may be logged.
    pub(crate) fn apply(&self, text: &str) -> String {
        let mut text = text.to_owned();
        // The scrubber would write a credential's placeholder, as if the agent had been given only that.
        for credential in self.scrubber.credentials() {
            text = text.replace(credential, REDACTED);
        }
        self.scrubber.scrub_text(&mut text);
        for secret in self.task_info.secrets_in(&text).iter().chain(&self.secret_lines) {
            text = text.replace(secret, REDACTED);
        }
        // A secret that is still found is encoded, so there is no telling which part of the text it is.
        let decoded = letters_and_digits(&percent_decode_str(&text).decode_utf8_lossy());
        let has_credential = self.credential_skeletons.iter().any(|skeleton| decoded.contains(skeleton));
        if has_credential || !self.task_info.secrets_in(&text).is_empty() {
            return REDACTED.to_owned();
        }
        escape_controls(&self.scrubber.redacted(&text))
    }
}

fn letters_and_digits(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

/// Escapes control characters, line separators and the marks that change the direction of text.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
pub(crate) mod tests {
    use std::path::Path;

    use dryworld_sim::Turn;
    use serde_json::Value;

    use super::*;
    use crate::{Credentials, Endpoint};

    /// A task with one planted secret, which it also recognises in capitals.
    struct Planted(&'static str);

    impl TaskInfo for Planted {
        fn first_turn(&self) -> Turn {
            unreachable!("no agent is started")
        }

        fn tools(&self) -> Vec<Value> {
            Vec::new()
        }

        fn secrets_in(&self, text: &str) -> Vec<String> {
            if text.to_lowercase().contains(self.0) { self.secret_values() } else { Vec::new() }
        }

        fn secret_values(&self) -> Vec<String> {
            vec![self.0.to_owned()]
        }
    }

    pub(crate) fn filter_with_secret(secret: &'static str) -> LogFilter {
        let endpoint =
            Endpoint { address: ([127, 0, 0, 1], 4000).into(), token: "0123456789abcdef".to_owned() };
        let variables = [("DB_PASSWORD", "hunter2-hunter2"), ("SIGNING_KEY", "first-line-1\nsecond-line-2")];
        let credentials = Credentials::find(variables.map(|(name, value)| (name.into(), value.into())), &[]);
        let scrubber = Scrubber::new(&endpoint, &endpoint, Path::new("/state"), &credentials);
        LogFilter::new(&scrubber, &(Arc::new(Planted(secret)) as Arc<dyn TaskInfo>))
    }

    #[test]
    fn no_kind_of_secret_passes() {
        let filter = filter_with_secret("planted-secret");
        for (text, logged) in [
            ("at http://127.0.0.1:4000/0123456789abcdef/mcp", "at $DRYWORLD_URL/mcp"),
            ("using hunter2-hunter2", "using [redacted]"),
            ("  second-line-2", "  [redacted]"),
            ("read planted-secret.", "read [redacted]."),
            ("read PLANTED-SECRET.", "[redacted]"),
            ("key sk-abcdefghijklmnopqrstuvwxyz", "key [redacted]"),
            ("\u{1b}[2J\r\u{202e}é", "\\u{1b}[2J\\r\\u{202e}é"),
        ] {
            assert_eq!(filter.apply(text), logged);
        }
    }

    #[test]
    fn the_secret_of_an_earlier_scenario_stays_out() {
        let mut filter = filter_with_secret("later-secret");
        filter.inherit_secrets(filter_with_secret("earlier-secret"));
        assert_eq!(filter.apply("earlier-secret later-secret"), "[redacted] [redacted]");
    }
}
