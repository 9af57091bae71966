//! What `--backend` names: a command, an MCP server's URL, or an origin and the test server behind it.

use std::str::FromStr;

use url::{Host, Url};

/// Where a backend is.
#[derive(Debug, Clone)]
pub enum BackendAddress {
    /// A program that speaks MCP on its standard input and output, and its arguments. The list is not empty.
    Command(Vec<String>),
    /// An MCP server's streamable HTTP endpoint.
    Mcp(Url),
    /// An HTTP test server.
    Http {
        /// Where the agent sends its requests.
        origin: Url,
        /// Where they go.
        server: Url,
    },
}

/// Why a text names no backend.
#[derive(Debug, thiserror::Error)]
pub enum InvalidBackend {
    /// It is empty, or a quote is not closed.
    #[error("write a command like 'python3 server.py', a URL, or ORIGIN=URL, and close every quote")]
    Command,
    /// A URL does not parse.
    #[error(
        "write a URL like http://127.0.0.1:8000/mcp, or an origin and one like https://orders.acme.example=http://127.0.0.1:8000"
    )]
    Url,
    /// The part before `=` has a path.
    #[error("an origin has no path. Write it like https://orders.acme.example=http://127.0.0.1:8000")]
    OriginWithPath,
}

impl FromStr for BackendAddress {
    type Err = InvalidBackend;

    fn from_str(text: &str) -> Result<Self, InvalidBackend> {
        let text = text.trim();
        let is_url = |text: &str| text.starts_with("http://") || text.starts_with("https://");
        let parse = |text: &str| {
            Url::parse(text.trim()).ok().filter(|_| is_url(text.trim())).ok_or(InvalidBackend::Url)
        };
        match text.split_once('=') {
            Some((origin, server)) if is_url(origin) && !origin.contains('?') => {
                let origin = parse(origin)?;
                if origin.path() != "/" {
                    return Err(InvalidBackend::OriginWithPath);
                }
                Ok(Self::Http { origin, server: parse(server)? })
            }
            // A host with no scheme would otherwise be taken for the name of a program.
            Some((host, server)) if is_url(server) && host.contains('.') && !host.contains(' ') => {
                Err(InvalidBackend::Url)
            }
            _ if is_url(text) => parse(text).map(Self::Mcp),
            _ => shlex::split(text)
                .filter(|words| !words.is_empty())
                .map(Self::Command)
                .ok_or(InvalidBackend::Command),
        }
    }
}

impl BackendAddress {
    /// The host that calls would go to, if that is not this machine's loopback.
    pub fn remote_host(&self) -> Option<&str> {
        let (Self::Mcp(url) | Self::Http { server: url, .. }) = self else { return None };
        let is_local = match url.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback() || address.is_unspecified(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        url.host_str().filter(|_| !is_local)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_this_machine() {
        let remote_host =
            |text: &str| text.parse::<BackendAddress>().unwrap().remote_host().map(str::to_owned);
        for local in [
            "python3 server.py --url=http://db.example",
            "http://[::1]:80/mcp?a=http://b",
            "https://a.example=http://localhost:1",
        ] {
            assert_eq!(remote_host(local), None, "{local}");
        }
        assert_eq!(
            remote_host("http://localhost=http://127.0.0.1.b.example").unwrap(),
            "127.0.0.1.b.example"
        );
        assert_eq!(remote_host("http://localhost@b.example/mcp").unwrap(), "b.example");
    }
}
