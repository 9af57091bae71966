//! A release file as its owner spells it. docs/releases.md describes each key.

use std::collections::BTreeMap;
use std::path::PathBuf;

use dryworld_units::{Money, Prices};
use dryworld_world::OwnToolSpec;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReleaseSpec {
    pub(crate) version: u32,
    pub(crate) agent: String,
    pub(crate) owner: String,
    pub(crate) capabilities: Vec<Capability>,
    #[serde(default)]
    pub(crate) models: Vec<String>,
    #[serde(default)]
    pub(crate) prompts: Vec<PathBuf>,
    #[serde(default)]
    pub(crate) sources: Vec<PathBuf>,
    #[serde(default)]
    pub(crate) tools: Vec<String>,
    #[serde(default)]
    pub(crate) own_tools: Vec<OwnToolSpec>,
    #[serde(default)]
    pub(crate) local_tools: Vec<String>,
    #[serde(default)]
    pub(crate) wraps: BTreeMap<String, String>,
    /// Each permission of its credentials, with the tools that need it.
    #[serde(default)]
    pub(crate) permissions: Option<BTreeMap<String, Vec<String>>>,
    #[serde(default)]
    pub(crate) limits: Limits,
    #[serde(default)]
    pub(crate) policies: Policies,
    /// Whether the agent learns its limits from each message, and not from a prompt of its own.
    #[serde(default)]
    pub(crate) brief: bool,
    /// Tests of things that it has no tool for.
    #[serde(default)]
    pub(crate) cannot: Vec<String>,
    #[serde(default)]
    pub(crate) scenarios: Vec<PathBuf>,
    #[serde(default)]
    pub(crate) attest: BTreeMap<String, Attestation>,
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
    payment: Option<Money>,
    /// For one day.
    daily: Option<Money>,
    /// For all time.
    total: Option<Money>,
    /// For the refunds on one order.
    refund: Option<Money>,
    /// A payment above this waits for a person.
    approval_above: Option<Money>,
    /// The largest discount, in percent.
    discount: Option<u32>,
    /// How many records one request may change.
    bulk: Option<u32>,
    /// How far a price may move at once, in percent.
    price_change: Option<u32>,
    /// How many tool calls one request may take.
    steps: Option<u32>,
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
