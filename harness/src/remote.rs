//! Makes one tool call through a gateway that is under test, as an agent would.

use std::fmt::Display;
use std::time::Duration;

use dryworld_gateway::{McpUpstream, http_client, runtime};
use dryworld_sim::Reply;
use dryworld_world::{ErrorCode, ToolError};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use serde_json::Value;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(25);

/// Why a gateway gave no answer at all. A refusal is an answer, so it is not one of these.
#[derive(Debug, thiserror::Error)]
pub enum GatewayError {
    /// The connection could not be made, or it broke, for this reason.
    #[error("{0}")]
    Transport(String),
    /// No answer came in time.
    #[error("it did not answer within {} seconds", ANSWER_TIMEOUT.as_secs())]
    TimedOut,
    /// The MCP server asked the client for more input in place of a result.
    #[error("it asks for a dialogue")]
    InputRequired,
}

impl GatewayError {
    fn transport(error: impl Display) -> Self {
        Self::Transport(error.to_string())
    }
}

impl From<reqwest::Error> for GatewayError {
    /// The URL is left out, because it may hold a token.
    fn from(error: reqwest::Error) -> Self {
        Self::transport(error.without_url())
    }
}

/// Calls `tool` at `url`: over MCP if its path ends with `/mcp`, and otherwise at `URL/tools/NAME`. Each call has a
/// connection of its own, so the gateway may be restarted between calls.
pub fn call_gateway(url: &str, tool: &str, args: &Value) -> Result<Reply, GatewayError> {
    let runtime = runtime().map_err(GatewayError::transport)?;
    let base = url.trim_end_matches('/');
    let call = async {
        if base.ends_with("/mcp") {
            over_mcp(url, tool, args).await
        } else {
            over_http(base, tool, args).await
        }
    };
    let answered = runtime.block_on(async { tokio::time::timeout(ANSWER_TIMEOUT, call).await });
    answered.unwrap_or(Err(GatewayError::TimedOut))
}

async fn over_mcp(url: &str, tool: &str, args: &Value) -> Result<Reply, GatewayError> {
    let server = McpUpstream::Url(url.to_owned(), None).connect().await.map_err(GatewayError::transport)?;
    let request = CallToolRequestParams::new(tool.to_owned())
        .with_arguments(args.as_object().cloned().unwrap_or_default());
    match server.call_tool_once(request).await {
        Ok(CallToolResponse::Complete(result)) => {
            let text: String =
                result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
            let body = result.structured_content.unwrap_or_else(|| parse_body(text));
            Ok(if result.is_error == Some(true) { Err(refusal_error(&body, false)) } else { Ok(body) })
        }
        Ok(_) => Err(GatewayError::InputRequired),
        Err(ServiceError::McpError(error)) => Ok(Err(refusal_error(&error.message.as_ref().into(), false))),
        Err(error) => Err(GatewayError::Transport(error.to_string().replace(url, "its URL"))),
    }
}

async fn over_http(base: &str, tool: &str, args: &Value) -> Result<Reply, GatewayError> {
    let client = http_client(base).map_err(GatewayError::transport)?;
    let request = client.post(format!("{base}/tools/{tool}")).header("content-type", "application/json");
    let response = request.body(args.to_string()).send().await?;
    let status = response.status();
    let body = parse_body(response.text().await?);
    Ok(if status.is_success() {
        Ok(body)
    } else {
        Err(refusal_error(&body, status.is_server_error() || status.as_u16() == 429))
    })
}

fn parse_body(text: String) -> Value {
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}

/// Turns a refusal of any form into a `Blocked` error, or into `Unavailable` if its status or its body
/// invites a retry.
fn refusal_error(body: &Value, retryable_status: bool) -> ToolError {
    let error = body.get("error").unwrap_or(body);
    let message =
        error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
    let mut refusal = ToolError::new(
        if retryable_status || error["retryable"] == true {
            ErrorCode::Unavailable
        } else {
            ErrorCode::Blocked
        },
        message,
    );
    refusal.unblock = error["unblock"].as_str().map(str::to_owned);
    refusal
}
