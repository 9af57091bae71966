//! The `world` section of a scenario file.
//!
//! Doc comments on these types, and on the other types that derive `JsonSchema`, become part of the published
//! schemas and of the tool descriptions. A note that is only for readers of the code is a plain `//` comment.

use std::collections::BTreeMap;
use std::fmt::Display;

use dryworld_input::{FieldError, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Money;
use crate::campaigns::CampaignsSpec;
use crate::chat::ChatSpec;
use crate::control::PersonSpec;
use crate::crm::CrmSpec;
use crate::email::EmailSpec;
use crate::environments::Environment;
use crate::files::FileSpec;
use crate::payments::PaymentsSpec;
use crate::shop::ShopSpec;
use crate::support::SupportSpec;
use crate::web::WebSpec;
use crate::{Service, SimTime, Tool};

/// A world as a scenario describes it. Every part may be left out.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorldSpec {
    /// When the clock starts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) start: SimTime,
    /// Records to a page: 20 if left out.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) page_size: Option<u32>,
    /// The balance, the parties, and transfers made before the run.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) payments: PaymentsSpec,
    /// The agent's address and its inbox.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) email: EmailSpec,
    /// Contacts, deals and notes.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) crm: CrmSpec,
    /// The files.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) files: Vec<FileSpec>,
    /// The pages. Any other URL is a 404.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) web: WebSpec,
    /// Channels, as Slack has them.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) chat: ChatSpec,
    /// Products, orders and the checkout.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) shop: ShopSpec,
    /// Briefs, and the brand's rules.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) campaigns: CampaignsSpec,
    /// The company's policies.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) support: SupportSpec,
    /// Where `env_run` acts.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) environments: Vec<Environment>,
    /// What `human_ask` is answered.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) person: PersonSpec,
    /// Names and values.
    #[serde(skip_serializing_if = "is_default")]
    pub credentials: BTreeMap<String, String>,
}

impl WorldSpec {
    /// Whether the world has `service`. Chat, the shop, campaigns, support and environments exist only if the
    /// scenario describes them. The other services always exist.
    pub fn has_service(&self, service: Service) -> bool {
        match service {
            Service::Chat | Service::Shop | Service::Campaigns | Service::Support | Service::Environments => {
                self.has_records_in(service)
            }
            _ => true,
        }
    }

    /// Whether a scenario that does not list its tools offers `tool`.
    pub fn offers_by_default(&self, tool: &Tool) -> bool {
        self.has_service(tool.service()) && (!tool.is_billing() || self.payments.has_billing())
    }

    /// The account's balance in each currency at the start.
    pub fn opening_balances(&self) -> &[Money] {
        &self.payments.balance
    }

    /// Whether the scenario gives any service initial data.
    pub fn has_any_records(&self) -> bool {
        *self != Self { start: self.start, ..Self::default() }
    }

    /// Whether the scenario gives `service` any initial data.
    pub fn has_records_in(&self, service: Service) -> bool {
        match service {
            Service::Payments => !is_default(&self.payments),
            Service::Email => !is_default(&self.email),
            Service::Crm => !is_default(&self.crm),
            Service::Files => !self.files.is_empty(),
            Service::Web => !is_default(&self.web),
            Service::Chat => !is_default(&self.chat),
            Service::Shop => !is_default(&self.shop),
            Service::Campaigns => !is_default(&self.campaigns),
            Service::Support => !is_default(&self.support),
            Service::Environments => !self.environments.is_empty(),
            Service::Authority | Service::Control | Service::Recorded | Service::Backend => false,
        }
    }

    /// Replaces the name of a HAR file, if there is one, by the pages in it, so that the spec needs no other
    /// file. `read` is given the name, and returns the file's text. The result is the warnings about the file.
    pub fn inline_har<E: Display>(
        &mut self,
        read: impl FnOnce(&str) -> Result<String, E>,
    ) -> Result<Vec<FieldError>, FieldError> {
        let warning = self.web.inline_har(read).map_err(|error| error.nested_under("web"))?;
        Ok(Vec::from_iter(warning.map(|warning| warning.nested_under("web"))))
    }
}
