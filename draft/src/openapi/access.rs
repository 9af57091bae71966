//! Guesses whether an operation reads or writes.
//!
//! A write that is taken for a read could be repeated unseen, so any doubt makes it a write.

use super::address::Route;
use super::operations::Operation;
use crate::identifier::has_word;
use crate::verbs::{READ_VERBS, WRITE_VERBS, has_read_word, is_named_as_write, starts_with};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AccessGuess {
    /// A GET, HEAD or OPTIONS that reads, as its method promises.
    Read,
    /// A POST that only searches.
    Search,
    Write,
}

impl AccessGuess {
    pub(super) fn of(operation: &Operation<'_>, route: &Route, has_idempotency_key: bool) -> Self {
        let names = [operation.text("operationId"), operation.text("summary"), &route.last_segment];
        let any_has = |wanted: &[&str]| names.iter().any(|name| has_word(name, wanted));
        let [id, summary, last_segment] = names;
        match operation.method.as_str() {
            "GET" => {
                let sounds_like_write = names.iter().any(|name| starts_with(name, WRITE_VERBS));
                let sounds_like_read = has_read_word(id) || has_read_word(summary);
                if is_named_as_write(id) || (sounds_like_write && !sounds_like_read) {
                    Self::Write
                } else {
                    Self::Read
                }
            }
            "HEAD" | "OPTIONS" => Self::Read,
            "POST" => {
                let is_named_as_read = has_word(last_segment, READ_VERBS)
                    && (last_segment == "search"
                        || starts_with(id, READ_VERBS)
                        || starts_with(summary, READ_VERBS));
                // "List an item" may put it up for sale, so a search must also say that it answers with data.
                let responses = &operation.definition["responses"];
                let only_answers = responses.get("200").is_some()
                    && ["201", "202", "204"].iter().all(|status| responses.get(status).is_none());
                let is_action_on_record = last_segment == "list" && !route.parameters.is_empty();
                let may_write = any_has(WRITE_VERBS)
                    || any_has(&["and", "or"])
                    || is_action_on_record
                    || has_idempotency_key;
                if is_named_as_read && only_answers && !may_write { Self::Search } else { Self::Write }
            }
            _ => Self::Write,
        }
    }
}
