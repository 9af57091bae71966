//! Clients keep calling while the server and the guard are each killed 20 times, and the trail rotates.

use std::collections::BTreeMap;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::client::try_call;
use super::rig::{
    Guard, HttpServer, kill_stdio_server, order, request_in, server_log, stdio_server, trail, with_plan,
};
use crate::workspace::{Workspace, wait_until};

const KILLS: usize = 20;
const CALLERS: usize = 3;
/// Every racer makes this same call, so that they compete for each approval.
const GATED_ARGUMENTS: &str = r#"{"id":"gated"}"#;

/// What the clients and the test share.
struct Traffic<'a> {
    here: &'a Workspace,
    url: RwLock<String>,
    is_over: AtomicBool,
    next_id: AtomicUsize,
    answered: AtomicUsize,
}

impl Traffic<'_> {
    /// Gives the answer, unless the guard was killed.
    fn call(&self, tool: &str, arguments: &str) -> Option<String> {
        let url = self.url.read().unwrap().clone();
        let answer = try_call(&url, tool, arguments).ok();
        thread::sleep(Duration::from_millis(5));
        answer
    }

    fn write_and_race(&self) {
        while !self.is_over.load(SeqCst) {
            let arguments = format!(r#"{{"id":"call-{}"}}"#, self.next_id.fetch_add(1, SeqCst));
            if self.call("put", &arguments).is_some_and(|answer| answer == "ok") {
                self.answered.fetch_add(1, SeqCst);
            }
            self.call("gated", GATED_ARGUMENTS);
        }
    }

    fn approve(&self) {
        while !self.is_over.load(SeqCst) {
            if let Some(request) = self.call("gated", GATED_ARGUMENTS).and_then(|block| request_in(&block)) {
                order(self.here, &format!("approve {request}"));
            }
        }
    }

    /// Waits until calls go through, with nobody's help.
    fn wait_for_answers(&self) {
        let before = self.answered.load(SeqCst);
        wait_until(|| self.answered.load(SeqCst) > before + CALLERS);
    }
}

/// Ends the traffic even if the test fails, so that it does not hang.
struct EndOnDrop<'a>(&'a AtomicBool);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn soak(is_server_http: bool) {
    let here = with_plan("");
    let mut server = is_server_http.then(|| HttpServer::start(&here, "handshake", 0));
    let address = server.as_ref().map_or_else(|| stdio_server("handshake"), HttpServer::url);
    let start_guard = || Guard::start(&here, "--segment-size 4", &address);
    let mut guard = start_guard();
    let traffic = Traffic {
        here: &here,
        url: RwLock::new(guard.url.clone()),
        is_over: AtomicBool::new(false),
        next_id: AtomicUsize::new(0),
        answered: AtomicUsize::new(0),
    };
    thread::scope(|scope| {
        let _end = EndOnDrop(&traffic.is_over);
        for _ in 0..CALLERS {
            scope.spawn(|| traffic.write_and_race());
        }
        scope.spawn(|| traffic.approve());
        for _ in 0..KILLS {
            traffic.wait_for_answers();
            match server.take().map(|server| server.port) {
                Some(port) => server = Some(HttpServer::start(&here, "handshake", port)),
                None => drop(kill_stdio_server(&here)),
            }
            traffic.wait_for_answers();
            guard.process().kill().unwrap();
            guard.process().wait().unwrap();
            guard = start_guard();
            traffic.url.write().unwrap().clone_from(&guard.url);
        }
    });
    check_records(&here);
}

fn check_records(here: &Workspace) {
    here.run("verify state/trail.jsonl").exits(3).says("are intact");
    let rows = trail(here);
    let rows_with =
        |field: &'static str, value: &'static str| rows.iter().filter(move |row| row[field] == value);
    let mut arrivals: BTreeMap<String, usize> = BTreeMap::new();
    for line in server_log(here).lines().filter(|line| line.contains("tools/call")) {
        let call: Value = serde_json::from_str(line).unwrap();
        *arrivals.entry(call["params"]["arguments"]["id"].as_str().unwrap().to_owned()).or_default() += 1;
    }
    let mut counted: BTreeMap<&str, usize> = BTreeMap::new();
    for row in rows_with("outcome", "allowed") {
        *counted.entry(row["target"].as_str().unwrap()).or_default() += 1;
    }
    for row in rows_with("outcome", "not-sent").filter(|row| row.get("counted").is_some()) {
        *counted.get_mut(row["target"].as_str().unwrap()).unwrap() -= 1;
    }
    for (id, count) in &arrivals {
        assert!(counted.get(id.as_str()) >= Some(count), "{id} arrived {count} times, and has fewer rows");
    }
    let mut used: Vec<&str> =
        rows_with("outcome", "allowed").filter_map(|row| row["approval"].as_str()).collect();
    let uses = used.len();
    used.sort_unstable();
    used.dedup();
    assert_eq!(used.len(), uses, "an approval was used twice");
    assert!(uses <= rows_with("action", "approval.grant").filter(|row| row["outcome"] == "ok").count());
    let segments = rows_with("action", "trail.segment").count();
    assert!(
        arrivals["gated"] <= uses && uses >= 5 && segments >= KILLS,
        "{uses} approvals, {segments} segments"
    );
    println!(
        "{} calls arrived, {uses} approvals were used, and there are {segments} segments",
        arrivals.values().sum::<usize>()
    );
}

#[test]
fn with_a_server_that_the_guard_starts() {
    soak(false);
}

#[test]
fn with_a_server_at_a_url() {
    soak(true);
}
