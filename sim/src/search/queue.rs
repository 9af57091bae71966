//! What to try next: the best odds first, where each try makes its like less promising.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashMap};

/// How much one earlier try counts against another that has each of its three likenesses.
const WEAR: [f64; 3] = [0.5, 1.0, 1.5];

pub(super) struct Entry<T> {
    pub(super) item: T,
    pub(super) odds: f64,
    /// From the loosest to the closest.
    pub(super) likenesses: [u64; 3],
}

struct Ranked<T> {
    /// When it was last looked at. It can only have fallen since.
    worth: f64,
    entry: Entry<T>,
}

impl<T> Ord for Ranked<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.worth.total_cmp(&other.worth)
    }
}

impl<T> PartialOrd for Ranked<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Ranked<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Ranked<T> {}

pub(super) struct Queue<T> {
    heap: BinaryHeap<Ranked<T>>,
    tried: HashMap<u64, f64>,
}

impl<T> Queue<T> {
    pub(super) fn new() -> Self {
        Self { heap: BinaryHeap::new(), tried: HashMap::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.heap.len()
    }

    pub(super) fn push(&mut self, entry: Entry<T>) {
        self.heap.push(Ranked { worth: self.worth(&entry), entry });
    }

    /// What `take` makes of the best item that it makes anything of. Those before it are dropped.
    pub(super) fn pop<U>(&mut self, mut take: impl FnMut(T) -> Option<U>) -> Option<U> {
        loop {
            let Ranked { worth, entry } = self.heap.pop()?;
            if self.worth(&entry) < worth {
                self.push(entry);
            } else if let Some(taken) = take(entry.item) {
                entry
                    .likenesses
                    .into_iter()
                    .zip(WEAR)
                    .for_each(|(likeness, wear)| *self.tried.entry(likeness).or_default() += wear);
                return Some(taken);
            }
        }
    }

    fn worth(&self, entry: &Entry<T>) -> f64 {
        entry.odds
            / (1.0 + entry.likenesses.iter().filter_map(|likeness| self.tried.get(likeness)).sum::<f64>())
    }
}
