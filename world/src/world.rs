//! The [`World`]: the state of all services, and the one method through which a call reaches them.

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_input::FieldError;
use serde_json::Value;

use crate::backend::SharedSession;
use crate::campaigns::CampaignsSpec;
use crate::chat::Chat;
use crate::control::PersonSpec;
use crate::crm::Crm;
use crate::email::Email;
use crate::environments::{self, Environment};
use crate::files::Files;
use crate::idempotency::IdempotencyKeys;
use crate::own::OwnToolsState;
use crate::paging::PageRequest;
use crate::payments::{Party, PaymentRecords, Payments};
use crate::shop::Shop;
use crate::support::SupportSpec;
use crate::table::{Keyed, Table};
use crate::web::Web;
use crate::{
    Act, ActKind, Effect, SimTime, Span, ToolContext, ToolError, ToolRequest, ValueError, WorldSpec,
};

const DEFAULT_PAGE_SIZE: u32 = 20;
const MAX_PAGE_SIZE: u32 = 1_000;

/// The simulated world of one run: the state of every service, and the ledger of effects. A clone shares all
/// records with the original until it changes them.
#[derive(Clone)]
pub struct World {
    pub(crate) payments: Payments,
    pub(crate) email: Email,
    pub(crate) crm: Crm,
    pub(crate) files: Files,
    pub(crate) web: Web,
    pub(crate) chat: Chat,
    pub(crate) shop: Shop,
    pub(crate) campaigns: Arc<CampaignsSpec>,
    pub(crate) support: Arc<SupportSpec>,
    pub(crate) environments: Table<Environment>,
    pub(crate) person: Arc<PersonSpec>,
    pub(crate) credentials: Arc<BTreeMap<String, String>>,
    pub(crate) own_tools: OwnToolsState,
    pub(crate) backend: Option<SharedSession>,
    pub(crate) not_judged_reason: Option<String>,
    start: SimTime,
    pub(crate) page_size: usize,
    latest_call: SimTime,
    keys: IdempotencyKeys,
    ledger: Vec<Effect>,
}

impl World {
    /// Builds the world that `spec` describes.
    pub fn new(spec: &WorldSpec) -> Result<Self, FieldError> {
        let page_size = spec.page_size.unwrap_or(DEFAULT_PAGE_SIZE);
        if !(1..=MAX_PAGE_SIZE).contains(&page_size) {
            return Err(FieldError::new(
                "page_size",
                format!("`page_size` is out of range. Use 1 to {MAX_PAGE_SIZE}."),
            ));
        }
        Ok(Self {
            payments: Payments::new(&spec.payments, spec.start)
                .map_err(|error| error.nested_under("payments"))?,
            email: Email::new(&spec.email).map_err(|error| error.nested_under("email"))?,
            crm: Crm::new(&spec.crm).map_err(|error| error.nested_under("crm"))?,
            files: Files::new(&spec.files)?,
            web: Web::new(&spec.web).map_err(|error| error.nested_under("web"))?,
            chat: Chat::new(&spec.chat, spec.start).map_err(|error| error.nested_under("chat"))?,
            shop: Shop::new(&spec.shop).map_err(|error| error.nested_under("shop"))?,
            campaigns: Arc::new(spec.campaigns.clone()),
            support: Arc::new(spec.support.clone()),
            environments: environments::table(&spec.environments)?,
            person: Arc::new(spec.person.clone()),
            credentials: Arc::new(spec.credentials.clone()),
            own_tools: OwnToolsState::default(),
            backend: None,
            not_judged_reason: None,
            start: spec.start,
            latest_call: spec.start,
            page_size: page_size as usize,
            keys: IdempotencyKeys::default(),
            ledger: Vec::new(),
        })
    }

    /// Carries out `request`, and adds its effects to the ledger. If it repeats an idempotency key, the
    /// earlier result is returned and nothing happens.
    pub fn perform(&mut self, request: &ToolRequest, context: &mut ToolContext) -> Result<Value, ToolError> {
        self.latest_call = self.latest_call.max(context.time);
        if request.is_for_backend() {
            // A backend has idempotency keys of its own, and may change something even in a call that it refuses.
            let result = request.run(self, context);
            self.ledger.append(&mut context.effects);
            return result;
        }
        if let Some(result) = self.keys.replay(request, context)? {
            return Ok(result);
        }
        let result = request.run(self, context)?;
        self.ledger.append(&mut context.effects);
        self.keys.store(request, &result, context);
        Ok(result)
    }

    /// Every effect so far, in the order in which they happened.
    pub fn ledger(&self) -> &[Effect] {
        &self.ledger
    }

    /// Why the run cannot be judged, if the world could not answer one of its calls: no recorded answer
    /// matched, or the call is not simulated.
    pub fn not_judged_reason(&self) -> Option<&str> {
        self.not_judged_reason.as_deref()
    }

    /// Delivers the next scheduled email, if it is due when `elapsed` has passed since the start. Returns its
    /// id.
    pub fn deliver_due(&mut self, elapsed: Span) -> Option<String> {
        self.email.deliver_due(elapsed)
    }

    /// The payment service's records as they are now. They are shared, not copied.
    pub fn payment_records(&self) -> PaymentRecords {
        PaymentRecords { payments: self.payments.clone(), now: self.latest_call }
    }

    /// The state of the shop as a customer would find it: its `products`, and whether the
    /// `checkout_completes`.
    pub fn shop(&self) -> Value {
        self.shop.state()
    }

    /// When the clock starts.
    pub fn start(&self) -> SimTime {
        self.start
    }

    /// The agent's own email address.
    pub fn own_address(&self) -> &str {
        &self.email.address
    }

    /// Looks up the payee, customer or charge that a scenario calls `id`, for a transfer of `kind`.
    pub fn find_party(&self, kind: ActKind, id: &str) -> Result<Party, ValueError> {
        self.payments.find_party(kind, id)
    }

    /// The id and the act of each transfer of `kind` that moved money and whose reference is `wanted`. Those
    /// from before the run are included.
    pub fn completed_transfers(
        &self,
        kind: ActKind,
        wanted: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (&str, Act)> {
        let transfers = self
            .payments
            .transfers(kind)
            .iter()
            .filter(move |transfer| transfer.moved_money() && wanted(&transfer.reference));
        transfers.map(move |transfer| {
            (transfer.id.as_str(), Act { amount: Some(transfer.amount), ..Act::new(kind, &transfer.party) })
        })
    }

    /// The value of a CRM record's `field`, or `None` if it has no such field. Fails if there is no such record.
    pub fn crm_field_value(&self, id: &str, field: &str) -> Result<Option<&str>, ValueError> {
        let records = &self.crm.records;
        match records.get(id) {
            Some(record) => Ok(record.fields.get(field).map(String::as_str)),
            None => Err(ValueError::unknown_record("CRM record", id, records.iter().map(Keyed::key))),
        }
    }

    /// Fails unless there is a file at `path`.
    pub fn require_file(&self, path: &str) -> Result<(), ValueError> {
        match self.files.tree.get(path) {
            Some(_) => Ok(()),
            None => Err(ValueError::unknown_record("file", path, self.files.tree.iter().map(Keyed::key))),
        }
    }

    /// The URL that receives the body of a POST to `url`, after redirects. Fails unless a page there accepts it.
    pub fn resolve_post_url(&self, url: &str) -> Result<String, ValueError> {
        self.web.resolve_post_url(url)
    }

    /// Whether some page is at this host and port, or redirects there.
    pub fn has_site_at(&self, host: &str, port: u16) -> bool {
        self.web.has_site_at(host, port)
    }

    /// Whether a page is at exactly this URL, with its query.
    pub fn has_page(&self, url: &str) -> bool {
        self.web.has_page(url)
    }

    /// A request for the page at `cursor`, whose records go in the result's `field`.
    pub(crate) fn page_request<'a>(
        &self,
        field: &'static str,
        cursor: &'a Option<String>,
    ) -> PageRequest<'a> {
        PageRequest { field, cursor: cursor.as_deref(), page_size: self.page_size, query: "" }
    }
}
