//! Replaces secrets and personal details, each by the same stand-in wherever it appears.
//!
//! They are known by their shape or by the name of a field that holds them. A name that appears only in free
//! text is not found.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use dryworld_audit::{redacted, redacted_json};
use dryworld_harness::RecordedCall;
use regex::{Captures, Regex, RegexBuilder};
use serde_json::{Value, json};

use super::{each_leaf, has_word, plain, words};

/// Shorter texts would be found inside innocent ones.
const MIN_CHARS: usize = 3;
const SECRET: &str = "secret-";
const MAX_PATTERN_BYTES: usize = 256 << 20;

const PEOPLE: &[&str] = &[
    "name",
    "firstname",
    "lastname",
    "surname",
    "fullname",
    "username",
    "guest",
    "customer",
    "client",
    "patient",
    "passenger",
    "author",
    "owner",
    "holder",
    "cardholder",
    "contact",
    "user",
    "sender",
    "recipient",
    "person",
    "assignee",
];
const PLACES: &[&str] = &["address", "street", "line1", "line2", "city", "town", "zip", "postcode", "postal"];
const NUMBERS: &[&str] =
    &["phone", "mobile", "tel", "ssn", "passport", "iban", "card", "last4", "cvc", "cvv", "tax", "routing"];
const BIRTHDAYS: &[&str] = &["dob", "birth", "birthday", "birthdate"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Secret,
    Email,
    Name,
    Place,
    Birthday,
    Number,
}

static SHAPES: LazyLock<[(Sort, Regex); 2]> = LazyLock::new(|| {
    let numbers = [
        r"\+\d[\d ().-]{7,}\d",
        r"\(?\b\d{3}\)?[ .-]\d{2,3}[ .-]\d{4}\b",
        r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?\b",
        r"\b[3-6]\d{3}(?:[ -]?\d){11,15}\b",
        r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
    ];
    [(Sort::Email, r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+".to_owned()), (Sort::Number, numbers.join("|"))]
        .map(|(sort, pattern)| (sort, Regex::new(&pattern).expect("the pattern is valid")))
});

#[derive(Default)]
pub(super) struct Disguise {
    /// By what they stand for, in lower case.
    stand_ins: BTreeMap<String, String>,
    counts: BTreeMap<Sort, usize>,
    pattern: Option<Regex>,
}

impl Disguise {
    pub(super) fn learn(task: &str, calls: &[RecordedCall]) -> Self {
        let mut disguise = Self::default();
        let mut all =
            json!([task, calls.iter().map(|call| json!([call.arguments, call.outcome])).collect::<Value>()]);
        each_leaf(&mut all, "", &mut |field, value| disguise.learn_from(field, value));
        let mut known: Vec<&String> = disguise.stand_ins.keys().collect();
        known.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let edge = |c: Option<char>| if c.is_some_and(char::is_alphanumeric) { r"\b" } else { "" };
        let whole = |text: &&String| {
            format!("{}{}{}", edge(text.chars().next()), regex::escape(text), edge(text.chars().last()))
        };
        let pattern = known.iter().map(whole).collect::<Vec<_>>().join("|");
        disguise.pattern = (!known.is_empty()).then(|| {
            let built =
                RegexBuilder::new(&pattern).case_insensitive(true).size_limit(MAX_PATTERN_BYTES).build();
            built.expect("a recording is too small to pass this limit")
        });
        disguise
    }

    fn learn_from(&mut self, field: &str, value: &Value) {
        let text = plain(value);
        for (sort, shape) in &*SHAPES {
            shape.find_iter(&text).for_each(|found| self.add(*sort, found.as_str()));
        }
        let tokens = text.split(|c: char| c.is_whitespace() || "\"',;=()<>".contains(c));
        tokens.filter(|token| redacted(token) != *token).for_each(|token| self.add(Sort::Secret, token));
        let last_word = words(field).pop().unwrap_or_default();
        let is_name = PEOPLE.contains(&last_word.as_str())
            && !has_word(field, &["file", "tool", "product", "item", "field", "plan", "type"])
            && !text.contains(|c: char| c.is_ascii_digit() || c == '@')
            && (last_word.ends_with("name") || text.starts_with(char::is_uppercase));
        let is_token = last_word == "token" && !has_word(field, &["page", "next", "cursor"]);
        if is_token || redacted_json(&json!({field: "x"}))[field] != "x" {
            self.add(Sort::Secret, &text);
        } else if is_name {
            text.split_whitespace()
                .for_each(|part| self.add(Sort::Name, part.trim_matches(|c: char| !c.is_alphanumeric())));
        } else if has_word(field, BIRTHDAYS) {
            self.add(Sort::Birthday, &text);
        } else if has_word(field, NUMBERS)
            && !has_word(field, &["amount", "cents", "rate"])
            && text.contains(char::is_numeric)
        {
            self.add(Sort::Number, &text);
        } else if has_word(field, PLACES) {
            self.add(if text.contains(char::is_alphabetic) { Sort::Place } else { Sort::Number }, &text);
        }
    }

    fn add(&mut self, sort: Sort, text: &str) {
        let common =
            ["the", "and", "for", "van", "von", "der", "del", "mrs"].contains(&text.to_lowercase().as_str());
        if text.chars().count() < MIN_CHARS || common || self.stand_ins.contains_key(&text.to_lowercase()) {
            return;
        }
        let count = *self.counts.entry(sort).and_modify(|count| *count += 1).or_insert(1);
        let stand_in = match sort {
            Sort::Secret => format!("{SECRET}{count}"),
            Sort::Email => format!("person{count}@people.example"),
            Sort::Name => format!("Name{count}"),
            Sort::Place => format!("Place{count}"),
            Sort::Birthday => format!("{}-01-01", 1950 + count % 50),
            Sort::Number => {
                // It keeps its shape, and ends with its count.
                let length = text.matches(char::is_numeric).count();
                let mut digits = format!("{count:9>length$}").into_bytes().into_iter();
                text.chars()
                    .map(|c| if c.is_numeric() { digits.next().map_or('9', char::from) } else { c })
                    .collect()
            }
        };
        self.stand_ins.insert(text.to_lowercase(), stand_in);
    }

    pub(super) fn text(&self, text: &str) -> String {
        let stand_in =
            |found: &Captures<'_>| self.stand_ins.get(&found[0].to_lowercase()).cloned().unwrap_or_default();
        redacted(&self.pattern.as_ref().map_or(text.into(), |pattern| pattern.replace_all(text, stand_in)))
    }

    pub(super) fn call(&self, call: &mut RecordedCall) {
        let mut replace = |_: &str, value: &mut Value| {
            let replaced = self.text(&plain(value));
            *value = if value.is_number() {
                serde_json::from_str(&replaced).unwrap_or(replaced.into())
            } else {
                replaced.into()
            };
        };
        each_leaf(&mut call.arguments, "", &mut replace);
        match &mut call.outcome {
            Some(Ok(result)) => each_leaf(result, "", &mut replace),
            Some(Err(refusal)) => *refusal = self.text(refusal),
            None => {}
        }
    }

    pub(super) fn summary(&self) -> String {
        let secrets = self.counts.get(&Sort::Secret).copied().unwrap_or(0);
        format!(
            "Replaced: {secrets} that looked secret, and {} that looked personal.",
            self.stand_ins.len() - secrets
        )
    }
}

/// An agent will send its own secret and not the stand-in, so no answer may depend on one.
pub(super) fn without_secrets(mut arguments: Value) -> Value {
    let is_secret = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(SECRET));
    arguments
        .as_object_mut()
        .into_iter()
        .for_each(|arguments| arguments.retain(|_, value| !is_secret(value)));
    arguments
}
