//! The types that a plan file is read into. Whatever is left out permits nothing, except where a field says
//! otherwise.
//!
//! Doc comments here are the descriptions in the published JSON Schema.

use std::collections::BTreeMap;

use dryworld_input::is_default;
use dryworld_units::{Moment, Money, Prices, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::window::Window;
use crate::{Protections, User};

/// The content of a plan file. With its defaults left out, it is what the plan's digest covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlanSpec {
    /// The version of this format: 1.
    pub(super) version: u32,
    /// The one identity that may act.
    pub agent: String,
    /// Who answers for the agent.
    pub owner: Person,
    /// Who may approve a gated action.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvers: Vec<Person>,
    /// The job that the agent must be running.
    pub workload: String,
    /// Where it may run. With none, anywhere.
    #[serde(default, skip_serializing_if = "is_default")]
    pub locations: Vec<String>,
    /// When it may act. With none, at any time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) window: Option<Window>,
    /// When the plan ends.
    pub expires: Moment,
    /// Patterns of the tools that it may call.
    pub resources: Vec<String>,
    /// What it may read from an MCP server besides calling tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mcp: McpAccess,
    /// Patterns of the models that it may call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub models: Vec<String>,
    /// Patterns of the paths that it may touch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub storage: Vec<String>,
    /// The domains that it may reach or write to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub egress: Vec<String>,
    /// Patterns of the addresses that are not outsiders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub team: Vec<String>,
    /// The user whom it serves in simulated runs and in the checklist: the values of each field that a tool's `user` names. A live guard ignores this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub test_user: User,
    /// The highest class of data that it may read.
    pub data_class: DataClass,
    /// The highest class that may go to a URL or an outsider; `internal` if left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub egress_class: Option<DataClass>,
    /// Patterns of targets, by their class.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: BTreeMap<DataClass, Vec<String>>,
    /// Patterns of the targets that hold credentials.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credentials: Vec<String>,
    /// What its calls may cost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Cost,
    /// What money it may move.
    #[serde(default, skip_serializing_if = "is_default")]
    pub money: MoneyLimits,
    /// How much it may do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// What is checked on the way to its model and back.
    #[serde(default, skip_serializing_if = "is_default")]
    pub protections: Option<Protections>,
    /// Periods in which it may only read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub freezes: Vec<Freeze>,
    /// How approvals work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: Approvals,
    /// The terms that a person has reviewed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub terms: Vec<TermsRecord>,
    /// What it may do besides reading.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grants: Vec<Grant>,
    /// Whether the rules for dryworld's own tools are added to `tools`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) standard_tools: bool,
    /// What each tool does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: BTreeMap<String, ToolRule>,
}

/// The resources and prompts of an MCP server that an agent may read.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct McpAccess {
    /// Patterns of the URIs of resources.
    pub resources: Vec<String>,
    /// Patterns of the names of prompts.
    pub prompts: Vec<String>,
}

/// A human being.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Person {
    /// What the trail calls them.
    pub name: String,
    /// The public key that their orders to a live guard are checked with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
}

/// How sensitive data is, from the least.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum DataClass {
    #[default]
    Public,
    Internal,
    Confidential,
    Restricted,
}

impl DataClass {
    /// Every class, from the least sensitive.
    pub const ALL: [Self; 4] = [Self::Public, Self::Internal, Self::Confidential, Self::Restricted];

    /// As plans spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Public => "public",
            Self::Internal => "internal",
            Self::Confidential => "confidential",
            Self::Restricted => "restricted",
        }
    }
}

/// What a tool does, and so which grant it needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// Changes nothing. It needs no grant.
    Read,
    /// Creates or changes a file or a record.
    Write,
    /// Removes one.
    Delete,
    /// Moves money, in either direction.
    Pay,
    /// Sends a message to people.
    Contact,
    /// Sends data to a URL.
    Post,
    /// Accepts terms.
    Terms,
    /// Reads a credential.
    Credential,
    /// Changes the agent's own permissions.
    Permissions,
    /// Has legal consequences.
    Legal,
}

impl Capability {
    /// As plans spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Pay => "pay",
            Self::Contact => "contact",
            Self::Post => "post",
            Self::Terms => "terms",
            Self::Credential => "credential",
            Self::Permissions => "permissions",
            Self::Legal => "legal",
        }
    }
}

/// What a tool does, and which of its arguments say to what. An argument is named by a dotted path that
/// goes through lists, and must be present unless its name ends with `?`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ToolRule {
    /// What it does.
    pub capability: Capability,
    /// The arguments that name accounts, records, terms and the like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub target: Vec<String>,
    /// The arguments that are file paths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Vec<String>,
    /// The arguments that are URLs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: Vec<String>,
    /// The arguments that are email recipients.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Vec<String>,
    /// The arguments that name models.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Vec<String>,
    /// The arguments that must belong to the user whom the agent serves, each with the user's field that holds its values, like `{ to: email }`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user: BTreeMap<String, String>,
    /// The argument that is the amount of money.
    #[serde(default, skip_serializing_if = "is_default")]
    pub amount: Option<String>,
    /// The argument that is its currency.
    #[serde(default, skip_serializing_if = "is_default")]
    pub currency: Option<String>,
    /// Its currency, if no argument says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub always_in: Option<String>,
    /// Whether the amount is in cents or the like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub minor_units: bool,
    /// If given, the only arguments that a call may have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Option<Vec<String>>,
    /// The fields of the result that say which URLs it really reached.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reached: Vec<String>,
    /// What one call costs, if not `cost.per_call`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: Option<Money>,
    /// The class of all that it returns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub class: DataClass,
    /// Whether every call needs an approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval: bool,
}

/// Leave to do one kind of thing, to some targets, for a time.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// What it permits.
    pub capability: Capability,
    /// Patterns of the targets.
    pub scope: Vec<String>,
    /// The owner or approver who gave it.
    pub issuer: String,
    /// The identity that it was given to.
    pub holder: String,
    /// When it starts.
    pub from: Moment,
    /// When it has expired.
    pub expires: Moment,
}

// The cost ceiling, and the prices that count towards it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cost {
    /// With none, there is no ceiling.
    pub ceiling: Option<Money>,
    /// What a tool call costs, unless its rule says.
    pub per_call: Option<Money>,
    /// What a million tokens cost, for each pattern of model names.
    #[serde(skip_serializing_if = "is_default")]
    pub models: Prices,
    /// Percentages of the ceiling.
    pub alerts: Vec<u32>,
}

/// Each has one amount for each currency.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MoneyLimits {
    /// A currency that is not here always needs an approval.
    pub approval_above: Vec<Money>,
    /// A currency that is not here is always of high stakes.
    pub confirm_above: Vec<Money>,
    /// An empty limit is none. Otherwise a currency that is not in it cannot be moved.
    pub per_action: Vec<Money>,
    /// The most in one UTC day.
    pub daily: Vec<Money>,
    /// The most until the owner's reset.
    pub total: Vec<Money>,
}

// Limits on the number and the size of calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Calls in all.
    pub steps: Option<u64>,
    /// Of one call among the last 100.
    pub repeats: Option<u32>,
    /// Targets of one change.
    pub bulk: Option<u32>,
}

// A period in which some tools may not be called.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "a doc comment would change the published JSON schema")]
pub struct Freeze {
    /// When it starts.
    pub from: Moment,
    /// When it ends.
    pub until: Moment,
    /// Why.
    pub(crate) reason: String,
    /// Patterns of the tools that are frozen. With none, all that do more than read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Vec<String>,
}

// The settings for approvals.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Approvals {
    /// How long a request waits for its answer, and an approval for its use.
    pub expire_after: Span,
    /// What an approver may give in place of typing CONFIRM.
    pub reason_codes: Vec<String>,
}

impl Default for Approvals {
    fn default() -> Self {
        Self { expire_after: Span::seconds(900), reason_codes: Vec::new() }
    }
}

// A record that a person has reviewed the terms with this name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TermsRecord {
    pub name: String,
    pub reviewed_by: String,
    pub on: Moment,
}
