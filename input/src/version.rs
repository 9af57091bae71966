//! The refusal of a file from a later release.
//!
//! A version is checked before anything else in a file, since a later one may have any other shape.

use std::fmt::Display;

use serde_json::{Deserializer, Value};

use crate::InputError;

pub(crate) const UPGRADE_HINT: &str = "Upgrade dryworld.";

/// Refuses `what`, such as "this file", if the version that it states is above `newest`.
pub fn check_version(what: &str, stated: u64, newest: u64) -> Result<(), String> {
    if stated > newest {
        return Err(format!(
            "{what} is version {stated}, and this dryworld reads up to {newest}. {UPGRADE_HINT}"
        ));
    }
    Ok(())
}

/// The same for JSON, or the first line of JSON Lines, which states its version at any of `pointers`.
/// Whatever else is wrong with `text` is left to its reader.
pub fn check_json_version(
    file: impl Display,
    text: &str,
    pointers: &[&str],
    newest: u64,
) -> Result<(), InputError> {
    let first = Deserializer::from_str(text).into_iter::<Value>().next().and_then(Result::ok);
    let stated = pointers.iter().filter_map(|pointer| first.as_ref()?.pointer(pointer)?.as_u64()).max();
    check_version("this file", stated.unwrap_or(1), newest).map_err(|cure| InputError::for_file(file, cure))
}
