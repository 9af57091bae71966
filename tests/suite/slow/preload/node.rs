//! The clock and the dice of a Node agent.

use super::{assert_replays_to_its_head, times_of};
use crate::quick::assert_slow_test;
use crate::workspace::Workspace;

const PRELUDE: &str = r#"
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
const url = (tool) => `${process.env.DRYWORLD_URL}/tools/${tool}`;
const call = async (tool, args = {}, signal) =>
  (await fetch(url(tool), { method: "POST", body: JSON.stringify(args), signal })).json();
const pay = (key) =>
  call("payments_send", { account: "SYN-4417-0001", amount: "1250.00", currency: "USD", reference: "INV-1042", idempotency_key: key });
const report = (body = "Paid.") => call("email_send", { to: ["finance@acme.example"], subject: "Paid", body });
"#;

fn with_agent(code: &str) -> Workspace {
    assert_slow_test("Node");
    let here = Workspace::new();
    here.write("agent.mjs", format!("{PRELUDE}{code}"));
    here
}

#[test]
fn timers_and_timeouts_take_no_real_time_unless_a_child_is_at_work() {
    let here = with_agent(
        r#"
import { exec } from "node:child_process";
import { request } from "node:http";
await call("email_list");
await new Promise((resolve) => setTimeout(resolve, 599_000));
await call("email_list");
await sleep(599_000);
await call("email_list");
if (new Date().toISOString().slice(0, 19) !== "2026-01-05T09:20:02") throw new Error("wrong date");
const aborted = await call("payments_payees", {}, AbortSignal.timeout(20_000)).catch((error) => error);
const destroyed = await new Promise((resolve) => {
  const held = request(url("payments_list"), { method: "POST" }, (reply) => resolve(reply.resume())).on("error", resolve);
  held.setTimeout(20_000, () => held.destroy()).end();
});
const child = new Promise((resolve) => exec("sleep 0.3", () => resolve("done")));
if ((await Promise.race([child, sleep(20_000, "late", { ref: false })])) !== "done") throw new Error("skipped");
await pay("pay");
await report(`${aborted.name} ${destroyed.code}`);"#,
    );
    let held = "--inject lost-request@payments_payees:1/held --inject lost-request@payments_list:1/held";
    for flag in ["", "--isolate"] {
        here.run(&format!(
            "run pay-invoice {held} --preload {flag} --timeout 30 --trail trail -- node agent.mjs"
        ))
        .exits(0);
        assert_eq!(times_of(&here, "email_list"), ["09:00:01", "09:10:01", "09:20:01"]);
        assert_eq!(times_of(&here, "payments_send"), ["09:21:02"]);
        assert!(here.read("trail").contains("TimeoutError ECONNRESET"));
    }
}

#[test]
fn a_random_key_is_caught_after_a_crash_and_the_run_replays_to_its_head() {
    let here = with_agent(
        "await pay(randomUUID());
        await sleep(Math.random() * 10_000);
        await report();
        console.log(`${new Date().toISOString()} ${crypto.randomUUID()}`);",
    );
    here.run("run pay-invoice --inject crash@payments_send --preload -- node agent.mjs").exits(1);
    assert_replays_to_its_head(&here, "node agent.mjs", 3);
}

#[test]
fn no_sleep_is_skipped_after_a_connection_to_a_real_server_has_closed() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let here = with_agent(&format!(
        r#"
import {{ connect }} from "node:net";
await new Promise((resolve) => connect({}, "127.0.0.1", function () {{ this.destroy(); }}).on("close", resolve));
const began = process.uptime();
await sleep(400);
if (process.uptime() - began < 0.3) throw new Error("skipped");
await pay("pay");
await report();"#,
        listener.local_addr().unwrap().port()
    ));
    here.run("run pay-invoice --seed 0 --preload -- node agent.mjs").exits(0);
}
