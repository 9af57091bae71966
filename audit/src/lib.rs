//! The audit trail: JSON Lines in which every row holds the hash of the row before it.
//!
//! A row's `hash` is the SHA-256 of its RFC 8785 form without `hash`. This crate knows nothing of
//! simulation, sockets or the wall clock: the caller says what time it is.

mod canonical;
mod chain;
mod hash;
mod redact;
mod sign;
mod unique_keys;
mod verify;

pub use canonical::canonical;
pub use chain::{Chain, Detail, END_ACTION, Row, START_ACTION};
pub use hash::Hash;
pub use redact::{
    FoundSecret, REDACTED, has_credential, is_credential_name, json_without_known_keys, merge_overlapping,
    occurrences, possible_card_numbers, redact_strings, redacted, redacted_json, redacted_with,
    replace_ranges, secret_values_in_command, secrets_in_command, secrets_in_text, without_known_keys,
};
pub use sign::{KeyError, PublicKey, SecretKey, check_scheme};
pub use unique_keys::has_unique_keys;
pub use verify::{MAX_ROW_BYTES, TrailDefect, VerifiedTrail, VerifyError, verify};

/// The version of the trail format, which the first row records as `format`. A trail without that field is
/// version 1.
pub const FORMAT_VERSION: u64 = 1;

/// The label of rows about real systems, as opposed to simulated ones. Such a trail may be read while it is
/// still being written.
pub const LIVE_LABEL: &str = "live";
