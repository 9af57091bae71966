//! The channel from the HTTP handlers to the one loop that owns the run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::{Extensions, HeaderMap};
use axum::response::Response as HttpResponse;
use dryworld_gateway::ModelRequest;
use dryworld_sim::{Arguments, CallResponse, Form, Reply, TransportAction};
use dryworld_world::World;
use tokio::sync::{mpsc, oneshot};

use crate::call_origin::CallOrigin;
use crate::{Interrupt, TaskInfo};

/// A request from the agent, which a handler passes to the run's loop.
pub(crate) enum AgentRequest {
    /// A call to a tool.
    Call { tool: String, arguments: Arguments, origin: CallOrigin, reply: oneshot::Sender<CallReply> },
    /// The agent cancels the call with this id. `_noted` is dropped once the run has recorded that.
    Cancel { id: String, _noted: oneshot::Sender<()> },
    /// A call to the model.
    Prompt { request: Box<ModelRequest>, reply: oneshot::Sender<(HttpResponse, ReplyHold)> },
    /// A request for something that is not simulated. `noted` is dropped once the run has recorded that.
    Unsimulated { request: String, noted: oneshot::Sender<()> },
    /// A simulated API reads the world in order to translate a request into a call. The agent sees none of
    /// it.
    Peek(Box<dyn FnOnce(&World) + Send>),
}

impl AgentRequest {
    /// Whether it could have changed something, had the world been real.
    pub(crate) fn has_side_effects(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::Unsimulated { .. })
    }
}

/// An [`AgentRequest`] in the run's queue.
pub(crate) struct QueuedRequest {
    /// The instance whose URL it was sent to, or `None` for the server's own URL.
    pub(crate) instance: Option<u64>,
    pub(crate) request: AgentRequest,
}

/// A delay of a reply in real time, so that the agent's client times out.
pub(crate) struct Hold {
    pub(crate) duration: Duration,
    /// Cancelled to end the delay early.
    pub(crate) release: Interrupt,
}

/// The delay of a reply, or `None` if it is sent at once.
pub(crate) type ReplyHold = Option<Hold>;

pub(crate) async fn wait_for_hold(hold: ReplyHold) {
    if let Some(Hold { duration, release }) = hold {
        release.run_until_cancelled(tokio::time::sleep(duration)).await;
    }
}

/// A call's reply, and how it is to reach the agent.
pub(crate) struct CallReply {
    pub(crate) reply: Reply,
    /// How an error is delivered, for example as a dropped connection.
    pub(crate) form: Form,
    /// Whether it repeats the reply to an earlier call with the same idempotency key.
    pub(crate) repeated: bool,
    /// The HTTP status, if the reply is from a web page or from one of the user's own tools.
    pub(crate) status: Option<u16>,
    /// The headers of an HTTP backend's own answer.
    pub(crate) headers: Vec<(String, String)>,
    /// Whether the reply is only the start of a body.
    pub(crate) is_cut_short: bool,
    pub(crate) hold: ReplyHold,
}

impl CallReply {
    /// A reply that is sent at once, in the ordinary way.
    pub(crate) fn plain(reply: Reply) -> Self {
        Self {
            reply,
            form: Form::Result,
            repeated: false,
            status: None,
            headers: Vec::new(),
            is_cut_short: false,
            hold: None,
        }
    }

    /// Converts the episode's response. `hold` is called only if the reply is to be held back.
    pub(crate) fn from_response(
        CallResponse { reply, action, repeated, status, headers, is_cut_short, .. }: CallResponse,
        hold: impl FnOnce() -> ReplyHold,
    ) -> Self {
        let form = if let TransportAction::Fail(form) = action { form } else { Form::Result };
        let hold = if form == Form::Held { hold() } else { None };
        Self { reply, form, repeated, status, headers, is_cut_short, hold }
    }
}

/// The part of a server's state that belongs to the current run. A warm agent's server outlives many runs.
pub(crate) struct CurrentRun {
    pub(crate) task_info: Arc<dyn TaskInfo>,
    /// Each simulated API's state for this run, keyed by its type.
    api_state: Extensions,
}

impl CurrentRun {
    pub(crate) fn new(task_info: Arc<dyn TaskInfo>) -> Self {
        Self { task_info, api_state: Extensions::new() }
    }

    /// An API's own state. It starts as the default in each run, and outlives a crash of the agent.
    pub(crate) fn state<T: Default + Clone + Send + Sync + 'static>(&mut self) -> &mut T {
        self.api_state.get_or_insert_default()
    }
}

/// A handler's connection to the run. It sends requests to the run's loop, and waits for the replies.
#[derive(Clone)]
pub(crate) struct RunHandle {
    pub(crate) current: Arc<Mutex<CurrentRun>>,
    pub(crate) requests: mpsc::Sender<QueuedRequest>,
    /// The instance whose URL the HTTP request was sent to, or `None` for the server's own URL.
    pub(crate) instance: Option<u64>,
    /// What goes with each call that is made through this handle.
    pub(crate) origin: CallOrigin,
}

impl RunHandle {
    /// This handle, for the calls of a request with these `headers`.
    pub(crate) fn with_headers(&self, headers: &HeaderMap) -> Self {
        Self { origin: CallOrigin::from_headers(headers), ..self.clone() }
    }

    /// Reports that the agent has cancelled its call with this `id`.
    pub(crate) async fn cancel(&self, id: String) {
        self.request(|noted| AgentRequest::Cancel { id, _noted: noted }).await;
    }

    pub(crate) fn current(&self) -> MutexGuard<'_, CurrentRun> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends a request and waits for its reply. `None` if the run is over, or the instance that asks has
    /// ended.
    pub(crate) async fn request<T>(
        &self,
        make_request: impl FnOnce(oneshot::Sender<T>) -> AgentRequest,
    ) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.requests
            .send(QueuedRequest { instance: self.instance, request: make_request(reply) })
            .await
            .ok()?;
        answer.await.ok()
    }

    /// Calls a tool, and waits out any hold on its reply.
    pub(crate) async fn call(&self, tool: &str, arguments: Arguments) -> CallReply {
        let answered = self
            .request(|reply| AgentRequest::Call {
                tool: tool.to_owned(),
                arguments,
                origin: self.origin.clone(),
                reply,
            })
            .await;
        let mut call_reply = answered.unwrap_or_else(|| CallReply::plain(CallResponse::too_late().reply));
        wait_for_hold(call_reply.hold.take()).await;
        call_reply
    }

    /// Reports that the agent has asked for something that is not simulated.
    pub(crate) async fn unsimulated(&self, request: &str) {
        self.request(|noted| AgentRequest::Unsimulated { request: request.to_owned(), noted }).await;
    }

    /// Reads the world with `look`, without making a call. `None` if there is no world, or the run is over.
    pub(crate) async fn peek<T: Send + 'static>(
        &self,
        look: impl FnOnce(&World) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        self.request(|reply| AgentRequest::Peek(Box::new(move |world| drop(reply.send(look(world)))))).await?
    }
}
