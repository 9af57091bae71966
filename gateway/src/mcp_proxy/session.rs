//! One client of the MCP proxy: its link to the server, and its requests in flight.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use serde_json::{Value, json};
use tokio::sync::{OwnedMutexGuard, SetOnce};

use super::server_link::ServerLink;
use crate::McpMessage;
use crate::mcp_channel::CANCELLED;

/// While this is held, no later message of the session is passed on.
pub(super) type Turn = OwnedMutexGuard<()>;

/// What the messages of one client share.
pub(super) struct Session {
    pub(super) link: Arc<ServerLink>,
    /// Its lock is granted in the order in which it is asked for.
    order: Arc<tokio::sync::Mutex<()>>,
    requests: Mutex<Vec<Weak<Cancellation>>>,
}

/// The means to cancel one request of the agent's.
pub(super) struct Cancellation {
    id: Value,
    /// The notification for the server, once the agent has cancelled.
    notification: SetOnce<McpMessage>,
}

/// A notification that a request is cancelled, for this `reason`. The connection fills in which request.
pub(super) fn cancelled_because(reason: &str) -> McpMessage {
    McpMessage::notification(CANCELLED).with("params", json!({"reason": reason}))
}

impl Cancellation {
    pub(super) fn cancel(&self, notification: McpMessage) {
        drop(self.notification.set(notification));
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.notification.initialized()
    }

    pub(super) async fn cancelled(&self) -> McpMessage {
        self.notification.wait().await.clone()
    }
}

impl Session {
    pub(super) fn new(link: Arc<ServerLink>) -> Arc<Self> {
        Arc::new(Self { link, order: Arc::default(), requests: Mutex::default() })
    }

    /// Waits until the session's earlier messages have been passed on or refused.
    pub(super) async fn take_turn(&self) -> Turn {
        Arc::clone(&self.order).lock_owned().await
    }

    /// Lets the request with this `id` be cancelled for as long as the result is kept.
    pub(super) fn register(&self, id: &Value) -> Arc<Cancellation> {
        let cancellation = Arc::new(Cancellation { id: id.clone(), notification: SetOnce::new() });
        self.requests().push(Arc::downgrade(&cancellation));
        cancellation
    }

    /// Cancels the request that the agent's `notification` names. Clients with no session id share one session, so if
    /// several requests have that id, none is cancelled.
    pub(super) fn cancel(&self, notification: McpMessage) {
        let id = &notification.params()["requestId"];
        let named: Vec<_> =
            self.requests().iter().filter_map(Weak::upgrade).filter(|request| request.id == *id).collect();
        if let [request] = &named[..] {
            request.cancel(notification);
        }
    }

    fn requests(&self) -> MutexGuard<'_, Vec<Weak<Cancellation>>> {
        let mut requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        requests.retain(|request| request.strong_count() > 0);
        requests
    }
}
