//! The user's own guard: a program that answers each line of JSON on its input with one on its output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::thread;
use std::time::Duration;

use dryworld_audit::secret_values_in_command;
use dryworld_guard::{Enforcer, EnforcerError, GuardAnswer, GuardMessage};
use dryworld_world::SimTime;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
use tracing::info;

use crate::log_filter::PROCESS_LOG;
use crate::stderr_relay::StderrRelay;

const PROTOCOL_VERSION: u32 = 1;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The limit is high because one answer can be the guard's whole log.
const MAX_ANSWER_BYTES: u64 = 256 << 20;

/// The running process of the user's own guard. Dropping it kills its process group.
pub struct GuardProgram {
    child: Child,
    requests: Sender<String>,
    answers: Receiver<Vec<u8>>,
    /// The first failure. After one, a late answer could be mistaken for the answer to the next message, so
    /// the guard is never asked again.
    failure: Option<EnforcerError>,
    _stderr: StderrRelay,
}

impl GuardProgram {
    /// Starts the shell command `command`. Its standard error goes to this process's, redacted.
    pub fn start(command: &str) -> io::Result<Self> {
        let mut child = Command::new("sh")
            .args(["-c", command])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        info!(target: PROCESS_LOG, pid = child.id(), "guard started");
        let secrets = secret_values_in_command(&shlex::split(command).unwrap_or_default());
        let stderr = StderrRelay::start(child.stderr.take().expect("it is piped"), secrets);
        let (requests, unsent) = channel::<String>();
        let (answer_sender, answers) = sync_channel(1);
        // Threads do the blocking I/O, so that a guard that neither reads nor writes cannot block the run.
        thread::spawn(move || unsent.iter().try_for_each(|line| input.write_all(line.as_bytes())));
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            loop {
                let mut line = Vec::new();
                let read = output.by_ref().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line);
                if !read.is_ok_and(|length| length > 0) || answer_sender.send(line).is_err() {
                    return;
                }
            }
        });
        Ok(Self { child, requests, answers, failure: None, _stderr: stderr })
    }
}

impl Enforcer for GuardProgram {
    fn tell(&mut self, time: SimTime, message: GuardMessage<'_>) -> Result<GuardAnswer, EnforcerError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let mut line = json!(message);
        line["version"] = PROTOCOL_VERSION.into();
        line["time"] = json!(time);
        // If the guard has ended, the wait for its answer reports that.
        let _ = self.requests.send(format!("{line}\n"));
        let answer = match self.answers.recv_timeout(ANSWER_TIMEOUT) {
            Ok(line) => {
                serde_json::from_slice(&line).map_err(|error| EnforcerError::BadAnswer(error.to_string()))
            }
            Err(RecvTimeoutError::Timeout) => Err(EnforcerError::TimedOut(ANSWER_TIMEOUT.as_secs())),
            Err(RecvTimeoutError::Disconnected) => Err(EnforcerError::Ended),
        };
        answer.inspect_err(|failure| self.failure = Some(failure.clone()))
    }
}

impl Drop for GuardProgram {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        if let Ok(status) = self.child.wait() {
            info!(target: PROCESS_LOG, pid = self.child.id(), "guard ended ({status})");
        }
    }
}
