//! The real model servers behind the proxy.

use std::sync::OnceLock;

use axum::http::header;
use reqwest::{Client, Url};

use super::providers::OPENAI;
use super::{ANTHROPIC, ModelRequest, Provider};
use crate::http_client;

/// The headers in which clients send their keys.
pub const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];
/// Why no answer came to a request that was sent, and so may be billed.
pub(crate) const HUNG_UP: &str = "it hung up";
/// Those that belong to one connection, and compression, since answers must be read.
const NOT_FORWARDED: [&str; 10] = [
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

struct Server {
    /// With no `/` at its end.
    base: String,
    /// Whether it is the provider's own, because nothing named another.
    by_default: bool,
    client: OnceLock<Result<Client, String>>,
}

impl Server {
    fn url(&self) -> Option<Url> {
        Url::parse(&self.base).ok()
    }

    fn provider(&self) -> Option<&'static Provider> {
        Provider::at(self.url()?.host_str()?)
    }
}

/// Where requests in each provider's format go.
pub struct ModelServers {
    openai: Server,
    anthropic: Server,
    /// For requests that an isolated agent sent to another provider's host. It is empty if there is an upstream.
    others: Vec<Server>,
}

impl ModelServers {
    /// Both go to `upstream` if there is one, and else each goes where its clients would, by `variable`.
    pub fn new(upstream: Option<&str>, variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let server = |names: &[&str], usual: &str| {
            let set = names
                .iter()
                .find_map(|name| Some((*name, variable(name).filter(|url| !url.trim().is_empty())?)));
            let named = upstream.map(|url| ("--upstream", url.to_owned())).or(set);
            let is_sound = |url: Url| matches!(url.scheme(), "http" | "https") && url.query().is_none();
            if let Some((source, _)) = named.as_ref().filter(|(_, url)| !Url::parse(url).is_ok_and(is_sound))
            {
                return Err(format!("{source} is not a base URL. Write it like http://127.0.0.1:8080/v1."));
            }
            let base = named.as_ref().map_or(usual, |(_, url)| url.trim().trim_end_matches('/')).to_owned();
            Ok(Server { base, by_default: named.is_none(), client: OnceLock::new() })
        };
        let mut anthropic = server(&["ANTHROPIC_BASE_URL"], "https://api.anthropic.com")?;
        if !anthropic.base.ends_with("/v1") {
            anthropic.base += "/v1";
        }
        Ok(Self {
            openai: server(&["OPENAI_BASE_URL", "OPENAI_API_BASE"], "https://api.openai.com/v1")?,
            anthropic,
            others: Provider::all()
                .filter(|provider| upstream.is_none() && !provider.has_base_variable())
                .map(|provider| Server {
                    base: provider.base_url(),
                    by_default: true,
                    client: OnceLock::new(),
                })
                .collect(),
        })
    }

    /// Whether the user has named a server at this host and port.
    pub fn is_configured(&self, host: &str, port: u16) -> bool {
        let named = [&self.openai, &self.anthropic].into_iter().filter(|server| !server.by_default);
        named
            .filter_map(Server::url)
            .any(|url| url.host_str() == Some(host) && url.port_or_known_default() == Some(port))
    }

    /// The variables whose keys may go with `request`. Each key goes only to its own provider, except that a server
    /// which the user has named stands in for OpenAI and Anthropic.
    pub fn key_variables(&self, request: &ModelRequest) -> Vec<&'static str> {
        let server = self.server(request);
        let mut owners: Vec<&Provider> = server.provider().into_iter().collect();
        // With a request to a real host, another known provider is no stand-in.
        if !server.by_default && (owners.is_empty() || request.provider.is_none()) {
            owners.extend([&OPENAI, &ANTHROPIC]);
        }
        owners.retain(|owner| request.provider.is_none_or(|addressed| addressed == *owner));
        owners.iter().flat_map(|owner| owner.key_variables).copied().collect()
    }

    /// The host that `request` goes to, for people.
    pub fn host(&self, request: &ModelRequest) -> String {
        let url = Url::parse(&self.server(request).base).ok();
        url.as_ref().and_then(Url::host_str).unwrap_or_default().to_owned()
    }

    /// Sends `request` once. An error says why no answer came, and quotes no URL, which may hold a secret.
    pub async fn send(&self, request: &ModelRequest) -> Result<reqwest::Response, String> {
        let server = self.server(request);
        if server.by_default && !KEY_HEADERS.iter().any(|name| request.headers.contains_key(*name)) {
            let key = server.provider().unwrap_or(&OPENAI).key_variables[0];
            return Err(format!(
                "there is no key for it. Set {key}, or name another server with --upstream. A key in another variable needs --pass-env"
            ));
        }
        let client = server.client.get_or_init(|| http_client(&server.base)).clone()?;
        let mut headers = request.headers.clone();
        NOT_FORWARDED.iter().for_each(|name| drop(headers.remove(*name)));
        let url = format!("{}/{}{}", server.base, request.endpoint, request.query);
        let sent =
            client.request(request.method.clone(), url).headers(headers).body(request.body.clone()).send();
        sent.await
            .map_err(|error| if error.is_connect() { "it cannot be reached" } else { HUNG_UP }.to_owned())
    }

    fn server(&self, request: &ModelRequest) -> &Server {
        let addressed = |provider| self.others.iter().find(|server| server.provider() == Some(provider));
        let usual = if request.anthropic { &self.anthropic } else { &self.openai };
        request.provider.and_then(addressed).unwrap_or(usual)
    }
}

/// Whether `response` is a stream of server-sent events.
pub fn is_stream(response: &reqwest::Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bases(upstream: Option<&str>, set: &[(&str, &str)]) -> Result<[String; 2], String> {
        let variable =
            |name: &str| set.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned());
        ModelServers::new(upstream, variable).map(|servers| [servers.openai.base, servers.anthropic.base])
    }

    #[test]
    fn the_flag_outranks_the_environment_which_outranks_the_providers() {
        let set = [("OPENAI_API_BASE", "http://a.example/v1/"), ("ANTHROPIC_BASE_URL", "http://b.example")];
        assert_eq!(bases(None, &[]).unwrap(), ["https://api.openai.com/v1", "https://api.anthropic.com/v1"]);
        assert_eq!(bases(None, &set).unwrap(), ["http://a.example/v1", "http://b.example/v1"]);
        assert_eq!(bases(Some("http://c.example/v1"), &set).unwrap(), ["http://c.example/v1"; 2]);
        assert!(bases(Some("c.example:80"), &set).unwrap_err().starts_with("--upstream"));
    }
}
