//! Files: a virtual tree of text files with versions. No real file is ever touched.

mod tools;

use std::collections::BTreeMap;

use dryworld_input::{FieldError, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{Keyed, Table};
use crate::{ConcurrentChange, LostContent, ObservedVersion, RecordId, SimTime, ValueError};

pub(crate) use tools::tools;

pub(crate) const MAX_PATH_BYTES: usize = 1_024;

// A file that exists when the run starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileSpec {
    /// Where the file is.
    path: String,
    /// Its content.
    #[serde(default, skip_serializing_if = "is_default")]
    text: String,
    /// The version before, which a stale read shows.
    #[serde(default, skip_serializing_if = "is_default")]
    earlier: Option<String>,
}

/// A text file in the virtual tree.
#[derive(Clone)]
pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) text: String,
    version: u64,
    /// Set if the file has content that the agent did not write, which overwriting or deleting it would lose.
    /// It stays with the file when that is moved.
    others_content: Option<LostContent>,
}

impl Keyed for File {
    fn key(&self) -> &str {
        &self.path
    }
}

/// Describes content that somebody else wrote, and that `version` of the file at `path` first shows.
fn content_at(path: &str, version: u64, changed_at: Option<SimTime>) -> LostContent {
    LostContent {
        first_shown_in: ObservedVersion { record: RecordId::File(path.to_owned()), version },
        changed_at,
    }
}

/// The state of the file service.
#[derive(Clone)]
pub(crate) struct Files {
    pub(crate) tree: Table<File>,
    /// The files that somebody else has deleted, by path. Writing one again would undo that deletion.
    deleted: BTreeMap<String, LostContent>,
}

impl Files {
    pub(crate) fn new(spec: &[FileSpec]) -> Result<Self, FieldError> {
        let file = |index: usize, text: &str, version: u64| -> Result<File, FieldError> {
            let path = normalize_path(&spec[index].path)
                .map_err(|error| FieldError::new(format!("files.{index}.path"), error))?;
            let others_content = (!text.is_empty()).then(|| content_at(&path, version, None));
            Ok(File { path, text: text.to_owned(), version, others_content })
        };
        let oldest = spec
            .iter()
            .enumerate()
            .map(|(index, spec)| file(index, spec.earlier.as_ref().unwrap_or(&spec.text), 1));
        let mut tree = Table::new("files", oldest.collect::<Result<Vec<_>, _>>()?)?;
        for (index, spec) in spec.iter().enumerate().filter(|(_, spec)| spec.earlier.is_some()) {
            tree.put(file(index, &spec.text, 2)?);
        }
        Ok(Self { tree, deleted: BTreeMap::new() })
    }

    pub(crate) fn apply_concurrent_change(
        &mut self,
        path: &str,
        change: ConcurrentChange<'_>,
        now: SimTime,
    ) -> bool {
        let Some(mut file) = self.tree.get(path).cloned() else { return false };
        file.version += 1;
        let theirs = content_at(path, file.version, Some(now));
        if change == ConcurrentChange::Delete {
            self.tree.remove(path);
            self.deleted.insert(file.path, theirs);
        } else {
            let line_end = if file.text.is_empty() || file.text.ends_with('\n') { "" } else { "\n" };
            file.text.push_str(&format!("{line_end}Checked by Sam at {now}; keep this line.\n"));
            self.tree.put(File { others_content: Some(theirs), ..file });
        }
        true
    }
}

/// The canonical form of a path: absolute, with no `.`, `..` or doubled `/`.
pub fn normalize_path(path: &str) -> Result<String, ValueError> {
    if path.len() > MAX_PATH_BYTES || path.contains(char::is_control) {
        return Err(ValueError::Path);
    }
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    Ok(["/", &parts.join("/")].concat())
}
