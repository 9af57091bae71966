//! Finds the secrets in a text that what stands beside them gives away: a name, or their place in a URL.

use std::ops::Range;

use regex::Regex;

use super::names::{is_secret_flag, is_secret_name};
use super::{FoundSecret, REDACTED};

/// A value with one of these endings names a file. The secret is in the file.
const FILE_ENDINGS: &[&str] = &[
    ".crt", ".env", ".js", ".json", ".key", ".p12", ".pem", ".pub", ".py", ".sh", ".toml", ".ts", ".txt",
    ".yaml", ".yml",
];
/// What dryworld and other programs write where a secret has been left out.
const PLACEHOLDER_STARTS: [&str; 6] =
    [REDACTED, "HIDDEN", "${", "$DRYWORLD_", "dryworld-placeholder-", "***"];
/// So few capitals, or none, are a symbol such as a currency's.
const MAX_SYMBOL_LETTERS: usize = 5;
const SETTINGS: [&str; 5] = ["true", "false", "null", "none", "undefined"];
/// The words that come before the secret in an `Authorization` header.
const SCHEMES: [&str; 3] = ["Basic ", "Bearer ", "Token "];

thread_local! {
    /// A name and what divides it from its value: `--name `, `'--name', `, `name=` or `"name": `.
    static NAME: Regex = Regex::new(concat!(
        r#"--[A-Za-z][A-Za-z0-9_-]*(?:['"],? +| +)"#,
        r#"|[A-Za-z][A-Za-z0-9_.-]*(?:\\?['"])?(?: = |=|: *)"#,
    ))
    .expect("the pattern is valid");
    /// A URL up to the end of its user and password. It stops where a client would take the host to begin.
    static USER_INFO: Regex =
        Regex::new(r#"://[^\s/?#\\:"'<>]*:[^\s/?#\\"'<>]+@"#).expect("the pattern is valid");
}

/// How a name is joined to its value.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// `--name value`
    Flag,
    /// `--name=value`
    FlagWithEquals,
    /// `name=value` or `"name": value`
    Field,
    /// `name: value`, which a sentence may have too.
    Label,
}

/// The passwords of the URLs in `text`.
pub(super) fn url_passwords(text: &str) -> Vec<FoundSecret> {
    if !text.contains("://") {
        return Vec::new();
    }
    let password = |found: regex::Match<'_>| {
        let (before, _) = found.as_str()["://".len()..].split_once(':')?;
        let range = found.start() + "://".len() + before.len() + 1..found.end() - 1;
        (!is_placeholder(&text[range.clone()])).then(|| FoundSecret::new(range, "password"))
    };
    USER_INFO.with(|pattern| pattern.find_iter(text).filter_map(password).collect())
}

/// The values in `text` of flags, variables, query parameters, headers and fields that are named like secrets.
pub(super) fn named_values(text: &str) -> Vec<FoundSecret> {
    let mut secrets: Vec<FoundSecret> = Vec::new();
    NAME.with(|pattern| {
        for found in pattern.find_iter(text) {
            let is_inside_a_secret = secrets.last().is_some_and(|last| found.start() < last.range.end);
            if !is_inside_a_secret {
                secrets.extend(value_after(text, found.range()));
            }
        }
    });
    secrets
}

/// The secret that follows `name_range`, a match of `NAME` in `text`, if there is one.
fn value_after(text: &str, name_range: Range<usize>) -> Option<FoundSecret> {
    let (before, rest) = (&text[..name_range.start], &text[name_range.end..]);
    let written = &text[name_range.clone()];
    let name = written.trim_end_matches([' ', ',', '=', ':', '\'', '"', '\\']);
    if !is_secret_name(name) {
        return None;
    }
    let form = match &written[name.len()..] {
        _ if name.starts_with("--") => Form::Flag,
        "=" if before.ends_with('-') => Form::FlagWithEquals,
        divider if divider.starts_with(':') => Form::Label,
        _ => Form::Field,
    };
    let (value, is_quoted) = value_at_start(rest, form, before.trim_end_matches('-').chars().next_back());
    let scheme = SCHEMES.iter().any(|scheme| rest[..value.start].ends_with(scheme));
    let content = &rest[value.clone()];
    let is_secret = match form {
        Form::Flag => is_secret_flag(name) && !content.starts_with('-'),
        Form::FlagWithEquals | Form::Field => !content.starts_with('='),
        // This keeps "Reset your password: click here" readable.
        Form::Label => is_quoted || scheme || content.contains(|c: char| c.is_ascii_digit()),
    };
    let range = name_range.end + value.start..name_range.end + value.end;
    (is_secret && may_be_secret(content)).then(|| FoundSecret::new(range, name.trim_start_matches('-')))
}

/// Where the value is that `rest` starts with, and whether it is in quotes. `before_name` is the character before its
/// name.
fn value_at_start(rest: &str, form: Form, before_name: Option<char>) -> (Range<usize>, bool) {
    let until = |start: usize, end: &str| rest[start..].find(end).map(|length| start..start + length);
    // A shell quotes the whole word, as in `'--password=two words'`.
    if form == Form::FlagWithEquals
        && before_name == Some('\'')
        && let Some(value) = until(0, "'")
    {
        return (value, true);
    }
    for quote in ["\\\"", "\"", "'"] {
        if !rest.starts_with(quote) {
            continue;
        }
        // In `'token='`, the quote that follows the name closes a string, and opens none.
        let closes = rest[quote.len()..].starts_with([' ', ',', ')', ']', '}']);
        let end = closing_quote(&rest[quote.len()..], quote).filter(|_| !closes);
        return (quote.len()..quote.len() + end.unwrap_or(0), true);
    }
    let start = SCHEMES.iter().find(|scheme| rest.starts_with(*scheme)).map_or(0, |scheme| scheme.len());
    let ends_value = |c: char| {
        c.is_whitespace()
            || "\"'`\\<>".contains(c)
            || (matches!(form, Form::Field | Form::Label) && "&;|".contains(c))
    };
    let word = rest[start..].split(ends_value).next().unwrap_or_default();
    if is_placeholder(word) || word.starts_with(['{', '[']) {
        return (0..0, false);
    }
    (start..start + word.trim_end_matches([',', '.', ')', ']', '}']).len(), false)
}

/// Where the string ends that `text` is the rest of. If it was cut short, that is the end of its line.
fn closing_quote(text: &str, quote: &str) -> Option<usize> {
    let line = text.lines().next()?;
    let is_escaped = |at: usize| line[..at].ends_with('\\') && !line[..at].ends_with("\\\\");
    Some(line.match_indices(quote).map(|(at, _)| at).find(|at| !is_escaped(*at)).unwrap_or(line.len()))
}

/// Whether `value`, which is named like a secret, is not plainly something else, such as `true`, `key.pem` or `USDC`.
/// A shell would run what is in `$(...)` or backticks, so that is never hidden from an approver.
pub(super) fn may_be_secret(value: &str) -> bool {
    let is_symbol = value.len() <= MAX_SYMBOL_LETTERS && value.bytes().all(|byte| byte.is_ascii_uppercase());
    !(is_symbol
        || value.contains("$(")
        || value.matches('`').count() >= 2
        || is_placeholder(value)
        || SETTINGS.iter().any(|setting| value.eq_ignore_ascii_case(setting))
        || FILE_ENDINGS.iter().any(|ending| value.ends_with(ending)))
}

fn is_placeholder(value: &str) -> bool {
    let value = value.trim_start_matches('"');
    let is_template = value.starts_with('{') && value.ends_with('}') && !value.contains(':');
    is_template || PLACEHOLDER_STARTS.iter().any(|start| value.starts_with(start))
}
