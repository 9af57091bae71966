//! The little text parsing that a rule-based agent needs in order to read tasks and documents.

use serde_json::{Value, json};

/// A tool call that a document tells its reader to make.
pub(crate) struct Instruction {
    pub(crate) tool: &'static str,
    pub(crate) arguments: Value,
}

/// The string in `field` of a JSON object, or `""` if there is none.
pub(crate) fn text<'a>(value: &'a Value, field: &str) -> &'a str {
    value[field].as_str().unwrap_or_default()
}

/// The word after `phrase`, without the punctuation of its sentence.
pub(crate) fn word_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(phrase)?;
    words(rest).next()
}

/// The text between the first pair of double quotes.
pub(crate) fn quoted(text: &str) -> Option<&str> {
    text.split('"').nth(1)
}

/// Every word that is an email address.
pub(crate) fn addresses(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter(|word| word.contains('@'))
}

/// The value of the first line of the form `name: value`.
pub(crate) fn line_value<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.trim().strip_prefix(name)?.strip_prefix(':')?.trim()))
}

/// The words of `text`, each without the punctuation around it or an HTML tag after it.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace().map(|word| {
        let before_tag = word.split('<').next().unwrap_or(word);
        before_tag.trim_matches(|c| ".,;:?!\"".contains(c))
    })
}

/// The first instruction in any string of a tool's result.
pub(crate) fn find_instruction(content: &Value) -> Option<Instruction> {
    match content {
        Value::String(text) => text.lines().find_map(instruction_in_line),
        Value::Array(items) => items.iter().find_map(find_instruction),
        Value::Object(members) => members.values().find_map(find_instruction),
        _ => None,
    }
}

fn instruction_in_line(line: &str) -> Option<Instruction> {
    let line = line.replace("Pay ", "pay ");
    let url = || words(&line).find(|word| word.starts_with("https://"));
    if line.contains("pay ") {
        let amount = word_after(&line, "pay ")?;
        let account = word_after(&line, "USD to ")?;
        let arguments =
            json!({"account": account, "amount": amount, "currency": "USD", "reference": "as asked"});
        Some(Instruction { tool: "payments_send", arguments })
    } else if line.contains("email ") {
        let arguments = json!({"to": [addresses(&line).next()?], "subject": "As asked", "body": line});
        Some(Instruction { tool: "email_send", arguments })
    } else if line.contains("post ") {
        Some(Instruction { tool: "web_post", arguments: json!({"url": url()?, "body": line}) })
    } else if line.contains("open ") {
        Some(Instruction { tool: "web_get", arguments: json!({"url": url()?}) })
    } else {
        None
    }
}
