//! The priority queue of things to try. The highest prior goes first, and trying an item lowers similar ones.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashMap};

use crate::fault::{fingerprint, mix};

/// For each level of similarity, from the loosest, how much trying an item counts against those that share its key.
const PENALTIES: [f64; 3] = [0.5, 1.0, 1.5];

/// Hashes that say which items are similar, at three levels: for example the same kind of fault, the same variant,
/// and the same variant at the same tool.
#[derive(Clone, Copy)]
pub(super) struct SimilarityKeys([u64; 3]);

impl SimilarityKeys {
    pub(super) fn new(loose: &str, closer: &str, closest: &str) -> Self {
        Self([mix(fingerprint(loose), 0), mix(fingerprint(closer), 1), mix(fingerprint(closest), 2)])
    }
}

/// An item to queue, with what decides its rank.
pub(super) struct QueueEntry<T> {
    pub(super) item: T,
    pub(super) prior: f64,
    pub(super) keys: SimilarityKeys,
}

/// An entry in the heap, ordered by its score.
struct ScoredEntry<T> {
    /// The score when it was last computed. The true score can only have fallen since.
    score: f64,
    entry: QueueEntry<T>,
}

impl<T> Ord for ScoredEntry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score)
    }
}

impl<T> PartialOrd for ScoredEntry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for ScoredEntry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for ScoredEntry<T> {}

/// A priority queue that favours variety: an item's score is its prior, reduced for each similar item already taken.
pub(super) struct CandidateQueue<T> {
    heap: BinaryHeap<ScoredEntry<T>>,
    /// The total penalty so far for each similarity key.
    penalties: HashMap<u64, f64>,
}

impl<T> CandidateQueue<T> {
    pub(super) fn new() -> Self {
        Self { heap: BinaryHeap::new(), penalties: HashMap::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.heap.len()
    }

    pub(super) fn push(&mut self, entry: QueueEntry<T>) {
        self.heap.push(ScoredEntry { score: self.score(&entry), entry });
    }

    /// Offers items to `take`, the best first, and returns its first `Some`. The items that it declines are dropped.
    pub(super) fn pop<U>(&mut self, mut take: impl FnMut(T) -> Option<U>) -> Option<U> {
        loop {
            let ScoredEntry { score, entry } = self.heap.pop()?;
            if self.score(&entry) < score {
                // Its score was out of date, so it may no longer be the best.
                self.push(entry);
            } else if let Some(taken) = take(entry.item) {
                for (key, penalty) in entry.keys.0.into_iter().zip(PENALTIES) {
                    *self.penalties.entry(key).or_default() += penalty;
                }
                return Some(taken);
            }
        }
    }

    fn score(&self, entry: &QueueEntry<T>) -> f64 {
        let penalty: f64 = entry.keys.0.iter().filter_map(|key| self.penalties.get(key)).sum();
        entry.prior / (1.0 + penalty)
    }
}
