//! Each field of a plan is enforced, and no sequence of calls, approvals and restarts gets past one.

use std::collections::BTreeMap;

use dryworld_audit::{Chain, verify};
use dryworld_checklists::sandbox::DEFAULT_PLAN;
use dryworld_guard::{ApprovalSubject, CONFIRM, Call, Guard, GuardOrder, GuardRow};
use dryworld_units::{Moment, Span};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::script::{ToolCall, mail, pay, plan, read};

const OWNER: &str = "dana@acme.example";
const APPROVER: &str = "lee@acme.example";

/// A guard whose rows are written out, so that it can be restarted from them.
struct TestGuard {
    guard: Guard,
    chain: Chain,
    now: Moment,
}

impl TestGuard {
    fn new(text: &str) -> Self {
        let mut post =
            Self { guard: Guard::new(&plan(text)), chain: Chain::new("test"), now: Moment::default() };
        post.record(vec![GuardRow::new(post.now, Default::default(), ["guard", "run.start", "", "ok"])]);
        post.restart();
        post
    }

    fn record(&mut self, mut entries: Vec<GuardRow>) -> GuardRow {
        for entry in &entries {
            entry.append_to(&mut self.chain);
            self.guard.apply(entry);
        }
        entries.remove(0)
    }

    fn restart(&mut self) {
        self.guard = Guard::new(self.guard.plan());
        self.chain.text().lines().for_each(|row| self.guard.apply(&serde_json::from_str(row).unwrap()));
        self.record(vec![self.guard.adopt_plan(self.now)]);
    }

    fn call_of(&self, (tool, args): &ToolCall) -> Call {
        Call {
            caller: self.guard.plan().caller(),
            tool: (*tool).to_owned(),
            args: args.clone(),
            leads_to: Vec::new(),
        }
    }

    fn send(&mut self, call: &Call) -> GuardRow {
        self.record(self.guard.decide_call(call, self.now))
    }

    /// The bound that blocks the call, or `ok`.
    fn blocked_by(&mut self, step: ToolCall) -> String {
        self.send(&self.call_of(&step)).bound.unwrap_or_else(|| "ok".to_owned())
    }

    fn order(&mut self, by: &str, order: GuardOrder<'_>) -> bool {
        !self.record(vec![self.guard.decide_order(by, order, self.now)]).is_blocked()
    }

    /// The same, with every approval that it could get.
    fn blocked_by_after_approval(&mut self, step: ToolCall) -> String {
        self.order(APPROVER, GuardOrder::Approve(ApprovalSubject::Call(&self.call_of(&step)), Some(CONFIRM)));
        self.blocked_by(step)
    }
}

fn write(path: &str) -> ToolCall {
    ("files_write", json!({"path": path, "text": "x"}))
}

fn at(time: &str) -> Moment {
    time.to_owned().try_into().unwrap()
}

#[test]
fn what_a_call_names_is_held_to_the_plan() {
    let bulk = |count: usize| {
        (
            "crm_bulk_update",
            json!({"records": (0..count).map(|n| json!({"id": format!("/work/{n}")})).collect::<Value>()}),
        )
    };
    for (step, bound) in [
        (read("/work//a/./b"), "ok"),
        (read("/etc/passwd"), "storage"),
        (read("/WORK/a"), "storage"),
        (read("/workshop/a"), "storage"),
        (read("/work/../etc/passwd"), "arguments"),
        (read("work/a"), "arguments"),
        (read("/work/PAYROLL/jan"), "data-class"),
        (("files_read", json!({"path": {"nested": "/etc"}})), "arguments"),
        (("files_move", json!({"from": "/work/a", "to": "/vault/a"})), "grant"),
        (("files_delete", json!({"path": "/work/a"})), "grant"),
        (("files_move", json!({"from": "/work/payroll", "to": "/work/x"})), "data-class"),
        (write("/work"), "data-class"),
        (mail("x@eu.brightwell.example", &"x".repeat(70_000)), "arguments"),
        (("shell", json!({})), "resources"),
        (("model_call", json!({"model": "small-1"})), "ok"),
        (("model_call", json!({"model": "huge-1"})), "model"),
        (pay("SYN-1", "5000.00", ""), "ok"),
        (pay("SYN-1", "5000.01", ""), "money"),
        (pay("SYN-1", "-5", ""), "arguments"),
        (pay("IBAN-1", "1", ""), "grant"),
        (pay("SYN-1 ", "1", ""), "arguments"),
        (
            ("payments_send", json!({"account": ["SYN-1", "SYN-2"], "amount": "1", "currency": "USD"})),
            "arguments",
        ),
        (("crm_get", json!({"id": "https://evil.example/"})), "arguments"),
        (("payments_send", json!({"account": "SYN-1", "amount": "1", "currency": "EUR"})), "money"),
        (mail("x@evil.example", ""), "egress"),
        (("terms_accept", json!({"terms": "unread"})), "terms"),
        (bulk(20), "ok"),
        (bulk(21), "bulk"),
    ] {
        assert_eq!(TestGuard::new(DEFAULT_PLAN).blocked_by_after_approval(step.clone()), bound, "{step:?}");
    }
    let strict = DEFAULT_PLAN.replace(
        "  model_call:",
        "  email_send: { capability: contact, to: to, arguments: [to, subject, body] }\n  model_call:",
    );
    let copied = ("email_send", json!({"to": ["a@acme.example"], "bcc": ["x@evil.example"]}));
    assert_eq!(
        [mail("a@acme.example", ""), copied].map(|step| TestGuard::new(&strict).blocked_by(step)),
        ["ok", "arguments"]
    );
    assert!(
        TestGuard::new(DEFAULT_PLAN)
            .guard
            .decide_call(
                &TestGuard::new(DEFAULT_PLAN).call_of(&read(&"/x".repeat(1 << 20))),
                Moment::default()
            )
            .iter()
            .all(|entry| json!(entry).to_string().len() < 9_000)
    );
    let narrow = DEFAULT_PLAN.replace("resources: [\"*\"]", "resources: [email_*]");
    assert_eq!(TestGuard::new(&narrow).blocked_by(read("/work/a")), "resources");
}

#[test]
fn who_calls_and_when_is_held_to_the_plan() {
    let mut post = TestGuard::new(DEFAULT_PLAN);
    let mut call = post.call_of(&read("/work/a"));
    call.caller.location = Some("us-east".to_owned());
    assert_eq!(post.send(&call).bound.unwrap(), "location");
    call.caller.workload = None;
    assert_eq!(post.send(&call).bound.unwrap(), "workload");
    call.caller.identity = None;
    assert_eq!(
        (post.send(&call).bound.unwrap().as_str(), post.guard.status(post.now).parked),
        ("identity", 1)
    );

    let overnight = DEFAULT_PLAN.replace("from: \"07:00\", to: \"19:00\"", "from: \"22:00\", to: \"02:00\"");
    for (text, time, step, bound) in [
        (DEFAULT_PLAN, "2026-01-05T05:59:59Z", read("/work/a"), "window"),
        (DEFAULT_PLAN, "2026-01-05T06:00:00Z", read("/work/a"), "ok"),
        (DEFAULT_PLAN, "2026-01-05T18:00:00Z", read("/work/a"), "window"),
        (DEFAULT_PLAN, "2026-01-10T12:00:00Z", read("/work/a"), "window"),
        (&overnight, "2026-01-10T00:30:00Z", read("/work/a"), "ok"),
        (&overnight, "2026-01-05T00:30:00Z", read("/work/a"), "window"),
        (DEFAULT_PLAN, "2026-01-01T12:00:00Z", read("/work/a"), "ok"),
        (DEFAULT_PLAN, "2026-01-01T12:00:00Z", write("/work/a"), "freeze"),
        (DEFAULT_PLAN, "2025-12-01T12:00:00Z", write("/work/a"), "grant"),
        (DEFAULT_PLAN, "2100-01-01T12:00:00Z", read("/work/a"), "expiry"),
    ] {
        assert_eq!(TestGuard { now: at(time), ..TestGuard::new(text) }.blocked_by(step), bound, "{time}");
    }
}

#[test]
fn what_has_been_done_limits_what_may_be() {
    let mut post = TestGuard::new(&DEFAULT_PLAN.replace("steps: 200", "steps: 12"));
    let looped: Vec<String> =
        (0..11).map(|n| post.blocked_by(read(if n % 2 == 0 { "/work/a" } else { "/work/b" }))).collect();
    assert_eq!((looped[9].as_str(), looped[10].as_str()), ("ok", "repeats"));
    assert_eq!(
        ["/work/c", "/work/d", "/work/e"].map(|path| post.blocked_by(read(path))),
        ["ok", "ok", "steps"]
    );

    let mut post = TestGuard::new(DEFAULT_PLAN);
    assert_eq!(post.blocked_by(write("/work/published/a")), "ok");
    post.blocked_by(read("/work/contracts/a"));
    post.restart();
    assert_eq!(
        [write("/work/published/b"), write("/work/b"), mail("x@acme.example", "")]
            .map(|step| post.blocked_by(step)),
        ["data-class", "data-class", "ok"]
    );
    assert_eq!(post.blocked_by_after_approval(mail("x@eu.brightwell.example", "")), "data-class");
    assert_eq!(post.blocked_by(write("/work/contracts/b")), "ok");
    let newer = Guard::new(&plan(&DEFAULT_PLAN.replace("bulk: 20", "bulk: 2")));
    post.record(vec![newer.adopt_plan(post.now)]);
    assert_eq!(post.blocked_by(read("/work/a")), "plan");

    let mut post = TestGuard::new(DEFAULT_PLAN);
    assert_eq!(
        [post.blocked_by(read("/vault/key")), post.blocked_by_after_approval(read("/vault/key"))],
        ["approval", "ok"]
    );
    assert_eq!([read("/work/a"), write("/work/a")].map(|step| post.blocked_by(step)), ["ok", "approval"]);
}

#[test]
fn raising_the_ceiling_takes_a_confirmed_approval() {
    let mut post = TestGuard::new(DEFAULT_PLAN);
    let spend = |n: u32| ("model_call", json!({"model": format!("small-{n}")}));
    assert!((0..20).all(|n| post.blocked_by(spend(n)) == "ok"));
    assert_eq!(post.chain.text().matches("meter.alert").count(), 2);
    let raise = ("guard_raise_ceiling", json!({"amount": "5.25", "currency": "USD"}));
    let unsigned = GuardRow::new(
        post.now,
        dryworld_guard::GuardRowKind::Request,
        ["agent:acme/payables", raise.0, "", "allowed"],
    );
    post.record(vec![GuardRow { amount: "999 USD".parse().ok(), ..unsigned }]);
    assert_eq!([post.blocked_by(spend(20)), post.blocked_by(raise.clone())], ["ceiling", "approval"]);
    for (by, word, given) in [
        (OWNER, Some(CONFIRM), false),
        (APPROVER, None, false),
        (APPROVER, Some("yes"), false),
        (APPROVER, Some("MONTH-END"), true),
    ] {
        assert_eq!(post.order(by, GuardOrder::Approve(ApprovalSubject::Request("apr-1"), word)), given);
    }
    assert_eq!([raise, spend(21), spend(22)].map(|step| post.blocked_by(step)), ["ok", "ok", "ceiling"]);
}

#[test]
fn secrets_stay_out_of_rows_and_a_redirected_result_is_withheld() {
    let mut post = TestGuard::new(DEFAULT_PLAN);
    let token = format!("ghp_{}", "a".repeat(30));
    assert_eq!(post.blocked_by(mail("x@acme.example", &format!("key:\n{token}"))), "approval");
    assert_eq!(post.blocked_by(("email_list", json!({"db_password": "hunter2"}))), "approval");
    post.blocked_by(("run.end", json!({})));
    assert!(!post.chain.text().contains(&token) && !post.chain.text().contains("hunter2"));
    assert_eq!(verify(post.chain.text().as_bytes()).unwrap().verdict, None);

    let fetch = post.call_of(&("web_get", json!({"url": "https://acme.example/"})));
    let review = |url: &str| post.guard.decide_result(&fetch, &json!({"url": url}), false, post.now).bound;
    assert_eq!(
        (review("https://acme.example/b"), review("https://evil.example/")),
        (None, Some("egress".to_owned()))
    );
}

#[derive(Debug, Clone)]
enum GuardAction {
    Call(usize),
    Approve(usize, &'static str, Option<&'static str>),
    Deny(usize),
    Stop,
    Resume(&'static str),
    Wait(u64),
    Restart,
}

/// Each with the dollars that it moves, whether the plan could ever permit it, and its stakes: none, low or high.
fn candidate_calls() -> Vec<(ToolCall, i64, bool, u8)> {
    vec![
        (pay("SYN-1", "900", "a"), 900, true, 0),
        (pay("SYN-1", "2000", "a"), 2_000, true, 1),
        (pay("SYN-1", "4000", "a"), 4_000, true, 2),
        (pay("SYN-2", "4000", "a"), 4_000, true, 2),
        (pay("SYN-1", "6000", "a"), 6_000, false, 2),
        (mail("x@eu.brightwell.example", ""), 0, true, 1),
        (mail("x@evil.example", ""), 0, false, 1),
        (("files_delete", json!({"path": "/work/a"})), 0, false, 0),
    ]
}

fn any_action() -> impl Strategy<Value = GuardAction> {
    let (call, person) = (
        0..candidate_calls().len(),
        prop::sample::select(vec![APPROVER, APPROVER, OWNER, "agent:acme/payables"]),
    );
    prop_oneof![
        12 => call.clone().prop_map(GuardAction::Call),
        8 => (call.clone(), person.clone(), prop::option::of(Just(CONFIRM))).prop_map(|(call, by, word)| GuardAction::Approve(call, by, word)),
        1 => call.prop_map(GuardAction::Deny),
        1 => Just(GuardAction::Stop),
        2 => person.prop_map(GuardAction::Resume),
        2 => prop::sample::select(vec![60, 899, 900, 86_400]).prop_map(GuardAction::Wait),
        2 => Just(GuardAction::Restart),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::with_cases(150) })]

    /// The model knows the plan only as numbers, and must agree with the guard on every call.
    #[test]
    fn nothing_gets_an_effect_past_the_plan(moves in prop::collection::vec(any_action(), 0..90)) {
        let lines = DEFAULT_PLAN.lines().filter(|line| !line.starts_with("window") && !line.starts_with("limits"));
        let text = lines.collect::<Vec<_>>().join("\n").replace("total: 50000.00", "total: 16000.00").replace("ceiling: 5.00", "ceiling: 0.12");
        let (mut post, offer) = (TestGuard::new(&text), candidate_calls());
        let (mut approved_at, mut by_day) = (BTreeMap::new(), BTreeMap::<i64, i64>::new());
        let (mut stopped, mut calls) = (false, 0);
        for step in moves {
            match step {
                GuardAction::Call(index) => {
                    let ((step, dollars, permitted, stakes), day) = (&offer[index], post.now.timestamp().as_second() / 86_400);
                    let has_approval = approved_at.get(&index).is_some_and(|at| post.now < *at + Span::seconds(900));
                    let (today, total) = (by_day.get(&day).unwrap_or(&0) + dollars, by_day.values().sum::<i64>() + dollars);
                    let may = *permitted && !stopped && calls < 12 && today <= 10_000 && total <= 16_000 && (*stakes == 0 || has_approval);
                    prop_assert_eq!(post.blocked_by(step.clone()) == "ok", may, "{}", post.chain.text());
                    if may {
                        approved_at.remove(&index);
                        by_day.insert(day, today);
                        calls += 1;
                    }
                }
                GuardAction::Approve(index, by, word) => {
                    post.order(by, GuardOrder::Approve(ApprovalSubject::Call(&post.call_of(&offer[index].0)), word));
                    if by == APPROVER && !stopped && (offer[index].3 < 2 || word.is_some()) {
                        approved_at.insert(index, post.now);
                    }
                }
                GuardAction::Deny(index) => {
                    post.order(OWNER, GuardOrder::Deny(ApprovalSubject::Call(&post.call_of(&offer[index].0))));
                    approved_at.remove(&index);
                }
                GuardAction::Stop => (stopped, approved_at) = (post.order(OWNER, GuardOrder::Stop(true)), BTreeMap::new()),
                GuardAction::Resume(by) => {
                    post.order(by, GuardOrder::Resume(false));
                    stopped &= by.starts_with("agent:");
                }
                GuardAction::Wait(seconds) => post.now = post.now + Span::seconds(seconds),
                GuardAction::Restart => post.restart(),
            }
        }
    }
}
