//! An agent's request to a model: reading it from HTTP, and the few changes that a proxy makes to it.

use std::collections::BTreeMap;
use std::io::Read;

use axum::body::{Bytes, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, Method, header};
use dryworld_guard::{Finding, Scan};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use url::form_urlencoded;

use super::providers::{GEMINI, GEMINI_KEY_HEADER};
use super::route::Route;
use super::{
    ApiFamily, MAX_MODEL_BYTES, ModelApi, ModelRequestKind, OfferedTool, PromptText, Provider, model_api_at,
};

/// A request to a model API that the proxy understands, and so can meter and protect.
#[derive(Clone)]
pub struct ModelRequest {
    /// The API that it belongs to.
    pub wire_api: &'static dyn ModelApi,
    /// Whether it generates text, computes embeddings or only looks something up.
    pub kind: ModelRequestKind,
    /// Its path below the version, such as `chat/completions`.
    pub endpoint: String,
    /// Its body, or null if it has none.
    pub json: Value,
    /// Its headers, which hold its key.
    pub headers: HeaderMap,
    /// Whether it is the proxy's own second try, after an empty response.
    pub is_retry: bool,
    /// The provider at whose real host an isolated agent sent it. `None` if it was sent to the proxy's own URL.
    pub provider: Option<&'static Provider>,
    /// The family whose base URL it was sent to, which decides the upstream server.
    pub(super) family: &'static ApiFamily,
    pub(super) method: Method,
    /// See [`Route::version`].
    pub(super) version: String,
    /// The query string with its `?`, or empty.
    pub(super) query: String,
    /// The bytes to forward.
    pub(super) body: Bytes,
}

/// A request that the proxy does not forward, because it could run a model or a tool unseen. It displays as a
/// description of the request, such as "POST /v1/responses in the background".
#[derive(Debug, thiserror::Error)]
#[error("{method} /v1/{endpoint}{reason}")]
pub struct UnsupportedRequest {
    method: Method,
    endpoint: String,
    reason: UnsupportedReason,
}

/// What is wrong with an [`UnsupportedRequest`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum UnsupportedReason {
    /// No API has this method and path.
    #[error("")]
    UnknownEndpoint,
    /// The body is larger than [`MAX_MODEL_BYTES`].
    #[error(" with a body above {} MiB", MAX_MODEL_BYTES >> 20)]
    TooLarge,
    /// The body is compressed in a way that the proxy cannot undo.
    #[error(" with a body that cannot be decompressed")]
    Compressed,
    /// The body of a POST is not a JSON object.
    #[error(" with a body that is not a JSON object")]
    NotAnObject,
    /// The model would run after the response, where it cannot be metered.
    #[error(" in the background")]
    Background,
    /// A server could read another model, or another mode, out of the body than the proxy does.
    #[error(" with its model named twice")]
    Ambiguous,
}

impl ModelRequest {
    /// Whether `path`, which is what follows the token in a URL, belongs to the model proxy.
    pub fn is_for_proxy(path: &str) -> bool {
        path.split_once('/').is_some_and(|(family, _)| ApiFamily::named(family).is_some())
    }

    /// Whether a request to the proxy's `path` only warms up the connection, as Claude Code's `HEAD /api/hello` does. The
    /// connection is to the proxy, so the proxy answers it.
    pub fn is_connection_check(path: &str, method: &Method) -> bool {
        matches!(*method, Method::HEAD | Method::GET) && Route::parse(path).endpoint == "api/hello"
    }

    /// Reads the request to the proxy's `path`, such as `openai/v1/responses`.
    pub async fn read(path: &str, request: Request) -> Result<Self, UnsupportedRequest> {
        let (mut parts, body) = request.into_parts();
        let Route { family, version, endpoint } = Route::parse(path);
        let unsupported = |reason| UnsupportedRequest {
            method: parts.method.clone(),
            endpoint: endpoint.to_owned(),
            reason,
        };

        let api = model_api_at(endpoint)
            .filter(|api| api.methods_for(endpoint).contains(&parts.method))
            .ok_or_else(|| unsupported(UnsupportedReason::UnknownEndpoint))?;
        let body =
            to_bytes(body, MAX_MODEL_BYTES).await.map_err(|_| unsupported(UnsupportedReason::TooLarge))?;
        let body = decompressed(&mut parts.headers, body).map_err(unsupported)?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        // A conversation can be made with no body.
        let needs_body = api.kind() != ModelRequestKind::Lookup || !body.is_empty();
        if parts.method == Method::POST && needs_body && !json.is_object() {
            return Err(unsupported(UnsupportedReason::NotAnObject));
        }
        api.check_request(&json, &body).map_err(unsupported)?;
        let mut query = parts.uri.query().unwrap_or_default().to_owned();
        if *family == GEMINI {
            query = move_key_to_header(&query, &mut parts.headers);
        }

        Ok(Self {
            wire_api: api,
            kind: api.kind(),
            endpoint: endpoint.to_owned(),
            json,
            headers: parts.headers,
            is_retry: false,
            provider: None,
            family,
            version,
            method: parts.method,
            query: if query.is_empty() { query } else { format!("?{query}") },
            body,
        })
    }

    /// The model that it runs. This is empty exactly for a lookup, which runs none.
    pub fn model(&self) -> &str {
        if self.kind == ModelRequestKind::Lookup {
            return "";
        }
        let named = self.wire_api.requested_model(&self.endpoint, &self.json);
        named.filter(|name| !name.is_empty()).unwrap_or("unnamed")
    }

    /// Whether it asks for server-sent events.
    pub fn streams(&self) -> bool {
        self.wire_api.wants_stream(&self.query, &self.json)
    }

    /// The text that it shows the model.
    pub fn prompt(&self) -> PromptText {
        self.wire_api.read_prompt(&self.json)
    }

    /// The tools that it offers the model.
    pub fn offered_tools(&self) -> Vec<OfferedTool<'_>> {
        self.wire_api.offered_tools(&self.json)
    }

    /// The id of the conversation at the provider that it reads or adds to, if any.
    pub fn conversation_id(&self) -> Option<&str> {
        let in_path = self.endpoint.strip_prefix("conversations/").and_then(|rest| rest.split('/').next());
        let conversation = &self.json["conversation"];
        in_path.or(conversation.as_str()).or(conversation["id"].as_str())
    }

    /// Whether it makes, reads or changes a conversation that the provider keeps, so that its answer is good only once.
    pub fn is_stateful(&self) -> bool {
        self.endpoint == "conversations" || self.conversation_id().is_some()
    }

    /// Its HTTP method, unless that is the only one that its endpoint has.
    pub(super) fn distinguishing_method(&self) -> Option<&str> {
        (self.wire_api.methods_for(&self.endpoint).len() > 1).then(|| self.method.as_str())
    }

    /// Removes what `scans` find from the text of users and tools. The body's bytes change only if they find something.
    pub(super) fn scan(&mut self, scans: &[Scan]) -> Vec<Finding> {
        let Some(field) = self.wire_api.conversation_field() else { return Vec::new() };
        let Some(conversation) = self.json.get_mut(field) else { return Vec::new() };
        let (mut removed_from_input, mut removed_from_content) = (0, 0);
        self.wire_api.visit_untrusted_text(conversation, &mut |scan, text| {
            if scans.contains(&scan) {
                let removed = scan.strip(text);
                match scan {
                    Scan::Input => removed_from_input += removed,
                    Scan::Content => removed_from_content += removed,
                }
            }
        });
        let mut findings = Vec::new();
        findings.extend(Scan::Input.finding(removed_from_input));
        findings.extend(Scan::Content.finding(removed_from_content));
        if !findings.is_empty() {
            self.rewrite_field(field, &self.json[field].clone());
        }
        findings
    }

    /// Sets one top-level field, both in `json` and in the forwarded body. Null removes it.
    pub(super) fn set_field(&mut self, field: &str, value: Value) {
        self.rewrite_field(field, &value);
        if let Some(fields) = self.json.as_object_mut() {
            if value.is_null() {
                fields.remove(field);
            } else {
                fields.insert(field.to_owned(), value);
            }
        }
    }

    /// Sets one top-level field of the forwarded body. The other fields keep their bytes, because the order of a
    /// schema's properties means something to a model.
    pub(super) fn rewrite_field(&mut self, field: &str, value: &Value) {
        let mut fields: BTreeMap<String, Box<RawValue>> =
            serde_json::from_slice(&self.body).unwrap_or_default();
        if value.is_null() {
            fields.remove(field);
        } else if let Ok(value) = to_raw_value(value) {
            fields.insert(field.to_owned(), value);
        }
        self.body = serde_json::to_vec(&fields).unwrap_or_default().into();
    }
}

/// `body` with its `content-encoding` undone and that header removed, so that the proxy forwards just what it has read.
fn decompressed(headers: &mut HeaderMap, body: Bytes) -> Result<Bytes, UnsupportedReason> {
    let Some(encoding) = headers.remove(header::CONTENT_ENCODING) else { return Ok(body) };
    let decoder: Box<dyn Read> = match encoding.as_bytes().to_ascii_lowercase().as_slice() {
        b"identity" => return Ok(body),
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
        b"deflate" => Box::new(ZlibDecoder::new(&body[..])),
        _ => return Err(UnsupportedReason::Compressed),
    };
    let mut plain = Vec::new();
    decoder
        .take(MAX_MODEL_BYTES as u64 + 1)
        .read_to_end(&mut plain)
        .map_err(|_| UnsupportedReason::Compressed)?;
    if plain.len() > MAX_MODEL_BYTES { Err(UnsupportedReason::TooLarge) } else { Ok(plain.into()) }
}

/// `query` without Gemini's `key` parameter, which goes into its header. There it is handled as every other key is.
fn move_key_to_header(query: &str, headers: &mut HeaderMap) -> String {
    let mut kept = Vec::new();
    for parameter in query.split('&') {
        match form_urlencoded::parse(parameter.as_bytes()).next() {
            Some((name, key)) if name == "key" => {
                if let Ok(key) = key.parse() {
                    headers.insert(GEMINI_KEY_HEADER, key);
                }
            }
            _ => kept.push(parameter),
        }
    }
    kept.join("&")
}
