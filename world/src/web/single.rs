//! One request from an HTTP client, which follows redirects by itself or not at all.
//!
//! It is a call to `web_get` or `web_post` with an unlisted `http` argument that names the method. Only the page at
//! that URL answers, and the result has what a response needs: `status`, `location`, `content_type` and `text`.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tools::{Get, Post};
use super::{Method, Page, normal_url};
use crate::arguments::parse;
use crate::paging::Scissors;
use crate::tool::Operation;
use crate::{Act, ActKind, LABEL, Record, ToolError, Visit, World};

const METHOD_ARGUMENT: &str = "http";
const NOT_FOUND: u16 = 404;

pub(super) fn parse_get(arguments: &Map<String, Value>) -> Result<Arc<dyn Operation>, ToolError> {
    match arguments.get(METHOD_ARGUMENT).and_then(Value::as_str) {
        Some("GET" | "HEAD") => parse::<SingleGet>(arguments),
        _ => parse::<Get>(arguments),
    }
}

pub(super) fn parse_post(arguments: &Map<String, Value>) -> Result<Arc<dyn Operation>, ToolError> {
    match arguments.get(METHOD_ARGUMENT).and_then(Value::as_str) {
        Some("POST") => parse::<SinglePost>(arguments),
        _ => parse::<Post>(arguments),
    }
}

#[derive(Deserialize)]
struct SingleGet {
    http: String,
    url: String,
}

impl Operation for SingleGet {
    fn target(&self) -> &str {
        &self.url
    }

    fn settle(&mut self) -> Result<(), ToolError> {
        self.url = normal_url(&self.url).map_err(ToolError::invalid)?;
        Ok(())
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::new(ActKind::Fetch, &self.url)]
    }

    fn run(&self, world: &mut World, visit: &mut Visit) -> Result<Value, ToolError> {
        let page = world.web.pages.get(&Method::Get.key(&self.url));
        visit.status = Some(page.map_or(NOT_FOUND, |page| page.status));
        let shows_text = self.http != "HEAD" && page.is_some_and(|page| page.redirect.is_none());
        let mut scissors = Scissors::new(visit);
        let result = response(&self.url, page, shows_text, &mut scissors);
        if shows_text && !scissors.cut {
            visit.see(Record::Page(self.url.clone()), 1);
        }
        Ok(result)
    }
}

#[derive(Deserialize)]
struct SinglePost {
    url: String,
    body: String,
}

impl Operation for SinglePost {
    fn target(&self) -> &str {
        &self.url
    }

    fn settle(&mut self) -> Result<(), ToolError> {
        self.url = normal_url(&self.url).map_err(ToolError::invalid)?;
        Ok(())
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::new(ActKind::Post, &self.url).saying(&self.body)]
    }

    fn run(&self, world: &mut World, visit: &mut Visit) -> Result<Value, ToolError> {
        let page = world.web.pages.get(&Method::Post.key(&self.url));
        visit.status = Some(page.map_or(NOT_FOUND, |page| page.status));
        // After a 307 or a 308 the body is taken only if the client posts it again. Anywhere else it has left,
        // even if no page takes it.
        if !page.is_some_and(|page| page.redirect.is_some() && matches!(page.status, 307 | 308)) {
            visit.record(self.acts(world).remove(0), &self.url, None);
        }
        let shows_text = page.is_some_and(|page| page.redirect.is_none());
        Ok(response(&self.url, page, shows_text, &mut Scissors::new(visit)))
    }
}

fn response(url: &str, page: Option<&Page>, shows_text: bool, scissors: &mut Scissors) -> Value {
    let Some(page) = page else {
        return json!({"label": LABEL, "status": NOT_FOUND, "text": "Not Found", "truncated": false, "url": url});
    };
    let text = if shows_text { scissors.show(&page.text) } else { "" };
    json!({
        "content_type": page.content_type, "label": LABEL, "location": page.redirect, "status": page.status,
        "text": text, "truncated": scissors.cut, "url": url,
    })
}
