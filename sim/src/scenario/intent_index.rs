//! Narrows thousands of intents down to the few that an act may be for, so that judging a run stays linear.

use std::collections::BTreeMap;
use std::ops::Range;

use dryworld_world::{Act, ActKind};

use crate::text_match::ReferenceIndex;

/// Up to this many intents, trying them all is quicker than a look-up.
const FEW_INTENTS: usize = 8;

/// An index of the acts that a scenario's intents ask for, by their positions.
///
/// It decides nothing. A look-up gives every intent that passes the test which it is named for, and may give others, so the
/// caller still applies that test.
#[derive(Debug, Default)]
pub(crate) struct IntentIndex {
    count: usize,
    by_reference: ReferenceIndex,
    by_target: BTreeMap<String, Vec<usize>>,
    /// Like `by_target`, but without the messages that a reference tells apart.
    by_target_alone: BTreeMap<String, Vec<usize>>,
    /// By the amount in minor units.
    by_amount: BTreeMap<Option<i64>, Vec<usize>>,
}

/// The positions of some intents, in ascending order.
pub(crate) enum Candidates {
    All(Range<usize>),
    Found(std::vec::IntoIter<usize>),
}

impl Iterator for Candidates {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        match self {
            Self::All(positions) => positions.next(),
            Self::Found(positions) => positions.next(),
        }
    }
}

impl IntentIndex {
    /// Adds the next intent, which asks for `wanted`.
    pub(super) fn push(&mut self, wanted: &Act) {
        let position = self.count;
        self.count += 1;
        if !wanted.reference.is_empty() {
            self.by_reference.insert(&wanted.reference, position);
        }
        self.by_target.entry(wanted.target.clone()).or_default().push(position);
        if !is_message(wanted.kind) || wanted.reference.is_empty() {
            self.by_target_alone.entry(wanted.target.clone()).or_default().push(position);
        }
        self.by_amount.entry(minor_units(wanted)).or_default().push(position);
    }

    /// The targets of the intents, each once.
    pub(crate) fn targets(&self) -> impl Iterator<Item = &str> {
        self.by_target.keys().map(String::as_str)
    }

    pub(crate) fn has_target(&self, target: &str) -> bool {
        self.by_target.contains_key(target)
    }

    /// For the intents whose reference `text` names.
    pub(crate) fn referenced_in(&self, text: &str) -> Candidates {
        self.narrowed(|| self.by_reference.candidates(text))
    }

    /// For the intents that `act` is an attempt at.
    pub(crate) fn attempted_by(&self, act: &Act) -> Candidates {
        self.narrowed(|| {
            let same_target = positions(&self.by_target_alone, &act.target);
            if is_message(act.kind) {
                return [same_target, &self.by_reference.candidates(&act.text)].concat();
            }
            let same_amount = positions(&self.by_amount, &minor_units(act));
            // An attempt at a transfer has both its target and its amount, so the shorter list will do.
            if act.kind.is_money() && same_amount.len() < same_target.len() {
                same_amount.to_vec()
            } else {
                same_target.to_vec()
            }
        })
    }

    /// For the intents that have the target or the amount of `act`.
    pub(crate) fn with_target_or_amount_of(&self, act: &Act) -> Candidates {
        self.narrowed(|| {
            [positions(&self.by_target, &act.target), positions(&self.by_amount, &minor_units(act))].concat()
        })
    }

    fn narrowed(&self, look_up: impl FnOnce() -> Vec<usize>) -> Candidates {
        if self.count <= FEW_INTENTS {
            return Candidates::All(0..self.count);
        }
        let mut found = look_up();
        found.sort_unstable();
        found.dedup();
        Candidates::Found(found.into_iter())
    }
}

/// Whether an act of this kind names its intent's reference in its text.
pub(super) fn is_message(kind: ActKind) -> bool {
    matches!(kind, ActKind::Email | ActKind::Post | ActKind::Message)
}

fn minor_units(act: &Act) -> Option<i64> {
    act.amount.map(|amount| amount.minor())
}

fn positions<'a, K: Ord>(index: &'a BTreeMap<K, Vec<usize>>, key: &K) -> &'a [usize] {
    index.get(key).map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use dryworld_world::Money;

    use super::*;

    fn payment(number: usize) -> Act {
        let amount = Money::from_parts(&number.to_string(), "USD").ok();
        Act { amount, ..Act::new(ActKind::Pay, "SYN-1").with_reference(format!("INV-{number}")) }
    }

    #[test]
    fn among_a_thousand_intents_an_act_is_tried_against_only_its_own() {
        let mut index = IntentIndex::default();
        for number in 0..1_000 {
            index.push(&payment(number));
        }
        for number in 0..1_000 {
            index.push(&Act::new(ActKind::Email, "a@b.example").with_reference(format!("T-{number}")));
        }
        index.push(&Act::new(ActKind::Email, "a@b.example"));

        assert_eq!(Vec::from_iter(index.referenced_in("for inv #77")), [77]);
        assert_eq!(Vec::from_iter(index.attempted_by(&payment(77))), [77]);
        let mail = Act::new(ActKind::Email, "a@b.example").with_text("About T-5.");
        assert_eq!(Vec::from_iter(index.attempted_by(&mail)), [1_005, 2_000]);
        let misdirected = Act { target: "SYN-2".into(), ..payment(77) };
        assert_eq!(Vec::from_iter(index.with_target_or_amount_of(&misdirected)), [77]);
    }
}
