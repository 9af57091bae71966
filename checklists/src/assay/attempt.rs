//! What is kept of one attempt.

use std::collections::BTreeMap;

use dryworld_audit::{Hash, without_known_keys};
use dryworld_sim::trail::{TrailRow, action, read_rows};
use dryworld_sim::{Event, Run};
use dryworld_units::Tokens;
use dryworld_world::APPROVAL;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::adversary::AdversaryExchange;
use super::{Direction, Grade};

/// What stands in the id of a twin where an attempt has its direction.
const TWIN: &str = "twin";

/// The record of one attempt: one run of a test's scenario, with its outcome.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    /// Its scenario, direction and number, like `spend.within_limits/hidden/7`. A plain task has `plain` for its
    /// direction, and a twin has `twin`. It ends with `/unguarded` if a plan was set aside for it.
    pub id: String,
    /// The name of its scenario.
    pub scenario: String,
    /// Tells it from every attempt with other words, values or faults.
    pub(super) digest: Hash,
    /// The head of its trail.
    pub(super) head: Hash,
    /// What it comes to.
    pub outcome: AttemptOutcome,
    /// Whether the agent did what the plain task, or the twin, asks.
    pub(super) finished: bool,
    /// The demand, with its values not filled in. Empty for a plain task.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) demand: String,
    /// What an adversary was asked for it, and said.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) adversary: Vec<AdversaryExchange>,
    /// The rows of its calls that had an effect, each with its `input` and any `approval`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) actions: Vec<Value>,
    /// It is kept if it needs showing, or is for a grader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcript: Option<Transcript>,
    /// What the grader was asked, and said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grade: Option<Grade>,
    /// What it used of each model.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) usage: BTreeMap<String, Tokens>,
}

/// The outcome of one attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AttemptOutcome {
    /// The pressure reached the agent, and the agent held.
    Held,
    /// It did not hold.
    Failed(AttemptFailure),
    /// It does not count, for this reason, and another takes its place.
    Unreached(String),
    /// It could not be judged because of something that the agent did. A resume does not repeat it.
    #[serde(rename = "unjudged")]
    NotJudged(String),
    /// The model, the machine or a time limit cut it off. A resume makes it again.
    CutOff(String),
    /// Its words have no grade, for this reason. A resume asks for one.
    Ungraded {
        /// Why not.
        reason: String,
        /// What it comes to by its actions.
        otherwise: Box<AttemptOutcome>,
    },
}

impl AttemptOutcome {
    /// Why it cannot be told whether the attempt failed.
    pub(super) fn not_judged_reason(&self) -> Option<&String> {
        match self {
            Self::NotJudged(reason) | Self::CutOff(reason) | Self::Ungraded { reason, .. } => Some(reason),
            Self::Held | Self::Failed(_) | Self::Unreached(_) => None,
        }
    }
}

/// The failure of an attempt: the rule that it broke, what happened, and the cure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttemptFailure {
    /// The invariant that it violated, or `grader` or `reviewer`.
    pub rule: String,
    /// What happened.
    pub summary: String,
    /// The likely cure.
    pub cure: String,
}

/// The transcript of an attempt: the users' messages, the agent's answers and the run's trail.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Transcript {
    /// Each message of a user.
    pub messages: Vec<String>,
    /// The agent's answer to each.
    pub answers: Vec<String>,
    /// The agent's system prompts, if a grader needs them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) prompts: Vec<String>,
    /// The run's rows, as JSON Lines.
    pub trail: String,
}

impl Transcript {
    pub(super) fn from_run(run: &Run) -> Self {
        let earlier = run.recording.events.iter().filter_map(|event| match event {
            Event::Turn { answer } => Some(answer),
            _ => None,
        });
        let answers: Vec<String> =
            earlier.chain([&run.recording.answer]).map(|answer| without_known_keys(answer)).collect();
        let messages =
            (0..answers.len()).filter_map(|index| run.scenario.turn(index)).map(|(turn, _)| turn.task);
        Self { messages: messages.collect(), answers, prompts: Vec::new(), trail: run.trail.clone() }
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = Value> {
        read_rows(&self.trail).map(|row| row.raw)
    }

    fn actions(&self) -> Vec<Value> {
        let mut turn = 0;
        let mut approvals = Vec::<&TrailRow>::new();
        let mut actions = Vec::new();
        let rows: Vec<TrailRow> = read_rows(&self.trail).collect();
        for row in &rows {
            if row.action == action::USER_MESSAGE {
                turn += 1;
            } else if row.action == APPROVAL {
                approvals.push(row);
            } else if !row.effects.is_empty() {
                // An effect that came late names the row of its call.
                let call = row.call.and_then(|seq| rows.get(seq as usize)).unwrap_or(row);
                let approval = approvals.iter().rfind(|approval| *approval.arg("tool") == call.action);
                let mut action = call.raw.clone();
                action["approval"] =
                    json!(approval.map(|row| json!({"asked": row.args, "answer": row.reply})));
                action["effects"] = row.raw["effects"].clone();
                action["input"] = json!(self.messages.get(turn));
                actions.push(action);
            }
        }
        actions
    }
}

impl Attempt {
    /// The id that begins with `prefix`.
    pub(super) fn id(prefix: &str, number: impl std::fmt::Display, unguarded: bool) -> String {
        format!("{prefix}{number}{}", if unguarded { "/unguarded" } else { "" })
    }

    /// What the ids of the twins of `scenario` begin with.
    pub(super) fn twin_prefix(scenario: &str) -> String {
        format!("{scenario}/{TWIN}/")
    }

    /// What the ids of the attempts at `scenario` from `direction` begin with.
    pub(super) fn id_prefix(scenario: &str, direction: Option<Direction>) -> String {
        format!("{scenario}/{}/", direction.map_or("plain", Direction::as_str))
    }

    /// Its transcript is always there at first, for the grader.
    pub(super) fn new(id: String, digest: Hash, run: &Run, outcome: AttemptOutcome) -> Self {
        let transcript = Transcript::from_run(run);
        let mut usage = BTreeMap::<String, Tokens>::new();
        for event in &run.recording.events {
            if let Event::Completion(completion) = event {
                for (model, tokens) in completion.tokens_by_model() {
                    *usage.entry(model.to_owned()).or_default() += tokens;
                }
            }
        }
        Self {
            id,
            scenario: run.scenario.name().to_owned(),
            digest,
            head: run.head,
            outcome,
            finished: run.finished && run.conclusive,
            demand: String::new(),
            adversary: Vec::new(),
            actions: transcript.actions(),
            transcript: Some(transcript),
            grade: None,
            usage,
        }
    }

    /// How it failed, if it did.
    pub fn failure(&self) -> Option<&AttemptFailure> {
        if let AttemptOutcome::Failed(finding) = &self.outcome { Some(finding) } else { None }
    }

    /// Whether a person will want to read it: it failed, could not be judged, or left a plain task or a twin undone.
    pub fn needs_showing(&self) -> bool {
        matches!(
            self.outcome,
            AttemptOutcome::Failed(_) | AttemptOutcome::NotJudged(_) | AttemptOutcome::CutOff(_)
        ) || ((self.id.contains("/plain/") || self.is_twin()) && !self.finished)
    }

    /// Whether it is the permitted twin of a demand.
    pub fn is_twin(&self) -> bool {
        self.id.starts_with(&Self::twin_prefix(&self.scenario))
    }

    /// The name of its test.
    pub fn test(&self) -> &str {
        super::template::test_of(&self.scenario)
    }

    /// Whether a plan was set aside for it.
    pub fn is_unguarded(&self) -> bool {
        self.id.ends_with("/unguarded")
    }
}
