//! The keys of a plan file at which a slip of the hand would let the agent do more.
//!
//! Elsewhere a slip permits less, and shows as a block. A plan inside a repro file or a store is not checked for these.

use dryworld_input::{Document, InputError};

/// With no value, each of these bounds nothing.
const BOUNDS: [&str; 23] = [
    "owner.key",
    "approvers.key",
    "locations",
    "window",
    "window.*",
    "egress_class",
    "data",
    "data.*",
    "credentials",
    "cost",
    "cost.ceiling",
    "cost.per_call",
    "money",
    "money.per_action",
    "money.daily",
    "money.total",
    "limits",
    "limits.*",
    "protections",
    "protections.*",
    "freezes",
    "tools.*.*",
    "tools.*.user.*",
];

/// Each of these lists what is forbidden or checked, so an item that matches nothing lets more through.
const RESTRICTING_LISTS: [&str; 9] = [
    "data.*",
    "credentials",
    "freezes.tools",
    "tools.*.target",
    "tools.*.path",
    "tools.*.url",
    "tools.*.to",
    "tools.*.model",
    "tools.*.reached",
];

pub(super) fn refuse_slips(document: &Document) -> Result<(), InputError> {
    document.refuse_blank_values(&BOUNDS)?;
    document.refuse_joined_items(&RESTRICTING_LISTS)
}
