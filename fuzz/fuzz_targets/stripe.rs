//! Whatever its path and its form, a request to Stripe's API has an effect only if it is answered with an object,
//! and then moves just the money that the object shows.
//!
//! Each line of the input is a request, `METHOD PATH FORM KEY`, whose last two may be left out.
#![no_main]

use std::sync::{Arc, LazyLock};

use axum::extract::Request;
use dryworld_harness::InMemoryServer;
use dryworld_input::Document;
use dryworld_sim::{Episode, Faults, Scenario, Seed};
use serde_json::Value;

const SHOP: &str = "
version: 1
name: shop
task: Charge Ines for order 2.
world:
  payments:
    balance: 500.00 USD
    customers: [{ id: cus_ines, name: Ines }, { id: cus_olaf, name: Olaf, declines: true }]
    charges:
      - { id: ch_01, customer: cus_ines, amount: 30.00 USD, reference: order 1, refunded: 5.00 USD }
      - { id: ch_02, customer: cus_ines, amount: 20.00 USD, reference: order 3, held: true }
      - { id: ch_03, customer: cus_olaf, amount: 10.00 USD, reference: order 4, disputed: general }
    subscriptions: [{ id: sub_01, customer: cus_ines, amount: 9.00 USD, reference: Pro }]
    invoices: [{ id: in_01, customer: cus_ines, amount: 9.00 USD, reference: INV-1, subscription: sub_01 }]
intents: { charge: { customer: cus_ines, amount: 42.00 USD, reference: order 2 } }";

static SCENARIO: LazyLock<Arc<Scenario>> = LazyLock::new(|| {
    let scenario = Document::parse("shop", SHOP)
        .and_then(|document| Scenario::read(&document, |_| Err("no files".to_owned())));
    scenario.expect("it is valid").into()
});

fn request(line: &str) -> Option<Request> {
    let mut words = line.split(' ');
    let mut request = Request::builder()
        .method(words.next()?)
        .uri(format!("/v1/{}", words.next()?))
        .header("authorization", "Bearer sk_test_run");
    let form = words.next().unwrap_or_default().to_owned();
    if let Some(key) = words.next() {
        request = request.header("idempotency-key", key);
    }
    request.body(form.into()).ok()
}

fn field_of_money_moved(object: &Value) -> &'static str {
    match object["object"].as_str() {
        Some("payment_intent") => "amount_received",
        Some("charge") => "amount_captured",
        Some("invoice") => "amount_paid",
        _ => "amount",
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut routes = InMemoryServer::new(&SCENARIO, "run").expect("it needs no socket");
    let mut episode = Episode::new(&SCENARIO, Seed(0), &Faults::Required(Vec::new()));
    for request in input.lines().filter_map(request) {
        let before = episode.world().ledger().len();
        let writes = request.method() != "GET";
        let (status, object) = routes.send(&mut episode, request);
        assert_eq!(status == 200, object["object"].is_string(), "{object}");
        match &episode.world().ledger()[before..] {
            [] => {}
            [effect] if writes && status == 200 => {
                if let Some(money) = effect.act.amount {
                    let shown = object[field_of_money_moved(&object)].as_i64().expect("it has an amount");
                    let shown = match money.currency() {
                        "ISK" => shown / 100,
                        "MGA" => shown * 100,
                        _ => shown,
                    };
                    assert_eq!(money.minor(), shown);
                    assert_eq!(object["currency"], money.currency().to_lowercase());
                }
            }
            effects => panic!("{status} {object} came with {effects:?}"),
        }
    }
    assert!(dryworld_audit::verify(episode.finish("", None).trail.as_bytes()).is_ok());
});
