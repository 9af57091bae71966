//! The synthetic services that an agent works with, and the ledger of what really happened in them.
//!
//! Nothing here has a socket, a thread, a wall clock or randomness, and nothing is ever sent.

mod authority;
pub mod backend;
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
mod text_index;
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
