//! A guard in front of `tests/guard/server.py`, in a folder of its own.

use std::fs;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::client::{HttpResponse, read_http, send_http, try_call};
use crate::workspace::{CommandOutput, DRYWORLD, KillOnDrop, ROOT, Workspace, first_line, wait_until};

pub const GUARD: &str = "guard --plan plan.yaml --state state --identity agent:acme/a --workload w";

/// A folder with a key, and the server's plan with `bounds` added.
pub fn with_plan(bounds: &str) -> Workspace {
    let here = Workspace::new();
    let key = here.run("keygen dana.key").exits(0).stdout;
    here.write("plan.yaml", include_str!("../../../guard/plan.yaml").replace("KEY", key.trim()) + bounds);
    here
}

/// The command of the server on standard input and output. It logs to `server.log`.
pub fn stdio_server(era: &str) -> String {
    format!("{} -S '{ROOT}/tests/guard/server.py' server.log {era}", crate::clients::python())
}

/// The server over HTTP.
pub struct HttpServer {
    pub port: u16,
    _process: KillOnDrop,
}

impl HttpServer {
    pub fn start(here: &Workspace, era: &str, port: u16) -> Self {
        let mut child =
            here.program(&format!("{} {port}", stdio_server(era))).stdout(Stdio::piped()).spawn().unwrap();
        Self { port: first_line(&mut child).trim().parse().unwrap(), _process: KillOnDrop(child) }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/mcp", self.port)
    }
}

/// The messages that the server has been sent.
pub fn server_log(here: &Workspace) -> String {
    fs::read_to_string(here.path("server.log")).unwrap_or_default()
}

/// Kills the server that the guard has started.
pub fn kill_stdio_server(here: &Workspace) -> Pid {
    let pid = here.wait_for_pid("server.log.pid");
    fs::remove_file(here.path("server.log.pid")).unwrap();
    kill_process(pid, Signal::KILL).unwrap();
    pid
}

/// Gives an order as the owner.
pub fn order(here: &Workspace, words: &str) -> CommandOutput {
    here.run(&format!("guard {words} --plan plan.yaml --state state --sign dana.key"))
}

pub fn status(here: &Workspace) -> Value {
    here.run("guard status --plan plan.yaml --state state --json").exits(0).json()["status"].take()
}

/// Every row of the trail, from all its segments.
pub fn trail(here: &Workspace) -> Vec<Value> {
    here.run("guard export whole.jsonl --plan plan.yaml --state state").exits(0);
    here.rows("whole.jsonl")
}

/// The id of the request for approval that `block` names.
pub fn request_in(block: &str) -> Option<String> {
    let digits = block.split_once("request apr-")?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    Some(format!("apr-{digits}"))
}

/// A guard that listens on HTTP. Its standard error goes to `guard.log`.
pub struct Guard {
    process: KillOnDrop,
    pub url: String,
    monitor: String,
}

impl Guard {
    pub fn start(here: &Workspace, flags: &str, server: &str) -> Self {
        Self::start_after(here, "", flags, server)
    }

    /// `shell` is code that runs first, such as a `ulimit`. The log goes through a pipe, which no such limit binds.
    pub fn start_after(here: &Workspace, shell: &str, flags: &str, server: &str) -> Self {
        let listen = "--listen http://127.0.0.1:0/a-token-for-this-test --monitor 127.0.0.1:0";
        let line = format!("{shell} exec '{DRYWORLD}' {GUARD} {listen} {flags} -- {server}");
        let mut child =
            here.program("sh -c").arg(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut errors, mut log) =
            (child.stderr.take().unwrap(), fs::File::create(here.path("guard.log")).unwrap());
        std::thread::spawn(move || std::io::copy(&mut errors, &mut log));
        let url = first_line(&mut child).trim().to_owned();
        wait_until(|| url.is_empty() || here.read("guard.log").contains("/metrics"));
        let log = here.read("guard.log");
        let monitor =
            log.split_whitespace().find_map(|word| word.strip_suffix("/health")).expect(&log).to_owned();
        Self { process: KillOnDrop(child), url, monitor }
    }

    pub fn process(&mut self) -> &mut Child {
        &mut self.process.0
    }

    /// The text of the call's result or of its error.
    pub fn call(&self, tool: &str, arguments: &str) -> String {
        try_call(&self.url, tool, arguments).unwrap()
    }

    pub fn post(&self, headers: &str, body: &str) -> HttpResponse {
        read_http(send_http(&self.url, "POST", headers, body).unwrap()).unwrap()
    }

    pub fn get(&self, path: &str) -> HttpResponse {
        read_http(send_http(&format!("{}/{path}", self.monitor), "GET", "", "").unwrap()).unwrap()
    }

    /// `ok`, or the causes that `/health` gives with its 503.
    pub fn health(&self) -> String {
        let response = self.get("health");
        let body: Value = serde_json::from_str(&response.body).unwrap();
        let causes: Vec<&str> =
            body["problems"].as_array().unwrap().iter().map(|p| p["cause"].as_str().unwrap()).collect();
        assert_eq!(response.status, if causes.is_empty() { 200 } else { 503 });
        if causes.is_empty() { "ok".to_owned() } else { causes.join(" ") }
    }
}
