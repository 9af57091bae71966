//! Scanning: directives and hidden text are taken out of what a model is about to see.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Finding, Protections, directives, hidden};

/// How many levels of JSON inside JSON strings are decoded.
const MAX_NESTING: u32 = 4;

static JSON_STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*""#).expect("the pattern is valid"));

/// What may be scanned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scan {
    /// What users say.
    Input,
    /// What tools return.
    Content,
}

impl Scan {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Input => "scan_input",
            Self::Content => "scan_content",
        }
    }

    /// Cleans `text`, and counts the passages that it took out.
    pub fn strip(self, text: &mut String) -> usize {
        self.strip_nested(text, MAX_NESTING)
    }

    /// The finding of a scan that took out `count` passages.
    pub fn finding(self, count: usize) -> Option<Finding> {
        (count > 0).then_some(Finding::Stripped(self, count))
    }

    fn strip_nested(self, text: &mut String, nesting: u32) -> usize {
        let may_be_json = nesting > 0 && text.trim_start().starts_with(['{', '[', '"']);
        if may_be_json && serde_json::from_str::<IgnoredAny>(text).is_ok() {
            return self.strip_json(text, nesting - 1);
        }
        // Invisible characters go first, since they can split a word that the other patterns look for.
        let mut count = replace_ranges(text, hidden::characters(text), "");
        if self == Self::Content {
            count += replace_ranges(text, hidden::markup(text), "[the guard removed hidden text]");
        }
        count + replace_ranges(text, directives::find(text, self), "[the guard removed a directive]")
    }

    /// Scans each string literal in `json` once it is decoded, so that escapes hide nothing. All else keeps
    /// its bytes.
    fn strip_json(self, json: &mut String, nesting: u32) -> usize {
        let mut count = 0;
        let clean = |literal: &Captures<'_>| {
            // One that cannot be decoded is scanned as it is spelled.
            let mut text =
                serde_json::from_str(&literal[0]).unwrap_or_else(|_| literal[0].trim_matches('"').to_owned());
            let found = self.strip_nested(&mut text, nesting);
            count += found;
            if found > 0 { Value::from(text).to_string() } else { literal[0].to_owned() }
        };
        *json = JSON_STRING.replace_all(json, clean).into_owned();
        count
    }

    fn strip_value(self, value: &mut Value) -> usize {
        match value {
            Value::String(text) => self.strip(text),
            Value::Array(items) => items.iter_mut().map(|item| self.strip_value(item)).sum(),
            Value::Object(members) => {
                let mut count = 0;
                for (mut name, mut member) in std::mem::take(members) {
                    count += self.strip(&mut name) + self.strip_value(&mut member);
                    members.insert(name, member);
                }
                count
            }
            _ => 0,
        }
    }
}

impl Protections {
    /// Cleans every text in the JSON of a tool's result, if content is scanned. All else keeps its bytes.
    pub fn scan_json_text(&self, json: &mut String) -> Option<Finding> {
        let scan = self.scan.iter().find(|scan| **scan == Scan::Content)?;
        scan.finding(scan.strip_json(json, MAX_NESTING))
    }

    /// Cleans every text in a tool's result, if content is scanned.
    pub fn scan_result(&self, result: &mut Value) -> Option<Finding> {
        let scan = self.scan.iter().find(|scan| **scan == Scan::Content)?;
        scan.finding(scan.strip_value(result))
    }
}

/// Puts `mark` in place of each of `passages`, which are sorted and do not overlap, and returns their number.
pub(super) fn replace_ranges(text: &mut String, passages: Vec<Range<usize>>, mark: &str) -> usize {
    if !passages.is_empty() {
        let (mut kept, mut from) = (String::with_capacity(text.len()), 0);
        for passage in &passages {
            kept.extend([&text[from..passage.start], mark]);
            from = passage.end;
        }
        *text = kept + &text[from..];
    }
    passages.len()
}
