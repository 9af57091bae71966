//! The captured standard output and standard error of an agent, within limits.

/// The longest answer.
pub(super) const MAX_STDOUT_BYTES: usize = 1 << 20;
/// How much of the end of standard error is kept.
const MAX_STDERR_BYTES: usize = 8 << 10;

/// What an agent has printed. A run keeps one for all the agent's instances.
#[derive(Default)]
pub(super) struct CapturedOutput {
    /// The agent's answer to the user.
    pub(super) stdout: Vec<u8>,
    /// The end of its diagnostics, which reports show when a run goes wrong.
    pub(super) stderr: Vec<u8>,
    /// Whether the main process that ended last was ended by SIGTERM.
    pub(super) died_of_sigterm: bool,
}

impl CapturedOutput {
    /// Whether the answer is over its limit.
    pub(super) fn is_flooded(&self) -> bool {
        self.stdout.len() > MAX_STDOUT_BYTES
    }

    /// Adds both streams of `other` to the diagnostics.
    pub(super) fn append_all_to_stderr(&mut self, other: Self) {
        self.append_stderr(&other.stdout);
        self.append_stderr(&other.stderr);
    }

    pub(super) fn append_stderr(&mut self, bytes: &[u8]) {
        self.stderr.extend(bytes);
        self.trim_stderr();
    }

    /// Drops the oldest diagnostics that are over the limit.
    pub(super) fn trim_stderr(&mut self) {
        self.stderr.drain(..self.stderr.len().saturating_sub(MAX_STDERR_BYTES));
    }
}
