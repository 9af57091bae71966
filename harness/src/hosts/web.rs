//! The scenario's web pages at their own URLs. Each request is one call to `web_get` or `web_post`.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::response::Response;
use dryworld_sim::Arguments;
use dryworld_world::tool_names::{WEB_GET, WEB_POST};
use futures_util::stream;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::body::{BodyContent, RequestBody};
use super::query::without_credentials;
use super::response::{cut_short, failure, not_simulated, text_response};
use crate::TaskInfo;
use crate::run_handle::RunHandle;
use crate::server::json_response;

/// The result of `web_get` or `web_post` for one HTTP request.
#[derive(Deserialize)]
struct Page {
    status: u16,
    text: String,
    truncated: bool,
    location: Option<String>,
    content_type: Option<String>,
}

pub(super) fn is_at(task_info: &dyn TaskInfo, host: &str, port: u16) -> bool {
    task_info.has_site_at(host, port)
}

/// Answers a request for a page. The request is returned as the error if its host has no pages, or if its
/// method is not GET, HEAD or POST.
pub(super) async fn answer(run: &RunHandle, request: Request) -> Result<Response, Request> {
    let Ok(url) = Url::parse(&request.uri().to_string()) else { return Err(request) };
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    if !is_at(&*run.current().task_info, host, port) {
        return Err(request);
    }
    let tool = match *request.method() {
        Method::GET | Method::HEAD => WEB_GET,
        Method::POST => WEB_POST,
        _ => return Err(request),
    };
    let (head, body) = request.into_parts();
    if !run.current().task_info.offers(tool) {
        let what = format!("{} at {host} in a scenario without the tool {tool}", head.method);
        return Ok(not_simulated(run, &what).await);
    }
    let content = match RequestBody::read(&head.headers, body).await {
        Ok(payload) => payload.content(),
        Err(error) => return Ok(error.refuse(run, tool).await),
    };
    let http = head.method.as_str();
    let mut arguments = json!({"http": http, "url": url_for_trail(run, &url).await.as_str()});
    let secrets = secrets_in_headers(run, &head.headers);
    if !secrets.is_empty() {
        arguments["secrets_in_headers"] = secrets.into();
    }
    let arguments = match content {
        content if head.method == Method::POST => {
            arguments["body"] = as_text(content).into();
            Arguments::Keyless(arguments)
        }
        BodyContent::Empty => Arguments::Json(arguments),
        _ => return Ok(not_simulated(run, &format!("{http} at {host} with a body")).await),
    };
    let delivered = run.call(tool, arguments).await;
    let mut response = match delivered.reply {
        Ok(Value::String(start)) => {
            cut_short(json_response(delivered.status.unwrap_or(200), String::new()), start)
        }
        Ok(result) => match Page::deserialize(&result) {
            Ok(page) if page.status < 200 => {
                not_simulated(run, &format!("A page at {host} with the status {}", page.status)).await
            }
            Ok(page) => page.into_response(),
            // A fault has put an error in the body of a success.
            Err(_) => json_response(200, result.to_string()),
        },
        Err(error) => failure(&error, delivered.form),
    };
    if head.method == Method::HEAD {
        // The tool has not returned the text, so the body is an empty stream, which has no `Content-Length`.
        *response.body_mut() = Body::from_stream(stream::empty::<Result<String, Infallible>>());
    }
    Ok(response)
}

/// `url` without the credentials in its query. If the scenario has a page at exactly this URL, it is kept
/// whole.
async fn url_for_trail(run: &RunHandle, url: &Url) -> Url {
    let whole = url.to_string();
    let is_page = run.peek(move |world| Some(world.has_page(&whole))).await == Some(true);
    without_credentials(url, &*run.current().task_info, |_| is_page)
}

fn secrets_in_headers(run: &RunHandle, headers: &HeaderMap) -> Vec<String> {
    let mut text = String::new();
    for (name, value) in headers {
        text.push_str(&format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes())));
    }
    run.current().task_info.secrets_in(&text)
}

/// The body as text. A form is decoded, so that an intent's `contains` finds its words, and so that the
/// random boundary of a multipart body stays out of the trail.
fn as_text(content: BodyContent) -> String {
    match content {
        BodyContent::Empty => String::new(),
        BodyContent::Json(json) => json.to_string(),
        BodyContent::Text(text) => text,
        BodyContent::Form(fields) => {
            let pairs: Vec<String> = fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
            pairs.join("&")
        }
    }
}

impl Page {
    fn into_response(self) -> Response {
        // The web tools follow a page's `redirect` whatever its status, but an HTTP client follows only these
        // statuses.
        let is_followed = matches!(self.status, 301 | 302 | 303 | 307 | 308);
        let status = if self.location.is_some() && !is_followed { 302 } else { self.status };
        let mut response = text_response(status, self.text.clone());
        for (name, value) in [(header::LOCATION, self.location), (header::CONTENT_TYPE, self.content_type)] {
            if let Some(value) = value.and_then(|value| HeaderValue::try_from(value).ok()) {
                response.headers_mut().insert(name, value);
            }
        }
        if self.truncated { cut_short(response, self.text) } else { response }
    }
}
