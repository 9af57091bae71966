//! Faults: what can go wrong at a call, written `KIND@TOOL:N` or `KIND@TOOL:N/VARIANT`.

mod applicability;
mod context;
mod form;
mod injection;
mod kind_set;
mod kinds;
mod lasting;
mod schedule;
mod strikes;
pub(crate) mod variants;

use std::fmt;
use std::str::FromStr;

use dryworld_input::unknown_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use context::{CallContext, CallResult, PendingCommit, SideEvent};
pub use form::{AnswerFault, Form, ModelFault};
pub use injection::InjectionSpec;
pub(crate) use injection::{CUSTOM_VARIANT_PREFIX, Injection};
pub use kind_set::KindSet;
pub use kinds::FaultKind;
pub(crate) use lasting::{LastingEffect, Remainder};
pub use schedule::{DRAW_VERSION, Schedule, Seed};
pub(crate) use schedule::{FaultSchedule, fingerprint, mix};

/// The name that stands in a fault for the language model, in place of a tool's name.
pub const MODEL_TARGET: &str = "model";

/// Why text could not be read as a fault, a kind or a form. Each message ends with what to write instead.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FaultError {
    /// The text does not have the shape `KIND@TOOL[:N][/VARIANT]`.
    #[error(
        "`{0}` is not a fault. Write KIND@TOOL or KIND@TOOL:N with N from 1, like lost-reply@payments_send:1."
    )]
    Syntax(String),
    /// No kind has this name.
    #[error("{}", unknown_name("fault", .0, FaultKind::all().map(FaultKind::name)))]
    UnknownKind(String),
    /// No form has this name.
    #[error("{}", unknown_name("form", .0, Form::ALL.map(Form::name)))]
    UnknownForm(String),
    /// No schedule has this number.
    #[error("there is no schedule `{0}`. Use 1, or 2 for every kind of fault.")]
    UnknownSchedule(String),
    /// The kind has no variant of this name.
    #[error("{}", unknown_name("variant", .variant, .known))]
    UnknownVariant {
        /// The variant that was given.
        variant: String,
        /// The variants that the kind has.
        known: Vec<&'static str>,
    },
    /// A variant was given for a kind that has none.
    #[error("`{}` has no variants. Remove `/{variant}`.", .kind.name())]
    NoVariants {
        /// That kind.
        kind: FaultKind,
        /// The variant that was given.
        variant: String,
    },
    /// The variant is not a length of time, as this message explains.
    #[error("{0}")]
    InvalidDelay(String),
    /// The variant is a length of time above the limit.
    #[error("`{0}` is too long a delay. Use up to {max}.", max = variants::MAX_DELAY)]
    DelayTooLong(String),
    /// The variant is not a number from 1.
    #[error("`{0}` is not a position in the inbox. Use a number from 1.")]
    InvalidPosition(String),
}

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

    /// Which call of that tool it strikes, from 1.
    pub fn nth(&self) -> u32 {
        self.nth
    }

    /// The text after its `/`, if any.
    pub fn variant(&self) -> Option<&str> {
        self.variant.as_deref()
    }

    /// Whether both faults are at the same call. A call can take only one fault.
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
        let malformed = || FaultError::Syntax(text.to_owned());
        let (kind, rest) = text.trim().split_once('@').ok_or_else(malformed)?;
        let kind: FaultKind = kind.parse()?;
        let (call, variant) = match rest.split_once('/') {
            Some((call, variant)) => (call, Some(variant.to_lowercase())),
            None => (rest, None),
        };
        let (tool, nth) = call.split_once(':').unwrap_or((call, "1"));
        let nth: u32 = nth.parse().map_err(|_| malformed())?;
        if nth == 0 || tool.is_empty() {
            return Err(malformed());
        }
        if let Some(variant) = &variant {
            kind.check_variant(variant)?;
        }
        Ok(Self { kind, tool: tool.to_owned(), nth, variant })
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}:{}", self.kind.name(), self.tool, self.nth)?;
        if let Some(variant) = &self.variant {
            write!(f, "/{variant}")?;
        }
        Ok(())
    }
}

dryworld_units::spelled_as_text!(Fault);

/// A fault as a recording stores it. It also remembers which intent its call served, so that a replay strikes
/// the same payment even if a changed agent makes its calls in another order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedFault {
    /// The fault as it struck.
    pub fault: Fault,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) aim: Option<Aim>,
}

/// Identifies a call by its purpose: the `attempt`th call of a tool that serves the scenario's `intent`th
/// intent. Both count from 1.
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

/// The source of a run's faults.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Faults {
    /// The seed draws them, from these kinds.
    Drawn(KindSet),
    /// Exactly these faults. If one of them never strikes, the run is not judged.
    Required(Vec<SavedFault>),
    /// Only these faults. One that finds no call to strike is ignored.
    Optional(Vec<SavedFault>),
}

impl FromIterator<Fault> for Faults {
    fn from_iter<I: IntoIterator<Item = Fault>>(faults: I) -> Self {
        Self::Required(faults.into_iter().map(SavedFault::from).collect())
    }
}
