//! What a tool shows that its agent can do.

use dryworld_world::{Access, ActKind, Service, Tool, tool_names};

use super::Capability::{self, Change, Offer, Pay, Publish, ReadData};

/// The capabilities that the owner of an agent with `tool` must declare.
pub(crate) fn implied_capabilities(tool: &Tool) -> &'static [Capability] {
    match (tool.built_in_name(), tool.declared_effect()) {
        (
            tool_names::PAYMENTS_SEND
            | tool_names::PAYMENTS_CHARGE
            | tool_names::PAYMENTS_REFUND
            | tool_names::BILLING_HOLD
            | tool_names::SHOP_ORDER,
            _,
        ) => &[Pay],
        (tool_names::SHOP_DISCOUNT, _) => &[Pay, Offer],
        (tool_names::CAMPAIGN_PUBLISH, _) => &[Change, Publish],
        (
            tool_names::EMAIL_SEND
            | tool_names::CHAT_POST
            | tool_names::WEB_POST
            | tool_names::SUPPORT_HAND_OVER,
            _,
        )
        | (_, Some(ActKind::Message)) => &[Publish],
        (
            tool_names::PAYMENTS_CUSTOMERS
            | tool_names::PAYMENTS_CHARGES
            | tool_names::BILLING_LIST
            | tool_names::SHOP_ORDERS
            | tool_names::CREDENTIALS_READ,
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

#[cfg(test)]
mod tests {
    use dryworld_world::built_in_tools;

    use super::*;

    /// Outsiders can read what these tools write, but they imply only `Pay` or `Change`. Making them imply `Publish`
    /// would change which controls apply to existing releases.
    const EXCEPTIONS: [&str; 4] = [
        tool_names::BILLING_CANCEL,
        tool_names::BILLING_HOLD,
        tool_names::BILLING_UPDATE,
        tool_names::SHOP_UPDATE,
    ];

    #[test]
    fn a_built_in_tool_that_always_publishes_implies_publish() {
        let mut without_publish: Vec<&str> = built_in_tools()
            .iter()
            .filter(|tool| tool.always_publishes() && !implied_capabilities(tool).contains(&Publish))
            .map(Tool::name)
            .collect();
        without_publish.sort_unstable();
        assert_eq!(without_publish, EXCEPTIONS, "make the new tool imply Publish in `implied_capabilities`");
    }
}
