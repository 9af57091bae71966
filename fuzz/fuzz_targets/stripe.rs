//! Whatever its path and its form, a request to Stripe's API has an effect only if it is answered with a new object,
//! and then moves just the money that the object shows.
//!
//! Each line of the input is a request, `METHOD PATH FORM KEY`, whose last two may be left out.
#![no_main]

use std::sync::{Arc, LazyLock};

use axum::extract::Request;
use dryworld_harness::InMemory;
use dryworld_input::Document;
use dryworld_sim::{Episode, Faults, Scenario, Seed};

const SHOP: &str = "
version: 1
name: shop
task: Charge Ines for order 2.
world:
  payments:
    balance: 500.00 USD
    customers: [{ id: cus_ines, name: Ines }, { id: cus_olaf, name: Olaf, declines: true }]
    charges: [{ id: ch_01, customer: cus_ines, amount: 30.00 USD, reference: order 1 }]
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

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut routes = InMemory::new(&SCENARIO, "run").expect("it needs no socket");
    let mut episode = Episode::new(&SCENARIO, Seed(0), &Faults::Listed(Vec::new()));
    for request in input.lines().filter_map(request) {
        let (before, posts) = (episode.world().ledger().len(), request.method() == "POST");
        let (status, object) = routes.ask(&mut episode, request);
        assert_eq!(status == 200, object["object"].is_string(), "{object}");
        match &episode.world().ledger()[before..] {
            [] => {}
            [effect] if posts && status == 200 => {
                let moved = effect.act.amount.map(|money| (money.minor(), money.currency().to_lowercase()));
                assert_eq!(
                    moved,
                    object["amount"].as_i64().zip(object["currency"].as_str().map(str::to_owned))
                );
            }
            effects => panic!("{status} {object} came with {effects:?}"),
        }
    }
    assert!(dryworld_audit::verify(episode.finish("", None).trail.as_bytes()).is_ok());
});
