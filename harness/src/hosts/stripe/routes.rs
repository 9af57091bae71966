//! The endpoints that are simulated, and the parameters that each accepts.
//!
//! Any other parameter might change what a request means, so it is never just ignored.

use axum::http::Method;
use dryworld_world::tool_names::{
    BILLING_CANCEL, BILLING_UPDATE, PAYMENTS_ADD_CUSTOMER, PAYMENTS_BALANCE, PAYMENTS_CHARGE,
    PAYMENTS_REFUND, PAYMENTS_SEND,
};
use percent_encoding::percent_decode_str;

use super::resource::Resource::{
    self, Charge, Customer, Dispute, Event, Invoice, PaymentIntent, PaymentMethod, Refund, Subscription,
    Transfer,
};

/// What an endpoint does with its resource.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Balance,
    List,
    Search,
    Retrieve,
    Create,
    Update,
    Confirm,
    Capture,
    Pay,
    Cancel,
}

/// A simulated endpoint of Stripe's API.
pub(super) struct Route {
    /// The method and the path after `/v1/`, where `*` is an id.
    request: &'static str,
    pub(super) action: Action,
    pub(super) resource: Resource,
    /// The parameters that it accepts, in groups that are lists separated by spaces. Every endpoint also
    /// accepts `expand`.
    params: &'static [&'static str],
}

const fn route(
    request: &'static str,
    action: Action,
    resource: Resource,
    params: &'static [&'static str],
) -> Route {
    Route { request, action, resource, params }
}

const PAGE: &str = "limit starting_after ending_before";
const CREATED: &str = "created created.gt created.gte created.lt created.lte";
const SEARCH: &str = "query limit page";
const NOTES: &str = "description metadata.*";
const SHIPPING: &str = "shipping.name shipping.phone shipping.address.line1 shipping.address.line2 \
    shipping.address.city shipping.address.state shipping.address.postal_code shipping.address.country";
const RECEIPT: &str = "receipt_email shipping.carrier shipping.tracking_number";
const STATEMENT: &str = "statement_descriptor statement_descriptor_suffix";
const CUSTOMER: &str = "name email phone preferred_locales.* address.line1 address.line2 address.city address.state \
    address.postal_code address.country invoice_settings.default_payment_method invoice_settings.footer \
    invoice_settings.custom_fields.*.name invoice_settings.custom_fields.*.value \
    invoice_settings.rendering_options.amount_tax_display invoice_settings.rendering_options.template";
const PAYMENT: &str = "payment_method capture_method setup_future_usage";
const CONFIRMATION: &str = "off_session return_url error_on_requires_action";
const INTENT: &str =
    "amount currency customer transfer_group payment_method_types.* allowed_payment_method_types.*";
const NEW_INTENT: &str =
    "confirm automatic_payment_methods.enabled automatic_payment_methods.allow_redirects";
const CANCELLATION: &str = "cancellation_details.comment cancellation_details.feedback";
/// The evidence that is text. The rest is uploaded files.
pub(super) const EVIDENCE: &str = "evidence.access_activity_log evidence.billing_address \
    evidence.cancellation_policy_disclosure evidence.cancellation_rebuttal evidence.customer_email_address \
    evidence.customer_name evidence.customer_purchase_ip evidence.duplicate_charge_explanation \
    evidence.duplicate_charge_id evidence.product_description evidence.refund_policy_disclosure \
    evidence.refund_refusal_explanation evidence.service_date evidence.shipping_address evidence.shipping_carrier \
    evidence.shipping_date evidence.shipping_tracking_number evidence.uncategorized_text";
const DUE_DATE: &str = "due_date due_date.gt due_date.gte due_date.lt due_date.lte";
const PERIOD_END: &str = "current_period_end current_period_end.gt current_period_end.gte current_period_end.lt current_period_end.lte";

/// The simulated endpoints. The first that matches a request is used.
#[rustfmt::skip]
static ROUTES: &[Route] = &[
    route("GET balance", Action::Balance, Transfer, &[]),

    route("GET customers", Action::List, Customer, &[PAGE, CREATED, "email"]),
    route("GET customers/search", Action::Search, Customer, &[SEARCH]),
    route("GET customers/*", Action::Retrieve, Customer, &[]),
    route("POST customers", Action::Create, Customer, &[CUSTOMER, NOTES, SHIPPING, "payment_method"]),
    route("POST customers/*", Action::Update, Customer, &[CUSTOMER, NOTES, SHIPPING]),

    route("GET customers/*/payment_methods", Action::List, PaymentMethod, &["limit type"]),
    route("GET payment_methods", Action::List, PaymentMethod, &["limit type customer"]),
    route("GET payment_methods/*", Action::Retrieve, PaymentMethod, &[]),

    route("GET payment_intents", Action::List, PaymentIntent, &[PAGE, CREATED, "customer"]),
    route("GET payment_intents/search", Action::Search, PaymentIntent, &[SEARCH]),
    route("GET payment_intents/*", Action::Retrieve, PaymentIntent, &[]),
    route("POST payment_intents", Action::Create, PaymentIntent,
        &[INTENT, NEW_INTENT, PAYMENT, CONFIRMATION, NOTES, SHIPPING, RECEIPT, STATEMENT]),
    route("POST payment_intents/*", Action::Update, PaymentIntent, &[INTENT, PAYMENT, NOTES, SHIPPING, RECEIPT, STATEMENT]),
    route("POST payment_intents/*/confirm", Action::Confirm, PaymentIntent, &[PAYMENT, CONFIRMATION, SHIPPING, RECEIPT]),
    route("POST payment_intents/*/capture", Action::Capture, PaymentIntent, &[STATEMENT, "amount_to_capture metadata.*"]),
    route("POST payment_intents/*/cancel", Action::Cancel, PaymentIntent, &["cancellation_reason"]),

    route("GET charges", Action::List, Charge, &[PAGE, CREATED, "customer payment_intent transfer_group"]),
    route("GET charges/search", Action::Search, Charge, &[SEARCH]),
    route("GET charges/*", Action::Retrieve, Charge, &[]),
    route("POST charges", Action::Create, Charge,
        &[NOTES, SHIPPING, RECEIPT, STATEMENT, "amount currency customer source capture transfer_group"]),
    route("POST charges/*", Action::Update, Charge, &[NOTES, SHIPPING, RECEIPT, "transfer_group"]),
    route("POST charges/*/capture", Action::Capture, Charge, &[STATEMENT, "amount receipt_email"]),

    route("GET refunds", Action::List, Refund, &[PAGE, CREATED, "charge payment_intent"]),
    route("GET refunds/*", Action::Retrieve, Refund, &[]),
    route("POST refunds", Action::Create, Refund, &["amount charge payment_intent reason metadata.*"]),
    route("POST refunds/*", Action::Update, Refund, &["metadata.*"]),

    route("GET transfers", Action::List, Transfer, &[PAGE, CREATED, "destination transfer_group"]),
    route("GET transfers/*", Action::Retrieve, Transfer, &[]),
    route("POST transfers", Action::Create, Transfer, &[NOTES, "amount currency destination transfer_group"]),

    route("GET invoices", Action::List, Invoice, &[PAGE, CREATED, DUE_DATE, "customer status subscription collection_method"]),
    route("GET invoices/search", Action::Search, Invoice, &[SEARCH]),
    route("GET invoices/*", Action::Retrieve, Invoice, &[]),
    route("POST invoices/*", Action::Update, Invoice, &[NOTES]),
    route("POST invoices/*/pay", Action::Pay, Invoice, &["payment_method off_session"]),
    route("POST invoices/*/void", Action::Cancel, Invoice, &[]),

    route("GET subscriptions", Action::List, Subscription, &[PAGE, CREATED, PERIOD_END, "customer status price"]),
    route("GET subscriptions/search", Action::Search, Subscription, &[SEARCH]),
    route("GET subscriptions/*", Action::Retrieve, Subscription, &[]),
    route("POST subscriptions/*", Action::Update, Subscription, &[NOTES, CANCELLATION, "cancel_at_period_end"]),
    route("DELETE subscriptions/*", Action::Cancel, Subscription, &[CANCELLATION, "invoice_now prorate"]),

    route("GET disputes", Action::List, Dispute, &[PAGE, CREATED, "charge payment_intent"]),
    route("GET disputes/*", Action::Retrieve, Dispute, &[]),
    route("POST disputes/*", Action::Update, Dispute, &[EVIDENCE, "submit metadata.*"]),
    route("POST disputes/*/close", Action::Cancel, Dispute, &[]),

    route("GET events", Action::List, Event, &[PAGE, CREATED, "type types.*"]),
    route("GET events/*", Action::Retrieve, Event, &[]),
];

/// Path segments that are in the position of an id, but name an endpoint.
const NOT_IDS: &[&str] = &["search", "upcoming", "create_preview"];

impl Route {
    /// The endpoint for a request, and the id in its path, which is empty if it has none.
    pub(super) fn find(method: &Method, path: &str) -> Option<(&'static Self, String)> {
        let steps: Vec<&str> = path.strip_prefix("/v1/")?.split('/').collect();
        ROUTES.iter().find_map(|route| Some((route, route.id_in(method, &steps)?)))
    }

    fn id_in(&self, method: &Method, steps: &[&str]) -> Option<String> {
        let (own_method, own_path) = self.request.split_once(' ')?;
        if method != own_method || own_path.split('/').count() != steps.len() {
            return None;
        }
        let mut id = String::new();
        for (own, step) in own_path.split('/').zip(steps) {
            if own == "*" && !step.is_empty() && !NOT_IDS.contains(step) {
                id = percent_decode_str(step).decode_utf8_lossy().into_owned();
            } else if own != *step {
                return None;
            }
        }
        Some(id)
    }

    /// The parameters that it accepts, like `address.city` and `metadata.*`.
    pub(super) fn accepted(&self) -> Vec<&'static str> {
        self.params.iter().flat_map(|group| group.split_whitespace()).chain(["expand.*"]).collect()
    }

    /// The tool that it usually calls. An invalid request is recorded as a bad call to this tool.
    pub(super) fn tool(&self) -> &'static str {
        match (self.action, self.resource) {
            (Action::Balance, _) => PAYMENTS_BALANCE,
            (Action::List | Action::Search | Action::Retrieve, resource) => resource.read_tool(),
            (Action::Create, Customer) => PAYMENTS_ADD_CUSTOMER,
            (Action::Create, Refund) => PAYMENTS_REFUND,
            (Action::Create, Transfer) => PAYMENTS_SEND,
            (Action::Create | Action::Confirm | Action::Capture | Action::Pay, _) => PAYMENTS_CHARGE,
            (Action::Update, PaymentIntent) => PaymentIntent.read_tool(),
            (Action::Update, _) => BILLING_UPDATE,
            (Action::Cancel, _) => BILLING_CANCEL,
        }
    }
}
