//! The live guard's trail: the files that are its whole state, and that any number of proxies and owners'
//! commands share.
//!
//! To act, each process takes the current file's lock, reads what the others have added, decides, and appends. So an
//! approval is used once however many processes race for it, and nothing but the trail has to survive a kill.
//! An order that lets the agent do more counts only if a person in the plan has signed it, so being able to
//! write the files is not enough to approve a call. It is enough to make a guard that starts later forget things.

mod checkpoint;
mod error;
mod pending_stop;
mod row_count;
mod segments;

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dryworld_audit::{
    Chain, Detail, END_ACTION, FORMAT_VERSION, Hash, LIVE_LABEL, MAX_ROW_BYTES, PublicKey, Row, SecretKey,
    TrailDefect, VerifiedTrail,
};
use dryworld_guard::{
    DataClass, Guard, GuardOrder, GuardRow, GuardRowKind, Plan, RowHeader, append_opening_row,
};
use dryworld_units::Moment;

use checkpoint::{Checkpoint, PlacedOrder};
use pending_stop::PendingStop;
use segments::Segment;

pub use error::TrailFileError;
pub use segments::WholeTrail;

/// An open trail, and the [`Guard`] that results from applying its rows.
pub struct GuardTrail {
    folder: PathBuf,
    segment: Segment,
    /// How many bytes of the segment have been applied.
    offset: u64,
    /// The hash chain up to `offset`.
    verified: VerifiedTrail,
    guard: Guard,
    /// The latest order on each request for approval whose decision still stands, by its id.
    decisions: BTreeMap<String, PlacedOrder>,
    /// The size in bytes at which a segment is sealed. Only a proxy has one, and only a proxy saves checkpoints.
    segment_bytes: Option<u64>,
    /// Whether the rows from before it was opened are still being read.
    is_catching_up: bool,
    /// The file of a pending stop that has its row, and could not be removed.
    last_recorded_stop: Option<PathBuf>,
}

/// Where a stop has been put.
pub enum StopOutcome {
    /// In the trail, as this row.
    Recorded(Box<GuardRow>),
    /// In a file of its own, because the trail could not be written.
    Pending {
        /// That file.
        file: PathBuf,
        /// What is wrong with the trail.
        cause: TrailFileError,
    },
}

pub(crate) fn now() -> Moment {
    jiff::Timestamp::now().into()
}

impl GuardTrail {
    /// Whether a guard has ever kept its trail in `folder`.
    pub fn has_been_in(folder: &Path) -> bool {
        segments::current_path(folder).exists() || row_count::read(folder).is_some()
    }

    /// Opens the trail in `folder`, or starts one, and applies the rows after the agent's checkpoint. With `segment_bytes`,
    /// it starts a new segment whenever the current one has reached that size.
    pub fn open(folder: &Path, plan: &Arc<Plan>, segment_bytes: Option<u64>) -> Result<Self, TrailFileError> {
        let counted_rows = row_count::read(folder);
        let mut trail = Self { segment_bytes, ..Self::open_unread(folder, plan)? };
        if trail.segment.first_seq > 0 && !trail.resume_from_checkpoint() {
            trail.segment = Segment::open_at(folder, 0)?;
        }
        // A long trail is read before the lock is taken, so that nobody waits for it.
        trail.refresh()?;
        trail.check_row_count(counted_rows)?;
        trail.is_catching_up = false;
        trail.transact(|_, _, _| Vec::new())?;
        Ok(trail)
    }

    /// Stops the agent, or everyone, without reading more than the first row and the last. So a stop takes hold at once,
    /// however long the trail is. `on_wait` is called if this must wait for the disk, while it keeps every call waiting too.
    pub fn stop(
        folder: &Path,
        plan: &Arc<Plan>,
        everyone: bool,
        (by, key): (&str, &SecretKey),
        on_wait: impl FnOnce(),
    ) -> Result<StopOutcome, TrailFileError> {
        let record = || {
            let counted_rows = row_count::read(folder);
            let mut trail = Self::open_unread(folder, plan)?;
            trail.skip_to_end()?;
            trail.check_row_count(counted_rows)?;
            trail.give_order(by, GuardOrder::Stop(everyone), key)
        };
        match record() {
            Ok(row) => Ok(StopOutcome::Recorded(Box::new(row))),
            Err(error @ TrailFileError::Newer(..)) => Err(error),
            Err(cause) => {
                let stop = PendingStop::new(folder, &plan.spec().agent, everyone);
                match stop.leave(folder, by, on_wait) {
                    Ok(()) => Ok(StopOutcome::Pending { file: stop.path, cause }),
                    Err(error) => Err(TrailFileError::Io(stop.path, error)),
                }
            }
        }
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
        self.lock_current_segment()?;
        let rows = self.record_pending_stops().and_then(|()| self.append(decide));
        if rows.is_ok() && self.segment_bytes.is_some_and(|limit| self.offset >= limit) {
            self.seal_segment();
        }
        self.segment.file.unlock().map_err(|error| self.segment.io_error(error))?;
        rows
    }

    /// Applies what other processes have added: their rows, and any stop that waits beside the trail.
    pub(crate) fn poll(&mut self) -> Result<(), TrailFileError> {
        self.refresh()?;
        if !self.pending_stops().is_empty() {
            self.transact(|_, _, _| Vec::new())?;
        }
        Ok(())
    }

    /// Whether the disk has no room left for rows.
    pub(crate) fn is_disk_full(&self) -> bool {
        rustix::fs::statvfs(&self.folder).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail == 0)
    }

    /// Copies every segment to `out` and closes the copy, so that it verifies as whole. Returns the copy's head.
    pub fn export(&self, out: &mut impl Write) -> io::Result<Result<Hash, TrailFileError>> {
        let mut copied = VerifiedTrail::default();
        let mut line = Vec::new();
        while copied.rows < self.verified.rows {
            let mut segment = match Segment::open_at(&self.folder, copied.rows) {
                Ok(segment) => segment,
                Err(error) => return Ok(Err(error)),
            };
            segment.file.rewind()?;
            let mut reader = BufReader::new(&segment.file);
            while copied.rows < self.verified.rows && read_row(&mut reader, &mut line)? {
                let number = copied.rows - segment.first_seq + 1;
                if let Err(defect) = copied.verify_next(&line) {
                    return Ok(Err(TrailFileError::of_row(segment.path, number, defect)));
                }
                out.write_all(&line)?;
            }
            if copied.rows == segment.first_seq {
                return Ok(Err(TrailFileError::Missing(segment.path)));
            }
        }
        let mut chain = Chain::resume(LIVE_LABEL, &copied);
        let header = RowHeader { actor: "guard", action: END_ACTION, target: "copy", outcome: "exported" };
        GuardRow::new(now(), GuardRowKind::Note, header).append_to(&mut chain);
        out.write_all(chain.text().as_bytes()).map(|()| Ok(chain.head()))
    }

    fn open_unread(folder: &Path, plan: &Arc<Plan>) -> Result<Self, TrailFileError> {
        fs::create_dir_all(folder)
            .map_err(|error| TrailFileError::Io(segments::current_path(folder), error))?;
        let segment = Segment::open_current(folder, row_count::read(folder).is_none())?;
        // Any other defect is left for `refresh` to find, since a damaged trail must not prevent a stop.
        if let Err(defect @ TrailDefect::Newer(_)) =
            VerifiedTrail::default().verify_next(&segment.first_row()?)
        {
            return Err(TrailFileError::Newer(segment.path, defect));
        }
        Ok(Self {
            folder: folder.to_owned(),
            segment,
            offset: 0,
            verified: VerifiedTrail::default(),
            guard: Guard::new(plan),
            decisions: BTreeMap::new(),
            segment_bytes: None,
            is_catching_up: true,
            last_recorded_stop: None,
        })
    }

    fn agent(&self) -> &str {
        &self.guard.plan().spec().agent
    }

    /// Goes to the segment that the agent's checkpoint is for. False if there is none to use.
    fn resume_from_checkpoint(&mut self) -> bool {
        let Some(checkpoint) = Checkpoint::load(&self.folder, self.agent()) else { return false };
        let Ok(segment) = Segment::open_at(&self.folder, checkpoint.rows) else { return false };
        self.segment = segment;
        self.verified.rows = checkpoint.rows;
        self.verified.head = checkpoint.head;
        self.guard = Guard::with_state(self.guard.plan(), checkpoint.state);
        for order in checkpoint.decisions.into_iter().filter(|order| order.row.is_decision()) {
            self.apply(order.row, order.prev);
        }
        true
    }

    /// Continues the chain from the last row, without applying any. If that row cannot be read, nothing is skipped.
    fn skip_to_end(&mut self) -> Result<(), TrailFileError> {
        if let Some((position, end)) = self.segment.last_row()? {
            self.verified.rows = position.seq.saturating_add(1);
            self.verified.head = position.hash;
            self.offset = end;
        }
        Ok(())
    }

    /// `counted_rows` must have been read before the trail was.
    fn check_row_count(&self, counted_rows: Option<u64>) -> Result<(), TrailFileError> {
        if self.verified.rows < counted_rows.unwrap_or(0) {
            return Err(TrailFileError::Missing(self.segment.path.clone()));
        }
        Ok(())
    }

    /// Applies the complete rows that other processes have added, in this segment and in any after it.
    fn refresh(&mut self) -> Result<(), TrailFileError> {
        loop {
            // This is asked first, because a segment that has been sealed gets no more rows.
            let is_current = self.segment.is_current(&self.folder)?;
            if !is_current && let Some(restored) = self.restored_copy() {
                self.segment = restored;
                continue;
            }
            self.read_rows()?;
            if is_current {
                return Ok(());
            }
            if self.verified.rows == self.segment.first_seq {
                return Err(TrailFileError::Replaced(self.segment.path.clone()));
            }
            self.segment = Segment::open_at(&self.folder, self.verified.rows)?;
            self.offset = 0;
            self.save_checkpoint();
        }
    }

    /// The current segment, if it is another file with the rows that have been read, as when it is put back from a copy.
    fn restored_copy(&self) -> Option<Segment> {
        let current = Segment::open_current(&self.folder, false).ok()?;
        let is_copy = current.first_seq == self.segment.first_seq
            && self.segment.length().is_ok_and(|length| length == self.offset)
            && current.has_row_ending_at(self.offset, self.verified.head);
        is_copy.then_some(current)
    }

    fn read_rows(&mut self) -> Result<(), TrailFileError> {
        match self.segment.length()? {
            length if length == self.offset => return Ok(()),
            length if length < self.offset => {
                return Err(TrailFileError::Replaced(self.segment.path.clone()));
            }
            _ => {}
        }
        let file = self.segment.file.try_clone().map_err(|error| self.segment.io_error(error))?;
        let mut reader = BufReader::new(file);
        reader.seek(SeekFrom::Start(self.offset)).map_err(|error| self.segment.io_error(error))?;
        let mut line = Vec::new();
        while read_row(&mut reader, &mut line).map_err(|error| self.segment.io_error(error))? {
            let (prev, number) =
                (self.verified.head, self.verified.rows.saturating_sub(self.segment.first_seq) + 1);
            let mut verified = self.verified.clone();
            let row =
                verified.verify_next(&line).and_then(|row| Ok(serde_json::from_value::<GuardRow>(row)?));
            self.apply(
                row.map_err(|defect| TrailFileError::of_row(self.segment.path.clone(), number, defect))?,
                prev,
            );
            self.verified = verified;
            self.offset += line.len() as u64;
        }
        Ok(())
    }

    /// Applies `row`, which follows the hash `prev`, unless it is an order that lacks its signature.
    fn apply(&mut self, row: GuardRow, prev: Hash) {
        if Guard::needs_signature(&row) && !is_signed(&self.guard, &row, prev) {
            return;
        }
        self.guard.apply(&row);
        if row.is_decision() && row.target == self.agent() {
            self.decisions.insert(row.approval.clone().unwrap_or_default(), PlacedOrder { row, prev });
            self.decisions.retain(|id, _| self.guard.is_decided(id));
        }
    }

    /// Saves the state at the start of the segment that has just been entered. A guard whose plan is out of date does not,
    /// since it may have counted other people's orders than the plan in force would.
    fn save_checkpoint(&mut self) {
        if self.segment_bytes.is_none() || !(self.is_catching_up || self.guard.is_plan_current()) {
            return;
        }
        self.decisions.retain(|id, _| self.guard.is_decided(id));
        let decisions = self.decisions.values().cloned().collect();
        let checkpoint =
            Checkpoint::new(self.verified.rows, self.verified.head, self.guard.state().clone(), decisions);
        if let Err(error) = checkpoint.save(&self.folder, self.agent()) {
            tracing::warn!(target: "dryworld::guard", "cannot save a checkpoint, so the next start reads more: {error}");
        }
    }

    fn lock_current_segment(&mut self) -> Result<(), TrailFileError> {
        loop {
            self.segment.file.lock().map_err(|error| self.segment.io_error(error))?;
            if let Ok(true) = self.segment.is_current(&self.folder) {
                return Ok(());
            }
            self.segment.file.unlock().map_err(|error| self.segment.io_error(error))?;
            self.refresh()?;
        }
    }

    fn pending_stops(&self) -> Vec<PendingStop> {
        PendingStop::find(&self.folder, self.agent())
    }

    fn record_pending_stops(&mut self) -> Result<(), TrailFileError> {
        for stop in self.pending_stops() {
            // A file that cannot be removed goes on blocking everything, and must not fill the trail with rows.
            self.read_rows()?;
            if self.last_recorded_stop.as_ref() != Some(&stop.path) || !self.guard.is_stopped() {
                self.append(|guard, now, _| {
                    vec![guard.record_earlier_stop(&stop.author(), stop.everyone, now)]
                })?;
                self.last_recorded_stop = Some(stop.path.clone());
            }
            fs::remove_file(&stop.path).map_err(|error| TrailFileError::Io(stop.path, error))?;
            self.last_recorded_stop = None;
        }
        Ok(())
    }

    fn append(
        &mut self,
        decide: impl FnOnce(&Guard, Moment, Hash) -> Vec<GuardRow>,
    ) -> Result<Vec<GuardRow>, TrailFileError> {
        self.read_rows()?;
        // A partial row is a write that a kill cut off. Nothing was done on the strength of it, so it is
        // dropped.
        if self.segment.length()? > self.offset {
            self.segment.file.set_len(self.offset).map_err(|error| self.segment.io_error(error))?;
        }
        let (mut chain, now) = (Chain::resume(LIVE_LABEL, &self.verified), now());
        if self.verified.rows == 0 {
            append_opening_row(&mut chain, now);
        }
        let rows = decide(&self.guard, now, chain.head());
        for row in &rows {
            row.append_to(&mut chain);
        }
        self.segment.file.write_all(chain.text().as_bytes()).map_err(|error| self.segment.io_error(error))?;
        if !rows.iter().all(is_safe_to_lose) {
            self.segment.file.sync_data().map_err(|error| self.segment.io_error(error))?;
            row_count::write(&self.folder, chain.next_seq());
        }
        self.read_rows().map(|()| rows)
    }

    /// If this fails, rows go on being added to the same file, and the next one tries again.
    fn seal_segment(&self) {
        let mut chain = Chain::resume(LIVE_LABEL, &self.verified);
        chain.append(Row {
            time: now().timestamp(),
            actor: "guard",
            action: "trail.segment",
            target: "guard",
            outcome: "ok",
            details: &[("format", Detail::Number(FORMAT_VERSION))],
        });
        if let Err(error) = self.segment.seal(&self.folder, chain.text()) {
            tracing::warn!(target: "dryworld::guard", "cannot start a new segment of the trail: {error}");
        }
    }
}

/// Reads the next row into `line`. False if there is no complete one.
fn read_row(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    reader.take(MAX_ROW_BYTES).read_until(b'\n', line)?;
    Ok(line.ends_with(b"\n"))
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
