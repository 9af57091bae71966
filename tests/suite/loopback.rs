//! A server on this machine that answers each JSON request as a function says.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use serde_json::Value;

/// The base URL of a server that lives as long as the tests do.
pub fn serve(answer: impl Fn(&Value) -> (u16, Value) + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = Arc::clone(&answer);
            std::thread::spawn(move || {
                let mut reader = BufReader::new(&stream);
                let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let lengths: Vec<usize> = head
                    .filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())
                    .collect();
                let mut body = vec![0; lengths.iter().sum()];
                reader.read_exact(&mut body).unwrap();
                let (status, body) = answer(&serde_json::from_slice(&body).unwrap_or_default());
                let (body, kind) = (body.to_string(), "content-type: application/json\r\nconnection: close");
                let response =
                    format!("HTTP/1.1 {status} X\r\n{kind}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                drop((&stream).write_all(response.as_bytes()));
            });
        }
    });
    url
}
