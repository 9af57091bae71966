//! The run store: one SQLite file, which several commands may use at once.
//!
//! Every write is one synced transaction, and a run is reported only after it is stored. So a kill or a full
//! disk loses no run that the user has been told about.

mod commands;
mod endings;
mod import;
mod list;
mod merged;
mod prune;
mod read;
mod repros;
mod shards;
mod summaries;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use dryworld_audit::redacted;
use dryworld_input::{NewerVersion, check_supported_version};
use dryworld_sim::{DRAW_VERSION, Faults, Run, Scenario, Verdict, Violation};
use dryworld_world::WORLD_VERSION;
use rusqlite::{Connection, ErrorCode, OpenFlags, Params, Row, Transaction, TransactionBehavior, params};
use rustix::fs::{Access, access};
use serde::{Deserialize, Serialize};
use url::Url;

pub use commands::{CommandNote, StoredCommand};
pub use endings::{CommandEnding, SweepStatus, command_endings};
pub use list::{RunListing, RunRow, StoredSweep};
pub use merged::MergedSweep;
pub use prune::PrunedRuns;
pub use read::{StoredRun, VerifiedRun};
pub(crate) use shards::FinishedShard;
pub use shards::{InvalidShard, Shard};
pub(crate) use summaries::Summary;

/// Runs are written in batches, since a synced transaction for each would limit a sweep to a few hundred runs a second.
/// A batch is written once it has this many runs.
pub(crate) const BATCH_RUNS: usize = 2_000;
/// A batch is also written once its trails have this many bytes.
pub(crate) const BATCH_BYTES: usize = 32 << 20;
/// A batch is also written once this long has passed since the last.
pub(crate) const BATCH_WAIT: Duration = Duration::from_millis(200);

const FILE: &str = "runs.sqlite";
/// The version of the store. It must rise whenever that of anything in it does: scenarios, plans, trails or
/// recordings.
const FORMAT_VERSION: u64 = 1;
const USER_VERSION: &str = "PRAGMA user_version";
/// The table of the runs that are shrunk copies of a failure. It is created when the first is stored.
const SHRUNK_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS shrunk (run INTEGER PRIMARY KEY REFERENCES runs) STRICT";
/// The table of the faults that struck those runs of a search which keep only their heads. A seed alone would not rebuild
/// such a run. It is created when the first is stored.
const FAULTS_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS faults (run INTEGER PRIMARY KEY REFERENCES runs, list TEXT NOT NULL) STRICT";
/// The time at which this command first wrote to a store. It tells this command's sweeps from those of
/// others.
static COMMAND_START: LazyLock<String> = LazyLock::new(|| jiff::Timestamp::now().to_string());
/// How long to wait for another command's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// Why the store could not be read or written.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// SQLite or the file system failed on this file, for this reason.
    #[error("{0}: {1}. Make room, or choose another folder with --out.")]
    Failed(PathBuf, String),
    /// This file was written by a newer dryworld.
    #[error("{0}: {1}")]
    Newer(PathBuf, NewerVersion),
    /// This folder has no store, or its store has no runs.
    #[error("there are no stored runs in {0}. Start with `dryworld run`, or name the folder with --out.")]
    Empty(PathBuf),
    /// No stored run has this id.
    #[error("`{0}` is neither a file nor the id of a stored run. `dryworld list runs` shows the ids.")]
    NoSuchRun(String),
    /// Several runs have ids that start with this.
    #[error("more than one run's id starts with `{0}`. Give more of it.")]
    Ambiguous(String),
    /// What is stored of the run with this id does not match its head.
    #[error(
        "the stored rows of run {0} do not lead to its head, so the store was changed. Run the agent again, into a new --out folder."
    )]
    Tampered(String),
    /// The run with this id passed, and `prune` has removed all but its head.
    #[error("run {0} passed, and `dryworld prune --runs` has removed its rows. Run the agent again.")]
    Pruned(String),
    /// Only a run's head was stored, and running its seed again gives another head.
    #[error(
        "run {id} kept only its head, and this dryworld's `{agent}` does not reach that head from its seed. Read it with the release that ran it."
    )]
    NotReproducible {
        /// The run's id.
        id: String,
        /// The built-in agent that made the run.
        agent: String,
    },
}

/// The key of a stored sweep: one agent's runs of one scenario, in one command.
#[derive(Debug, Clone, Copy)]
pub struct SweepId(i64);

/// How much is stored of a run that passed. Any other run is stored whole.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PassedRuns {
    /// Its trail and its recording too.
    Whole,
    /// Only its head and its seed, from which a built-in agent's run is rebuilt.
    HeadOnly,
    /// Also the faults that struck it, because a search chose those and its seed did not.
    HeadAndFaults,
}

/// The options for storing runs: the sweep that they belong to, and how much of each is kept.
#[derive(Clone, Copy)]
pub struct WriteOptions {
    pub(crate) sweep: SweepId,
    pub(crate) passed: PassedRuns,
    /// Whether the runs are shrunk copies of failures, which no count includes.
    pub(crate) is_shrunk: bool,
}

impl WriteOptions {
    /// Options that store ordinary runs in full.
    pub fn keeping_all(sweep: SweepId) -> Self {
        Self { sweep, passed: PassedRuns::Whole, is_shrunk: false }
    }
}

/// The findings about a run in words. They are stored beside its trail, which holds no wording meant for
/// people.
#[derive(Serialize, Deserialize)]
pub struct StoredFindings {
    /// Each violation, after the name of its invariant.
    pub violations: Vec<(String, Violation)>,
    /// Why the run was not judged, if it was not.
    #[serde(rename = "doubt")]
    pub not_judged_reason: Option<String>,
    /// What the agent wrote to standard error, redacted. Empty if the run passed and the agent exited
    /// cleanly.
    pub stderr: String,
}

impl StoredFindings {
    fn of(run: &Run) -> Self {
        Self {
            violations: run
                .violations()
                .map(|(name, violation)| (name.to_owned(), violation.clone()))
                .collect(),
            not_judged_reason: run.not_judged_reason.as_ref().map(ToString::to_string),
            stderr: if run.verdict == Verdict::Passed && !run.exited_with_error() {
                String::new()
            } else {
                redacted(&run.stderr)
            },
        }
    }
}

/// An open run store: the SQLite file in a folder, and the repro files beside it.
pub struct Store {
    folder: PathBuf,
    connection: Connection,
    /// The keys of the rows in the `commands` table that this command has written.
    command_rows: Vec<i64>,
}

impl Store {
    /// Opens the store in `folder`, and creates it if there is none.
    pub fn create(folder: &Path) -> Result<Self, StoreError> {
        let failed = |error: &dyn ToString| StoreError::Failed(folder.join(FILE), error.to_string());
        fs::create_dir_all(folder).map_err(|error| failed(&error))?;
        let connection = Connection::open(folder.join(FILE)).map_err(|error| failed(&error))?;
        connection.busy_timeout(BUSY_TIMEOUT).map_err(|error| failed(&error))?;
        let mut store = Self { folder: folder.to_owned(), connection, command_rows: Vec::new() };
        // Check the version before setting the journal mode, since that writes to the file.
        let version = store.check_version("this store", USER_VERSION, FORMAT_VERSION)?;
        let durable = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;";
        retry_while_busy(|| store.connection.execute_batch(durable)).map_err(|error| failed(&error))?;
        if version == 0 {
            store.write(|transaction| {
                // Another command may have created the tables since the version was read.
                let version: i64 = transaction.query_row(USER_VERSION, [], |row| row.get(0))?;
                if version == 0 {
                    let schema = include_str!("schema.sql");
                    transaction.execute_batch(&format!("{schema}{USER_VERSION} = {FORMAT_VERSION};"))?;
                }
                Ok(())
            })?;
        }
        store.check_versions_of_runs().map(|()| store)
    }

    /// Opens the store in `folder` without writing anything there.
    fn open_read_only(folder: &Path) -> Result<Self, StoreError> {
        let failed = |error: &dyn ToString| StoreError::Failed(folder.join(FILE), error.to_string());
        let path = folder.join(FILE).canonicalize().map_err(|error| failed(&error))?;
        let mut uri = Url::from_file_path(&path).expect("a canonical path is absolute");
        // SQLite would create a write-ahead log in order to read. With none there, the file holds every run.
        if !path.with_file_name(format!("{FILE}-wal")).exists() {
            uri.set_query(Some("immutable=1"));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(uri.as_str(), flags).map_err(|error| failed(&error))?;
        let store = Self { folder: folder.to_owned(), connection, command_rows: Vec::new() };
        if store.check_version("this store", USER_VERSION, FORMAT_VERSION)? == 0 {
            return Err(StoreError::Empty(folder.to_owned()));
        }
        store.check_versions_of_runs().map(|()| store)
    }

    fn check_versions_of_runs(&self) -> Result<(), StoreError> {
        let highest = |column: &str| format!("SELECT coalesce(max({column}), 0) FROM sweeps");
        self.check_version("the world of a run in it", &highest("world_version"), WORLD_VERSION)?;
        self.check_version("the schedule of a run in it", &highest("schedule_version"), DRAW_VERSION)?;
        Ok(())
    }

    /// Reads a version with `sql`, and fails if it is above `newest`. `what` names the thing in the error.
    fn check_version(&self, what: &str, sql: &str, newest: u64) -> Result<u64, StoreError> {
        let version =
            retry_while_busy(|| self.connection.query_row(sql, [], |row| row.get(0).map(i64::cast_unsigned)))
                .map_err(|error| self.failed(error))?;
        check_supported_version(what, version, newest)
            .map_err(|error| StoreError::Newer(self.folder.join(FILE), error))?;
        Ok(version)
    }

    /// Opens the store in `folder`, which must have one. If it may not be written, it is opened only for reading.
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let file = folder.join(FILE);
        if !file.exists() {
            return Err(StoreError::Empty(folder.to_owned()));
        }
        let is_writable = |path: &Path| access(path, Access::WRITE_OK).is_ok();
        if is_writable(&file) && is_writable(&folder.join(".")) {
            Self::create(folder)
        } else {
            Self::open_read_only(folder)
        }
    }

    /// The folder that holds the store.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The size of the database in bytes, without the repro files.
    pub fn size(&self) -> Result<u64, StoreError> {
        let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.connection
            .query_row(sql, [], |row| row.get(0).map(i64::cast_unsigned))
            .map_err(|error| self.failed(error))
    }

    fn has_table(&self, name: &str) -> bool {
        self.connection.table_exists(Some("main"), name).unwrap_or(false)
    }

    /// Adds a sweep of `scenario` by the agent of this name, to which runs can then be added.
    pub fn begin_sweep(
        &mut self,
        scenario: &Scenario,
        agent: &str,
        faults: &Faults,
    ) -> Result<SweepId, StoreError> {
        let kinds = if let Faults::Drawn(kinds) = faults { Some(kinds.to_string()) } else { None };
        let digest = scenario.digest();
        self.write(|transaction| {
            let sql = "INSERT OR IGNORE INTO scenarios VALUES (?, ?, ?)";
            transaction.execute(sql, [digest.as_str(), scenario.name(), &to_json(scenario.spec())])?;
            let sweep = params![
                *COMMAND_START,
                digest.as_str(),
                redacted(agent),
                kinds,
                DRAW_VERSION.cast_signed(),
                WORLD_VERSION.cast_signed(),
                scenario.plan().map(|plan| to_json(plan.spec()))
            ];
            transaction.execute("INSERT INTO sweeps VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", sweep)?;
            Ok(SweepId(transaction.last_insert_rowid()))
        })
    }

    /// Stores all of `runs` or none.
    pub fn add_runs<'a>(
        &mut self,
        options: WriteOptions,
        runs: impl IntoIterator<Item = &'a Run>,
    ) -> Result<(), StoreError> {
        self.add_runs_of_sweeps(runs.into_iter().map(|run| (options, run)))
    }

    /// Like [`Self::add_runs`], with options for each run, so that they may belong to different sweeps.
    pub(crate) fn add_runs_of_sweeps<'a>(
        &mut self,
        runs: impl Iterator<Item = (WriteOptions, &'a Run)>,
    ) -> Result<(), StoreError> {
        self.write(|transaction| {
            let mut add_run = transaction.prepare_cached("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)")?;
            let mut add_details = transaction.prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?)")?;
            for (options, run) in runs {
                let violations = run.violations().map(|(name, _)| name).collect::<Vec<_>>().join(",");
                let seed = run.recording.seed.to_string();
                let id = add_run.insert(params![
                    options.sweep.0,
                    seed,
                    run.verdict.as_str(),
                    violations,
                    run.head.as_str()
                ])?;
                if options.is_shrunk {
                    transaction
                        .execute_batch(&format!("{SHRUNK_TABLE}; INSERT INTO shrunk VALUES ({id});"))?;
                }
                if options.passed == PassedRuns::Whole || run.verdict != Verdict::Passed {
                    add_details.execute(params![
                        id,
                        run.trail,
                        to_json(&run.recording),
                        to_json(&StoredFindings::of(run))
                    ])?;
                } else if options.passed == PassedRuns::HeadAndFaults {
                    transaction.prepare_cached(FAULTS_TABLE)?.execute([])?;
                    let mut add_faults = transaction.prepare_cached("INSERT INTO faults VALUES (?, ?)")?;
                    add_faults.execute(params![id, to_json(&Vec::from_iter(run.faults()))])?;
                }
            }
            Ok(())
        })
    }

    /// Makes `change` in one transaction.
    fn write<T>(
        &mut self,
        change: impl FnOnce(&Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let committed = self.connection.transaction_with_behavior(TransactionBehavior::Immediate).and_then(
            |transaction| {
                let result = change(&transaction)?;
                transaction.commit().map(|()| result)
            },
        );
        committed.map_err(|error| self.failed(error))
    }

    /// Runs the query `sql`, and converts each of its rows with `read`.
    fn query_all<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let mut query = self.connection.prepare(sql).map_err(|error| self.failed(error))?;
        query.query_map(parameters, read).and_then(Iterator::collect).map_err(|error| self.failed(error))
    }

    fn failed(&self, error: impl ToString) -> StoreError {
        StoreError::Failed(self.folder.join(FILE), error.to_string())
    }
}

/// Repeats `attempt` while the database is locked. SQLite ignores its busy timeout while it switches a new
/// file to WAL mode, so two commands that create a store at once can collide.
fn retry_while_busy<T>(attempt: impl Fn() -> rusqlite::Result<T>) -> rusqlite::Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && began.elapsed() < BUSY_TIMEOUT =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            other => return other,
        }
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what the store keeps is plain data")
}
