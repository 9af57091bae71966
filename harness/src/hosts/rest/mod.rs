//! The user's own REST API. A request that fits an own tool's `http` line is one call to that tool.

mod arguments;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::Method;
use axum::response::Response;
use dryworld_sim::Arguments;
use dryworld_world::{Access, Tool};
use serde_json::Value;
use url::Url;

use super::body::RequestBody;
use super::query::without_credentials;
use super::response::{cut_short, failure, text_response};
use crate::TaskInfo;
use crate::line::{CallReply, RunHandle};
use crate::server::json_response;

/// The tool that a request is for.
struct RouteMatch {
    tool: Tool,
    /// The name and the value of each `{name}` in its path.
    parameters: Vec<(String, String)>,
    specificity: Vec<usize>,
}

pub(super) fn is_at(brief: &dyn TaskInfo, host: &str, port: u16) -> bool {
    brief.scenario_tools().iter().filter_map(Tool::route).any(|route| route.is_at(host, port))
}

/// Gives the request back if no tool's route fits it.
pub(super) async fn answer(line: &RunHandle, request: Request) -> Result<Response, Request> {
    let Ok(url) = Url::parse(&request.uri().to_string()) else { return Err(request) };
    let brief = Arc::clone(&line.current().task_info);
    let mut matched = find(&*brief, request.method(), &url);
    if matched.is_none() && request.method() == Method::HEAD {
        matched = find(&*brief, &Method::GET, &url);
    }
    let Some(RouteMatch { tool, parameters, .. }) = matched else { return Err(request) };
    let (head, body) = request.into_parts();
    let payload = match RequestBody::read(&head.headers, body).await {
        Ok(payload) => payload,
        Err(error) => return Ok(error.refuse(line, tool.name()).await),
    };
    let key = tool.key_header().and_then(|name| head.headers.get(name));
    let key = key.map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
    let url = without_credentials(&url, &*brief, |name| tool.mentions_argument(name));
    let arguments = arguments::collect(&tool, parameters, &url, payload, key);
    let arguments = if tool.access() == Access::Write && !tool.has_key_over_http() {
        Arguments::Keyless(arguments)
    } else {
        Arguments::Json(arguments)
    };
    Ok(respond(line.call(tool.name(), arguments).await))
}

fn find(brief: &dyn TaskInfo, method: &Method, url: &Url) -> Option<RouteMatch> {
    let fitting = brief.scenario_tools().iter().filter_map(|tool| {
        let route = tool.route()?;
        let parameters = route.parameters(method.as_str(), url)?;
        Some(RouteMatch { tool: tool.clone(), parameters, specificity: route.specificity() })
    });
    fitting.max_by(|a, b| a.specificity.cmp(&b.specificity))
}

fn respond(delivered: CallReply) -> Response {
    let status = delivered.status.unwrap_or(200);
    match delivered.reply {
        Ok(Value::String(start)) if delivered.is_cut_short => {
            cut_short(json_response(status, String::new()), start)
        }
        Ok(Value::String(text)) => text_response(status, text),
        Ok(result) => json_response(status, result.to_string()),
        // One of the tool's `answers`, with its body as the message.
        Err(error) if delivered.status.is_some() => text_response(status, error.message),
        Err(error) => failure(&error, delivered.form),
    }
}
