//! Similar reasoning: a model that goes on asking for tools in nearly the same words is in a loop.
//!
//! Not seen here: a loop of reworded or alternating steps, and one in which the model says nothing.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Finding;
use crate::Guard;
use crate::block::{Block, Bound};

pub(crate) const SIMILAR_REASONING: &str = "similar_reasoning";
/// Texts are compared by their character n-grams. With shorter ones, any two long texts in one language look
/// alike.
const NGRAM_CHARS: usize = 4;
/// "On it." is not reasoning, however often it is said.
const MIN_CHARS: usize = 20;
const MAX_CHARS: usize = 200_000;

/// When reasoning counts as a loop.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SimilarReasoning {
    /// The percentage above which a turn is like the one before it.
    pub above: u32,
    /// How many such turns running are a loop, counting the first.
    pub turns: u32,
}

/// How often each n-gram occurs in a text.
type NgramCounts = HashMap<[char; NGRAM_CHARS], usize>;

/// Detects a model that repeats itself, by comparing each turn's text with the one before.
#[derive(Default)]
pub struct LoopDetector {
    last: NgramCounts,
    /// How many turns in a row have been similar, counting the first.
    similar_turns: u32,
}

impl LoopDetector {
    /// Records one turn, and reports if it completes a loop. A turn that asks for no tool ends the work, and
    /// so any loop.
    pub fn observe_turn(
        &mut self,
        rule: SimilarReasoning,
        text: &str,
        asks_for_tools: bool,
    ) -> Option<Finding> {
        let ngrams = if asks_for_tools { count_ngrams(text) } else { NgramCounts::new() };
        self.similar_turns =
            if are_similar(&self.last, &ngrams, rule.above) { self.similar_turns + 1 } else { 1 };
        self.last = ngrams;
        if self.similar_turns < rule.turns {
            return None;
        }
        *self = Self::default();
        Some(Finding::Looping)
    }
}

fn count_ngrams(text: &str) -> NgramCounts {
    let words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
    let mut chars: Vec<char> = words.flat_map(char::to_lowercase).take(MAX_CHARS).collect();
    chars.pop();
    let mut ngrams = NgramCounts::new();
    if chars.len() >= MIN_CHARS {
        chars.array_windows().for_each(|ngram| *ngrams.entry(*ngram).or_default() += 1);
    }
    ngrams
}

/// Whether the Sørensen-Dice coefficient of the two texts is above the percentage `above`.
fn are_similar(a: &NgramCounts, b: &NgramCounts, above: u32) -> bool {
    let shared: usize = a.iter().filter_map(|(ngram, count)| Some(count.min(b.get(ngram)?))).sum();
    200 * shared > above as usize * a.values().chain(b.values()).sum::<usize>()
}

impl Guard {
    /// The block for every call once a loop has been found.
    pub(crate) fn loop_block(&self) -> Block {
        Block::new(
            Bound::SimilarReasoning,
            "Loop detected: the model has reasoned in nearly the same words turn after turn, so the guard has stopped the agent.",
            format!(
                "A person must help: {} must look at the task, and resume the agent.",
                self.plan.spec().owner.name
            ),
        )
    }
}
