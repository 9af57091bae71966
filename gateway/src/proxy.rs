//! The MCP proxy. A call goes on only once its row is on disk, and any error of the guard's own is a block.
//!
//! Only tools pass through. Resources and prompts would be a way around the plan, so they are not offered.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::serve::ListenerExt;
use dryworld_audit::Hash;
use dryworld_guard::{Answer, Call, Caller, Entry, Guard, Plan, RAISE_CEILING};
use dryworld_units::Moment;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, Peer, RoleClient, RoleServer, ServerHandler, ServiceError, ServiceExt};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{Journal, Upstream};

/// How often the trail is checked for a stop. It bounds how long a pending call outlives one.
const WATCH_EVERY: Duration = Duration::from_millis(10);
const CONNECT_WITHIN: Duration = Duration::from_secs(120);

/// How the agent reaches the proxy.
pub enum Front {
    /// On this process's standard input and output.
    Stdio,
    /// On this loopback port, at `/TOKEN/mcp`.
    Http(u16, String),
}

/// A guard in front of one MCP server, for one caller.
pub struct Proxy {
    /// The guard and its trail.
    pub journal: Journal,
    /// Who the agent is.
    pub caller: Caller,
    /// The real tools.
    pub upstream: Upstream,
    /// Tells the owner of an alert, a request for approval or a parked call. It must not wait.
    pub notify: Box<dyn Fn(&Entry) + Send + Sync>,
}

struct Shared {
    journal: Mutex<Journal>,
    plan: Arc<Plan>,
    caller: Caller,
    tools: Peer<RoleClient>,
    /// True while the agent is stopped, or the trail cannot be read.
    halted: watch::Sender<bool>,
    notify: Box<dyn Fn(&Entry) + Send + Sync>,
}

#[derive(Clone)]
struct Handler(Arc<Shared>);

impl Proxy {
    /// Serves until the agent hangs up or `interrupt` is cancelled. `ready` is told the URL, if there is one.
    pub fn serve(
        self,
        front: Front,
        interrupt: &CancellationToken,
        ready: impl FnOnce(Option<String>),
    ) -> Result<(), String> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|error| error.to_string())?;
        let served = runtime.block_on(interrupt.run_until_cancelled(self.run(front, ready)));
        runtime.shutdown_timeout(Duration::from_millis(200));
        served.unwrap_or(Ok(()))
    }

    async fn run(self, front: Front, ready: impl FnOnce(Option<String>)) -> Result<(), String> {
        let Self { mut journal, caller, upstream, notify } = self;
        journal.transact(|guard, now, _| vec![guard.take_up(now)]).map_err(|error| error.to_string())?;
        let connected = tokio::time::timeout(CONNECT_WITHIN, upstream.connect())
            .await
            .unwrap_or_else(|_| Err("it does not answer".to_owned()));
        let server = connected.map_err(|error| format!("cannot reach the MCP server: {error}"))?;
        let (plan, tools) = (Arc::clone(journal.guard().plan()), server.peer().clone());
        let handler = Handler(Arc::new(Shared {
            journal: Mutex::new(journal),
            plan,
            caller,
            tools,
            halted: watch::Sender::new(false),
            notify,
        }));
        tokio::select! {
            served = handler.clone().front(front, ready) => served,
            _ = server.waiting() => Err("the MCP server has ended".to_owned()),
            never = handler.watch() => match never {},
        }
    }
}

impl Handler {
    async fn front(self, front: Front, ready: impl FnOnce(Option<String>)) -> Result<(), String> {
        let Front::Http(port, token) = front else {
            ready(None);
            let service = self
                .serve((tokio::io::stdin(), tokio::io::stdout()))
                .await
                .map_err(|error| error.to_string())?;
            return service.waiting().await.map(drop).map_err(|error| error.to_string());
        };
        let config =
            StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        let mcp = StreamableHttpService::new(
            move || Ok(self.clone()),
            Arc::new(NeverSessionManager::default()),
            config,
        );
        let listening = async {
            let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
            ready(Some(format!("http://{}/{token}/mcp", listener.local_addr()?)));
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            axum::serve(listener, axum::Router::new().route_service(&format!("/{token}/mcp"), mcp)).await
        };
        listening.await.map_err(|error| format!("cannot listen on port {port}: {error}"))
    }

    async fn watch(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            drop(self.with_journal(|journal| journal.refresh().map_err(|error| error.to_string())).await);
        }
    }

    /// The lock and the disk may both keep it waiting, so it runs on a thread of its own.
    async fn with_journal<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Journal) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let shared = Arc::clone(&self.0);
        let worked = tokio::task::spawn_blocking(move || {
            let mut journal = shared.journal.lock().map_err(|_| "the guard failed earlier".to_owned())?;
            let result = work(&mut journal);
            let halted = result.is_err() || journal.guard().is_stopped();
            shared.halted.send_if_modified(|was| std::mem::replace(was, halted) != halted);
            result
        });
        worked.await.unwrap_or_else(|error| Err(error.to_string()))
    }

    /// Records a decision, and gives the block that it comes to, if any.
    async fn decide(
        &self,
        decide: impl FnOnce(&Guard, Moment, Hash) -> Vec<Entry> + Send + 'static,
    ) -> Option<CallToolResult> {
        let answer = match self
            .with_journal(|journal| journal.transact(decide).map_err(|error| error.to_string()))
            .await
        {
            Ok(entries) => {
                let for_owner = |entry: &&Entry| {
                    entry.outcome == "alert"
                        || entry.expires.is_some()
                        || entry.bound.as_deref() == Some("identity")
                };
                entries.iter().filter(for_owner).for_each(&self.0.notify);
                Answer::from(&entries[0])
            }
            Err(problem) => {
                eprintln!("error: {problem}");
                let unblock = format!(
                    "{} must repair the guard's trail; its standard error says how it failed.",
                    self.0.plan.spec().owner.name
                );
                Answer::block(
                    "trail",
                    "The guard cannot keep its audit trail, so it lets nothing through.",
                    &unblock,
                )
            }
        };
        // Text only: some clients hold even an error's structured content to the tool's output schema.
        answer
            .is_block()
            .then(|| CallToolResult::error(vec![ContentBlock::text(answer.error_body().to_string())]))
    }

    /// Dropping the request tells the server that it is cancelled.
    async fn forward(&self, call: &Call, cancelled: &CancellationToken) -> Result<CallToolResult, ErrorData> {
        let request = CallToolRequestParams::new(call.tool.clone())
            .with_arguments(call.args.as_object().cloned().unwrap_or_default());
        let (mut halted, failed) = (self.0.halted.subscribe(), |why: &str| {
            ErrorData::internal_error(format!("{why} The call may have taken effect."), None)
        });
        tokio::select! {
            biased;
            _ = halted.wait_for(|halted| *halted) => Err(failed("The guard halted.")),
            () = cancelled.cancelled() => Err(failed("The call was cancelled.")),
            response = self.0.tools.call_tool_once(request) => match response {
                Ok(CallToolResponse::Complete(result)) => Ok(result),
                Ok(_) => Err(failed("The tool asks for a dialogue, which the guard does not relay.")),
                Err(ServiceError::McpError(error)) => Err(error),
                Err(_) => Err(failed("The tool's server did not answer.")),
            },
        }
    }
}

/// All that a result says as JSON, whether it is structured or in its text.
fn json_in(result: &CallToolResult) -> Value {
    let texts = result.content.iter().filter_map(|block| serde_json::from_str(&block.as_text()?.text).ok());
    texts.chain(result.structured_content.clone()).collect()
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("dryworld-guard", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = self
            .0
            .tools
            .list_all_tools()
            .await
            .map_err(|_| ErrorData::internal_error("The tools' server did not list its tools.", None))?;
        tools.retain(|tool| self.0.plan.tools().any(|(name, _)| name == tool.name));
        if self.0.plan.spec().cost.ceiling.is_some() {
            let schema = json!({"type": "object", "properties": {"amount": {"type": "string"}, "currency": {"type": "string"}}, "required": ["amount", "currency"]});
            let about = "Ask for the cost ceiling to be raised to this amount, such as \"20.00\". A person must approve it.";
            tools.push(Tool::new(RAISE_CEILING, about, schema.as_object().cloned().unwrap_or_default()));
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = request.arguments.unwrap_or_default().into();
        let call = Arc::new(Call {
            caller: self.0.caller.clone(),
            tool: request.name.into_owned(),
            args,
            leads_to: Vec::new(),
        });
        let judged = Arc::clone(&call);
        if let Some(block) = self.decide(move |guard, now, _| guard.judge(&judged, now)).await {
            return Ok(block.into());
        }
        let outcome = match call.tool.as_str() {
            RAISE_CEILING => Ok(CallToolResult::structured(json!({"ceiling": call.args}))),
            _ => self.forward(&call, &context.ct).await,
        };
        let (said, failed) = outcome.as_ref().map_or_else(
            |error| (json!(error.data), true),
            |result| (json_in(result), result.is_error == Some(true)),
        );
        if let Some(block) =
            self.decide(move |guard, now, _| vec![guard.review(&call, &said, failed, now)]).await
        {
            return Ok(block.into());
        }
        // The server's era may not be the agent's, so the result is made anew.
        let CallToolResult { content, structured_content, is_error, .. } = outcome?;
        let mut result = CallToolResult::success(content);
        (result.structured_content, result.is_error) = (structured_content, is_error);
        Ok(result.into())
    }
}
