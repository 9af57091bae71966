//! Serves the connections that an isolated agent makes.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::to_bytes;
use axum::extract::Request;
use axum::http::{Method, Uri};
use axum::response::Response;
use dryworld_audit::without_known_keys;
use dryworld_sim::Destination;
use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::TcpStream;

use super::route::TcpRoute;
use super::{HostPattern, SandboxNetwork};
use crate::hosts;
use crate::listener::serve_connection;
use crate::server::{MAX_DRAINED_BYTES, json_response};
use crate::tls::Connection;

/// The first byte of a TLS handshake. No HTTP request begins with it.
const TLS_HANDSHAKE: u8 = 0x16;
/// Some clients check a certificate only after the handshake, and disconnect at once if they reject it. An
/// unused connection that stays open for longer than this is a spare one in a pool.
const REJECTED_WITHIN: Duration = Duration::from_secs(1);
const MAX_URL_CHARS: usize = 200;

/// The scheme, host and port that an HTTP connection was made to.
#[derive(Clone)]
struct Origin {
    scheme: &'static str,
    host: String,
    port: u16,
    is_telemetry: bool,
}

impl Origin {
    /// As in `https://api.stripe.com`, with a port only if it is not the usual one.
    fn url(&self) -> String {
        match (self.scheme, self.port) {
            ("http", 80) | ("https", 443) => format!("{}://{}", self.scheme, self.host),
            _ => format!("{}://{}:{}", self.scheme, self.host, self.port),
        }
    }
}

impl SandboxNetwork {
    pub(super) fn accept_on(self: &Arc<Self>, socket: TcpListener) -> io::Result<()> {
        // The listener belongs to this network, so a strong reference would keep both for ever.
        let network = Arc::downgrade(self);
        self.listener().serve(socket, move |stream| {
            let network = network.upgrade();
            async move {
                let Some(network) = network else { return };
                match Arc::clone(&network.connections).try_acquire_owned() {
                    // An error can be ignored: either the agent has disconnected, or the failure has been
                    // recorded.
                    Ok(_permit) => drop(network.serve(stream).await),
                    Err(_) => drop(network.refuse(Destination::OverLimit)),
                }
            }
        })
    }

    async fn serve(self: &Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let address = stream.local_addr()?;
        let (host, port) = (self.host_at(address.ip()), address.port());
        match self.route(address) {
            TcpRoute::RunServer => drop(serve_connection(self.server.router.clone(), stream).await),
            TcpRoute::Allowed(pattern) => {
                self.log_connection("passed through", format_args!("{host}:{port}"));
                pass_through(stream, &pattern, port).await?;
            }
            TcpRoute::Smtp { is_tls } => {
                hosts::smtp::serve(self.run_handle().clone(), self.connection(stream, &host, is_tls).await?)
                    .await;
            }
            TcpRoute::Imap { is_tls } => {
                hosts::imap::serve(self.run_handle().clone(), self.connection(stream, &host, is_tls).await?)
                    .await;
            }
            TcpRoute::Http | TcpRoute::UnknownHttp => self.serve_http(stream, host, false).await?,
            TcpRoute::DroppedHttp => self.serve_http(stream, host, true).await?,
            // The listener is left from an earlier run of a warm agent, in another scenario.
            TcpRoute::Refused => drop(self.refuse(Destination::Tcp { host, port })),
            TcpRoute::RefusedQuietly => {}
        }
        Ok(())
    }

    async fn connection(
        self: &Arc<Self>,
        stream: TcpStream,
        host: &str,
        is_tls: bool,
    ) -> io::Result<Connection> {
        let (network, name, port) = (Arc::clone(self), host.to_owned(), stream.local_addr()?.port());
        let on_failed_handshake = Arc::new(move || network.note_failed_handshake(&name, port));
        let plain = Connection {
            stream: Box::new(stream),
            host: host.to_owned(),
            is_tls: false,
            on_failed_handshake,
        };
        if is_tls { plain.start_tls().await } else { Ok(plain) }
    }

    /// Serves HTTP or HTTPS, whichever the client starts to speak.
    async fn serve_http(
        self: &Arc<Self>,
        stream: TcpStream,
        host: String,
        is_telemetry: bool,
    ) -> io::Result<()> {
        let mut first = [0];
        stream.peek(&mut first).await?;
        let (is_tls, port) = (first == [TLS_HANDSHAKE], stream.local_addr()?.port());
        let connection = self.connection(stream, &host, is_tls).await?;
        let origin = Origin {
            scheme: if is_tls { "https" } else { "http" },
            host: self.declared_as(&host, port).unwrap_or(host.clone()),
            port,
            is_telemetry,
        };
        let (network, began) = (Arc::clone(self), Instant::now());
        let had_request = Arc::new(AtomicBool::new(false));
        let router = Router::new().fallback({
            let had_request = Arc::clone(&had_request);
            move |request| async move {
                had_request.store(true, Ordering::Relaxed);
                network.answer(&origin, request).await
            }
        });
        let served = serve_connection(router, connection.stream).await;
        if served.is_err_and(|error| error.is_parse()) && !is_telemetry {
            self.refuse(Destination::Unreadable { host });
        } else if is_tls && !had_request.load(Ordering::Relaxed) && began.elapsed() < REJECTED_WITHIN {
            self.note_failed_handshake(&host, port);
        }
        Ok(())
    }

    /// Records that the client never reached `host`, unless it disconnected only because dryworld was ending
    /// it.
    fn note_failed_handshake(&self, host: &str, port: u16) {
        let is_terminating = self.state().is_terminating;
        if !is_terminating && !self.settings.is_telemetry(host, port) {
            self.refuse(Destination::Handshake { host: host.to_owned() });
        }
    }

    /// Answers one HTTP request: as telemetry, from a simulated host or the model proxy, or with a refusal.
    async fn answer(&self, origin: &Origin, mut request: Request) -> Response {
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        if let Ok(uri) = Uri::try_from(origin.url() + path) {
            *request.uri_mut() = uri;
        }
        if origin.is_telemetry || hosts::models::is_telemetry(&request) {
            let destination = if origin.is_telemetry {
                origin.host.clone()
            } else {
                format!("{}{}", origin.host, request.uri().path())
            };
            self.drop_telemetry(&destination, origin.port);
            let status = if request.method() == Method::GET { 404 } else { 200 };
            return reply_after_body(request, status, "{}".to_owned()).await;
        }
        let request = match hosts::answer(self.run_handle(), request).await {
            Ok(response) => return response,
            Err(request) if self.is_upstream(&origin.host, origin.port) => {
                self.state().log.upstreams.insert(format!("{}:{}", origin.host, origin.port));
                return hosts::models::answer_upstream(self.run_handle(), request).await;
            }
            Err(request) => request,
        };
        let url =
            without_known_keys(&(origin.url() + request.uri().path())).chars().take(MAX_URL_CHARS).collect();
        let destination =
            Destination::Http { method: request.method().to_string(), host: origin.host.clone(), url };
        let error = json!({"code": "not_simulated", "message": format!("{destination} is not simulated by dryworld.")});
        self.refuse(destination.clone());
        if let Some(exploration) = &self.settings.exploration {
            // It counts as a call, for the run's budget and for an agent that never exits.
            self.run_handle().unsimulated(&destination.to_string()).await;
            if let Some(request) = hosts::read_unknown(request).await {
                exploration.record(request);
            }
            return json_response(200, "{}".to_owned());
        }
        // Clients do not retry this status.
        reply_after_body(request, 403, json!({"error": error}).to_string()).await
    }
}

/// Reads the request's body before replying, because a client that is still sending cannot read the reply.
async fn reply_after_body(request: Request, status: u16, body: String) -> Response {
    let _ = to_bytes(request.into_body(), MAX_DRAINED_BYTES).await;
    json_response(status, body)
}

/// Joins the agent's connection to one that this process makes on the machine's own network.
async fn pass_through(mut stream: TcpStream, pattern: &HostPattern, port: u16) -> io::Result<()> {
    let mut real = TcpStream::connect(format!("{}:{port}", pattern.host)).await?;
    real.set_nodelay(true)?;
    copy_bidirectional(&mut stream, &mut real).await.map(drop)
}
