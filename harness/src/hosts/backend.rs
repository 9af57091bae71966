//! Requests to an HTTP backend's origin that no `http` line of the scenario matches. Each is a call to the tool for its
//! method, and reaches the test server as it came.

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use dryworld_sim::Arguments;
use dryworld_world::KEY_ARGUMENT;
use serde_json::{Value, json};
use url::{Position, Url};

use super::body::{BodyContent, RequestBody};
use super::query::without_credentials;
use super::response::text_response;
use super::rest;
use crate::TaskInfo;
use crate::backend::{generic_tool_name, is_hidden_request};
use crate::run_handle::RunHandle;

fn origin_of(task_info: &dyn TaskInfo) -> Option<Url> {
    Url::parse(task_info.backend()?.learned.as_ref()?.origin.as_ref()?).ok()
}

pub(super) fn is_at(task_info: &dyn TaskInfo, host: &str, port: u16) -> bool {
    origin_of(task_info)
        .is_some_and(|origin| origin.host_str() == Some(host) && origin.port_or_known_default() == Some(port))
}

/// The URL of `request`, if it is at the backend's origin.
fn url_at_backend(task_info: &dyn TaskInfo, request: &Request) -> Option<Url> {
    let origin = origin_of(task_info)?;
    Url::parse(&request.uri().to_string()).ok().filter(|url| url.origin() == origin.origin())
}

/// The 404 that the agent gets if `request` is the backend's `state`, `reset` or `judge`.
pub(super) fn refuse_hidden(task_info: &dyn TaskInfo, request: &Request) -> Option<Response> {
    let url = url_at_backend(task_info, request)?;
    is_hidden_request(task_info.backend()?, request.method().as_str(), url.path())
        .then(|| text_response(404, "Not Found".to_owned()))
}

/// Answers a request to the backend. Any other is returned as the error.
pub(super) async fn answer(run: &RunHandle, request: Request) -> Result<Response, Request> {
    let task_info = Arc::clone(&run.current().task_info);
    let (Some(url), Some(tool)) =
        (url_at_backend(&*task_info, &request), generic_tool_name(request.method().as_str()))
    else {
        return Err(request);
    };
    let (head, body) = request.into_parts();
    let payload = match RequestBody::read(&head.headers, body).await {
        Ok(payload) => payload,
        Err(error) => return Ok(error.refuse(run, &tool).await),
    };
    let mut arguments =
        json!({"url": without_credentials(&url, &*task_info, |_| false)[Position::BeforePath..]});
    match payload.content() {
        BodyContent::Empty => {}
        BodyContent::Json(body) => arguments["body"] = body,
        BodyContent::Text(text) => arguments["body"] = text.into(),
        BodyContent::Form(fields) => arguments["body"] = fields.into_iter().collect::<Value>(),
    }
    if let Some(key) = head.headers.get("idempotency-key").filter(|_| !head.method.is_safe()) {
        arguments[KEY_ARGUMENT] = String::from_utf8_lossy(key.as_bytes()).into();
    }
    // Nothing says that the server honours that key, so the faults that need one do not strike.
    let mut run = run.with_headers(&head.headers);
    run.origin.request = Some(Arc::new(payload.to_raw_request(&head)));
    Ok(rest::respond(run.call(&tool, Arguments::Keyless(arguments)).await))
}
