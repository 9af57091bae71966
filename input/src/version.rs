//! Refuses files that a later release wrote.
//!
//! The version is checked before anything else in a file, because a later version may have any other
//! structure.

use std::fmt::Display;

use serde_json::{Deserializer, Value};

use crate::InputError;

pub(crate) const UPGRADE_HINT: &str = "Upgrade dryworld.";

/// The error for data whose format is newer than this release can read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{what} is version {stated}, and this dryworld reads up to {newest}. {UPGRADE_HINT}")]
pub struct NewerVersion {
    what: String,
    stated: u64,
    newest: u64,
}

impl From<NewerVersion> for String {
    fn from(error: NewerVersion) -> Self {
        error.to_string()
    }
}

/// Fails if the `stated` version of `what`, such as "this file", is above `newest`.
pub fn check_supported_version(what: &str, stated: u64, newest: u64) -> Result<(), NewerVersion> {
    if stated > newest {
        return Err(NewerVersion { what: what.to_owned(), stated, newest });
    }
    Ok(())
}

/// Checks the version of a JSON file, or of the first line of JSON Lines. The version is the highest number
/// at any of the JSON `pointers`. Anything else that is wrong with `text` is left to the code that reads it.
pub fn check_json_version(
    file: impl Display,
    text: &str,
    pointers: &[&str],
    newest: u64,
) -> Result<(), InputError> {
    let first = Deserializer::from_str(text).into_iter::<Value>().next().and_then(Result::ok);
    let stated = pointers.iter().filter_map(|pointer| first.as_ref()?.pointer(pointer)?.as_u64()).max();
    check_supported_version("this file", stated.unwrap_or(1), newest)
        .map_err(|error| InputError::for_file(file, error))
}
