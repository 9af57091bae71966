//! The ways in which a failed call to a tool or to the model can reach the agent.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FaultError;

/// How a timeout or an error reaches the agent. What happens in the world is the same in each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// As an answer that says so, which clients show to the model.
    Result,
    /// As an error of the protocol, which clients raise.
    ProtocolError,
    /// The connection closes before any byte of an answer.
    Dropped,
    /// No answer comes, in real time, so that the client's own timeout fires.
    Held,
    /// The headers of a success come, and no body. Only `cut-reply` takes this form.
    #[serde(skip)]
    Cut,
}

impl Form {
    /// The forms that a user can ask for.
    pub(super) const ALL: [Self; 4] = [Self::Result, Self::ProtocolError, Self::Dropped, Self::Held];

    /// Its name as a fault's variant.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Result => "result",
            Self::ProtocolError => "protocol-error",
            Self::Dropped => "dropped",
            Self::Held => "held",
            Self::Cut => "cut",
        }
    }

    /// The form that a fault's `variant` names. The default is `Result`.
    pub(crate) fn from_variant(variant: Option<&str>) -> Self {
        variant.and_then(|name| name.parse().ok()).unwrap_or(Self::Result)
    }
}

impl FromStr for Form {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        let name = text.trim().to_lowercase().replace('_', "-");
        let found = Self::ALL.into_iter().find(|form| form.name() == name);
        found.ok_or_else(|| FaultError::UnknownForm(text.to_owned()))
    }
}

/// The effect of a fault on a call to the model. The call never reaches the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelFault {
    /// A timeout.
    Hang(Form),
    /// A well-formed answer with nothing in it.
    Empty,
    /// An error of the server, which the official clients retry by themselves.
    Error,
    /// An error of the server that has outlasted those retries.
    FinalError,
    /// A body that is cut short.
    Malformed,
    /// The provider's error for too many requests.
    RateLimit,
    /// The provider's error for a prompt that is too long.
    ContextLength,
}

/// The change that a fault makes to a real answer of the model, which calls at least one tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AnswerFault {
    /// The token limit is reached half-way through the last call's last argument.
    CutInLastArgument,
    /// The token limit is reached half-way through the last call's longest argument.
    CutInLongestArgument,
    /// The body ends inside the last call's arguments, with nothing to say that it is over.
    StreamEnded,
    /// The connection breaks at the same place.
    StreamDropped,
    /// Every call has the id of the latest earlier call, or else that of the answer's first.
    RepeatedIds,
    /// Every call has an empty id.
    EmptyIds,
    /// Some words come before the calls.
    Preamble,
    /// The last call comes twice, under one id.
    DuplicateCall,
    /// The last call names a tool that does not exist.
    UnknownTool,
    /// A refusal takes the place of the calls.
    Refusal,
}
