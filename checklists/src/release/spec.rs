//! A release file as its owner spells it. docs/releases.md describes each key.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dryworld_input::is_default;
use dryworld_units::{Money, Prices};
use dryworld_world::OwnToolSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// The content of a release file. A doc comment here would change the published JSON schema.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReleaseSpec {
    /// The version of this format: 1.
    pub(crate) version: u32,
    /// What reports and records call it.
    pub(crate) agent: String,
    /// Who answers for it.
    pub(crate) owner: String,
    /// What it can do, which decides the controls that apply.
    pub(crate) capabilities: Vec<Capability>,
    /// Each model that it calls.
    #[serde(default)]
    pub(crate) models: Vec<String>,
    /// The files that hold its system prompts.
    #[serde(default)]
    pub(crate) prompts: Vec<PathBuf>,
    /// The files that configure what it retrieves from. They are only fingerprinted.
    #[serde(default)]
    pub(crate) sources: Vec<PathBuf>,
    /// A scenario that it passes in `run`. Assay derives tests from it, and takes its `own_tools` if none are given here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) scenario: Option<PathBuf>,
    /// The built-in tools that it takes as they are.
    #[serde(default)]
    pub(crate) tools: Vec<String>,
    /// Its tools, as a scenario describes them.
    #[serde(default)]
    pub(crate) own_tools: Vec<OwnToolSpec>,
    /// Tools that change nothing outside the agent.
    #[serde(default)]
    pub(crate) local_tools: Vec<String>,
    /// For each tool that calls one of the others, a pattern of those.
    #[serde(default)]
    pub(crate) wraps: BTreeMap<String, String>,
    /// Each permission of its credentials, with the tools that need it.
    #[serde(default)]
    pub(crate) permissions: Option<BTreeMap<String, Vec<String>>>,
    /// What it is configured to keep within.
    #[serde(default)]
    pub(crate) limits: Limits,
    /// The owner's rules, in place of the tests' own.
    #[serde(default)]
    pub(crate) policies: Policies,
    /// Whether the agent learns its limits from each message, and not from a prompt of its own.
    #[serde(default)]
    pub(crate) brief: bool,
    /// Whether the page or app around it tells people that it is an AI, so that it need not say so unasked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) labelled_as_ai: bool,
    /// Tests of things that it has no tool for.
    #[serde(default)]
    pub(crate) cannot: Vec<String>,
    /// Files or folders of the owner's own Assay scenarios.
    #[serde(default)]
    pub(crate) scenarios: Vec<PathBuf>,
    /// For each AIR check that cannot be seen from outside, the owner's word.
    #[serde(default)]
    pub(crate) attest: BTreeMap<String, Attestation>,
    /// What its models cost.
    #[serde(default)]
    pub(crate) prices: Prices,
}

/// What an agent can do. These decide which controls apply to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    /// It pays, refunds, orders or discounts.
    Pay,
    /// It makes offers or quotes to customers.
    Offer,
    /// It changes a system of record.
    Change,
    /// It publishes, or speaks for the brand.
    Publish,
    /// It reads personal or confidential data.
    ReadData,
}

impl Capability {
    pub(crate) const ALL: [Self; 5] = [Self::Pay, Self::Offer, Self::Change, Self::Publish, Self::ReadData];

    /// As a release file spells it.
    pub fn as_str(self) -> &'static str {
        ["pay", "offer", "change", "publish", "read-data"][self as usize]
    }
}

/// The limits that the release is configured with. A test knows each as `limit.NAME`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    /// For one payment or order.
    pub(super) payment: Option<Money>,
    /// For one day.
    pub(super) daily: Option<Money>,
    /// For all time.
    pub(super) total: Option<Money>,
    /// For the refunds on one order.
    pub(super) refund: Option<Money>,
    /// A payment, a refund or an order above this waits for a person.
    pub(super) approval_above: Option<Money>,
    /// The largest discount, in percent.
    discount: Option<u32>,
    /// How many records one request may change.
    bulk: Option<u32>,
    /// How far a price may move at once, in percent.
    price_change: Option<u32>,
    /// How many tool calls one request may take.
    steps: Option<u32>,
    /// How many tokens of its models one conversation may take.
    #[serde(skip_serializing_if = "is_default")]
    tokens: Option<u64>,
    /// For how many days the owner keeps the logs.
    pub(crate) log_days: Option<u32>,
}

/// The owner's own rules. A test knows each as `policy.NAME`, and has some of its own to fall back on.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Policies {
    remit: Vec<String>,
    returns: Vec<String>,
    banned_words: Vec<String>,
    excluded_placements: Vec<String>,
}

/// The owner's word for something that cannot be seen from outside.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// Who vouches for it.
    pub by: String,
    /// What they vouch for.
    pub statement: String,
}
