//! What to try next: the best odds first, where each try makes its like less promising.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashMap};

/// How much one earlier try counts against another that has each of its three likenesses.
const PENALTIES: [f64; 3] = [0.5, 1.0, 1.5];

pub(super) struct QueueEntry<T> {
    pub(super) item: T,
    pub(super) prior: f64,
    /// From the loosest to the closest.
    pub(super) similarity_keys: [u64; 3],
}

struct ScoredEntry<T> {
    /// When it was last looked at. It can only have fallen since.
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

pub(super) struct CandidateQueue<T> {
    heap: BinaryHeap<ScoredEntry<T>>,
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

    /// What `take` makes of the best item that it makes anything of. Those before it are dropped.
    pub(super) fn pop<U>(&mut self, mut take: impl FnMut(T) -> Option<U>) -> Option<U> {
        loop {
            let ScoredEntry { score: worth, entry } = self.heap.pop()?;
            if self.score(&entry) < worth {
                self.push(entry);
            } else if let Some(taken) = take(entry.item) {
                entry
                    .similarity_keys
                    .into_iter()
                    .zip(PENALTIES)
                    .for_each(|(likeness, wear)| *self.penalties.entry(likeness).or_default() += wear);
                return Some(taken);
            }
        }
    }

    fn score(&self, entry: &QueueEntry<T>) -> f64 {
        entry.prior
            / (1.0
                + entry
                    .similarity_keys
                    .iter()
                    .filter_map(|likeness| self.penalties.get(likeness))
                    .sum::<f64>())
    }
}
