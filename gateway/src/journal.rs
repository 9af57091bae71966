//! A guard whose state is a file: the trail, which any number of proxies and owners' commands share.
//!
//! To act, each takes the file's lock, reads what the others have added, decides, and appends. So an
//! approval is spent once however many processes race for it, and nothing but the trail has to survive a
//! kill. An order that lets the agent do more counts only if it is signed by a person in the plan, so being
//! able to write the file is not enough to give one.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_audit::{
    Chain, Detail, END_ACTION, FORMAT_VERSION, Hash, LIVE_LABEL, MAX_ROW_BYTES, PublicKey, Row, START_ACTION,
    SecretKey, TrailDefect, VerifiedTrail,
};
use dryworld_guard::{DataClass, Guard, GuardOrder, GuardRow, GuardRowKind, Plan};
use dryworld_units::Moment;
use serde_json::Value;

const FILE_NAME: &str = "trail.jsonl";
/// No row that a guard writes is longer.
const MAX_TAIL_BYTES: u64 = 1 << 20;

/// Why the trail cannot be trusted or written. Until it can, the guard blocks everything.
#[derive(Debug, thiserror::Error)]
pub enum TrailFileError {
    /// The file could not be read or written.
    #[error("{0}: {1}")]
    Io(PathBuf, io::Error),
    /// A row is not where it should be.
    #[error("{0}:{1}: {2}. Find out why before you move it away and start afresh")]
    Broken(PathBuf, u64, TrailDefect),
    /// A later release keeps this trail.
    #[error("{0}: {1}")]
    Newer(PathBuf, TrailDefect),
    /// The file is not the one that was opened, or is shorter.
    #[error("{0} was cut, moved or replaced while in use")]
    Replaced(PathBuf),
}

/// A guard and its trail on disk.
pub struct GuardTrail {
    path: PathBuf,
    file: File,
    /// How much of the file has been applied.
    offset: u64,
    verified: VerifiedTrail,
    guard: Guard,
}

fn now() -> Moment {
    jiff::Timestamp::now().into()
}

impl GuardTrail {
    /// The trail in the state `folder`.
    pub fn path_in(folder: &Path) -> PathBuf {
        folder.join(FILE_NAME)
    }

    /// Opens the trail in `folder`, or starts one, and applies all of it.
    pub fn open(folder: &Path, plan: &Arc<Plan>) -> Result<Self, TrailFileError> {
        let mut journal = Self::open_unread(folder, plan)?;
        // A long trail is read before the lock is taken, so that nobody waits for it.
        journal.refresh()?;
        journal.transact(|_, _, _| Vec::new())?;
        Ok(journal)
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
        let mut journal = Self::open_unread(folder, plan)?;
        journal.skip_to_end().map_err(|error| journal.io_error(error))?;
        journal.give_order(by, GuardOrder::Stop(everyone), key)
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
            let entry = guard.decide_order(by, order, now);
            vec![GuardRow { signature: Some(key.sign(&entry.signed_text(prev))), ..entry }]
        };
        Ok(self.transact(signed)?.remove(0))
    }

    /// Appends what `decide` makes of the state, the time and the head. What matters is synced before this returns.
    pub(crate) fn transact(
        &mut self,
        decide: impl FnOnce(&Guard, Moment, Hash) -> Vec<GuardRow>,
    ) -> Result<Vec<GuardRow>, TrailFileError> {
        self.file.lock().map_err(|error| self.io_error(error))?;
        let entries = self.append(decide);
        self.file.unlock().map_err(|error| self.io_error(error))?;
        entries
    }

    /// Applies the whole rows that others have added.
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
            let mut so_far = self.verified.clone();
            let entry =
                so_far.verify_next(&line).and_then(|row| Ok(serde_json::from_value::<GuardRow>(row)?));
            let entry = entry.map_err(|flaw| self.invalid_row_error(number, flaw))?;
            if !Guard::needs_signature(&entry) || is_signed(&self.guard, &entry, prev) {
                self.guard.apply(&entry);
            }
            (self.verified, self.offset) = (so_far, self.offset + line.len() as u64);
        }
    }

    /// Copies the trail to `out` and closes the copy, so that it verifies as whole. Returns the copy's head.
    pub fn export(&self, out: &mut impl Write) -> io::Result<Hash> {
        io::copy(&mut File::open(&self.path)?.take(self.offset), out)?;
        let mut chain = Chain::resume(LIVE_LABEL, &self.verified);
        GuardRow::new(now(), GuardRowKind::Note, ["guard", END_ACTION, "copy", "exported"])
            .append_to(&mut chain);
        out.write_all(chain.text().as_bytes()).map(|()| chain.head())
    }

    fn open_unread(folder: &Path, plan: &Arc<Plan>) -> Result<Self, TrailFileError> {
        let path = Self::path_in(folder);
        let open = || File::options().read(true).append(true).create(true).mode(0o600).open(&path);
        let file = fs::create_dir_all(folder)
            .and_then(|()| open())
            .map_err(|error| TrailFileError::Io(path.clone(), error))?;
        let journal =
            Self { path, file, offset: 0, verified: VerifiedTrail::default(), guard: Guard::new(plan) };
        journal.check_version().map(|()| journal)
    }

    /// Any other flaw is left to whoever reads on, since none may keep a stop out.
    fn check_version(&self) -> Result<(), TrailFileError> {
        let mut first = Vec::new();
        let read = BufReader::new(&self.file).take(MAX_TAIL_BYTES).read_until(b'\n', &mut first);
        match read
            .map(|_| VerifiedTrail::default().verify_next(&first))
            .map_err(|error| self.io_error(error))?
        {
            Err(flaw @ TrailDefect::Newer(_)) => Err(self.invalid_row_error(1, flaw)),
            _ => Ok(()),
        }
    }

    fn append(
        &mut self,
        decide: impl FnOnce(&Guard, Moment, Hash) -> Vec<GuardRow>,
    ) -> Result<Vec<GuardRow>, TrailFileError> {
        self.refresh()?;
        // Half a row is a write that was cut off by a kill, and nothing was ever done on the strength of it.
        if self.length()? > self.offset {
            self.file.set_len(self.offset).map_err(|error| self.io_error(error))?;
        }
        let (mut chain, now) = (Chain::resume(LIVE_LABEL, &self.verified), now());
        if self.verified.rows == 0 {
            let details = &[("format", Detail::Number(FORMAT_VERSION))];
            chain.append(Row {
                time: now.timestamp(),
                actor: "guard",
                action: START_ACTION,
                target: "guard",
                outcome: "ok",
                details,
            });
        }
        let entries = decide(&self.guard, now, chain.head());
        for entry in &entries {
            entry.append_to(&mut chain);
        }
        // To lose one of these to a power cut would lose no spending, approval or knowledge.
        let is_minor = |entry: &GuardRow| {
            ![GuardRowKind::Order, GuardRowKind::Protection].contains(&entry.step)
                && entry.doubted.is_none()
                && (entry.is_blocked()
                    || (entry.step == GuardRowKind::Result && entry.data_class == DataClass::Public))
        };
        let written = self.file.write_all(chain.text().as_bytes());
        written
            .and_then(|()| if entries.iter().all(is_minor) { Ok(()) } else { self.file.sync_data() })
            .map_err(|error| self.io_error(error))?;
        self.refresh().map(|()| entries)
    }

    /// If the last row cannot be found, nothing is skipped.
    fn skip_to_end(&mut self) -> io::Result<()> {
        let start = self.file.metadata()?.len().saturating_sub(MAX_TAIL_BYTES);
        let mut tail = Vec::new();
        self.file.seek(SeekFrom::Start(start)).and_then(|_| self.file.read_to_end(&mut tail))?;
        let Some(end) = tail.iter().rposition(|byte| *byte == b'\n') else { return Ok(()) };
        let last: Value =
            serde_json::from_slice(tail[..end].rsplit(|byte| *byte == b'\n').next().unwrap_or_default())
                .unwrap_or_default();
        if let (Some(seq), Some(Ok(head))) = (last["seq"].as_u64(), last["hash"].as_str().map(str::parse)) {
            (self.verified.rows, self.verified.head, self.offset) =
                (seq.saturating_add(1), head, start + end as u64 + 1);
        }
        Ok(())
    }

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

    fn invalid_row_error(&self, line: u64, flaw: TrailDefect) -> TrailFileError {
        match flaw {
            TrailDefect::Newer(_) => TrailFileError::Newer(self.path.clone(), flaw),
            _ => TrailFileError::Broken(self.path.clone(), line, flaw),
        }
    }

    fn io_error(&self, error: io::Error) -> TrailFileError {
        TrailFileError::Io(self.path.clone(), error)
    }
}

fn is_signed(guard: &Guard, entry: &GuardRow, prev: Hash) -> bool {
    let key = guard.author_of(entry).and_then(|person| person.key.as_ref()?.parse::<PublicKey>().ok());
    key.zip(entry.signature.as_ref())
        .is_some_and(|(key, signature)| key.has_signed(&entry.signed_text(prev), signature))
}
