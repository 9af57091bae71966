//! Accepts a run's connections, and can tell when every request that was sent has been read.
//!
//! An agent may send a call and exit without waiting for the reply. That call has still been made, so a run
//! must not close while it is unread in a socket.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::TaskTracker;

/// How long to wait for connections to end. Only one that was passed to a process outside the agent's tree
/// stays open this long.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The marker on a response that is not to be sent.
#[derive(Clone)]
struct HangUp;

/// A response that makes the server close the connection without sending anything.
pub(crate) fn hang_up() -> Response {
    let mut response = Response::default();
    response.extensions_mut().insert(HangUp);
    response
}

/// Whether `response` came from [`hang_up`].
pub(crate) fn is_hang_up(response: &Response) -> bool {
    response.extensions().get::<HangUp>().is_some()
}

/// Serves one connection to its end, on a real socket or a simulated one.
pub(crate) async fn serve_connection(
    router: Router,
    stream: impl AsyncRead + AsyncWrite + Unpin,
) -> hyper::Result<()> {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        let answering = router.call(request);
        async {
            let Ok(response) = answering.await;
            // An error makes hyper close the connection, with no byte sent.
            if is_hang_up(&response) { Err("hung up") } else { Ok(response) }
        }
    });
    // Without `half_close`, a request would be dropped half-way if its sender had disconnected. A `Date`
    // header would show the agent the wall clock.
    let mut builder = http1::Builder::new();
    builder.half_close(true).auto_date_header(false).serve_connection(TokioIo::new(stream), service).await
}

/// A set of listening sockets, with all their open connections. Clones share them.
#[derive(Clone)]
pub(crate) struct Listener {
    sockets: Arc<Mutex<Vec<ListeningSocket>>>,
    connections: TaskTracker,
}

/// One socket of a [`Listener`].
struct ListeningSocket {
    socket: std::net::TcpListener,
    /// Starts to serve one connection.
    start: Arc<dyn Fn(TcpStream) + Send + Sync>,
}

impl Listener {
    pub(crate) fn new() -> Self {
        let connections = TaskTracker::new();
        connections.close();
        Self { sockets: Arc::default(), connections }
    }

    /// Accepts connections on `socket` and passes each to `serve`, until the current runtime is dropped.
    pub(crate) fn serve<Served: Future<Output: Send> + Send + 'static>(
        &self,
        socket: std::net::TcpListener,
        serve: impl Fn(TcpStream) -> Served + Send + Sync + 'static,
    ) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        let listener = TcpListener::from_std(socket.try_clone()?)?;
        let connections = self.connections.clone();
        let start = Arc::new(move |stream: TcpStream| {
            let _ = stream.set_nodelay(true);
            connections.spawn(serve(stream));
        });
        self.sockets().push(ListeningSocket { socket, start: start.clone() });
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => start(stream),
                    // Most likely this process is out of file descriptors, until some connection ends.
                    Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        });
        Ok(())
    }

    /// Waits until every connection made so far has been served to its end, including those not accepted yet.
    pub(crate) async fn drained(&self) {
        for ListeningSocket { socket, start } in self.sockets().iter() {
            while let Ok((stream, _)) = socket.accept() {
                if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
                    start(stream);
                }
            }
        }
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.connections.wait()).await;
    }

    fn sockets(&self) -> MutexGuard<'_, Vec<ListeningSocket>> {
        self.sockets.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
