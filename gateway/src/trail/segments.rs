//! The files that a live trail is kept in.
//!
//! Rows are appended to `trail.jsonl`. Once that is large it is sealed as `trail-N.jsonl`, where N is the `seq` of its first
//! row, and a new `trail.jsonl` continues the chain. Joined in the order of their names, the files are one trail.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use dryworld_audit::Hash;
use serde::Deserialize;

use super::TrailFileError;

const CURRENT_NAME: &str = "trail.jsonl";
/// The next segment, while it is being written.
const NEXT_NAME: &str = "trail.next";
/// No row that a guard writes is longer.
const MAX_ROW_BYTES: u64 = 1 << 20;

/// The fields of a row that give its place in the hash chain.
#[derive(Deserialize)]
pub(super) struct ChainPosition {
    pub(super) seq: u64,
    pub(super) hash: Hash,
}

/// One open file of the trail.
pub(super) struct Segment {
    /// The name under which it was opened.
    pub(super) path: PathBuf,
    pub(super) file: File,
    /// The `seq` of its first row.
    pub(super) first_seq: u64,
}

pub(super) fn current_path(folder: &Path) -> PathBuf {
    folder.join(CURRENT_NAME)
}

pub(super) fn sealed_path(folder: &Path, first_seq: u64) -> PathBuf {
    folder.join(format!("trail-{first_seq:012}.jsonl"))
}

impl Segment {
    /// Opens the segment that rows are appended to. It is made if it is not there and `may_create`.
    pub(super) fn open_current(folder: &Path, may_create: bool) -> Result<Self, TrailFileError> {
        let path = current_path(folder);
        let opened = File::options().read(true).append(true).create(may_create).mode(0o600).open(&path);
        Self::of(path, opened)
    }

    /// Opens the segment whose first row is `first_seq`, whether or not it is sealed.
    pub(super) fn open_at(folder: &Path, first_seq: u64) -> Result<Self, TrailFileError> {
        // The current segment is tried first, because it may be sealed at any moment.
        let current = Self::open_current(folder, false)?;
        if current.first_seq == first_seq {
            return Ok(current);
        }
        if current.first_seq < first_seq {
            return Err(TrailFileError::Replaced(current.path));
        }
        let path = sealed_path(folder, first_seq);
        if !path.exists() {
            return Err(TrailFileError::SegmentMissing(path));
        }
        let opened = File::open(&path);
        Ok(Self { first_seq, ..Self::of(path, opened)? })
    }

    fn of(path: PathBuf, opened: io::Result<File>) -> Result<Self, TrailFileError> {
        match opened.and_then(|file| Ok((first_seq_of(&file)?, file))) {
            Ok((first_seq, file)) => Ok(Self { path, file, first_seq }),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(TrailFileError::Missing(path)),
            Err(error) => Err(TrailFileError::Io(path, error)),
        }
    }

    /// Whether rows are still appended to this file.
    pub(super) fn is_current(&self, folder: &Path) -> Result<bool, TrailFileError> {
        let open = self.file.metadata().map_err(|error| self.io_error(error))?;
        Ok(fs::metadata(current_path(folder)).is_ok_and(|named| is_same_file(&named, &open)))
    }

    pub(super) fn length(&self) -> Result<u64, TrailFileError> {
        self.file.metadata().map(|metadata| metadata.len()).map_err(|error| self.io_error(error))
    }

    pub(super) fn first_row(&self) -> Result<Vec<u8>, TrailFileError> {
        first_row_of(&self.file).map_err(|error| self.io_error(error))
    }

    /// The place of the last whole row, and the offset of its end. `None` if that row cannot be read.
    pub(super) fn last_row(&self) -> Result<Option<(ChainPosition, u64)>, TrailFileError> {
        let start = self.length()?.saturating_sub(MAX_ROW_BYTES);
        let (mut file, mut tail) = (&self.file, Vec::new());
        let read = file.seek(SeekFrom::Start(start)).and_then(|_| file.read_to_end(&mut tail));
        read.map_err(|error| self.io_error(error))?;
        let Some(end) = tail.iter().rposition(|byte| *byte == b'\n') else { return Ok(None) };
        let row = tail[..end].rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        Ok(serde_json::from_slice(row).ok().map(|position| (position, start + end as u64 + 1)))
    }

    /// Whether the row with this `hash` ends at the offset `end`.
    pub(super) fn has_row_ending_at(&self, end: u64, hash: Hash) -> bool {
        let expected = format!("{hash}\"}}\n");
        let mut found = vec![0; expected.len()];
        let start = end.saturating_sub(expected.len() as u64);
        self.file.read_exact_at(&mut found, start).is_ok() && found == expected.as_bytes()
    }

    /// Seals this segment, and starts the next with `first_row`. The caller holds its lock.
    ///
    /// There is a whole `trail.jsonl` at every moment. A kill in between leaves it with a second name, and the next
    /// attempt goes on from there.
    pub(super) fn seal(&self, folder: &Path, first_row: &str) -> io::Result<()> {
        self.file.sync_data()?;
        let next_path = folder.join(NEXT_NAME);
        let mut next = File::create(&next_path)?;
        next.set_permissions(self.file.metadata()?.permissions())?;
        next.write_all(first_row.as_bytes())?;
        next.sync_data()?;
        let sealed = sealed_path(folder, self.first_seq);
        if !fs::metadata(&sealed)
            .is_ok_and(|named| self.file.metadata().is_ok_and(|open| is_same_file(&named, &open)))
        {
            fs::hard_link(current_path(folder), sealed)?;
        }
        fs::rename(next_path, current_path(folder))?;
        File::open(folder)?.sync_all()
    }

    pub(super) fn io_error(&self, error: io::Error) -> TrailFileError {
        TrailFileError::Io(self.path.clone(), error)
    }
}

fn is_same_file(a: &fs::Metadata, b: &fs::Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

fn first_row_of(mut file: &File) -> io::Result<Vec<u8>> {
    let mut row = Vec::new();
    file.rewind()?;
    BufReader::new(file).take(MAX_ROW_BYTES).read_until(b'\n', &mut row)?;
    Ok(row)
}

/// It is 0 for a file whose first row cannot be read, which verifying it then reports.
fn first_seq_of(file: &File) -> io::Result<u64> {
    Ok(serde_json::from_slice(&first_row_of(file)?).map_or(0, |position: ChainPosition| position.seq))
}

/// A trail as one stream of rows: a file, after the sealed segments that it continues, if there are any.
pub struct WholeTrail {
    /// The path and the first `seq` of each file, in order.
    segments: Vec<(PathBuf, u64)>,
    /// The file that was asked for. It is opened first, since a guard may seal it while the others are read.
    last: File,
    /// The sealed segment that is being read, and how many have been opened.
    reading: Option<File>,
    opened: usize,
}

impl WholeTrail {
    /// Opens the trail that ends with the file at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let last = File::open(path)?;
        // A pipe cannot be read twice, and has no segments beside it.
        let first_seq = if last.metadata()?.is_file() { first_seq_of(&last)? } else { 0 };
        let mut whole = Self::ending_with(path, last, first_seq)?;
        if whole.last.metadata()?.is_file() {
            whole.last.rewind()?;
        }
        Ok(whole)
    }

    fn ending_with(path: &Path, last: File, first_seq: u64) -> io::Result<Self> {
        let mut segments = Vec::new();
        if first_seq > 0 {
            let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
            for entry in fs::read_dir(folder)? {
                let sealed = entry?.path();
                segments.extend(
                    first_seq_in_name(&sealed).filter(|seq| *seq < first_seq).map(|seq| (sealed, seq)),
                );
            }
            segments.sort_by_key(|(_, seq)| *seq);
        }
        segments.push((path.to_owned(), first_seq));
        Ok(Self { segments, last, reading: None, opened: 0 })
    }

    /// For a trail in several files, a sentence on where `line` of the whole trail is.
    pub fn locate(&self, line: u64) -> Option<String> {
        if let [(_, 0)] = self.segments[..] {
            return None;
        }
        let seq = line.saturating_sub(1);
        let Some((path, first_seq)) = self.segments.iter().rfind(|(_, first_seq)| *first_seq <= seq) else {
            let name = self.segments[0].0.display();
            return Some(format!("the segments before {name} are missing. Put them back beside it."));
        };
        Some(format!(
            "the trail is in {} files. Its line {line} is line {} of {}, unless the segment after that one is missing.",
            self.segments.len(),
            line - first_seq,
            path.display()
        ))
    }
}

fn first_seq_in_name(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.strip_prefix("trail-")?.strip_suffix(".jsonl")?.parse().ok()
}

impl Read for WholeTrail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(file) = &mut self.reading {
                let length = file.read(buffer)?;
                if length > 0 || buffer.is_empty() {
                    return Ok(length);
                }
                self.reading = None;
            }
            if self.opened + 1 == self.segments.len() {
                return self.last.read(buffer);
            }
            self.reading = Some(File::open(&self.segments[self.opened].0)?);
            self.opened += 1;
        }
    }
}
