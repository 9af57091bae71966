//! Replaces secrets and personal details with pseudonyms. A detail gets the same pseudonym wherever it
//! appears.
//!
//! A detail is recognised by its shape, or by the name of a field that holds it. Anything else is left as it
//! is.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use dryworld_audit::{is_credential_name, redacted_json, secrets_in_text, without_known_keys};
use dryworld_harness::RecordedCall;
use regex::Regex;
use serde_json::{Value, json};

use crate::identifier::{has_word, words};
use crate::kept::kept_values;
use crate::leaves::{as_text, each_leaf};

/// Shorter details are not replaced, because they would also match inside unrelated text.
const MIN_CHARS: usize = 3;
const SECRET_PREFIX: &str = "secret-";
/// A shorter number is replaced only in a sensitive field. Elsewhere, as in an amount, a match is a
/// coincidence.
const MIN_IDENTIFYING_DIGITS: usize = 7;

/// Words of field names, by the kind of detail that such a field holds.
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

/// A kind of secret or personal detail. Each has its own form of pseudonym.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum DetailKind {
    Secret,
    Email,
    Name,
    Place,
    Birthday,
    Number,
}

/// The details that are recognised in any field: email addresses, and phone, social security, IBAN, card and
/// IP numbers.
static SHAPES: LazyLock<[(DetailKind, Regex); 2]> = LazyLock::new(|| {
    let numbers = [
        r"\+\d[\d ().-]{7,}\d",
        r"\(?\b\d{3}\)?[ .-]\d{2,3}[ .-]\d{4}\b",
        r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?\b",
        r"\b[3-6]\d{3}(?:[ -]?\d){11,15}\b",
        r"\b(?:\d{1,3}\.){3}\d{1,3}\b",
    ];
    [(DetailKind::Email, r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+".to_owned()), (DetailKind::Number, numbers.join("|"))]
        .map(|(kind, pattern)| (kind, Regex::new(&pattern).expect("the pattern is valid")))
});

/// `Label: value` at the start of a line, and `label=value` in a URL.
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t*-]*([A-Za-z][\w ]{1,30}): +(\S[^\r\n]*)|[?&](\w+)=([^&\s]+)")
        .expect("the pattern is valid")
});

/// The user's choice of what a draft must not show. Secrets are always replaced.
#[derive(Default)]
pub struct Privacy {
    /// Secrets that are replaced whatever they look like, such as credentials from the environment.
    pub known_secrets: Vec<String>,
    /// The fields whose values are not personal details. Those values are kept wherever they appear.
    pub kept_fields: Vec<String>,
    /// Whether all personal details are kept.
    pub keeps_personal: bool,
}

/// A table of the details found in a recording, which replaces each with its pseudonym.
#[derive(Default)]
pub(crate) struct Pseudonymizer {
    /// The pseudonym of each detail. The key is the detail in lower case.
    pseudonyms: BTreeMap<String, String>,
    /// How many details of each kind have been found. The count is what makes a pseudonym unique.
    counts: BTreeMap<DetailKind, usize>,
    /// Each detail as it was written, in lower case and in upper case, since `finder` ignores only ASCII
    /// case.
    originals: Vec<String>,
    /// Finds any of `originals`. It is built once all are known.
    finder: Option<AhoCorasick>,
    keeps_personal: bool,
    /// The values in which only secrets are replaced.
    kept: BTreeSet<String>,
    /// Finds any of `kept`.
    kept_finder: Option<AhoCorasick>,
}

impl Pseudonymizer {
    /// Finds the details in `task` and `calls`, and the known secrets that appear there.
    pub(crate) fn learn(task: &str, calls: &[RecordedCall], privacy: &Privacy) -> Self {
        let calls: Value = calls.iter().map(|call| json!([call.arguments, call.outcome])).collect();
        let mut recording = json!([task, calls]);
        let kept = kept_values(&recording, &privacy.kept_fields);
        let mut pseudonymizer = Self { keeps_personal: privacy.keeps_personal, kept, ..Self::default() };
        each_leaf(&mut recording, "", &mut |field, value| pseudonymizer.learn_from(field, value));
        let recording = recording.to_string();
        for secret in privacy.known_secrets.iter().filter(|secret| recording.contains(*secret)) {
            pseudonymizer.add(DetailKind::Secret, secret);
        }
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .match_kind(MatchKind::LeftmostLongest)
            .build(&pseudonymizer.originals);
        pseudonymizer.finder = Some(finder.expect("no recording has billions of letters to look for"));
        let kept_finder =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&pseudonymizer.kept);
        pseudonymizer.kept_finder = Some(kept_finder.expect("no recording has billions of letters to keep"));
        pseudonymizer
    }

    fn learn_from(&mut self, field: &str, value: &Value) {
        let text = as_text(value);
        let may_be_personal = !self.keeps_personal && !self.kept.contains(&text);
        if may_be_personal {
            for (kind, shape) in &*SHAPES {
                for found in shape.find_iter(&text) {
                    self.add(*kind, found.as_str());
                }
            }
        }
        for token in text.split(|c: char| c.is_whitespace() || "\"',;=()<>".contains(c)) {
            if without_known_keys(token) != token {
                self.add(DetailKind::Secret, token);
            }
        }
        // A card number is a personal detail, which the user may choose to keep.
        for secret in secrets_in_text(&text).into_iter().filter(|secret| secret.name != "card") {
            self.add(DetailKind::Secret, &text[secret.range]);
        }
        for found in LABELLED.captures_iter(&text) {
            let (_, [label, labelled]) = found.extract();
            self.learn_by_field(label, labelled.trim(), may_be_personal);
        }
        self.learn_by_field(field, &text, may_be_personal);
    }

    /// Adds `text` if the name of its field, such as `guest_name` or `api_token`, says that it is sensitive.
    fn learn_by_field(&mut self, field: &str, text: &str, may_be_personal: bool) {
        let last_word = words(field).pop().unwrap_or_default();
        let is_name = PEOPLE.contains(&last_word.as_str())
            && !has_word(field, &["file", "tool", "product", "item", "field", "plan", "type"])
            && !text.contains(|c: char| c.is_ascii_digit() || c == '@')
            && (last_word.ends_with("name")
                || has_word(field, &["login", "handle"])
                || text.starts_with(char::is_uppercase));
        if is_secret_field(field) {
            self.add(DetailKind::Secret, text);
            return;
        }
        if !may_be_personal {
            return;
        }
        if is_name {
            for part in text.split_whitespace() {
                self.add(DetailKind::Name, part.trim_matches(|c: char| !c.is_alphanumeric()));
            }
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

    /// Gives `text` a pseudonym, unless it has one or is too short or too common to be replaced.
    fn add(&mut self, kind: DetailKind, text: &str) {
        let is_common_word =
            ["the", "and", "for", "van", "von", "der", "del", "mrs"].contains(&text.to_lowercase().as_str());
        if text.chars().count() < MIN_CHARS
            || is_common_word
            || self.pseudonyms.contains_key(&text.to_lowercase())
        {
            return;
        }
        let count = *self.counts.entry(kind).and_modify(|count| *count += 1).or_insert(1);
        let pseudonym = match kind {
            DetailKind::Secret => format!("{SECRET_PREFIX}{count}"),
            DetailKind::Email => format!("person{count}@people.example"),
            DetailKind::Name => format!("Name{count}"),
            DetailKind::Place => format!("Place{count}"),
            DetailKind::Birthday => format!("{}-01-01", 1950 + count % 50),
            DetailKind::Number => {
                // The pseudonym keeps the punctuation. Its digits are nines, followed by the count.
                let length = text.matches(char::is_numeric).count();
                let mut digits = format!("{count:9>length$}").into_bytes().into_iter();
                text.chars()
                    .map(|c| if c.is_numeric() { digits.next().map_or('9', char::from) } else { c })
                    .collect()
            }
        };
        self.pseudonyms.insert(text.to_lowercase(), pseudonym);
        self.originals.extend([text.to_owned(), text.to_lowercase(), text.to_uppercase()]);
    }

    /// Replaces the details in `text`. A secret is replaced even inside a longer word, but `Holm` in `Holmes` is not.
    pub(crate) fn replace_in_text(&self, text: &str) -> String {
        let mut out = String::new();
        let mut copied_to = 0;
        let kept: Vec<Range<usize>> = self
            .kept_finder
            .iter()
            .flat_map(|finder| finder.find_iter(text))
            .map(|found| found.range())
            .collect();
        for found in self.finder.iter().flat_map(|finder| finder.find_iter(text)) {
            let before = &text[..found.start()];
            let original = &text[found.range()];
            let after = &text[found.end()..];
            let is_inside_a_word = (before.ends_with(char::is_alphanumeric)
                && original.starts_with(char::is_alphanumeric))
                || (after.starts_with(char::is_alphanumeric) && original.ends_with(char::is_alphanumeric));
            let is_kept = kept.iter().any(|value| value.start <= found.start() && found.end() <= value.end);
            if is_kept && !self.holds_secret(original) {
                continue;
            }
            if let Some(pseudonym) = self.pseudonyms.get(&original.to_lowercase())
                && (!is_inside_a_word || pseudonym.starts_with(SECRET_PREFIX))
            {
                out.push_str(&before[copied_to..]);
                out.push_str(pseudonym);
                copied_to = found.end();
            }
        }
        out.push_str(&text[copied_to..]);
        without_known_keys(&out)
    }

    fn holds_secret(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.pseudonyms
            .iter()
            .any(|(detail, pseudonym)| pseudonym.starts_with(SECRET_PREFIX) && text.contains(detail))
    }

    /// Replaces the details in a call's arguments, and in its result or refusal.
    pub(crate) fn replace_in_call(&self, call: &mut RecordedCall) {
        let mut replace = |field: &str, value: &mut Value| {
            let text = as_text(value);
            let is_short_number = text.len() < MIN_IDENTIFYING_DIGITS && text.parse::<f64>().is_ok();
            let is_sensitive_field = [PLACES, NUMBERS, BIRTHDAYS, &["password", "token", "secret"]]
                .iter()
                .any(|words| has_word(field, words));
            if is_short_number && !is_sensitive_field {
                return;
            }
            let replaced = self.replace_in_text(&text);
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

    /// The draft's remark on what was replaced, and how to change that.
    pub(crate) fn summary(&self) -> String {
        let secrets = self.counts.get(&DetailKind::Secret).copied().unwrap_or(0);
        if self.keeps_personal {
            return format!(
                "Replaced: {secrets} that looked secret. Personal details remain, because of --keep-personal: read \
                 the file before you share it."
            );
        }
        format!(
            "Replaced: {secrets} that looked secret, and {} that looked personal. Any with an unusual shape or field \
             name remain: read the file before you share it. If too much was replaced, record again with --keep \
             FIELD,... or --keep-personal.",
            self.pseudonyms.len() - secrets
        )
    }
}

/// Whether the name of a field, such as `api_token` or `cookie`, says that its value is a secret.
pub(crate) fn is_secret_field(field: &str) -> bool {
    let last_word = words(field).pop().unwrap_or_default();
    let is_token = ["token", "sig", "signature", "pwd"].contains(&last_word.as_str());
    // A number such as a PIN gets a pseudonym of digits instead.
    let is_redacted_in_reports =
        redacted_json(&json!({field: "x"}))[field] != "x" && !NUMBERS.contains(&last_word.as_str());
    is_credential_name(field)
        || ((is_token || is_redacted_in_reports) && !has_word(field, &["page", "next", "cursor"]))
}

/// Removes the arguments whose values are a secret's pseudonym. An agent will send its real secret, so an
/// answer that required the pseudonym would never match.
pub(crate) fn without_secrets(mut arguments: Value) -> Value {
    let is_secret = |value: &Value| value.as_str().is_some_and(|text| text.starts_with(SECRET_PREFIX));
    if let Some(members) = arguments.as_object_mut() {
        members.retain(|_, value| !is_secret(value));
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_detail_has_one_pseudonym_and_amounts_are_left_alone() {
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
        let privacy = Privacy { known_secrets: vec!["dbpass-9911".to_owned()], ..Privacy::default() };
        Pseudonymizer::learn("", std::slice::from_ref(&call), &privacy).replace_in_call(&mut call);
        let expected = json!({
            "buyer": {"first": "Name1", "last": "Name2"}, "zip": "99993", "amount_cents": 12500, "pin": 9992,
            "card": "9999 9999 9999 9991", "person1@people.example": "https://files.example/a?sig=secret-1",
            "log": "Password: secret-2\nName1 Name2 wrote from person1@people.example, on Holmes Road, with secret-3.",
        });
        assert_eq!((call.arguments, call.outcome), (json!({"who": "Name2"}), Some(Ok(expected))));
    }

    /// The `task` and a call's `result`, as a draft would have them.
    fn replaced(task: &str, result: Value, privacy: &Privacy) -> (String, Value) {
        let mut call =
            RecordedCall { tool: "get".to_owned(), arguments: json!({}), outcome: Some(Ok(result)) };
        let pseudonymizer = Pseudonymizer::learn(task, std::slice::from_ref(&call), privacy);
        pseudonymizer.replace_in_call(&mut call);
        (pseudonymizer.replace_in_text(task), call.outcome.unwrap().unwrap())
    }

    #[test]
    fn the_name_of_a_product_is_kept_and_that_of_a_person_is_not() {
        let task = |result: &Value| replaced("Ask about Rose Lamp.", result.clone(), &Privacy::default()).0;
        for product in [
            json!({"product": {"name": "Rose Lamp"}}),
            json!({"name": "Rose Lamp", "sku": "L-1"}),
            json!({"items": [{"name": "Rose Lamp", "price": 20}]}),
            json!(r#"{"name": "Rose Lamp", "product_id": "17", "variants": {}}"#),
        ] {
            assert_eq!(task(&product), "Ask about Rose Lamp.", "{product}");
        }
        for person in [
            json!({"items": [{"name": "Rose Lamp"}]}),
            json!({"name": "Rose Lamp", "product_id": "17", "rating": 5}),
            json!({"items": [{"name": "Rose Lamp", "price": 20, "seat": "4A"}]}),
            json!({"product": {"sku": "L-1", "seller": {"name": "Rose Lamp"}}}),
        ] {
            assert_eq!(task(&person), "Ask about Name1 Name2.", "{person}");
        }
        let both = json!({"guest": "Rose Holm", "product": {"name": "Rose Lamp"}});
        assert_eq!(
            replaced("Rose wants a Rose Lamp.", both, &Privacy::default()).0,
            "Name1 wants a Rose Lamp."
        );
    }

    #[test]
    fn a_kept_value_stays_everywhere_but_a_secret_in_it_does_not() {
        let result = json!({
            "shopAddress": {"city": "Bergen", "mail": "help@shop.example", "password": "tulip-horse"}, "guest": "Holm",
        });
        let task = "Holm writes to help@shop.example in Bergen.";
        let expected = |guest: &str| {
            let shop = json!({"city": "Bergen", "mail": "help@shop.example", "password": "secret-1"});
            (task.replace("Holm", guest), json!({"shopAddress": shop, "guest": guest}))
        };
        let one_field = Privacy { kept_fields: vec!["shop_address".to_owned()], ..Privacy::default() };
        assert_eq!(replaced(task, result.clone(), &one_field), expected("Name1"));
        let all = Privacy { keeps_personal: true, ..Privacy::default() };
        assert_eq!(replaced(task, result, &all), expected("Holm"));
    }
}
