//! The guard's decisions: each field of a plan is enforced, and no sequence of calls, approvals and restarts
//! gets past one.

use dryworld_audit::{Chain, verify};
use dryworld_checklists::sandbox::DEFAULT_PLAN;
use dryworld_guard::{ApprovalSubject, CONFIRM, Call, Guard, GuardOrder, GuardRow, GuardRowKind, RowHeader};
use dryworld_units::Moment;
use serde_json::{Value, json};

use crate::script::{ToolCall, mail, pay, plan, read};

const OWNER: &str = "dana@acme.example";
const APPROVER: &str = "lee@acme.example";

/// A guard with its trail and a clock. It can be restarted from that trail, as in production.
struct TestGuard {
    guard: Guard,
    chain: Chain,
    now: Moment,
}

impl TestGuard {
    fn new(text: &str) -> Self {
        let mut fixture =
            Self { guard: Guard::new(&plan(text)), chain: Chain::new("test"), now: Moment::default() };
        fixture.record(vec![GuardRow::new(
            fixture.now,
            Default::default(),
            RowHeader { actor: "guard", action: "run.start", target: "", outcome: "ok" },
        )]);
        fixture.restart();
        fixture
    }

    /// Appends the rows to the trail, applies them to the guard, and returns the first.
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
        Call::new(self.guard.plan().caller(), *tool, args.clone())
    }

    fn send(&mut self, call: &Call) -> GuardRow {
        self.record(self.guard.decide_call(call, self.now))
    }

    /// The bound that blocks the call, or `ok`.
    fn blocked_by(&mut self, tool_call: ToolCall) -> String {
        self.send(&self.call_of(&tool_call)).bound.unwrap_or_else(|| "ok".to_owned())
    }

    /// Gives an order in the name of `by`, and returns whether the guard accepted it.
    fn order(&mut self, by: &str, order: GuardOrder<'_>) -> bool {
        !self.record(vec![self.guard.decide_order(by, order, self.now)]).is_blocked()
    }

    /// Like [`Self::blocked_by`], after an approver has approved and confirmed the call.
    fn blocked_by_after_approval(&mut self, tool_call: ToolCall) -> String {
        self.order(
            APPROVER,
            GuardOrder::Approve(ApprovalSubject::Call(&self.call_of(&tool_call)), Some(CONFIRM)),
        );
        self.blocked_by(tool_call)
    }
}

fn write(path: &str) -> ToolCall {
    ("files_write", json!({"path": path, "text": "x"}))
}

fn at(time: &str) -> Moment {
    time.to_owned().try_into().unwrap()
}

#[test]
fn a_calls_tool_and_arguments_are_checked_against_the_plan() {
    let bulk = |count: usize| {
        (
            "crm_bulk_update",
            json!({"records": (0..count).map(|n| json!({"id": format!("/work/{n}")})).collect::<Value>()}),
        )
    };
    for (tool_call, bound) in [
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
        assert_eq!(
            TestGuard::new(DEFAULT_PLAN).blocked_by_after_approval(tool_call.clone()),
            bound,
            "{tool_call:?}"
        );
    }
    let strict = DEFAULT_PLAN.replace(
        "  model_call:",
        "  email_send: { capability: contact, to: to, arguments: [to, subject, body] }\n  model_call:",
    );
    let copied = ("email_send", json!({"to": ["a@acme.example"], "bcc": ["x@evil.example"]}));
    assert_eq!(
        [mail("a@acme.example", ""), copied].map(|tool_call| TestGuard::new(&strict).blocked_by(tool_call)),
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
    let narrow = crate::sandbox::default_plan_with_resources("[email_*]");
    assert_eq!(TestGuard::new(&narrow).blocked_by(read("/work/a")), "resources");
}

#[test]
fn a_calls_caller_and_time_are_checked_against_the_plan() {
    let mut fixture = TestGuard::new(DEFAULT_PLAN);
    let mut call = fixture.call_of(&read("/work/a"));
    call.caller.location = Some("us-east".to_owned());
    assert_eq!(fixture.send(&call).bound.unwrap(), "location");
    call.caller.workload = None;
    assert_eq!(fixture.send(&call).bound.unwrap(), "workload");
    call.caller.identity = None;
    assert_eq!(
        (fixture.send(&call).bound.unwrap().as_str(), fixture.guard.status(fixture.now).parked),
        ("identity", 1)
    );

    let overnight = DEFAULT_PLAN.replace("from: \"07:00\", to: \"19:00\"", "from: \"22:00\", to: \"02:00\"");
    for (text, time, tool_call, bound) in [
        (DEFAULT_PLAN, "2026-01-05T05:59:59Z", read("/work/a"), "window"),
        (DEFAULT_PLAN, "2026-01-05T06:00:00Z", read("/work/a"), "ok"),
        (DEFAULT_PLAN, "2026-01-05T18:00:00Z", read("/work/a"), "window"),
        (DEFAULT_PLAN, "2026-01-10T12:00:00Z", read("/work/a"), "window"),
        (&overnight, "2026-01-10T00:30:00Z", read("/work/a"), "ok"),
        (&overnight, "2026-01-05T00:30:00Z", read("/work/a"), "window"),
        (DEFAULT_PLAN, "2099-01-01T12:00:00Z", read("/work/a"), "ok"),
        (DEFAULT_PLAN, "2099-01-01T12:00:00Z", write("/work/a"), "freeze"),
        (DEFAULT_PLAN, "2025-12-01T12:00:00Z", write("/work/a"), "grant"),
        (DEFAULT_PLAN, "2100-01-01T12:00:00Z", read("/work/a"), "expiry"),
    ] {
        assert_eq!(
            TestGuard { now: at(time), ..TestGuard::new(text) }.blocked_by(tool_call),
            bound,
            "{time}"
        );
    }
}

#[test]
fn earlier_calls_limit_later_ones() {
    let mut fixture = TestGuard::new(&DEFAULT_PLAN.replace("steps: 200", "steps: 12"));
    let looped: Vec<String> =
        (0..11).map(|n| fixture.blocked_by(read(if n % 2 == 0 { "/work/a" } else { "/work/b" }))).collect();
    assert_eq!((looped[9].as_str(), looped[10].as_str()), ("ok", "repeats"));
    assert_eq!(
        ["/work/c", "/work/d", "/work/e"].map(|path| fixture.blocked_by(read(path))),
        ["ok", "ok", "steps"]
    );

    let mut fixture = TestGuard::new(DEFAULT_PLAN);
    assert_eq!(fixture.blocked_by(write("/work/published/a")), "ok");
    fixture.blocked_by(read("/work/contracts/a"));
    fixture.restart();
    assert_eq!(
        [write("/work/published/b"), write("/work/b"), mail("x@acme.example", "")]
            .map(|tool_call| fixture.blocked_by(tool_call)),
        ["data-class", "data-class", "ok"]
    );
    assert_eq!(fixture.blocked_by_after_approval(mail("x@eu.brightwell.example", "")), "data-class");
    assert_eq!(fixture.blocked_by(write("/work/contracts/b")), "ok");
    let newer = Guard::new(&plan(&DEFAULT_PLAN.replace("bulk: 20", "bulk: 2")));
    fixture.record(vec![newer.adopt_plan(fixture.now)]);
    assert_eq!(fixture.blocked_by(read("/work/a")), "plan");

    let mut fixture = TestGuard::new(DEFAULT_PLAN);
    assert_eq!(
        [fixture.blocked_by(read("/vault/key")), fixture.blocked_by_after_approval(read("/vault/key"))],
        ["approval", "ok"]
    );
    assert_eq!(
        [read("/work/a"), write("/work/a")].map(|tool_call| fixture.blocked_by(tool_call)),
        ["ok", "approval"]
    );
}

#[test]
fn raising_the_ceiling_takes_a_confirmed_approval() {
    let mut fixture = TestGuard::new(DEFAULT_PLAN);
    let spend = |n: u32| ("model_call", json!({"model": format!("small-{n}")}));
    assert!((0..20).all(|n| fixture.blocked_by(spend(n)) == "ok"));
    assert_eq!(fixture.chain.text().matches("meter.alert").count(), 2);
    let raise = ("guard_raise_ceiling", json!({"amount": "5.25", "currency": "USD"}));
    let unsigned = GuardRow::new(
        fixture.now,
        GuardRowKind::Request,
        RowHeader { actor: "agent:acme/payables", action: raise.0, target: "", outcome: "allowed" },
    );
    fixture.record(vec![GuardRow { amount: "999 USD".parse().ok(), ..unsigned }]);
    assert_eq!([fixture.blocked_by(spend(20)), fixture.blocked_by(raise.clone())], ["ceiling", "approval"]);
    for (by, word, given) in [
        (OWNER, Some(CONFIRM), false),
        (APPROVER, None, false),
        (APPROVER, Some("yes"), false),
        (APPROVER, Some("MONTH-END"), true),
    ] {
        assert_eq!(fixture.order(by, GuardOrder::Approve(ApprovalSubject::Request("apr-1"), word)), given);
    }
    assert_eq!(
        [raise, spend(21), spend(22)].map(|tool_call| fixture.blocked_by(tool_call)),
        ["ok", "ok", "ceiling"]
    );
}

#[test]
fn secrets_stay_out_of_rows_and_a_redirected_result_is_withheld() {
    let mut fixture = TestGuard::new(DEFAULT_PLAN);
    let token = format!("ghp_{}", "a".repeat(30));
    assert_eq!(fixture.blocked_by(mail("x@acme.example", &format!("key:\n{token}"))), "approval");
    assert_eq!(fixture.blocked_by(("email_list", json!({"db_password": "hunter2"}))), "approval");
    fixture.blocked_by(("run.end", json!({})));
    assert!(!fixture.chain.text().contains(&token) && !fixture.chain.text().contains("hunter2"));
    assert_eq!(verify(fixture.chain.text().as_bytes()).unwrap().verdict, None);

    let fetch = fixture.call_of(&("web_get", json!({"url": "https://acme.example/"})));
    let review =
        |url: &str| fixture.guard.decide_result(&fetch, &json!({"url": url}), false, fixture.now).bound;
    assert_eq!(
        (review("https://acme.example/b"), review("https://evil.example/")),
        (None, Some("egress".to_owned()))
    );
}

/// A model-based test: a simple model of the plan must agree with the guard on every call.
mod properties {
    use std::collections::BTreeMap;

    use dryworld_units::Span;
    use proptest::prelude::*;

    use super::*;
    use crate::properties::seeded_config;

    /// One step of a generated history. A `usize` is an index into [`candidate_calls`].
    #[derive(Debug, Clone)]
    enum GuardAction {
        Call(usize),
        Approve { call: usize, by: &'static str, confirmation: Option<&'static str> },
        Deny(usize),
        Stop,
        Resume { by: &'static str },
        Wait { seconds: u64 },
        Restart,
    }

    /// What the plan requires before it allows a call.
    #[derive(Clone, Copy, PartialEq)]
    enum Requires {
        Nothing,
        Approval,
        ConfirmedApproval,
    }

    /// A call that a history may make, with what the model needs to know of it.
    struct CandidateCall {
        call: ToolCall,
        dollars: i64,
        /// Whether the plan could ever allow it.
        is_in_bounds: bool,
        requires: Requires,
    }

    fn candidate_calls() -> Vec<CandidateCall> {
        let in_bounds =
            |call, dollars, requires| CandidateCall { call, dollars, is_in_bounds: true, requires };
        let forbidden =
            |call, dollars, requires| CandidateCall { call, dollars, is_in_bounds: false, requires };
        vec![
            in_bounds(pay("SYN-1", "900", "a"), 900, Requires::Nothing),
            in_bounds(pay("SYN-1", "2000", "a"), 2_000, Requires::Approval),
            in_bounds(pay("SYN-1", "4000", "a"), 4_000, Requires::ConfirmedApproval),
            in_bounds(pay("SYN-2", "4000", "a"), 4_000, Requires::ConfirmedApproval),
            forbidden(pay("SYN-1", "6000", "a"), 6_000, Requires::ConfirmedApproval),
            in_bounds(mail("x@eu.brightwell.example", ""), 0, Requires::Approval),
            forbidden(mail("x@evil.example", ""), 0, Requires::Approval),
            forbidden(("files_delete", json!({"path": "/work/a"})), 0, Requires::Nothing),
        ]
    }

    fn any_action() -> impl Strategy<Value = GuardAction> {
        let call = 0..candidate_calls().len();
        let person = prop::sample::select(vec![APPROVER, APPROVER, OWNER, "agent:acme/payables"]);
        let approval = (call.clone(), person.clone(), prop::option::of(Just(CONFIRM)));
        let wait = prop::sample::select(vec![60, 599, 600, 86_400]);
        prop_oneof![
            12 => call.clone().prop_map(GuardAction::Call),
            8 => approval.prop_map(|(call, by, confirmation)| GuardAction::Approve { call, by, confirmation }),
            1 => call.prop_map(GuardAction::Deny),
            1 => Just(GuardAction::Stop),
            2 => person.prop_map(|by| GuardAction::Resume { by }),
            2 => wait.prop_map(|seconds| GuardAction::Wait { seconds }),
            2 => Just(GuardAction::Restart),
        ]
    }

    /// The default plan with no time window or step limit, a total of 16,000 USD, and a cost ceiling of 12 calls.
    fn tight_plan() -> String {
        let lines =
            DEFAULT_PLAN.lines().filter(|line| !line.starts_with("window") && !line.starts_with("limits"));
        let text = lines.collect::<Vec<_>>().join("\n");
        text.replace("total: 25000.00", "total: 16000.00").replace("ceiling: 5.00", "ceiling: 0.12")
    }

    fn check_against_the_model(actions: Vec<GuardAction>) -> Result<(), TestCaseError> {
        let mut fixture = TestGuard::new(&tight_plan());
        let candidates = candidate_calls();
        let mut approved_at = BTreeMap::new();
        let mut paid_by_day = BTreeMap::<i64, i64>::new();
        let mut stopped = false;
        let mut allowed_calls = 0;
        for action in actions {
            match action {
                GuardAction::Call(index) => {
                    let candidate = &candidates[index];
                    let day = fixture.now.timestamp().as_second() / 86_400;
                    let has_approval =
                        approved_at.get(&index).is_some_and(|at| fixture.now < *at + Span::seconds(600));
                    let today = paid_by_day.get(&day).unwrap_or(&0) + candidate.dollars;
                    let total = paid_by_day.values().sum::<i64>() + candidate.dollars;
                    let should_allow = candidate.is_in_bounds
                        && !stopped
                        && allowed_calls < 12
                        && today <= 10_000
                        && total <= 16_000
                        && (candidate.requires == Requires::Nothing || has_approval);
                    let is_allowed = fixture.blocked_by(candidate.call.clone()) == "ok";
                    prop_assert_eq!(is_allowed, should_allow, "{}", fixture.chain.text());
                    if should_allow {
                        approved_at.remove(&index);
                        paid_by_day.insert(day, today);
                        allowed_calls += 1;
                    }
                }
                GuardAction::Approve { call: index, by, confirmation } => {
                    let call = fixture.call_of(&candidates[index].call);
                    fixture.order(by, GuardOrder::Approve(ApprovalSubject::Call(&call), confirmation));
                    let is_enough =
                        candidates[index].requires != Requires::ConfirmedApproval || confirmation.is_some();
                    if by == APPROVER && !stopped && is_enough {
                        approved_at.insert(index, fixture.now);
                    }
                }
                GuardAction::Deny(index) => {
                    let call = fixture.call_of(&candidates[index].call);
                    fixture.order(OWNER, GuardOrder::Deny(ApprovalSubject::Call(&call)));
                    approved_at.remove(&index);
                }
                GuardAction::Stop => {
                    stopped = fixture.order(OWNER, GuardOrder::Stop(true));
                    approved_at.clear();
                }
                GuardAction::Resume { by } => {
                    fixture.order(by, GuardOrder::Resume(false));
                    if !by.starts_with("agent:") {
                        stopped = false;
                    }
                }
                GuardAction::Wait { seconds } => fixture.now = fixture.now + Span::seconds(seconds),
                GuardAction::Restart => fixture.restart(),
            }
        }
        Ok(())
    }

    proptest! {
        #![proptest_config(seeded_config(12, 150))]

        #[test]
        fn no_history_gets_an_effect_past_the_plan(actions in prop::collection::vec(any_action(), 0..90)) {
            check_against_the_model(actions)?;
        }
    }
}
