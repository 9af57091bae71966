//! The HTTP route at which an own tool can also be called, such as `POST
//! https://orders.example/orders/{order}/close`.

use std::str::FromStr;

use dryworld_input::unknown_name;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use url::Url;

const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];

/// An HTTP route: a method, and a URL whose path may have `{name}` parameters.
#[derive(Debug, Clone)]
pub struct HttpRoute {
    method: String,
    /// The scheme, the host and the port.
    origin: Url,
    segments: Vec<Segment>,
}

/// The part of a route's path between two slashes.
#[derive(Debug, Clone)]
enum Segment {
    Literal(String),
    /// `{name}`, perhaps with text around it, as in `{name}.json`.
    Parameter {
        prefix: String,
        name: String,
        suffix: String,
    },
}

/// Why an `http` line is not a route.
#[derive(Debug, thiserror::Error)]
pub enum RouteError {
    /// It is not a method and an http or https URL.
    #[error("this is not a method and a URL. Write it like `GET https://api.example/orders/{{order}}`.")]
    Shape,
    /// The method is not one that a tool can have.
    #[error("{}", unknown_name("method", .0, METHODS))]
    Method(String),
    /// The host or the port is a pattern.
    #[error("only the path can have a `{{name}}`. Write the host and the port in full.")]
    PatternInHost,
    /// The URL has a user name or a password.
    #[error("any credential is accepted. Remove the part before `@`.")]
    Credentials,
    /// The URL goes on after its path.
    #[error("the query's fields become arguments. End the URL at its path, and match them with `when`.")]
    Query,
    /// A segment's braces do not hold one name.
    #[error(
        "`{0}` is not a part of a path. Between two slashes, write at most one `{{name}}` of letters, digits, `_` and `-`."
    )]
    Segment(String),
    /// Two parameters have one name.
    #[error("the path has `{{{0}}}` twice. Rename one.")]
    Repeated(String),
}

impl FromStr for HttpRoute {
    type Err = RouteError;

    fn from_str(line: &str) -> Result<Self, RouteError> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [method, address] = words[..] else { return Err(RouteError::Shape) };
        if !METHODS.contains(&method.to_uppercase().as_str()) {
            return Err(RouteError::Method(method.to_owned()));
        }
        let (_, after_scheme) = address.split_once("://").ok_or(RouteError::Shape)?;
        let authority = after_scheme.split('/').next().unwrap_or_default();
        if authority.contains(['{', '}', '*']) {
            return Err(RouteError::PatternInHost);
        }
        if authority.contains('@') {
            return Err(RouteError::Credentials);
        }
        let url = Url::parse(address).map_err(|_| RouteError::Shape)?;
        if authority.is_empty() || !matches!(url.scheme(), "http" | "https") {
            return Err(RouteError::Shape);
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(RouteError::Query);
        }
        let segments = segments_of(&url).iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let route = Self { method: method.to_uppercase(), origin: url, segments };
        let names: Vec<&str> = route.parameter_names().collect();
        for (index, name) in names.iter().enumerate() {
            if names[..index].contains(name) {
                return Err(RouteError::Repeated((*name).to_owned()));
            }
        }
        Ok(route)
    }
}

impl FromStr for Segment {
    type Err = RouteError;

    fn from_str(text: &str) -> Result<Self, RouteError> {
        // Express and Flask write a parameter in these ways, and such a path would never match.
        if text.starts_with([':', '<']) {
            return Err(RouteError::Segment(text.to_owned()));
        }
        if !text.contains(['{', '}']) {
            return Ok(Self::Literal(text.to_owned()));
        }
        let invalid = || RouteError::Segment(text.to_owned());
        let (prefix, rest) = text.split_once('{').ok_or_else(invalid)?;
        let (name, suffix) = rest.split_once('}').ok_or_else(invalid)?;
        let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        if !is_name || prefix.contains('}') || suffix.contains(['{', '}']) {
            return Err(invalid());
        }
        Ok(Self::Parameter { prefix: prefix.to_owned(), name: name.to_owned(), suffix: suffix.to_owned() })
    }
}

impl HttpRoute {
    /// The method, in upper case.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// Whether its method is one that only reads.
    pub fn is_safe(&self) -> bool {
        matches!(self.method(), "GET" | "HEAD" | "OPTIONS")
    }

    /// Whether it has the scheme, the host and the port of `url`.
    pub fn has_origin_of(&self, url: &Url) -> bool {
        self.origin.origin() == url.origin()
    }

    /// The URL of a call, whose path takes its parameters out of `arguments`. `None` if one is missing.
    pub fn url_for(&self, arguments: &mut Map<String, Value>) -> Option<Url> {
        let mut parts = Vec::new();
        for segment in &self.segments {
            parts.push(match segment {
                Segment::Literal(text) => text.clone(),
                Segment::Parameter { prefix, name, suffix } => {
                    let value = arguments.remove(name)?;
                    format!(
                        "{prefix}{}{suffix}",
                        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                    )
                }
            });
        }
        parts.extend(self.origin.path().ends_with('/').then(String::new));
        let mut url = self.origin.clone();
        url.path_segments_mut().ok()?.clear().extend(parts);
        Some(url)
    }

    /// Whether it is served at this host and port.
    pub fn is_at(&self, host: &str, port: u16) -> bool {
        crate::web::is_at(&self.origin, host, port)
    }

    /// The name and the value of each parameter, if the request is for this route.
    pub fn parameters(&self, method: &str, url: &Url) -> Option<Vec<(String, String)>> {
        let given = segments_of(url);
        if method != self.method || url.origin() != self.origin.origin() || given.len() != self.segments.len()
        {
            return None;
        }
        let mut parameters = Vec::new();
        for (segment, text) in self.segments.iter().zip(&given) {
            match segment {
                Segment::Literal(literal) if literal == text => {}
                Segment::Literal(_) => return None,
                Segment::Parameter { prefix, name, suffix } => {
                    let value = text.strip_prefix(prefix)?.strip_suffix(suffix)?;
                    if value.is_empty() {
                        return None;
                    }
                    parameters.push((name.clone(), value.to_owned()));
                }
            }
        }
        Some(parameters)
    }

    /// How much of each segment is fixed text. If two routes match a request, the one with the greater value
    /// wins, so `/orders/search` is chosen over `/orders/{order}`.
    pub fn specificity(&self) -> Vec<usize> {
        let fixed = |segment: &Segment| match segment {
            Segment::Literal(_) => usize::MAX,
            Segment::Parameter { prefix, suffix, .. } => prefix.len() + suffix.len(),
        };
        self.segments.iter().map(fixed).collect()
    }

    /// Whether both routes match the same requests, whatever their parameters are called.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.method == other.method
            && self.origin.origin() == other.origin.origin()
            && self.unnamed_path() == other.unnamed_path()
    }

    pub(super) fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Literal(_) => None,
            Segment::Parameter { name, .. } => Some(name.as_str()),
        })
    }

    fn unnamed_path(&self) -> Vec<String> {
        let unnamed = |segment: &Segment| match segment {
            Segment::Literal(text) => text.clone(),
            Segment::Parameter { prefix, suffix, .. } => format!("{prefix}{{}}{suffix}"),
        };
        self.segments.iter().map(unnamed).collect()
    }
}

/// The segments of the path, percent-decoded. A trailing slash is ignored.
fn segments_of(url: &Url) -> Vec<String> {
    let segments = url.path().trim_end_matches('/').split('/').skip(1);
    segments.map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned()).collect()
}
