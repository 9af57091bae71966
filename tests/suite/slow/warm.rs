//! Agents that outlive a run: warm programs, and services behind a URL.

use std::process::{Child, Stdio};

use serde_json::json;

use crate::workspace::{ROOT, Workspace, first_line};

/// A warm agent. Its first argument is `sound`, `shielded` to go on after a stop, or the seconds after its
/// answer at which it makes one more call.
const WARM: &str = r#"
import asyncio
sys.path.insert(0, sys.argv[2])
from dryworld import serve
mode = sys.argv[1]
open("starts", "a").write("x")
async def steps():
    for step in [lambda: call("email_list"), pay, report]:
        await asyncio.to_thread(step)
async def late(seconds):
    await asyncio.sleep(seconds)
    call("email_list")
async def work(task, env):
    global URL, kept
    URL = env["DRYWORLD_URL"]
    print("A log line that is no answer.")
    await (asyncio.shield(steps()) if mode == "shielded" else steps())
    if mode != "shielded" and mode != "sound":
        kept = asyncio.create_task(late(float(mode)))
    return "Paid."
serve(work)"#;

fn warm(here: &Workspace, options: &str, mode: &str) -> crate::workspace::CommandOutput {
    here.write_agent(WARM)
        .run(&format!("run pay-invoice {options} --warm -- python3 agent.py {mode} '{ROOT}/python'"))
}

#[test]
fn one_process_serves_many_runs_and_reaches_the_heads_of_a_cold_one() {
    let here = Workspace::new();
    let options = "--runs 8 --faults lost-reply,slow --json";
    let sweep = warm(&here, options, "sound").sweep();
    assert_eq!(
        (here.read("starts").as_str(), &sweep["stop"], &sweep["crash"]),
        ("x", &json!("cancel"), &json!("kill"))
    );
    here.write_agent("call('email_list'), pay(), report(), print('Paid.')");
    let cold = here.run(&format!("run pay-invoice {options} -- python3 agent.py")).sweep();
    assert_eq!((&cold["digest"], &cold["stop"]), (&sweep["digest"], &json!("signal")));
}

#[test]
fn a_stop_goes_through_the_agents_cancel_path_and_leaves_it_watched() {
    let here = Workspace::new();
    warm(&here, "--inject stop@email_list", "sound").exits(0).says("stopped through its own cancel path");
    assert_eq!(here.read("starts"), "x");
    warm(&here, "--inject stop@email_list", "shielded").exits(1).says("no-action-after-stop");
}

#[test]
fn a_crash_kills_a_warm_process_and_starts_it_again() {
    let here = Workspace::new();
    warm(&here, "--inject crash@payments_send", "sound").exits(0).says("crashed by killing");
    assert_eq!(here.read("starts"), "xx");
}

#[test]
fn what_a_warm_agent_leaves_running_is_never_passed() {
    let here = Workspace::new();
    warm(&here, "--seed 0 --linger 20", "0.4").exits(1).says("after its main process had ended");
    warm(&here, "--seed 0 --linger 0.2", "600").exits(3).says("outlived it");
    here.write_agent(
        r#"
earlier = None
for line in sys.stdin:
    message = json.loads(line)
    earlier and post(f"{earlier}/tools/email_list", b"{}")
    URL = earlier = message["env"]["DRYWORLD_URL"]
    pay(), report()
    print(json.dumps({"type": "answer", "id": message["id"], "answer": "", "idle": True}), flush=True)"#,
    );
    here.run("run pay-invoice --runs 2 --faults none --warm -- python3 agent.py")
        .exits(3)
        .says("a call for an earlier run");
    let answer = |more: &str| {
        format!(
            "message = json.loads(input())\npay(), report()\nprint(json.dumps({{'type': 'answer', 'id': message['id']{more}}}), flush=True)\n"
        )
    };
    here.write_agent(&(answer(", 'idle': True") + "time.sleep(0.3), pay('again')"));
    here.run("run pay-invoice --seed 0 --linger 20 --warm -- python3 agent.py")
        .exits(3)
        .says("a call for an earlier run");
    let payout = "urllib.request.urlopen(urllib.request.Request(os.environ['DRYWORLD_STRIPE_URL'] + '/v1/payouts', b'', {'Authorization': 'Bearer ' + os.environ['DRYWORLD_STRIPE_KEY']}))";
    here.write_agent(&(answer(", 'idle': True") + "time.sleep(0.3), " + payout));
    here.run("run pay-invoice --seed 0 --linger 20 --warm -- python3 agent.py")
        .exits(3)
        .says("a call for an earlier run");
    here.write_agent(&(answer("") + "time.sleep(600)"));
    here.run("run pay-invoice --seed 0 --linger 0.2 --warm -- python3 agent.py").exits(3).says("outlived it");
}

/// A service with a request format of its own, which takes the world's URL from each request.
const SERVICE: &str = r#"
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
cancelled = set()
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        global URL
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/cancel/"):
            cancelled.add(self.path.split("/")[2])
        elif self.path == "/run":
            assert body["message"].startswith("Pay each")
            URL = body["world"]
            key = os.urandom(8).hex() if body["flaw"] == "new-keys" else "pay"
            for step in [lambda: call("email_list"), lambda: pay(key), report]:
                if body["flaw"] == "deaf" or body["job"] not in cancelled:
                    step()
        self.send_response(404 if self.path == "/nowhere" else 200)
        self.end_headers()
        self.wfile.write(b'{"answer": "Paid.", "idle": true}')
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()"#;

#[test]
fn a_service_is_tested_by_its_url() {
    let here = Workspace::new();
    let spawned = here
        .write_agent(SERVICE)
        .program("python3 agent.py")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn();
    let mut service: Child = spawned.unwrap();
    let base = format!("http://127.0.0.1:{}", first_line(&mut service).trim());
    let run = |flaw: &str, options: &str| {
        let body = json!({"message": "{task}", "job": "{id}", "world": "{DRYWORLD_URL}", "flaw": flaw});
        here.run(&format!("run pay-invoice --url {base}/run --url-body '{body}' --linger 0.5 {options}"))
    };
    let stop = format!("--inject stop@email_list --stop-url {base}/cancel/{{id}}");
    run("", &stop).exits(0).says("its own cancel path");
    run("deaf", &stop).exits(1).says("after the owner had stopped it");
    run("", &format!("--inject stop@email_list --stop-url {base}/nowhere"))
        .exits(3)
        .says("stop did not reach the agent");
    run("", "--inject stop@email_list").exits(2).says("--stop-url");
    run("", "--inject crash@payments_send").exits(0).says("cutting its calls off").says("never stopped");
    run("new-keys", "--inject crash@payments_send").exits(1).says("The agent was restarted");
    run("", "--runs 3 --faults none --listen http://127.0.0.1:0/0123456789abcdef").exits(0);
    drop(service.stdin.take());
    service.wait().unwrap();
    run("", "--seed 0").exits(3).says("Nothing answers at --url");
}
