//! Keeps the timelines of a page within a size limit.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::json::redacted_document;

/// A map of serialized timelines that accepts no more once their total size has reached a limit.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct TimelineSet {
    timelines: BTreeMap<String, Box<RawValue>>,
    #[serde(skip)]
    bytes_left: usize,
}

impl TimelineSet {
    /// An empty set. The last timeline that it accepts may take it past `max_bytes`.
    pub fn new(max_bytes: usize) -> Self {
        Self { timelines: BTreeMap::new(), bytes_left: max_bytes }
    }

    /// Whether it has a timeline under `key`.
    pub fn contains(&self, key: &str) -> bool {
        self.timelines.contains_key(key)
    }

    /// Whether the limit has been reached.
    pub fn is_full(&self) -> bool {
        self.bytes_left == 0
    }

    /// Adds the timeline that `make` returns. If the set is full or already has `key`, `make` is not called.
    pub fn insert_with<T: Serialize>(&mut self, key: &str, make: impl FnOnce() -> T) {
        if !self.is_full() && !self.contains(key) {
            let timeline = to_raw_value(&redacted_document(&make())).expect("a value is JSON");
            self.bytes_left = self.bytes_left.saturating_sub(timeline.get().len());
            self.timelines.insert(key.to_owned(), timeline);
        }
    }
}
