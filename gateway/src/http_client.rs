//! The HTTP client for every request that dryworld sends.

use std::sync::Arc;

/// Why no HTTP client could be made.
#[derive(Debug, Clone, thiserror::Error)]
pub enum HttpClientError {
    /// The server's URL cannot be parsed.
    #[error("this is not a URL: {0}")]
    InvalidUrl(url::ParseError),
    /// The client could not be set up, for example because the system's certificates cannot be loaded.
    #[error("{0}")]
    Build(Arc<reqwest::Error>),
}

/// A client for `url` that follows no redirect, never sends a request twice, and uses no proxy to reach loopback.
pub fn http_client(url: &str) -> Result<reqwest::Client, HttpClientError> {
    build_client(url, |builder| builder)
}

/// The same as [`http_client`], apart from what `configure` changes.
pub(crate) fn build_client(
    url: &str,
    configure: impl FnOnce(reqwest::ClientBuilder) -> reqwest::ClientBuilder,
) -> Result<reqwest::Client, HttpClientError> {
    // This fails only if the provider is already installed.
    #[allow(deprecated, reason = "the other provider adds minutes and a CMake toolchain to every build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let parsed = reqwest::Url::parse(url).map_err(HttpClientError::InvalidUrl)?;
    let mut builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    if matches!(parsed.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        builder = builder.no_proxy();
    }
    if parsed.scheme() == "http" {
        // Loading the system's certificates takes longer than most runs.
        builder = builder.tls_certs_only([]);
    }
    configure(builder).build().map_err(|error| HttpClientError::Build(Arc::new(error)))
}
