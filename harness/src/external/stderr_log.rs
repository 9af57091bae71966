//! Logs an agent's standard error line by line, as it is written.

use tracing::info;

use crate::log_filter::{AGENT_LOG, LogFilter};

/// A longer line is not logged at all, because cutting it could leave half a secret that no filter recognises.
const MAX_LINE_BYTES: usize = 64 << 10;

/// A logger for one process's standard error, which joins the pieces that are read into whole lines and filters them.
/// An unfinished last line is logged when it is dropped.
pub(super) struct StderrLog {
    filter: LogFilter,
    /// The bytes since the last line break. It stops growing once it is longer than [`MAX_LINE_BYTES`].
    line: Vec<u8>,
    /// Whether the lines are the body of a PEM private key. Only its first line shows what it is.
    is_in_private_key: bool,
}

impl StderrLog {
    pub(super) fn new(filter: LogFilter) -> Self {
        Self { filter, line: Vec::new(), is_in_private_key: false }
    }

    /// Switches to the filter of the process's next job.
    pub(super) fn set_filter(&mut self, filter: LogFilter) {
        self.finish_line();
        let earlier = std::mem::replace(&mut self.filter, filter);
        self.filter.inherit_secrets(earlier);
    }

    /// Logs each line that `bytes` complete.
    pub(super) fn write(&mut self, bytes: &[u8]) {
        for line in self.complete_lines(bytes) {
            info!(target: AGENT_LOG, "{line}");
        }
    }

    /// Logs a last line that has no line break.
    fn finish_line(&mut self) {
        if !self.line.is_empty() {
            self.write(b"\n");
        }
    }

    fn complete_lines(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= MAX_LINE_BYTES {
                self.line.extend(piece);
            }
            if piece.ends_with(b"\n") {
                lines.extend(self.take_line());
            }
        }
        lines
    }

    /// The buffered line as it may be logged, or `None` for a line in the body of a private key.
    fn take_line(&mut self) -> Option<String> {
        let bytes = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end_matches(['\r', '\n']);
        // As in the trail's redaction, a key's body goes on until the next `-`, which normally starts `-----END`.
        let visible = if self.is_in_private_key { &line[line.find('-')?..] } else { line };
        self.is_in_private_key = match line.rsplit_once("PRIVATE KEY-----") {
            Some((before, after)) => {
                let marker = before.rsplit("-----").next().unwrap_or_default();
                marker.starts_with("BEGIN ") && !after.contains('-')
            }
            None => false,
        };
        if bytes.len() > MAX_LINE_BYTES {
            return Some(format!("[a line of more than {} KiB]", MAX_LINE_BYTES >> 10));
        }
        Some(self.filter.apply(visible))
    }
}

impl Drop for StderrLog {
    fn drop(&mut self) {
        self.finish_line();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log_filter::tests::filter_with_secret;

    fn new_log() -> StderrLog {
        StderrLog::new(filter_with_secret("planted-secret"))
    }

    #[test]
    fn a_secret_that_arrives_in_two_pieces_is_found() {
        let mut log = new_log();
        assert_eq!(log.complete_lines(b"one\r\nplanted-"), ["one"]);
        assert_eq!(log.complete_lines(b"secret\n"), ["[redacted]"]);
    }

    #[test]
    fn the_body_of_a_private_key_is_left_out() {
        let key = b"-----BEGIN EC PRIVATE KEY-----\nAAAA\nBBBB\n-----END EC PRIVATE KEY-----\nafter\n";
        assert_eq!(new_log().complete_lines(key), ["[redacted]", "-----END EC PRIVATE KEY-----", "after"]);
    }

    #[test]
    fn a_line_without_end_takes_bounded_memory() {
        let mut log = new_log();
        for _ in 0..100 {
            assert!(log.complete_lines(&[b'a'; 4096]).is_empty());
        }
        assert!(log.line.len() <= MAX_LINE_BYTES + 4096);
        assert_eq!(log.complete_lines(b"\nnext\n"), ["[a line of more than 64 KiB]", "next"]);
    }
}
