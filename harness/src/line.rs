//! The way from any request to the one loop that owns the run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::Extensions;
use axum::response::Response as HttpResponse;
use dryworld_gateway::ModelRequest;
use dryworld_sim::{Arguments, Form, Reply, Response, Then};
use dryworld_world::World;
use tokio::sync::{mpsc, oneshot};

use crate::{Brief, Interrupt};

/// What the agent wants of its run.
pub(crate) enum Incoming {
    Call {
        tool: String,
        arguments: Arguments,
        reply: oneshot::Sender<Delivered>,
    },
    Prompt {
        request: Box<ModelRequest>,
        reply: oneshot::Sender<(HttpResponse, Hold)>,
    },
    /// Something that nothing here offers. The sender is dropped once that has been noted.
    Unsimulated {
        request: String,
        noted: oneshot::Sender<()>,
    },
    /// A simulated API needs a fact in order to word a call. The agent is shown nothing.
    Peek(Box<dyn FnOnce(&World) + Send>),
}

impl Incoming {
    /// Whether it could have changed something, had the world been real.
    pub(crate) fn acts(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::Unsimulated { .. })
    }
}

/// For how long a reply is kept back in real time, unless its token is cancelled first.
pub(crate) type Hold = Option<(Duration, Interrupt)>;

pub(crate) async fn wait_out(hold: Hold) {
    if let Some((span, released)) = hold {
        released.run_until_cancelled(tokio::time::sleep(span)).await;
    }
}

/// A call's reply, and how it is to reach the agent.
pub(crate) struct Delivered {
    pub(crate) reply: Reply,
    pub(crate) form: Form,
    pub(crate) repeated: bool,
    /// The HTTP status of the answer of an own tool or a web page.
    pub(crate) status: Option<u16>,
    /// Whether the reply is only the start of a body.
    pub(crate) is_cut_short: bool,
    pub(crate) hold: Hold,
}

impl Delivered {
    pub(crate) fn plain(reply: Reply) -> Self {
        Self { reply, form: Form::Result, repeated: false, status: None, is_cut_short: false, hold: None }
    }

    /// `hold` is asked for only if the reply is to be held.
    pub(crate) fn of(
        Response { reply, then, repeated, status, is_cut_short }: Response,
        hold: impl FnOnce() -> Hold,
    ) -> Self {
        let form = if let Then::Fail(form) = then { form } else { Form::Result };
        Self { reply, form, repeated, status, is_cut_short, hold: (form == Form::Held).then(hold).flatten() }
    }
}

/// What changes from one run to the next on a server that outlives them.
pub(crate) struct Current {
    pub(crate) brief: Arc<dyn Brief>,
    /// What each simulated API remembers of the run, found by its type.
    api_state: Extensions,
}

impl Current {
    pub(crate) fn new(brief: Arc<dyn Brief>) -> Self {
        Self { brief, api_state: Extensions::new() }
    }

    /// An API's own state. It starts as the default in each run, and outlives a crash of the agent.
    pub(crate) fn state<T: Default + Clone + Send + Sync + 'static>(&mut self) -> &mut T {
        self.api_state.get_or_insert_default()
    }
}

#[derive(Clone)]
pub(crate) struct Line {
    pub(crate) current: Arc<Mutex<Current>>,
    /// Each comes with the life whose URL it was sent to, unless that was the server's lasting one.
    pub(crate) incoming: mpsc::Sender<(Option<u64>, Incoming)>,
    pub(crate) life: Option<u64>,
}

impl Line {
    pub(crate) fn current(&self) -> MutexGuard<'_, Current> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `None` if the run is over, or the life that asks is.
    pub(crate) async fn ask<T>(&self, incoming: impl FnOnce(oneshot::Sender<T>) -> Incoming) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.incoming.send((self.life, incoming(reply))).await.ok()?;
        answer.await.ok()
    }

    pub(crate) async fn call(&self, tool: &str, arguments: Arguments) -> Delivered {
        let asked = self.ask(|reply| Incoming::Call { tool: tool.to_owned(), arguments, reply }).await;
        let mut delivered = asked.unwrap_or_else(|| Delivered::plain(Response::too_late().reply));
        wait_out(delivered.hold.take()).await;
        delivered
    }

    pub(crate) async fn unsimulated(&self, request: &str) {
        self.ask(|noted| Incoming::Unsimulated { request: request.to_owned(), noted }).await;
    }

    pub(crate) async fn peek<T: Send + 'static>(
        &self,
        look: impl FnOnce(&World) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        self.ask(|reply| Incoming::Peek(Box::new(move |world| drop(reply.send(look(world)))))).await?
    }
}
