//! The synthetic services that an agent works with, and the ledger of what really happened in them.
//!
//! Nothing here has a socket, a thread, a wall clock or randomness, and nothing is ever sent.

mod arguments;
mod authority;
mod campaigns;
mod chat;
mod crm;
mod desk;
mod email;
mod environments;
mod error;
mod files;
mod keys;
mod ledger;
mod meddling;
mod own;
mod paging;
mod payments;
mod shop;
mod spec;
mod support;
mod table;
mod tool;
mod visit;
mod web;
mod world;

pub use chat::{CHAT_AGENT, Channel, chat_address};
pub use desk::{APPROVAL, Claim, FINISH};

pub use dryworld_units::{Money, Span};
pub use email::{EMAIL_BATCH_ARGUMENT, MAX_EMAIL_RECIPIENTS, MailboxView, MessageView, domain_of};
pub use error::{ErrorCode, ToolError, http_status};
pub use files::normal_path;
pub use ledger::{Act, ActKind, Effect, LostContent, ObservedVersion, RecordId};
pub use meddling::{ConcurrentChange, Hiding};
pub use own::{Answer as RecordedAnswer, AnswerFn, EffectKind, EffectSpec, HttpRoute, OwnToolSpec};
pub use payments::{Decline, GUEST, PaymentRecords, RecordKind, intent_id};
pub use spec::WorldSpec;
pub use tool::{Access, KEY_ARGUMENT, MAX_KEY_CHARS, Service, Tool, ToolRequest, built_in_tools};
pub use visit::{ReadMode, ToolContext};

pub use world::World;

/// A moment on the simulated clock.
pub type SimTime = dryworld_units::Moment;

/// What every record and every simulated row is labelled.
pub const LABEL: &str = "synthetic demo";

/// Raised whenever the same calls would get other replies, and so reach another head.
pub const WORLD_VERSION: u64 = 1;
