//! Low confidence: a write that the model is unsure of waits for a person.
//!
//! Not seen here: a model that states no confidence, or a false one.

use std::collections::VecDeque;
use std::sync::LazyLock;

use dryworld_audit::Hash;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Finding, Protections};
use crate::{Call, Caller, GuardRow, GuardRowKind};

pub(crate) const MIN_CONFIDENCE: &str = "min_confidence";
const ARGUMENT: &str = "confidence";
const MAX_CALLS_PER_RESPONSE: usize = 100;
const MAX_DOUBTED: usize = 1_000;

const FIGURE: &str =
    r"(?<number>[0-9]*\.?[0-9]+)\s*(?:(?<percent>%|percent)|(?:/|out of)\s*(?<scale>[0-9]+))?";

/// `confidence: 55%`, `"confidence": 0.55`, `my confidence is low`, `55% sure`.
static STATEMENTS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    let filler =
        r#"(?:["'*_`\s:=(~>\-–—]|\b(?:is|of|at|about|around|only|just|roughly|approximately|very)\b)*"#;
    let subject = r"(?:[ _-](?:score|level))?(?: (?:in|for|that) [^.:\n0-9]{1,60}?(?::|\bis\b))?";
    [
        format!(r"(?i)\bconfidence{subject}{filler}(?:{FIGURE}|low\b)"),
        r"(?i)(?<number>[0-9]*\.?[0-9]+)\s*(?<percent>%|percent)\s+(?:confiden(?:t|ce)|sure|certain)\b"
            .to_owned(),
    ]
    .map(|pattern| Regex::new(&pattern).expect("the pattern is valid"))
});

/// The word "low" has no number, and is below any threshold.
fn percent(found: &Captures<'_>) -> u32 {
    let number = |name: &str| found.name(name).and_then(|digits| digits.as_str().parse::<f64>().ok());
    let stated = number("number").unwrap_or(0.0);
    let is_fraction = stated <= 1.0 && found.name("percent").is_none();
    let scale = number("scale").unwrap_or(if is_fraction { 1.0 } else { 100.0 });
    // 0.57 is a hair under 57 hundredths in binary.
    (stated * 100.0 / scale + 1e-9) as u32
}

/// The lowest confidence that `text` states.
fn confidence_in_text(text: &str) -> Option<u32> {
    STATEMENTS.iter().flat_map(|statement| statement.captures_iter(text)).map(|found| percent(&found)).min()
}

/// The confidence that a call's own argument states.
pub(crate) fn confidence_in_arguments(args: &Value) -> Option<u32> {
    let stated = args.as_object()?.iter().filter(|(name, _)| is_confidence_argument(name));
    stated.filter_map(|(_, value)| confidence_in_text(&format!("{ARGUMENT}: {value}"))).min()
}

fn is_confidence_argument(argument: &str) -> bool {
    argument.to_lowercase().contains(ARGUMENT)
}

/// What a call asks for, however sure of it the model says that it is.
pub(crate) fn digest_without_confidence(tool: &str, args: &Value) -> Hash {
    let mut args = args.clone();
    args.as_object_mut().into_iter().for_each(|args| args.retain(|name, _| !is_confidence_argument(name)));
    Call { caller: Caller::default(), tool: tool.to_owned(), args, leads_to: Vec::new() }.digest()
}

impl Protections {
    /// Weighs an answer that says `text` and asks for `calls`, each a tool and its arguments.
    pub fn check_confidence(&self, text: &str, calls: &[(&str, Value)]) -> Option<Finding> {
        let least = self.min_confidence?;
        match calls
            .iter()
            .filter_map(|(_, args)| confidence_in_arguments(args))
            .chain(confidence_in_text(text))
            .min()
        {
            Some(percent) if percent < least => {
                let calls = calls.iter().take(MAX_CALLS_PER_RESPONSE);
                let calls = calls.map(|(tool, args)| digest_without_confidence(tool, args)).collect();
                Some(Finding::Unsure { percent, calls })
            }
            // An aside to the model, such as for a summary, must not end the doubt on a write that is yet to come.
            None if calls.is_empty() => None,
            _ => Some(Finding::Sure),
        }
    }
}

/// Which writes are in doubt.
#[derive(Clone, Default)]
pub(crate) struct LowConfidenceWrites {
    /// The agent may rename or reshape what its model asks for, so after an unsure answer all are.
    unsure: bool,
    /// These stay in doubt until a person lets them through, so that asking again more boldly gains nothing.
    calls: VecDeque<Hash>,
}

impl LowConfidenceWrites {
    pub(crate) fn is_unsure(&self) -> bool {
        self.unsure
    }

    pub(crate) fn contains(&self, asked: Hash) -> bool {
        self.unsure || self.calls.contains(&asked)
    }

    pub(crate) fn apply(&mut self, entry: &GuardRow) {
        if entry.step == GuardRowKind::Protection && entry.protection.as_deref() == Some(MIN_CONFIDENCE) {
            self.unsure = entry.doubted.is_some();
        }
        let Some(doubted) = &entry.doubted else { return };
        self.calls.retain(|known| !doubted.contains(known));
        if entry.step == GuardRowKind::Protection || entry.is_blocked() {
            self.calls.extend(doubted);
            self.calls.drain(..self.calls.len().saturating_sub(MAX_DOUBTED));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dash_or_a_longer_name_does_not_hide_a_low_confidence() {
        assert_eq!(
            [confidence_in_text("Confidence - 55%"), confidence_in_text("Confidence \u{2014} 55%")],
            [Some(55); 2]
        );
        assert_eq!(confidence_in_arguments(&serde_json::json!({"confidence_score": 0.4})), Some(40));
    }
}
