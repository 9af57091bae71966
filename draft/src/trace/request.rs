//! The HTTP requests that a tool made, and the route that stands for them in a scenario.

use dryworld_world::HttpRoute;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use url::Url;

use super::span::Span;
use crate::leaves::as_text;

/// An HTTP request, as its client's span describes it. A span has neither the request's body nor the response's.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: String,
    url: Url,
    /// `None` if no response came.
    pub(super) status: Option<u16>,
    pub(super) error: Option<String>,
    /// The header that carried an idempotency key, if headers were captured.
    pub(super) key_header: Option<String>,
}

impl Request {
    /// Reads both the current names of the HTTP conventions and the older ones.
    pub(super) fn of(span: &Span) -> Option<Self> {
        if span.is_server {
            return None;
        }
        let status = span.attribute(&["http.response.status_code", "http.status_code"]);
        let mut headers = span.attributes.keys().filter_map(|name| name.strip_prefix("http.request.header."));
        Some(Self {
            method: span.text(&["http.request.method", "http.method"])?.to_uppercase(),
            url: span.text(&["url.full", "http.url"])?.parse().ok()?,
            status: status.and_then(|status| as_text(status).parse().ok()).filter(|status| *status != 0),
            error: span.error.clone(),
            key_header: headers.find(|name| name.contains("idempotency")).map(|name| name.replace('_', "-")),
        })
    }

    /// Whether its method is one that only reads.
    pub(super) fn is_safe(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD" | "OPTIONS")
    }

    /// Whether it only carries a call to an MCP server, at one of the paths that the SDKs use.
    pub(super) fn is_mcp(&self) -> bool {
        let path = self.url.path().trim_end_matches('/');
        path.ends_with("/mcp") || path.ends_with("/sse") || path == "/messages"
    }

    pub(super) fn has_failed(&self) -> bool {
        self.error.is_some() || self.status.is_some_and(|status| status >= 400)
    }

    /// Whether both have the same method and URL.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.method == other.method && self.url == other.url
    }

    fn segments(&self) -> impl Iterator<Item = &str> {
        self.url.path().split('/').skip(1)
    }

    /// The value of `http` for this request, with `{name}` for each part of the path that is one of the `arguments`.
    /// `None` if a scenario could not have it.
    pub(super) fn route(&self, arguments: &Value) -> Option<String> {
        let mut unused: Vec<(&String, &Value)> = arguments.as_object()?.iter().collect();
        let mut route = format!("{} {}", self.method, self.url.origin().ascii_serialization());
        for segment in self.segments() {
            let text = percent_decode_str(segment).decode_utf8_lossy();
            // An id may have an extension, as in `1042.json`.
            let suffix = if text.ends_with(".json") { ".json" } else { "" };
            let is_here = |value: &Value| !text.is_empty() && as_text(value) + suffix == text;
            route += &match unused.iter().position(|(_, value)| is_here(value)) {
                Some(position) => format!("/{{{}}}{suffix}", unused.remove(position).0),
                None => format!("/{segment}"),
            };
        }
        route.parse::<HttpRoute>().is_ok().then_some(route)
    }

    /// The tool's `arguments` as this request on `route` carries them. One that is in the query takes the name that it
    /// has there. The others are taken to be in the body, and are left out if the method has no body.
    pub(super) fn carried_arguments(&self, route: &str, arguments: &Value) -> Value {
        let mut carried = Map::new();
        for (name, value) in arguments.as_object().into_iter().flatten() {
            let text = as_text(value);
            let mut in_query: Vec<_> =
                self.url.query_pairs().filter(|(_, given)| given.eq_ignore_ascii_case(&text)).collect();
            in_query.sort_by_key(|(query_name, _)| query_name.as_ref() != name.as_str());
            if route.contains(&format!("{{{name}}}")) {
                carried.insert(name.clone(), value.clone());
            } else if let Some((query_name, _)) = in_query.first() {
                carried.insert(query_name.to_string(), value.clone());
            } else if matches!(self.method.as_str(), "POST" | "PUT" | "PATCH") {
                carried.insert(name.clone(), value.clone());
            }
        }
        Value::Object(carried)
    }
}
