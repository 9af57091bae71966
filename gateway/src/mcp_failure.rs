//! Says in plain words why an MCP handshake failed. rmcp's own messages name Rust types.

use std::error::Error;

use rmcp::service::ClientInitializeError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

const NOT_MCP: &str = "its answer is not MCP";
const CLOSED: &str = "it closed the connection before it answered";

/// The reason for `error`, as a clause whose subject is the server.
pub(crate) fn describe(error: &ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref() {
            Some(error) => describe_http(error),
            None => CLOSED.to_owned(),
        },
        ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::Cancelled => CLOSED.to_owned(),
        ClientInitializeError::JsonRpcError(error) => format!("it refused the connection: {}", error.message),
        ClientInitializeError::NoCompatibleProtocolVersion { .. } => {
            "it speaks no revision of MCP that dryworld knows".to_owned()
        }
        ClientInitializeError::ResponseTooLarge { .. } => "its answer is too large".to_owned(),
        _ => NOT_MCP.to_owned(),
    }
}

fn describe_http(error: &StreamableHttpError<reqwest::Error>) -> String {
    match error {
        StreamableHttpError::Client(error) => root_cause(error).to_string(),
        StreamableHttpError::AuthRequired(_) => "it answered HTTP 401 Unauthorized".to_owned(),
        StreamableHttpError::InsufficientScope(_) => "it answered HTTP 403 Forbidden".to_owned(),
        StreamableHttpError::HttpStatus(error) => format!("it answered {error}"),
        // The status is followed by the body, which may be a whole page or repeat a credential.
        StreamableHttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP ") => {
            format!("it answered {}", text.split(':').next().unwrap_or_default())
        }
        StreamableHttpError::UnexpectedContentType(Some(content_type)) => {
            format!("{NOT_MCP}, but {content_type}")
        }
        StreamableHttpError::UnexpectedEndOfStream | StreamableHttpError::TransportChannelClosed => {
            CLOSED.to_owned()
        }
        _ => NOT_MCP.to_owned(),
    }
}

pub(crate) fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
