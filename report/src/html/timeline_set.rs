//! Keeps the timelines of a page, and their conversations, within size limits.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::conversation::Conversation;
use crate::json::redacted_document;

/// How much of the page the conversations may take. They have a limit of their own, so that they crowd out no run's rows.
const MAX_CONVERSATION_BYTES: usize = 4 << 20;

/// What a [`TimelineSet`] holds.
pub(super) trait PageTimeline: Serialize {
    /// What was said in its run, if that is known. Without `has_room`, it is only what the page cannot do without.
    fn conversation(&self, has_room: bool) -> Option<Conversation>;
}

/// A map of serialized timelines that accepts no more once their total size has reached a limit.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct TimelineSet {
    timelines: BTreeMap<String, Box<RawValue>>,
    #[serde(skip)]
    bytes_left: usize,
    /// `None` if the page has no conversations.
    #[serde(skip)]
    conversation_bytes_left: Option<usize>,
}

impl TimelineSet {
    /// An empty set. The last timeline that it accepts may take it past `max_bytes`.
    pub fn new(max_bytes: usize) -> Self {
        Self { timelines: BTreeMap::new(), bytes_left: max_bytes, conversation_bytes_left: None }
    }

    /// If `wanted`, each timeline gets its run's conversation as a further field.
    pub(super) fn with_conversations(self, wanted: bool) -> Self {
        Self { conversation_bytes_left: wanted.then_some(MAX_CONVERSATION_BYTES), ..self }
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
    pub(super) fn insert_with<T: PageTimeline>(&mut self, key: &str, make: impl FnOnce() -> T) {
        if self.is_full() || self.contains(key) {
            return;
        }
        let timeline = make();
        let mut document = redacted_document(&timeline);
        // What the conversations' limit pays for. The rest counts against that of the timelines.
        let mut conversation_bytes = 0;
        if let Some(bytes_left) = &mut self.conversation_bytes_left
            && let Some(conversation) = timeline.conversation(*bytes_left > 0)
        {
            document["conversation"] = redacted_document(&conversation);
            if *bytes_left > 0 {
                conversation_bytes = document["conversation"].to_string().len();
                *bytes_left = bytes_left.saturating_sub(conversation_bytes);
            }
        }
        let document = to_raw_value(&document).expect("a value is JSON");
        self.bytes_left = self.bytes_left.saturating_sub(document.get().len() - conversation_bytes);
        self.timelines.insert(key.to_owned(), document);
    }
}
