//! A call as the guard is told of it, and who makes it.

use dryworld_audit::{Hash, redacted, redacted_json};
use dryworld_input::is_default;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::row::{MAX_NAME_CHARS, truncated};
use crate::written_numbers::WrittenJson;
use crate::{McpRead, User};

/// Any further long number in a call is shown in quotes.
const MAX_UNQUOTED_NUMBERS: usize = 100;
/// Names that show an identity to be shared or anonymous.
const SHARED_NAMES: [&str; 9] =
    ["shared", "anonymous", "anon", "default", "unknown", "none", "guest", "everyone", "all"];

/// The identity and context of the agent that makes a call. They come from the program that hosts the guard,
/// and the agent cannot choose them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    /// `agent:owner/name`.
    pub identity: Option<String>,
    /// The job that it is running.
    pub workload: Option<String>,
    /// Where it is running.
    pub location: Option<String>,
    /// On whose behalf it acts. It is empty if nobody has said.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: User,
}

impl Caller {
    /// The `actor` of its rows in the trail.
    pub(crate) fn actor(&self) -> String {
        truncated(self.identity.as_deref().unwrap_or("unidentified"), MAX_NAME_CHARS)
    }
}

/// An agent's call to a tool, for the guard to decide on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// Who makes it.
    #[serde(flatten)]
    pub caller: Caller,
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub args: Value,
    /// The URLs that redirects would take it to, where the host can know them beforehand.
    #[serde(default)]
    pub leads_to: Vec<String>,
    /// The resource or the prompt that it reads. If there is one, `tool` is the name of an MCP method.
    #[serde(skip)]
    pub reads: Option<McpRead>,
    /// The JSON pointers of the strings in `args` that were written as numbers too long for a [`Value`].
    #[serde(skip)]
    pub long_numbers: Vec<String>,
}

impl Call {
    /// A call to `tool` that is not redirected.
    pub fn new(caller: Caller, tool: impl Into<String>, args: Value) -> Self {
        Self { caller, tool: tool.into(), args, leads_to: Vec::new(), reads: None, long_numbers: Vec::new() }
    }

    /// The same from the text of its arguments, so that each number is judged, shown and approved as it is written.
    pub fn from_text(caller: Caller, tool: &str, args: &RawValue) -> serde_json::Result<Self> {
        let WrittenJson { value, long_numbers } = WrittenJson::parse(args)?;
        Ok(Self { long_numbers, ..Self::new(caller, tool, value) })
    }

    /// The digest that an approval is bound to. It leaves out the idempotency key, which does not change what
    /// a call asks for.
    pub fn digest(&self) -> Hash {
        let mut content = json!([self.caller.identity, self.tool, self.args]);
        if let Some(args) = content[2].as_object_mut() {
            args.remove("idempotency_key");
        }
        if !self.caller.user.is_empty() || !self.long_numbers.is_empty() {
            content = json!([content, self.caller.user, self.long_numbers]);
        }
        // This is not the RFC 8785 form, which rounds large integers: an approval for one account number must
        // not serve for the next.
        content.sort_all_objects();
        Hash::of(content.to_string().as_bytes())
    }

    /// Its arguments as JSON text for the trail, without credentials and cut to `max_chars`.
    pub(crate) fn redacted_args(&self, max_chars: usize) -> String {
        let args = redacted_json(&self.args);
        let mut text = args.to_string();
        let numbers = self.long_numbers.iter().filter_map(|pointer| {
            args.pointer(pointer).filter(|shown| self.args.pointer(pointer) == Some(shown))?.as_str()
        });
        for number in numbers.take(MAX_UNQUOTED_NUMBERS) {
            text = text.replace(&format!("\"{number}\""), number);
        }
        truncated(&text, max_chars)
    }
}

/// Why a text cannot be an agent's identity.
#[derive(Debug, thiserror::Error)]
pub(crate) enum IdentityError {
    #[error("`{0}` is not of the form agent:owner/name.")]
    Malformed(String),
    #[error("`{0}` is a shared or anonymous identity.")]
    Shared(String),
    /// Its rows would be redacted, and then count for nobody.
    #[error("This identity looks like a credential.")]
    LooksLikeCredential,
}

/// Checks that `identity` has the form `agent:owner/name`, and names one agent.
pub(crate) fn check_identity(identity: &str) -> Result<(), IdentityError> {
    let is_name =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    let is_shared = |part: &str| SHARED_NAMES.iter().any(|shared| part.eq_ignore_ascii_case(shared));
    let (owner, name) =
        identity.strip_prefix("agent:").and_then(|rest| rest.split_once('/')).unwrap_or_default();
    if !is_name(owner) || !is_name(name) {
        return Err(IdentityError::Malformed(identity.to_owned()));
    }
    if is_shared(owner) || is_shared(name) {
        return Err(IdentityError::Shared(identity.to_owned()));
    }
    if redacted(identity) != identity {
        return Err(IdentityError::LooksLikeCredential);
    }
    Ok(())
}
