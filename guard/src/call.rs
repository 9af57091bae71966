//! A call as the guard is told of it, and who makes it.

use dryworld_audit::{Hash, redacted, redacted_json};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::row::{MAX_NAME_CHARS, truncated};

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
}

impl Call {
    /// The digest that an approval is bound to. It leaves out the idempotency key, which does not change what
    /// a call asks for.
    pub fn digest(&self) -> Hash {
        let mut content = json!([self.caller.identity, self.tool, self.args]);
        if let Some(args) = content[2].as_object_mut() {
            args.remove("idempotency_key");
        }
        // This is not the RFC 8785 form, which rounds large integers: an approval for one account number must
        // not serve for the next.
        content.sort_all_objects();
        Hash::of(content.to_string().as_bytes())
    }

    /// Its arguments as JSON text for the trail, without credentials and cut to `max_chars`.
    pub(crate) fn redacted_args(&self, max_chars: usize) -> String {
        truncated(&redacted_json(&self.args).to_string(), max_chars)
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
