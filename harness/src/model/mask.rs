//! Masks: patterns of text to ignore when two requests are compared, such as the dates and random ids in
//! prompts.

use std::borrow::Cow;
use std::str::FromStr;

use regex::{Captures, Regex};
use serde_json::Value;

const MONTH: &str = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*";
const WEEKDAY: &str = r"(?:\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?";
const IDS: &str = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{16,}";

/// What stands in the place of masked text.
pub const MASKED: &str = "[masked]";

/// A pattern of text to ignore when requests to a model are compared. The user writes `dates`, `ids`, or a
/// regular expression.
#[derive(Debug, Clone)]
pub struct Mask {
    /// The mask as the user wrote it.
    pub(super) source: String,
    pattern: Regex,
}

impl Mask {
    /// `text` with every match masked.
    pub fn hide(&self, text: &str) -> String {
        self.pattern.replace_all(text, MASKED).into_owned()
    }
}

impl FromStr for Mask {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_built_in = |part: &str| ["dates", "ids"].contains(&part.trim().to_lowercase().as_str());
        if text.contains(',') && text.split(',').any(is_built_in) {
            return Err(
                "that would be one regular expression. Repeat the flag: --mask dates --mask ids".to_owned()
            );
        }
        let pattern = match text.to_lowercase().as_str() {
            "dates" => format!(
                "{WEEKDAY}(?:{})",
                [
                    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?",
                    r"\b\d\d?[/.]\d\d?[/.]\d{4}\b",
                    r"\b\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?\b",
                    &format!(r"\b{MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\b\d\d? {MONTH},? \d{{4}}"),
                ]
                .join("|")
            ),
            "ids" => IDS.to_owned(),
            _ => text.to_owned(),
        };
        let pattern = Regex::new(&pattern).ok().filter(|pattern| !pattern.is_match(""));
        let pattern = pattern
            .ok_or("write `dates`, `ids`, or a regular expression that does not match the empty text")?;
        Ok(Self { source: text.to_owned(), pattern })
    }
}

/// `request` with every match masked, except for text that is in `shown`, which is what the world has shown
/// the agent. Runs that were shown different things must never be taken for the same.
pub(super) fn masked<'a>(request: &'a Value, masks: &[Mask], shown: &str) -> Cow<'a, Value> {
    if masks.is_empty() {
        return Cow::Borrowed(request);
    }
    let mut request = request.clone();
    crate::scrub::for_each_string(&mut request, &mut |text| {
        for mask in masks {
            let hide =
                |found: &Captures<'_>| if shown.contains(&found[0]) { &found[0] } else { MASKED }.to_owned();
            *text = mask.pattern.replace_all(text, hide).into_owned();
        }
    });
    Cow::Owned(request)
}
