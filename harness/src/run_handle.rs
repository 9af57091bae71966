//! The way from any request to the one loop that owns the run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::Extensions;
use axum::response::Response as HttpResponse;
use dryworld_gateway::ModelRequest;
use dryworld_sim::{Arguments, CallResponse, Form, Reply, TransportAction};
use dryworld_world::World;
use tokio::sync::{mpsc, oneshot};

use crate::{Interrupt, TaskInfo};

/// What the agent wants of its run.
pub(crate) enum AgentRequest {
    Call {
        tool: String,
        arguments: Arguments,
        reply: oneshot::Sender<CallReply>,
    },
    Prompt {
        request: Box<ModelRequest>,
        reply: oneshot::Sender<(HttpResponse, ReplyHold)>,
    },
    /// Something that nothing here offers. The sender is dropped once that has been noted.
    Unsimulated {
        request: String,
        noted: oneshot::Sender<()>,
    },
    /// A simulated API needs a fact in order to word a call. The agent is shown nothing.
    Peek(Box<dyn FnOnce(&World) + Send>),
}

impl AgentRequest {
    /// Whether it could have changed something, had the world been real.
    pub(crate) fn has_side_effects(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::Unsimulated { .. })
    }
}

/// For how long a reply is kept back in real time, unless its token is cancelled first.
pub(crate) type ReplyHold = Option<(Duration, Interrupt)>;

pub(crate) async fn wait_for_hold(hold: ReplyHold) {
    if let Some((span, released)) = hold {
        released.run_until_cancelled(tokio::time::sleep(span)).await;
    }
}

/// A call's reply, and how it is to reach the agent.
pub(crate) struct CallReply {
    pub(crate) reply: Reply,
    pub(crate) form: Form,
    pub(crate) repeated: bool,
    /// The HTTP status of the answer of an own tool or a web page.
    pub(crate) status: Option<u16>,
    /// Whether the reply is only the start of a body.
    pub(crate) is_cut_short: bool,
    pub(crate) hold: ReplyHold,
}

impl CallReply {
    pub(crate) fn plain(reply: Reply) -> Self {
        Self { reply, form: Form::Result, repeated: false, status: None, is_cut_short: false, hold: None }
    }

    /// `hold` is asked for only if the reply is to be held.
    pub(crate) fn from_response(
        CallResponse { reply, action: then, repeated, status, is_cut_short }: CallResponse,
        hold: impl FnOnce() -> ReplyHold,
    ) -> Self {
        let form = if let TransportAction::Fail(form) = then { form } else { Form::Result };
        Self { reply, form, repeated, status, is_cut_short, hold: (form == Form::Held).then(hold).flatten() }
    }
}

/// What changes from one run to the next on a server that outlives them.
pub(crate) struct CurrentRun {
    pub(crate) task_info: Arc<dyn TaskInfo>,
    /// What each simulated API remembers of the run, found by its type.
    api_state: Extensions,
}

impl CurrentRun {
    pub(crate) fn new(brief: Arc<dyn TaskInfo>) -> Self {
        Self { task_info: brief, api_state: Extensions::new() }
    }

    /// An API's own state. It starts as the default in each run, and outlives a crash of the agent.
    pub(crate) fn state<T: Default + Clone + Send + Sync + 'static>(&mut self) -> &mut T {
        self.api_state.get_or_insert_default()
    }
}

#[derive(Clone)]
pub(crate) struct RunHandle {
    pub(crate) current: Arc<Mutex<CurrentRun>>,
    /// Each comes with the life whose URL it was sent to, unless that was the server's lasting one.
    pub(crate) requests: mpsc::Sender<(Option<u64>, AgentRequest)>,
    pub(crate) instance: Option<u64>,
}

impl RunHandle {
    pub(crate) fn current(&self) -> MutexGuard<'_, CurrentRun> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the run is over, or the life that asks is.
    pub(crate) async fn request<T>(
        &self,
        incoming: impl FnOnce(oneshot::Sender<T>) -> AgentRequest,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.requests.send((self.instance, incoming(reply))).await.ok()?;
        answer.await.ok()
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Arguments) -> CallReply {
        let asked =
            self.request(|reply| AgentRequest::Call { tool: tool.to_owned(), arguments, reply }).await;
        let mut delivered = asked.unwrap_or_else(|| CallReply::plain(CallResponse::too_late().reply));
        wait_for_hold(delivered.hold.take()).await;
        delivered
    }

    pub(crate) async fn unsimulated(&self, request: &str) {
        self.request(|noted| AgentRequest::Unsimulated { request: request.to_owned(), noted }).await;
    }

    pub(crate) async fn peek<T: Send + 'static>(
        &self,
        look: impl FnOnce(&World) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        self.request(|reply| AgentRequest::Peek(Box::new(move |world| drop(reply.send(look(world)))))).await?
    }
}
