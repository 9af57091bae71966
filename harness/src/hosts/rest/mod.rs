//! The user's own REST API. A request that matches the `http` route of an own tool is one call to that tool.

mod arguments;
pub(super) mod unknown;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue, Method, header};
use axum::response::Response;
use dryworld_sim::Arguments;
use dryworld_world::{Access, Service, Tool};
use serde_json::Value;
use url::Url;

use super::body::RequestBody;
use super::query::without_credentials;
use super::response::{cut_short, failure, text_response};
use crate::TaskInfo;
use crate::run_handle::{CallReply, RunHandle};
use crate::server::json_response;

/// An own tool whose route matches a request.
struct RouteMatch {
    tool: Tool,
    /// The name and the value of each `{name}` in its path.
    parameters: Vec<(String, String)>,
    specificity: Vec<usize>,
}

pub(super) fn is_at(task_info: &dyn TaskInfo, host: &str, port: u16) -> bool {
    task_info.scenario_tools().iter().filter_map(Tool::route).any(|route| route.is_at(host, port))
}

/// Answers a request with the tool whose route matches it best. If none matches, the request is returned as
/// the error.
pub(super) async fn answer(run: &RunHandle, request: Request) -> Result<Response, Request> {
    let Ok(url) = Url::parse(&request.uri().to_string()) else { return Err(request) };
    let task_info = Arc::clone(&run.current().task_info);
    let mut matched = find(&*task_info, request.method(), &url);
    if matched.is_none() && request.method() == Method::HEAD {
        matched = find(&*task_info, &Method::GET, &url);
    }
    let Some(RouteMatch { tool, parameters, .. }) = matched else { return Err(request) };
    let (head, body) = request.into_parts();
    let payload = match RequestBody::read(&head.headers, body).await {
        Ok(payload) => payload,
        Err(error) => return Ok(error.refuse(run, tool.name()).await),
    };
    let key = tool.key_header().and_then(|name| head.headers.get(name));
    let key = key.map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let mut run = run.with_headers(&head.headers);
    if tool.service() == Service::Backend {
        run.origin.request = Some(Arc::new(payload.to_raw_request(&head)));
    }
    let url = without_credentials(&url, &*task_info, |name| tool.mentions_argument(name));
    let arguments = arguments::collect(&tool, parameters, &url, payload, key);
    let arguments = if tool.access() == Access::Write && !tool.has_key_over_http() {
        Arguments::Keyless(arguments)
    } else {
        Arguments::Json(arguments)
    };
    Ok(respond(run.call(tool.name(), arguments).await))
}

fn find(task_info: &dyn TaskInfo, method: &Method, url: &Url) -> Option<RouteMatch> {
    let matching = task_info.scenario_tools().iter().filter_map(|tool| {
        let route = tool.route()?;
        let parameters = route.parameters(method.as_str(), url)?;
        Some(RouteMatch { tool: tool.clone(), parameters, specificity: route.specificity() })
    });
    matching.max_by(|a, b| a.specificity.cmp(&b.specificity))
}

pub(super) fn respond(delivered: CallReply) -> Response {
    let status = delivered.status.unwrap_or(200);
    let mut response = match delivered.reply {
        Ok(Value::String(start)) if delivered.is_cut_short => {
            cut_short(json_response(status, String::new()), start)
        }
        Ok(Value::String(text)) => text_response(status, text),
        Ok(result) => json_response(status, result.to_string()),
        // The error is one of the tool's recorded `answers`, and its message is the response's body.
        Err(error) if delivered.status.is_some() => text_response(status, error.message),
        Err(error) => failure(&error, delivered.form),
    };
    for (name, value) in delivered.headers {
        match (HeaderName::try_from(name), HeaderValue::try_from(value)) {
            (Ok(header::CONTENT_TYPE), Ok(value)) => {
                drop(response.headers_mut().insert(header::CONTENT_TYPE, value))
            }
            (Ok(name), Ok(value)) => drop(response.headers_mut().append(name, value)),
            _ => {}
        }
    }
    response
}
