//! A trigram index, with which a search for some words looks at only a few of a table's records.

use std::collections::{BTreeSet, HashMap};

/// Three bytes in a row, with ASCII letters in lower case.
type Trigram = [u8; 3];

static NO_SLOTS: BTreeSet<usize> = BTreeSet::new();

/// For each trigram, the slots whose records have ever had it in a text. Nothing is removed, so it also serves a stale
/// read, and the caller must still test each record that it gives.
#[derive(Clone, Default)]
pub(crate) struct TextIndex {
    slots: HashMap<Trigram, BTreeSet<usize>>,
}

impl TextIndex {
    pub(crate) fn insert(&mut self, slot: usize, text: &str) {
        for trigram in trigrams(text) {
            self.slots.entry(trigram).or_default().insert(slot);
        }
    }

    /// A set with every slot whose texts contain all the words of `query`, in any letter case. `None` if no word can be
    /// looked up: each is shorter than a trigram, or is not ASCII.
    pub(crate) fn candidates(&self, query: &str) -> Option<&BTreeSet<usize>> {
        let wanted = query.split_whitespace().filter(|word| word.is_ascii()).flat_map(trigrams);
        wanted.map(|trigram| self.slots.get(&trigram).unwrap_or(&NO_SLOTS)).min_by_key(|slots| slots.len())
    }
}

fn trigrams(text: &str) -> impl Iterator<Item = Trigram> {
    text.as_bytes()
        .windows(3)
        .map(|bytes| [bytes[0], bytes[1], bytes[2]].map(|byte| byte.to_ascii_lowercase()))
}
