//! Writes the user's own arguments back as text, without their secrets: as a name for reports, or as a command to run.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use dryworld_audit::{
    FoundSecret, REDACTED, merge_overlapping, occurrences, replace_ranges, secret_values_in_command,
    secrets_in_command, secrets_in_text, without_known_keys,
};
use dryworld_harness::Credentials;
use dryworld_report::shell::{required_variable, shell_quoted_bytes};
use regex::Regex;

/// What a name has in place of a secret.
const HIDDEN: &str = "HIDDEN";

/// One argument of a command, and where the secrets are in it.
pub(super) struct Argument {
    bytes: Vec<u8>,
    /// In order, and none overlaps another.
    secrets: Vec<FoundSecret>,
}

impl Argument {
    /// An argument that holds no secret.
    pub(super) fn plain(text: impl Into<Vec<u8>>) -> Self {
        Self { bytes: text.into(), secrets: Vec::new() }
    }

    /// An argument that ends with the secret called `name`.
    pub(super) fn ending_with_secret(start: &str, name: &str, secret: &str) -> Self {
        let range = start.len()..start.len() + secret.len();
        Self { bytes: [start, secret].concat().into(), secrets: vec![FoundSecret::new(range, name)] }
    }

    /// The words of a program's command.
    pub(super) fn of_command(words: &[OsString]) -> Vec<Self> {
        let texts: Vec<String> = words.iter().map(|word| searchable_text(word.as_bytes())).collect();
        let credentials = credentials_in_scope(&texts);
        let mut arguments = Vec::new();
        for ((word, text), mut secrets) in words.iter().zip(&texts).zip(secrets_in_command(&texts)) {
            secrets.extend(occurrences(text, &credentials));
            arguments.push(Self { bytes: word.as_bytes().to_vec(), secrets: merge_overlapping(secrets) });
        }
        arguments
    }

    /// Any text, which may be a whole command, as that of a guard is.
    pub(super) fn of_text(text: &str) -> Self {
        let mut secrets = secrets_in_text(text);
        let words = shlex::split(text).unwrap_or_default();
        secrets.extend(occurrences(text, &secret_values_in_command(&words)));
        secrets.extend(occurrences(text, &credentials_in_scope(&words)));
        Self::plain(text).with_secrets(secrets)
    }

    /// A URL. Its user, if it has no password, and every value in its query count as secrets too, apart from a placeholder
    /// like `{run}`.
    pub(super) fn of_url(url: &str) -> Self {
        let pattern =
            Regex::new(r"//(?:[^/@:]*:)?([^/@]+)@|[?&]([^=&]*)=([^&{]+)").expect("the pattern is valid");
        let mut secrets = Vec::new();
        for found in pattern.captures_iter(url) {
            secrets.extend(found.get(1).map(|password| FoundSecret::new(password.range(), "password")));
            secrets.extend(found.get(3).map(|value| FoundSecret::new(value.range(), &found[2])));
        }
        Self::of_text(url).with_secrets(secrets)
    }

    fn with_secrets(mut self, more: Vec<FoundSecret>) -> Self {
        self.secrets.extend(more);
        Self { secrets: merge_overlapping(self.secrets), ..self }
    }

    /// Its text for a name, not quoted. A key of a well-known shape is still in it, for the caller to redact last of all:
    /// the digests in stored evidence are of names that were made in that order.
    pub(super) fn with_secrets_hidden(&self) -> String {
        let text = searchable_text(&self.bytes);
        let is_known_key =
            |secret: &&FoundSecret| without_known_keys(&text[secret.range.clone()]) == REDACTED;
        let hidden: Vec<_> = self.secrets.iter().filter(|secret| !is_known_key(secret)).collect();
        if hidden.is_empty() {
            return self.unredacted();
        }
        replace_ranges(&text, hidden.iter().map(|secret| secret.range.clone()), HIDDEN)
    }

    /// Its text, with any secrets.
    pub(super) fn unredacted(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

/// `bytes` as text of the same length, with `?` for each byte that is not UTF-8.
fn searchable_text(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"?".repeat(chunk.invalid().len())).collect()
}

/// The values of the credentials in the environment, and in assignments among `words`. The path of a file that holds a
/// credential is not one.
fn credentials_in_scope(words: &[String]) -> Vec<String> {
    let is_variable =
        |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    let assigned = words.iter().filter_map(|word| word.split_once('=')).filter(|(name, _)| is_variable(name));
    let variables = std::env::vars_os().chain(assigned.map(|(name, value)| (name.into(), value.into())));
    let credentials = Credentials::find(variables, &[]);
    credentials.secrets().map(|(value, _)| value).filter(|value| !Path::new(value).exists()).collect()
}

/// Arguments that are being joined into a command for `sh`. Each secret becomes a variable, for the user to set.
#[derive(Default)]
pub(super) struct ShellCommand {
    words: Vec<String>,
    /// The name and the value of each variable so far.
    variables: Vec<(String, Vec<u8>)>,
}

impl ShellCommand {
    /// Adds text that a shell reads as it is meant, such as `--warm`.
    pub(super) fn push_verbatim(&mut self, text: &str) {
        if !text.is_empty() {
            self.words.push(text.to_owned());
        }
    }

    /// Adds `--name` and its `value`.
    pub(super) fn push_flag(&mut self, name: &str, value: &Argument) {
        // As a word of its own, a value that starts with a dash would be taken for a flag.
        let divider = if value.bytes.starts_with(b"-") { '=' } else { ' ' };
        let quoted = self.quoted(value);
        self.words.push(format!("--{name}{divider}{quoted}"));
    }

    pub(super) fn push(&mut self, argument: &Argument) {
        let quoted = self.quoted(argument);
        self.words.push(quoted);
    }

    pub(super) fn into_text(self) -> String {
        self.words.join(" ")
    }

    fn quoted(&mut self, Argument { bytes, secrets }: &Argument) -> String {
        let mut quoted = String::new();
        let mut copied = 0;
        for FoundSecret { range, name } in secrets {
            if copied < range.start {
                quoted += &shell_quoted_bytes(&bytes[copied..range.start]);
            }
            quoted += &required_variable(&self.variable_for(name, &bytes[range.clone()]));
            copied = range.end;
        }
        if copied < bytes.len() || bytes.is_empty() {
            quoted += &shell_quoted_bytes(&bytes[copied..]);
        }
        quoted
    }

    /// The variable for the secret `value`, named after its flag or field. A name that already stands for another value,
    /// here or in the environment, gets a number.
    fn variable_for(&mut self, name: &str, value: &[u8]) -> String {
        if let Some((known, _)) = self.variables.iter().find(|(_, known)| known == value) {
            return known.clone();
        }
        let name = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = if name.starts_with(char::is_alphabetic) { name } else { format!("SECRET_{name}") };
        let is_taken = |variable: &String| {
            self.variables.iter().any(|(known, _)| known == variable)
                || std::env::var_os(variable).is_some_and(|other| other.as_bytes() != value)
        };
        let mut variable = name.clone();
        let mut number = 1;
        while is_taken(&variable) {
            number += 1;
            variable = format!("{name}_{number}");
        }
        self.variables.push((variable.clone(), value.to_vec()));
        variable
    }
}
