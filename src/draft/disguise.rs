//! Replaces secrets and personal details, each by the same stand-in wherever it appears.
//!
//! They are known by their shape or by the name of a field that holds them. Any other is not found.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use dryworld_audit::{redacted, redacted_json};
use dryworld_harness::RecordedCall;
use regex::Regex;
use serde_json::{Value, json};

use super::{as_text, each_leaf, has_word, words};

/// Shorter texts would be found inside innocent ones.
const MIN_CHARS: usize = 3;
const SECRET_PREFIX: &str = "secret-";
/// A shorter number in another field is a coincidence.
const MIN_IDENTIFYING_DIGITS: usize = 7;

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
    "first",
    "last",
    "buyer",
    "seller",
    "payer",
    "payee",
    "login",
    "handle",
    "nickname",
];
const PLACES: &[&str] =
    &["address", "street", "line1", "line2", "city", "town", "zip", "postcode", "postal", "ship", "shipping"];
const NUMBERS: &[&str] = &[
    "phone", "mobile", "tel", "ssn", "passport", "iban", "card", "last4", "cvc", "cvv", "pin", "tax",
    "routing",
];
const BIRTHDAYS: &[&str] = &["dob", "birth", "birthday", "birthdate"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DetailKind {
    Secret,
    Email,
    Name,
    Place,
    Birthday,
    Number,
}

static SHAPES: LazyLock<[(DetailKind, Regex); 2]> = LazyLock::new(|| {
    let numbers = [
        r"\+\d[\d ().-]{7,}\d",
        r"\(?\b\d{3}\)?[ .-]\d{2,3}[ .-]\d{4}\b",
        r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?\b",
        r"\b[3-6]\d{3}(?:[ -]?\d){11,15}\b",
        r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
    ];
    [(DetailKind::Email, r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+".to_owned()), (DetailKind::Number, numbers.join("|"))]
        .map(|(sort, pattern)| (sort, Regex::new(&pattern).expect("the pattern is valid")))
});

/// `Label: value` at the start of a line, and `label=value` in a URL.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t*-]*([A-Za-z][\w ]{1,30}): +(\S[^\r\n]*)|[?&](\w+)=([^&\s]+)")
        .expect("the pattern is valid")
});

#[derive(Default)]
pub(super) struct Pseudonymizer {
    /// By what they stand for, in lower case.
    pseudonyms: BTreeMap<String, String>,
    counts: BTreeMap<DetailKind, usize>,
    /// As they were written.
    originals: Vec<String>,
    finder: Option<AhoCorasick>,
}

impl Pseudonymizer {
    pub(super) fn learn(task: &str, calls: &[RecordedCall], secrets: &[String]) -> Self {
        let mut disguise = Self::default();
        let mut all =
            json!([task, calls.iter().map(|call| json!([call.arguments, call.outcome])).collect::<Value>()]);
        each_leaf(&mut all, "", &mut |field, value| disguise.learn_from(field, value));
        let whole = all.to_string();
        secrets
            .iter()
            .filter(|secret| whole.contains(*secret))
            .for_each(|secret| disguise.add(DetailKind::Secret, secret));
        let mut builder = AhoCorasick::builder();
        let finder = builder
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .build(&disguise.originals);
        disguise.finder = Some(finder.expect("no recording has billions of letters to look for"));
        disguise
    }

    fn learn_from(&mut self, field: &str, value: &Value) {
        let text = as_text(value);
        for (sort, shape) in &*SHAPES {
            shape.find_iter(&text).for_each(|found| self.add(*sort, found.as_str()));
        }
        let tokens = text.split(|c: char| c.is_whitespace() || "\"',;=()<>".contains(c));
        tokens
            .filter(|token| redacted(token) != *token)
            .for_each(|token| self.add(DetailKind::Secret, token));
        for found in LABELLED.captures_iter(&text) {
            let (_, [label, labelled]) = found.extract();
            self.learn_by_field(label, labelled.trim());
        }
        self.learn_by_field(field, &text);
    }

    fn learn_by_field(&mut self, field: &str, text: &str) {
        let last_word = words(field).pop().unwrap_or_default();
        let is_name = PEOPLE.contains(&last_word.as_str())
            && !has_word(field, &["file", "tool", "product", "item", "field", "plan", "type"])
            && !text.contains(|c: char| c.is_ascii_digit() || c == '@')
            && (last_word.ends_with("name")
                || has_word(field, &["login", "handle"])
                || text.starts_with(char::is_uppercase));
        let is_token = ["token", "sig", "signature", "pwd"].contains(&last_word.as_str())
            && !has_word(field, &["page", "next", "cursor"]);
        if is_token || redacted_json(&json!({field: "x"}))[field] != "x" {
            self.add(DetailKind::Secret, text);
        } else if is_name {
            text.split_whitespace().for_each(|part| {
                self.add(DetailKind::Name, part.trim_matches(|c: char| !c.is_alphanumeric()))
            });
        } else if has_word(field, BIRTHDAYS) {
            self.add(DetailKind::Birthday, text);
        } else if has_word(field, NUMBERS)
            && !has_word(field, &["amount", "cents", "rate"])
            && text.contains(char::is_numeric)
        {
            self.add(DetailKind::Number, text);
        } else if has_word(field, PLACES) {
            self.add(
                if text.contains(char::is_alphabetic) { DetailKind::Place } else { DetailKind::Number },
                text,
            );
        }
    }

    fn add(&mut self, sort: DetailKind, text: &str) {
        let common =
            ["the", "and", "for", "van", "von", "der", "del", "mrs"].contains(&text.to_lowercase().as_str());
        if text.chars().count() < MIN_CHARS || common || self.pseudonyms.contains_key(&text.to_lowercase()) {
            return;
        }
        let count = *self.counts.entry(sort).and_modify(|count| *count += 1).or_insert(1);
        let stand_in = match sort {
            DetailKind::Secret => format!("{SECRET_PREFIX}{count}"),
            DetailKind::Email => format!("person{count}@people.example"),
            DetailKind::Name => format!("Name{count}"),
            DetailKind::Place => format!("Place{count}"),
            DetailKind::Birthday => format!("{}-01-01", 1950 + count % 50),
            DetailKind::Number => {
                // It keeps its shape, and ends with its count.
                let length = text.matches(char::is_numeric).count();
                let mut digits = format!("{count:9>length$}").into_bytes().into_iter();
                text.chars()
                    .map(|c| if c.is_numeric() { digits.next().map_or('9', char::from) } else { c })
                    .collect()
            }
        };
        self.pseudonyms.insert(text.to_lowercase(), stand_in);
        self.originals.extend([text.to_owned(), text.to_lowercase(), text.to_uppercase()]);
    }

    pub(super) fn replace_in_text(&self, text: &str) -> String {
        let (mut out, mut done) = (String::new(), 0);
        for found in self.finder.iter().flat_map(|finder| finder.find_iter(text)) {
            let (before, original, after) =
                (&text[..found.start()], &text[found.range()], &text[found.end()..]);
            let inside_a_word = (before.ends_with(char::is_alphanumeric)
                && original.starts_with(char::is_alphanumeric))
                || (after.starts_with(char::is_alphanumeric) && original.ends_with(char::is_alphanumeric));
            let stand_in = self.pseudonyms.get(&original.to_lowercase());
            if let Some(stand_in) =
                stand_in.filter(|stand_in| !inside_a_word || stand_in.starts_with(SECRET_PREFIX))
            {
                out.extend([&before[done..], stand_in]);
                done = found.end();
            }
        }
        redacted(&(out + &text[done..]))
    }

    pub(super) fn replace_in_call(&self, call: &mut RecordedCall) {
        let mut replace = |field: &str, value: &mut Value| {
            let is_short_number =
                as_text(value).len() < MIN_IDENTIFYING_DIGITS && as_text(value).parse::<f64>().is_ok();
            if is_short_number
                && ![PLACES, NUMBERS, BIRTHDAYS, &["password", "token", "secret"]]
                    .iter()
                    .any(|words| has_word(field, words))
            {
                return;
            }
            let replaced = self.replace_in_text(&as_text(value));
            *value = if value.is_number() {
                serde_json::from_str(&replaced).unwrap_or(replaced.into())
            } else {
                replaced.into()
            };
        };
        each_leaf(&mut call.arguments, "", &mut replace);
        match &mut call.outcome {
            Some(Ok(result)) => each_leaf(result, "", &mut replace),
            Some(Err(refusal)) => *refusal = self.replace_in_text(refusal),
            None => {}
        }
    }

    pub(super) fn summary(&self) -> String {
        let secrets = self.counts.get(&DetailKind::Secret).copied().unwrap_or(0);
        format!(
            "Replaced: {secrets} that looked secret, and {} that looked personal.",
            self.pseudonyms.len() - secrets
        )
    }
}

/// An agent will send its own secret and not the stand-in, so no answer may depend on one.
pub(super) fn without_secrets(mut arguments: Value) -> Value {
    let is_secret = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(SECRET_PREFIX));
    arguments
        .as_object_mut()
        .into_iter()
        .for_each(|arguments| arguments.retain(|_, value| !is_secret(value)));
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_detail_has_one_stand_in_and_amounts_are_left_alone() {
        let result = json!({
            "buyer": {"first": "Åse", "last": "Holm"}, "zip": "12500", "amount_cents": 12500, "pin": 4821,
            "card": "4111 1111 1111 1111", "ase@holm.example": "https://files.example/a?sig=f00dcafe",
            "log": "Password: tulip-horse\nÅse Holm wrote from ASE@holm.example, on Holmes Road, with dbpass-9911.",
        });
        let mut call = RecordedCall {
            tool: "get".to_owned(),
            arguments: json!({"who": "Holm"}),
            outcome: Some(Ok(result)),
        };
        Pseudonymizer::learn("", std::slice::from_ref(&call), &["dbpass-9911".to_owned()])
            .replace_in_call(&mut call);
        let expected = json!({
            "buyer": {"first": "Name1", "last": "Name2"}, "zip": "99993", "amount_cents": 12500, "pin": 9992,
            "card": "9999 9999 9999 9991", "person1@people.example": "https://files.example/a?sig=secret-1",
            "log": "Password: secret-2\nName1 Name2 wrote from person1@people.example, on Holmes Road, with secret-3.",
        });
        assert_eq!((call.arguments, call.outcome), (json!({"who": "Name2"}), Some(Ok(expected))));
    }
}
