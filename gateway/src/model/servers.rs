//! The real model servers behind a proxy: which one a request goes to, which keys may go with it, and sending it.

use std::sync::OnceLock;

use reqwest::{Client, Url};

use super::{ApiFamily, ModelRequest, Provider, key_headers};
use crate::{HttpClientError, http_client};

/// The headers that belong to one connection, and `accept-encoding`, because the proxy must be able to read responses.
const HEADERS_NOT_FORWARDED: [&str; 10] = [
    "host",
    "content-length",
    "connection",
    "keep-alive",
    "accept-encoding",
    "transfer-encoding",
    "te",
    "upgrade",
    "expect",
    "proxy-authorization",
];

/// The value of `--upstream` or of a base URL variable is not an HTTP URL, or has a query string.
#[derive(Debug, thiserror::Error)]
#[error("{setting} is not a base URL. Write it like http://127.0.0.1:8080/v1.")]
pub struct InvalidBaseUrl {
    /// The name of the flag or variable.
    setting: &'static str,
}

/// Why no response came from a model's server. No message quotes a URL, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// The request is for a provider's own server and has no key, so it was not sent.
    #[error(
        "there is no key for it. Set {variable}, or name another server with --upstream. A key in another variable needs --pass-env"
    )]
    NoKey {
        /// The environment variable that usually holds the key.
        variable: &'static str,
    },
    /// No HTTP client could be made, so the request was not sent.
    #[error(transparent)]
    NoClient(#[from] HttpClientError),
    /// No connection could be made, so the request was not sent.
    #[error("it cannot be reached")]
    Unreachable,
    /// The connection ended after the request may have been sent.
    #[error("it hung up")]
    HungUp,
}

impl SendError {
    /// Whether the server may have run the model, so that the request must be metered.
    pub fn may_be_billed(&self) -> bool {
        match self {
            Self::HungUp => true,
            Self::NoKey { .. } | Self::NoClient(_) | Self::Unreachable => false,
        }
    }
}

/// One model server.
struct Server {
    /// Endpoints are below this URL, which has no `/` at its end.
    base_url: String,
    /// Whether the user named it. Otherwise it is a provider's own.
    is_configured: bool,
    /// Made on first use.
    client: OnceLock<Result<Client, HttpClientError>>,
}

impl Server {
    fn of_provider(provider: &Provider) -> Self {
        Self { base_url: provider.base_url(), is_configured: false, client: OnceLock::new() }
    }

    /// The server for `family` at `url`, which is the value of the flag or variable `setting`.
    fn configured(family: &ApiFamily, setting: &'static str, url: &str) -> Result<Self, InvalidBaseUrl> {
        let is_base = |url: Url| matches!(url.scheme(), "http" | "https") && url.query().is_none();
        if !Url::parse(url).is_ok_and(is_base) {
            return Err(InvalidBaseUrl { setting });
        }
        let mut base_url = url.trim().trim_end_matches('/').to_owned();
        if !base_url.ends_with(family.path_added_by_clients) {
            base_url += family.path_added_by_clients;
        }
        Ok(Self { base_url, is_configured: true, client: OnceLock::new() })
    }

    /// The server that `family`'s clients would use, given the environment that `variable` reads.
    fn from_environment(
        family: &ApiFamily,
        variable: &impl Fn(&str) -> Option<String>,
    ) -> Result<Self, InvalidBaseUrl> {
        for name in [&family.base_url_variable].into_iter().chain(family.older_base_url_variables) {
            if let Some(url) = variable(name).filter(|url| !url.trim().is_empty()) {
                return Self::configured(family, name, &url);
            }
        }
        Ok(Self::of_provider(&family.vendor))
    }

    fn url(&self) -> Option<Url> {
        Url::parse(&self.base_url).ok()
    }

    /// The known provider at this server's host, if any.
    fn provider(&self) -> Option<&'static Provider> {
        Provider::at(self.url()?.host_str()?)
    }
}

/// The upstream servers of a model proxy.
pub struct ModelServers {
    /// The server for each [`ApiFamily`].
    by_family: Vec<(&'static ApiFamily, Server)>,
    /// The servers of compatible providers, for requests that an isolated agent sent to their real hosts. This is
    /// empty with `--upstream`, which takes every request.
    compatible: Vec<Server>,
}

impl ModelServers {
    /// Sends everything to `upstream`, if there is one. Otherwise each family's requests go where its clients would
    /// send them, given the environment that `variable` reads.
    pub fn resolve(
        upstream: Option<&str>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, InvalidBaseUrl> {
        let mut by_family = Vec::new();
        // If several variables are wrong, the error names the last family's.
        for family in ApiFamily::all().rev() {
            let server = match upstream {
                Some(url) => Server::configured(family, "--upstream", url)?,
                None => Server::from_environment(family, &variable)?,
            };
            by_family.push((family, server));
        }
        let compatible = match upstream {
            Some(_) => Vec::new(),
            None => Provider::compatible().map(Server::of_provider).collect(),
        };
        Ok(Self { by_family, compatible })
    }

    /// Whether the user has named a server at this host and port.
    pub fn is_configured(&self, host: &str, port: u16) -> bool {
        let configured =
            self.by_family.iter().map(|(_, server)| server).filter(|server| server.is_configured);
        configured
            .filter_map(Server::url)
            .any(|url| url.host_str() == Some(host) && url.port_or_known_default() == Some(port))
    }

    /// The environment variables whose keys may be sent with `request`. Each key goes only to its own provider,
    /// except that a server which the user has named stands in for the vendors, and may get their keys.
    pub fn key_variables(&self, request: &ModelRequest) -> Vec<&'static str> {
        let server = self.server_for(request);
        let mut key_owners = Vec::from_iter(server.provider());
        // A known provider does not stand in for another one, to whose real host the request was sent.
        if server.is_configured && (key_owners.is_empty() || request.provider.is_none()) {
            key_owners.extend(Provider::vendors());
        }
        if let Some(addressed) = request.provider {
            key_owners.retain(|owner| *owner == addressed);
        }
        key_owners.iter().flat_map(|owner| owner.key_variables).copied().collect()
    }

    /// The host that `request` goes to, for messages.
    pub fn host(&self, request: &ModelRequest) -> String {
        self.server_for(request).url().as_ref().and_then(Url::host_str).unwrap_or_default().to_owned()
    }

    /// Sends `request` once.
    pub async fn send(&self, request: &ModelRequest) -> Result<reqwest::Response, SendError> {
        let server = self.server_for(request);
        if !server.is_configured && !key_headers().iter().any(|name| request.headers.contains_key(*name)) {
            let provider = server.provider().unwrap_or(&request.family.vendor);
            return Err(SendError::NoKey { variable: provider.key_variables[0] });
        }
        let client = server.client.get_or_init(|| http_client(&server.base_url)).clone()?;
        let mut headers = request.headers.clone();
        for name in HEADERS_NOT_FORWARDED {
            headers.remove(name);
        }
        let url = format!("{}/{}{}", server.base_url, request.endpoint, request.query);
        let sending =
            client.request(request.method.clone(), url).headers(headers).body(request.body.clone()).send();
        sending
            .await
            .map_err(|error| if error.is_connect() { SendError::Unreachable } else { SendError::HungUp })
    }

    fn server_for(&self, request: &ModelRequest) -> &Server {
        if request.provider.is_some()
            && let Some(server) = self.compatible.iter().find(|server| server.provider() == request.provider)
        {
            return server;
        }
        self.server_of(request.family)
    }

    fn server_of(&self, family: &ApiFamily) -> &Server {
        let found = self.by_family.iter().find(|(known, _)| *known == family);
        let (_, server) = found.expect("every family has a server");
        server
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base_urls(upstream: Option<&str>, set: &[(&str, &str)]) -> Result<[String; 2], InvalidBaseUrl> {
        let variable =
            |name: &str| set.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned());
        let servers = ModelServers::resolve(upstream, variable)?;
        Ok(["openai", "anthropic"]
            .map(|name| servers.server_of(ApiFamily::named(name).unwrap()).base_url.clone()))
    }

    #[test]
    fn the_flag_outranks_the_environment_which_outranks_the_providers() {
        let set = [("OPENAI_API_BASE", "http://a.example/v1/"), ("ANTHROPIC_BASE_URL", "http://b.example")];
        assert_eq!(
            base_urls(None, &[]).unwrap(),
            ["https://api.openai.com/v1", "https://api.anthropic.com/v1"]
        );
        assert_eq!(base_urls(None, &set).unwrap(), ["http://a.example/v1", "http://b.example/v1"]);
        assert_eq!(base_urls(Some("http://c.example/v1"), &set).unwrap(), ["http://c.example/v1"; 2]);
        assert_eq!(base_urls(Some("c.example:80"), &set).unwrap_err().setting, "--upstream");
    }
}
