//! Passes a child's standard error on to our own, redacted.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::ChildStderr;
use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use dryworld_audit::redacted_with;

/// A line that is longer is passed on in pieces.
const MAX_LINE_BYTES: u64 = 1 << 20;
/// How long to wait for the last lines. The pipe stays open if the child has left a process behind.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The thread that passes the text on. Drop it once the child has ended, to wait for the last lines.
pub(crate) struct StderrRelay {
    ended: Receiver<()>,
}

impl StderrRelay {
    /// `secrets` are taken out too, even where nothing names them.
    pub(crate) fn start(pipe: ChildStderr, secrets: Vec<String>) -> Self {
        let (running, ended) = channel();
        thread::spawn(move || {
            let _running = running;
            let mut pipe = BufReader::new(pipe);
            while let Some(lines) = next_lines(&mut pipe) {
                let _ = io::stderr().write_all(redacted_with(&lines, &secrets).as_bytes());
            }
        });
        Self { ended }
    }
}

impl Drop for StderrRelay {
    fn drop(&mut self) {
        let _ = self.ended.recv_timeout(DRAIN_TIMEOUT);
    }
}

/// The next line, and any whole lines that came with it, since a private key spans several. `None` at the end.
fn next_lines(pipe: &mut BufReader<ChildStderr>) -> Option<String> {
    let mut lines = Vec::new();
    pipe.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut lines).ok().filter(|length| *length > 0)?;
    if let Some(last_end) = pipe.buffer().iter().rposition(|byte| *byte == b'\n') {
        lines.extend(&pipe.buffer()[..=last_end]);
        pipe.consume(last_end + 1);
    }
    Some(String::from_utf8_lossy(&lines).into_owned())
}
