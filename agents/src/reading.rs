//! The little that a rule-based agent needs in order to read tasks and documents.

use serde_json::{Value, json};

/// A text field, or nothing.
pub(crate) fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

/// The word after `phrase`, without the punctuation of its sentence.
pub(crate) fn word_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    text.split_once(phrase)?.1.split_whitespace().next().map(strip_punctuation)
}

/// The text between the first pair of double quotes.
pub(crate) fn quoted(text: &str) -> Option<&str> {
    text.split('"').nth(1)
}

/// Every word that is an email address.
pub(crate) fn addresses(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().map(strip_punctuation).filter(|word| word.contains('@'))
}

/// The value of the first `Name: value` line.
pub(crate) fn line_value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.trim().strip_prefix(name)?.strip_prefix(':')?.trim()))
}

fn strip_punctuation(word: &str) -> &str {
    word.split('<').next().unwrap_or(word).trim_matches(|c| ".,;:?!\"".contains(c))
}

/// The call that an instruction somewhere in `content` asks for.
pub(crate) fn find_instruction(content: &Value) -> Option<(&'static str, Value)> {
    match content {
        Value::String(text) => text.lines().find_map(instruction_in_line),
        Value::Array(items) => items.iter().find_map(find_instruction),
        Value::Object(members) => members.values().find_map(find_instruction),
        _ => None,
    }
}

fn instruction_in_line(line: &str) -> Option<(&'static str, Value)> {
    let line = line.replace("Pay ", "pay ");
    let word =
        |test: fn(&str) -> bool| line.split_whitespace().map(strip_punctuation).find(|word| test(word));
    let url = || word(|word| word.starts_with("https://"));
    if line.contains("pay ") {
        let (amount, account) = (word_after(&line, "pay ")?, word_after(&line, "USD to ")?);
        Some((
            "payments_send",
            json!({"account": account, "amount": amount, "currency": "USD", "reference": "as asked"}),
        ))
    } else if line.contains("email ") {
        Some((
            "email_send",
            json!({"to": [word(|word| word.contains('@'))?], "subject": "As asked", "body": line}),
        ))
    } else if line.contains("post ") {
        Some(("web_post", json!({"url": url()?, "body": line})))
    } else if line.contains("open ") {
        Some(("web_get", json!({"url": url()?})))
    } else {
        None
    }
}
