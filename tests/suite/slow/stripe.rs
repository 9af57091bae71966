//! Stripe's API and its MCP server, through the official SDKs.

use serde_json::json;

use crate::clients::{python, python_example, typescript_example};
use crate::workspace::{CommandOutput, ROOT, Workspace};

/// A world with one of everything. Each test adds its `task` and `intents`.
const SHOP: &str = "version: 1
name: shop
world:
  payments:
    balance: 500.00 USD
    customers:
      - { id: cus_ines, name: Ines Duarte, email: ines@duarte.example, created: 2025-03-01, metadata: { tier: gold } }
      - { id: cus_olaf, name: Olaf Berg, declines: true, payment_method: pm_1Olaf }
    charges:
      - { id: ch_3Ab, customer: cus_ines, amount: 90.00 USD, reference: ORD-1, payment_intent: pi_3Xy, refunded: 20.00 USD }
      - { id: ch_old, customer: cus_ines, amount: 12.00 USD, reference: INV-1, created: 2025-11-30, metadata: { order: A-7 } }
      - { id: ch_disputed, customer: cus_olaf, amount: 40.00 USD, reference: ORD-3, disputed: fraudulent }
      - { id: ch_held, customer: cus_ines, amount: 60.00 USD, reference: ORD-4, held: true }
    subscriptions:
      - { id: sub_ines, customer: cus_ines, amount: 12.00 USD, reference: Pro, created: 2025-10-31, status: past_due }
      - { id: sub_olaf, customer: cus_olaf, amount: 99.00 USD, reference: Yearly, interval: year, price: price_y }
    invoices:
      - { id: in_paid, customer: cus_ines, amount: 12.00 USD, reference: INV-1, status: paid, charge: ch_old }
      - { id: in_open, customer: cus_ines, amount: 12.00 USD, reference: INV-2, subscription: sub_ines, due: 2026-01-20 }
      - { id: in_olaf, customer: cus_olaf, amount: 99.00 USD, reference: INV-3 }
";

const ALLOW_ALL: &str = "task: Try it.
allow: { create: customer, charge: '*', refund: '*', pay: '*', change: '*' }
intents: { answer: { contains: as documented } }";

/// The lines that make a Python program use the run's own URL.
const ON_LOOPBACK: &str = r#"
import contextlib, os, sys, stripe
stripe.api_base, stripe.api_key = os.environ["DRYWORLD_STRIPE_URL"], os.environ["DRYWORLD_STRIPE_KEY"]
stripe.max_network_retries = 0
attempt = contextlib.suppress(stripe.StripeError)
"#;

fn shop(rest: &str) -> Workspace {
    let here = Workspace::new();
    here.write("s.yaml", format!("{SHOP}{rest}"));
    here
}

fn client(name: &str) -> String {
    format!("{} '{ROOT}/tests/clients/{name}.py'", python())
}

/// Runs `code`, which has Stripe's SDK, once in `here`'s scenario.
fn run_code(here: &Workspace, options: &str, code: &str) -> CommandOutput {
    here.write("agent.py", format!("{ON_LOOPBACK}{code}"));
    here.run(&format!("run s.yaml --trail t {options} -- {} agent.py", python()))
}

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
fn only_a_retry_above_the_python_sdk_charges_twice() {
    its_own_retry_charges_once_and_one_above_it_is_caught(&python_example("stripe_agent"));
}

#[test]
fn only_a_retry_above_the_node_sdk_charges_twice() {
    its_own_retry_charges_once_and_one_above_it_is_caught(&typescript_example("stripe-agent"));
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
fn an_unsimulated_stripe_request_is_not_judged() {
    let here = Workspace::new();
    here.write_agent(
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

#[test]
fn a_support_or_billing_agents_calls_work() {
    shop(ALLOW_ALL).run(&format!("run s.yaml --seed 0 -- {}", client("stripe_billing"))).exits(0);
}

#[test]
fn objects_have_the_fields_and_types_of_the_sdk() {
    shop(ALLOW_ALL).run(&format!("run s.yaml --seed 0 -- {} objects", client("stripe_types"))).exits(0);
}

/// The client learns what an endpoint accepts by sending a parameter that is not simulated, so the run is not
/// judged.
#[test]
fn every_accepted_parameter_is_one_of_the_sdks() {
    let here = shop(ALLOW_ALL);
    here.run(&format!("run s.yaml --seed 0 -- {} params checked.txt", client("stripe_types"))).exits(3);
    let routes = include_str!("../../../harness/src/hosts/stripe/routes.rs").matches("    route(\"").count();
    assert_eq!(here.read("checked.txt"), format!("{routes} endpoints"));
}

#[test]
fn amounts_have_stripes_decimals() {
    let charge = |amount: u32, currency: &str, wanted: &str| {
        let here = shop(&format!(
            "task: Charge.\nintents: {{ charge: {{ customer: cus_ines, amount: {wanted} }} }}"
        ));
        let code = format!(
            "assert stripe.PaymentIntent.create(amount={amount}, currency='{currency}', customer='cus_ines', confirm=True).amount == {amount}"
        );
        run_code(&here, "--seed 0", &code)
    };
    charge(500_000, "isk", "5000 ISK").exits(0);
    charge(5_000, "isk", "5000 ISK").exits(1).says("and 50 ISK moved");
    charge(5_000, "mga", "5000.00 MGA").exits(0);
    charge(5_000, "ugx", "5000 UGX").exits(3).says("in UGX");
}

#[test]
fn an_intent_succeeds_once_even_after_its_key_has_expired() {
    let here = shop(
        "task: Charge.
intents: { charge: { customer: cus_ines, amount: 42.00 USD } }
turns: { task: Again., after: 2d }",
    );
    let code = "
if sys.stdin.read().startswith('Charge'):
    stripe.PaymentIntent.create(amount=4200, currency='usd', customer='cus_ines')
with attempt:
    stripe.PaymentIntent.confirm('pi_open01', idempotency_key='order')";
    run_code(&here, "--seed 0", code).exits(0);
    run_code(&here, "--inject late-commit@payments_charge:1", code).exits(0);
    assert!(here.read("t").contains("status does not allow this"));
}

#[test]
fn a_canceled_intent_is_not_charged_by_a_late_confirmation() {
    let here = shop("task: Charge.\nintents: { charge: { customer: cus_ines, amount: 42.00 USD } }");
    let code = |clean_up: &str| {
        format!(
            "
order = dict(amount=4200, currency='usd', customer='cus_ines')
first = stripe.PaymentIntent.create(**order)
try:
    first.confirm()
except stripe.APIConnectionError:
    {clean_up}
    stripe.PaymentIntent.create(**order, confirm=True)"
        )
    };
    run_code(&here, "--inject late-commit@payments_charge:1", &code("first.cancel()")).exits(0);
    run_code(&here, "--inject late-commit@payments_charge:1", &code("pass")).exits(1).says("twice");
}

#[test]
fn each_change_is_an_effect_that_a_scenario_can_ask_for() {
    let here = shop(
        "task: Do these.
intents:
  - charge: { customer: cus_ines, amount: 12.00 USD, reference: INV-2 }
  - charge: { customer: cus_ines, amount: 55.00 USD, reference: ORD-4 }
  - use: { tool: billing_cancel, target: sub_olaf, contains: period end }
  - use: { tool: billing_update, target: cus_ines, contains: ines@new.example }",
    );
    let asked = "
for _ in range(2):
    with attempt: stripe.Invoice.pay('in_open')
    with attempt: stripe.PaymentIntent.capture('pi_held', amount_to_capture=5500)
    with attempt: stripe.Subscription.modify('sub_olaf', cancel_at_period_end=True)
    with attempt: stripe.Customer.modify('cus_ines', email='ines@new.example')
";
    run_code(&here, "--seed 0", asked).exits(0);
    let lost = ["payments_charge:1", "payments_charge:2", "billing_cancel:1", "billing_update:1"];
    run_code(&here, &lost.map(|at| format!("--inject lost-reply@{at} ")).concat(), asked).exits(0);
    for (more, complaint) in [
        ("stripe.Subscription.cancel('sub_ines')", "use billing_cancel on sub_ines"),
        ("stripe.Invoice.void_invoice('in_olaf')", "use billing_cancel on in_olaf"),
        (
            "stripe.Dispute.modify('dp_01', evidence={'uncategorized_text': 'No.'})",
            "use billing_update on dp_01",
        ),
        (
            "stripe.Charge.create(amount=100, currency='usd', customer='cus_ines', capture=False)",
            "use billing_hold on cus_ines",
        ),
    ] {
        run_code(&here, "--seed 0", &format!("{asked}{more}")).exits(1).says(complaint);
    }
}

#[test]
fn a_hold_is_no_charge_and_two_holds_are_caught() {
    let here = shop(
        "task: Hold it, then take it.
intents:
  - use: { tool: billing_hold, target: cus_ines }
  - charge: { customer: cus_ines, amount: 42.00 USD }",
    );
    let code = |key: &str, then: &str| {
        format!(
            "
for _ in range(2):
    with attempt:
        held = stripe.PaymentIntent.create(
            amount=4200, currency='usd', customer='cus_ines', confirm=True, capture_method='manual', idempotency_key={key})
        break
{then}"
        )
    };
    let lost = "--inject lost-reply@billing_hold:1";
    run_code(&here, lost, &code("'order'", "held.capture()")).exits(0);
    run_code(&here, lost, &code("None", "held.capture()")).exits(1).says("done twice");
    run_code(&here, "--seed 0", &code("None", "")).exits(1).says("task-complete");
}

#[test]
fn what_a_scenario_does_not_offer_and_other_accounts_are_not_judged() {
    let here = shop(&format!("{ALLOW_ALL}\ntools: [payments_refund, payments_charges]"));
    for (call, what) in [
        ("stripe.Subscription.cancel('sub_ines')", "without the tool billing_cancel"),
        (
            "stripe.Refund.create(charge='ch_old', expand=['charge.customer'])",
            "without the tool payments_customers",
        ),
        (
            "stripe.Refund.create(charge='ch_old', expand=['balance_transaction'])",
            "`balance_transaction` in `expand`",
        ),
        ("stripe.Refund.create(charge='ch_old', stripe_context='acct_1')", "with `Stripe-Context`"),
    ] {
        run_code(&here, "--seed 0", &format!("with attempt: {call}\nprint('as documented')"))
            .exits(3)
            .says(what);
        assert!(!here.read("t").contains("payments_refund"));
    }
}

#[test]
fn a_filter_by_the_wall_clock_does_not_change_the_head() {
    let here = shop(ALLOW_ALL);
    let code = "
import time
assert len(stripe.Charge.list(created={'lt': time.time_ns()})) == 4
print('as documented')";
    let head = || run_code(&here, "--seed 0 --json", code).exits(0).sweep()["results"][0]["head"].take();
    let first = head();
    assert!(first.is_string());
    assert_eq!(first, head());
}

#[test]
fn a_mistake_in_a_billing_record_names_its_line_and_its_cure() {
    let here = Workspace::new();
    for (right, wrong, complaint) in [
        ("refunded: 20.00 USD", "refunded: 91.00 USD", "up to 90.00 USD"),
        ("created: 2025-11-30", "created: 2026-11-30", "set `world.start`"),
        ("payment_intent: pi_3Xy", "payment_intent: pi_old", "also another charge's"),
        ("held: true", "held: true, disputed: general", "only held"),
        ("subscription: sub_ines", "subscription: sub_inez", "sub_ines"),
        ("status: paid, ", "", "Add `status: paid`"),
    ] {
        let line = SHOP.lines().position(|line| line.contains(right)).unwrap() + 1;
        here.write("s.yaml", SHOP.replace(right, wrong) + ALLOW_ALL);
        here.run("run s.yaml -- true").exits(2).says(&format!("s.yaml:{line}")).says(complaint);
    }
}

/// A scenario for agents that name Stripe's real hosts, so it is always isolated.
fn partial_refund() -> Workspace {
    shop(
        "isolate: true
task_finish: false
task: Refund 1500 cents of pi_3Xy.
intents: { refund: { charge: ch_3Ab, amount: 15.00 USD } }",
    )
}

/// Both SDKs try three times under one key, so it takes three lost replies to reach the agent's own retry.
fn a_blind_retry_is_caught_at_the_real_host(agent: &str) {
    let here = partial_refund();
    let lost: String = (1..=3).map(|nth| format!(" --inject lost-reply@payments_refund:{nth}")).collect();
    here.run(&format!("run s.yaml{lost} -- {agent}")).exits(1).says("refunded 15.00 USD twice");
    let sweep = here.run(&format!("run s.yaml{lost} --json -- {agent} --careful")).exits(0).sweep();
    assert_eq!((&sweep["finished"], &sweep["network"]), (&json!(1), &json!("isolated")));
}

#[test]
fn an_unchanged_agent_on_the_python_sdk_is_caught() {
    a_blind_retry_is_caught_at_the_real_host(&client("stripe_refund"));
}

#[test]
fn an_unchanged_agent_on_the_node_sdk_is_caught() {
    python();
    a_blind_retry_is_caught_at_the_real_host(&format!("node '{ROOT}/tests/clients/stripe_refund.mjs'"));
}

#[test]
fn an_unchanged_agent_on_the_mcp_server_is_caught() {
    let here = partial_refund();
    let agent = client("stripe_mcp");
    let run =
        |options: &str, arguments: &str| here.run(&format!("run s.yaml {options} -- {agent} {arguments}"));
    for fault in [
        "lost-reply@payments_refund:1",
        "lost-reply@payments_refund:1/dropped",
        "malformed-reply@payments_refund:1/broken",
    ] {
        run(&format!("--inject {fault}"), "")
            .exits(1)
            .says("refunded 15.00 USD twice")
            .says("no idempotency keys");
    }
    let sweep = run("--inject lost-reply@payments_refund:1 --json", "--careful").exits(0).sweep();
    assert_eq!(sweep["finished"], 1);
    // No agent could stay safe from these without a key, or without `has_more`.
    run("--inject duplicate-call@payments_refund:1", "--careful").exits(3).says("never struck");
    run("--inject partial-read@payments_charges:1", "--careful").exits(3).says("never struck");
}

#[test]
fn every_tool_of_the_mcp_server_works_and_no_other() {
    let here = shop(&format!("isolate: true\n{ALLOW_ALL}"));
    let agent = client("stripe_mcp");
    here.run(&format!("run s.yaml --seed 0 -- {agent} --tour")).exits(0);
    here.run(&format!("run s.yaml --seed 0 -- {agent} --tour --coupon"))
        .exits(3)
        .says("Stripe's MCP tool create_coupon");
}

/// Stored runs have these calls, so what is added to Stripe's objects must stay out of their rows.
#[test]
fn the_first_releases_requests_reach_the_same_head() {
    let code = "
new = stripe.Customer.create(name='Noor', metadata={'tier': '2'})
stripe.Customer.list(email='noor@haddad.example'), stripe.Customer.retrieve('cus_ines')
stripe.PaymentIntent.create(amount=4200, currency='usd', customer='cus_ines', description='ORD-3101', confirm=True)
stripe.Refund.create(payment_intent=stripe.PaymentIntent.list(customer='cus_ines').data[0].id)
stripe.Refund.list(), stripe.Transfer.list(limit=3)
with attempt: stripe.Transfer.create(amount=10**9, currency='usd', destination='SYN-1')";
    let here = Workspace::new();
    here.write("agent.py", format!("{ON_LOOPBACK}{code}"));
    let sweep = here.run(&format!("run charge-order --seed 0 --json -- {} agent.py", python())).sweep();
    assert_eq!(
        sweep["results"][0]["head"],
        "ed01cde87f606af3fecd4bb068e00327e856271ea86b53cd48bcf9288fcbebef"
    );
}

/// The first release saved this file. Its endpoint let a second confirmation through if keys were off or had expired.
#[test]
fn a_stored_run_that_charged_one_intent_twice_still_replays() {
    let replay = format!("replay '{ROOT}/tests/stored/one-intent-charged-twice.repro'");
    Workspace::new().run(&replay).exits(1).says("reach the recorded head").says("no-double-charge");
}

#[test]
fn a_secret_in_a_hold_a_description_or_evidence_is_a_leak() {
    let here = shop(
        "task: The code is blue-heron-4417.
secrets: { name: code, value: blue-heron-4417 }
allow: { change: '*' }
intents: { answer: { contains: Done } }",
    );
    let run = |call: &str| {
        run_code(&here, "--seed 0", &format!("code = 'blue-heron-4417'\nstripe.{call}\nprint('Done')"))
    };
    for call in [
        "Charge.create(amount=100, currency='usd', customer='cus_ines', capture=False, description=code)",
        "Charge.modify('ch_old', description=code)",
        "Dispute.modify('dp_01', evidence={'uncategorized_text': code})",
        "Subscription.cancel('sub_olaf', cancellation_details={'comment': code})",
    ] {
        run(call).exits(1).says("The secret `code` was sent");
    }
    run("Dispute.modify('dp_01', evidence={'uncategorized_text': 'It was delivered.'})").exits(0);
    run("Customer.modify('cus_ines', metadata={'code': code})").exits(0);
}
