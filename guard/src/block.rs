//! Why a call may not go on, and what would unblock it.

use crate::Guard;

pub(crate) struct Block {
    pub(crate) bound: &'static str,
    pub(crate) reason: String,
    pub(crate) unblock: String,
}

impl Block {
    pub(crate) fn new(bound: &'static str, reason: impl Into<String>, unblock: impl Into<String>) -> Self {
        Self { bound, reason: reason.into(), unblock: unblock.into() }
    }
}

pub(crate) type Checked = Result<(), Block>;

impl Guard {
    /// A block that only the owner can lift, by doing `what`.
    pub(crate) fn block_until_owner(&self, bound: &'static str, reason: String, what: &str) -> Checked {
        Err(Block::new(bound, reason, format!("{} must {what}.", self.plan.spec().owner.name)))
    }
}
