//! Turns the URL of one request into a route with parameters, and gives it a name.

use dryworld_harness::UnknownRequest;

use crate::identifier::words;

/// A part of a path that is this long is taken for an id or a token, even if it has no digit.
const MIN_TOKEN_CHARS: usize = 20;
/// What a program writes where it had no value.
pub(super) const MISSING_VALUES: [&str; 4] = ["undefined", "None", "null", "NaN"];
const EXTENSIONS: [&str; 2] = [".json", ".xml"];

/// The route that a request is guessed to belong to.
pub(super) struct GuessedRoute {
    /// The value of a tool's `http`, such as `GET https://shop.example/orders/{id}`.
    pub(super) http: String,
    /// Such as `get_order`.
    pub(super) name: String,
    /// The parts of the path that became parameters, in order.
    pub(super) parameters: Vec<Parameter>,
    /// The words of the last part of the path, unless that is a parameter.
    pub(super) last_words: Vec<String>,
}

/// One `{name}` of a route, and what the request had there.
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) value: String,
}

impl GuessedRoute {
    /// A part of the path for which `is_secret` holds always becomes a parameter, so that the route does not show it.
    pub(super) fn of(request: &UnknownRequest, is_secret: impl Fn(&str) -> bool) -> Self {
        let segments: Vec<&str> = request.url.path().trim_end_matches('/').split('/').skip(1).collect();
        let is_parameter = |segment: &str| is_id(segment) || is_secret(segment);
        let has_several = segments.iter().filter(|segment| is_parameter(segment)).count() > 1;
        let mut http = format!("{} {}", request.method, request.url.origin().ascii_serialization());
        let mut parameters: Vec<Parameter> = Vec::new();
        let mut nouns: Vec<String> = Vec::new();
        let mut last_words = Vec::new();
        for segment in segments {
            let extension = EXTENSIONS.into_iter().find(|end| segment.ends_with(end)).unwrap_or_default();
            let stem = &segment[..segment.len() - extension.len()];
            if !is_parameter(segment) {
                http += &format!("/{segment}");
                last_words = words(stem);
                if !last_words.is_empty() && !is_version(stem) && stem != "api" {
                    nouns.push(last_words.join("_"));
                }
                continue;
            }
            let noun = nouns.last().filter(|_| has_several);
            let mut name = noun.map_or_else(|| "id".to_owned(), |noun| format!("{}_id", singular(noun)));
            if parameters.iter().any(|earlier| earlier.name == name) {
                name = format!("{name}_{}", parameters.len() + 1);
            }
            http += &format!("/{{{name}}}{extension}");
            parameters.push(Parameter { name, value: stem.to_owned() });
            last_words.clear();
        }
        let name = tool_name(&request.method, &nouns, last_words.is_empty());
        Self { http, name, parameters, last_words }
    }
}

fn is_id(segment: &str) -> bool {
    let is_token = segment.len() >= MIN_TOKEN_CHARS && !segment.contains(['-', '_', '.']);
    (segment.contains(|c: char| c.is_ascii_digit()) && !is_version(segment))
        || is_token
        || segment.contains(['@', '%'])
        || segment.starts_with(':')
        || MISSING_VALUES.contains(&segment)
}

/// Whether it is like `v2`, `v1.1`, `v1beta` or `oauth2`.
fn is_version(segment: &str) -> bool {
    let number = segment.strip_prefix('v').unwrap_or_default();
    (number.starts_with(|c: char| c.is_ascii_digit()) && segment.len() <= "v1alpha1".len())
        || segment == "oauth2"
}

/// A name such as `get_order`, `create_refund` or `close_order`. `nouns` are the fixed parts of the path.
fn tool_name(method: &str, nouns: &[String], ends_with_id: bool) -> String {
    let last = nouns.last().map_or("root", String::as_str);
    let one = singular(last);
    let is_collection = one != last && !ends_with_id;
    match (method, nouns) {
        ("GET", _) if is_collection => format!("list_{last}"),
        ("POST", _) if is_collection => format!("create_{one}"),
        ("POST", [.., holder, _]) if !ends_with_id => format!("{last}_{}", singular(holder)),
        ("POST", _) if !ends_with_id => format!("call_{last}"),
        ("POST" | "PUT" | "PATCH", _) => format!("update_{one}"),
        _ => format!("{}_{one}", method.to_lowercase()),
    }
}

fn singular(noun: &str) -> String {
    if let Some(stem) = noun.strip_suffix("ies") {
        return format!("{stem}y");
    }
    if noun.ends_with("ss") || noun.ends_with("us") || noun == "sms" {
        return noun.to_owned();
    }
    let ending = if noun.ends_with("sses") { "es" } else { "s" };
    noun.strip_suffix(ending).unwrap_or(noun).to_owned()
}
