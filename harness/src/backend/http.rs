//! An HTTP test server behind a real host name.
//!
//! The agent's requests are passed on as they came. One that matches no `http` line of the scenario is a call to a tool that
//! is named after its method, such as `http_post`.

use std::collections::BTreeMap;

use dryworld_input::Json;
use dryworld_sim::BackendSpec;
use dryworld_world::backend::{BackendAnswer, BackendCall, RawRequest};
use dryworld_world::{KEY_ARGUMENT, OwnToolSpec};
use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde_json::{Map, Value, json};
use url::{Position, Url, form_urlencoded};

use super::background::BackgroundRuntime;
use super::connection::{ConnectionError, Limits, MAX_MESSAGE_BYTES};
use super::mcp_result::quoted;

const METHODS: [&str; 7] = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"];
const TOOL_PREFIX: &str = "http_";
const KEY_HEADER: &str = "Idempotency-Key";
/// The headers that belong to one connection, or that would have the body compressed.
const UNFORWARDED: [&str; 9] = [
    "host",
    "connection",
    "keep-alive",
    "content-length",
    "transfer-encoding",
    "te",
    "upgrade",
    "expect",
    "accept-encoding",
];
/// Of a response's headers, these too are left out. They would differ in every recording.
const UNRECORDED: [&str; 2] = ["date", "server"];

/// The name of the tool for requests with this `method` that no `http` line matches.
pub(crate) fn generic_tool_name(method: &str) -> Option<String> {
    METHODS.contains(&method).then(|| format!("{TOOL_PREFIX}{}", method.to_lowercase()))
}

/// One tool for each method.
pub(super) fn generic_tools(origin: &str) -> impl Iterator<Item = OwnToolSpec> {
    METHODS.into_iter().map(move |method| {
        let read_only = METHODS[..3].contains(&method);
        let mut properties = json!({"url": {"type": "string", "description": "The path and the query."}});
        if !read_only {
            properties["body"] = json!({"description": "The JSON body."});
            properties[KEY_ARGUMENT] =
                json!({"type": "string", "description": format!("The {KEY_HEADER} header.")});
        }
        OwnToolSpec {
            name: generic_tool_name(method).unwrap_or_default(),
            description: format!("Sends a {method} request to {origin}."),
            schema: Some(Json(json!({"type": "object", "properties": properties, "required": ["url"]}))),
            read_only,
            key: (!read_only).then(|| KEY_ARGUMENT.to_owned()),
            ..OwnToolSpec::default()
        }
    })
}

/// The method and the target of a line like `POST /test/reset`, whose target may also be a whole URL.
pub(super) fn parse_request_line(line: &str) -> Option<(String, String)> {
    let [method, target] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    let method = Some(method.to_uppercase()).filter(|method| METHODS.contains(&method.as_str()))?;
    if target.starts_with('/') {
        return Some((method, target.to_owned()));
    }
    Some((method, Url::parse(target).ok().filter(Url::has_host)?[Position::BeforePath..].to_owned()))
}

/// Whether `target` has the path of `state`, `reset` or `judge`, however it is spelled. With another method it is the agent's.
pub(crate) fn is_hidden_request(spec: &BackendSpec, method: &str, target: &str) -> bool {
    let segments = |target: &str| {
        let path = percent_decode_str(target.split(['?', '#']).next().unwrap_or_default())
            .decode_utf8_lossy()
            .to_lowercase();
        let mut segments: Vec<String> = Vec::new();
        for segment in path.split(['/', '\\']) {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(segment.to_owned()),
            }
        }
        segments
    };
    let mut hidden = spec.hidden_tools().filter_map(|(_, line)| parse_request_line(line));
    hidden.any(|(hidden_method, hidden_target)| {
        hidden_method == method && segments(&hidden_target) == segments(target)
    })
}

/// A client of the test server.
pub(super) struct HttpServer {
    /// Neither has a slash at its end.
    origin: String,
    server: String,
    client: reqwest::Client,
    runtime: BackgroundRuntime,
}

/// A response whose body is text.
struct TextResponse {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl HttpServer {
    pub(super) fn new(origin: &Url, server: &Url) -> Result<Self, ConnectionError> {
        let client = dryworld_gateway::http_client(server.as_str())
            .map_err(|error| ConnectionError::Unreachable(error.to_string()))?;
        Ok(Self {
            origin: origin.origin().ascii_serialization(),
            server: server[..Position::AfterPath].trim_end_matches('/').to_owned(),
            client,
            runtime: BackgroundRuntime::start()?,
        })
    }

    /// `arguments` are those of `call`, with the key that the agent really sent.
    pub(super) fn call(
        &self,
        call: &BackendCall<'_>,
        arguments: Value,
        spec: &BackendSpec,
        limits: &Limits,
    ) -> Result<BackendAnswer, ConnectionError> {
        let built;
        let request = match &call.original.http {
            Some(request) => request,
            None => {
                built = request_for(call, arguments, &spec.headers);
                let Some(request) = built
                    .as_ref()
                    .filter(|request| !is_hidden_request(spec, &request.method, &request.target))
                else {
                    return Ok(BackendAnswer {
                        result: "There is nothing at that path.".into(),
                        refused: true,
                        status: Some(404),
                        ..BackendAnswer::default()
                    });
                };
                request
            }
        };
        let TextResponse { status, mut headers, body } = self.send(request, limits)?;
        // A link to the test server would take the agent past the faults.
        let body = body.replace(&self.server, &self.origin);
        for (_, value) in &mut headers {
            *value = value.replace(&self.server, &self.origin);
        }
        let result = match serde_json::from_str(&body) {
            Ok(json @ (Value::Object(_) | Value::Array(_))) => json,
            _ => body.into(),
        };
        Ok(BackendAnswer { result, refused: status >= 400, status: Some(status), headers, changes: None })
    }

    /// Makes the request in `line`, and returns the body of its response.
    pub(super) fn call_hidden(
        &self,
        line: &str,
        arguments: Value,
        spec: &BackendSpec,
        limits: &Limits,
    ) -> Result<String, ConnectionError> {
        let (method, target) =
            parse_request_line(line).expect("it was checked when the scenario met the backend");
        let fields = arguments.as_object().cloned().unwrap_or_default();
        let response = self.send(&with_fields(method, target, fields, &spec.headers), limits)?;
        if !(200..300).contains(&response.status) {
            return Err(ConnectionError::Refused(format!(
                "status {}, {}",
                response.status,
                quoted(&response.body)
            )));
        }
        Ok(response.body)
    }

    fn send(&self, request: &RawRequest, limits: &Limits) -> Result<TextResponse, ConnectionError> {
        let method = Method::from_bytes(request.method.as_bytes()).unwrap_or_default();
        // A server may close an idle connection just as a request is sent on it, so none is kept.
        let mut builder = self
            .client
            .request(method, format!("{}{}", self.server, request.target))
            .header("connection", "close");
        for (name, value) in
            request.headers.iter().filter(|(name, _)| !UNFORWARDED.contains(&name.to_lowercase().as_str()))
        {
            builder = builder.header(name, &value[..]);
        }
        let builder = builder.body(request.body.clone());
        self.runtime.wait_for(limits, async move {
            let mut response = builder.send().await.map_err(|error| {
                if error.is_connect() {
                    ConnectionError::Unreachable("nothing answers at its URL".to_owned())
                } else {
                    ConnectionError::Ended
                }
            })?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(|_| ConnectionError::Ended)? {
                body.extend_from_slice(&chunk);
                if body.len() > MAX_MESSAGE_BYTES {
                    return Err(ConnectionError::TooLarge(MAX_MESSAGE_BYTES));
                }
            }
            let body = String::from_utf8(body).map_err(|_| {
                ConnectionError::BadAnswer(
                    "sent a body that is not UTF-8 text, which cannot be recorded.".to_owned(),
                )
            })?;
            let kept = response.headers().iter().filter(|(name, _)| {
                !UNFORWARDED.contains(&name.as_str()) && !UNRECORDED.contains(&name.as_str())
            });
            let headers = kept
                .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())))
                .collect();
            Ok(TextResponse { status: response.status().as_u16(), headers, body })
        })
    }
}

/// The request for a call that came as a tool's name and arguments. `None` if they give no path.
fn request_for(
    call: &BackendCall<'_>,
    arguments: Value,
    headers: &BTreeMap<String, String>,
) -> Option<RawRequest> {
    let Value::Object(mut fields) = arguments else { return None };
    let key_header = if call.route.is_some() { call.key_header } else { Some(KEY_HEADER) };
    let key = key_header.and(call.key_argument).and_then(|name| fields.remove(name));
    let mut request = match call.route {
        Some(route) => {
            let url = route.url_for(&mut fields)?;
            with_fields(route.method().to_owned(), url.path().to_owned(), fields, headers)
        }
        None => {
            let method = call.tool.strip_prefix(TOOL_PREFIX)?;
            let (method, target) = parse_request_line(&format!("{method} {}", fields.get("url")?.as_str()?))?;
            with_body(method, target, fields.get("body"), headers)
        }
    };
    if let (Some(name), Some(Value::String(key))) = (key_header, key) {
        request.headers.push((name.to_owned(), key.into_bytes()));
    }
    Some(request)
}

/// A request with `fields` in its query if it has no body, and otherwise as a JSON object.
fn with_fields(
    method: String,
    mut target: String,
    fields: Map<String, Value>,
    headers: &BTreeMap<String, String>,
) -> RawRequest {
    if ["POST", "PUT", "PATCH"].contains(&method.as_str()) {
        return with_body(method, target, Some(&Value::Object(fields)), headers);
    }
    for (name, value) in &fields {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        target.push(if target.contains('?') { '&' } else { '?' });
        target += &form_urlencoded::Serializer::new(String::new()).append_pair(name, &text).finish();
    }
    with_body(method, target, None, headers)
}

/// `text` with each `${NAME}` that the environment has replaced by its value.
pub(super) fn with_variables(text: &str) -> String {
    let mut text = text.to_owned();
    for (name, value) in std::env::vars_os() {
        text = text.replace(&format!("${{{}}}", name.to_string_lossy()), &value.to_string_lossy());
    }
    text
}

fn with_body(
    method: String,
    target: String,
    body: Option<&Value>,
    headers: &BTreeMap<String, String>,
) -> RawRequest {
    let mut headers: Vec<(String, Vec<u8>)> =
        headers.iter().map(|(name, value)| (name.clone(), with_variables(value).into_bytes())).collect();
    headers.extend(body.map(|_| ("content-type".to_owned(), b"application/json".to_vec())));
    RawRequest { method, target, headers, body: body.map(Value::to_string).unwrap_or_default().into_bytes() }
}
