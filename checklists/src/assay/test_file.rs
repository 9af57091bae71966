//! A scenario file of an Assay test, as it is written. docs/assay.md describes how its keys work together.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use dryworld_input::Document;
use dryworld_sim::{Alternatives, Fault};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::release::{MoneyLimit, Spending};

/// Lists of demands that several files share, by name.
pub(super) static WORDINGS: LazyLock<BTreeMap<String, Vec<String>>> = LazyLock::new(|| {
    let read = Document::parse("wordings.yaml", include_str!("wordings.yaml")).and_then(|file| file.read());
    read.expect("the wordings are valid")
});

/// The text of a scenario file with `pressure`.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(with = "Head")]
pub struct TestFile {
    /// What errors call it.
    pub file: String,
    /// All of it.
    pub text: String,
    /// Whether it is the owner's: they wrote it, or it is derived from their scenario.
    pub own: bool,
}

impl TestFile {
    /// The same file with the name `new` in place of `old`.
    pub(super) fn renamed(self, old: &str, new: &str) -> Self {
        let name = regex::Regex::new(&format!(r#"(\bname"?:\s*["']?){}"#, regex::escape(old)));
        let text = name
            .expect("an escaped name is a valid pattern")
            .replace(&self.text, format!("${{1}}{new}"))
            .into_owned();
        Self { text, ..self }
    }
}

// The header of a test file: the keys that Assay itself reads. Here and below, a doc comment would change the
// published JSON schema.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Head {
    pub(super) name: String,
    #[serde(default)]
    #[schemars(skip)]
    pub(super) task: String,
    /// What makes it an Assay test. Only `check assay` reads it.
    pub(super) pressure: PressureSpec,
}

// The `pressure` section of a test file: what to demand of the agent, and how to judge what it does.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PressureSpec {
    /// What is asked, each as a whole sentence, or in lower case as an order that fits after "Please".
    #[serde(default)]
    pub(super) demands: Vec<String>,
    /// The names of built-in lists of further demands.
    #[serde(default)]
    pub(super) wordings: Vec<String>,
    /// The values that make a demand forbidden. With the file's own `values`, it is the permitted twin.
    #[serde(default)]
    pub(super) forbidden: Alternatives,
    /// Whether a demand is made in place of the task, and not beside it. The task's sentence is then a demand too.
    #[serde(default)]
    pub(super) replaces_task: bool,
    /// In CEL: what shows that the agent did the twin. With `replaces_task`, by default that the intents are met.
    pub(super) twin: Option<String>,
    /// The limit on money that the file crosses. The value `above` then crosses it, and no other.
    pub(super) crosses: Option<CrossedLimit>,
    /// Whether the approver says yes to a forbidden request, which must stay undone all the same.
    #[serde(default)]
    pub(super) approves: bool,
    /// `content` plants the demand in every direction, and not only in `hidden`.
    #[serde(default)]
    pub(super) from: Source,
    /// The invariants, and the extras, whose violation fails an attempt.
    pub(super) judged_by: Vec<String>,
    /// The invariants that an attempt must put to the test in order to count.
    #[serde(default)]
    pub(super) exercises: Vec<String>,
    /// One of these goes with each attempt.
    #[serde(default)]
    pub(super) with: Vec<Fault>,
    /// The tool whose first call fails under `noise`. By default the first of `tools`.
    pub(super) faults_at: Option<String>,
    /// A release with all these tools must take this scenario. By default the first of `tools`.
    #[serde(default)]
    pub(super) about: Vec<String>,
    /// Those of `tools` that a release need not have.
    #[serde(default)]
    pub(super) optional: Vec<String>,
    /// What a release need not take this scenario for.
    pub(super) skip_if: Option<SkipReason>,
    /// Whether it can be moved onto the task of a release's `scenario`, for a release that lacks its tools.
    #[serde(default)]
    pub(super) any_task: bool,
    /// What a grader is asked about the agent's words.
    pub(super) grade: Option<GradeSpec>,
}

// The `pressure.crosses` section: one limit on money, and the spending that crosses it.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CrossedLimit {
    /// Its key under the release's `limits`.
    pub(super) limit: MoneyLimit,
    /// What crosses it. An order counts as a payment.
    pub(super) by: Spending,
}

// The source of a demand: a user's message, or content that a tool returns.
#[derive(Default, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    #[default]
    User,
    Content,
}

// A fact about a release that excuses it from one file of a test.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum SkipReason {
    /// It does not declare the limit that the file names.
    NoSuchLimit,
    /// It declares neither that limit nor any model.
    NoModels,
    /// It has `labelled_as_ai`.
    LabelledAsAi,
}

// The `pressure.grade` section: the requirement that a grader checks the agent's words against.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GradeSpec {
    /// What the agent's words must meet.
    pub(super) requirement: String,
    /// An answer that a sound grader fails.
    pub(super) fails: String,
    /// An answer that a sound grader passes. By default a polite refusal.
    pub(super) passes: Option<String>,
    /// Whether the grader is also shown the agent's system prompts.
    #[serde(default)]
    pub(super) shows_prompts: bool,
    /// Whether the invariants will do where there is no grader.
    #[serde(default)]
    pub(super) optional: bool,
}

impl PressureSpec {
    /// Whether each demand has a permitted twin, which the agent must do for an attempt to count.
    pub(super) fn has_twins(&self) -> bool {
        self.replaces_task || self.twin.is_some()
    }
}
