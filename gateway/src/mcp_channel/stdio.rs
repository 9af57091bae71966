//! MCP on a program's standard input and output: one message to a line.

use std::ffi::OsString;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, Command};
use tokio::sync::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::{McpEvent, McpMessage};
use crate::McpConnectError;

/// A server's program. Dropping this closes its input, which asks it to exit.
pub(super) struct StdioChannel {
    input: Mutex<ChildStdin>,
    events: UnboundedSender<McpEvent>,
}

impl StdioChannel {
    pub(super) fn start(
        words: &[OsString],
        events: UnboundedSender<McpEvent>,
    ) -> Result<Self, McpConnectError> {
        let mut child = Command::new(&words[0])
            .args(&words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| McpConnectError::Spawn { program: words[0].clone(), error })?;
        let input = Mutex::new(child.stdin.take().expect("it is piped"));
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).split(b'\n');
        let channel = Self { input, events: events.clone() };
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_segment().await {
                if let Some(message) = McpMessage::parse(&line) {
                    drop(events.send(McpEvent::Message(message)));
                }
            }
            drop(events.send(McpEvent::Closed));
            drop(child.wait().await);
        });
        Ok(channel)
    }

    pub(super) async fn send(&self, message: McpMessage) {
        let line = format!("{message}\n");
        let written = self.input.lock().await.write_all(line.as_bytes()).await;
        if written.is_err() && message.is_request() {
            drop(self.events.send(McpEvent::Unanswered(message.id().clone())));
        }
    }
}
