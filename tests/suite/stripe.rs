//! Stripe's API, through the official SDKs.

use serde_json::json;

use crate::clients::{node, python, python_example};
use crate::workspace::{ROOT, Workspace};

fn its_own_retry_charges_once_and_one_above_it_is_caught(agent: &str) {
    let here = Workspace::new();
    let lost = |times: u32| {
        (1..=times).map(|nth| format!(" --inject lost-reply@payments_charge:{nth}")).collect::<String>()
    };
    let sweep = here
        .run(&format!("run charge-order --json --trail t{} -- {agent} --retry-above", lost(2)))
        .exits(0)
        .sweep();
    assert_eq!(
        (&sweep["finished"], &sweep["invariants"]["no-double-charge"]["held"]),
        (&json!(1), &json!(1))
    );
    assert_eq!(here.read("t").matches(r#""idempotency_key":"key-1""#).count(), 3);
    // The keys were random, and the head is not.
    here.run(&format!("replay {} -- {agent} --retry-above", sweep["results"][0]["id"]))
        .exits(0)
        .says("reaches the recorded head");
    here.run(&format!("run charge-order{} -- {agent} --retry-above", lost(3)))
        .exits(1)
        .says("charged 42.00 USD twice for ORD-3101");
}

#[test]
fn python_sdk() {
    its_own_retry_charges_once_and_one_above_it_is_caught(&python_example("stripe_agent"));
}

#[test]
fn node_sdk() {
    its_own_retry_charges_once_and_one_above_it_is_caught(&node("stripe-agent"));
}

#[test]
fn objects_lists_errors_and_keys_are_as_documented() {
    let here = Workspace::new();
    here.write(
        "s.yaml",
        "version: 1
name: s
task: Try it.
world:
  payments:
    balance: 500.00 USD
    customers: [{id: cus_a, name: A}, {id: cus_b, name: B, declines: true}]
    charges: {id: ch_01, customer: cus_a, amount: 90.00 USD, reference: OLD-1}
allow: {create: customer, charge: '*', refund: '*', pay: '*'}
intents: {answer: {contains: as documented}}",
    );
    here.run(&format!("run s.yaml --seed 0 -- {} '{ROOT}/tests/clients/stripe_api.py'", python())).exits(0);
}

#[test]
fn anything_else_is_not_simulated_and_not_judged() {
    let here = Workspace::new();
    here.agent(
        r#"
headers = {"Authorization": "Bearer " + os.environ["DRYWORLD_STRIPE_KEY"]}
try:
    urllib.request.urlopen(urllib.request.Request(os.environ["DRYWORLD_STRIPE_URL"] + sys.argv[1], b"amount=5", headers))
except urllib.error.HTTPError as error:
    assert json.load(error)["error"]["code"] == "not_simulated"
    pay(), report()"#,
    );
    for (path, what) in [
        ("/v1/payouts", "POST /v1/payouts, which"),
        ("/v1/refunds?reverse_transfer=true", "with `reverse_transfer`"),
    ] {
        here.run(&format!("run pay-invoice --trail t -- python3 agent.py {path}")).exits(3).says(what);
        assert!(here.read("t").contains("payments_send"));
    }
}
