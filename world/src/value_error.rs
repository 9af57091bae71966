//! Why a value in a scenario, or in a tool's arguments, cannot be used.

use dryworld_input::unknown_name;

use crate::crm::MAX_FIELD_NAME_CHARS;
use crate::files::MAX_PATH_BYTES;

/// A value that is malformed, or that names a record which the world does not have.
///
/// The caller adds where the value came from: a line of a scenario, or a tool's argument.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    /// The text is not a single email address without a display name.
    #[error("`{0}` is not an email address. Write one bare address, like finance@acme.example.")]
    EmailAddress(String),
    /// A file's path is too long, or has a control character.
    #[error(
        "a path has at most {MAX_PATH_BYTES} bytes and no control characters. Write it like /reports/q4.txt."
    )]
    Path,
    /// The text is not an http or https URL.
    #[error("`{0}` is not a web address. Write it like https://shop.example/prices.")]
    Url(String),
    /// The text cannot name a field of a CRM record.
    #[error("`{0}` is not a field name. Use up to {MAX_FIELD_NAME_CHARS} letters, digits and `_`.")]
    FieldName(String),
    /// No record has this name. The message suggests the nearest one that exists.
    #[error("{}", unknown_name(kind, name, known))]
    UnknownRecord {
        /// The kind of record, such as "payee".
        kind: &'static str,
        /// The id, path or URL that was given.
        name: String,
        /// The names of all records of that kind.
        known: Vec<String>,
    },
}

impl ValueError {
    pub(crate) fn unknown_record<'a>(
        kind: &'static str,
        name: &str,
        known: impl Iterator<Item = &'a str>,
    ) -> Self {
        Self::UnknownRecord { kind, name: name.to_owned(), known: known.map(str::to_owned).collect() }
    }
}

/// Lets the error be the message of a `FieldError`.
impl From<ValueError> for String {
    fn from(error: ValueError) -> Self {
        error.to_string()
    }
}
