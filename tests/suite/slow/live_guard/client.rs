//! MCP clients that send and keep exact bytes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use serde_json::Value;

use crate::workspace::KillOnDrop;

/// The `_meta` members of a request in the stateless revision.
pub const STATELESS_META: &str = r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}"#;

pub struct HttpResponse {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// Sends a request in HTTP/1.0, whose response ends where the connection does.
pub fn send_http(url: &str, method: &str, headers: &str, body: &str) -> io::Result<TcpStream> {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(address)?;
    let fixed = "content-type: application/json\r\naccept: application/json, text/event-stream";
    let head =
        format!("{method} /{path} HTTP/1.0\r\n{fixed}\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    stream.write_all((head + body).as_bytes())?;
    Ok(stream)
}

pub fn read_http(mut stream: TcpStream) -> io::Result<HttpResponse> {
    let mut text = String::new();
    stream.read_to_string(&mut text)?;
    let (head, body) = text.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok(HttpResponse {
        status: head[9..12].parse().unwrap(),
        head: head.to_lowercase(),
        body: body.to_owned(),
    })
}

pub fn call_text(tool: &str, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    )
}

/// Makes one call with no session. Gives the text of its result or of its error.
pub fn try_call(url: &str, tool: &str, arguments: &str) -> io::Result<String> {
    text_of(&read_http(send_http(url, "POST", "", &call_text(tool, arguments))?)?.body)
}

pub fn text_of(response: &str) -> io::Result<String> {
    let response: Value = serde_json::from_str(response)?;
    let text = response["result"]["content"][0]["text"].as_str().or(response["error"]["message"].as_str());
    Ok(text.unwrap_or_default().to_owned())
}

/// One session, on either transport.
pub enum Client {
    Stdio { input: ChildStdin, output: BufReader<ChildStdout>, _program: KillOnDrop },
    Http { url: String, session: String, unanswered: Option<TcpStream> },
}

impl Client {
    pub fn starting(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        Self::Stdio { input, output, _program: KillOnDrop(child) }
    }

    pub fn at(url: &str) -> Self {
        Self::Http { url: url.to_owned(), session: String::new(), unanswered: None }
    }

    /// Sends `message`. If it is a request, gives every message up to its response.
    pub fn send(&mut self, message: &str) -> Vec<String> {
        self.start(message);
        let mut received = Vec::new();
        match self {
            Self::Stdio { output, .. }
                if message.contains(r#""id":"#) && !message.contains("notifications/") =>
            {
                for line in output.lines().map(Result::unwrap) {
                    let is_response = serde_json::from_str::<Value>(&line).unwrap().get("method").is_none();
                    received.push(line);
                    if is_response {
                        break;
                    }
                }
            }
            Self::Stdio { .. } => {}
            Self::Http { session, unanswered, .. } => {
                let response = read_http(unanswered.take().unwrap()).unwrap();
                if let Some(header) = response.head.lines().find(|line| line.starts_with("mcp-session-id")) {
                    *session = format!("{header}\r\n");
                }
                let messages = response.body.lines().map(|line| line.trim_start_matches("data: "));
                received.extend(messages.filter(|line| line.starts_with('{')).map(str::to_owned));
            }
        }
        received
    }

    /// Sends `message`, and does not wait. Over HTTP, this hangs up on the request that was started before.
    pub fn start(&mut self, message: &str) {
        match self {
            Self::Stdio { input, .. } => writeln!(input, "{message}").unwrap(),
            Self::Http { url, session, unanswered } => {
                let json: Value = serde_json::from_str(message).unwrap();
                let mut headers = session.clone();
                if message.contains(STATELESS_META) {
                    headers += &format!("mcp-method: {}\r\n", json["method"].as_str().unwrap());
                }
                *unanswered = Some(send_http(url, "POST", &headers, message).unwrap());
            }
        }
    }

    /// Cancels the request that was started last, as the era and the transport have it.
    pub fn cancel(&mut self, id: u64, is_stateless: bool) {
        let held = match self {
            Self::Http { unanswered, .. } => unanswered.take(),
            Self::Stdio { .. } => None,
        };
        if !is_stateless || held.is_none() {
            let params = format!(r#"{{"reason":"The client hung up.","requestId":{id}}}"#);
            self.send(&format!(
                r#"{{"jsonrpc":"2.0","method":"notifications/cancelled","params":{params}}}"#
            ));
        }
    }
}
