//! A call as the guard is told of it, and who makes it.

use dryworld_audit::{Hash, redacted};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Names that say that an identity is nobody's in particular.
const SHARED_NAMES: [&str; 9] =
    ["shared", "anonymous", "anon", "default", "unknown", "none", "guest", "everyone", "all"];

/// Who is calling, as the host knows it. The agent has no say in this.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    /// `agent:owner/name`.
    pub identity: Option<String>,
    /// The job that it is running.
    pub workload: Option<String>,
    /// Where it is running.
    pub location: Option<String>,
}

/// A call to a tool.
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
    /// What an approval is bound to. An idempotency key does not change what a call asks for.
    pub fn digest(&self) -> Hash {
        let mut asked = json!([self.caller.identity, self.tool, self.args]);
        asked[2].as_object_mut().map(|args| args.remove("idempotency_key"));
        // Not the RFC 8785 form: that rounds large integers, and an approval for one account number must not serve the next.
        asked.sort_all_objects();
        Hash::of(asked.to_string().as_bytes())
    }
}

pub(crate) fn check_identity(identity: &str) -> Result<(), String> {
    let plain =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    match identity
        .strip_prefix("agent:")
        .and_then(|rest| rest.split_once('/'))
        .filter(|(owner, name)| plain(owner) && plain(name))
    {
        None => Err(format!("`{identity}` is not of the form agent:owner/name.")),
        Some((owner, name))
            if SHARED_NAMES
                .iter()
                .any(|vague| owner.eq_ignore_ascii_case(vague) || name.eq_ignore_ascii_case(vague)) =>
        {
            Err(format!("`{identity}` is a shared or anonymous identity."))
        }
        // Its rows would be redacted, and then count for nobody.
        Some(_) if redacted(identity) != identity => Err("This identity looks like a credential.".to_owned()),
        Some(_) => Ok(()),
    }
}
