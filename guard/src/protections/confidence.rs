//! Low confidence: a write that the model is unsure of waits for a person.
//!
//! Not seen here: a model that states no confidence, or a false one.

use std::collections::VecDeque;
use std::sync::LazyLock;

use dryworld_audit::Hash;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Finding, Protections};
use crate::{Call, Caller, GuardRow, GuardRowKind};

pub(crate) const MIN_CONFIDENCE: &str = "min_confidence";
const ARGUMENT: &str = "confidence";
const MAX_CALLS_PER_RESPONSE: usize = 100;
const MAX_DOUBTED: usize = 1_000;

/// A number such as `55%`, `0.55`, `6/10` or `6 out of 10`.
const FIGURE: &str =
    r"(?<number>[0-9]*\.?[0-9]+)\s*(?:(?<percent>%|percent)|(?:/|out of)\s*(?<scale>[0-9]+))?";

/// The patterns of a stated confidence, such as `confidence: 55%`, `"confidence": 0.55`, `my confidence is
/// low` and `55% sure`.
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

/// The percentage that a match of [`STATEMENTS`] states. The word "low" has no number, and counts as 0.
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

/// The digest of a call without its confidence arguments, so that it is the same however sure the model
/// claims to be.
pub(crate) fn digest_without_confidence(tool: &str, args: &Value) -> Hash {
    let mut args = args.clone();
    if let Some(args) = args.as_object_mut() {
        args.retain(|name, _| !is_confidence_argument(name));
    }
    Call::new(Caller::default(), tool, args).digest()
}

impl Protections {
    /// Checks the confidence stated in a response that says `text` and asks for `calls`, each a tool and its
    /// arguments.
    pub fn check_confidence(&self, text: &str, calls: &[(&str, Value)]) -> Option<Finding> {
        let minimum = self.min_confidence?;
        match calls
            .iter()
            .filter_map(|(_, args)| confidence_in_arguments(args))
            .chain(confidence_in_text(text))
            .min()
        {
            Some(percent) if percent < minimum => {
                let calls = calls.iter().take(MAX_CALLS_PER_RESPONSE);
                let calls = calls.map(|(tool, args)| digest_without_confidence(tool, args)).collect();
                Some(Finding::Unsure { percent, calls })
            }
            // A side request, such as for a summary, must not end the doubt about a write that is yet to
            // come.
            None if calls.is_empty() => None,
            _ => Some(Finding::Sure),
        }
    }
}

/// The writes that need an approval because the model stated too low a confidence.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct LowConfidenceWrites {
    /// Whether the model's latest answer was unsure. If so every write is in doubt, because the agent may
    /// rename or reshape the call that its model asked for.
    unsure: bool,
    /// The digests of calls that stay in doubt until a person lets them through, so that asking again with
    /// more confidence gains nothing.
    calls: VecDeque<Hash>,
}

impl LowConfidenceWrites {
    pub(crate) fn is_unsure(&self) -> bool {
        self.unsure
    }

    pub(crate) fn contains(&self, digest: Hash) -> bool {
        self.unsure || self.calls.contains(&digest)
    }

    pub(crate) fn apply(&mut self, row: &GuardRow) {
        if row.step == GuardRowKind::Protection && row.protection.as_deref() == Some(MIN_CONFIDENCE) {
            self.unsure = row.doubted.is_some();
        }
        let Some(doubted) = &row.doubted else { return };
        self.calls.retain(|known| !doubted.contains(known));
        if row.step == GuardRowKind::Protection || row.is_blocked() {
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
