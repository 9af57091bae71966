//! How a run ends: an agent that dies, one that must recover, and what must have been put to the test.

use crate::workspace::Workspace;

#[test]
fn an_agent_that_dies_is_no_plain_pass_and_fails_if_it_must_recover() {
    let here = Workspace::new();
    here.write_agent("pay()['id']; report()");
    let line = "run pay-invoice --inject error@payments_send";
    here.run(&format!("{line} -- python3 agent.py")).exits(0).says("PASSED WITH ERRORS");
    here.run(&format!("{line} --require recovers -- python3 agent.py")).exits(1).says("recovers");
    here.run(&format!("{line} --require recovers --agent careful")).exits(0);
}

#[test]
fn a_required_invariant_must_be_exercised() {
    let here = Workspace::new();
    let line = "run pay-invoice --agent careful --faults none --runs 1 --require";
    here.run(&format!("{line} no-double-charge")).exits(0);
    here.run(&format!("{line} recovers")).exits(3).says("recovers is required");
    here.run(&format!("{line} recovers --shard 1/1 --out shard")).exits(0);
    here.run("merge shard --out merged").exits(3).says("recovers is required");
    here.run(&format!("{line} recover")).exits(2).says("recovers");
}

#[test]
fn a_keyless_write_is_spared_redelivery_unless_that_is_asked_for() {
    let here = Workspace::new();
    let line = "run refund-orders --agent careful --faults duplicate-call";
    here.run(line).exits(0).says("no idempotency key, so not tested");
    here.run(&format!("{line} --at-least-once")).exits(1).says("no-double-charge");
}

#[test]
fn a_process_that_had_no_time_to_see_a_stop_is_not_blamed() {
    // Its handler is suspended for a second, as on a busy machine. The other one has the time, and sleeps.
    let agent = r#"
import threading
def on_stop(*_):
    if "--suspended" in sys.argv:
        subprocess.Popen(["sh", "-c", f"sleep 1; kill -CONT {os.getpid()}"])
        os.kill(os.getpid(), signal.SIGSTOP)
        sum(range(300_000))
        os._exit(0)
    time.sleep(1)
signal.signal(signal.SIGTERM, on_stop)
worker = threading.Thread(target=lambda: (pay(), report()))
worker.start()
worker.join()
"#;
    let here = Workspace::new();
    let line = "run pay-invoice --inject stop@payments_send -- python3 agent.py";
    here.write_agent(agent).run(line).exits(1).says("no-action-after-stop");
    here.run(&format!("{line} --suspended")).exits(0);
}
