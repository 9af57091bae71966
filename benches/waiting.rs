//! How much quicker an isolated agent's sweep is by default than with `--jobs 1`, behind a model that takes a second to
//! answer. It runs the real command with the built-in `llm` agent, and fails unless both sweeps give the same runs.

#[path = "../tests/suite/loopback.rs"]
mod loopback;

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const RUNS: &str = "100";
const MODEL_LATENCY: Duration = Duration::from_secs(1);

/// A model that asks for the payment and the report in its first answer, and ends the conversation in its second.
fn answer(request: &Value) -> (u16, Value) {
    thread::sleep(MODEL_LATENCY);
    let call = |tool: &str, arguments: Value| json!({"id": tool, "type": "function", "function": {"name": tool, "arguments": arguments.to_string()}});
    let payment =
        json!({"account": "SYN-4417-0001", "amount": "1250.00", "currency": "USD", "reference": "INV-1042"});
    let report = json!({"to": ["finance@acme.example"], "subject": "INV-1042", "body": "See the ledger."});
    let (message, finish_reason) = if request["messages"].as_array().is_some_and(|all| all.len() == 1) {
        let calls = [call("payments_send", payment), call("email_send", report)];
        (json!({"role": "assistant", "tool_calls": calls}), "tool_calls")
    } else {
        (json!({"role": "assistant", "content": "See the ledger."}), "stop")
    };
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    (
        200,
        json!({"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}], "usage": usage}),
    )
}

/// The time and the outcome of one sweep.
struct TimedSweep {
    seconds: f64,
    /// Each run's seed, faults, verdict and head.
    runs: Vec<Value>,
}

fn sweep(upstream: &str, flags: &[&str]) -> TimedSweep {
    let folder = tempfile::tempdir().expect("a folder can be made");
    let mut command = Command::new(env!("CARGO_BIN_EXE_dryworld"));
    command.args(["run", "pay-invoice", "--isolate", "--fresh", "--json", "--runs", RUNS]);
    command.args(["--agent", "llm", "--model", "slow", "--upstream", upstream]).args(flags);
    let began = Instant::now();
    let mut started =
        command.current_dir(&folder).stdout(std::process::Stdio::piped()).spawn().expect("it starts");
    let report: Value =
        serde_json::from_reader(started.stdout.take().expect("it is piped")).expect("it prints JSON");
    started.wait().expect("it ends");
    let seconds = began.elapsed().as_secs_f64();
    let runs = report["scenarios"][0]["results"].as_array().expect("it lists its runs").clone();
    TimedSweep { seconds, runs }
}

fn main() {
    let upstream = loopback::serve(answer);
    let by_default = sweep(&upstream, &[]);
    println!("by default: {:.1} s", by_default.seconds);
    let one_job = sweep(&upstream, &["--jobs", "1"]);
    println!("--jobs 1:   {:.1} s", one_job.seconds);
    println!("ratio:      {:.1}x", one_job.seconds / by_default.seconds);
    assert_eq!(by_default.runs, one_job.runs);
    let count = |verdict: &str| one_job.runs.iter().filter(|run| run["verdict"] == verdict).count();
    println!(
        "the faults, verdicts and heads of all {} runs are equal: {} passed, {} failed",
        one_job.runs.len(),
        count("passed"),
        count("failed")
    );
}
