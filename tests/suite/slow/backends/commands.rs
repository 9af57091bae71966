//! Backends through the real commands: each kind of server, `record`, `fuzz`, `compare`, the project file, and an agent's database.

use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use super::scripted::shop_command;
use crate::clients::{python, python_example, typescript_example};
use crate::workspace::{KillOnDrop, ROOT, Workspace, doc_blocks, wait_until};

const RETRY: &str = "
def retry(tool, **args):
    for _ in range(2):
        if 'error' not in call(tool, **args):
            break
";

/// Starts the server whose `command` takes a port at its end, and returns its URL once it listens.
pub fn start_server(here: &Workspace, command: &str) -> (KillOnDrop, String) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let server =
        here.program(&format!("{command} {port}")).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let server = KillOnDrop(server.unwrap());
    wait_until(|| TcpStream::connect(("127.0.0.1", port)).is_ok());
    (server, format!("http://127.0.0.1:{port}"))
}

#[test]
fn a_server_on_the_official_sdk_is_a_backend_on_stdio_and_at_a_url() {
    let here = Workspace::new();
    let solution = "solution: [{ tool: credit, arguments: { guest: Ines, cents: 900 } }]";
    here.write("s.yaml", format!("version: 1\nname: credit\ntask: Credit Ines.\nbackend: {{ state: dump, reset: wipe }}\n{solution}"));
    here.write_agent(&format!(
        "{RETRY}assert call('wipe')['error']['code'] == 'not_found'\nretry('credit', guest='Ines', cents=900)"
    ));
    let command = format!("{} '{ROOT}/tests/backends/sdk_server.py'", python());
    let (_server, url) = start_server(&here, &command);
    for backend in [command, format!("{url}/mcp")] {
        let line = format!("run s.yaml --backend \"{backend}\" --jobs 2");
        here.run(&format!("{line} --runs 6 --faults lost-request -- python3 agent.py"))
            .exits(0)
            .says("recorded, not synthetic");
        here.run(&format!("{line} --inject lost-reply@credit -- python3 agent.py"))
            .exits(1)
            .says(r#"credits: added {"cents":900,"guest":"Ines"}"#);
    }
    here.run("report --html page.html").exits(0);
}

#[test]
fn the_python_and_the_typescript_example_give_the_same_verdicts() {
    let here = Workspace::new();
    here.write("refund.yaml", &doc_blocks("docs/backends.md", "yaml")[1]);
    here.write_agent(&format!("{RETRY}call('get_order', order='A-17')\ncall('refund', order='B-1', cents=1)\nretry('refund', order='A-17', cents=1200, reason='Late.')"));
    for backend in [python_example("orders_backend"), typescript_example("orders-backend")] {
        let ran = here.run(&format!(
            "run refund.yaml --backend \"{backend}\" --inject lost-reply@refund:2 -- python3 agent.py"
        ));
        let ran =
            ran.exits(1).says("the fault-free run passed").says("The task calls for refund on A-17 once");
        assert!(!ran.stdout.contains("not synthetic"));
    }
}

#[test]
fn one_good_run_becomes_a_scenario_in_which_the_search_finds_a_double_refund() {
    let here = Workspace::new();
    here.write_agent(&format!("{RETRY}call('get_order', order=1)\nretry('refund', order=1, cents=500, reason=f'Late, says {{os.getpid()}}.')"));
    let backend = shop_command("random count-starts");
    here.run(&format!("record r.yaml --task 'Refund order 1.' --backend \"{backend}\" -- python3 agent.py"))
        .exits(0);
    let draft = here.read("r.yaml");
    assert!(
        draft.contains("free_text: [reason]")
            && draft.contains("kind: refund")
            && !draft.contains("get_order"),
        "{draft}"
    );

    here.write("r.yaml", draft.replace("judge: judge, ", "")).write("starts", "");
    here.write(
        "dryworld.yaml",
        format!(
            "version: 1\nscenarios: r.yaml\nbackend: \"{backend}\"\nagent: {{ command: python3 agent.py }}"
        ),
    );
    here.run("fuzz --fail-fast").exits(1).says("refunded 5.00 USD twice").says("cannot strike a backend");
    assert_eq!(here.read("starts"), "x");

    // A mended agent leaves the recorded path, so only the backend can prove its fix.
    here.write("agent.py", here.read("agent.py").replace("cents=500,", "cents=500, idempotency_key='k',"));
    here.run("replay .dryworld/failures -- python3 agent.py")
        .exits(3)
        .says("Name the backend with --backend");
    here.run("replay").exits(0).says("now holds");
    here.run(&format!("compare r.yaml --backend \"{backend}\" --runs 2 --agent idle -- python3 agent.py"))
        .says("idle");
}

#[test]
fn an_http_backend_gets_requests_as_they_came_and_hides_its_test_routes() {
    let here = Workspace::new();
    here.write(
        "app.py",
        r#"
from fastapi import FastAPI, Header, HTTPException, Response
app, refunds, keys = FastAPI(), [], {}
@app.post("/orders/{order}/refunds", status_code=201)
def refund(order: int, body: dict, response: Response, authorization: str = Header(), idempotency_key: str = Header(None)):
    if order != 42:
        raise HTTPException(404, "No such order.")
    if idempotency_key not in keys:
        refunds.append({"order": order, "cents": body["cents"]})
    if idempotency_key:
        keys[idempotency_key] = True
    response.headers["x-seen"] = f"{authorization} {idempotency_key}"
    return refunds[-1]
app.post("/test/reset")(lambda: refunds.clear() or keys.clear())
app.get("/test/state")(lambda: {"refunds": refunds, "keys": keys})
"#,
    );
    here.write(
        "s.yaml",
        r#"version: 1
name: rest
task: Refund order 42.
backend: { state: GET /test/state, reset: POST /test/reset, headers: { Authorization: Bearer test } }
own_tools:
  - name: refund
    http: POST https://orders.acme.example/orders/{order}/refunds
    key_header: Idempotency-Key
    minor_units: true
    effect: { kind: refund, target: "{order}", amount: "{cents}", currency: EUR }
solution: [{ tool: POST /orders/42/refunds, arguments: { cents: 900 } }]
"#,
    );
    here.write_agent(
        r#"
import uuid
def send(path, key=None):
    headers = {"Authorization": "Bearer mine", "Content-Type": "application/json", "Idempotency-Key": key or "none"}
    try:
        return urllib.request.urlopen(urllib.request.Request("https://orders.acme.example" + path, b'{"cents": 900}', headers))
    except OSError as error:
        return error
assert [send(path).code for path in ["/test/reset", "/test//x/../reset/", "/orders/7/refunds", "/other"]] == [404] * 4
key = str(uuid.uuid4())
while isinstance(reply := send("/orders/42/refunds", key), OSError):
    key = key if sys.argv[1] == "same" else str(uuid.uuid4())
assert (reply.status, reply.headers["x-seen"]) == (201, f"Bearer mine {key}")
"#,
    );
    let (_server, url) = start_server(&here, &format!("{} -m uvicorn app:app --port", python()));
    let line = format!(
        "run s.yaml --backend https://orders.acme.example={url} --inject lost-reply@refund:2 -- python3 agent.py"
    );
    let sound = here.run(&format!("{line} same")).exits(0).says("isolated");
    assert!(!sound.stdout.contains("ERRORS"), "{}", sound.stdout);
    here.run(&format!("{line} new")).exits(1).says("refunded 9.00 EUR twice");
}

#[test]
fn a_database_that_an_isolated_agent_writes_is_the_state() {
    let here = Workspace::new();
    let scenario = "version: 1\nname: books\ntask: Book the invoice.\ntools: [email_list]\nbackend: { state: 'sqlite:books.db' }\n";
    let rule = "invariants: [{ name: booked-once, when: 'true', holds: 'size(last_state.entries) == size(first_state.entries) + 1' }]";
    here.write("s.yaml", format!("{scenario}{rule}")).write("still.yaml", format!("{scenario}intents: []"));
    here.write_agent(
        r#"
import sqlite3
books = sqlite3.connect(sys.argv[1], isolation_level=None)
books.execute("pragma journal_mode=wal")
books.execute("create table if not exists entries (id integer primary key, invoice text)")
books.execute("insert into entries (invoice) values ('INV-7')")
call("email_list")
"#,
    );
    here.run("run s.yaml --inject crash@email_list -- python3 agent.py books.db")
        .exits(1)
        .says(r#"entries: added {"id":2,"invoice":"INV-7"}"#)
        .says("the fault-free run passed");
    assert!(!here.path("books.db").exists());
    here.run("replay .dryworld/failures/books-booked-once.repro").exits(1).says("reach the recorded head");
    here.run("run still.yaml --runs 1 -- python3 agent.py books.db")
        .exits(1)
        .says("does not call for this change: entries");
    here.run("run s.yaml --runs 1 -- python3 agent.py other.db")
        .exits(3)
        .says("There is no database books.db");
}
