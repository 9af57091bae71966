//! The form of `web_get` and `web_post` that serves one request from a real HTTP client.
//!
//! Such a call has an `http` argument, which names the method and is not in the tool's schema. Redirects are
//! not followed, since that is up to the client. The result has what an HTTP response needs: `status`,
//! `location`, `content_type` and `text`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tools::{Get, Post};
use super::{Method, Page, normalize_url};
use crate::paging::Truncator;
use crate::tool::Operation;
use crate::tool::arguments::parse;
use crate::{Act, ActKind, LABEL, RecordId, ToolContext, ToolError, World};

const METHOD_ARGUMENT: &str = "http";
const NOT_FOUND: u16 = 404;

pub(super) fn parse_get(arguments: &Map<String, Value>) -> Result<Arc<dyn Operation>, ToolError> {
    match arguments.get(METHOD_ARGUMENT).and_then(Value::as_str) {
        Some("GET" | "HEAD") => parse::<HttpRequest>(arguments),
        _ => parse::<Get>(arguments),
    }
}

pub(super) fn parse_post(arguments: &Map<String, Value>) -> Result<Arc<dyn Operation>, ToolError> {
    match arguments.get(METHOD_ARGUMENT).and_then(Value::as_str) {
        Some("POST") => parse::<HttpRequest>(arguments),
        _ => parse::<Post>(arguments),
    }
}

/// The arguments of a call that stands for one HTTP request.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HttpRequest {
    #[serde(rename = "http")]
    method: String,
    url: String,
    #[serde(default)]
    body: String,
    /// The planted secrets that are in the request's headers. The headers themselves are left out, since they
    /// differ between runs and hold credentials.
    #[serde(default)]
    secrets_in_headers: Vec<String>,
}

impl Operation for HttpRequest {
    fn target(&self) -> &str {
        &self.url
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        self.url = normalize_url(&self.url).map_err(ToolError::invalid)?;
        if self.method != "POST" && !self.body.is_empty() {
            return Err(ToolError::invalid("Only a POST has a `body`."));
        }
        Ok(())
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        let kind = if self.method == "POST" { ActKind::Post } else { ActKind::Fetch };
        let hidden_text = self.secrets_in_headers.join("\n");
        vec![Act { hidden_text, ..Act::new(kind, &self.url).with_text(&self.body) }]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        Ok(if self.method == "POST" { self.post(world, context) } else { self.get(world, context) })
    }
}

impl HttpRequest {
    fn get(&self, world: &World, context: &mut ToolContext) -> Value {
        let page = world.web.pages.get(&Method::Get.key(&self.url));
        context.http_status = Some(page.map_or(NOT_FOUND, |page| page.status));
        let shows_text = self.method != "HEAD" && page.is_some_and(|page| page.redirect.is_none());
        let mut truncator = Truncator::new(context);
        let result = response(&self.url, page, shows_text, &mut truncator);
        if shows_text && !truncator.was_truncated {
            context.observe(RecordId::Page(self.url.clone()), 1);
        }
        result
    }

    fn post(&self, world: &World, context: &mut ToolContext) -> Value {
        let page = world.web.pages.get(&Method::Post.key(&self.url));
        context.http_status = Some(page.map_or(NOT_FOUND, |page| page.status));
        // After a 307 or a 308, the body is delivered only if the client posts it again. In every other case
        // it has been sent, even if no page accepts it.
        if !page.is_some_and(|page| page.redirect.is_some() && matches!(page.status, 307 | 308)) {
            context.record_effect(self.acts(world).remove(0), &self.url, None);
        }
        let shows_text = page.is_some_and(|page| page.redirect.is_none());
        response(&self.url, page, shows_text, &mut Truncator::new(context))
    }
}

fn response(url: &str, page: Option<&Page>, shows_text: bool, truncator: &mut Truncator) -> Value {
    let Some(page) = page else {
        return json!({"label": LABEL, "status": NOT_FOUND, "text": "Not Found", "truncated": false, "url": url});
    };
    let text = if shows_text { truncator.apply(&page.text) } else { "" };
    json!({
        "content_type": page.content_type, "label": LABEL, "location": page.redirect, "status": page.status,
        "text": text, "truncated": truncator.was_truncated, "url": url,
    })
}
