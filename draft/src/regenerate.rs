//! Turns a recorded scenario into a synthetic one, by replacing every value that came from the real system.
//!
//! Equal values stay equal, even when written differently, as `120.00` and `12000` are. Sums and orderings do
//! not survive. The only values kept are numbers below ten, and single words in one letter case, such as a
//! status or a currency.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use dryworld_audit::Hash;
use jiff::ToSpan;
use jiff::civil::Date;
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::leaves::{as_text, each_leaf};
use crate::{Draft, yaml};

/// A text with this many words is prose, and is dropped. A shorter one is a label, and gets a new name.
const MIN_PROSE_WORDS: usize = 4;

/// Matches a value inside a text: a pseudonym, which is kept; a date and its time; a random id; or a number.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        r"(?<kept>person\d+@people\.example|\b(?:Name|Place|secret-)\d+\b)",
        r"(?<date>\d{4}-\d\d-\d\d)(?<time>[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?)?",
        r"(?<id>[A-Za-z0-9]*(?:\d[A-Za-z]+\d|[A-Za-z]\d+[A-Za-z])[A-Za-z0-9]*)",
        r"(?<number>\d+(?:,\d{3})*(?:\.\d+)?)",
    ];
    Regex::new(&parts.join("|")).expect("the pattern is valid")
});

/// Makes up new values, and remembers them so that a value is replaced the same way everywhere.
struct Regenerator {
    /// The random key from which new values are derived. It is never written down, so the old values cannot
    /// be worked out from the new.
    key: u64,
    /// The replacement for the significant digits of each number.
    digits: BTreeMap<String, String>,
    /// The replacement, such as `Sample1`, for each short text.
    labels: BTreeMap<String, String>,
    passages_replaced: usize,
    /// The single words that were left as they were.
    kept_words: BTreeSet<String>,
}

/// Drafts a synthetic copy of `scenario`, which is a valid scenario as JSON. `key` must be random, and be
/// discarded afterwards.
pub fn regenerate(mut scenario: Value, key: u64) -> Draft {
    let mut regenerator = Regenerator {
        key,
        digits: BTreeMap::new(),
        labels: BTreeMap::new(),
        passages_replaced: 0,
        kept_words: BTreeSet::new(),
    };
    let tools = scenario.get_mut("own_tools").and_then(Value::as_array_mut).into_iter().flatten();
    for answer in tools.filter_map(|tool| tool.get_mut("answers")?.as_array_mut()).flatten() {
        for (part, value) in answer.as_object_mut().into_iter().flatten() {
            each_leaf(value, part, &mut |field, leaf| match part.as_str() {
                "after" | "before" => regenerator.replace_write_name(leaf),
                _ => regenerator.replace_recorded(field, leaf),
            });
        }
    }
    for part in ["task", "turns", "intents", "allow", "secrets"] {
        let Some(value) = scenario.get_mut(part) else { continue };
        each_leaf(value, part, &mut |field, leaf| match field {
            "tool" | "after" | "name" => {}
            "target" => regenerator.replace_recorded(field, leaf),
            _ => *leaf = regenerator.replace_in_user_text(&as_text(leaf)).into(),
        });
    }
    if let Some(keys) = scenario.as_object_mut() {
        // A scenario with no label is synthetic.
        keys.remove("label");
        keys.retain(|_, value| !value.as_object().is_some_and(Map::is_empty));
    }
    let remarks = vec![
        "Ids, amounts, dates and names are new, so sums and orderings among them may no longer hold."
            .to_owned(),
        format!(
            "Passages of free text replaced: {}. Rewrite any that the agent needs in order to do the task.",
            regenerator.passages_replaced
        ),
        format!(
            "These words were kept. Change any that says something of a real person: {}.",
            Vec::from_iter(regenerator.kept_words).join(", ")
        ),
        "The words of the task, and the tools' descriptions and schemas, are as you had them.".to_owned(),
    ];
    Draft { text: yaml::document(&remarks, &scenario), remarks, complete: true }
}

impl Regenerator {
    /// Replaces a value that was sent to the real system or came from it.
    fn replace_recorded(&mut self, field: &str, leaf: &mut Value) {
        let text = as_text(leaf);
        let in_one_case = text == text.to_lowercase() || text == text.to_uppercase();
        let has_own_words = || VALUE.replace_all(&text, "").contains(char::is_alphabetic);
        let is_token = !text.contains([' ', '/', '@']) && (in_one_case || text.contains(char::is_numeric));
        *leaf = if leaf.is_number() {
            serde_json::from_str(&self.replace_values(&text)).unwrap_or_default()
        } else if is_token || !has_own_words() || field == "mimeType" {
            let own_words = VALUE.replace_all(&text, " ");
            self.kept_words.extend(
                own_words
                    .split(|c: char| !c.is_alphabetic())
                    .filter(|word| word.len() > 2)
                    .map(str::to_owned),
            );
            self.replace_values(&text).into()
        } else if text.split_whitespace().count() >= MIN_PROSE_WORDS && field != "target" {
            self.passages_replaced += 1;
            // Only the numbers, pseudonyms and codes such as `BK-1042` are carried over.
            let is_value = |word: &&str| {
                VALUE.is_match(word) && !VALUE.replace_all(word, "").contains(char::is_lowercase)
            };
            let mentioned: Vec<&str> = text.split_whitespace().filter(is_value).collect();
            format!("Synthetic text. {}", self.replace_values(&mentioned.join(" "))).trim_end().into()
        } else {
            let next = format!("Sample{}", self.labels.len() + 1);
            self.labels.entry(text).or_insert(next).as_str().into()
        };
    }

    /// Replaces the target in an `after` or `before` entry, which reads `TOOL TARGET`.
    fn replace_write_name(&mut self, leaf: &mut Value) {
        if let Some((tool, target)) = as_text(leaf).split_once(' ') {
            let mut target = target.into();
            self.replace_recorded("target", &mut target);
            *leaf = format!("{tool} {}", as_text(&target)).into();
        }
    }

    /// Replaces the values and known labels in a text that the user wrote, such as the task. Its other words
    /// stay.
    fn replace_in_user_text(&mut self, text: &str) -> String {
        let longest_label =
            self.labels.iter().filter(|(old, _)| text.contains(*old)).max_by_key(|(old, _)| old.len());
        if let Some((old, new)) = longest_label
            && let Some((before, after)) = text.split_once(old)
        {
            let new = new.clone();
            return self.replace_in_user_text(before) + &new + &self.replace_in_user_text(after);
        }
        self.replace_values(text)
    }

    /// Replaces each match of [`VALUE`]. Every date moves back by the same number of days.
    fn replace_values(&mut self, text: &str) -> String {
        let days = 400 + self.key % 1_000;
        let replace = |found: &Captures<'_>| {
            let whole = &found[0];
            if let Some(date) = found.name("date").and_then(|date| date.as_str().parse::<Date>().ok()) {
                format!(
                    "{}{}",
                    date.saturating_sub((days as i64).days()),
                    found.name("time").map_or("", |time| time.as_str())
                )
            } else if found.name("id").is_some() {
                self.keyed_hash(whole, 0).as_str().chars().cycle().take(whole.len()).collect()
            } else if found.name("number").is_some() && whole.len() > 1 {
                self.replace_number(whole)
            } else {
                whole.to_owned()
            }
        };
        VALUE.replace_all(text, replace).into_owned()
    }

    /// Replaces the significant digits, and keeps the punctuation and the zeros at either end. So if `120.00`
    /// becomes `470.00`, then `12000` becomes `47000`.
    fn replace_number(&mut self, written: &str) -> String {
        let significant = |c: char| ('1'..='9').contains(&c);
        let Some((first, last)) = written.find(significant).zip(written.rfind(significant)) else {
            return written.to_owned();
        };
        let old: String = written[first..=last].matches(char::is_numeric).collect();
        let new = self.digits.get(&old).cloned().unwrap_or_else(|| self.unused_digits(&old));
        self.digits.insert(old, new.clone());
        let mut digits = new.chars();
        let middle: String = written[first..=last]
            .chars()
            .map(|c| if c.is_numeric() { digits.next().unwrap_or(c) } else { c })
            .collect();
        format!("{}{middle}{}", &written[..first], &written[last + 1..])
    }

    /// As many non-zero digits as `old` has, which replace no other number. If none are left, it is `old` itself.
    fn unused_digits(&self, old: &str) -> String {
        for attempt in 0..1_000 {
            let hash = self.keyed_hash(old, attempt);
            let bytes = hash.as_str().bytes().cycle().take(old.len());
            let new: String = bytes.map(|byte| char::from(b'1' + byte % 9)).collect();
            if new != old && !self.digits.values().any(|used| *used == new) {
                return new;
            }
        }
        old.to_owned()
    }

    fn keyed_hash(&self, text: &str, attempt: u32) -> Hash {
        Hash::of(format!("{} {attempt} {text}", self.key).as_bytes())
    }
}
