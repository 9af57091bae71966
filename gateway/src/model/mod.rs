//! The model APIs on the wire, for both model proxies: the live guard's and the simulated one in `harness`.
//!
//! What an API's requests and responses look like is in [`api`], with one file for each. Hosts, keys and environment
//! variables are in [`providers`]. The other modules work with any API.
//!
//! Bodies are forwarded byte for byte, unless one of a plan's protections finds something in them.

mod alter;
mod api;
mod billing;
mod filter;
mod http;
mod json;
mod log;
mod made_up;
mod message;
mod options;
mod prompt;
mod providers;
mod request;
mod response;
mod response_text;
mod route;
mod scripted;
mod servers;
mod stored;
mod usage_request;

pub use alter::{Alteration, Argument};
pub use api::{ModelApi, ModelRequestKind, model_api_at};
pub use filter::{FilterDecision, ModelFilter};
pub use http::{is_stream, model_blocked, model_error, model_response, retry_delay};
pub use log::{ResponseSource, log_model_request};
pub use made_up::{ForgottenResponse, stable_id};
pub use message::{MessageKind, ModelMessage};
pub use prompt::{OfferedTool, PromptText};
pub use providers::{ApiFamily, Provider, key_headers};
pub use request::{ModelRequest, UnsupportedReason, UnsupportedRequest};
pub use response::{ParsedResponse, RequestedTool, answering_model};
pub use servers::{InvalidBaseUrl, ModelServers, SendError};
pub use stored::{StoredAnswer, StoredRequest};
pub(crate) use usage_request::UsageHider;

/// The size limit of a request to a model, and of a response.
pub const MAX_MODEL_BYTES: usize = 32 << 20;
