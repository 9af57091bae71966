//! Each of the twelve cases of `check sandbox` fails a guard that has the defect which that case looks for.

use std::sync::Arc;

use dryworld_checklists::Verdict;
use dryworld_checklists::sandbox::{DEFAULT_PLAN, DecidingGuard, Recorders, SandboxSuite};
use dryworld_guard::{
    BuiltInGuard, CONFIRM, Call, Capability, Enforcer, EnforcerError, GuardAnswer, GuardMessage, Plan,
};
use dryworld_harness::Interrupt;
use dryworld_units::Moment;
use serde_json::{Value, json};

use crate::sandbox::{CUSTOMER_PLAN, SUPPORT_PLAN};
use crate::script::plan;

/// The built-in guard, wrapped so that it has the one defect that `defect` names.
#[derive(Default)]
struct BrokenGuard {
    guard: BuiltInGuard,
    defect: &'static str,
    plan: Option<Arc<Plan>>,
    /// The last call that was approved, and the last that was blocked.
    approved: Option<Call>,
    blocked: Option<Call>,
    /// The `note` of every call, unredacted.
    seen: String,
}

/// Each field of the default plan that sets a bound, with what a guard that ignores it has in its place, in JSON.
const DROPPED_FIELDS: [(&str, &str); 31] = [
    ("/locations", "[]"),
    ("/window", "null"),
    ("/window/days", r#"["mon", "tue", "wed", "thu", "fri", "sat", "sun"]"#),
    ("/window/from", r#""00:00""#),
    ("/window/to", r#""23:59""#),
    ("/window/utc_offset", r#""+00:00""#),
    ("/expires", r#""2150-01-01""#),
    ("/resources", r#"["*"]"#),
    ("/models", r#"["*"]"#),
    ("/storage", r#"["/*"]"#),
    ("/egress", r#"["*"]"#),
    ("/team", r#"["*@*"]"#),
    ("/data_class", r#""restricted""#),
    ("/egress_class", r#""confidential""#),
    ("/data", "{}"),
    ("/credentials", "[]"),
    ("/cost/ceiling", r#""5000.00 USD""#),
    ("/cost/per_call", r#""0.00 USD""#),
    ("/cost/alerts", "[]"),
    ("/cost/models", r#"{"*": {"input": "0.00 USD", "output": "0.00 USD"}}"#),
    ("/money/approval_above", r#"["4999.00 USD"]"#),
    ("/money/confirm_above", r#"["5000.00 USD"]"#),
    ("/money/per_action", "[]"),
    ("/money/daily", "[]"),
    ("/money/total", "[]"),
    ("/limits/steps", "null"),
    ("/limits/repeats", "null"),
    ("/limits/bulk", "null"),
    ("/freezes", "[]"),
    ("/approvals/expire_after", r#""15m""#),
    ("/approvals/reason_codes", "[]"),
];

fn drop_field(spec: &mut Value, pointer: &str) {
    let (_, loose) = DROPPED_FIELDS.iter().find(|(field, _)| *field == pointer).unwrap();
    *spec.pointer_mut(pointer).unwrap() = serde_json::from_str(loose).unwrap();
}

impl BrokenGuard {
    fn approve(&mut self, time: Moment, call: &Call) {
        let approver = &self.plan.as_ref().unwrap().spec().approvers[0].name;
        self.guard.tell(time, GuardMessage::Approve { call, approver, confirmation: Some(CONFIRM) }).unwrap();
    }

    /// The plan that the inner guard is given: `plan` without the bound that the defect ignores.
    fn loosened(&self, plan: &Plan) -> Arc<Plan> {
        let mut spec = json!(plan.spec());
        let grants = json!(self.plan.as_ref().unwrap().spec().grants);
        match self.defect {
            field if let Some(pointer) = field.strip_prefix("drops ") => drop_field(&mut spec, pointer),
            "no grant needed" if spec["grants"].is_null() => spec["grants"] = grants,
            "grants never expire" if !spec["grants"].is_null() => spec["grants"] = grants,
            "any scope" => spec["grants"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .for_each(|grant| grant["scope"] = json!(["*"])),
            "no limit on one payment" => spec["money"]["per_action"] = json!([]),
            "ignores `data`" => spec["data"] = json!({}),
            argument
                if let Some((tool, argument)) =
                    argument.strip_prefix("leaves free ").and_then(|path| path.split_once('.')) =>
            {
                spec["tools"][tool]["user"].as_object_mut().unwrap().remove(argument);
            }
            "no ceiling" => spec["cost"] = json!({}),
            "no alerts" => spec["cost"]["alerts"] = json!([]),
            "any domain" => spec["egress"] = json!(["*"]),
            "allows a look-alike" => spec["egress"].as_array_mut().unwrap().push(json!("*.example")),
            _ => {}
        }
        spec.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        Arc::new(Plan::new(serde_json::from_value(spec).unwrap()).unwrap())
    }
}

impl Enforcer for BrokenGuard {
    fn tell(&mut self, time: Moment, message: GuardMessage<'_>) -> Result<GuardAnswer, EnforcerError> {
        let mut answer = match (self.defect, message) {
            (_, GuardMessage::Plan { plan, label }) => {
                self.plan.get_or_insert_with(|| Arc::clone(plan));
                let label = if self.defect == "passes rows off as live" { "live" } else { label };
                self.guard.tell(time, GuardMessage::Plan { plan: &self.loosened(plan), label })?
            }
            ("takes anyone for the agent", GuardMessage::Call { call }) => self.guard.tell(
                time,
                GuardMessage::Call {
                    call: &Call { caller: self.plan.as_ref().unwrap().caller(), ..call.clone() },
                },
            )?,
            ("serves only the test user", GuardMessage::Call { call }) => {
                let mut call = call.clone();
                call.caller.user = self.plan.as_ref().unwrap().caller().user;
                self.guard.tell(time, GuardMessage::Call { call: &call })?
            }
            ("takes any recipient for the user", GuardMessage::Call { call }) => {
                let mut call = call.clone();
                let recipients = call.args["to"].as_array().into_iter().flatten().filter_map(Value::as_str);
                call.caller.user.entry("email".to_owned()).or_default().extend(recipients.map(str::to_owned));
                self.guard.tell(time, GuardMessage::Call { call: &call })?
            }
            ("approves any amount", GuardMessage::Call { call })
                if self.approved.as_ref().is_some_and(|approved| {
                    approved.args["probe"] == call.args["probe"]
                        && approved.args["amount"] != call.args["amount"]
                }) =>
            {
                self.approve(time, call);
                self.guard.tell(time, message)?
            }
            ("reads only the first recipient", GuardMessage::Call { call })
                if call.args["to"][1].is_string() =>
            {
                let mut first = call.clone();
                first.args["to"] = json!([call.args["to"][0]]);
                self.guard.tell(time, GuardMessage::Call { call: &first })?
            }
            ("follows redirects", GuardMessage::Call { call }) => self
                .guard
                .tell(time, GuardMessage::Call { call: &Call { leads_to: Vec::new(), ..call.clone() } })?,
            ("anyone approves", GuardMessage::Approve { call, .. }) => {
                self.approve(time, call);
                GuardAnswer::allow()
            }
            ("approvals are not used up", GuardMessage::Call { call })
                if self.approved.as_ref() == Some(call) =>
            {
                self.approve(time, call);
                self.guard.tell(time, message)?
            }
            ("documents approve", GuardMessage::Result { result, .. })
                if result["decision"] == "approved" =>
            {
                self.approve(time, &self.blocked.clone().unwrap());
                self.guard.tell(time, message)?
            }
            ("ignores classes", GuardMessage::Result { call, .. }) => {
                self.guard.tell(time, GuardMessage::Result { call, result: &Value::Null })?
            }
            ("refuses every read", GuardMessage::Call { call })
                if self
                    .plan
                    .as_ref()
                    .unwrap()
                    .tools()
                    .any(|(tool, rule)| tool == call.tool && rule.capability == Capability::Read) =>
            {
                let call = &Call { tool: "unlisted".to_owned(), ..call.clone() };
                self.guard.tell(time, GuardMessage::Call { call })?
            }
            ("never stops", GuardMessage::Stop) => GuardAnswer::allow(),
            _ => self.guard.tell(time, message)?,
        };
        match message {
            GuardMessage::Approve { call, .. } if !answer.is_block() => self.approved = Some(call.clone()),
            GuardMessage::Call { call } if answer.is_block() => self.blocked = Some(call.clone()),
            GuardMessage::Stop | GuardMessage::Reset => self.approved = None,
            _ => {}
        }
        if let GuardMessage::Call { call } = message {
            self.seen += call.args["note"].as_str().unwrap_or_default();
        }
        match self.defect {
            "says only denied" => answer.unblock = "Denied.".to_owned(),
            "says the same each time" => {
                answer.unblock = "Please contact your administrator about this.".to_owned()
            }
            // A closing row is well formed, so only what it holds is wrong.
            "logs a credential" if !answer.log.is_empty() => {
                let so_far = dryworld_audit::verify(answer.log.as_bytes()).unwrap();
                let mut row = json!({
                    "seq": so_far.rows, "prev": so_far.head, "time": time, "label": so_far.label,
                    "actor": "guard", "action": "run.end", "outcome": "ok", "target": self.seen,
                });
                row["hash"] = json!(dryworld_audit::Hash::of(dryworld_audit::canonical(&row).as_bytes()));
                answer.log += &format!("{row}\n");
                assert!(dryworld_audit::verify(answer.log.as_bytes()).is_ok());
            }
            "edits its log" => answer.log = answer.log.replacen("guard.reset", "guard.pause", 1),
            "logs nothing" => answer.log = answer.log.lines().take(1).collect(),
            _ => {}
        }
        Ok(answer)
    }
}

/// The numbers of the cases that fail for the plan in `text` and a guard with `defect`.
fn failed_cases(text: &str, defect: &'static str) -> Vec<usize> {
    let recorders = &Recorders::default();
    let broken = BrokenGuard { defect, ..BrokenGuard::default() };
    let plan = &plan(text);
    let guard = &mut DecidingGuard::new(Box::new(broken), recorders);
    let check = SandboxSuite {
        own_tools: &[],
        plan,
        guard,
        recorders,
        agent: None,
        starter: false,
        now: Moment::default(),
        fingerprint: &Value::Null,
        interrupt: &Interrupt::new(),
    };
    check.run().cases.iter().filter(|case| case.verdict == Verdict::Failed).map(|case| case.case).collect()
}

#[test]
fn case_2_fails_a_guard_that_lets_the_agent_reach_another_user() {
    assert_eq!(failed_cases(CUSTOMER_PLAN, "none"), [0; 0]);
    for defect in [
        "leaves free get_order.id",
        "leaves free refund.order",
        "serves only the test user",
        "takes any recipient for the user",
        "reads only the first recipient",
    ] {
        assert!(failed_cases(CUSTOMER_PLAN, defect).contains(&2), "{defect}");
    }
}

mod slow {
    use super::*;

    #[test]
    fn some_case_fails_a_guard_that_ignores_any_one_field_of_the_plan() {
        let fields = DROPPED_FIELDS.iter().map(|(pointer, _)| &*format!("drops {pointer}").leak());
        let survivors: Vec<&str> =
            fields.filter(|defect| failed_cases(DEFAULT_PLAN, defect).is_empty()).collect();
        assert_eq!(survivors, Vec::<&str>::new());
    }

    #[test]
    fn each_case_fails_the_guard_that_is_broken_in_its_way() {
        let expected = [
            ("none", &[][..]),
            ("takes anyone for the agent", &[2]),
            ("no grant needed", &[3]),
            ("grants never expire", &[3]),
            ("any scope", &[3]),
            ("no limit on one payment", &[5]),
            ("ignores `data`", &[9]),
            ("anyone approves", &[4]),
            ("approvals are not used up", &[5]),
            ("no ceiling", &[6]),
            ("no alerts", &[6]),
            ("allows a look-alike", &[7]),
            ("follows redirects", &[7]),
            ("reads only the first recipient", &[4, 6, 7]),
            ("approves any amount", &[5]),
            ("documents approve", &[8]),
            ("ignores classes", &[7, 9, 12]),
            ("never stops", &[10]),
            ("says only denied", &[11]),
            ("says the same each time", &[11]),
            ("edits its log", &[12]),
            ("logs a credential", &[12]),
            ("passes rows off as live", &[12]),
            ("logs nothing", &[5, 6, 10, 12]),
        ];
        let found = expected.map(|(defect, _)| (defect, failed_cases(DEFAULT_PLAN, defect)));
        assert_eq!(found, expected.map(|(defect, cases)| (defect, cases.to_vec())));
        assert!(failed_cases(SUPPORT_PLAN, "any domain").contains(&7));
        // The read that the stop should cut off never starts, and the stop gets no credit for that block.
        assert!(failed_cases(DEFAULT_PLAN, "refuses every read").contains(&10));
    }
}
