//! A model provider on loopback whose every answer a test writes, and which keeps the requests that reach it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

/// A request as the provider got it.
#[derive(Debug, Clone)]
pub struct SeenRequest {
    /// The method, the path and the query, such as `GET /v1/models`.
    pub target: String,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Null if it is not JSON.
    pub body: Value,
}

/// What the provider sends back.
pub enum MockReply {
    Json(Value),
    /// A stream of server-sent events.
    Events(Vec<Value>),
    Error(u16, Value),
}

/// A provider that lives as long as the test process.
pub struct ProviderMock {
    /// It ends with `/v1`.
    pub url: String,
    requests: Arc<Mutex<Vec<SeenRequest>>>,
}

impl ProviderMock {
    pub fn start(answer: impl Fn(&SeenRequest) -> MockReply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let request = read_request(&connection);
                let (status, content_type, body) = match answer(&request) {
                    MockReply::Json(body) => (200, "application/json", body.to_string()),
                    MockReply::Events(events) => (
                        200,
                        "text/event-stream",
                        events.iter().map(|event| format!("data: {event}\n\n")).collect(),
                    ),
                    MockReply::Error(status, body) => (status, "application/json", body.to_string()),
                };
                requests.lock().unwrap().push(request);
                // The client may have hung up.
                let _ = write!(
                    connection,
                    "HTTP/1.1 {status} X\r\ncontent-type: {content_type}\r\nconnection: close\r\n\r\n{body}"
                );
            }
        });
        mock
    }

    /// A provider that gives `body` to every request.
    pub fn answering(body: Value) -> Self {
        Self::start(move |_| MockReply::Json(body.clone()))
    }

    /// The requests that have come since this was last called.
    pub fn take_requests(&self) -> Vec<SeenRequest> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn read_request(connection: &TcpStream) -> SeenRequest {
    let mut reader = BufReader::new(connection);
    let head: Vec<String> =
        reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let pairs = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<String, String> =
        pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let body = serde_json::from_reader(reader.take(length)).unwrap_or_default();
    SeenRequest { target: head[0].trim_end_matches(" HTTP/1.1").to_owned(), headers, body }
}
