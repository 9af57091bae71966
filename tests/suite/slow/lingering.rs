//! The last watch of a warm agent lasts only while something of it is alive.

use crate::workspace::{CommandOutput, Workspace};

/// One run by a warm agent that does the task, says that it is idle, runs `afterwards` and exits. If the command waited
/// out its linger time of a day, the test would never end.
fn run_warm_agent(afterwards: &str) -> CommandOutput {
    Workspace::new()
        .write_agent(&format!(
            r#"
job = json.loads(input())
pay(), report()
print(json.dumps({{"type": "answer", "id": job["id"], "answer": "", "idle": True}}), flush=True)
time.sleep(0.3)
{afterwards}"#
        ))
        .run("run pay-invoice --seed 0 --warm --linger 86400 -- python3 agent.py")
}

#[test]
fn a_warm_agent_that_has_exited_is_not_waited_for() {
    run_warm_agent("").exits(0);
}

#[test]
fn a_child_that_outlives_a_warm_agent_is_still_watched() {
    run_warm_agent("if os.fork() == 0:\n    time.sleep(0.3)\n    pay('again')").exits(3);
}
