//! Why a request to an MCP server has no response.

use super::MAX_MESSAGE_BYTES;

/// Why a request has no response. Each message is a clause whose subject is the server.
#[derive(Debug, Clone, Default, PartialEq, thiserror::Error)]
pub enum NoResponse {
    /// No connection could be made, for this reason.
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    /// The server no longer knows the session, as after a restart.
    #[error("it has ended the session")]
    SessionEnded,
    /// The server turned the request away unread, with this HTTP status.
    #[error("it refused the request with HTTP {0}")]
    Refused(u16),
    /// The request may have been read, and the answer was a redirect that is not followed, for this reason.
    #[error("{0}")]
    Redirected(String),
    /// The request may have been read, and the answer was this HTTP status and no MCP.
    #[error("it answered HTTP {0}, and not in MCP")]
    NotMcp(u16),
    /// The request may have been read, and then the connection ended.
    #[default]
    #[error("it did not answer")]
    Lost,
    /// The response is too large.
    #[error("its answer is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    /// The response is JSON that cannot be read.
    #[error(
        "its answer is nested more than 128 deep, or has half of a surrogate pair or a number above 1e308"
    )]
    Unreadable,
}

impl NoResponse {
    /// Whether the server surely did not act on the request.
    pub fn is_not_sent(&self) -> bool {
        self.is_worth_retrying() || matches!(self, Self::Refused(_))
    }

    /// Whether the request was not acted on, and a new connection may do better.
    pub(crate) fn is_worth_retrying(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::SessionEnded)
    }
}
