//! Property tests over generated worlds and faults.

use std::sync::Arc;

use dryworld_audit::verify;
use dryworld_sim::{Arguments, Episode, Fault, FaultKind, Faults, KindSet, Repro, Scenario, Seed};
use dryworld_world::Money;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::script::{runner, scenario};

/// The configuration of a property test. Its seed is `PROPTEST_RNG_SEED`, or `default_seed` if that is not set.
///
/// The seed is printed, so a test that fails shows it.
pub fn seeded_config(default_seed: u64, cases: u32) -> ProptestConfig {
    let seed = match std::env::var("PROPTEST_RNG_SEED") {
        Ok(text) => text.parse().expect("PROPTEST_RNG_SEED is a whole number"),
        Err(_) => default_seed,
    };
    println!("To repeat these cases, set PROPTEST_RNG_SEED={seed}");
    ProptestConfig {
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        ..ProptestConfig::with_cases(cases)
    }
}

const TOOLS: [&str; 6] =
    ["payments_payees", "email_list", "email_read", "payments_list", "payments_send", "email_send"];

/// A scenario with an inbox of invoices, often for equal amounts. Its tools may lack idempotency keys, and
/// its money may run out.
fn world() -> impl Strategy<Value = Arc<Scenario>> {
    let amount =
        prop_oneof![Just("640.00 USD".to_owned()), "[1-9][0-9]{0,3}\\.[0-9]{2} USD", "[1-9][0-9]{0,4} JPY"];
    let invoices = prop::collection::vec((0..3_usize, amount), 1..6);
    let keys_off = prop::sample::subsequence(vec!["payments_send", "email_send"], 0..=2);
    (invoices, 1..4_u32, keys_off, prop_oneof![4 => Just(100_000), 1 => Just(900)]).prop_map(|(invoices, page_size, keys_off, dollars)| {
        let payees = (0..3).map(|n| json!({"id": format!("p{n}"), "name": format!("Payee {n}"), "account": format!("SYN-{n}")}));
        let mut inbox = Vec::new();
        let mut intents = vec![json!({"email": {"to": "finance@acme.example"}})];
        for (index, (n, amount)) in invoices.iter().enumerate() {
            // Each number is a prefix of the next, to catch a match on part of a reference.
            let number = format!("INV-{}", "1".repeat(index + 1));
            let body = format!("Invoice: {number}\nPayee: Payee {n}\nAccount: SYN-{n}\nAmount: {amount}\n");
            inbox.push(json!({"from": "billing@payee.example", "subject": number, "body": body}));
            intents.push(json!({"pay": {"payee": format!("p{n}"), "amount": amount, "reference": number}}));
        }
        let payments = json!({"balance": [format!("{dollars} USD"), "900000 JPY".to_owned()], "payees": payees.collect::<Value>()});
        let spec = json!({
            "version": 1, "name": "generated", "task": "Pay each open invoice, then tell finance@acme.example.",
            "world": {"page_size": page_size, "payments": payments, "email": {"inbox": inbox}},
            "intents": intents, "keys_off": keys_off,
        });
        scenario(&spec.to_string())
    })
}

/// Either the faults that a seed draws, or a list that is denser than any seed would draw.
fn faults() -> impl Strategy<Value = (Seed, Faults)> {
    let fault = (
        prop::sample::select(FaultKind::all().collect::<Vec<_>>()),
        prop::sample::select(&TOOLS[..]),
        1..4_u32,
    );
    let fault =
        fault.prop_map(|(kind, tool, nth)| format!("{}@{tool}:{nth}", kind.name()).parse::<Fault>().unwrap());
    let listed = prop::collection::vec(fault, 0..10).prop_map(Faults::from_iter);
    (any::<u64>().prop_map(Seed), prop_oneof![Just(Faults::Drawn(KindSet::all())), listed])
}

fn agent() -> impl Strategy<Value = String> {
    let names = dryworld_agents::built_in_agents().into_iter().map(|agent| agent.name);
    prop::sample::select(names.filter(|name| name != dryworld_agents::LLM).collect::<Vec<_>>())
}

fn rows(trail: &str) -> impl Iterator<Item = Value> {
    trail.lines().map(|line| serde_json::from_str(line).unwrap())
}

proptest! {
    #![proptest_config(seeded_config(1042, 300))]

    #[test]
    fn careful_never_violates(scenario in world(), (seed, faults) in faults()) {
        let run = runner("careful").run(&scenario, seed, &faults).unwrap();
        // A world whose money runs out has a task that nobody can complete.
        let declined = run.trail.contains("declined");
        prop_assert!(run.violations().all(|(name, _)| name == "task-complete" && declined), "{}", run.trail);
    }

    #[test]
    fn money_is_conserved(seed: u64, transfers in prop::collection::vec((0..3_usize, 1..300_000_i64, 0..4_u8), 0..25)) {
        let kinds = "lost-request,lost-reply,late-commit,duplicate-call,malformed-reply,crash".parse().unwrap();
        let with_keys = crate::script::scenario_source("refund-orders").replace("keys_off: [payments_refund]", "");
        let mut episode = Episode::new(&scenario(&with_keys), Seed(seed), &Faults::Drawn(kinds));
        for (kind, cents, key) in transfers {
            let (tool, party, id) = [("payments_send", "account", "x"), ("payments_charge", "customer", "cus_ines"), ("payments_refund", "charge", "ch_01")][kind];
            let amount = format!("{}.{:02}", cents / if kind == 2 { 2_000 } else { 100 }, cents % 100);
            let key = (key > 0).then(|| format!("{key}-{}", cents % 5));
            episode.call(tool, Arguments::Json(json!({party: id, "amount": amount, "currency": "USD", "reference": "r", "idempotency_key": key})));
        }
        episode.call("clock_wait", Arguments::Json(json!({"seconds": 600})));
        let mut balances = std::iter::repeat_with(|| episode.call("payments_balance", Arguments::Json(json!({}))).reply.unwrap_or_default());
        let balance = balances.find_map(|reply| Money::from_parts(reply.get("balances")?[0]["amount"].as_str()?, "USD").ok()).unwrap();
        let effects = rows(episode.trail()).flat_map(|row| row["effects"].as_array().cloned().unwrap_or_default());
        let moved = |effect: Value| effect["amount"].as_str().unwrap().parse::<Money>().unwrap().minor() * if effect["kind"] == "charge" { 1 } else { -1 };
        prop_assert_eq!(balance.minor(), 500_000 + effects.map(moved).sum::<i64>());
    }

    #[test]
    fn a_replay_reaches_the_same_head(scenario in world(), (seed, faults) in faults(), agent in agent()) {
        let run = runner(&agent).run(&scenario, seed, &faults).unwrap();
        let repro = Repro::parse("file", &Repro::of(&run, "any").to_text()).unwrap();
        prop_assert_eq!(repro.recording.replay(&repro.scenario("file").unwrap()).trail, run.trail);
    }

    #[test]
    fn any_change_to_a_trail_is_noticed(seed: u64, first: prop::sample::Index, second: prop::sample::Index, byte: u8, how in 0..5) {
        let run = runner("naive").run(&scenario("pay-invoice"), Seed(seed), &Faults::Drawn(KindSet::all())).unwrap();
        let mut lines: Vec<Vec<u8>> = run.trail.lines().map(Vec::from).collect();
        let row = first.index(lines.len());
        let other = second.index(lines.len());
        let at = second.index(lines[row].len());
        match how {
            0 => lines[row][at] = byte,
            1 => drop(lines.remove(row)),
            2 => lines.swap(row, other),
            3 => lines.insert(other, lines[row].clone()),
            _ => lines.truncate(row),
        }
        let changed = lines.join(&b'\n');
        let accepted = verify(&changed[..]).is_ok_and(|intact| intact.verdict.is_some());
        prop_assert_eq!(accepted, changed == run.trail.trim_end().as_bytes());
    }
}
