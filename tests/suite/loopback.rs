//! A small HTTP server on loopback, to stand for a model, a grader or a service.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::Value;

/// Starts a server that lives as long as the test process, and returns its base URL. `answer` turns the JSON body of
/// each request into a status and a JSON body.
pub fn serve(answer: impl Fn(&Value) -> (u16, Value) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let answer = Arc::new(answer);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            thread::spawn(move || {
                let (status, body) = answer(&read_json_body(&stream));
                let body = body.to_string();
                let headers = "content-type: application/json\r\nconnection: close";
                let response = format!(
                    "HTTP/1.1 {status} X\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
                    body.len()
                );
                // The client may have hung up.
                let _ = stream.write_all(response.as_bytes());
            });
        }
    });
    url
}

/// Reads one request. The result is null if its body is not JSON.
fn read_json_body(stream: &TcpStream) -> Value {
    let mut reader = BufReader::new(stream);
    let mut length = 0;
    for header in reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()) {
        if let Some(value) = header.to_lowercase().strip_prefix("content-length: ") {
            length = value.parse().unwrap();
        }
    }
    let mut body = vec![0; length];
    reader.read_exact(&mut body).unwrap();
    serde_json::from_slice(&body).unwrap_or_default()
}
