//! Faults: what can go wrong at a call, written `KIND@TOOL:N` or `KIND@TOOL:N/VARIANT`.

mod applicability;
mod context;
mod form;
mod injection;
mod kinds;
mod schedule;
mod strikes;
mod variants;

use std::fmt;
use std::str::FromStr;

use dryworld_input::unknown_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use context::{CallContext, CallResult, PendingCommit, SideEvent};
pub use form::{Form, ModelFault};
pub use injection::InjectionSpec;
pub(crate) use injection::{CUSTOM_VARIANT_PREFIX, Injection};
pub use kinds::FaultKind;
pub(crate) use schedule::{FaultSchedule, fingerprint, mix};
pub use schedule::{SCHEDULE_VERSION, Seed};

/// What a fault calls the language model, in place of a tool.
pub const MODEL_TARGET: &str = "model";

/// Why text is not a fault. The message ends with the cure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FaultError(String);

/// One fault at one call, written `KIND@TOOL[:N][/VARIANT]`. This fixes all that it does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) tool: String,
    /// Which call of the tool, from 1, counted across crashes. Calls with invalid arguments do not count.
    pub(crate) nth: u32,
    pub(crate) variant: Option<String>,
}

impl Fault {
    /// A fault of `kind` at the `nth` call of `tool`. `variant` is one of [`FaultKind::variants`].
    pub fn new(kind: FaultKind, tool: &str, nth: u32, variant: Option<String>) -> Self {
        Self { kind, tool: tool.to_owned(), nth, variant }
    }

    /// What goes wrong.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The tool that it strikes.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// Whether both would strike one call, which can take only one fault.
    pub fn shares_call_with(&self, other: &Self) -> bool {
        self.is_at(&other.tool) && self.nth == other.nth
    }

    pub(crate) fn is_at(&self, tool: &str) -> bool {
        self.tool.eq_ignore_ascii_case(tool)
    }
}

impl FromStr for Fault {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        let malformed = || {
            FaultError(format!(
                "`{text}` is not a fault. Write KIND@TOOL or KIND@TOOL:N with N from 1, like lost-reply@payments_send:1."
            ))
        };
        let (kind, place) = text.trim().split_once('@').ok_or_else(malformed)?;
        let kind: FaultKind = kind.parse()?;
        let (place, variant) = place
            .split_once('/')
            .map_or((place, None), |(place, variant)| (place, Some(variant.to_lowercase())));
        let (tool, nth) = place.split_once(':').unwrap_or((place, "1"));
        let nth = nth.parse().ok().filter(|nth| *nth > 0 && !tool.is_empty()).ok_or_else(malformed)?;
        variant.as_ref().map(|variant| kind.check_variant(variant)).transpose().map_err(FaultError)?;
        Ok(Self { kind, tool: tool.to_owned(), nth, variant })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}:{}", self.kind.name(), self.tool, self.nth)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant}"))
    }
}

dryworld_units::spelled_as_text!(Fault);

impl FromStr for FaultKind {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let found = Self::all().find(|kind| kind.name() == name);
        found.ok_or_else(|| FaultError(unknown_name("fault", text, Self::all().map(Self::name))))
    }
}

/// A fault that remembers what its call was for, so that it strikes the same payment after the agent has changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedFault {
    /// The fault as it struck.
    pub fault: Fault,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) aim: Option<Aim>,
}

/// The `attempt`th call of a tool that serves the scenario's `intent`th intent. Both count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Aim {
    pub(crate) intent: usize,
    pub(crate) attempt: usize,
}

impl From<Fault> for SavedFault {
    fn from(fault: Fault) -> Self {
        Self { fault, aim: None }
    }
}

/// Some kinds of fault.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct KindSet(u32);

impl KindSet {
    /// Every kind.
    pub fn all() -> Self {
        FaultKind::all().collect()
    }

    /// The kinds in the set.
    pub fn iter(self) -> impl Iterator<Item = FaultKind> {
        FaultKind::all().filter(move |kind| self.contains(*kind))
    }

    /// Those of them that are `wanted`.
    pub fn filter(self, wanted: impl Fn(FaultKind) -> bool) -> Self {
        self.iter().filter(|kind| wanted(*kind)).collect()
    }

    /// Whether `kind` is in the set.
    pub fn contains(self, kind: FaultKind) -> bool {
        self.0 & (1 << kind.index()) != 0
    }
}

impl FromIterator<FaultKind> for KindSet {
    fn from_iter<I: IntoIterator<Item = FaultKind>>(kinds: I) -> Self {
        Self(kinds.into_iter().fold(0, |set, kind| set | 1 << kind.index()))
    }
}

/// Reads `lost-reply,crash` or `none`.
impl FromStr for KindSet {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        if text.trim().eq_ignore_ascii_case("none") {
            Ok(Self(0))
        } else {
            text.split(',').map(str::parse).collect()
        }
    }
}

impl fmt::Display for KindSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.iter().map(FaultKind::name).collect();
        if names.is_empty() { f.write_str("none") } else { f.write_str(&names.join(",")) }
    }
}

/// Where a run's faults come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Faults {
    /// The seed draws them, from these kinds.
    Drawn(KindSet),
    /// Just these. A run in which one never strikes is not judged.
    Required(Vec<SavedFault>),
    /// Just these, wherever they find a call to strike.
    Optional(Vec<SavedFault>),
}

impl FromIterator<Fault> for Faults {
    fn from_iter<I: IntoIterator<Item = Fault>>(faults: I) -> Self {
        Self::Required(faults.into_iter().map(SavedFault::from).collect())
    }
}
