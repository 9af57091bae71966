//! Reads the YAML and JSON files that users write. Each error has a line number, and says how to fix it.
//!
//! Scalars stay text until the target type asks for a number, so `00123` and `1.50` are never reformatted.
//! Keys and variant names match in any letter case, and a single value counts as a list of one.

mod decode;
mod error;
mod json;
mod node;
mod slips;
mod text;
mod version;

use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;

pub use error::{FieldError, InputError, unknown_name};
pub use json::Json;
pub use slips::SlipRules;
pub use text::{MAX_FILE_BYTES, read_text};
pub use version::{NewerVersion, check_json_version, check_supported_version};

/// A parsed file that remembers the line of every value.
#[derive(Clone)]
pub struct Document {
    file: String,
    root: node::Node,
}

/// What [`Document::rewritten`] puts in place of a scalar.
pub struct NewScalar {
    /// Its text.
    pub text: String,
    /// Whether free-form JSON reads it as a number, even if the scalar that it replaces was in quotes.
    pub is_number: bool,
}

impl Document {
    /// Reads and parses the file at `path`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::parse(&path.display().to_string(), &read_text(path, MAX_FILE_BYTES)?)
    }

    /// Parses `text`. `file` is its name in error messages.
    pub fn parse(file: &str, text: &str) -> Result<Self, InputError> {
        let root = node::parse(text).map_err(|error| error.in_file(file))?;
        Ok(Self { file: file.to_owned(), root })
    }

    /// Refuses a file whose `version` is above `newest`. Call it first, so that a newer file is not reported
    /// for its unknown keys.
    pub fn check_version(&self, newest: u32) -> Result<(), InputError> {
        self.check_version_at("version", "this file", newest.into())
    }

    /// Refuses a file in which the version of `what`, stated under `key`, is above `newest`.
    pub fn check_version_at(&self, key: &str, what: &str, newest: u64) -> Result<(), InputError> {
        let checked = match self.root.child(key).and_then(|node| node.text()?.trim().parse().ok()) {
            Some(0) => Err(format!("versions start at 1. Write `{key}: 1`.")),
            stated => check_supported_version(what, stated.unwrap_or(1), newest).map_err(String::from),
        };
        checked.map_err(|message| self.locate(FieldError::new(key, message)))
    }

    /// Deserializes the document.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        T::deserialize(&self.root).map_err(|error| error.or_at(self.root.line).in_file(&self.file))
    }

    /// Whether it has `key` at its top level.
    pub fn has(&self, key: &str) -> bool {
        self.root.child(key).is_some()
    }

    /// A copy with only the top-level keys that are in `keys` if `keep_listed`, and otherwise with only the
    /// others.
    pub fn filter_keys(&self, keys: &[&str], keep_listed: bool) -> Self {
        Self { file: self.file.clone(), root: self.root.filter_keys(keys, keep_listed) }
    }

    /// A copy in which each scalar value is replaced by what `rewrite` returns for it, if anything. An error
    /// is reported at that value's line.
    pub fn rewritten<E: Display>(
        &self,
        rewrite: &mut impl FnMut(&str) -> Result<Option<NewScalar>, E>,
    ) -> Result<Self, InputError> {
        let root = self.root.rewritten(rewrite).map_err(|error| error.in_file(&self.file))?;
        Ok(Self { file: self.file.clone(), root })
    }

    /// Adds the file and the line to an error that was found after the document was deserialized.
    pub fn locate(&self, error: FieldError) -> InputError {
        let mut node = &self.root;
        for segment in error.path.split('.') {
            node = node.child(segment).unwrap_or(node);
        }
        InputError { file: self.file.clone(), line: Some(node.line), message: error.message }
    }
}

/// For `#[serde(skip_serializing_if)]`. A file's digest is taken with defaults left out, so adding a key
/// changes no existing digest.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
