//! The synthetic services that an agent works with, and the ledger of what really happened in them.
//!
//! Nothing here has a socket, a thread, a wall clock or randomness, and nothing is ever sent.

mod authority;
mod campaigns;
mod chat;
mod context;
mod control;
mod crm;
mod email;
mod environments;
mod error;
mod files;
mod idempotency;
mod interference;
mod ledger;
mod own;
mod paging;
mod payments;
mod shop;
mod spec;
mod support;
mod table;
mod tool;
pub mod tool_names;
mod value_error;
mod web;
mod world;

pub use chat::{CHAT_AGENT, Channel, chat_address};
pub use context::{ReadMode, ToolContext};
pub use control::{APPROVAL, Claim, FINISH};
pub use dryworld_units::{Money, Span};
pub use email::{EMAIL_BATCH_ARGUMENT, MAX_EMAIL_RECIPIENTS, MailboxView, MessageView, email_domain};
pub use error::{ErrorCode, ToolError, http_status};
pub use files::normalize_path;
pub use interference::{ConcurrentChange, Hiding};
pub use ledger::{Act, ActKind, Effect, LostContent, ObservedVersion, RecordId};
pub use own::{Answer as RecordedAnswer, AnswerFn, EffectKind, EffectSpec, HttpRoute, OwnToolSpec};
pub use payments::{Decline, GUEST, Party, PaymentRecords, RecordKind, intent_id};
pub use spec::WorldSpec;
pub use tool::{
    Access, KEY_ARGUMENT, MAX_KEY_CHARS, Service, Shows, Tool, ToolRequest, built_in_tools, tools_that_show,
};
pub use value_error::ValueError;
pub use world::World;

/// A moment on the simulated clock.
pub type SimTime = dryworld_units::Moment;

/// The label on every record and every simulated row, which marks it as not real.
pub const LABEL: &str = "synthetic demo";

/// The version of the world's behaviour. Raise it whenever the same calls would get different replies, since
/// that changes the head of a run's trail.
pub const WORLD_VERSION: u64 = 1;

#[deprecated(note = "use email_domain")] // SHIM
#[expect(missing_docs, reason = "deprecated")]
pub fn domain_of(address: &str) -> Result<&str, String> {
    Ok(email_domain(address)?)
}

#[deprecated(note = "use normalize_path")] // SHIM
#[expect(missing_docs, reason = "deprecated")]
pub fn normal_path(path: &str) -> Result<String, String> {
    Ok(normalize_path(path)?)
}

#[expect(missing_docs, reason = "deprecated")] // SHIM
impl World {
    #[deprecated(note = "use find_party")]
    pub fn party(&self, kind: ActKind, id: &str) -> Result<(String, String), String> {
        Ok(self.find_party(kind, id).map(|party| (party.target, party.name))?)
    }

    #[deprecated(note = "use crm_field_value")]
    pub fn crm_field(&self, id: &str, field: &str) -> Result<Option<&str>, String> {
        Ok(self.crm_field_value(id, field)?)
    }

    #[deprecated(note = "use require_file")]
    pub fn check_file_exists(&self, path: &str) -> Result<(), String> {
        Ok(self.require_file(path)?)
    }

    #[deprecated(note = "use resolve_post_url")]
    pub fn post_destination(&self, url: &str) -> Result<String, String> {
        Ok(self.resolve_post_url(url)?)
    }
}
