//! Tells the user what keeps the run store small, and when it has grown large.

use dryworld_report::terminal::{number, warn};
use dryworld_runner::store::Store;

/// Past this many runs of a built-in agent, those that pass keep only their heads.
pub(super) const MAX_RUNS_KEPT_WHOLE: u64 = 10_000;
const MEGABYTE: u64 = 1_000_000;
const LARGE_STORE: u64 = 500 * MEGABYTE;

/// Says that this command will not store its passing runs whole. `source` is what they are rebuilt from.
pub(super) fn note_heads_only(source: &str) {
    let limit = number(MAX_RUNS_KEPT_WHOLE);
    let note = format!(
        "past {limit} runs, a passing run keeps only its head and is rebuilt from its {source} when asked for. --keep-all stores every row."
    );
    warn("note", &note);
}

/// Says how to make `store` smaller, if it is large.
pub(super) fn note_if_large(store: &Store) {
    if let Ok(size) = store.size()
        && size > LARGE_STORE
    {
        let note = format!(
            "the store in {} takes {}. `dryworld prune --runs` clears old runs that passed, and keeps every failure.",
            store.folder().display(),
            megabytes(size)
        );
        warn("note", &note);
    }
}

/// `bytes` as people read it, such as "1,460 MB".
pub(super) fn megabytes(bytes: u64) -> String {
    format!("{} MB", number(bytes.div_ceil(MEGABYTE)))
}
