//! Accepts a run's connections, and can tell when every request that was ever sent has been read.
//!
//! An agent may send a call and exit without waiting. That call has still been made, so a run must not
//! close while it lies unread in a socket.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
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

/// Only a connection that was handed to a process outside the agent's tree stays open this long.
const MAX_DRAINING: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct HangUp;

/// Stands for closing the connection in place of any response.
pub(crate) fn hang_up() -> Response {
    let mut response = Response::default();
    response.extensions_mut().insert(HangUp);
    response
}

/// Serves one connection to its end, on a real socket or a simulated one.
pub(crate) async fn converse(router: Router, stream: impl AsyncRead + AsyncWrite + Unpin) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        let answering = router.call(request);
        async {
            let Ok(response) = answering.await;
            // An error makes hyper close the connection, with no byte sent.
            if response.extensions().get::<HangUp>().is_some() { Err("hung up") } else { Ok(response) }
        }
    });
    // Without `half_close`, a request whose sender has hung up would be dropped half-way. A `Date` header would
    // show the agent the wall clock.
    let mut builder = http1::Builder::new();
    drop(
        builder
            .half_close(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), service)
            .await,
    );
}

pub(crate) struct Listener {
    socket: std::net::TcpListener,
    acceptor: Acceptor,
}

#[derive(Clone)]
struct Acceptor {
    router: Router,
    connections: TaskTracker,
}

impl Acceptor {
    fn serve(&self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        self.connections.spawn(converse(self.router.clone(), stream));
    }
}

impl Listener {
    /// Serves `router` on loopback at `port`, or any if that is 0, until the current runtime is dropped.
    pub(crate) fn open(port: u16, router: Router) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nonblocking(true)?;
        let acceptor = Acceptor { router, connections: TaskTracker::new() };
        acceptor.connections.close();
        let (listener, each) = (TcpListener::from_std(socket.try_clone()?)?, acceptor.clone());
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => each.serve(stream),
                    // Out of descriptors, most likely, until some connection ends.
                    Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        });
        Ok(Self { socket, acceptor })
    }

    pub(crate) fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Waits until every connection made so far has been served to its end.
    pub(crate) async fn drained(&self) {
        while let Ok((stream, _)) = self.socket.accept() {
            if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream)) {
                self.acceptor.serve(stream);
            }
        }
        let _ = tokio::time::timeout(MAX_DRAINING, self.acceptor.connections.wait()).await;
    }
}
