//! dryworld's side of a preloaded agent's clock.
//!
//! The life's folder has three files. `now` holds the run's time. Through the pipes `questions` and `answers`,
//! dryworld asks what the agent waits for, and tells it to skip time. Each question gets one answer, as a line of JSON.

use std::fs::File;
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use dryworld_units::Moment;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::unix::pipe;

/// A message to the agent's helper.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::external) enum Question {
    /// What is the agent waiting for?
    State,
    /// Move the monotonic clock on, unless the agent has done anything since the last answer.
    Skip { milliseconds: u64 },
}

/// A message from the agent's helper.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::external) enum Answer {
    /// The agent is at work, or waits for something that the helper cannot see.
    Busy,
    /// Every thread waits. `timer` is the first that will fire.
    Waiting { timer: Option<Timer>, peers: Vec<Peer> },
    /// The time has been skipped.
    Skipped,
}

/// A sleep or a timeout of the agent's.
#[derive(Deserialize)]
pub(in crate::external) struct Timer {
    /// How long until it fires.
    milliseconds: u64,
    /// The agent's date when it does, in milliseconds since 1970.
    date: u64,
}

impl Timer {
    pub(in crate::external) fn time_left(&self) -> Duration {
        Duration::from_millis(self.milliseconds)
    }

    /// The second in which it fires, since 1970.
    pub(in crate::external) fn second(&self) -> u64 {
        // A library that works out what is left of a timeout of one second passes on a little less.
        const ALLOWANCE_MILLISECONDS: u64 = 20;
        self.date.saturating_add(ALLOWANCE_MILLISECONDS) / 1000
    }
}

/// The other end of a TCP connection that the agent has made in this life.
#[derive(Deserialize)]
pub(in crate::external) struct Peer {
    pub(in crate::external) host: IpAddr,
    pub(in crate::external) port: u16,
}

/// The files through which one life's clock is kept.
pub(in crate::external) struct AgentClock {
    now: File,
    questions: File,
    answers: Lines<BufReader<pipe::Receiver>>,
}

impl AgentClock {
    pub(super) fn open(folder: &Path, now: Moment) -> io::Result<Self> {
        let clock = Self {
            now: File::create(folder.join("now"))?,
            questions: make_pipe(&folder.join("questions"))?,
            answers: BufReader::new(pipe::Receiver::from_file(make_pipe(&folder.join("answers"))?)?).lines(),
        };
        clock.set(now)?;
        Ok(clock)
    }

    /// Sets the date that the agent reads.
    pub(in crate::external) fn set(&self, now: Moment) -> io::Result<()> {
        self.now.write_all_at(&now.timestamp().as_second().to_le_bytes(), 0)
    }

    /// The last question must have been answered, so the pipe has room.
    pub(in crate::external) fn ask(&self, question: &Question) -> io::Result<()> {
        io::Write::write_all(&mut &self.questions, (serde_json::to_string(question)? + "\n").as_bytes())
    }

    /// It is cancel safe.
    pub(in crate::external) async fn next_answer(&mut self) -> Answer {
        match self.answers.next_line().await {
            Ok(Some(line)) => serde_json::from_str(&line).unwrap_or(Answer::Busy),
            _ => std::future::pending().await,
        }
    }
}

/// Makes a named pipe, and opens both its ends, so that neither side waits for the other to open it.
#[cfg(target_os = "linux")]
fn make_pipe(path: &Path) -> io::Result<File> {
    use rustix::fs::{CWD, Mode, mkfifoat};
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    File::options().read(true).write(true).open(path)
}

#[cfg(not(target_os = "linux"))]
fn make_pipe(_path: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}
