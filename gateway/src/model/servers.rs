//! The real model servers behind a proxy: which one a request goes to, which keys may go with it, and sending it.

use std::sync::OnceLock;

use reqwest::{Client, Url};

use super::providers::{AZURE, GEMINI, split_azure_endpoint};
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
    /// The provider has no host that is the same for everybody, and the user has named none.
    #[error("its URL is not known. Set {variable}, or name a server with --upstream")]
    NoServer {
        /// The environment variable that usually holds the URL.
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
            Self::NoKey { .. } | Self::NoServer { .. } | Self::NoClient(_) | Self::Unreachable => false,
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
    fn of_provider(provider: &Provider) -> Option<Self> {
        Some(Self { base_url: provider.base_url()?, is_configured: false, client: OnceLock::new() })
    }

    /// The server for `family` at `url`, which is the value of the flag or variable `setting`.
    fn configured(family: &ApiFamily, setting: &'static str, url: &str) -> Result<Self, InvalidBaseUrl> {
        let is_base = |url: Url| matches!(url.scheme(), "http" | "https") && url.query().is_none();
        // One `--upstream` serves every family, so it may end with the path of another.
        let mut url = url.trim().trim_end_matches('/');
        if *family == AZURE {
            url = split_azure_endpoint(url).0.trim_end_matches("/v1");
        } else if *family == GEMINI {
            url = url.trim_end_matches("/v1beta/openai").trim_end_matches("/v1beta").trim_end_matches("/v1");
        }
        if !Url::parse(url).is_ok_and(is_base) {
            return Err(InvalidBaseUrl { setting });
        }
        let mut base_url = url.to_owned();
        if !base_url.ends_with(family.path_added_by_clients) {
            base_url += family.path_added_by_clients;
        }
        Ok(Self { base_url, is_configured: true, client: OnceLock::new() })
    }

    /// The server that `family`'s clients would use, given the environment that `variable` reads.
    fn from_environment(
        family: &ApiFamily,
        variable: &impl Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, InvalidBaseUrl> {
        for name in [&family.base_url_variable].into_iter().chain(family.older_base_url_variables) {
            if let Some(url) = variable(name).filter(|url| !url.trim().is_empty()) {
                let server = Self::configured(family, name, &url);
                // A wrong variable of a less usual provider matters only once a request is for that provider.
                return if ApiFamily::usual().contains(&family) { server.map(Some) } else { Ok(server.ok()) };
            }
        }
        Ok(Self::of_provider(&family.vendor))
    }

    fn url(&self) -> Option<Url> {
        Url::parse(&self.base_url).ok()
    }

    /// The known provider at this server's host, if any.
    fn provider(&self) -> Option<&'static Provider> {
        let url = self.url()?;
        Provider::serving(url.host_str()?, url.path())
    }

    fn host(&self) -> Option<String> {
        self.url()?.host_str().map(str::to_owned)
    }
}

/// The upstream servers of a model proxy.
pub struct ModelServers {
    /// The server for each [`ApiFamily`] that has one.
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
        let mut by_family: Vec<(&ApiFamily, Server)> = Vec::new();
        // If several variables are wrong, the error names the last family's.
        for family in ApiFamily::all().rev() {
            let server = match upstream {
                Some(url) => Some(Server::configured(family, "--upstream", url)?),
                None => Server::from_environment(family, &variable)?,
            };
            by_family.extend(server.map(|server| (family, server)));
        }
        // Azure's `/openai/v1` is often named as OpenAI's base URL.
        let server_of =
            |wanted| by_family.iter().find(|(family, _)| *family == wanted).map(|(_, server)| server);
        if server_of(&AZURE).is_none()
            && let Some(openai) = server_of(ApiFamily::fallback())
            && openai.provider().is_some_and(|provider| provider.key_variables == AZURE.vendor.key_variables)
        {
            by_family.push((&AZURE, Server::configured(&AZURE, "OPENAI_BASE_URL", &openai.base_url)?));
        }
        let compatible = match upstream {
            Some(_) => Vec::new(),
            None => Provider::compatible().filter_map(Server::of_provider).collect(),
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
        let Some(server) = self.server_for(request) else { return Vec::new() };
        let own = server.provider();
        let mut key_owners = Vec::from_iter(own);
        let is_usual = ApiFamily::usual().contains(&request.family);
        // A known provider does not stand in for another one, to whose real host the request was sent.
        if is_usual && server.is_configured && (own.is_none() || request.provider.is_none()) {
            key_owners.extend(ApiFamily::usual().map(|family| &family.vendor));
        }
        if !is_usual && own.is_none() {
            key_owners.push(&request.family.vendor);
        }
        if let Some(addressed) = request.provider {
            key_owners.retain(|owner| owner.key_variables == addressed.key_variables);
        }
        // An Azure resource that the user has named as OpenAI's server has its key in OpenAI's variable.
        let openai = ApiFamily::fallback();
        if *request.family == AZURE
            && own.is_some()
            && !key_owners.is_empty()
            && self
                .server_of(openai)
                .is_some_and(|named| named.is_configured && named.host() == server.host())
        {
            key_owners.push(&openai.vendor);
        }
        key_owners.iter().flat_map(|owner| owner.key_variables).copied().collect()
    }

    /// The host that `request` goes to, for messages.
    pub fn host(&self, request: &ModelRequest) -> String {
        let host = self.server_for(request).and_then(Server::host);
        host.unwrap_or_else(|| request.family.vendor.host.to_owned())
    }

    /// Sends `request` once.
    pub async fn send(&self, request: &ModelRequest) -> Result<reqwest::Response, SendError> {
        let no_server = SendError::NoServer { variable: request.family.base_url_variable };
        // Gemini's or Azure's key must not go to another known provider just because that one is --upstream.
        let is_usual = ApiFamily::usual().contains(&request.family);
        let may_serve = |server: &&Server| {
            is_usual
                || server
                    .provider()
                    .is_none_or(|known| known.key_variables == request.family.vendor.key_variables)
        };
        let server = self.server_for(request).filter(may_serve).ok_or(no_server)?;
        if !server.is_configured && !key_headers().iter().any(|name| request.headers.contains_key(*name)) {
            let provider = server.provider().unwrap_or(&request.family.vendor);
            return Err(SendError::NoKey { variable: provider.key_variables[0] });
        }
        let client = server.client.get_or_init(|| http_client(&server.base_url)).clone()?;
        let mut headers = request.headers.clone();
        for name in HEADERS_NOT_FORWARDED {
            headers.remove(name);
        }
        let url = format!("{}/{}{}{}", server.base_url, request.version, request.endpoint, request.query);
        let sending =
            client.request(request.method.clone(), url).headers(headers).body(request.body.clone()).send();
        sending
            .await
            .map_err(|error| if error.is_connect() { SendError::Unreachable } else { SendError::HungUp })
    }

    fn server_for(&self, request: &ModelRequest) -> Option<&Server> {
        if request.provider.is_some()
            && let Some(server) = self.compatible.iter().find(|server| server.provider() == request.provider)
        {
            return Some(server);
        }
        self.server_of(request.family)
    }

    fn server_of(&self, family: &ApiFamily) -> Option<&Server> {
        self.by_family.iter().find(|(known, _)| *known == family).map(|(_, server)| server)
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
            .map(|name| servers.server_of(ApiFamily::named(name).unwrap()).unwrap().base_url.clone()))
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

    /// The base URL that a Gemini or Azure request goes to, and the variables whose keys may go with it.
    async fn destination(
        family: &str,
        upstream: Option<&str>,
        set: &[(&str, &str)],
    ) -> (String, Vec<&'static str>) {
        let variable =
            |name: &str| set.iter().find(|(known, _)| *known == name).map(|(_, url)| (*url).to_owned());
        let servers = ModelServers::resolve(upstream, variable).unwrap();
        let sent = axum::extract::Request::get("/").body(axum::body::Body::empty()).unwrap();
        let request = ModelRequest::read(&format!("{family}/models"), sent).await.unwrap();
        let base_url = servers.server_for(&request).map(|server| server.base_url.clone());
        (base_url.unwrap_or_default(), servers.key_variables(&request))
    }

    #[tokio::test]
    async fn azure_and_gemini_keys_go_only_to_their_own_servers() {
        let azure_keys = AZURE.vendor.key_variables.to_vec();
        let gemini_keys = GEMINI.vendor.key_variables.to_vec();
        let resource = "https://acme.openai.azure.com/openai".to_owned();
        for endpoint in ["", "/", "/openai/v1/", "/openai/deployments/d/chat/completions?api-version=1"] {
            let url = format!("https://acme.openai.azure.com{endpoint}");
            let found = destination("azure", None, &[("AZURE_OPENAI_ENDPOINT", &url)]).await;
            assert_eq!(found, (resource.clone(), azure_keys.clone()));
        }
        let as_openai = [("OPENAI_BASE_URL", "https://acme.openai.azure.com/openai/v1")];
        let both_keys = [azure_keys, vec!["OPENAI_API_KEY"]].concat();
        assert_eq!(destination("azure", None, &as_openai).await, (resource, both_keys));
        assert_eq!(
            destination("azure", None, &[("AZURE_OPENAI_ENDPOINT", "todo")]).await,
            Default::default()
        );

        let google = "https://generativelanguage.googleapis.com".to_owned();
        assert_eq!(destination("gemini", None, &[]).await, (google, gemini_keys.clone()));
        let own = destination("gemini", Some("http://c.example/v1"), &[]).await;
        assert_eq!(own, ("http://c.example".to_owned(), gemini_keys));
        let (_, keys) = destination("gemini", Some("https://api.openai.com/v1"), &[]).await;
        assert_eq!(keys, ["OPENAI_API_KEY"]);
    }
}
