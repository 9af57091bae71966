//! What dryworld adds to a backend's call, and how its time and memory grow with the backend's state.
//!
//! This program is also the backend. Each figure is the median of its rounds, and "direct" is the same requests to the same
//! server, with their replies read and not parsed.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use dryworld_harness::{AgentUnderTest, BackendServer, Interrupt, Pool, PoolConfig, Session, Surroundings};
use dryworld_sim::{Faults, Scenario, Seed, Verdict};
use serde_json::{Value, json};

const ROUNDS: usize = 5;
const RECORD_COUNTS: [usize; 4] = [10, 2_000, 20_000, 200_000];

/// An MCP server whose state has this many `records`. `read` changes nothing, and `write` changes one number.
fn serve(records: usize) {
    let orders: Value = (0..records)
        .map(|id| json!({"id": id, "customer": format!("Customer {id}"), "status": "paid", "cents": 4200}))
        .collect();
    let orders = orders.to_string();
    let mut writes = 0;
    let mut output = io::stdout().lock();
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.expect("it is text")).expect("it is JSON");
        let Some(id) = request.get("id") else { continue };
        let result = match request["params"]["name"].as_str() {
            Some("state") => format!(r#"{{"structuredContent":{{"orders":{orders},"writes":{writes}}}}}"#),
            Some(tool) => {
                writes = if tool == "reset" { 0 } else { writes + usize::from(tool == "write") };
                json!({"content": [{"type": "text", "text": "ok"}]}).to_string()
            }
            None => json!({"tools": (["read", "write", "state", "reset"].map(|name| json!({"name": name})))})
                .to_string(),
        };
        writeln!(output, r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).expect("the client reads");
    }
}

fn median_milliseconds(mut work: impl FnMut()) -> f64 {
    let mut times: Vec<f64> = (0..ROUNDS)
        .map(|_| {
            let began = Instant::now();
            work();
            began.elapsed().as_secs_f64() * 1e3
        })
        .collect();
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

fn own_command(mode: &str, records: usize) -> Command {
    let mut command = Command::new(env::current_exe().expect("it has a path"));
    command.args([mode, &records.to_string()]);
    command
}

/// The milliseconds that one call and one reading of the state take with no dryworld.
fn direct(records: usize, calls: usize) -> f64 {
    let mut server = own_command("serve", records)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("it starts");
    let mut replies = BufReader::with_capacity(64 << 10, server.stdout.take().expect("it is piped"));
    let mut requests = server.stdin.take().expect("it is piped");
    let time = median_milliseconds(|| {
        for tool in ["read", "state"].repeat(calls) {
            let line = format!("{}\n", json!({"id": 1, "method": "tools/call", "params": {"name": tool}}));
            requests.write_all(line.as_bytes()).expect("the server reads");
            replies.read_until(b'\n', &mut Vec::new()).expect("the server answers");
        }
    });
    drop(requests);
    server.wait().expect("it ends");
    time / calls as f64
}

/// The milliseconds of a whole run that makes this many `calls` to `tool`, and is judged.
fn whole_run(server: &Arc<BackendServer>, tool: &'static str, calls: usize) -> f64 {
    let spec = json!({
        "version": 1, "name": "bench", "task": "Call.", "intents": [], "allow": {"change": ["*"]},
        "backend": {"state": "state", "reset": "reset"},
    });
    let scenario =
        Scenario::new(serde_json::from_value(spec).expect("it is a scenario"), None).expect("it is sound");
    let scenario = Arc::new(server.bind(&scenario).expect("the backend works"));
    let agent = move |session: Session| async move {
        for _ in 0..calls {
            session.call(tool, json!({})).await.expect("it is answered");
        }
        String::new()
    };
    let surroundings = Surroundings { backend: Some(Arc::clone(server)), user: None };
    let config = PoolConfig::new(&AgentUnderTest::InProcess(Arc::new(agent)), 1, &Interrupt::new());
    let (time, _) = Pool::scope(&config.with_surroundings(&surroundings), |pool| {
        median_milliseconds(|| {
            let run = pool.runner().run(&scenario, Seed(0), &Faults::Optional(Vec::new())).expect("it runs");
            assert_eq!(run.verdict, Verdict::Passed);
        })
    });
    time
}

fn peak_megabytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().trim_end_matches(" kB").parse::<f64>().ok());
    kilobytes.unwrap_or(f64::NAN) / 1e3
}

/// Prints one line of the table. It has a process of its own, so that the peak of memory is its own.
fn measure(records: usize) {
    let calls = if records < 10_000 { 100 } else { 5 };
    let command = format!("'{}' serve {records}", own_command("serve", records).get_program().display());
    let server = BackendServer::new(
        command.parse().expect("it is a command"),
        Duration::from_secs(60),
        &Interrupt::new(),
    );
    let empty_run = whole_run(&server, "read", 0);
    let [read, write] =
        ["read", "write"].map(|tool| (whole_run(&server, tool, calls) - empty_run) / calls as f64);
    let (peak, direct) = (peak_megabytes(), direct(records, calls));
    println!(
        "{records:>8} {direct:>10.3} {:>10.3} {:>10.3} {empty_run:>10.2} {peak:>8.1}",
        read - direct,
        write - direct
    );
}

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    match (arguments.first().map(String::as_str), arguments.get(1).and_then(|count| count.parse().ok())) {
        (Some("serve"), Some(records)) => serve(records),
        (Some("measure"), Some(records)) => measure(records),
        _ => {
            println!(
                "Milliseconds for a call with its reading of the state, what dryworld adds to each, and a run with no call."
            );
            println!(
                "{:>8} {:>10} {:>10} {:>10} {:>10} {:>8}",
                "records", "direct", "+ a read", "+ a write", "empty run", "peak MB"
            );
            for records in RECORD_COUNTS {
                assert!(own_command("measure", records).status().expect("it starts").success());
            }
        }
    }
}
