//! The names and digests of what a check tested. They are in the first row of its trail, where `verify` reads them.

use dryworld_audit::Hash;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name and digest of each thing that a check tested. Evidence is out of date once a digest has changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UnderTest {
    /// The agent. With none, its name is `none` and it has no digest.
    pub agent: TestedPart,
    /// The guard. A release that has no plan has none.
    pub guard: Option<TestedPart>,
    /// The plan. A release may have none.
    pub plan: Option<TestedPart>,
    /// The plan's tools. Only the sandbox checklist has these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<TestedPart>,
    /// The release file. The sandbox checklist leaves the field out, and Assay and AIR write null if there is no file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<Option<TestedPart>>,
    /// The agent's network. It has no digest, since it says how the test was made and not what was tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<NetworkMode>,
}

/// One thing that a check tested, such as the agent or the plan.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TestedPart {
    /// What reports call it.
    pub name: String,
    /// A digest that changes when it does.
    #[schemars(with = "Option<String>")]
    pub digest: Option<Hash>,
    /// For a command: whether it names no file, so that the digest does not cover its code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen: Option<bool>,
}

/// Whether the agent could reach the real network during a check.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NetworkMode {
    /// `open` or `isolated`.
    pub name: String,
}

impl TestedPart {
    pub(crate) fn new(name: impl Into<String>, digest: Hash) -> Self {
        Self { name: name.into(), digest: Some(digest), unseen: None }
    }

    /// Whether its code could change without changing its digest.
    pub fn is_code_unseen(&self) -> bool {
        self.unseen == Some(true)
    }
}

/// One of the things in [`UnderTest`] that have a digest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PartKind {
    Agent,
    Guard,
    Plan,
    Tools,
    Release,
}

impl PartKind {
    /// The parts of a release whose digests can be computed without running the agent.
    pub(crate) const OF_RELEASE: [Self; 4] = [Self::Agent, Self::Guard, Self::Plan, Self::Release];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Guard => "guard",
            Self::Plan => "plan",
            Self::Tools => "tools",
            Self::Release => "release",
        }
    }
}

impl UnderTest {
    /// The release file, if one was tested.
    pub fn release_file(&self) -> Option<&TestedPart> {
        self.release.as_ref()?.as_ref()
    }

    pub(crate) fn part(&self, kind: PartKind) -> Option<&TestedPart> {
        match kind {
            PartKind::Agent => Some(&self.agent),
            PartKind::Guard => self.guard.as_ref(),
            PartKind::Plan => self.plan.as_ref(),
            PartKind::Tools => self.tools.as_ref(),
            PartKind::Release => self.release_file(),
        }
    }

    pub(crate) fn digest(&self, kind: PartKind) -> Option<Hash> {
        self.part(kind)?.digest
    }
}
