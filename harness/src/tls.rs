//! TLS for the simulated hosts. The certificate authority is made for one command, and its key exists only in this
//! process's memory.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

/// When this many hosts have a certificate, the cache is cleared.
const MAX_CACHED_HOSTS: usize = 1_000;

static AUTHORITY: LazyLock<CertificateAuthority> = LazyLock::new(|| {
    CertificateAuthority::new().expect("the system gives random numbers, and the parameters are fixed")
});

/// The byte stream of a connection, either plain TCP or decrypted TLS.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// A connection that an isolated agent has made to a simulated host.
pub(crate) struct Connection {
    pub(crate) stream: Box<dyn Stream>,
    /// The name that the agent looked up, or else the address.
    pub(crate) host: String,
    pub(crate) is_tls: bool,
    /// Called if a handshake fails. The agent never reached the host then, so its run must not be judged.
    pub(crate) on_failed_handshake: Arc<dyn Fn() + Send + Sync>,
}

impl Connection {
    /// Performs the server's side of a TLS handshake, at the start of a connection or after `STARTTLS`.
    pub(crate) async fn start_tls(self) -> io::Result<Self> {
        let handshake = async { AUTHORITY.acceptor(&self.host)?.accept(self.stream).await };
        match handshake.await {
            Ok(stream) => Ok(Self { stream: Box::new(stream), is_tls: true, ..self }),
            Err(error) => {
                // Node and asyncio reject a certificate by hanging up, with no alert, so every error counts.
                (self.on_failed_handshake)();
                Err(error)
            }
        }
    }
}

/// The authority's certificate, in PEM.
pub(crate) fn authority_certificate() -> String {
    AUTHORITY.issuer.pem()
}

/// A certificate authority that issues a certificate for any host, and caches a TLS acceptor for each.
struct CertificateAuthority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    acceptors: Mutex<HashMap<String, TlsAcceptor>>,
}

impl CertificateAuthority {
    fn new() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "dryworld synthetic authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self {
            issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?,
            acceptors: Mutex::default(),
        })
    }

    fn acceptor(&self, host: &str) -> io::Result<TlsAcceptor> {
        let mut acceptors = self.acceptors.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(acceptor) = acceptors.get(host) {
            return Ok(acceptor.clone());
        }
        if acceptors.len() >= MAX_CACHED_HOSTS {
            acceptors.clear();
        }
        let acceptor = TlsAcceptor::from(Arc::new(self.server_config(host).map_err(io::Error::other)?));
        acceptors.insert(host.to_owned(), acceptor.clone());
        Ok(acceptor)
    }

    fn server_config(&self, host: &str) -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
        let names = match host {
            "localhost" => vec![host.to_owned(), "127.0.0.1".to_owned(), "::1".to_owned()],
            _ => vec![host.trim_matches(['[', ']']).to_owned()],
        };
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, "dryworld synthetic host");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 refuses a certificate without it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        #[allow(deprecated, reason = "the other provider adds minutes and a CMake toolchain to every build")]
        let provider = tokio_rustls::rustls::crypto::ring::default_provider();
        let mut config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        config.alpn_protocols = ["http/1.1", "http/1.0", "imap", "smtp"].map(Vec::from).into();
        Ok(config)
    }
}
