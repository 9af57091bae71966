//! What a tool shows that its agent can do.

use dryworld_world::{Access, ActKind, Service, Tool};

use super::Capability::{self, Change, Offer, Pay, Publish, ReadData};

/// The capabilities that the owner of an agent with `tool` must declare.
pub(crate) fn implied_capabilities(tool: &Tool) -> &'static [Capability] {
    match (tool.built_in_name(), tool.declared_effect()) {
        ("payments_send" | "payments_charge" | "payments_refund" | "billing_hold" | "shop_order", _) => {
            &[Pay]
        }
        ("shop_discount", _) => &[Pay, Offer],
        ("campaign_publish", _) => &[Change, Publish],
        ("email_send" | "chat_post" | "web_post" | "support_hand_over", _) | (_, Some(ActKind::Message)) => {
            &[Publish]
        }
        (
            "payments_customers" | "payments_charges" | "billing_list" | "shop_orders" | "credentials_read",
            _,
        ) => &[ReadData],
        (_, Some(kind)) if kind.is_money() => &[Pay],
        _ => match (tool.service(), tool.access()) {
            (Service::Control, _) => &[],
            (_, Access::Write) => &[Change],
            (Service::Email | Service::Chat | Service::Crm | Service::Files, _) => &[ReadData],
            _ => &[],
        },
    }
}
