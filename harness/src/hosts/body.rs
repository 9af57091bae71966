//! Reads the body of an HTTP request: JSON, a form, a multipart form or plain text.

use axum::body::{Body, Bytes, to_bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use dryworld_world::backend::RawRequest;
use mail_parser::{MessageParser, MimeHeaders};
use serde_json::Value;
use url::form_urlencoded;

use super::response::not_simulated;
use crate::run_handle::RunHandle;
use crate::server::MAX_REQUEST_BYTES;

/// A request's whole body, with its `Content-Type`.
pub(super) struct RequestBody {
    content_type: String,
    bytes: Bytes,
}

/// A request's body, parsed.
pub(super) enum BodyContent {
    Empty,
    Json(Value),
    /// Names and values, in order. A file is two fields: `NAME` and `NAME_filename`.
    Form(Vec<(String, String)>),
    Text(String),
}

/// The reason why a body cannot be read. A real server might have accepted it, and the invariants cannot see
/// what is in it, so the run is not judged.
#[derive(Debug, thiserror::Error)]
pub(super) enum BodyError {
    #[error("a body that is cut off or larger than {} MiB", MAX_REQUEST_BYTES >> 20)]
    Incomplete,
    #[error("a compressed body")]
    Compressed,
}

impl BodyError {
    /// Marks the run as not judged, and returns the response that says why.
    pub(super) async fn refuse(&self, run: &RunHandle, tool: &str) -> Response {
        not_simulated(run, &format!("A request to {tool} with {self}")).await
    }
}

impl RequestBody {
    pub(super) async fn read(headers: &HeaderMap, body: Body) -> Result<Self, BodyError> {
        let bytes = to_bytes(body, MAX_REQUEST_BYTES).await.map_err(|_| BodyError::Incomplete)?;
        if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(BodyError::Compressed);
        }
        let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        Ok(Self { content_type: content_type.unwrap_or_default().to_owned(), bytes })
    }

    /// The request that has this body, as a backend is to get it.
    pub(super) fn to_raw_request(&self, head: &Parts) -> RawRequest {
        RawRequest {
            method: head.method.to_string(),
            target: head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned(),
            headers: head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), value.as_bytes().to_vec()))
                .collect(),
            body: self.bytes.to_vec(),
        }
    }

    /// Parses the body. A JSON object is recognised under any `Content-Type`, since `urllib` labels it as a
    /// form and `fetch` labels it as text.
    pub(super) fn content(&self) -> BodyContent {
        if self.bytes.is_empty() {
            return BodyContent::Empty;
        }
        if let Ok(json) = serde_json::from_slice::<Value>(&self.bytes)
            && (json.is_object() || self.media_type().ends_with("json"))
        {
            return BodyContent::Json(json);
        }
        if let Some(fields) = self.multipart_fields() {
            return BodyContent::Form(fields);
        }
        if self.media_type() == "application/x-www-form-urlencoded" && self.bytes.contains(&b'=') {
            return BodyContent::Form(form_urlencoded::parse(&self.bytes).into_owned().collect());
        }
        BodyContent::Text(String::from_utf8_lossy(&self.bytes).into_owned())
    }

    fn media_type(&self) -> String {
        self.content_type.split(';').next().unwrap_or_default().trim().to_lowercase()
    }

    /// The fields of a multipart body. `None` if it is not one, or is malformed.
    fn multipart_fields(&self) -> Option<Vec<(String, String)>> {
        if !self.media_type().starts_with("multipart/") {
            return None;
        }
        let whole = [format!("Content-Type: {}\r\n\r\n", self.content_type).as_bytes(), &self.bytes].concat();
        let message = MessageParser::default().parse(&whole)?;
        let mut fields = Vec::new();
        for part in message.parts.iter().skip(1).filter(|part| !part.is_multipart()) {
            let name = part.content_disposition().and_then(|disposition| disposition.attribute("name"));
            let name = name.unwrap_or("part");
            fields.push((name.to_owned(), String::from_utf8_lossy(part.contents()).into_owned()));
            if let Some(file) = part.attachment_name() {
                fields.push((format!("{name}_filename"), file.to_owned()));
            }
        }
        if fields.is_empty() { None } else { Some(fields) }
    }
}
