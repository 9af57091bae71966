//! Reads a SQLite database as a state: an object with a list of rows for each table.

use std::path::{Path, PathBuf};
use std::{fs, io};

use dryworld_audit::Hash;
use dryworld_sim::BackendSpec;
use dryworld_world::backend::{BackendFailure, FinalState, WholeStates, diff_states};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Map, Value};

use super::connection::MAX_MESSAGE_BYTES;

/// Why a database gives no state.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DatabaseError {
    #[error("it is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("it is not a plain file")]
    NotAFile,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
}

/// The content of the database at `path`. `None` if there is no such file.
///
/// It reads a copy, with the journal that a crash may have left, so that nothing is locked or repaired in place.
pub(crate) fn read(path: &Path) -> Result<Option<Value>, DatabaseError> {
    let folder = crate::scratch_folder("database")?;
    for suffix in ["", "-wal", "-journal"] {
        let mut source = path.as_os_str().to_owned();
        source.push(suffix);
        match fs::symlink_metadata(&source) {
            Ok(metadata) if !metadata.is_file() => return Err(DatabaseError::NotAFile),
            Ok(metadata) if metadata.len() > MAX_MESSAGE_BYTES as u64 => return Err(DatabaseError::TooLarge),
            Ok(_) => {
                fs::write(folder.path().join(format!("copy{suffix}")), fs::read(PathBuf::from(source))?)?
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            Err(_) if suffix.is_empty() => return Ok(None),
            Err(_) => {}
        }
    }
    let database = Connection::open(folder.path().join("copy"))?;
    let mut tables = database.prepare(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'",
    )?;
    let mut state = Map::new();
    for name in tables.query_map([], |row| row.get::<_, String>(0))? {
        let name = name?;
        let rows = rows_of(&database, &name)?;
        state.insert(name, rows);
    }
    Ok(Some(Value::Object(state)))
}

fn rows_of(database: &Connection, table: &str) -> rusqlite::Result<Value> {
    let mut query = database.prepare(&format!("SELECT * FROM \"{}\"", table.replace('"', "\"\"")))?;
    let columns: Vec<String> = query.column_names().map(str::to_owned).collect();
    let rows = query.query_map([], |row| {
        columns
            .iter()
            .enumerate()
            .map(|(index, name)| Ok((name, to_json(row.get_ref(index)?))))
            .collect::<rusqlite::Result<Value>>()
    })?;
    rows.collect()
}

fn to_json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => format!("{} bytes, SHA-256 {}", bytes.len(), Hash::of(bytes).short()).into(),
    }
}

/// An isolated agent's own database, as it was before a run and after it.
pub(crate) struct DatabaseReadings {
    pub(crate) first: Result<Option<Value>, DatabaseError>,
    pub(crate) last: Result<Option<Value>, DatabaseError>,
}

impl DatabaseReadings {
    /// What the run did to it. A table that the agent has made counts as having been empty.
    pub(crate) fn into_final_state(
        self,
        spec: &BackendSpec,
        keep_whole: bool,
    ) -> Result<FinalState, BackendFailure> {
        let file = spec.sqlite_file().unwrap_or(Path::new("")).display();
        let unreadable = |error| BackendFailure(format!("The database {file} cannot be read: {error}."));
        let (first, last) = (self.first.map_err(unreadable)?, self.last.map_err(unreadable)?);
        if first.is_none() && last.is_none() {
            return Err(BackendFailure(format!(
                "There is no database {file}, before the run or after it. Check `backend.state`."
            )));
        }
        let [mut first, last] = [first, last].map(|state| state.unwrap_or_else(|| Map::new().into()));
        for table in last.as_object().into_iter().flat_map(Map::keys) {
            if first.get(table).is_none() {
                first[table] = Value::Array(Vec::new());
            }
        }
        let ignored = spec.ignored_fields();
        let mut changes = diff_states(&first, &last);
        changes.retain(|change| !ignored.covers(&change.fields()));
        Ok(FinalState {
            late_changes: changes.clone(),
            changes,
            whole: keep_whole.then_some(WholeStates { first, last }),
        })
    }
}
