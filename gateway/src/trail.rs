//! The live guard's trail: a file that is its whole state, and that any number of proxies and owners'
//! commands share.
//!
//! To act, each process takes the file's lock, reads what the others have added, decides, and appends. So an
//! approval is used once however many processes race for it, and nothing but the trail has to survive a kill.
//! An order that lets the agent do more counts only if a person in the plan has signed it, so being able to
//! write the file is not enough to give one.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_audit::{
    Chain, END_ACTION, Hash, LIVE_LABEL, MAX_ROW_BYTES, PublicKey, SecretKey, TrailDefect, VerifiedTrail,
};
use dryworld_guard::{
    DataClass, Guard, GuardOrder, GuardRow, GuardRowKind, Plan, RowHeader, append_opening_row,
};
use dryworld_units::Moment;
use serde::Deserialize;

const FILE_NAME: &str = "trail.jsonl";
/// No row that a guard writes is longer.
const MAX_TAIL_BYTES: u64 = 1 << 20;

/// Why the trail cannot be trusted or written. Until it can, the guard blocks everything.
#[derive(Debug, thiserror::Error)]
pub enum TrailFileError {
    /// The file could not be read or written.
    #[error("{0}: {1}")]
    Io(PathBuf, io::Error),
    /// The row on this line does not verify.
    #[error("{0}:{1}: {2}. Find out why before you move it away and start afresh")]
    Broken(PathBuf, u64, TrailDefect),
    /// A later release of dryworld wrote this trail.
    #[error("{0}: {1}")]
    Newer(PathBuf, TrailDefect),
    /// The file is not the one that was opened, or is shorter.
    #[error("{0} was cut, moved or replaced while in use")]
    Replaced(PathBuf),
}

/// An open trail file, and the [`Guard`] that results from applying its rows.
pub struct GuardTrail {
    path: PathBuf,
    file: File,
    /// How many bytes of the file have been applied.
    offset: u64,
    /// The hash chain up to `offset`.
    verified: VerifiedTrail,
    guard: Guard,
}

/// The fields of a row that give its place in the hash chain.
#[derive(Deserialize)]
struct ChainPosition {
    seq: u64,
    hash: Hash,
}

fn now() -> Moment {
    jiff::Timestamp::now().into()
}

impl GuardTrail {
    /// The path of the trail in the state `folder`.
    pub fn path_in(folder: &Path) -> PathBuf {
        folder.join(FILE_NAME)
    }

    /// Opens the trail in `folder`, or starts one, and applies all of it.
    pub fn open(folder: &Path, plan: &Arc<Plan>) -> Result<Self, TrailFileError> {
        let mut trail = Self::open_unread(folder, plan)?;
        // A long trail is read before the lock is taken, so that nobody waits for it.
        trail.refresh()?;
        trail.transact(|_, _, _| Vec::new())?;
        Ok(trail)
    }

    /// Stops the agent, or everyone, without reading more than the first row and the last. So a stop takes hold at once,
    /// however long the trail is.
    pub fn stop(
        folder: &Path,
        plan: &Arc<Plan>,
        everyone: bool,
        by: &str,
        key: &SecretKey,
    ) -> Result<GuardRow, TrailFileError> {
        let mut trail = Self::open_unread(folder, plan)?;
        trail.skip_to_end().map_err(|error| trail.io_error(error))?;
        trail.give_order(by, GuardOrder::Stop(everyone), key)
    }

    /// The state as of the last reading or transaction.
    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// Gives `order` as the person called `by`, whose key is `key`. A refused order is recorded too.
    pub fn give_order(
        &mut self,
        by: &str,
        order: GuardOrder<'_>,
        key: &SecretKey,
    ) -> Result<GuardRow, TrailFileError> {
        let signed = |guard: &Guard, now, prev| {
            let row = guard.decide_order(by, order, now);
            vec![GuardRow { signature: Some(key.sign(&row.signed_text(prev))), ..row }]
        };
        Ok(self.transact(signed)?.remove(0))
    }

    /// Under the file's lock, appends and applies the rows that `decide` returns, given the guard, the time
    /// and the trail's head. Rows that matter are synced to disk before this returns.
    pub(crate) fn transact(
        &mut self,
        decide: impl FnOnce(&Guard, Moment, Hash) -> Vec<GuardRow>,
    ) -> Result<Vec<GuardRow>, TrailFileError> {
        self.file.lock().map_err(|error| self.io_error(error))?;
        let rows = self.append(decide);
        self.file.unlock().map_err(|error| self.io_error(error))?;
        rows
    }

    /// Applies the complete rows that other processes have added.
    pub(crate) fn refresh(&mut self) -> Result<(), TrailFileError> {
        if self.length()? == self.offset {
            return Ok(());
        }
        let mut reader = BufReader::new(&self.file);
        reader.seek(SeekFrom::Start(self.offset)).map_err(|error| self.io_error(error))?;
        let mut line = Vec::new();
        loop {
            line.clear();
            reader
                .by_ref()
                .take(MAX_ROW_BYTES)
                .read_until(b'\n', &mut line)
                .map_err(|error| self.io_error(error))?;
            if !line.ends_with(b"\n") {
                return Ok(());
            }
            let (prev, number) = (self.verified.head, self.verified.rows + 1);
            let mut verified = self.verified.clone();
            let row =
                verified.verify_next(&line).and_then(|row| Ok(serde_json::from_value::<GuardRow>(row)?));
            let row = row.map_err(|defect| self.invalid_row_error(number, defect))?;
            if !Guard::needs_signature(&row) || is_signed(&self.guard, &row, prev) {
                self.guard.apply(&row);
            }
            self.verified = verified;
            self.offset += line.len() as u64;
        }
    }

    /// Copies the trail to `out` and closes the copy, so that it verifies as whole. Returns the copy's head.
    pub fn export(&self, out: &mut impl Write) -> io::Result<Hash> {
        io::copy(&mut File::open(&self.path)?.take(self.offset), out)?;
        let mut chain = Chain::resume(LIVE_LABEL, &self.verified);
        let header = RowHeader { actor: "guard", action: END_ACTION, target: "copy", outcome: "exported" };
        GuardRow::new(now(), GuardRowKind::Note, header).append_to(&mut chain);
        out.write_all(chain.text().as_bytes()).map(|()| chain.head())
    }

    fn open_unread(folder: &Path, plan: &Arc<Plan>) -> Result<Self, TrailFileError> {
        let path = Self::path_in(folder);
        let open = || File::options().read(true).append(true).create(true).mode(0o600).open(&path);
        let file = fs::create_dir_all(folder)
            .and_then(|()| open())
            .map_err(|error| TrailFileError::Io(path.clone(), error))?;
        let trail =
            Self { path, file, offset: 0, verified: VerifiedTrail::default(), guard: Guard::new(plan) };
        trail.check_version().map(|()| trail)
    }

    /// Fails if a later release wrote the first row. Any other defect is left for `refresh` to find, since a
    /// damaged trail must not prevent a stop.
    fn check_version(&self) -> Result<(), TrailFileError> {
        let mut first = Vec::new();
        let mut reader = BufReader::new(&self.file).take(MAX_TAIL_BYTES);
        reader.read_until(b'\n', &mut first).map_err(|error| self.io_error(error))?;
        match VerifiedTrail::default().verify_next(&first) {
            Err(defect @ TrailDefect::Newer(_)) => Err(self.invalid_row_error(1, defect)),
            _ => Ok(()),
        }
    }

    fn append(
        &mut self,
        decide: impl FnOnce(&Guard, Moment, Hash) -> Vec<GuardRow>,
    ) -> Result<Vec<GuardRow>, TrailFileError> {
        self.refresh()?;
        // A partial row is a write that a kill cut off. Nothing was done on the strength of it, so it is
        // dropped.
        if self.length()? > self.offset {
            self.file.set_len(self.offset).map_err(|error| self.io_error(error))?;
        }
        let (mut chain, now) = (Chain::resume(LIVE_LABEL, &self.verified), now());
        if self.verified.rows == 0 {
            append_opening_row(&mut chain, now);
        }
        let rows = decide(&self.guard, now, chain.head());
        for row in &rows {
            row.append_to(&mut chain);
        }
        self.file.write_all(chain.text().as_bytes()).map_err(|error| self.io_error(error))?;
        if !rows.iter().all(is_safe_to_lose) {
            self.file.sync_data().map_err(|error| self.io_error(error))?;
        }
        self.refresh().map(|()| rows)
    }

    /// Continues the chain from the file's last row, without applying any. If that row cannot be read,
    /// nothing is skipped.
    fn skip_to_end(&mut self) -> io::Result<()> {
        let start = self.file.metadata()?.len().saturating_sub(MAX_TAIL_BYTES);
        let mut tail = Vec::new();
        self.file.seek(SeekFrom::Start(start)).and_then(|_| self.file.read_to_end(&mut tail))?;
        let Some(end) = tail.iter().rposition(|byte| *byte == b'\n') else { return Ok(()) };
        let last_row = tail[..end].rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        if let Ok(ChainPosition { seq, hash }) = serde_json::from_slice(last_row) {
            self.verified.rows = seq.saturating_add(1);
            self.verified.head = hash;
            self.offset = start + end as u64 + 1;
        }
        Ok(())
    }

    /// The file's length. Fails if the file has been moved or replaced, or is shorter than what has been applied.
    fn length(&self) -> Result<u64, TrailFileError> {
        let open = self.file.metadata().map_err(|error| self.io_error(error))?;
        let in_place = fs::metadata(&self.path)
            .is_ok_and(|named| (named.dev(), named.ino()) == (open.dev(), open.ino()));
        if in_place && open.len() >= self.offset {
            Ok(open.len())
        } else {
            Err(TrailFileError::Replaced(self.path.clone()))
        }
    }

    fn invalid_row_error(&self, line: u64, defect: TrailDefect) -> TrailFileError {
        match defect {
            TrailDefect::Newer(_) => TrailFileError::Newer(self.path.clone(), defect),
            _ => TrailFileError::Broken(self.path.clone(), line, defect),
        }
    }

    fn io_error(&self, error: io::Error) -> TrailFileError {
        TrailFileError::Io(self.path.clone(), error)
    }
}

/// Whether a power cut that lost `row` would lose no spending, no approval and no record of what the agent has read.
fn is_safe_to_lose(row: &GuardRow) -> bool {
    let is_public_result = row.step == GuardRowKind::Result && row.data_class == DataClass::Public;
    !matches!(row.step, GuardRowKind::Order | GuardRowKind::Protection)
        && row.doubted.is_none()
        && (row.is_blocked() || is_public_result)
}

/// Whether the order in `row`, which follows the hash `prev`, is signed by a person who may give it.
fn is_signed(guard: &Guard, row: &GuardRow, prev: Hash) -> bool {
    let key = guard.author_of(row).and_then(|person| person.key.as_ref()?.parse::<PublicKey>().ok());
    key.zip(row.signature.as_ref())
        .is_some_and(|(key, signature)| key.has_signed(&row.signed_text(prev), signature))
}
