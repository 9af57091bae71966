//! Works out the URL of an operation, from the document's `servers`, `--base-url` and the operation's path.

use std::str::FromStr;

use serde_json::Value;
use url::Url;

use super::operations::Operation;
use crate::leaves::as_text;

/// Where the API is taken to be if nothing names its host.
const DEFAULT_ORIGIN: &str = "http://localhost:8000";

/// The URL that an API's paths are appended to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct BaseUrl {
    /// The scheme, the host and the port.
    origin: String,
    host: String,
    /// With no slash at its end. `None` if the URL ends at its host.
    path: Option<String>,
}

/// The error for a text that is not an HTTP or HTTPS URL with a host in full.
#[derive(Debug, thiserror::Error)]
#[error("this is not a URL. Write it like https://api.example.com/v1")]
pub struct InvalidBaseUrl;

impl FromStr for BaseUrl {
    type Err = InvalidBaseUrl;

    /// Drops a user name, a password and a query, which may be secret and are no part of a route.
    fn from_str(text: &str) -> Result<Self, InvalidBaseUrl> {
        let url = Url::parse(text).map_err(|_| InvalidBaseUrl)?;
        let host = url.host_str().filter(|host| !host.contains(['{', '}', '*'])).ok_or(InvalidBaseUrl)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(InvalidBaseUrl);
        }
        let has_path = url.path() != "/" || text.ends_with('/');
        Ok(Self {
            origin: url.origin().ascii_serialization(),
            host: host.to_owned(),
            path: has_path.then(|| url.path().trim_end_matches('/').replace("%7B", "{").replace("%7D", "}")),
        })
    }
}

/// Where an operation is served.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Server {
    base: BaseUrl,
    /// Whether neither the document nor the user named a host.
    pub(super) is_guessed: bool,
}

impl Server {
    /// The first server that the operation, its path or the document lists. `chosen` replaces its host, and also its
    /// path if `chosen` has one.
    pub(super) fn of(operation: &Operation<'_>, root: &Value, chosen: Option<&BaseUrl>) -> Self {
        let mut listed = [operation.definition, operation.path_item, root].into_iter();
        let stated = listed.find_map(|holder| url_with_defaults(&holder["servers"][0])).unwrap_or_default();
        let stated = if stated.starts_with("//") { format!("https:{stated}") } else { stated };
        let parsed = stated.parse::<BaseUrl>();
        let is_guessed = parsed.is_err() && chosen.is_none();
        let mut base = parsed.unwrap_or_else(|_| at_default_origin(&stated));
        if let Some(chosen) = chosen {
            base = BaseUrl { path: chosen.path.clone().or(base.path), ..chosen.clone() };
        }
        Self { base, is_guessed }
    }

    pub(super) fn host(&self) -> &str {
        &self.base.host
    }

    pub(super) fn url(&self) -> String {
        format!("{}{}", self.base.origin, self.base.path.as_deref().unwrap_or_default())
    }

    /// The route of the operation at `path`.
    pub(super) fn route(&self, path: &str) -> Route {
        // Some documents tell operations apart by a query or a fragment, which is no part of a route.
        let path = path.split(['?', '#']).next().unwrap_or_default().trim_start_matches('/');
        let whole = format!("{}/{path}", self.base.path.as_deref().unwrap_or_default());
        let mut route =
            Route { url: self.base.origin.clone(), parameters: Vec::new(), last_segment: String::new() };
        for segment in whole.split('/').skip(1) {
            route.push(segment);
        }
        route
    }
}

/// The `url` of a Server Object, with each variable replaced by its default.
fn url_with_defaults(server: &Value) -> Option<String> {
    let mut url = server["url"].as_str()?.trim().to_owned();
    for (name, variable) in server["variables"].as_object().into_iter().flatten() {
        let value = variable.get("default").or(variable["enum"].get(0)).map(as_text);
        // A value with braces could make the URL grow with every variable.
        if let Some(value) = value.filter(|value| !value.contains('{')) {
            url = url.replace(&format!("{{{name}}}"), &value);
        }
    }
    Some(url)
}

/// The default origin, with the path of a `stated` URL that is relative or has no usable host.
fn at_default_origin(stated: &str) -> BaseUrl {
    let rest = stated.split_once("://").map_or(stated, |(_, rest)| rest);
    let path = rest.find('/').map_or("", |start| &rest[start..]);
    format!("{DEFAULT_ORIGIN}{path}").parse().expect("any path may follow a valid origin")
}

/// An operation's URL, as a tool's `http` writes it.
pub(super) struct Route {
    pub(super) url: String,
    /// The names between its braces, in order.
    pub(super) parameters: Vec<String>,
    /// The fixed text of its last segment, which is empty if that is only a parameter.
    pub(super) last_segment: String,
}

impl Route {
    fn push(&mut self, segment: &str) {
        let segment = match segment.strip_prefix(':') {
            Some(name) => format!("{{{name}}}"),
            None => segment.replace(' ', "%20"),
        };
        // A route has at most one parameter in a segment, so `{base}...{head}` becomes `{base_head}`.
        let parts = segment.split_once('{').and_then(|(prefix, rest)| Some((prefix, rest.rsplit_once('}')?)));
        let Some((prefix, (inside, suffix))) = parts else {
            self.url += &format!("/{segment}");
            if !segment.is_empty() {
                self.last_segment = segment;
            }
            return;
        };
        let pieces = inside.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        let mut name = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("_");
        while name.is_empty() || self.parameters.contains(&name) {
            name.push('_');
        }
        self.url += &format!("/{prefix}{{{name}}}{suffix}");
        self.parameters.push(name);
        self.last_segment = format!("{prefix}{suffix}");
    }
}
