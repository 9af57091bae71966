//! Writes the agent's options as text: a name for reports and the store, and the arguments of a suggested next command.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use dryworld_audit::{json_without_known_keys, redacted_json, without_known_keys};
use dryworld_runner::results::Invocation;

use super::AgentOptions;
use crate::command::command_text::{Argument, ShellCommand};
use crate::command::options::{GuardOptions, StoreOptions};

impl AgentOptions {
    /// A short name for the agent, without secrets, like `careful`, `python3 agent.py` or `--warm -- python3 agent.py`.
    /// The digests in evidence cover it, so its spelling must not change.
    pub(in crate::command) fn label(&self) -> String {
        self.label_with(Argument::with_secrets_hidden, redacted_json)
    }

    /// The name that the first release gave this agent in its evidence, which may hold secrets. It is only compared.
    pub(in crate::command) fn first_release_label(&self) -> String {
        self.label_with(Argument::unredacted, json_without_known_keys)
    }

    fn label_with(
        &self,
        word_text: fn(&Argument) -> String,
        redact_body: fn(&serde_json::Value) -> serde_json::Value,
    ) -> String {
        let quoted = |text: &str| shlex::try_quote(text).unwrap_or_default().into_owned();
        let url = |url: &String| quoted(&Argument::of_url(url).with_secrets_hidden());
        let flags = [
            ("agent", self.agent.clone()),
            ("model", self.model.as_deref().map(quoted)),
            ("system", self.system.as_ref().map(|path| quoted(&path.to_string_lossy()))),
            ("url", self.url.as_ref().map(url)),
            ("url-body", self.url_body.as_ref().map(|body| quoted(&redact_body(body).to_string()))),
            ("stop-url", self.stop_url.as_ref().map(url)),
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
            words.extend(Argument::of_command(&self.command).iter().map(|word| quoted(&word_text(word))));
        }
        without_known_keys(words.join(" ").trim_start_matches("--agent ").trim_start_matches("-- "))
    }

    /// The arguments with which a suggested next command reaches this agent and this store. They follow those in `start`.
    pub(in crate::command) fn invocation(
        &self,
        start: ShellCommand,
        store: &StoreOptions,
        guard: &GuardOptions,
    ) -> Invocation {
        let mut command = start;
        self.push_replay_flags(&mut command, guard);
        self.push_naming_args(&mut command);
        Invocation { agent: command.into_text(), out: store.flag() }
    }

    /// Adds the arguments that name the agent. Its command ends the line.
    pub(in crate::command) fn push_naming_args(&self, command: &mut ShellCommand) {
        let flags = [
            ("agent", self.agent.as_deref().map(Argument::plain)),
            ("model", self.model.as_deref().map(Argument::plain)),
            ("system", self.system.as_ref().map(|path| Argument::plain(path.as_os_str().as_bytes()))),
            ("url", self.url.as_deref().map(Argument::of_url)),
            ("url-body", self.url_body.as_ref().map(|body| Argument::of_text(&body.to_string()))),
            ("stop-url", self.stop_url.as_deref().map(Argument::of_url)),
        ];
        push_given_flags(command, flags);
        if self.warm {
            command.push_verbatim("--warm");
        }
        if !self.command.is_empty() {
            command.push_verbatim("--");
            for word in Argument::of_command(&self.command) {
                command.push(&word);
            }
        }
    }

    /// Adds the flags that a replay needs besides those that name the agent.
    pub(in crate::command) fn push_replay_flags(&self, command: &mut ShellCommand, guard: &GuardOptions) {
        let seconds =
            |limit: Option<Duration>| limit.map(|limit| Argument::plain(limit.as_secs_f64().to_string()));
        let listen = self.listen.as_ref().map(|url| {
            Argument::ending_with_secret(
                &format!("http://127.0.0.1:{}/", url.port),
                "listen_token",
                &url.token,
            )
        });
        let flags = [
            ("guard", guard.guard.as_deref().map(Argument::of_text)),
            ("timeout", seconds(self.timeout)),
            ("linger", seconds(self.linger)),
            ("until-idle", seconds(self.until_idle)),
            ("listen", listen),
        ];
        push_given_flags(command, flags);
        for variable in &self.pass_env {
            command.push_flag("pass-env", &Argument::plain(variable.as_str()));
        }
        if self.preload {
            command.push_verbatim("--preload");
        }
        command.push_verbatim(self.isolation.flags().trim_end());
    }
}

fn push_given_flags<const N: usize>(command: &mut ShellCommand, flags: [(&str, Option<Argument>); N]) {
    for (name, value) in flags {
        if let Some(value) = value {
            command.push_flag(name, &value);
        }
    }
}
