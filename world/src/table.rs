//! A copy-on-write table of records. Every run shares the scenario's records, and keeps only its own changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_input::FieldError;

/// A record that is looked up by a key, such as an id, a path or a URL.
pub(crate) trait Keyed: Clone {
    fn key(&self) -> &str;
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
            self.changed.insert(slot, ChangedSlot { now, before });
        }
        edited
    }

    fn replace(&mut self, slot: usize, now: Option<Arc<T>>) {
        let before = self.at(slot, false).cloned();
        self.changed.insert(slot, ChangedSlot { now, before });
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

/// An id such as `pay_07`.
pub(crate) fn id(prefix: &str, number: usize) -> String {
    format!("{prefix}_{number:02}")
}
