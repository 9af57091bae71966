//! Reads a request that fits no route, so that a tool can be drafted for it.

use axum::extract::Request;
use serde_json::{Map, Value};
use url::Url;

use crate::UnknownRequest;
use crate::hosts::body::{BodyContent, RequestBody};

/// A header holds an idempotency key if its name has one of these.
const KEY_HEADER_PARTS: [&str; 3] = ["idempoten", "paypal-request-id", "repeatability-request-id"];

/// Reads `request`, whose URI is absolute. A body that cannot be read gives no fields.
pub(crate) async fn read_unknown(request: Request) -> Option<UnknownRequest> {
    let (head, body) = request.into_parts();
    let content = RequestBody::read(&head.headers, body).await.map(|body| body.content());
    let mut url = Url::parse(&head.uri.to_string()).ok()?;
    let mut fields: Map<String, Value> =
        url.query_pairs().map(|(name, value)| (name.into(), value.into())).collect();
    url.set_query(None);
    match content {
        Ok(BodyContent::Json(Value::Object(members))) => fields.extend(members),
        Ok(BodyContent::Form(form)) => {
            fields.extend(form.into_iter().map(|(name, value)| (name, value.into())));
        }
        _ => {}
    }
    let mut names = head.headers.keys().map(|name| name.as_str().to_owned());
    let key_header = names.find(|name| KEY_HEADER_PARTS.iter().any(|part| name.contains(part)));
    Some(UnknownRequest { method: head.method.to_string(), url, fields, key_header })
}
