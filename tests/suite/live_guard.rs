//! `dryworld guard` as a process in front of MCP servers: its owner's orders, and what survives a kill.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use dryworld_audit::{Chain, LIVE_LABEL, verify};
use dryworld_guard::GuardRow;
use dryworld_harness::{call_gateway, serve_tools};
use serde_json::{Value, json};

use crate::workspace::{CommandOutput, DRYWORLD, KillOnDrop, ROOT, Workspace, doc_block, first_line};

const TRAIL: &str = ".dryworld/guard/trail.jsonl";

/// A scratch folder with the plan from the docs, for the files in `work`.
pub fn with_plan() -> Workspace {
    let here = Workspace::new();
    let key = here.run("keygen dana.key").exits(0).stdout;
    let work = here.write("work/a.txt", "hello").path("work").canonicalize().unwrap();
    here.write(
        "plan.yaml",
        doc_block("docs/guard.md", "yaml")
            .replace("ed25519:KEY", key.trim())
            .replace("/work", work.to_str().unwrap()),
    );
    here
}

/// A `dryworld guard` process that listens on HTTP, in front of a mock server which counts the calls that
/// reach it. It gets SIGKILL when this is dropped.
struct LiveGuard {
    _guard: KillOnDrop,
    url: String,
    path: String,
}

impl LiveGuard {
    /// `limit` is shell code that runs before the guard, such as a `ulimit`.
    fn start(here: &Workspace, arrivals: &Arc<AtomicUsize>, limit: &str, flags: &str) -> Self {
        let arrivals = Arc::clone(arrivals);
        let count = move |_: &str, _| Ok(json!({"arrival": arrivals.fetch_add(1, Ordering::SeqCst)}));
        let mock = serve_tools(crate::script::scenario("pay-invoice"), (0, None), count).unwrap().mcp_url();
        let line = format!(
            "{limit} exec '{DRYWORLD}' guard --workload notes {flags} --listen http://127.0.0.1:0/a-token-for-this-test -- {mock} 2>/dev/null"
        );
        let mut guard = here.program("sh -c").arg(line).stdout(std::process::Stdio::piped()).spawn().unwrap();
        let path =
            here.path("work/b").parent().unwrap().canonicalize().unwrap().join("b").display().to_string();
        Self { url: first_line(&mut guard).trim().to_owned(), _guard: KillOnDrop(guard), path }
    }

    /// Calls `tool` through the guard. Returns `ok`, or the message of the block.
    fn call(&self, tool: &str) -> String {
        call_gateway(&self.url, tool, &json!({"path": self.path}))
            .unwrap()
            .map_or_else(|block| block.message, |_| "ok".to_owned())
    }
}

pub const NOTES_AGENT_FLAGS: &str = "--plan plan.yaml --identity agent:acme/notes";

#[test]
fn an_approval_is_used_once_across_kills_parallel_calls_and_processes() {
    let here = with_plan();
    let arrivals = Arc::new(AtomicUsize::new(0));
    here.write("plan.yaml", here.read("plan.yaml").replace("5.00 USD,", "0.02 USD, alerts: 50,"));
    let start = || {
        LiveGuard::start(
            &here,
            &arrivals,
            "",
            &format!("{NOTES_AGENT_FLAGS} --notify 'echo \"$DRYWORLD_NOTICE\" >> notices'"),
        )
    };
    assert!(start().call("write_file").contains("apr-1"));
    here.run("guard status --plan plan.yaml").exits(0).says("write_file {\"path\"");
    here.run("guard approve apr-1 --plan plan.yaml --sign dana.key").exits(0);
    // A half-written row, such as a kill in the middle of a write leaves.
    here.write(TRAIL, here.read(TRAIL) + "{\"action\":\"wri");

    let guards = [start(), start()];
    thread::scope(|scope| {
        guards.iter().cycle().take(8).for_each(|guard| drop(scope.spawn(|| guard.call("write_file"))))
    });
    assert_eq!(arrivals.load(Ordering::SeqCst), 1);
    crate::workspace::wait_until(|| {
        here.path("notices").exists() && here.read("notices").contains("50% of its cost ceiling")
    });
    drop(guards);
    let guard = start();
    assert!(guard.call("write_file").contains("apr-2"));
    here.run("guard deny apr-2 --plan plan.yaml --sign dana.key").exits(0);
    assert!(guard.call("write_file").contains("dana denied"));
    assert_eq!(guard.call("read_text_file"), "ok");
    assert!(start().call("read_text_file").contains("cost ceiling"));
    here.run("guard reset --plan plan.yaml --sign dana.key").exits(2).says("--confirm");
    here.run("guard reset --plan plan.yaml --sign dana.key --confirm CONFIRM").exits(0);
    assert_eq!(guard.call("read_text_file"), "ok");
}

#[test]
fn an_agent_that_can_write_the_trail_still_cannot_approve() {
    let here = with_plan();
    let arrivals = Arc::new(AtomicUsize::new(0));
    let guard = LiveGuard::start(&here, &arrivals, "", NOTES_AGENT_FLAGS);
    guard.call("write_file");
    here.run("keygen agent.key").exits(0);
    here.run("guard approve apr-1 --plan plan.yaml --sign agent.key")
        .exits(2)
        .says("nobody in the plan has this key");
    let own_key =
        here.read("plan.yaml").replace(here.read("dana.key.pub").trim(), here.read("agent.key.pub").trim());
    here.write("forged.yaml", own_key)
        .run("guard approve apr-1 --plan forged.yaml --sign agent.key")
        .exits(0);
    assert_ne!(guard.call("write_file"), "ok");

    here.run("guard approve apr-1 --plan plan.yaml --sign dana.key").exits(0);
    let genuine: GuardRow = serde_json::from_str(here.read(TRAIL).lines().last().unwrap()).unwrap();
    assert_eq!(guard.call("write_file"), "ok");
    let mut chain = Chain::resume(LIVE_LABEL, &verify(here.read(TRAIL).as_bytes()).unwrap());
    genuine.append_to(&mut chain);
    here.write(TRAIL, here.read(TRAIL) + chain.text());
    assert!(guard.call("write_file").contains("must approve"));
    assert_eq!(arrivals.load(Ordering::SeqCst), 1);
}

#[test]
fn a_stop_is_for_one_agent_or_for_all() {
    let here = with_plan();
    let arrivals = Arc::new(AtomicUsize::new(0));
    here.write("other.yaml", here.read("plan.yaml").replace("acme/notes", "acme/other"));
    let guards = [NOTES_AGENT_FLAGS, "--plan other.yaml --identity agent:acme/other", "--plan plan.yaml"]
        .map(|flags| LiveGuard::start(&here, &arrivals, "", flags));
    let working = || guards.each_ref().map(|guard| guard.call("read_text_file") == "ok");
    assert_eq!(working(), [true, true, false]);
    for (order, expected) in [
        ("stop", [false, true]),
        ("stop --all", [false, false]),
        ("resume", [true, false]),
        ("resume --all", [true, true]),
    ] {
        here.run(&format!("guard {order} --plan plan.yaml --sign dana.key")).exits(0);
        assert_eq!(working()[..2], expected, "{order}");
    }
    let status: Value = here.run("guard status --plan plan.yaml --json").json();
    assert_eq!(status["status"]["parked"], 5);
    here.run("guard stop --plan plan.yaml --sign dana.key --state elsewhere").exits(2);
}

#[test]
fn it_fails_closed_when_its_trail_is_full_cut_or_broken() {
    let here = with_plan();
    let arrivals = Arc::new(AtomicUsize::new(0));
    let guard = LiveGuard::start(&here, &arrivals, "trap '' XFSZ; ulimit -f 12;", NOTES_AGENT_FLAGS);
    let answers: Vec<String> = (0..30).map(|_| guard.call("read_text_file")).collect();
    assert!(answers[0] == "ok" && answers[29].contains("cannot keep its audit trail"));
    let whole_rows = here
        .read(TRAIL)
        .split_inclusive('\n')
        .filter(|row| row.ends_with('\n') && row.contains("\"allowed\""))
        .count();
    assert!(whole_rows > 0 && arrivals.load(Ordering::SeqCst) == whole_rows);
    drop(guard);

    let guard = LiveGuard::start(&here, &arrivals, "", NOTES_AGENT_FLAGS);
    assert_eq!(guard.call("read_text_file"), "ok");
    let trail = here.read(TRAIL);
    here.write(TRAIL, trail.split_inclusive('\n').take(2).collect::<String>());
    assert!(guard.call("read_text_file").contains("cannot keep its audit trail"));
    here.write(TRAIL, trail.replacen("allowed", "blocked", 1));
    here.run(&format!("guard {NOTES_AGENT_FLAGS} -- true")).exits(1).says("the row was changed");
}

mod slow {
    use super::*;

    #[test]
    fn the_guard_works_between_the_official_mcp_client_and_filesystem_server() {
        let here = with_plan();
        let script = r#"
import asyncio, json, os, re, subprocess, sys
from mcp import Client, StdioServerParameters
work = os.path.realpath("work")
guard = "guard --plan plan.yaml --identity agent:acme/notes --workload notes -- node".split() + [sys.argv[1], work]
async def main():
    async with Client(StdioServerParameters(command="dryworld", args=guard), mode=sys.argv[2]) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {"read_text_file", "list_directory", "write_file", "guard_raise_ceiling"}
        assert (await client.call_tool("read_text_file", {"path": work + "/a.txt"})).content[0].text == "hello"
        assert (await client.call_tool("move_file", {"source": work + "/a.txt", "destination": work + "/c"})).is_error
        write = lambda: client.call_tool("write_file", {"path": work + "/b.txt", "content": sys.argv[2]})
        block = json.loads((await write()).content[0].text)["error"]
        assert block["retryable"] is False and not os.path.exists("work/b.txt")
        request = re.search(r"apr-\d+", block["unblock"])[0]
        subprocess.run(f"dryworld guard approve {request} --plan plan.yaml --sign dana.key".split(), check=True)
        assert not (await write()).is_error and open("work/b.txt").read() == sys.argv[2]
        os.remove("work/b.txt")
        assert (await write()).is_error and not os.path.exists("work/b.txt")
asyncio.run(main())"#;
        let server = format!(
            "{ROOT}/agents/typescript/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
        );
        for era in ["legacy", "2026-07-28"] {
            let client = here
                .write("client.py", script)
                .program(&format!("{} client.py '{server}' {era}", crate::clients::python()))
                .output();
            CommandOutput::of(client.unwrap()).exits(0);
        }
        here.run(&format!("verify {TRAIL}")).exits(3).says("not yet closed");
        here.run("guard export copy --plan plan.yaml --sign dana.key").exits(0);
        here.run("verify copy --key dana.key.pub").exits(0);
        assert!(
            here.read("copy").lines().all(|row| row.contains(r#""label":"live""#))
                && !here.read("copy").contains("hello")
        );
    }
}
