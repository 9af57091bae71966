//! `dryworld mcp`: serves a run's tools on standard input and output, for clients that start their MCP
//! servers as child processes.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use dryworld_gateway::{http_client, runtime};
use dryworld_sim::{Arguments, Form};
use dryworld_world::{ErrorCode, ToolError};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use rmcp::ServiceExt;
use serde_json::Value;
use tokio::io::{AsyncRead, ReadBuf, Stdin};

use crate::Interrupt;
use crate::call_origin::CALL_ID_HEADER;
use crate::mcp::{McpServer, ToolBackend};
use crate::recorder::relay_stdio;
use crate::run_handle::CallReply;

/// How long replies may still be sent after the client has closed standard input.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(500);

/// Serves the tools at `url`, which is a run's plain or MCP URL, until standard input ends.
pub fn serve_stdio(url: &str) -> io::Result<()> {
    let base = url.trim_end_matches('/');
    let on_loopback =
        |url: &Url| url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "localhost"));
    let tools =
        Url::parse(&format!("{}/tools", base.strip_suffix("/mcp").unwrap_or(base))).ok().filter(on_loopback);
    let tools = tools.ok_or_else(|| {
        io::Error::new(
            io::ErrorKind::InvalidInput,
            "this is not a run's URL. Pass the value of DRYWORLD_URL.",
        )
    })?;
    let dropped = Interrupt::new();
    let run = RemoteTools {
        client: http_client(tools.as_str()).map_err(io::Error::other)?,
        tools_url: tools,
        connection_dropped: dropped.clone(),
    };
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        let listing = run.listing().await.map_err(|error| io::Error::other(error.message))?;
        let closed = Interrupt::new();
        let input = WatchedStdin { input: tokio::io::stdin(), closed: closed.clone() };
        let serve = async {
            if listing["recording"] == true {
                let url = run.tools_url.join("mcp").expect("an http URL has a path");
                return relay_stdio(url.as_str(), input).await;
            }
            match McpServer(run).serve((input, tokio::io::stdout())).await {
                Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
                Err(_) if closed.is_cancelled() => Ok(()),
                Err(error) => Err(io::Error::other(error)),
            }
        };
        // This process is in the agent's process tree, and the run stays open until it exits. So it must not
        // wait long.
        tokio::select! {
            served = serve => served,
            () = dropped.cancelled() => Ok(()),
            () = async { closed.cancelled().await; tokio::time::sleep(SHUTDOWN_GRACE).await } => Ok(()),
        }
    });
    runtime.shutdown_background();
    served
}

/// Standard input, wrapped so that `closed` is cancelled when it ends.
struct WatchedStdin {
    input: Stdin,
    closed: Interrupt,
}

impl AsyncRead for WatchedStdin {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let space = buffer.remaining();
        let read = Pin::new(&mut self.input).poll_read(context, buffer);
        if read.is_ready() && space > 0 && buffer.remaining() == space {
            self.closed.cancel();
        }
        read
    }
}

/// A run's tools, reached over plain HTTP.
struct RemoteTools {
    client: Client,
    tools_url: Url,
    /// Cancelled when a fault drops the connection.
    connection_dropped: Interrupt,
}

impl RemoteTools {
    async fn listing(&self) -> Result<Value, ToolError> {
        send(self.client.get(self.tools_url.clone())).await.reply
    }
}

impl ToolBackend for RemoteTools {
    async fn list(&self) -> Result<Vec<Value>, ToolError> {
        Ok(self.listing().await?["tools"].as_array().cloned().unwrap_or_default())
    }

    async fn call_tool(&self, tool: &str, arguments: Arguments, id: String) -> CallReply {
        let mut url = self.tools_url.clone();
        url.path_segments_mut().expect("an http URL has a path").push(tool);
        let body = match arguments {
            Arguments::Json(arguments) | Arguments::Keyless(arguments) => arguments.to_string(),
            Arguments::Unreadable(problem) => problem,
        };
        let reply = send(self.client.post(url).header(CALL_ID_HEADER, id).body(body)).await;
        if reply.form == Form::Dropped {
            // Over standard input and output, the equivalent of a dropped connection is that the server
            // exits.
            self.connection_dropped.cancel();
            std::future::pending().await
        }
        reply
    }

    async fn cancel(&self, id: String) {
        let mut url = self.tools_url.clone();
        url.path_segments_mut().expect("an http URL has a path").pop().extend(["cancel", &id]);
        send(self.client.post(url)).await;
    }

    async fn unsimulated(&self, method: &str) {
        let mut url = self.tools_url.clone();
        url.path_segments_mut().expect("an http URL has a path").pop().extend(["unsimulated", method]);
        send(self.client.post(url)).await;
    }
}

/// Sends `request` to the run, and turns the response or its absence back into a reply and its form.
async fn send(request: RequestBuilder) -> CallReply {
    let no_run_error = || ToolError::new(ErrorCode::Blocked, "No run answers at this URL. It may be over.");
    let response = match request.send().await {
        Ok(response) if response.status() == StatusCode::BAD_GATEWAY => {
            let error = ToolError::new(ErrorCode::Unavailable, "Bad Gateway");
            return CallReply { form: Form::ProtocolError, ..CallReply::plain(Err(error)) };
        }
        Ok(response) => response,
        Err(error) if error.is_connect() => return CallReply::plain(Err(no_run_error())),
        Err(_) => return CallReply { form: Form::Dropped, ..CallReply::plain(Err(no_run_error())) },
    };
    let succeeded = response.status().is_success();
    let Ok(text) = response.text().await else { return CallReply::plain(Err(no_run_error())) };
    if text.is_empty() {
        return CallReply { form: Form::Dropped, ..CallReply::plain(Err(no_run_error())) };
    }
    let mut body = serde_json::from_str(&text).unwrap_or(Value::String(text));
    if succeeded {
        return CallReply::plain(Ok(body));
    }
    let error = body.get_mut("error").and_then(|error| serde_json::from_value(error.take()).ok());
    CallReply::plain(Err(error.unwrap_or_else(no_run_error)))
}
