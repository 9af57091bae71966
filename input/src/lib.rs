//! Reads the YAML and JSON files that users type, and says where a mistake is and how to mend it.
//!
//! Scalars stay text until the target type asks for a number, so `00123` and `1.50` are never
//! reworded. Keys and variant names match in any letter case, and a lone value stands for a list of one.

mod decode;
mod error;
mod json;
mod node;
mod text;
mod version;

use std::fmt::Display;
use std::path::Path;

use serde::de::DeserializeOwned;

pub use error::{FieldError, InputError, unknown_name};
pub use json::Json;
pub use text::{MAX_FILE_BYTES, read_text};
#[allow(deprecated)] // SHIM
pub use version::check_version;
pub use version::{NewerVersion, check_json_version, check_supported_version};

/// A parsed file that remembers the line of every value.
#[derive(Clone)]
pub struct Document {
    file: String,
    root: node::Node,
}

impl Document {
    /// Reads and parses the file at `path`.
    pub fn open(path: &Path) -> Result<Self, InputError> {
        Self::parse(&path.display().to_string(), &read_text(path, MAX_FILE_BYTES)?)
    }

    /// Parses `text`, which errors call `file`.
    pub fn parse(file: &str, text: &str) -> Result<Self, InputError> {
        let root = node::parse(text).map_err(|error| error.in_file(file))?;
        Ok(Self { file: file.to_owned(), root })
    }

    /// Refuses a file whose `version` is above `newest`, before its unknown keys can confuse anyone.
    pub fn check_version(&self, newest: u32) -> Result<(), InputError> {
        self.check_version_at("version", "this file", newest.into())
    }

    /// The same for the version of `what`, which the file states under `key`.
    pub fn check_version_at(&self, key: &str, what: &str, newest: u64) -> Result<(), InputError> {
        let checked = match self.root.child(key).and_then(|node| node.text()?.trim().parse().ok()) {
            Some(0) => Err(format!("versions start at 1. Write `{key}: 1`.")),
            stated => check_supported_version(what, stated.unwrap_or(1), newest).map_err(String::from),
        };
        checked.map_err(|cure| self.locate(FieldError::new(key, cure)))
    }

    /// The document as a `T`.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        T::deserialize(&self.root).map_err(|error| error.or_at(self.root.line).in_file(&self.file))
    }

    /// Whether it has `key` at its top.
    pub fn has(&self, key: &str) -> bool {
        self.root.child(key).is_some()
    }

    /// The same document with only those of its top keys that are among `keys`, or with only those that are not.
    pub fn filter_keys(&self, keys: &[&str], among: bool) -> Self {
        Self { file: self.file.clone(), root: self.root.filter_keys(keys, among) }
    }

    /// The same document with each text that `rewrite` changes replaced. An error is a mistake in that text.
    pub fn rewritten<E: Display>(
        &self,
        rewrite: &mut impl FnMut(&str) -> Result<Option<String>, E>,
    ) -> Result<Self, InputError> {
        let root = self.root.rewritten(rewrite).map_err(|error| error.in_file(&self.file))?;
        Ok(Self { file: self.file.clone(), root })
    }

    /// Gives a mistake that was found after reading its file and line.
    pub fn locate(&self, mistake: FieldError) -> InputError {
        let mut node = &self.root;
        for step in mistake.path.split('.') {
            node = node.child(step).unwrap_or(node);
        }
        InputError { file: self.file.clone(), line: Some(node.line), message: mistake.message }
    }
}

/// A file's digest is taken over its content with defaults left out, so a new key changes no old digest.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
