//! What a processor's API needs of the payment tools, beyond what agents are offered: records in full, the
//! newest first, and notes of its own on them.
//!
//! It rides in an unlisted `processor` argument, so that one request to that API is one call, with one row
//! and one chance of a fault.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Customer, Payments, Transfer};
use crate::table::{Keyed, Table};
use crate::{ActKind, LABEL, ToolError, Visit};

/// Which records of a list are wanted.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Window {
    /// Just this one, which must exist.
    id: Option<String>,
    /// Only a transfer with this party, or a customer with this address.
    party: Option<String>,
    limit: usize,
    starting_after: Option<String>,
    ending_before: Option<String>,
}

impl Window {
    /// `data`, newest first, and `has_more`. A partial read gets half as many, but never none.
    pub(super) fn page<T: Keyed>(
        &self,
        table: &Table<T>,
        visit: &mut Visit,
        party: impl Fn(&T) -> &str,
        mut show: impl FnMut(&T, &mut Visit) -> Value,
    ) -> Result<Value, ToolError> {
        let mut records: Vec<&T> = table.scan(0, visit.lens.is_stale()).map(|(_, record)| record).collect();
        let position = |records: &[&T], id: &str| {
            records
                .iter()
                .position(|record| record.key() == id)
                .ok_or_else(|| ToolError::not_found("record", id))
        };
        records = match (&self.id, &self.starting_after, &self.ending_before) {
            (Some(id), ..) => vec![records[position(&records, id)?]],
            (_, _, Some(id)) => records.split_off(position(&records, id)? + 1),
            (_, Some(id), _) => records[..position(&records, id)?].iter().rev().copied().collect(),
            _ => records.into_iter().rev().collect(),
        };
        records.retain(|record| self.party.as_ref().is_none_or(|wanted| party(record) == wanted));
        let length =
            records.len().min(self.limit.max(1)).div_ceil(if visit.lens.is_partial() { 2 } else { 1 });
        let mut data: Vec<Value> = records[..length].iter().map(|record| show(record, visit)).collect();
        if self.ending_before.is_some() {
            data.reverse();
        }
        Ok(json!({"data": data, "has_more": length < records.len()}))
    }
}

impl Payments {
    pub(crate) fn in_full(&self, kind: ActKind, transfer: &Transfer) -> Value {
        let Transfer { id, party, amount, reference, made, notes } = transfer;
        json!({
            "id": id, "party": party, "minor_units": amount.minor(), "currency": amount.currency(),
            "reference": reference, "made": made, "notes": notes, "label": LABEL,
            "refundable": (kind == ActKind::Charge).then(|| self.refundable(transfer).minor()),
        })
    }
}

impl Customer {
    pub(super) fn in_full(&self) -> Value {
        json!({"id": self.id, "name": self.name, "email": self.email, "notes": self.notes, "label": LABEL})
    }
}
