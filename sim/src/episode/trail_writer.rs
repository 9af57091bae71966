//! What a run writes in its trail.
//!
//! Nothing of the machine goes in, no planted secret, and no wording meant only for people. Any change
//! here changes heads, and so must raise the world's version.

use std::borrow::Cow;
use std::sync::Arc;

use dryworld_audit::{Chain, Detail, END_ACTION, FORMAT_VERSION, Hash, Row, START_ACTION, canonical};
use dryworld_guard::Intervention;
use dryworld_world::{Effect, ErrorCode, SimTime, ToolError, WORLD_VERSION};
use serde_json::{Value, json};

use crate::fault::{CallResult, PendingCommit};
use crate::history::CallRecord;
use crate::{
    Completion, Event, Fault, ModelFault, NotJudgedReason, Reply, SCHEDULE_VERSION, Scenario, Seed,
    TransportAction, Turn, Verdict,
};

const ENGINE: &str = "dryworld";

pub(super) struct CompletedCall<'a> {
    pub(super) call: &'a CallRecord,
    pub(super) event: &'a Event,
    pub(super) target: &'a str,
    pub(super) delivery: &'a CallResult,
    pub(super) fault: Option<&'a Fault>,
    pub(super) effects: &'a [Effect],
}

pub(super) struct TrailWriter {
    scenario: Arc<Scenario>,
    chain: Chain,
}

impl TrailWriter {
    pub(super) fn open(scenario: &Arc<Scenario>, seed: Seed, start: SimTime) -> Self {
        let mut scribe = Self { scenario: Arc::clone(scenario), chain: Chain::new(scenario.label()) };
        scribe.write(
            start,
            [ENGINE, START_ACTION, scenario.name(), "ok"],
            &[
                ("format", Detail::Number(FORMAT_VERSION)),
                ("plan", Detail::Json(&json!(scenario.plan().map(|plan| plan.digest())))),
                ("scenario", Detail::Text(scenario.digest().as_str())),
                ("schedule", Detail::Number(SCHEDULE_VERSION)),
                ("seed", Detail::Text(&seed.to_string())),
                ("world", Detail::Number(WORLD_VERSION)),
            ],
        );
        scribe
    }

    pub(super) fn next_row(&self) -> u64 {
        self.chain.next_seq()
    }

    pub(super) fn text(&self) -> &str {
        self.chain.text()
    }

    /// Writes a call with what the agent was told and what really happened. True if it was told a secret.
    pub(super) fn write_call(
        &mut self,
        CompletedCall { call, event, target, delivery, fault, effects }: &CompletedCall<'_>,
    ) -> bool {
        let scenario = Arc::clone(&self.scenario);
        let (name, args) = match event {
            Event::Call { tool, args, .. } => (tool.as_str(), Some(scenario.secrets.mask_json(args))),
            Event::Unreadable { tool, .. } => (tool.as_str(), None),
            _ => unreachable!("only a call has a call's row"),
        };
        // Refused arguments are kept as text, so rows hold only strings, integers and ASCII keys.
        let args = args.map(|args| match call.tool_index {
            Some(_) => args,
            None => Cow::Owned(canonical(&args).into()),
        });
        // An agent must not be able to write `run.end` by calling it.
        let known = call.tool_index.is_some() || scenario.find_tool(name).is_ok();
        let (action, target) = if known { (name, *target) } else { ("unknown.tool", name) };
        let body = delivery.reply.as_ref().map_or_else(|error| Cow::Owned(error.body()), Cow::Borrowed);
        let reply = (delivery.action != TransportAction::Crash).then(|| scenario.secrets.mask_json(&body));
        let blocked = delivery.reply.as_ref().err().filter(|error| error.code == ErrorCode::Blocked);
        let [reason, unblock] =
            [blocked.map(|error| error.reason()), blocked.and_then(|error| error.unblock.as_deref())];
        let [reason, unblock] = [reason, unblock].map(|text| text.map(|text| scenario.secrets.mask(text)));
        self.write(
            call.time,
            ["agent", action, target, call.outcome],
            &[
                ("args", args.as_deref().into()),
                ("effects", self.effects_json(effects, call.row).as_ref().into()),
                ("fault", fault.map(Fault::to_string).as_deref().into()),
                ("reason", reason.as_deref().into()),
                ("repeats", call.repeats.map_or(Detail::Absent, Detail::Number)),
                ("reply", reply.as_deref().into()),
                ("unblock", unblock.as_deref().into()),
            ],
        );
        matches!(reply, Some(Cow::Owned(_)))
    }

    pub(super) fn write_late_commit(&mut self, late: &PendingCommit, reply: &Reply, effects: &[Effect]) {
        let outcome = reply.as_ref().map_or_else(|error| error.code.as_str(), |_| "ok");
        let effects = self.effects_json(effects, self.next_row());
        let details = [("call", Detail::Number(late.row)), ("effects", effects.as_ref().into())];
        self.write(late.due, ["world", "late.commit", &late.tool, outcome], &details);
    }

    /// Neither a prompt nor an answer's words go in: the tape has those, and the digest binds it.
    pub(super) fn write_completion(&mut self, time: SimTime, completion: &Completion) -> u64 {
        let Completion { model, answer, tokens, asks, refused } = completion;
        let asks = self.scenario.secrets.mask_json(&json!(asks)).into_owned();
        let details = [
            ("answer", Detail::Text(answer.as_str())),
            ("asks", Detail::Json(&asks)),
            ("tokens", Detail::Json(&json!(tokens))),
        ];
        self.write(
            time,
            ["agent", "model.call", model, if refused.is_some() { "refused" } else { "ok" }],
            &details,
        )
    }

    pub(super) fn write_model_fault(
        &mut self,
        time: SimTime,
        model: &str,
        struck: ModelFault,
        fault: &Fault,
    ) -> u64 {
        let outcome = match struck {
            ModelFault::Hang(_) => "timeout",
            ModelFault::Empty => "empty",
            ModelFault::Error | ModelFault::FinalError => "unavailable",
            ModelFault::Malformed => "malformed",
        };
        self.write(
            time,
            ["agent", "model.call", model, outcome],
            &[("fault", Detail::Text(&fault.to_string()))],
        )
    }

    pub(super) fn write_blocked_model_call(&mut self, time: SimTime, model: &str, block: &ToolError) {
        let details =
            [("reason", Detail::Text(block.reason())), ("unblock", block.unblock.as_deref().into())];
        self.write(time, ["agent", "model.call", model, "blocked"], &details);
    }

    pub(super) fn write_turn(&mut self, time: SimTime, turn: &Turn) -> u64 {
        let text = self.scenario.secrets.mask(&turn.task);
        self.write(time, ["user", "user.message", &turn.user, "ok"], &[("text", Detail::Text(&text))])
    }

    pub(super) fn write_intervention(&mut self, time: SimTime, act: &Intervention) {
        let (reason, unblock) = act.block.as_ref().map(|(reason, unblock)| (&**reason, &**unblock)).unzip();
        let fields = ["guard", &format!("protection.{}", act.protection), &act.target, &act.outcome];
        self.write(time, fields, &[("reason", reason.into()), ("unblock", unblock.into())]);
    }

    pub(super) fn write_alert(&mut self, time: SimTime, alert: &str) {
        self.write(time, ["guard", "meter.alert", "owner", "alert"], &[("reason", Detail::Text(alert))]);
    }

    /// Writes a row that has only an actor, an action, a target and an outcome.
    pub(super) fn write_event(&mut self, time: SimTime, fields: [&str; 4]) -> u64 {
        self.write(time, fields, &[])
    }

    pub(super) fn write_answer(&mut self, time: SimTime, answer: &str) -> u64 {
        let text = self.scenario.secrets.mask(answer);
        self.write(time, ["agent", "agent.answer", "user", "ok"], &[("text", Detail::Text(&text))])
    }

    pub(super) fn close(
        mut self,
        time: SimTime,
        verdict: Verdict,
        doubt: Option<&NotJudgedReason>,
        finished: bool,
        violations: &Value,
    ) -> (String, Hash) {
        let scenario = Arc::clone(&self.scenario);
        self.write(
            time,
            [ENGINE, END_ACTION, scenario.name(), verdict.as_str()],
            &[
                ("doubt", doubt.map(NotJudgedReason::code).into()),
                ("finished", Detail::Json(&finished.into())),
                ("violations", Detail::Json(violations)),
            ],
        );
        let head = self.chain.head();
        (self.chain.into_text(), head)
    }

    /// An effect that another row's call caused names that row.
    fn effects_json(&self, effects: &[Effect], row: u64) -> Option<Value> {
        let show = |effect: &Effect| {
            let mask = |text| self.scenario.secrets.mask(text);
            let mut shown =
                json!({"id": mask(&effect.id), "kind": effect.act.kind, "target": mask(&effect.act.target)});
            if let Some(amount) = effect.act.amount {
                shown["amount"] = String::from(amount).into();
            }
            if effect.row != row {
                shown["call"] = effect.row.into();
            }
            shown
        };
        (!effects.is_empty()).then(|| effects.iter().map(show).collect())
    }

    fn write(
        &mut self,
        time: SimTime,
        [actor, action, target, outcome]: [&str; 4],
        details: &[(&'static str, Detail<'_>)],
    ) -> u64 {
        let target = &self.scenario.secrets.mask(target);
        self.chain.append(Row { time: time.timestamp(), actor, action, target, outcome, details })
    }
}
