//! The memory and the threads of `dryworld guard` with 1,000 calls in flight, and its memory over a long soak.
//!
//! Everything is on loopback. The server is `tests/guard/server.py`, so this needs `python3`, and `/proc` for the figures.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

const IN_FLIGHT: usize = 1_000;
const KILLS: usize = 20;
const CALLS_BETWEEN_KILLS: usize = 2_000;
const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guard/server.py");
const TOKEN: &str = "benchmark-benchmark";

/// A process that is killed when this is dropped, and the first line that it printed.
struct Running {
    child: Child,
    first_line: String,
}

impl Running {
    fn start(mut command: Command, folder: &Path) -> Self {
        let mut child = command
            .current_dir(folder)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("it runs");
        let mut first_line = String::new();
        BufReader::new(child.stdout.take().expect("it is piped"))
            .read_line(&mut first_line)
            .expect("it prints");
        Self { child, first_line: first_line.trim().to_owned() }
    }

    /// A number in its `/proc/PID/status`, such as `Threads`, or `VmRSS` in KiB.
    fn status(&self, name: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).expect("it is running");
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1));
        value.and_then(|value| value.parse().ok()).expect("the kernel gives it")
    }

    fn megabytes(&self, name: &str) -> f64 {
        self.status(name) * 1.024e-3
    }

    /// Sends a call to this guard, and does not wait for its answer.
    fn send(&self, arguments: &str) -> TcpStream {
        let address = self.first_line.split('/').nth(2).expect("it has printed its URL");
        let body = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"put","arguments":{arguments}}}}}"#
        );
        let mut stream = TcpStream::connect(address).expect("it listens");
        let request = format!("POST /{TOKEN}/mcp HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).expect("it reads");
        stream
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).expect("it is ours to end");
    }
}

fn is_ok(mut call: TcpStream) -> bool {
    let mut response = String::new();
    call.read_to_string(&mut response).is_ok() && response.contains(r#""text": "ok""#)
}

fn start_guard(folder: &Path, server: &[&str]) -> Running {
    let plan = include_str!("../tests/guard/plan.yaml").replace(", key: \"KEY\"", "");
    fs::write(folder.join("plan.yaml"), plan).expect("there is room");
    let flags = "guard --plan plan.yaml --identity agent:acme/a --workload w --segment-size 1024 --listen";
    let mut command = Command::new(env!("CARGO_BIN_EXE_dryworld"));
    command.args(flags.split(' ')).arg(format!("http://127.0.0.1:0/{TOKEN}")).arg("--").args(server);
    Running::start(command, folder)
}

fn calls_in_flight(is_server_http: bool) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("there is room");
    let on_stdio = ["python3", SERVER, "server.log", "both"];
    let server = is_server_http.then(|| {
        let mut command = Command::new(on_stdio[0]);
        command.args(&on_stdio[1..]).arg("0");
        Running::start(command, folder.path())
    });
    let guard = match &server {
        Some(server) => start_guard(folder.path(), &[&format!("http://127.0.0.1:{}/mcp", server.first_line)]),
        None => start_guard(folder.path(), &on_stdio),
    };
    assert!(is_ok(guard.send(r#"{"id":"first"}"#)));
    let idle = guard.megabytes("VmRSS");
    let _calls: Vec<TcpStream> = (0..IN_FLIGHT).map(|_| guard.send(r#"{"id":"1","do":"hang"}"#)).collect();
    while fs::read_to_string(folder.path().join("server.log")).expect("it logs").matches("hang").count()
        < IN_FLIGHT
    {
        sleep(Duration::from_millis(50));
    }
    println!(
        "{IN_FLIGHT} calls in flight to a server {}: {:.0} MB at the peak, against {idle:.0} MB idle, on {} threads",
        if is_server_http { "at a URL" } else { "that is a command" },
        guard.megabytes("VmHWM"),
        guard.status("Threads")
    );
}

fn soak() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("there is room");
    let guard = start_guard(folder.path(), &["python3", SERVER, "server.log", "both"]);
    let mut memory = Vec::new();
    let mut failed = 0;
    for round in 0..KILLS {
        for call in 0..CALLS_BETWEEN_KILLS {
            failed += usize::from(!is_ok(guard.send(&format!(r#"{{"id":"{round}-{call}"}}"#))));
        }
        memory.push(guard.megabytes("VmRSS"));
        let pid =
            fs::read_to_string(folder.path().join("server.log.pid")).expect("the server has written it");
        let pid = pid.trim().parse().ok().and_then(Pid::from_raw).expect("it is a process id");
        kill_process(pid, Signal::KILL).expect("it is ours to end");
    }
    let (early, last) = (memory[1], memory[KILLS - 1]);
    println!(
        "{} calls, with the server killed {KILLS} times and a segment to each MiB: {failed} failed; {early:.0} MB after a tenth, {last:.0} MB at the end, {:.2}x",
        KILLS * CALLS_BETWEEN_KILLS,
        last / early
    );
}

fn main() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .expect("a soft limit can be raised");
    calls_in_flight(false);
    calls_in_flight(true);
    soak();
}
