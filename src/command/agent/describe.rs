//! Writes the agent's options as text: a name for reports and the store, and the arguments of a suggested next command.

use std::time::Duration;

use dryworld_audit::redacted_json;
use dryworld_gateway::LocalUrl;
use dryworld_harness::Credentials;
use dryworld_report::text::{shell_quoted, shell_quoted_path};
use dryworld_runner::results::Invocation;
use regex::Regex;

use super::AgentOptions;
use crate::command::options::{GuardOptions, StoreOptions};

impl AgentOptions {
    /// A short name for the agent, like `careful`, `python3 agent.py` or `--warm -- python3 agent.py`.
    pub(in crate::command) fn label(&self) -> String {
        self.naming_args().trim_start_matches("--agent ").trim_start_matches("-- ").to_owned()
    }

    /// The arguments that name the agent on a command line, quoted for a shell.
    pub(in crate::command) fn naming_args(&self) -> String {
        let flags = [
            ("agent", self.agent.clone()),
            ("model", self.model.as_deref().map(shell_quoted)),
            ("system", self.system.as_deref().map(shell_quoted_path)),
            ("url", self.url.as_deref().map(url_without_secrets)),
            ("url-body", self.url_body.as_ref().map(|body| shell_quoted(&redacted_json(body).to_string()))),
            ("stop-url", self.stop_url.as_deref().map(url_without_secrets)),
        ];
        let mut words = Vec::new();
        for (name, value) in flags {
            if let Some(value) = value {
                words.push(format!("--{name} {value}"));
            }
        }
        if self.warm {
            words.push("--warm".to_owned());
        }
        if !self.command.is_empty() {
            words.push("--".to_owned());
            words.extend(self.command.iter().map(|word| shell_quoted(&word.to_string_lossy())));
        }
        words.join(" ")
    }

    /// The arguments with which a suggested next command reaches this agent and this store.
    pub(in crate::command) fn invocation(&self, store: &StoreOptions, guard: &GuardOptions) -> Invocation {
        Invocation { agent: self.replay_flags(guard) + &self.naming_args(), out: store.flag() }
    }

    /// The agent's name in the store: its label, without secrets.
    pub(in crate::command) fn stored_label(&self) -> String {
        self.hide_secrets(&self.label())
    }

    /// The arguments that run this agent again, without secrets, for the store.
    pub(in crate::command) fn stored_args(&self, guard: &GuardOptions) -> String {
        self.hide_secrets(&(self.replay_flags(guard) + &self.naming_args()))
    }

    /// Removes the token of `--listen` and all credentials from `line`, since a store may be shared. Credentials are
    /// found in the environment, and in assignments in the line itself, like `API_KEY=...`.
    pub(in crate::command) fn hide_secrets(&self, line: &str) -> String {
        let assignment = Regex::new(r#"(\w+)=([^\s'"]+)"#).expect("the pattern is valid");
        let assigned = assignment.captures_iter(line).map(|found| (found[1].into(), found[2].into()));
        let credentials = Credentials::find(std::env::vars_os().chain(assigned), &[]);
        let mut line = line.to_owned();
        if let Some(LocalUrl { port, token }) = &self.listen {
            line = line.replace(&format!(":{port}/{token}"), &format!(":{port}/TOKEN"));
        }
        for (secret, _) in credentials.secrets() {
            line = line.replace(&secret, "HIDDEN");
        }
        line
    }

    /// The flags that a replay needs besides those that name the agent, each with a space after it.
    fn replay_flags(&self, guard: &GuardOptions) -> String {
        let seconds = |limit: Option<Duration>| limit.map(|limit| limit.as_secs_f64().to_string());
        let listen = self.listen.as_ref().map(|url| format!("http://127.0.0.1:{}/{}", url.port, url.token));
        let settings = [
            ("guard", guard.guard.clone()),
            ("timeout", seconds(self.timeout)),
            ("linger", seconds(self.linger)),
            ("until-idle", seconds(self.until_idle)),
            ("listen", listen),
        ];
        let mut flags = String::new();
        for (name, value) in settings {
            if let Some(value) = value {
                flags += &format!("--{name} {} ", shell_quoted(&value));
            }
        }
        for variable in &self.pass_env {
            flags += &format!("--pass-env {} ", shell_quoted(variable));
        }
        flags + &self.isolation.flags()
    }
}

fn url_without_secrets(url: &str) -> String {
    shell_quoted(&without_url_secrets(url))
}

/// `url` with `HIDDEN` in place of its password or token, and of each value in its query that is not
/// a placeholder like `{run}`.
pub(in crate::command) fn without_url_secrets(url: &str) -> String {
    let secret = Regex::new(r"(//(?:[^/@:]*:)?)[^/@]*(@)|([?&][^=&]*=)[^&{]+").expect("the pattern is valid");
    secret.replace_all(url, "${1}${3}HIDDEN${2}").into_owned()
}
