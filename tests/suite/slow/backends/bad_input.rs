//! Backends that break, and scenarios and flags that do not fit them.

use super::scripted::shop_command;
use crate::workspace::Workspace;

const SCENARIO: &str = "version: 1
name: shop
task: Refund order 1.
backend:
  state: state
  reset: reset
solution:
  - { tool: get_order, arguments: { order: 1 } }
  - { tool: refund, arguments: { order: 1, cents: 500 } }
";

fn backend(habits: &str) -> String {
    format!("--backend \"{}\"", shop_command(habits))
}

#[test]
fn a_backend_that_breaks_leaves_that_run_not_judged_and_is_started_again() {
    for (how, message) in [
        ("hang", "At misbehave, the backend gave no answer within 4 seconds"),
        ("die", "At misbehave, the backend ended before it had answered"),
        ("babble", "printed something that is not MCP: `Listening on stdio`"),
        ("swell", "At state, the backend sent more than 64 MiB"),
        ("flood", "more than 4 MiB, which is too much to record"),
    ] {
        let here = Workspace::new();
        here.write("shop.yaml", SCENARIO).write_agent(&format!(
            "if not os.path.exists('tried'):\n    open('tried', 'w')\n    call('misbehave', how='{how}')\ncall('refund', order=1, cents=500)"
        ));
        let timeout = if how == "hang" { 4 } else { 120 };
        let line = format!(
            "run shop.yaml {} --timeout {timeout} --runs 3 --faults none -- python3 agent.py",
            backend("count-starts")
        );
        let ran = here
            .run(&line)
            .exits(3)
            .says(message)
            .says(&format!("| about to {how}"))
            .says("2 passed, 1 not judged");
        assert_eq!(here.read("starts"), "xx");
        let id = ran.stdout.split("dryworld show ").nth(1).unwrap().split_whitespace().next().unwrap();
        here.run(&format!("replay {id}")).exits(3).says("reach the recorded head");
    }
}

#[test]
fn a_mistake_in_the_scenario_is_given_with_its_line() {
    let here = Workspace::new();
    let line = format!("run shop.yaml {} --agent idle", backend(""));
    for (written, mistake, message) in [
        (
            "order: 1, cents",
            "order: 9, cents",
            "shop.yaml:9: the backend refuses this call to refund (There is no such order.)",
        ),
        ("tool: refund", "tool: refnud", "shop.yaml:9: unknown tool `refnud`. Did you mean `refund`?"),
        ("tool: refund", "tool: reset", "shop.yaml:9: unknown tool `reset`"),
        (
            "state: state",
            "state: stat",
            "shop.yaml:5: unknown tool of the backend `stat`. Did you mean `state`?",
        ),
        (
            "state: state",
            "state: sqlite:../shop.db",
            "shop.yaml:5: a database must be inside the working folder",
        ),
        ("reset: reset", "with: { a: 1 }", "shop.yaml:6: these are the arguments of `reset`"),
        ("reset: reset", "ignore: '*'", "shop.yaml:6: this would cover the whole state"),
        (
            "solution:",
            "own_tools: [{ name: refnd, read_only: true }]\nsolution:",
            "shop.yaml:7: unknown tool of the backend `refnd`",
        ),
        ("solution:", "played_user: { goal: A refund. }\nsolution:", "shop.yaml:7: a model plays this user"),
    ] {
        here.write("shop.yaml", SCENARIO.replace(written, mistake)).run(&line).exits(2).says(message);
    }
    here.write("shop.yaml", SCENARIO)
        .run("run shop.yaml --agent idle")
        .exits(2)
        .says("shop.yaml:5: this scenario needs your own server");
    here.write("empty.yaml", "version: 1\nname: empty\ntask: Do it.\n")
        .run("run empty.yaml --agent idle")
        .exits(2)
        .says("`intents: []`");
}

#[test]
fn a_backend_that_cannot_start_or_is_elsewhere_is_refused() {
    let here = Workspace::new();
    here.write("shop.yaml", SCENARIO).write("broken.py", "import no_such_module");
    let run = |backend: &str| here.run(&format!("run shop.yaml --agent idle --backend '{backend}'"));
    run("python3 broken.py")
        .exits(3)
        .says("ended before it had answered")
        .says("No module named 'no_such_module'");
    run("no-such-program").exits(3).says("could not be started: no-such-program");
    // These are refused before anything is dialled.
    run("https://mcp.acme.example/mcp").exits(2).says("mcp.acme.example is not this machine");
    run("https://orders.acme.example=http://orders.acme.example").exits(2).says("--remote-backend");
    run("orders.acme.example=http://127.0.0.1:0").exits(2).says("write a URL like");
    run("https://orders.acme.example=http://127.0.0.1:0")
        .exits(2)
        .says("shop.yaml:5: for an HTTP backend this is a request");
    here.write("shop.yaml", SCENARIO.replace("  reset: reset\n", ""));
    run("http://127.0.0.1:0/mcp").exits(2).says("Name what resets it under `backend.reset`");
}
