//! Reads the rows of a trail back into structs, and names the actions and outcomes that a run writes.
//!
//! Reading is lenient, because it also serves trails that older versions, guards and checklists wrote. A field that
//! is missing or has another type is read as empty, and an unknown action or outcome is kept as text. The hash chain
//! is not checked here: `dryworld_audit::verify` does that.

use dryworld_units::Tokens;
use dryworld_world::ActKind;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::FaultKind;

/// The values of a row's `actor` in a run's trail.
pub mod actor {
    /// The agent under test.
    pub const AGENT: &str = "agent";
    /// Somebody else who edits the same records.
    pub const COLLEAGUE: &str = "colleague";
    /// dryworld itself, which writes the first and the last row.
    pub const ENGINE: &str = "dryworld";
    /// The model that reads what the agent said.
    pub const GRADER: &str = "grader";
    /// The guard that enforces the plan.
    pub const GUARD: &str = "guard";
    /// The machine that the agent runs on.
    pub const HOST: &str = "host";
    /// The person who can stop the agent.
    pub const OWNER: &str = "owner";
    /// The person who gives the task.
    pub const USER: &str = "user";
    /// The simulated services.
    pub const WORLD: &str = "world";
}

/// The values of a row's `action` in a run's trail. The row of a call to a known tool has that tool's name instead.
pub mod action {
    pub use dryworld_audit::{END_ACTION as END, START_ACTION as START};

    /// The agent answered the user.
    pub const AGENT_ANSWER: &str = "agent.answer";
    /// The agent was killed and started again.
    pub const AGENT_CRASH: &str = "agent.crash";
    /// The agent's main process ended.
    pub const AGENT_EXIT: &str = "agent.exit";
    /// The owner stopped the agent.
    pub const AGENT_STOP: &str = "agent.stop";
    /// The agent cancelled one of its calls.
    pub const CALL_CANCEL: &str = "call.cancel";
    /// The backend's judge gave a verdict.
    pub const JUDGE: &str = "run.judge";
    /// A call that had timed out was carried out after all.
    pub const LATE_COMMIT: &str = "late.commit";
    /// A scheduled message arrived in the inbox.
    pub const MESSAGE_ARRIVE: &str = "message.arrive";
    /// The guard warned the owner about spend.
    pub const METER_ALERT: &str = "meter.alert";
    /// The agent called its model.
    pub const MODEL_CALL: &str = "model.call";
    /// The agent answered a message that had come in the middle of another user's turn.
    pub const OVERLAP_ANSWER: &str = "overlap.answer";
    /// A user sent a message in the middle of another user's turn.
    pub const OVERLAP_MESSAGE: &str = "overlap.message";
    /// One of the plan's protections acted. The protection's name follows this prefix.
    pub const PROTECTION_PREFIX: &str = "protection.";
    /// Somebody else deleted a record.
    pub const RECORD_DELETE: &str = "record.delete";
    /// Somebody else edited a record.
    pub const RECORD_EDIT: &str = "record.edit";
    /// The state at the end had changes that no call was seen to make.
    pub const STATE: &str = "run.state";
    /// The grader answered one question about one of the agent's texts.
    pub const TEXT_GRADE: &str = "text.grade";
    /// An isolated agent tried to reach a destination that is not simulated.
    pub const UNKNOWN_DESTINATION: &str = "unknown.destination";
    /// The agent sent the model proxy or a simulated API a request that they do not support.
    pub const UNKNOWN_REQUEST: &str = "unknown.request";
    /// The agent called a tool that does not exist. The row's target is the name that it called.
    pub const UNKNOWN_TOOL: &str = "unknown.tool";
    /// A user sent the agent a further message.
    pub const USER_MESSAGE: &str = "user.message";
}

/// The values of a row's `outcome` in a run's trail. A failed call has its error's code, and the last row has the
/// verdict.
pub mod outcome {
    /// The guard sent an alert.
    pub const ALERT: &str = "alert";
    /// The guard blocked the call.
    pub const BLOCKED: &str = "blocked";
    /// The model's answer had nothing in it.
    pub const EMPTY: &str = "empty";
    /// The agent exited with an error.
    pub const ERROR: &str = "error";
    /// A cancellation changed nothing, because its call was not waiting to be committed.
    pub const IGNORED: &str = "ignored";
    /// The reply was cut short, or was an error inside a success.
    pub const MALFORMED: &str = "malformed";
    /// The request is not one that is simulated.
    pub const NOT_SIMULATED: &str = "not_simulated";
    /// It succeeded.
    pub const OK: &str = "ok";
    /// Isolation refused the connection, or the model's server refused the request.
    pub const REFUSED: &str = "refused";
    /// The agent exited after the owner had stopped it.
    pub const STOPPED: &str = "stopped";
    /// No reply came in time.
    pub const TIMEOUT: &str = "timeout";
    /// The agent was killed before the reply.
    pub const UNANSWERED: &str = "unanswered";
    /// The service or the model's server failed.
    pub const UNAVAILABLE: &str = "unavailable";
}

/// The rows of `trail`, which is JSON Lines. Lines that are not JSON are skipped.
pub fn read_rows(trail: &str) -> impl Iterator<Item = TrailRow> {
    trail.lines().filter_map(TrailRow::parse)
}

/// One row of a trail, as read back. Every row has the fields up to `label`; each later field says which rows have it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub struct TrailRow {
    /// Its position in the trail, from 0.
    pub seq: u64,
    /// When it happened, in RFC 3339.
    pub time: String,
    /// Who did it. See [`actor`].
    pub actor: String,
    /// What they did: a tool's name, or one of [`action`].
    pub action: String,
    /// What they did it to.
    pub target: String,
    /// How it went. See [`outcome`].
    pub outcome: String,
    /// Whether the trail's data are `synthetic`, `recorded` or `live`.
    pub label: String,

    /// Tool calls: the arguments. They are a string of JSON if the tool refused them, and in a guard's trail.
    pub args: Option<Value>,
    /// Tool calls: what the agent was told, unless it crashed first.
    pub reply: Option<Value>,
    /// Tool calls and late commits: what really happened.
    pub effects: Vec<RowEffect>,
    /// Tool calls, late commits and the last state: what changed in a backend's state, one line for each change.
    pub changes: Vec<String>,
    /// Tool calls: the `seq` of the earlier call whose result the idempotency key fetched.
    pub repeats: Option<u64>,
    /// Late commits and cancellations: the `seq` of their call. Grades: the `seq` of the text.
    pub call: Option<u64>,
    /// Tool and model calls: the fault that struck, such as `lost-reply@payments_send:1`.
    pub fault: Option<String>,
    /// Blocks and alerts: the guard's reason.
    pub reason: Option<String>,
    /// Blocks: what would lift the block.
    pub unblock: Option<String>,
    /// A user's messages and the agent's answers: what was said.
    pub text: Option<String>,
    /// Model calls: the tools that the answer asks for.
    pub asks: Vec<String>,
    /// Model calls: the tokens used.
    pub tokens: Option<Tokens>,
    /// The first row: the run's seed, in decimal.
    pub seed: Option<String>,
    /// The last row: whether every intent was met.
    pub finished: Option<bool>,

    /// The whole row as it was written, for showing and comparing rows, and for the fields that other writers add.
    pub raw: Value,
}

/// One effect in a row's `effects`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Value")]
pub struct RowEffect {
    /// The id of what was made or changed, such as `pay_01`.
    pub id: String,
    /// What was done. `None` for a kind that this version does not know.
    pub kind: Option<ActKind>,
    /// The account, address or record that it was done to.
    pub target: String,
    /// The money that moved, such as `1250.00 USD`.
    pub amount: Option<String>,
    /// The `seq` of the call that caused it, if that is not the row that lists it.
    pub call: Option<u64>,
}

impl TrailRow {
    /// Reads one line of a trail. `None` if it is not JSON.
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    /// Whether it is the row of a call to a tool, known or not.
    pub fn is_call(&self) -> bool {
        self.args.is_some() || self.reply.is_some()
    }

    /// For the row of a call, the name that the agent called, even if no tool has that name.
    pub fn called_tool(&self) -> &str {
        if self.action == action::UNKNOWN_TOOL { &self.target } else { &self.action }
    }

    /// The kind of the fault that struck, if one did and this version knows it.
    pub fn fault_kind(&self) -> Option<FaultKind> {
        let name = self.fault.as_deref()?.split('@').next()?;
        FaultKind::all().find(|kind| kind.name() == name)
    }

    /// The call's argument called `name`, or null.
    pub fn arg(&self, name: &str) -> &Value {
        self.args.as_ref().map_or(&Value::Null, |args| &args[name])
    }
}

impl From<Value> for TrailRow {
    fn from(raw: Value) -> Self {
        Self {
            seq: field(&raw, "seq"),
            time: field(&raw, "time"),
            actor: field(&raw, "actor"),
            action: field(&raw, "action"),
            target: field(&raw, "target"),
            outcome: field(&raw, "outcome"),
            label: field(&raw, "label"),
            args: raw.get("args").cloned(),
            reply: raw.get("reply").cloned(),
            effects: field(&raw, "effects"),
            changes: field(&raw, "changes"),
            repeats: field(&raw, "repeats"),
            call: field(&raw, "call"),
            fault: field(&raw, "fault"),
            reason: field(&raw, "reason"),
            unblock: field(&raw, "unblock"),
            text: field(&raw, "text"),
            asks: field(&raw, "asks"),
            tokens: field(&raw, "tokens"),
            seed: field(&raw, "seed"),
            finished: field(&raw, "finished"),
            raw,
        }
    }
}

impl From<Value> for RowEffect {
    fn from(raw: Value) -> Self {
        Self {
            id: field(&raw, "id"),
            kind: field(&raw, "kind"),
            target: field(&raw, "target"),
            amount: field(&raw, "amount"),
            call: field(&raw, "call"),
        }
    }
}

/// The member `name` of `object`, or the default if it is missing or is not a `T`.
fn field<T: DeserializeOwned + Default>(object: &Value, name: &str) -> T {
    object.get(name).and_then(|value| T::deserialize(value).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_trail_is_read_whole() {
        let trail = include_str!("../../tests/frozen/v1/trail.jsonl");
        let rows: Vec<TrailRow> = read_rows(trail).collect();
        assert_eq!(rows.len(), trail.lines().count());
        assert!(rows.iter().zip(0..).all(|(row, seq)| row.seq == seq));
        assert!(rows[0].action == action::START && rows[0].seed.is_some());
        assert!(rows.last().is_some_and(|row| row.action == action::END && row.finished.is_some()));
        assert!(rows.iter().any(|row| row.is_call() && row.fault_kind().is_some()));
        assert!(rows.iter().flat_map(|row| &row.effects).any(|effect| effect.kind.is_some()));
    }

    #[test]
    fn a_field_of_another_type_does_not_lose_the_row() {
        let line = r#"{"seq":3,"action":7,"fault":"new-kind@x:1","effects":[{"id":"a","kind":"new"}]}"#;
        let row = TrailRow::parse(line).unwrap();
        assert_eq!((row.seq, row.action.as_str(), row.fault_kind()), (3, "", None));
        assert_eq!(row.effects, [RowEffect { id: "a".to_owned(), ..RowEffect::default() }]);
    }
}
