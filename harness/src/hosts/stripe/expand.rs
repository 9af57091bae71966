//! `expand`, which puts linked objects in place of their ids. They are read from the world with no call of their own.

use dryworld_world::RecordKind;
use serde_json::Value;

use super::error::RequestError;
use super::objects::{AccountView, list};
use super::params::invalid;
use super::resource::Resource::{
    self, Charge, Customer, Dispute, Invoice, PaymentIntent, PaymentMethod, Refund, Subscription, Transfer,
};
use super::routes::{Action, Route};

const MAX_DEPTH: usize = 4;

/// A field of a Stripe object that `expand` can replace by the object that it refers to.
struct ExpandableField {
    from: Resource,
    /// Its path in the object, where `data` stands for each item of a list.
    path: &'static str,
    to: LinkTarget,
}

/// What an expandable field refers to.
#[derive(Clone, Copy)]
enum LinkTarget {
    /// The field is an id, or null.
    One(Resource),
    /// The field is null until it is expanded. Then it lists the records of this kind whose party is the object.
    Many(Resource),
    /// The field is always shown in full, so expanding it changes nothing.
    Shown,
}

const fn link(from: Resource, path: &'static str, to: LinkTarget) -> ExpandableField {
    ExpandableField { from, path, to }
}

/// The expandable fields. The first match is used, so `payments.data.payment.payment_intent` must come before
/// `payments`.
static LINKS: &[ExpandableField] = &[
    link(Charge, "customer", LinkTarget::One(Customer)),
    link(Charge, "invoice", LinkTarget::One(Invoice)),
    link(Charge, "payment_intent", LinkTarget::One(PaymentIntent)),
    link(Charge, "refunds", LinkTarget::Many(Refund)),
    link(Customer, "invoice_settings.default_payment_method", LinkTarget::One(PaymentMethod)),
    link(Customer, "subscriptions", LinkTarget::Many(Subscription)),
    link(Dispute, "charge", LinkTarget::One(Charge)),
    link(Dispute, "payment_intent", LinkTarget::One(PaymentIntent)),
    link(Invoice, "charge", LinkTarget::One(Charge)),
    link(Invoice, "customer", LinkTarget::One(Customer)),
    link(Invoice, "lines", LinkTarget::Shown),
    link(Invoice, "parent.subscription_details.subscription", LinkTarget::One(Subscription)),
    link(Invoice, "payment_intent", LinkTarget::One(PaymentIntent)),
    link(Invoice, "payments.data.payment.payment_intent", LinkTarget::One(PaymentIntent)),
    link(Invoice, "payments", LinkTarget::Shown),
    link(Invoice, "subscription", LinkTarget::One(Subscription)),
    link(PaymentIntent, "customer", LinkTarget::One(Customer)),
    link(PaymentIntent, "invoice", LinkTarget::One(Invoice)),
    link(PaymentIntent, "latest_charge", LinkTarget::One(Charge)),
    link(PaymentIntent, "payment_method", LinkTarget::One(PaymentMethod)),
    link(PaymentMethod, "customer", LinkTarget::One(Customer)),
    link(Refund, "charge", LinkTarget::One(Charge)),
    link(Refund, "payment_intent", LinkTarget::One(PaymentIntent)),
    link(Subscription, "customer", LinkTarget::One(Customer)),
    link(Subscription, "default_payment_method", LinkTarget::One(PaymentMethod)),
    link(Subscription, "items.data.price", LinkTarget::Shown),
    link(Subscription, "latest_invoice", LinkTarget::One(Invoice)),
    link(Transfer, "reversals", LinkTarget::Shown),
];

/// One path of `expand`, such as `data.latest_charge.customer`.
pub(super) struct Expansion {
    /// Whether it applies to each item of a list.
    of_list: bool,
    links: Vec<&'static ExpandableField>,
}

/// What follows `first` in the dotted `path`, if it starts with that.
fn after<'a>(path: &'a str, first: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(first)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') }
}

impl Expansion {
    pub(super) fn read(path: &str, route: &Route) -> Result<Self, RequestError> {
        let unsupported = || RequestError::NotSimulated(format!(" with `{path}` in `expand`"));
        let of_list = matches!(route.action, Action::List | Action::Search);
        let mut rest = path;
        if route.action == Action::Balance || path == "total_count" {
            return Err(unsupported());
        } else if of_list {
            let message = || format!("This property cannot be expanded ({path}). Try 'data.{path}'.");
            rest = after(path, "data").ok_or_else(|| invalid("expand", message(), None))?;
        }
        let (mut links, mut from) = (Vec::new(), route.resource);
        while !rest.is_empty() {
            let mut candidates = LINKS.iter().filter(|link| link.from == from);
            let (link, remainder) =
                candidates.find_map(|link| Some((link, after(rest, link.path)?))).ok_or_else(unsupported)?;
            links.push(link);
            (from, rest) = match link.to {
                LinkTarget::One(to) => (to, remainder),
                LinkTarget::Many(to) if !remainder.is_empty() => {
                    (to, after(remainder, "data").ok_or_else(unsupported)?)
                }
                _ if remainder.is_empty() => (from, remainder),
                _ => return Err(unsupported()),
            };
            if links.len() > MAX_DEPTH {
                return Err(invalid(
                    "expand",
                    format!("An expansion cannot be more than {MAX_DEPTH} levels deep."),
                    None,
                ));
            }
        }
        Ok(Self { of_list, links })
    }

    /// The kinds of object that it shows.
    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        self.links.iter().filter_map(|link| match link.to {
            LinkTarget::One(resource) | LinkTarget::Many(resource) => Some(resource),
            LinkTarget::Shown => None,
        })
    }

    pub(super) fn apply(&self, response: &mut Value, view: &AccountView) -> Result<(), RequestError> {
        let objects = if self.of_list { fields_at(response, "data") } else { vec![response] };
        objects.into_iter().try_for_each(|object| expand(object, &self.links, view))
    }
}

fn expand(object: &mut Value, links: &[&ExpandableField], view: &AccountView) -> Result<(), RequestError> {
    let Some((link, deeper)) = links.split_first() else { return Ok(()) };
    let own_id = object["id"].as_str().unwrap_or_default().to_owned();
    for field in fields_at(object, link.path) {
        match link.to {
            LinkTarget::One(resource) => {
                if let Some(id) = field.as_str()
                    && let Some(linked) = view.find(resource, id)?
                {
                    *field = linked;
                }
                expand(field, deeper, view)?;
            }
            LinkTarget::Many(resource) => {
                if field.is_null() {
                    let url = format!("/v1/{}s/{own_id}/{}", link.from.name(), link.path);
                    let records = belonging_to(&own_id, resource.kind(), view);
                    *field = list(
                        &url,
                        records.map(|record| view.object(resource, &record)).collect::<Result<_, _>>()?,
                    );
                }
                for item in fields_at(field, "data") {
                    expand(item, deeper, view)?;
                }
            }
            LinkTarget::Shown => {}
        }
    }
    Ok(())
}

/// The records whose party is `id`, newest first, apart from subscriptions that have ended.
fn belonging_to(id: &str, kind: RecordKind, view: &AccountView) -> impl Iterator<Item = Value> {
    view.records
        .all(kind)
        .into_iter()
        .rev()
        .filter(move |record| record["party"] == id && record["status"] != "canceled")
}

/// The values at the dotted `path`. A step that reaches an array goes on in each of its items.
fn fields_at<'a>(object: &'a mut Value, path: &str) -> Vec<&'a mut Value> {
    let mut found = vec![object];
    for step in path.split('.') {
        let mut next = Vec::new();
        for value in found.into_iter().filter_map(|value| value.get_mut(step)) {
            match value {
                Value::Array(items) => next.extend(items),
                other => next.push(other),
            }
        }
        found = next;
    }
    found
}
