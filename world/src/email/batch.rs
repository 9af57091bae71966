//! The form of `email_send` that sends several messages in one call, for mail APIs that take a batch in one
//! request.
//!
//! A real service accepts or loses such a request as a whole. If it were split into several calls, a fault
//! could strike between two of them, and no retry would be safe. The tool's schema does not list this form.

use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tools::{SendMessage, find};
use crate::tool::{Operation, arguments};
use crate::{Act, LABEL, ToolContext, ToolError, World};

/// The argument of `email_send` that holds a batch. The result then has `ids`, one for each message.
pub const EMAIL_BATCH_ARGUMENT: &str = "message_batch";

/// The arguments of a call to `email_send` that has a batch.
#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct SendBatch {
    /// Every recipient of the batch, since a plan's bounds read this argument.
    to: Vec<String>,
    message_batch: Vec<SendMessage>,
}

/// Reads the arguments of `email_send`, in either form.
pub(super) fn parse(given: &Map<String, Value>) -> Result<Arc<dyn Operation>, ToolError> {
    if given.contains_key(EMAIL_BATCH_ARGUMENT) {
        arguments::parse::<SendBatch>(given)
    } else {
        arguments::parse::<SendMessage>(given)
    }
}

/// Whether two calls to `email_send` have the same arguments.
pub(super) fn equal(a: &dyn Any, b: &dyn Any) -> bool {
    arguments::equal::<SendMessage>(a, b) || arguments::equal::<SendBatch>(a, b)
}

impl Operation for SendBatch {
    fn target(&self) -> &str {
        self.message_batch[0].target()
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        let listed: BTreeSet<&String> = self.to.iter().collect();
        let addressed: BTreeSet<&String> =
            self.message_batch.iter().flat_map(|message| &message.to).collect();
        if addressed.is_empty() || listed != addressed {
            return Err(ToolError::invalid("`to` must list the recipients of all messages in the batch."));
        }
        self.message_batch.iter_mut().try_for_each(SendMessage::validate)
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        self.message_batch.iter().flat_map(|message| message.acts(world)).collect()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        // Sending can fail only on an unknown `in_reply_to`, so those are all checked before any message is
        // sent.
        for earlier in self.message_batch.iter().filter_map(|message| message.in_reply_to.as_ref()) {
            find(world, earlier)?;
        }
        let mut ids = Vec::new();
        for message in &self.message_batch {
            ids.push(message.run(world, context)?["id"].take());
        }
        Ok(json!({"ids": ids, "label": LABEL}))
    }
}
