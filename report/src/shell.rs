//! Writes the words of a suggested command so that `sh` reads each back as it was, whatever bytes it holds.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::terminal::is_unprintable;

/// How the user starts this program. One that npm installed is not on their PATH, and needs `npx`.
pub fn own_command() -> &'static str {
    let path = std::env::current_exe().unwrap_or_default();
    if path.iter().any(|folder| folder == "node_modules") { "npx dryworld" } else { "dryworld" }
}

/// `word`, quoted if a shell needs that.
pub fn shell_quoted(word: &str) -> String {
    shell_quoted_bytes(word.as_bytes())
}

/// `path`, quoted if a shell needs that, and with `./` in front if it would be taken for a flag.
pub fn shell_quoted_path(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    if bytes.starts_with(b"-") {
        shell_quoted_bytes(&[b"./", bytes].concat())
    } else {
        shell_quoted_bytes(bytes)
    }
}

/// `word` as text that is safe to print. What is not UTF-8, or could control a terminal, is left to `printf`. A newline
/// stays as it is, inside quotes, since a shell would drop it from the output of `printf`.
pub fn shell_quoted_bytes(word: &[u8]) -> String {
    let quote = |text: &str| shlex::try_quote(text).expect("a NUL is unprintable").into_owned();
    let is_escaped = |c: char| c != '\n' && is_unprintable(c);
    let mut quoted = String::new();
    for chunk in word.utf8_chunks() {
        let mut rest = chunk.valid();
        while let Some(first) = rest.chars().next() {
            let length = rest.find(|c| is_escaped(c) != is_escaped(first)).unwrap_or(rest.len());
            let (run, after) = rest.split_at(length);
            quoted += &if is_escaped(first) { printed_by_printf(run.as_bytes()) } else { quote(run) };
            rest = after;
        }
        if !chunk.invalid().is_empty() {
            quoted += &printed_by_printf(chunk.invalid());
        }
    }
    if quoted.is_empty() { quote("") } else { quoted }
}

fn printed_by_printf(bytes: &[u8]) -> String {
    let escapes: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"$(printf '{escapes}')\"")
}

/// What stands for a secret in a command: the shell variable `name`. If that is not set, the shell names it and runs nothing.
pub fn required_variable(name: &str) -> String {
    format!("\"${{{name}:?}}\"")
}

/// The lines that suggest `command` under `label`, such as `Replay`, and name the variables that it needs.
pub fn suggested_command(label: &str, command: &str) -> String {
    let mut variables: Vec<&str> = Vec::new();
    for after_start in command.split("\"${").skip(1) {
        if let Some((name, _)) = after_start.split_once(":?}\"")
            && !variables.contains(&name)
        {
            variables.push(name);
        }
    }
    let mut lines = format!("  {label}: {command}\n");
    if !variables.is_empty() {
        lines += &format!("  Secrets are left out of that command. First set {}.\n", variables.join(", "));
    }
    lines
}
