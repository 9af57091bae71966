//! MCP on a program's standard input and output: one message to a line.

use std::ffi::OsString;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::lines::{Line, outer_id, read_line};
use super::{McpEvent, McpMessage, NoResponse};
use crate::McpConnectError;

/// How long a program has to exit once its input or its output is closed. Then it is killed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the output of a program that has exited is still read.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_millis(200);

/// A server's program.
pub(super) struct StdioChannel {
    input: UnboundedSender<McpMessage>,
    events: UnboundedSender<McpEvent>,
}

impl StdioChannel {
    /// Starts the program. Once `closing` is cancelled its input is closed, which asks it to exit.
    pub(super) fn start(
        words: &[OsString],
        events: UnboundedSender<McpEvent>,
        closing: CancellationToken,
    ) -> Result<Self, McpConnectError> {
        let mut child = Command::new(&words[0])
            .args(&words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // In a group of its own, it is not ended by the Ctrl-C that begins a drain, and what it starts can be ended with it.
            .process_group(0)
            .spawn()
            .map_err(|error| McpConnectError::Spawn { program: words[0].clone(), error })?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let (input, queued) = unbounded_channel();
        let writing = write_messages(child.stdin.take().expect("it is piped"), queued, events.clone());
        tokio::spawn(closing.clone().run_until_cancelled_owned(writing));
        let output = child.stdout.take().expect("it is piped");
        let channel = Self { input, events: events.clone() };
        tokio::spawn(async move {
            let is_overdue = async {
                closing.cancelled().await;
                sleep(EXIT_TIMEOUT).await;
            };
            let mut reading = pin!(read_messages(output, &events));
            let exit = tokio::select! {
                () = &mut reading => timeout(EXIT_TIMEOUT, child.wait()).await.ok(),
                // A process that it has started may keep its output open.
                exit = child.wait() => {
                    let _ = timeout(LAST_OUTPUT_TIMEOUT, reading).await;
                    Some(exit)
                }
                () = is_overdue => None,
            };
            if let Some(group) = group {
                let _ = kill_process_group(group, Signal::KILL);
            }
            drop(child.kill().await);
            drop(events.send(McpEvent::Closed(exit.and_then(Result::ok))));
        });
        Ok(channel)
    }

    pub(super) fn send(&self, message: McpMessage) {
        if let Err(unsent) = self.input.send(message) {
            report_unsent(&unsent.0, &self.events);
        }
    }
}

async fn write_messages(
    mut input: ChildStdin,
    mut queued: UnboundedReceiver<McpMessage>,
    events: UnboundedSender<McpEvent>,
) {
    while let Some(message) = queued.recv().await {
        if input.write_all(format!("{message}\n").as_bytes()).await.is_err() {
            report_unsent(&message, &events);
        }
    }
}

fn report_unsent(message: &McpMessage, events: &UnboundedSender<McpEvent>) {
    if message.is_request() {
        let why = NoResponse::Unreachable("its program has ended".to_owned());
        drop(events.send(McpEvent::Unanswered(message.id().clone(), why)));
    }
}

async fn read_messages(output: ChildStdout, events: &UnboundedSender<McpEvent>) {
    let mut output = BufReader::new(output);
    while let Ok(Some(line)) = read_line(&mut output).await {
        let (id, why) = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => match McpMessage::parse(&line) {
                Some(message) => {
                    drop(events.send(McpEvent::Message(message)));
                    continue;
                }
                None => (outer_id(&line), NoResponse::Unreadable),
            },
            Line::TooLong(id) => (id, NoResponse::TooLarge),
        };
        match id {
            Some(id) => drop(events.send(McpEvent::Unanswered(id, why))),
            None => tracing::warn!(
                target: "dryworld::guard",
                "skipped a line of the MCP server's standard output that is no message, or is too large"
            ),
        }
    }
}
