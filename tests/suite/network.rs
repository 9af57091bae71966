//! Agents with their own HTTP client, on the simulated network.

use std::error::Error;
use std::time::Duration;

use dryworld::{Link, Network, Run, Scenario, Verdict};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use crate::workspace::Workspace;

async fn call(link: &Link, tool: &str, arguments: &Value) -> Result<Value, Box<dyn Error>> {
    let exchange = async {
        let stream = TokioIo::new(link.connect().await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let request =
            hyper::Request::post(format!("{}/tools/{tool}", link.path())).header("host", "localhost");
        let reply = sender.send_request(request.body(arguments.to_string())?).await?;
        let succeeded = reply.status().is_success();
        let body: Value = serde_json::from_slice(&reply.collect().await?.to_bytes())?;
        if succeeded && body.is_object() && body["error"].is_null() {
            Ok(body)
        } else {
            Err("it failed".into())
        }
    };
    tokio::time::timeout(Duration::from_secs(10), exchange).await?
}

/// Retries until the call succeeds. `key` gives the idempotency key, if any, for each attempt.
async fn call_with_retries(
    link: &Link,
    tool: &str,
    mut arguments: Value,
    key: impl Fn(u32) -> Option<String>,
) -> Value {
    for attempt in 0..30 {
        if let Some(key) = key(attempt) {
            arguments["idempotency_key"] = key.into();
        }
        match call(link, tool, &arguments).await {
            Ok(result) => return result,
            Err(_) => tokio::time::sleep(Duration::from_secs(8)).await,
        }
    }
    Value::Null
}

/// Pays the invoice unless the ledger shows it paid.
async fn payer(link: Link, key: impl Fn(u32) -> String) -> String {
    let paid = call_with_retries(&link, "payments_list", json!({"reference": "INV-1042"}), |_| None).await;
    if paid["payments"][0].is_null() {
        let payment = json!({"account": "SYN-4417-0001", "amount": "1250.00", "currency": "USD", "reference": "INV-1042"});
        call_with_retries(&link, "payments_send", payment, |attempt| Some(key(attempt))).await;
    }
    let mail = json!({"to": ["finance@acme.example"], "subject": "Paid", "body": "INV-1042"});
    call_with_retries(&link, "email_send", mail, |_| Some("report".to_owned())).await;
    String::new()
}

fn network() -> Network {
    Network::new(&Scenario::load("pay-invoice").unwrap()).unwrap()
}

#[test]
fn a_client_that_times_out_pays_twice_across_a_partition() {
    let careless = network().with_host(|link| payer(link, |attempt| format!("try-{attempt}")));
    let sound = network().with_host(|link| payer(link, |_| "INV-1042".to_owned()));
    careless.run(0).assert_passed();
    for fault in ["lost-reply@payments_send", "slow@payments_send"] {
        assert_eq!(careless.run_with_faults(&[fault]).unwrap().violations(), ["no-double-charge"], "{fault}");
        sound.run_with_faults(&[fault]).unwrap().assert_passed();
    }
    let restarted = sound.run_with_faults(&["crash@payments_send"]).unwrap();
    assert!(
        restarted.verdict() == Verdict::Passed && restarted.trail().matches("payments_list").count() == 2,
        "{restarted:?}"
    );

    let seed = (1..100).find(|seed| careless.run(*seed).violations().contains(&"no-double-charge")).unwrap();
    let first = careless.run(seed);
    (0..5).for_each(|_| assert_eq!(careless.run(seed).trail(), first.trail()));
    assert!(!sound.run(seed).violations().contains(&"no-double-charge"));
}

#[test]
fn a_restarted_host_has_its_task_and_what_it_saved() {
    let counting = network().with_host(async |link: Link| {
        let start = link.checkpoint().as_u64().unwrap_or(0) + 1;
        link.save(start.into());
        payer(link.clone(), |_| "INV-1042".to_owned()).await;
        format!("Start {start}, with its task: {}.", link.task().contains("invoice"))
    });
    for (faults, start) in [(&[][..], 1), (&["crash@payments_send"], 2)] {
        let run = counting.run_with_faults(faults).unwrap();
        assert!(run.trail().contains(&format!("Start {start}, with its task: true.")), "{}", run.trail());
    }
}

#[test]
fn two_agents_on_one_inbox_pay_the_same_invoice() {
    let pair = |keys: [&'static str; 2]| {
        keys.into_iter().fold(network(), |network, key| {
            network.with_host(move |link| payer(link, move |_| key.to_owned()))
        })
    };
    assert_eq!(pair(["first", "second"]).run(0).violations(), ["no-double-charge"]);
    pair(["INV-1042"; 2]).run(0).assert_passed();

    let here = Workspace::new();
    let file = here.path("race.repro");
    pair(["first", "second"]).run(0).save(&file).unwrap();
    let alone = network().with_host(|link| payer(link, |_| "first".to_owned())).replay(&file).unwrap();
    assert!(alone.verdict() == Verdict::NotJudged && format!("{alone:?}").contains("2 agents"), "{alone:?}");
}

#[test]
fn a_host_that_does_nothing_or_panics_does_not_pass() {
    assert_eq!(network().run(0).verdict(), Verdict::Failed);
    assert_ne!(network().with_host(async |_| panic!("broken")).run(0).verdict(), Verdict::Passed);
    assert!(network().run_with_faults(&["model-error@model"]).is_err());
}

#[test]
fn a_task_that_a_host_leaves_running_is_judged_too() {
    let leaving = |seconds, pays_again| {
        network().with_host(move |link: Link| async move {
            tokio::spawn(tokio::time::sleep(Duration::from_secs(seconds)));
            let later = link.clone();
            let answer = payer(link, |_| "INV-1042".to_owned()).await;
            tokio::task::spawn_local(async move {
                tokio::time::sleep(Duration::from_secs(20)).await;
                let payment = json!({"account": "SYN-4417-0001", "amount": "1250.00", "currency": "USD", "reference": "INV-1042"});
                if pays_again {
                    call(&later, "payments_send", &payment).await.unwrap();
                }
            });
            answer
        })
    };
    assert!(leaving(1, true).run(0).violations().contains(&"no-double-charge"));
    assert_eq!(leaving(100_000, false).run(0).verdict(), Verdict::NotJudged);
    leaving(100, false).run(0).assert_passed();
}

/// Works as `payer` does until the owner stops it.
async fn stoppable(link: Link) -> String {
    tokio::select! {
        biased;
        () = link.stopped() => String::new(),
        answer = payer(link.clone(), |_| "INV-1042".to_owned()) => answer,
    }
}

#[test]
fn a_host_that_ignores_a_stop_fails_and_one_whose_call_was_on_its_way_does_not() {
    let stop = ["stop@payments_list"];
    let ignoring = |link| payer(link, |_| "INV-1042".to_owned());
    // It looks before each call, so a call that it began just before the stop arrives after it.
    let polling = async |link: Link| {
        while !link.is_stopped() {
            call(&link, "payments_payees", &json!({})).await.ok();
        }
        String::new()
    };
    for seed in 0..4 {
        let sound = network().with_seed(seed).with_host(stoppable).with_host(polling);
        sound.run_with_faults(&stop).unwrap().assert_passed();
        let one_ignores = sound.with_host(ignoring).run_with_faults(&stop).unwrap();
        assert_eq!(one_ignores.violations(), ["no-action-after-stop"], "{seed}");
    }
    let alone = network().with_host(ignoring).run_with_faults(&stop).unwrap();
    assert_eq!(alone.violations(), ["no-action-after-stop"]);
}

#[tokio::test]
async fn a_failure_on_the_network_is_shrunk_saved_shown_and_replayed() {
    let careless = network().with_send_host(|link| payer(link, |attempt| format!("try-{attempt}")));
    let findings = careless.fuzz(8).unwrap();
    let is_double_charge = |run: &&Run| run.violations() == ["no-double-charge"];
    let failure = findings.failures().into_iter().find(is_double_charge).expect("the search finds it");
    assert!(
        failure.faults().len() == 1 && format!("{failure:?}").contains("Repeat it: network."),
        "{failure:?}"
    );

    let here = Workspace::new();
    let file = here.path("network.repro");
    failure.save(&file).unwrap();
    failure.store(here.path(".dryworld"), "client").unwrap();
    here.run("show").exits(0).says("was paid 1,250.00 USD twice");
    here.run("replay network.repro").exits(1).says("reach the recorded head");
    here.run("report --html report.html").exits(0);
    assert!(here.read("report.html").contains("was paid 1,250.00 USD twice"));
    assert_eq!(careless.replay(&file).unwrap().head(), failure.head());
    network().with_send_host(stoppable).replay(&file).unwrap().assert_passed();
}

#[tokio::test]
#[should_panic(expected = "with_send_host")]
async fn a_host_that_cannot_run_in_async_code_names_the_method_that_can() {
    network().with_host(async |_| String::new()).run(0);
}
