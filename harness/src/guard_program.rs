//! The user's own guard: a program that answers each line of JSON on its input with one on its output.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::thread;
use std::time::Duration;

use dryworld_guard::{Enforcer, GuardAnswer, GuardMessage};
use dryworld_world::SimTime;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

const PROTOCOL_VERSION: u32 = 1;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest answer is the whole log.
const MAX_ANSWER_BYTES: u64 = 256 << 20;

/// A running guard. Dropping it kills its process group.
pub struct GuardProgram {
    child: Child,
    requests: Sender<String>,
    answers: Receiver<Vec<u8>>,
    /// Once it has failed, a late answer could be taken for the next message's, so it is never asked again.
    failure: Option<String>,
}

impl GuardProgram {
    /// Starts the shell command `command`. Its standard error is ours.
    pub fn start(command: &str) -> io::Result<Self> {
        let mut child = Command::new("sh")
            .args(["-c", command])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let ((lines, unsent), (answered, answers)) = (channel::<String>(), sync_channel(1));
        // Threads do the waiting, so that a guard which neither reads nor writes cannot hold us.
        thread::spawn(move || unsent.iter().try_for_each(|line| input.write_all(line.as_bytes())));
        thread::spawn(move || {
            let mut output = BufReader::new(output);
            loop {
                let mut line = Vec::new();
                let read = output.by_ref().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line);
                if !read.is_ok_and(|length| length > 0) || answered.send(line).is_err() {
                    return;
                }
            }
        });
        Ok(Self { child, requests: lines, answers, failure: None })
    }
}

impl Enforcer for GuardProgram {
    fn tell(&mut self, time: SimTime, message: GuardMessage<'_>) -> Result<GuardAnswer, String> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let mut line = json!(message);
        (line["version"], line["time"]) = (PROTOCOL_VERSION.into(), json!(time));
        // If it has gone, the wait for its answer says so.
        let _ = self.requests.send(format!("{line}\n"));
        let answer = match self.answers.recv_timeout(ANSWER_TIMEOUT) {
            Ok(line) => serde_json::from_slice(&line).map_err(|error| {
                format!("its answer is not JSON with a `decision` of allow or block ({error})")
            }),
            Err(RecvTimeoutError::Timeout) => {
                Err(format!("it did not answer within {} seconds", ANSWER_TIMEOUT.as_secs()))
            }
            Err(RecvTimeoutError::Disconnected) => Err("it ended without answering".to_owned()),
        };
        answer.inspect_err(|failure| self.failure = Some(failure.clone()))
    }
}

impl Drop for GuardProgram {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
