//! What `dryworld guard` adds to a call, and how soon a stop takes hold with 100 calls pending.
//!
//! Everything is on loopback: a client and a mock MCP server in this process, and the real command between.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use dryworld_gateway::McpUpstream;
use dryworld_harness::{TaskInfo, serve_tools};
use dryworld_sim::Turn;
use rmcp::model::CallToolRequestParams;
use rmcp::{Peer, RoleClient};
use serde_json::{Value, json};
use tokio::task::JoinSet;

const CALLS: usize = 1_000;
const PENDING: usize = 100;
const STOPS: usize = 9;
const TOKEN_URL: &str = "http://127.0.0.1:0/benchmark-benchmark/mcp";

/// How many calls have reached the mock server.
static WAITING: AtomicUsize = AtomicUsize::new(0);
/// While the benchmark holds this for writing, calls to the mock get no answer.
static GATE: RwLock<()> = RwLock::new(());

/// The tool list of the MCP server behind the guard: one read-only tool, `look`.
struct MockServer;

impl TaskInfo for MockServer {
    fn first_turn(&self) -> Turn {
        Turn::only("")
    }

    fn tools(&self) -> Vec<Value> {
        vec![json!({"name": "look", "input_schema": {"type": "object"}})]
    }
}

/// In milliseconds.
fn median(mut samples: Vec<Duration>) -> f64 {
    samples.sort();
    samples[samples.len() / 2].as_secs_f64() * 1e3
}

/// Calls `look`, and returns whether the guard blocked it.
async fn call_is_blocked(peer: Peer<RoleClient>) -> bool {
    peer.call_tool(CallToolRequestParams::new("look")).await.expect("it is answered").is_error == Some(true)
}

fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("there is room");
    let dryworld = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_dryworld"));
        command.args(line.split(' ')).current_dir(folder.path()).stdout(Stdio::piped());
        command
    };
    let key =
        String::from_utf8(dryworld("keygen key").output().expect("it runs").stdout).expect("a key is text");
    let plan = json!({
        "version": 1, "agent": "agent:bench/mark", "owner": {"name": "owner", "key": key.trim()}, "workload": "bench",
        "expires": "2100-01-01", "data_class": "internal", "resources": ["look"], "tools": {"look": {"capability": "read"}},
    });
    std::fs::write(folder.path().join("plan"), plan.to_string()).expect("there is room");
    let answer = |_: &str, _| {
        WAITING.fetch_add(1, Ordering::SeqCst);
        drop(GATE.read());
        Ok(json!({"seen": true}))
    };
    let direct = serve_tools(Arc::new(MockServer), (0, None), answer).expect("loopback works").mcp_url();
    let line = format!(
        "guard --plan plan --identity agent:bench/mark --workload bench --listen {TOKEN_URL} -- {direct}"
    );
    let mut guard = dryworld(&line).spawn().expect("it runs");
    let mut guarded = String::new();
    BufReader::new(guard.stdout.take().expect("it is piped"))
        .read_line(&mut guarded)
        .expect("it prints its URL");

    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime starts");
    let connect = |url: &str| {
        runtime.block_on(McpUpstream::Url(url.trim().to_owned(), None).connect()).expect("it listens")
    };
    let direct = connect(&direct);
    let guarded_url = guarded;
    let guarded = connect(&guarded_url);
    let time = |peer: &Peer<RoleClient>| {
        let began = Instant::now();
        assert!(!runtime.block_on(call_is_blocked(peer.clone())));
        began.elapsed()
    };
    let (alone, through): (Vec<_>, Vec<_>) = (0..CALLS).map(|_| (time(&direct), time(&guarded))).unzip();
    let alone = median(alone);
    let through = median(through);
    println!(
        "one call, median of {CALLS}: direct {alone:.2} ms, through the guard {through:.2} ms, {:.1}x",
        through / alone
    );

    let clients: Vec<_> = (0..PENDING).map(|_| connect(&guarded_url)).collect();
    let stop = |_| {
        let _closed = GATE.write();
        WAITING.store(0, Ordering::SeqCst);
        let took = runtime.block_on(async {
            let calls: JoinSet<bool> =
                clients.iter().map(|client| call_is_blocked(client.peer().clone())).collect();
            while WAITING.load(Ordering::SeqCst) < PENDING {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            let began = Instant::now();
            let mut order = dryworld("guard stop --plan plan --sign key").spawn().expect("it runs");
            assert!(calls.join_all().await.into_iter().all(|blocked| blocked));
            let took = began.elapsed();
            assert!(order.wait().expect("it ends").success());
            took
        });
        assert!(dryworld("guard resume --plan plan --sign key").output().expect("it runs").status.success());
        took
    };
    let stops: Vec<Duration> = (0..STOPS).map(stop).collect();
    let worst = stops.iter().max().map_or(0.0, |worst| worst.as_secs_f64() * 1e3);
    println!(
        "from starting `guard stop` until all {PENDING} pending calls are blocked, of {STOPS}: median {:.0} ms, worst {worst:.0} ms",
        median(stops)
    );
    guard.kill().and_then(|()| guard.wait()).expect("it is ours to end");
}
