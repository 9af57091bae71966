//! Starts the scripted models in `tests/clients`, which stand for a model provider.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::quick::assert_slow_test;
use crate::workspace::{KillOnDrop, ROOT, first_line};

/// A scripted model's Python process, listening on loopback until this is dropped.
pub struct ModelServer {
    _process: KillOnDrop,
    pub url: String,
}

impl ModelServer {
    pub fn start() -> Self {
        Self::start_named("scripted_model")
    }

    /// Starts the server in `tests/clients/NAME.py`.
    pub fn start_named(name: &str) -> Self {
        assert_slow_test("Python");
        let mut command = Command::new("python3");
        command
            .args(["-B", &format!("{ROOT}/tests/clients/{name}.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut process = KillOnDrop(command.spawn().unwrap());
        Self { url: first_line(&mut process.0).trim().to_owned(), _process: process }
    }

    /// The number of requests so far as `calls`, and the API keys that they carried as `keys`.
    pub fn seen(&self) -> Value {
        self.get("/calls")
    }

    /// The keys that came with each call, in order.
    pub fn keys_by_call(&self) -> Value {
        self.get("/keys")["by_call"].take()
    }

    fn get(&self, path: &str) -> Value {
        let mut stream = TcpStream::connect(self.url.split('/').nth(2).unwrap()).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: model\r\nConnection: close\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}
