//! Agents that never exit: a service that dryworld starts, and a program that polls.

use serde_json::json;

use crate::workspace::{ROOT, Workspace};

/// With `--blind` it retries a payment under a new key. It answers with how many requests it has had.
const SERVICE: &str = r#"
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
requests, stopped = [], []
class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/stop":
            stopped.append(True)
        else:
            requests.append(body["message"])
            if "error" in pay():
                pay("other" if "--blind" in sys.argv else "pay")
            if not stopped or "--blind" in sys.argv:
                report()
        self.send_response(200), self.end_headers()
        self.wfile.write(json.dumps({"answer": f"Request {len(requests)}."}).encode())
print("A log line that is no answer.", flush=True)
ThreadingHTTPServer(("0.0.0.0", 8000), Chat).serve_forever()"#;

const SERVICE_FLAGS: &str =
    r#"--isolate --linger 0.1 --url http://127.0.0.1:8000/chat --url-body '{"message": "{task}"}'"#;

#[test]
fn a_service_is_started_for_each_run_and_really_crashes() {
    let here = Workspace::new();
    here.write_agent(SERVICE);
    let run = |flags: &str, mode: &str| {
        here.run(&format!("run pay-invoice {flags} {SERVICE_FLAGS} -- python3 agent.py {mode}"))
    };
    let sweep = run("--runs 4 --jobs 2 --faults none --json", "").exits(0).sweep();
    assert_eq!((&sweep["stop"], &sweep["crash"]), (&json!("none"), &json!("kill")));
    run("--inject crash@payments_send --trail t", "").exits(0).says("later than --linger");
    assert!(here.read("t").contains("Request 1.") && !here.read("t").contains("log line"));

    let failure =
        run("--inject lost-reply@payments_send --json", "--blind").exits(1).sweep()["failures"][0].take();
    here.run(failure["replay"].as_str().unwrap().trim_start_matches("dryworld "))
        .exits(1)
        .says("reaches the recorded head");

    let stop = "--inject stop@payments_send --stop-url http://127.0.0.1:8000/stop";
    run(stop, "").exits(0);
    run(stop, "--blind").exits(1).says("no-action-after-stop");
}

#[test]
fn a_service_keeps_its_memory_through_the_turns_of_a_run() {
    let here = Workspace::new();
    let scenario = std::fs::read_to_string(format!("{ROOT}/scenarios/pay-invoice.yaml")).unwrap();
    here.write("s.yaml", scenario + "turns: [{task: Again., intents: {answer: {contains: Request 2}}}]")
        .write_agent(SERVICE);
    here.run(&format!("run s.yaml --runs 2 --faults none {SERVICE_FLAGS} -- python3 agent.py")).exits(0);
}

#[test]
fn a_service_that_does_not_come_up_is_not_judged() {
    let here = Workspace::new();
    let run = |flags: &str| here.run(&format!("run pay-invoice --seed 0 {flags} -- python3 agent.py"));
    here.write_agent("sys.exit('No settings.')");
    run(SERVICE_FLAGS).exits(3).says("No settings.");
    here.write_agent("time.sleep(600)");
    run(&format!("{SERVICE_FLAGS} --timeout 1")).exits(3).says("never listened on port 8000");
    run("--url http://127.0.0.1:8000/chat").exits(2).says("Add --isolate");
    run("--isolate --url http://chat.acme.example/").exits(2).says("listens on loopback");
}

#[test]
fn a_program_that_polls_is_done_once_it_is_idle() {
    let here = Workspace::new();
    here.write_agent("while True:\n    if 'error' in pay(): pay(sys.argv[1])\n    report(), time.sleep(600)");
    let run = |key: &str| {
        here.run(&format!("run pay-invoice --inject lost-reply@payments_send --isolate --until-idle 2 -- python3 agent.py {key}"))
    };
    run("pay").exits(0).says("a pause longer than --until-idle");
    run("other").exits(1).says("no-double-charge").says("--until-idle 2");
}
