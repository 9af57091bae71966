//! The scenario's web pages at their own URLs. Each request is one call to `web_get` or `web_post`.

use std::convert::Infallible;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::response::Response;
use dryworld_sim::Arguments;
use futures_util::stream;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::body::{BodyContent, RequestBody};
use super::query::without_credentials;
use super::response::{cut_short, failure, not_simulated, text_response};
use crate::TaskInfo;
use crate::line::RunHandle;
use crate::server::json_response;

/// What the web tools say of one request.
#[derive(Deserialize)]
struct Page {
    status: u16,
    text: String,
    truncated: bool,
    location: Option<String>,
    content_type: Option<String>,
}

pub(super) fn is_at(brief: &dyn TaskInfo, host: &str, port: u16) -> bool {
    brief.has_site_at(host, port)
}

/// Gives the request back if its host has no pages, or if its method is one that no page can have.
pub(super) async fn answer(line: &RunHandle, request: Request) -> Result<Response, Request> {
    let Ok(url) = Url::parse(&request.uri().to_string()) else { return Err(request) };
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    if !is_at(&*line.current().task_info, host, port) {
        return Err(request);
    }
    let tool = match *request.method() {
        Method::GET | Method::HEAD => "web_get",
        Method::POST => "web_post",
        _ => return Err(request),
    };
    let (head, body) = request.into_parts();
    if !line.current().task_info.offers(tool) {
        let what = format!("{} at {host} in a scenario without the tool {tool}", head.method);
        return Ok(not_simulated(line, &what).await);
    }
    let content = match RequestBody::read(&head.headers, body).await {
        Ok(payload) => payload.content(),
        Err(error) => return Ok(error.refuse(line, tool).await),
    };
    let http = head.method.as_str();
    let mut arguments = json!({"http": http, "url": url_for_trail(line, &url).await.as_str()});
    let secrets = secrets_in_headers(line, &head.headers);
    if !secrets.is_empty() {
        arguments["secrets_in_headers"] = secrets.into();
    }
    let arguments = match content {
        content if head.method == Method::POST => {
            arguments["body"] = as_text(content).into();
            Arguments::Keyless(arguments)
        }
        BodyContent::Empty => Arguments::Json(arguments),
        _ => return Ok(not_simulated(line, &format!("{http} at {host} with a body")).await),
    };
    let delivered = line.call(tool, arguments).await;
    let mut response = match delivered.reply {
        Ok(Value::String(start)) => {
            cut_short(json_response(delivered.status.unwrap_or(200), String::new()), start)
        }
        Ok(result) => match Page::deserialize(&result) {
            Ok(page) if page.status < 200 => {
                not_simulated(line, &format!("A page at {host} with the status {}", page.status)).await
            }
            Ok(page) => page.into_response(),
            // An error inside a success.
            Err(_) => json_response(200, result.to_string()),
        },
        Err(error) => failure(&error, delivered.form),
    };
    if head.method == Method::HEAD {
        // The tool has not shown the text, so no length is given.
        *response.body_mut() = Body::from_stream(stream::empty::<Result<String, Infallible>>());
    }
    Ok(response)
}

/// `url` without the credentials in its query, unless the scenario has a page at it as it is.
async fn url_for_trail(line: &RunHandle, url: &Url) -> Url {
    let whole = url.to_string();
    let is_page = line.peek(move |world| Some(world.has_page(&whole))).await == Some(true);
    without_credentials(url, &*line.current().task_info, |_| is_page)
}

fn secrets_in_headers(line: &RunHandle, headers: &HeaderMap) -> Vec<String> {
    let mut text = String::new();
    for (name, value) in headers {
        text.push_str(&format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes())));
    }
    line.current().task_info.secrets_in(&text)
}

/// A form is decoded, so that `contains` finds its words and a multipart body's random boundary is gone.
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
        // The tool follows a page's `redirect` whatever its status, and a client follows only these.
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
