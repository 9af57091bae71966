//! Verifies a trail row by row, without holding it in memory.
//!
//! Not checked here: that the whole trail was not rewritten. Only a comparison with a head that was kept
//! elsewhere shows that.

use std::io::{self, BufRead, Read};

use serde_json::Value;

use crate::unique_keys::UniqueKeys;
use crate::{END_ACTION, FORMAT_VERSION, Hash, START_ACTION, canonical};

/// The longest row that is read.
pub const MAX_ROW_BYTES: u64 = 64 << 20;
/// The string fields that every row must have.
const TEXT_FIELDS: [&str; 6] = ["time", "actor", "action", "target", "outcome", "label"];

/// The summary of a trail, or of its rows so far, whose hashes and order have been verified.
#[derive(Debug, Clone, PartialEq)]
pub struct VerifiedTrail {
    /// How many rows it has.
    pub rows: u64,
    /// The hash of its last row.
    pub head: Hash,
    /// The label of its first row.
    pub label: String,
    /// The actor of its first row.
    pub author: String,
    /// The outcome of its closing row, if it has one.
    pub verdict: Option<String>,
}

/// The first defect in a trail, with its line.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {defect}")]
pub struct VerifyError {
    /// The line of the file, counted from 1.
    pub line: u64,
    /// What is wrong there.
    pub defect: TrailDefect,
}

/// What can be wrong with a trail.
#[derive(Debug, thiserror::Error)]
pub enum TrailDefect {
    /// The file could not be read.
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    /// A later release wrote it.
    #[error("this trail is version {0}, and this dryworld reads up to {FORMAT_VERSION}. Upgrade dryworld")]
    Newer(u64),
    /// The trail has no rows.
    #[error("there are no rows")]
    Empty,
    /// A line is longer than [`MAX_ROW_BYTES`].
    #[error("the row is longer than {} MiB", MAX_ROW_BYTES >> 20)]
    TooLong,
    /// A line is not one JSON object with distinct keys.
    #[error("this is not a row: {0}")]
    NotJson(#[from] serde_json::Error),
    /// A required field is absent or of the wrong type.
    #[error("the row has no `{0}`")]
    Missing(&'static str),
    /// The row does not have the hash that it claims.
    #[error("the row was changed: its content does not match its hash")]
    Changed,
    /// The row does not follow the one before it.
    #[error("a row was removed, added or moved: this one does not follow the one before")]
    OutOfPlace,
    /// The first row is not the opening row, or a later one is.
    #[error("`{START_ACTION}` must be the first row, and only the first")]
    BadStart,
    /// A row follows the closing row.
    #[error("this row comes after `{END_ACTION}`")]
    AfterEnd,
}

/// Verifies all of `trail`. A byte-order mark, CRLF line ends and blank lines are ignored.
pub fn verify(mut trail: impl BufRead) -> Result<VerifiedTrail, VerifyError> {
    let mut verified = VerifiedTrail::default();
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        let read = trail.by_ref().take(MAX_ROW_BYTES).read_until(b'\n', &mut bytes);
        let row = bytes.strip_prefix("\u{feff}".as_bytes()).filter(|_| line == 1).unwrap_or(&bytes);
        match read {
            Ok(0) => break,
            Ok(length) if length as u64 == MAX_ROW_BYTES => Err(TrailDefect::TooLong),
            Ok(_) if row.trim_ascii().is_empty() => Ok(()),
            Ok(_) => verified.verify_next(row).map(drop),
            Err(error) => Err(error.into()),
        }
        .map_err(|defect| VerifyError { line, defect })?;
    }
    if verified.rows == 0 { Err(VerifyError { line: 1, defect: TrailDefect::Empty }) } else { Ok(verified) }
}

impl Default for VerifiedTrail {
    fn default() -> Self {
        Self { rows: 0, head: Hash::ZERO, label: String::new(), author: String::new(), verdict: None }
    }
}

impl VerifiedTrail {
    /// Verifies that `line` is the next row, and adds it to this summary. Returns the row without its hash.
    pub fn verify_next(&mut self, line: &[u8]) -> Result<Value, TrailDefect> {
        let mut row: Value = serde_json::from_slice(line)?;
        // This comes first, since a later format may have other fields or another hash.
        if self.rows == 0
            && let Some(format) = row["format"].as_u64()
            && format > FORMAT_VERSION
        {
            return Err(TrailDefect::Newer(format));
        }
        serde_json::from_slice::<UniqueKeys>(line)?;
        let claimed =
            row.as_object_mut().and_then(|row| row.remove("hash")).ok_or(TrailDefect::Missing("hash"))?;
        let hash = Hash::of(canonical(&row).as_bytes());
        if claimed != hash.as_str() {
            return Err(TrailDefect::Changed);
        }
        let fields_of_block: &[&str] = match row["reply"]["error"].as_object() {
            _ if row["outcome"] != "blocked" => &[],
            // A simulated call that the world could not answer is blocked too, and nothing would lift that.
            Some(error) if !error.contains_key("unblock") => &["reason"],
            _ => &["reason", "unblock"],
        };
        if let Some(field) = TEXT_FIELDS.iter().chain(fields_of_block).find(|field| !row[**field].is_string())
        {
            return Err(TrailDefect::Missing(field));
        }
        if row["seq"] != self.rows || row["prev"] != self.head.as_str() {
            return Err(TrailDefect::OutOfPlace);
        }
        if (row["action"] == START_ACTION) != (self.rows == 0) {
            return Err(TrailDefect::BadStart);
        }
        if self.verdict.is_some() {
            return Err(TrailDefect::AfterEnd);
        }
        let text = |field: &str| row[field].as_str().unwrap_or_default().to_owned();
        if self.rows == 0 {
            self.label = text("label");
            self.author = text("actor");
        }
        self.verdict = (row["action"] == END_ACTION).then(|| text("outcome"));
        self.rows += 1;
        self.head = hash;
        Ok(row)
    }
}
