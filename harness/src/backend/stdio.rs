//! An MCP server that dryworld starts, and talks to on its standard input and output.
//!
//! This does not use rmcp, which skips a line that is not MCP, sets no limit on a line, and parses a large state several
//! times over. One request is in flight at a time.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tracing::info;

use super::connection::{ConnectionError, INTERRUPT_POLL, Limits, MAX_MESSAGE_BYTES};
use super::mcp_result::{McpReply, quoted};
use crate::log_filter::PROCESS_LOG;

const HANDSHAKE_REVISION: &str = "2025-11-25";
/// The first revision with no handshake, in which each request says who sends it.
const STATELESS_REVISION: &str = "2026-07-28";
const METHOD_NOT_FOUND: i32 = -32601;
const READ_BYTES: usize = 64 << 10;
const KEPT_STDERR_BYTES: usize = 8 << 10;
/// A child that has left the process group can keep standard error open.
const STDERR_WAIT: Duration = Duration::from_millis(500);

/// A running server. Dropping it kills its process group.
pub(super) struct StdioServer {
    child: Child,
    input: ChildStdin,
    output: ChildStdout,
    /// What has been read and is not yet a whole line.
    unread: Vec<u8>,
    /// Gets the end of standard error once that is closed.
    stderr: Receiver<Vec<u8>>,
    last_id: u64,
    /// What goes into each request's `_meta`: null after a handshake. `None` until the opening exchange.
    meta: Option<Value>,
}

/// Any JSON-RPC message.
#[derive(Deserialize)]
struct Message<'a> {
    id: Option<Value>,
    method: Option<String>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    error: Option<Value>,
}

impl StdioServer {
    pub(super) fn spawn(words: &[String]) -> Result<Self, ConnectionError> {
        let mut child = Command::new(&words[0])
            .args(&words[1..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()
            .map_err(|error| ConnectionError::NotStarted(format!("{}: {error}", words[0])))?;
        info!(target: PROCESS_LOG, pid = child.id(), "backend started");
        let (Some(input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let (sender, stderr) = channel();
        std::thread::spawn(move || sender.send(read_tail(errors)));
        let server = Self { child, input, output, unread: Vec::new(), stderr, last_id: 0, meta: None };
        rustix::io::ioctl_fionbio(&server.input, true).map_err(io::Error::from)?;
        Ok(server)
    }

    pub(super) fn initialize(&mut self, limits: &Limits) -> Result<(), ConnectionError> {
        if self.meta.is_some() {
            return Ok(());
        }
        let client = json!({"name": "dryworld", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": HANDSHAKE_REVISION, "capabilities": {}, "clientInfo": client});
        self.meta = Some(match self.request("initialize", params, limits)? {
            McpReply::Result(_) => {
                self.send(
                    &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
                    limits,
                    Instant::now(),
                )?;
                Value::Null
            }
            McpReply::Error(_) => json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client,
            }),
        });
        Ok(())
    }

    /// Sends one request, and waits for its response.
    pub(super) fn request(
        &mut self,
        method: &str,
        mut params: Value,
        limits: &Limits,
    ) -> Result<McpReply, ConnectionError> {
        let began = Instant::now();
        if let Some(meta @ Value::Object(_)) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.last_id += 1;
        self.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
            limits,
            began,
        )?;
        loop {
            let line = self.read_line(limits, began)?;
            if line.trim_ascii().is_empty() {
                continue;
            }
            let not_mcp = || {
                ConnectionError::NotMcp(quoted(&String::from_utf8_lossy(&line[..line.len().min(READ_BYTES)])))
            };
            match serde_json::from_slice(&line).map_err(|_| not_mcp())? {
                Message { method: Some(_), id: None, .. } => {}
                Message { method: Some(method), id: Some(id), .. } => {
                    self.send(&response_to(&method, &id), limits, began)?
                }
                Message { id: Some(id), result: Some(result), .. } if id == self.last_id => {
                    return Ok(McpReply::Result(result.get().to_owned()));
                }
                Message { id, error: Some(error), .. }
                    if id.as_ref().is_none_or(|id| *id == self.last_id) =>
                {
                    return Ok(McpReply::Error(error["message"].as_str().unwrap_or_default().to_owned()));
                }
                _ => return Err(not_mcp()),
            }
        }
    }

    fn send(&mut self, message: &Value, limits: &Limits, began: Instant) -> Result<(), ConnectionError> {
        let line = format!("{message}\n");
        let mut unsent = line.as_bytes();
        while !unsent.is_empty() {
            match self.input.write(unsent) {
                Ok(count) => unsent = &unsent[count..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    wait_until_ready(PollFd::new(&self.input, PollFlags::OUT), limits, began)?;
                }
                Err(_) => return Err(ConnectionError::Ended),
            }
        }
        Ok(())
    }

    fn read_line(&mut self, limits: &Limits, began: Instant) -> Result<Vec<u8>, ConnectionError> {
        let mut searched = 0;
        let mut chunk = [0; READ_BYTES];
        loop {
            if self.unread[searched..].contains(&b'\n') {
                let length = self.unread[searched..].iter().take_while(|byte| **byte != b'\n').count();
                let rest = self.unread.split_off(searched + length + 1);
                return Ok(std::mem::replace(&mut self.unread, rest));
            }
            searched = self.unread.len();
            if searched > MAX_MESSAGE_BYTES {
                return Err(ConnectionError::TooLarge(MAX_MESSAGE_BYTES));
            }
            wait_until_ready(PollFd::new(&self.output, PollFlags::IN), limits, began)?;
            match self.output.read(&mut chunk)? {
                0 => return Err(ConnectionError::Ended),
                count => self.unread.extend_from_slice(&chunk[..count]),
            }
        }
    }

    /// Kills it, and returns the end of its standard error.
    pub(super) fn kill(self) -> String {
        // This fails only if it has ended already.
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        String::from_utf8_lossy(&self.stderr.recv_timeout(STDERR_WAIT).unwrap_or_default()).into_owned()
    }
}

impl Drop for StdioServer {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        if let Ok(status) = self.child.wait() {
            info!(target: PROCESS_LOG, pid = self.child.id(), "backend ended ({status})");
        }
    }
}

/// The response to a request of the server's own. dryworld offers no capability, so only `ping` is known.
fn response_to(method: &str, id: &Value) -> Value {
    if method == "ping" {
        json!({"jsonrpc": "2.0", "id": id, "result": {}})
    } else {
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}})
    }
}

fn wait_until_ready(pipe: PollFd<'_>, limits: &Limits, began: Instant) -> Result<(), ConnectionError> {
    let interval = Timespec::try_from(INTERRUPT_POLL).ok();
    let mut pipes = [pipe];
    loop {
        limits.check(began)?;
        match poll(&mut pipes, interval.as_ref()) {
            Ok(0) | Err(rustix::io::Errno::INTR) => {}
            Ok(_) => return Ok(()),
            Err(error) => return Err(io::Error::from(error).into()),
        }
    }
}

/// Reads `pipe` to its end, and returns the last of it.
fn read_tail(mut pipe: ChildStderr) -> Vec<u8> {
    let mut tail = Vec::new();
    let mut chunk = [0; KEPT_STDERR_BYTES];
    while let Ok(count @ 1..) = pipe.read(&mut chunk) {
        tail.extend_from_slice(&chunk[..count]);
        tail.drain(..tail.len().saturating_sub(KEPT_STDERR_BYTES));
    }
    tail
}
