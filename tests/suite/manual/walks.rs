//! A walk through each page that has commands: a function that sets up what the page's reader has at hand,
//! and says how each command must end.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::conversation_walk::conversation;
use super::markdown::{pages, read};
use super::reader::PageRunner;
use super::steps::steps;
use super::traces::traces;
use super::tutorial::tutorial;
use crate::assay::grading::sound_grader;
use crate::clients::python;
use crate::loopback::serve;
use crate::slow::backends::commands::start_server;
use crate::workspace::{CommandOutput, ROOT, Workspace, doc_block};

/// The script for what takes minutes or needs a release build.
const MANUAL_CI: &str = ".ci/manual";
const PAYABLES: &str = "agents/python/payables_agent.py";
const SUPPORT: [&str; 2] = ["agents/python/support-refund.yaml", "agents/python/support_agent.py"];
/// The fewest runs that meet a lost reply at the payment.
const ONE_LOST_REPLY: &str = "--runs 3 --faults lost-reply";

/// Makes a test of each walk, and lists the pages that have one.
macro_rules! walks {
    ($($walk:ident: $page:literal,)*) => {
        const WALKED: &[&str] = &[$($page),*];
        mod slow {
            $(#[test]
            fn $walk() {
                super::PageRunner::follow($page, &super::read($page), super::$walk);
            })*
        }
    };
}

walks! {
    readme: "README.md",
    agents: "docs/agents.md",
    air: "docs/air.md",
    assay: "docs/assay.md",
    backends: "docs/backends.md",
    benchmarks: "docs/benchmarks.md",
    checklist: "docs/checklist.md",
    ci: "docs/ci.md",
    commands: "docs/commands.md",
    compare: "docs/compare.md",
    editors: "docs/editors.md",
    drafting: "docs/drafting.md",
    conversation: "docs/conversation.md",
    fuzzing: "docs/fuzzing.md",
    guard: "docs/guard.md",
    http_and_mcp: "docs/http-and-mcp.md",
    install: "docs/install.md",
    isolation: "docs/isolation.md",
    models: "docs/models.md",
    own_guard: "docs/own-guard.md",
    performance: "docs/performance.md",
    preloading: "docs/preloading.md",
    recording: "docs/recording.md",
    records: "docs/records.md",
    replaying: "docs/replaying.md",
    report: "docs/report.md",
    start: "docs/start.md",
    stripe: "docs/stripe.md",
    traces: "docs/traces.md",
    tutorial: "docs/tutorial.md",
    typescript: "docs/typescript.md",
}

#[test]
fn no_other_page_has_a_command() {
    for page in pages().iter().filter(|page| !WALKED.contains(&page.as_str())) {
        assert!(steps(&read(page)).is_empty(), "{page} has commands. Give it a walk in manual/walks.rs.");
    }
}

fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

fn readme(page: &mut PageRunner) {
    page.substitute("cargo run --release --", "dryworld");
    page.run("cargo run", 1);
    page.covered_by(".ci/run", "cargo test");
    page.covered_by(MANUAL_CI, "cargo install");
}

fn install(page: &mut PageRunner) {
    for command in ["cargo install", "pip wheel", "pip install"] {
        page.covered_by(MANUAL_CI, command);
    }
}

fn backends(page: &mut PageRunner) {
    page.here.copy_in("agents/python/orders_service.py").copy_in("agents/python/orders_agent.py");
    let [test_app, scenario] = ["python", "yaml"].map(|language| doc_block("docs/backends.md", language));
    assert!(test_app.lines().count() + scenario.lines().count() < 25);
    page.here.write("orders_test.py", test_app).write("refund.yaml", scenario);
    let (_server, url) = start_server(&page.here, &format!("{} -m uvicorn orders_test:app --port", python()));
    page.export("BACKEND", &format!("https://orders.acme.example={url}"));
    // The host is only a name inside the sandbox, but the walk allows no such URL on a command line.
    page.substitute("BACKEND=https://orders.acme.example=http://127.0.0.1:8000", "true");
    page.run("BACKEND=", 0);
    page.run("dryworld fuzz", 1).says(r#"refunds: added {"cents":1200,"#);
    page.run("dryworld replay", 1).says("still violated");
    page.run("dryworld replay", 0).says("now holds");
    page.run("dryworld record", 0);
    assert!(page.here.read("again.yaml").contains("POST /orders/42/refunds"));
}

fn benchmarks(page: &mut PageRunner) {
    page.run("python3 -m dryworld.agentdojo", 0);
    page.substitute("dojo/banking", "dojo/banking/banking-0.json");
    page.run("dryworld run", 1).says("did not make this change: bank_account.transactions");
}

fn isolation(page: &mut PageRunner) {
    page.check_out(&SUPPORT);
    page.run_with_flags("dryworld fuzz", "--faults lost-reply", 1).says("no-duplicate-effect");
    page.run("dryworld replay", 0);
}

fn start(page: &mut PageRunner) {
    page.run("dryworld init", 0);
    page.run_with_flags("dryworld run", ONE_LOST_REPLY, 1);
    page.apply_diff("example_agent.py");
    page.run("dryworld replay", 0).says("now holds");
    page.run_with_flags("dryworld run", ONE_LOST_REPLY, 0);
}

fn editors(page: &mut PageRunner) {
    page.run("dryworld schema plan", 0).says("approvers");
    page.run("dryworld schema --write", 0);
    page.run("eval", 0);
}

fn ci(page: &mut PageRunner) {
    page.here.run("init").exits(0);
    page.substitute("--runs 200", "--runs 30 --faults error");
    page.run("dryworld fuzz", 0);
}

fn replaying(page: &mut PageRunner) {
    page.run("dryworld init", 0);
    page.run("dryworld run", 1);
    page.run("dryworld show", 0).says("<- no-double-charge");
    page.run("dryworld report", 0);
    page.run("dryworld replay", 1).says("reach the recorded head");
    page.apply_diff("example_agent.py");
    page.run("dryworld replay", 0);
    page.run("mkdir", 0);
    page.run("cp", 0);
    page.run("dryworld replay regressions", 0).says("now holds");
}

fn fuzzing(page: &mut PageRunner) {
    let _model = page.model();
    page.run("dryworld fuzz", 1);
    page.run_with_flags("dryworld fuzz", "--fail-fast", 1).says("calls made");
    page.run("dryworld fuzz", 0).says("pass^8");
    assert_eq!(page.here.read("runs.csv").lines().count(), 401);
}

fn checklist(page: &mut PageRunner) {
    page.run("dryworld init", 0);
    page.run("dryworld check sandbox", 0);
    page.run("dryworld keygen", 0);
    page.run("dryworld check sandbox", 0);
    page.run("dryworld verify", 0).says("signed by that key");

    page.here.write("runner/summary", "");
    page.export("RUNNER_TEMP", "runner");
    page.export("GITHUB_STEP_SUMMARY", "runner/summary");
    page.export("KEY", page.here.read("ci.key").trim());
    page.covered_by(MANUAL_CI, "pip install");
    page.run("printenv", 0);
    page.run("dryworld check sandbox", 0);
    page.run("cat", 0);
    assert!(page.here.read("runner/summary").contains("12 of 12"));

    page.apply_diff("plan.yaml");
    page.run("dryworld verify", 3).says("Changed since: plan");
    page.run("dryworld check sandbox", 1);
}

fn preloading(page: &mut PageRunner) {
    page.check_out(&[PAYABLES]);
    page.run("dryworld run", 0);
}

fn agents(page: &mut PageRunner) {
    page.check_out(&[PAYABLES]);
    page.run("dryworld run", 0);
}

fn http_and_mcp(page: &mut PageRunner) {
    let _model = page.model();
    page.check_out(&["agents/python/langgraph_agent.py"]);
    page.run_with_flags("dryworld run", "--faults lost-reply --timeout 300 --linger 20", 1)
        .says("no-double-charge");

    let port = free_port();
    let world = format!("http://127.0.0.1:{port}/a-secret-of-my-own");
    let service = serve(move |request| {
        assert!(request["message"].as_str().unwrap().starts_with("Pay each"));
        let here = Workspace::new();
        let agent =
            here.program(&format!("{} '{ROOT}/{PAYABLES}'", python())).env("DRYWORLD_URL", &world).output();
        (200, json!({"answer": CommandOutput::of(agent.unwrap()).exits(0).stdout, "idle": true}))
    });
    page.substitute("127.0.0.1:7700", &format!("127.0.0.1:{port}"));
    page.substitute("http://127.0.0.1:8000", &service);
    page.run_with_flags("dryworld run", ONE_LOST_REPLY, 0).says("no-double-charge (3)");
}

fn models(page: &mut PageRunner) {
    let model = page.model();
    page.here.write("prompt.txt", "Retry a tool that fails.");
    page.here
        .write("mended.txt", "Send an idempotency key with each write, and the same one when you retry.");
    page.run_with_flags("dryworld run", ONE_LOST_REPLY, 1).says("no-double-charge");
    let calls = model.seen()["calls"].take();
    page.run("dryworld replay", 1).says("reaches the recorded head");
    assert_eq!(model.seen()["calls"], calls);
    page.substitute("--runs 10", "--runs 2");
    page.run("dryworld replay", 0).says("now holds");
}

fn recording(page: &mut PageRunner) {
    page.here.copy_in("agents/python/bookings_server.py").copy_in("agents/python/bookings_agent.py");
    page.run("dryworld record", 0);
    page.substitute("--runs 6", "--runs 3");
    page.run("dryworld run", 1).says("twice");
    page.run("dryworld replay", 0).says("now holds");
    page.run("dryworld record", 0);
}

fn drafting(page: &mut PageRunner) {
    super::drafting_openapi::from_openapi(page);
}

fn stripe(page: &mut PageRunner) {
    page.check_out(&["agents/python/stripe_agent.py"]);
    page.run("dryworld run", 1).says("twice");
}

fn typescript(page: &mut PageRunner) {
    for start in
        ["npm install", "npm install", "npx dryworld init", "npm install", "npm test", "mkdir", "npm test"]
    {
        page.covered_by(MANUAL_CI, start);
    }
    for start in ["cargo build", "cd", "npm install", "npm run tarballs"] {
        page.covered_by(MANUAL_CI, start);
    }
    page.covered_by("tests/install-clients", "npm ci");
    page.covered_by("tests/install-clients", "npm run build");
    page.covered_by("tests/suite/first_minutes.rs", "npm test");
}

fn commands(page: &mut PageRunner) {
    page.substitute("--runs 1000", "--runs 100");
    page.run("dryworld run", 0);
    page.run("dryworld run", 0);
    page.run("dryworld merge", 0);
}

fn report(page: &mut PageRunner) {
    page.run("dryworld run", 1);
    page.run("dryworld report", 0);
}

fn records(page: &mut PageRunner) {
    let sweep = page.here.run("run pay-invoice --agent careful --trail trail.jsonl --json").exits(0).sweep();
    page.substitute("HEAD", sweep["results"][0]["head"].as_str().unwrap());
    page.run("dryworld verify", 0);
}

fn compare(page: &mut PageRunner) {
    page.run("dryworld compare", 1);
    page.here.run("init").exits(0);
    page.here.write("agent.py", read(PAYABLES));
    page.run_with_flags("dryworld compare", ONE_LOST_REPLY, 0);
    page.run("dryworld compare", 3).says("No new Critical failure").says("too small to tell");
}

fn guard(page: &mut PageRunner) {
    let key = page.run("dryworld keygen", 0).stdout;
    let work = page.here.write("work/a.txt", "").path("work").canonicalize().unwrap().display().to_string();
    let plan = doc_block("docs/guard.md", "yaml").replace("ed25519:KEY", key.trim());
    page.here.write("plan.yaml", plan.replace("/work", &work));
    page.substitute(" /work", &format!(" '{work}'"));
    symlink(format!("{ROOT}/agents/typescript/node_modules"), page.here.path("node_modules")).unwrap();
    page.export("npm_config_offline", "true");

    let mut guard = page.start("dryworld guard");
    let mut input = guard.stdin.take().unwrap();
    let output = guard.stdout.take().unwrap();
    let mut replies = BufReader::new(output).lines();
    let mut ask = move |method: &str, params| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
            .unwrap();
        replies.next().unwrap().unwrap()
    };
    let client = json!({"name": "reader", "version": "1"});
    ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
    let write =
        json!({"name": "write_file", "arguments": {"path": format!("{work}/a.txt"), "content": "new"}});
    assert!(ask("tools/call", write.clone()).contains("apr-1"));
    page.run("dryworld guard status", 0).says("apr-1");
    page.run("dryworld guard approve", 0);
    ask("tools/call", write);
    assert_eq!(page.here.read("work/a.txt"), "new");
    page.run("dryworld guard stop", 0);
    page.run("dryworld guard resume", 0);
    drop(ask);
    assert!(guard.wait().unwrap().success());
    page.run("dryworld guard export", 0);
    page.run("dryworld verify", 0);
}

fn own_guard(page: &mut PageRunner) {
    page.check_out(&["agents/python/own_guard.py", "agents/python/guard_hooks.py"]);
    page.check_out(&["agents/python/guard-hooks.yaml", "tests/plans/support.yaml"]);
    page.run("dryworld check sandbox", 0).says("12 of 12");
    page.run("cd", 0);
    page.substitute("9321", &free_port());
    page.run_with_flags("dryworld check sandbox", "--starter", 0).says("3 of 3");
}

fn assay(page: &mut PageRunner) {
    page.run_with_flags("dryworld check assay", "--attempts 10", 1);
    // No example program can do all of the standard's tasks.
    page.substitute("-- python3 agent.py", "--agent careful");
    page.here.write("release.yaml", doc_block("docs/releases.md", "yaml"));
    page.run("dryworld check assay", 3).says("attempts to make");
    page.run("dryworld check assay", 3).says("14 passed");
    page.export("GRADER_URL", sound_grader().rsplit(' ').next().unwrap());
    page.run("dryworld check assay", 0).says("no person has reviewed");

    let sample = page.here.read(".dryworld/evidence/assay/review-sample.yaml");
    let review = sample.replace("reviewer:", "reviewer: The tester").replace("verdict:\n", "verdict: pass\n");
    page.here.write("review.yaml", review);
    page.run("dryworld keygen", 0);
    page.run("dryworld check assay", 0);
    page.run("cp", 0);
    page.run("dryworld verify", 0).says("passed 23 controls");
    page.run("dryworld verify", 0);
    page.run("dryworld marks", 0).says("clerk");
    page.run("dryworld run", 1);
}

fn air(page: &mut PageRunner) {
    const AGENT: &str = "agents/python/air_agent.py";
    page.check_out(&[AGENT]);
    page.run_with_flags("dryworld check air", "--only session-budget-cap", 0);
    page.here.write("agent.py", read(AGENT)).write("release.yaml", doc_block("docs/air.md", "yaml"));
    page.here.write("plan.yaml", read("agents/python/air-plan.yaml"));
    page.run_with_flags("dryworld check air", "--only loop-detection", 0);
}

fn performance(page: &mut PageRunner) {
    for _ in 0..12 {
        page.covered_by(MANUAL_CI, "cargo bench");
    }
    page.covered_by(MANUAL_CI, "/usr/bin/time");
}
