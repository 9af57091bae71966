//! The run store: one SQLite file that several commands may use at once.
//!
//! Every write is one synced transaction, so a kill or a full disk loses only what was never reported.

mod commands;
mod list;
mod read;
mod repros;
mod shards;
mod whole;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};

use dryworld_audit::redacted;
use dryworld_input::check_version;
use dryworld_sim::{Faults, Run, SCHEDULE_VERSION, Scenario, Verdict, Violation};
use dryworld_world::WORLD_VERSION;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

pub(crate) use commands::{CommandNote, StoredCommand};
pub(crate) use list::{RunRow, StoredSweep};
pub(crate) use read::{StoredRun, VerifiedRun};
pub(crate) use shards::{FinishedShard, Shard};
pub(crate) use whole::MergedSweep;

const FILE: &str = "runs.sqlite";
/// It rises with the version of anything that the store holds: scenarios, plans, trails and recordings.
const FORMAT_VERSION: u64 = 1;
const USER_VERSION: &str = "PRAGMA user_version";
/// The runs that only repeat a failure, shrunk. A store gets this with its first.
const SHRUNK_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS shrunk (run INTEGER PRIMARY KEY REFERENCES runs) STRICT";
/// The sweeps of one command share this.
static COMMAND_START: LazyLock<String> = LazyLock::new(|| jiff::Timestamp::now().to_string());
/// How long to wait for another command's transaction.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0}: {1}. Make room, or choose another folder with --out.")]
    Failed(PathBuf, String),
    #[error("{0}: {1}")]
    Newer(PathBuf, String),
    #[error("there are no stored runs in {0}. Start with `dryworld run`, or name the folder with --out.")]
    Empty(PathBuf),
    #[error("`{0}` is neither a file nor the id of a stored run. `dryworld list runs` shows the ids.")]
    NoSuchRun(String),
    #[error("more than one run's id starts with `{0}`. Give more of it.")]
    Ambiguous(String),
    #[error("the stored rows of run {0} do not lead to its head, so the store was changed.")]
    Tampered(String),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SweepId(i64);

/// Where runs go, and how much of them.
#[derive(Clone, Copy)]
pub(crate) struct WriteOptions {
    pub(crate) sweep: SweepId,
    pub(crate) keep_passed: bool,
    /// Whether they are failures stored once more, shrunk, which no count includes.
    pub(crate) is_shrunk: bool,
}

impl WriteOptions {
    pub(crate) fn keeping_all(sweep: SweepId) -> Self {
        Self { sweep, keep_passed: true, is_shrunk: false }
    }
}

/// What was said of a run in words, which its trail does not hold.
#[derive(Serialize, Deserialize)]
pub(crate) struct StoredFindings {
    pub(crate) violations: Vec<(String, Violation)>,
    pub(crate) doubt: Option<String>,
    pub(crate) stderr: String,
}

impl StoredFindings {
    fn of(run: &Run) -> Self {
        Self {
            violations: run
                .violations()
                .map(|(name, violation)| (name.to_owned(), violation.clone()))
                .collect(),
            doubt: run.not_judged_reason.as_ref().map(ToString::to_string),
            stderr: if run.verdict == Verdict::Passed && !run.exited_with_error() {
                String::new()
            } else {
                redacted(&run.stderr)
            },
        }
    }
}

pub(crate) struct Store {
    folder: PathBuf,
    connection: Connection,
    /// The rows of `commands` that this command has written.
    command_rows: Vec<i64>,
}

impl Store {
    /// Opens the store in `folder`, and makes it if need be.
    pub(crate) fn create(folder: &Path) -> Result<Self, StoreError> {
        let failed = |error: &dyn ToString| StoreError::Failed(folder.join(FILE), error.to_string());
        fs::create_dir_all(folder).map_err(|error| failed(&error))?;
        let connection = Connection::open(folder.join(FILE)).map_err(|error| failed(&error))?;
        connection.busy_timeout(BUSY_TIMEOUT).map_err(|error| failed(&error))?;
        let mut store = Self { folder: folder.to_owned(), connection, command_rows: Vec::new() };
        // Before the journal mode is set, since that writes to the file.
        let stated = store.check_version("this store", USER_VERSION, FORMAT_VERSION)?;
        let durable = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;";
        retry_while_busy(|| store.connection.execute_batch(durable)).map_err(|error| failed(&error))?;
        if stated == 0 {
            store.write(|transaction| {
                match transaction.query_row(USER_VERSION, [], |row| row.get(0))? {
                    0 => transaction.execute_batch(&format!(
                        "{}{USER_VERSION} = {FORMAT_VERSION};",
                        include_str!("schema.sql")
                    )),
                    _ => Ok(()),
                }
            })?;
        }
        let highest = |column: &str| format!("SELECT coalesce(max({column}), 0) FROM sweeps");
        store.check_version("the world of a run in it", &highest("world_version"), WORLD_VERSION)?;
        store.check_version("the schedule of a run in it", &highest("schedule_version"), SCHEDULE_VERSION)?;
        Ok(store)
    }

    /// The version of `what` that `sql` finds, unless it is above `newest`.
    fn check_version(&self, what: &str, sql: &str, newest: u64) -> Result<u64, StoreError> {
        let stated =
            retry_while_busy(|| self.connection.query_row(sql, [], |row| row.get(0).map(i64::cast_unsigned)))
                .map_err(|error| self.failed(error))?;
        check_version(what, stated, newest)
            .map_err(|cure| StoreError::Newer(self.folder.join(FILE), cure))?;
        Ok(stated)
    }

    /// Opens the store in `folder`, which must have one.
    pub(crate) fn open(folder: &Path) -> Result<Self, StoreError> {
        if folder.join(FILE).exists() {
            Self::create(folder)
        } else {
            Err(StoreError::Empty(folder.to_owned()))
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    fn has_table(&self, name: &str) -> bool {
        self.connection.table_exists(Some("main"), name).unwrap_or(false)
    }

    /// Starts the record of `agent` running `scenario`.
    pub(crate) fn begin_sweep(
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
            let versions = [SCHEDULE_VERSION, WORLD_VERSION].map(u64::cast_signed);
            let sweep = params![
                *COMMAND_START,
                digest.as_str(),
                redacted(agent),
                kinds,
                versions[0],
                versions[1],
                scenario.plan().map(|plan| to_json(plan.spec()))
            ];
            transaction.execute("INSERT INTO sweeps VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", sweep)?;
            Ok(SweepId(transaction.last_insert_rowid()))
        })
    }

    /// Stores all of `runs` or none.
    pub(crate) fn add_runs<'a>(
        &mut self,
        batch: WriteOptions,
        runs: impl IntoIterator<Item = &'a Run>,
    ) -> Result<(), StoreError> {
        self.add_runs_of_sweeps(runs.into_iter().map(|run| (batch, run)))
    }

    /// The same, for runs of several sweeps.
    pub(crate) fn add_runs_of_sweeps<'a>(
        &mut self,
        runs: impl Iterator<Item = (WriteOptions, &'a Run)>,
    ) -> Result<(), StoreError> {
        self.write(|transaction| {
            let mut add_run = transaction.prepare_cached("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?)")?;
            let mut add_details = transaction.prepare_cached("INSERT INTO details VALUES (?, ?, ?, ?)")?;
            for (batch, run) in runs {
                let violations = run.violations().map(|(name, _)| name).collect::<Vec<_>>().join(",");
                let seed = run.recording.seed.to_string();
                let id = add_run.insert(params![
                    batch.sweep.0,
                    seed,
                    run.verdict.as_str(),
                    violations,
                    run.head.as_str()
                ])?;
                if batch.is_shrunk {
                    transaction
                        .execute_batch(&format!("{SHRUNK_TABLE}; INSERT INTO shrunk VALUES ({id});"))?;
                }
                if batch.keep_passed || run.verdict != Verdict::Passed {
                    add_details.execute(params![
                        id,
                        run.trail,
                        to_json(&run.recording),
                        to_json(&StoredFindings::of(run))
                    ])?;
                }
            }
            Ok(())
        })
    }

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

    fn failed(&self, error: impl ToString) -> StoreError {
        StoreError::Failed(self.folder.join(FILE), error.to_string())
    }
}

/// SQLite does not wait for a lock while it turns a new file to WAL, so two first commands can collide.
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
