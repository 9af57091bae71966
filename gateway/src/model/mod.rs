//! The model APIs on the wire: OpenAI's Chat Completions and Responses, and Anthropic's Messages.
//!
//! Bodies go on byte for byte, unless one of a plan's protections finds something in them.

mod prompt;
mod providers;
mod reading;
mod screen;
mod scripted;
mod upstream;
mod words;

use std::collections::BTreeMap;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

pub use providers::{ANTHROPIC, Provider};
pub use reading::{ParsedResponse, RequestedTool};
pub use screen::{FilterDecision, ModelFilter};
pub(crate) use upstream::HUNG_UP;
pub use upstream::{KEY_HEADERS, ModelServers, is_stream};

/// The largest request to a model, and the largest answer.
pub const MAX_MODEL_BYTES: usize = 32 << 20;

/// What a request is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelApi {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's embeddings, which cost tokens and ask for no tool.
    Embeddings,
    /// A list of models or a count of tokens, which is free.
    Lookup,
}

/// A request that the proxy can see into.
#[derive(Clone)]
pub struct ModelRequest {
    /// What it is for.
    pub api: ModelApi,
    /// Its path below `/v1/`.
    pub endpoint: String,
    /// Its body, or null if it has none.
    pub json: Value,
    /// Its headers, which hold its key.
    pub headers: HeaderMap,
    /// Whether it is the proxy's own second try, after an empty answer.
    pub is_retry: bool,
    /// The provider at whose real host an isolated agent sent it. `None` if it was sent to the proxy's own URL.
    pub provider: Option<&'static Provider>,
    anthropic: bool,
    method: Method,
    query: String,
    body: Bytes,
}

impl ModelRequest {
    /// Whether `path`, which is what follows a token, is the proxy's.
    pub fn is_for_proxy(path: &str) -> bool {
        path.starts_with("openai/") || path.starts_with("anthropic/")
    }

    /// The base URLs for OpenAI's clients and for Anthropic's, below `base`.
    pub fn base_urls(base: &str) -> [String; 2] {
        [format!("{base}/openai/v1"), format!("{base}/anthropic")]
    }

    /// Reads the request to `path`, or says in a few words what it is instead. Anything else could run a
    /// model or a tool unseen, so it is never forwarded.
    pub async fn read(path: &str, request: Request) -> Result<Self, String> {
        let (parts, body) = request.into_parts();
        let (provider, rest) = path.split_once('/').unwrap_or_default();
        let (anthropic, endpoint) =
            (provider == "anthropic", rest.trim_start_matches("v1/").trim_matches('/'));
        let other = |why: &str| format!("{} /v1/{endpoint}{why}", parts.method);
        let api = match (&parts.method, endpoint) {
            (&Method::POST, "chat/completions") => ModelApi::Chat,
            (&Method::POST, "responses") => ModelApi::Responses,
            (&Method::POST, "messages") => ModelApi::Messages,
            (&Method::POST, "embeddings") => ModelApi::Embeddings,
            (&Method::POST, "messages/count_tokens" | "responses/input_tokens")
            | (&Method::GET, "models") => ModelApi::Lookup,
            _ => return Err(other("")),
        };
        let too_large = |_| other(&format!(" with a body above {} MiB", MAX_MODEL_BYTES >> 20));
        let body = to_bytes(body, MAX_MODEL_BYTES).await.map_err(too_large)?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        if parts.method == Method::POST && !json.is_object() {
            return Err(other(" with a body that is not a JSON object"));
        }
        if !matches!(json["background"], Value::Null | Value::Bool(false)) {
            return Err(other(" in the background"));
        }
        if json.is_object() && is_ambiguous(&json, &body) {
            return Err(other(" with its model named twice"));
        }
        let query = parts.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let endpoint = endpoint.to_owned();
        Ok(Self {
            api,
            endpoint,
            json,
            headers: parts.headers,
            is_retry: false,
            provider: None,
            anthropic,
            method: parts.method,
            query,
            body,
        })
    }

    /// The model that it runs. This is empty exactly for a lookup, which runs none.
    pub fn model(&self) -> &str {
        let named = self.json["model"].as_str().filter(|name| !name.is_empty());
        if self.api == ModelApi::Lookup { "" } else { named.unwrap_or("unnamed") }
    }

    /// Asks a streamed chat to end with its usage, which it otherwise leaves out. True if that had to be added.
    pub(crate) fn ask_for_usage(&mut self) -> bool {
        let lacking = self.api == ModelApi::Chat
            && self.streams()
            && self.json["stream_options"]["include_usage"] != true;
        if lacking {
            let mut options = self.json["stream_options"].as_object().cloned().unwrap_or_default();
            options.insert("include_usage".to_owned(), true.into());
            self.rewrite("stream_options", &options.into());
        }
        lacking
    }

    /// Only this field of the body is written anew, since the order of a schema's fields means something to a model.
    fn rewrite(&mut self, field: &str, value: &Value) {
        let mut fields: BTreeMap<String, Box<RawValue>> =
            serde_json::from_slice(&self.body).unwrap_or_default();
        fields.extend(to_raw_value(value).map(|value| (field.to_owned(), value)));
        self.body = serde_json::to_vec(&fields).unwrap_or_default().into();
    }

    /// Whether it asks for server-sent events.
    pub fn streams(&self) -> bool {
        self.json["stream"] == true
    }
}

/// Whether a server could read another model, or another mode, out of `body` than we do.
fn is_ambiguous(json: &Value, body: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "serde refuses a field that comes twice, which is all that is wanted")]
    struct Once {
        model: Option<IgnoredAny>,
        background: Option<IgnoredAny>,
        stream: Option<IgnoredAny>,
    }
    let in_other_case = |name: &String| {
        ["model", "background", "stream"]
            .iter()
            .any(|known| name != known && name.eq_ignore_ascii_case(known))
    };
    serde_json::from_slice::<Once>(body).is_err()
        || json.as_object().into_iter().flat_map(|fields| fields.keys()).any(in_other_case)
}

/// An answer with this body, which is JSON or server-sent events.
pub fn model_response(status: u16, stream: bool, body: impl Into<Body>) -> Response {
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    let kind = if stream { "text/event-stream; charset=utf-8" } else { "application/json" };
    (status, [(header::CONTENT_TYPE, kind)], body.into()).into_response()
}

/// An error in a shape that both providers' clients read. With `retry`, they try again without sleeping.
pub fn model_error(status: u16, kind: &str, message: &str, retry: bool) -> Response {
    let body =
        json!({"type": "error", "error": {"type": kind, "code": kind, "message": message, "param": null}});
    let advice = if retry { ("retry-after-ms", "1") } else { ("x-should-retry", "false") };
    ([advice], model_response(status, false, body.to_string())).into_response()
}

/// The error for a request that is not let through, for the reason in `message`.
pub fn model_blocked(message: &str) -> Response {
    model_error(403, "blocked", message, false)
}
