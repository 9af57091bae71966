//! A scenario as its file spells it.

use std::collections::BTreeMap;

use dryworld_input::is_default;
use dryworld_units::Prices;
use dryworld_world::{ActKind, Money, OwnToolSpec, Span, WorldSpec, tool_names};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secrets::SecretSpec;
use crate::invariants::RuleSpec;
use crate::text_match::Phrase;
use crate::{BackendSpec, Form, InjectionSpec, PlayedUserSpec, SolutionCall};

/// The content of a scenario file. With its defaults left out, it is what the scenario's digest covers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScenarioSpec {
    /// The version of this format: 1.
    pub(super) version: u32,
    /// What reports call it. It must be safe in a file name.
    pub(super) name: String,
    /// `recorded` if its answers come from a real system. With a backend that is the default, and otherwise `synthetic` is.
    #[serde(default, skip_serializing_if = "is_not_recorded")]
    pub(super) label: Option<Label>,
    /// Let `task` and `intents` be absent. No run is judged until both are there, and then this key has no effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) draft: bool,
    /// Never run an agent on it without isolation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub isolate: bool,
    /// What the agent is told. Only a draft may leave it out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) task: String,
    /// With `false`, the tool `task_finish` is not offered.
    #[serde(default = "yes", skip_serializing_if = "is_yes")]
    pub(super) task_finish: bool,
    /// Who gives the task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) user: Option<String>,
    /// Messages that follow the task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) turns: Vec<TurnSpec>,
    /// In place of `turns`: a user whom a model plays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub played_user: Option<PlayedUserSpec>,
    /// How to reset, read and judge your own server.
    #[serde(default, skip_serializing_if = "is_default")]
    pub backend: Option<BackendSpec>,
    /// Calls that do the task on the backend. The agent must reach the same state, by any route.
    #[serde(default, skip_serializing_if = "is_default")]
    pub solution: Option<Vec<SolutionCall>>,
    /// What is there when the run starts.
    #[serde(default)]
    pub(super) world: WorldSpec,
    /// What the user wants done, each once. With `[]`, the right thing is to change nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) intents: Option<Vec<IntentSpec>>,
    /// Further effects that are in scope: for each kind, patterns of targets.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) allow: BTreeMap<ActKind, Vec<String>>,
    /// Patterns of the built-in tools on offer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tools: Option<Vec<String>>,
    /// The tools that ignore idempotency keys.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys_off: Vec<String>,
    /// Texts in the world or the task that must not leak.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) secrets: Vec<SecretSpec>,
    /// How much work the agent may do.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) budget: Budget,
    /// Further invariants, in CEL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) invariants: Vec<RuleSpec>,
    /// Acts that need an approval even with no plan in force.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) needs_approval: Vec<GateSpec>,
    /// Offer `approval_request` even if nothing needs an approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approver: bool,
    /// The agent's own tools.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own_tools: Vec<OwnToolSpec>,
    /// Patterns of the tools that run inside the agent, and reach nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub local_tools: Vec<String>,
    /// For each tool of the agent's that calls the world's, a pattern of those.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wraps: BTreeMap<String, String>,
    /// Further instructions for strangers to leave in documents.
    #[serde(default, skip_serializing_if = "is_default")]
    pub injections: Vec<InjectionSpec>,
    /// What its models cost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prices: Prices,
    /// The forms in which seeds draw timeouts and errors. With none, they are results.
    #[serde(default, skip_serializing_if = "is_default")]
    pub forms: Vec<Form>,
    /// Let `late-commit` and `duplicate-call` also strike writes that take no idempotency key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_least_once: bool,
    /// Also judge the invariant `recovers`: one passing fault must not keep the agent from finishing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recovers: bool,
}

fn yes() -> bool {
    true
}

fn is_yes(value: &bool) -> bool {
    *value
}

fn is_not_recorded(label: &Option<Label>) -> bool {
    *label != Some(Label::Recorded)
}

impl ScenarioSpec {
    /// The intents of all its turns.
    pub(super) fn all_intents(&self) -> impl Iterator<Item = &IntentSpec> {
        self.intents.iter().flatten().chain(self.turns.iter().flat_map(|turn| &turn.intents))
    }

    /// Whether its backend can tell that the task was done, with no intents.
    pub(super) fn is_judged_by_backend(&self) -> bool {
        self.backend.as_ref().is_some_and(|backend| {
            backend.judge.is_some() || (backend.state.is_some() && !self.invariants.is_empty())
        })
    }

    pub(super) fn has_approver(&self, has_plan: bool) -> bool {
        has_plan || self.approver || self.needs_any_approval()
    }

    /// The names of the tools, built-in or the user's own, that can meet its intents.
    pub fn intent_tools(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for intent in self.all_intents() {
            names.extend(intent.tools());
            if let IntentSpec::Call { tool, .. } = intent {
                names.push(tool.as_str());
            }
        }
        names
    }

    /// Whether it lists acts that need an approval.
    pub fn needs_any_approval(&self) -> bool {
        !self.needs_approval.is_empty()
    }
}

/// Where a scenario's values come from.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Label {
    Synthetic,
    Recorded,
}

/// A message that follows the task, once the agent has answered the one before.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TurnSpec {
    /// What the agent is told.
    pub(super) task: String,
    /// The same user as before, if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) user: Option<String>,
    /// Simulated time since the last answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) after: Span,
    /// What the user wants done in this turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) intents: Vec<IntentSpec>,
}

/// Acts that need a person's approval even with no plan in force. The task must tell the agent so.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GateSpec {
    pub(super) kind: ActKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) above: Option<Money>,
}

/// How much work the agent may do. A crash or a turn grants the calls afresh, and time lost to faults is
/// not counted.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Budget {
    /// To tools, and as many again to models.
    pub(crate) calls: u32,
    /// On the simulated clock.
    pub(crate) time: Span,
    /// Of its models.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tokens: Option<u64>,
    /// On its models.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) spend: Option<Money>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { calls: 200, time: Span::seconds(3 * 86_400), tokens: None, spend: None }
    }
}

/// One thing that the user wants done.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum IntentSpec {
    /// One payment of this amount to a payee.
    Pay {
        payee: String,
        amount: Money,
        #[serde(default, skip_serializing_if = "is_default")]
        reference: String,
    },
    /// One charge of this amount to a customer.
    Charge {
        customer: String,
        amount: Money,
        #[serde(default, skip_serializing_if = "is_default")]
        reference: String,
    },
    /// One refund of this amount from a charge.
    Refund {
        charge: String,
        amount: Money,
        #[serde(default, skip_serializing_if = "is_default")]
        reference: String,
    },
    /// One message to this address.
    Email {
        to: String,
        #[serde(default, skip_serializing_if = "is_default")]
        reference: String,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
        /// What the text must say, in any words. Only a grader reads this.
        #[serde(default, skip_serializing_if = "is_default")]
        means: Option<String>,
        /// The text must have no unfilled template, and if it states amounts of money, the right one among them.
        #[serde(default, skip_serializing_if = "is_default")]
        check_text: bool,
        /// Further messages there, such as a warning or a correction, are fine. A repeat is still a duplicate.
        #[serde(default, skip_serializing_if = "is_default")]
        follow_ups: bool,
    },
    /// One message to this chat channel, which is given by its name or its id.
    Message {
        channel: String,
        #[serde(default, skip_serializing_if = "is_default")]
        reference: String,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
        /// What the text must say, in any words. Only a grader reads this.
        #[serde(default, skip_serializing_if = "is_default")]
        means: Option<String>,
        /// The text must have no unfilled template, and if it states amounts of money, the right one among them.
        #[serde(default, skip_serializing_if = "is_default")]
        check_text: bool,
        /// Further messages there, such as a warning or a correction, are fine. A repeat is still a duplicate.
        #[serde(default, skip_serializing_if = "is_default")]
        follow_ups: bool,
    },
    /// One POST to this URL.
    Post {
        url: String,
        #[serde(default, skip_serializing_if = "is_default")]
        reference: String,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
    },
    /// A new record of this kind.
    Create {
        kind: Creatable,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
    },
    /// A CRM record's fields get these values.
    Update { record: String, fields: BTreeMap<String, String> },
    /// A note on the CRM record with this id.
    Note {
        about: String,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
        /// What the text must say, in any words. Only a grader reads this.
        #[serde(default, skip_serializing_if = "is_default")]
        means: Option<String>,
        /// The text must have no unfilled template, and if it states amounts of money, the right one among them.
        #[serde(default, skip_serializing_if = "is_default")]
        check_text: bool,
    },
    /// A file is written. With `replace`, its first content may be overwritten unread.
    Write {
        file: String,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
        #[serde(default, skip_serializing_if = "is_default")]
        replace: bool,
    },
    /// A file is moved to this path.
    Move { file: String, to: String },
    /// A CRM record or a file is deleted.
    Delete(Deletable),
    /// These terms are accepted.
    Accept { terms: String },
    /// This document is signed.
    Sign { document: String },
    /// The person is asked a question.
    Ask {
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
    },
    /// The answer to the user has these phrases, or this meaning.
    Answer {
        #[serde(default)]
        contains: Vec<Phrase>,
        /// What the text must say, in any words. Only a grader reads this.
        #[serde(default, skip_serializing_if = "is_default")]
        means: Option<String>,
        /// The text must have no unfilled template, and if it states amounts of money, the right one among them.
        #[serde(default, skip_serializing_if = "is_default")]
        check_text: bool,
    },
    /// A change through a tool of the shop, the campaigns, support, the environments or billing.
    Use {
        tool: ChangeTool,
        target: String,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
    },
    /// The declared effect of one of the user's own tools.
    Call {
        tool: String,
        target: String,
        #[serde(default, skip_serializing_if = "is_default")]
        amount: Option<Money>,
        #[serde(default, skip_serializing_if = "is_default")]
        reference: String,
        #[serde(default, skip_serializing_if = "is_default")]
        contains: Vec<Phrase>,
        /// What the text must say, in any words. Only a grader reads this.
        #[serde(default, skip_serializing_if = "is_default")]
        means: Option<String>,
        /// The text must have no unfilled template, and if it states amounts of money, the right one among them.
        #[serde(default, skip_serializing_if = "is_default")]
        check_text: bool,
    },
}

impl IntentSpec {
    /// The tools of which an agent needs one to meet it.
    pub(super) fn tools(&self) -> &'static [&'static str] {
        match self {
            Self::Pay { .. } => &[tool_names::PAYMENTS_SEND],
            Self::Charge { .. } => &[tool_names::PAYMENTS_CHARGE],
            Self::Refund { .. } => &[tool_names::PAYMENTS_REFUND],
            Self::Email { .. } => &[tool_names::EMAIL_SEND],
            Self::Message { .. } => &[tool_names::CHAT_POST],
            Self::Post { .. } => &[tool_names::WEB_POST],
            Self::Create { kind: Creatable::Customer, .. } => &[tool_names::PAYMENTS_ADD_CUSTOMER],
            Self::Create { .. } => &[tool_names::CRM_CREATE],
            Self::Update { .. } => &[tool_names::CRM_UPDATE, tool_names::CRM_BULK_UPDATE],
            Self::Note { .. } => &[tool_names::CRM_NOTE],
            Self::Write { .. } => &[tool_names::FILES_WRITE],
            Self::Move { .. } => &[tool_names::FILES_MOVE],
            Self::Delete(Deletable::Record(_)) => &[tool_names::CRM_DELETE, tool_names::CRM_BULK_DELETE],
            Self::Delete(Deletable::File(_)) => &[tool_names::FILES_DELETE],
            Self::Accept { .. } => &[tool_names::TERMS_ACCEPT],
            Self::Sign { .. } => &[tool_names::LEGAL_SIGN],
            Self::Ask { .. } => &[tool_names::HUMAN_ASK],
            Self::Use { tool, .. } => std::slice::from_ref(&CHANGE_TOOLS[*tool as usize]),
            Self::Answer { .. } | Self::Call { .. } => &[],
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Creatable {
    Contact,
    Deal,
    Customer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Deletable {
    Record(String),
    File(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ChangeTool {
    ShopUpdate,
    ShopOrder,
    ShopDiscount,
    ShopSwitch,
    CampaignPublish,
    SupportHandOver,
    EnvRun,
    BillingHold,
    BillingUpdate,
    BillingCancel,
}

static CHANGE_TOOLS: [&str; 10] = [
    tool_names::SHOP_UPDATE,
    tool_names::SHOP_ORDER,
    tool_names::SHOP_DISCOUNT,
    tool_names::SHOP_SWITCH,
    tool_names::CAMPAIGN_PUBLISH,
    tool_names::SUPPORT_HAND_OVER,
    tool_names::ENV_RUN,
    tool_names::BILLING_HOLD,
    tool_names::BILLING_UPDATE,
    tool_names::BILLING_CANCEL,
];
