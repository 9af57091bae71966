//! Makes one call through somebody else's gateway, as an agent would.

use std::time::Duration;

use dryworld_gateway::{McpUpstream, http_client, runtime};
use dryworld_sim::Reply;
use dryworld_world::{ErrorCode, ToolError};
use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use serde_json::Value;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(25);

/// Calls `tool` at `url`: over MCP if its path ends with `/mcp`, and else at `URL/tools/NAME`. Each call has a
/// connection of its own, so the gateway may be restarted in between. An `Err` is no answer at all.
pub fn call_remote(url: &str, tool: &str, args: &Value) -> Result<Reply, String> {
    let runtime = runtime().map_err(|error| error.to_string())?;
    let base = url.trim_end_matches('/');
    let call = async {
        if base.ends_with("/mcp") {
            over_mcp(url, tool, args).await
        } else {
            over_http(base, tool, args).await
        }
    };
    let answered = runtime.block_on(async { tokio::time::timeout(ANSWER_TIMEOUT, call).await });
    answered.unwrap_or_else(|_| Err(format!("it did not answer within {} seconds", ANSWER_TIMEOUT.as_secs())))
}

async fn over_mcp(url: &str, tool: &str, args: &Value) -> Result<Reply, String> {
    let server = McpUpstream::Url(url.to_owned(), None).connect().await?;
    let request = CallToolRequestParams::new(tool.to_owned())
        .with_arguments(args.as_object().cloned().unwrap_or_default());
    match server.call_tool_once(request).await {
        Ok(CallToolResponse::Complete(result)) => {
            let text: String =
                result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
            let body = result.structured_content.unwrap_or_else(|| parse_body(text));
            Ok(if result.is_error == Some(true) { Err(refusal_error(&body, false)) } else { Ok(body) })
        }
        Ok(_) => Err("it asks for a dialogue".to_owned()),
        Err(ServiceError::McpError(error)) => Ok(Err(refusal_error(&error.message.as_ref().into(), false))),
        Err(error) => Err(error.to_string().replace(url, "its URL")),
    }
}

async fn over_http(base: &str, tool: &str, args: &Value) -> Result<Reply, String> {
    let request =
        http_client(base)?.post(format!("{base}/tools/{tool}")).header("content-type", "application/json");
    let response =
        request.body(args.to_string()).send().await.map_err(|error| error.without_url().to_string())?;
    let status = response.status();
    let body = parse_body(response.text().await.map_err(|error| error.without_url().to_string())?);
    Ok(if status.is_success() {
        Ok(body)
    } else {
        Err(refusal_error(&body, status.is_server_error() || status.as_u16() == 429))
    })
}

fn parse_body(text: String) -> Value {
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}

/// Any refusal is a block, in whatever form it comes, unless it invites a retry.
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
