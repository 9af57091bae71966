//! A copy-on-write table of records. Every run shares the scenario's records, and keeps only its own changes.

use std::collections::BTreeMap;
use std::iter::successors;
use std::sync::Arc;

use dryworld_input::FieldError;

use crate::text_index::TextIndex;

/// An index costs about as much to build as this many searches without one. Most runs make fewer.
const SEARCHES_BEFORE_INDEX: u32 = 32;

/// A record that is looked up by a key, such as an id, a path or a URL.
pub(crate) trait Keyed: Clone {
    fn key(&self) -> &str;
}

/// A record that a tool can find by the words in it.
pub(crate) trait Searchable: Keyed {
    /// Every text that a search may look in.
    fn searched_texts(&self) -> impl Iterator<Item = &String>;
}

/// A table's index of words, with what is needed to keep it up to date.
#[derive(Clone)]
struct SearchIndex {
    texts: TextIndex,
    /// The slots that have been written since they were last indexed.
    outdated: Vec<usize>,
}

/// The records that the scenario starts with, shared by all its runs.
struct InitialRecords<T> {
    records: Vec<Arc<T>>,
    /// The slot of each key.
    slots: BTreeMap<String, usize>,
}

/// A slot that the run has written to. `None` means that there is no record in it.
#[derive(Clone)]
struct ChangedSlot<T> {
    now: Option<Arc<T>>,
    /// The record before the latest change, which a stale read shows.
    before: Option<Arc<T>>,
}

/// A table of records, in the order in which they were created. Cloning it copies only the changes.
///
/// A record's position is called its slot. Slots are never reused for other keys, so a cursor stays valid
/// after a deletion.
#[derive(Clone)]
pub(crate) struct Table<T> {
    initial: Arc<InitialRecords<T>>,
    changed: BTreeMap<usize, ChangedSlot<T>>,
    /// The slot of each key that the run has added.
    added: BTreeMap<String, usize>,
    /// How many searches the run has made without an index.
    searches: u32,
    index: Option<Box<SearchIndex>>,
}

impl<T: Keyed> Table<T> {
    /// Builds the table from a scenario's records. `path` is where the scenario lists them, for the error
    /// about a duplicate key.
    pub(crate) fn new(path: &str, records: impl IntoIterator<Item = T>) -> Result<Self, FieldError> {
        let records: Vec<Arc<T>> = records.into_iter().map(Arc::new).collect();
        let mut slots = BTreeMap::new();
        for (slot, record) in records.iter().enumerate() {
            if slots.insert(record.key().to_owned(), slot).is_some() {
                let message = format!("`{}` is used twice. Give each its own.", record.key());
                return Err(FieldError::new(format!("{path}.{slot}"), message));
            }
        }
        Ok(Self {
            initial: Arc::new(InitialRecords { records, slots }),
            changed: BTreeMap::new(),
            added: BTreeMap::new(),
            searches: 0,
            index: None,
        })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&T> {
        self.view(key, false)
    }

    /// The record with this key. If `stale` is true, it is the record as it was before its latest change.
    pub(crate) fn view(&self, key: &str, stale: bool) -> Option<&T> {
        self.at(self.slot(key)?, stale).map(Arc::as_ref)
    }

    /// The records from slot `start` on, with their slots.
    pub(crate) fn scan(&self, start: usize, stale: bool) -> impl Iterator<Item = (usize, &T)> {
        (start..self.slot_count()).filter_map(move |slot| Some((slot, self.at(slot, stale)?.as_ref())))
    }

    /// Like [`Self::scan`], but it may skip the records that lack some word of `query`. It does so only right after
    /// [`Self::prepare_search`].
    pub(crate) fn scan_for(
        &self,
        query: &str,
        start: usize,
        stale: bool,
    ) -> impl Iterator<Item = (usize, &T)> {
        let index = self.index.as_ref().filter(|index| index.outdated.is_empty());
        let candidates = index.and_then(|index| index.texts.candidates(query));
        let next_slot = move |from: usize| match candidates {
            Some(slots) => slots.range(from..).next().copied(),
            None => (from < self.slot_count()).then_some(from),
        };
        successors(next_slot(start), move |slot| next_slot(slot + 1))
            .filter_map(move |slot| Some((slot, self.at(slot, stale)?.as_ref())))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.scan(0, false).map(|(_, record)| record)
    }

    /// How many slots were ever used.
    pub(crate) fn slot_count(&self) -> usize {
        self.initial.records.len() + self.added.len()
    }

    /// An id like `pay_07`, numbered from `first`, that no record has ever had.
    pub(crate) fn unused_id(&self, prefix: &str, first: usize) -> String {
        (first..).map(|number| id(prefix, number)).find(|id| self.slot(id).is_none()).unwrap_or_default()
    }

    /// Inserts `record`, or replaces the record that has its key.
    pub(crate) fn put(&mut self, record: T) {
        let slot = self.slot(record.key()).unwrap_or_else(|| {
            let slot = self.slot_count();
            self.added.insert(record.key().to_owned(), slot);
            slot
        });
        self.replace(slot, Some(Arc::new(record)));
    }

    pub(crate) fn remove(&mut self, key: &str) {
        if let Some(slot) = self.slot(key) {
            self.replace(slot, None);
        }
    }

    /// Edits a record as though it had always been so: the edit does not count as a change for stale reads.
    /// The edit is kept only if `edit` returns true. Returns whether it was kept.
    pub(crate) fn edit_retroactively(&mut self, key: &str, edit: impl FnOnce(&mut T) -> bool) -> bool {
        let (Some(slot), Some(mut record)) = (self.slot(key), self.get(key).cloned()) else { return false };
        let edited = edit(&mut record);
        if edited {
            let now = Some(Arc::new(record));
            let before = match self.changed.remove(&slot) {
                Some(changed) => changed.before,
                None => now.clone(),
            };
            self.write(slot, ChangedSlot { now, before });
        }
        edited
    }

    fn replace(&mut self, slot: usize, now: Option<Arc<T>>) {
        let before = self.at(slot, false).cloned();
        self.write(slot, ChangedSlot { now, before });
    }

    fn write(&mut self, slot: usize, change: ChangedSlot<T>) {
        self.changed.insert(slot, change);
        if let Some(index) = &mut self.index {
            index.outdated.push(slot);
        }
    }

    fn slot(&self, key: &str) -> Option<usize> {
        self.initial.slots.get(key).or_else(|| self.added.get(key)).copied()
    }

    fn at(&self, slot: usize, stale: bool) -> Option<&Arc<T>> {
        match self.changed.get(&slot) {
            Some(changed) if stale => changed.before.as_ref(),
            Some(changed) => changed.now.as_ref(),
            None => self.initial.records.get(slot),
        }
    }
}

impl<T: Searchable> Table<T> {
    /// Notes that a search is about to be made. Once there have been many, it builds an index and keeps it up to date.
    pub(crate) fn prepare_search(&mut self) {
        if self.searches < SEARCHES_BEFORE_INDEX {
            self.searches += 1;
            return;
        }
        let mut index = self.index.take().unwrap_or_else(|| {
            Box::new(SearchIndex { texts: TextIndex::default(), outdated: (0..self.slot_count()).collect() })
        });
        for slot in index.outdated.drain(..) {
            let now = self.at(slot, false);
            let before = self.changed.get(&slot).and_then(|changed| changed.before.as_ref());
            for text in now.into_iter().chain(before).flat_map(|record| record.searched_texts()) {
                index.texts.insert(slot, text);
            }
        }
        self.index = Some(index);
    }
}

/// An id such as `pay_07`.
pub(crate) fn id(prefix: &str, number: usize) -> String {
    format!("{prefix}_{number:02}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Clone)]
    struct Note {
        id: String,
        text: String,
    }

    impl Keyed for Note {
        fn key(&self) -> &str {
            &self.id
        }
    }

    impl Searchable for Note {
        fn searched_texts(&self) -> impl Iterator<Item = &String> {
            [&self.text].into_iter()
        }
    }

    fn note(number: usize, text: &str) -> Note {
        Note { id: number.to_string(), text: text.to_owned() }
    }

    /// A thousand notes, from `INV-0` on, that have been searched often.
    fn indexed_notes() -> Table<Note> {
        let mut table = Table::new("notes", (0..1_000).map(|n| note(n, &format!("INV-{n}")))).unwrap();
        for _ in 0..=SEARCHES_BEFORE_INDEX {
            table.prepare_search();
        }
        table
    }

    fn looked_at(table: &Table<Note>, query: &str, stale: bool) -> Vec<usize> {
        table.scan_for(query, 0, stale).map(|(slot, _)| slot).collect()
    }

    #[test]
    fn after_many_searches_one_looks_at_few_records() {
        let table = indexed_notes();
        assert_eq!(looked_at(&table, "inv-734", false), [734]);
        assert_eq!(table.scan_for("inv-734", 735, false).count(), 0);
        assert_eq!(looked_at(&table, "73", false).len(), 1_000);
        assert_eq!(looked_at(&table, "\u{130}nv-734", false).len(), 1_000);
    }

    #[test]
    fn a_search_misses_no_change_and_no_stale_text() {
        let mut table = indexed_notes();
        table.put(note(5, "draft"));
        table.put(note(5, "final"));
        table.put(note(1_000, "Final"));
        table.edit_retroactively("7", |note| {
            note.text += " final";
            true
        });
        assert_eq!(looked_at(&table, "final", false).len(), 1_001);
        table.prepare_search();
        assert_eq!(looked_at(&table, "final", false), [5, 7, 1_000]);
        assert_eq!(looked_at(&table, "draft", true), [5]);
    }
}
