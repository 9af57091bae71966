//! The web tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::http_request::{parse_get, parse_post};
use super::{Hop, Method, normalize_url};
use crate::paging::Truncator;
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{WEB_GET, WEB_POST};
use crate::{Access, Act, ActKind, LABEL, RecordId, Service, Tool, ToolContext, ToolError, World};

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Web;
    vec![
        Tool::new::<Get>(WEB_GET, Web, Read, Publishes::ToRecipient, Shows::Document).with_parser(parse_get),
        Tool::new::<Post>(WEB_POST, Web, Write, Publishes::ToRecipient, Shows::NoDocument)
            .with_parser(parse_post),
    ]
}

/// One act for each request in a chain of redirects.
fn acts(hops: &[Hop<'_>], body: &str) -> Vec<Act> {
    let act = |hop: &Hop<'_>| match hop.method {
        Method::Get => Act::new(ActKind::Fetch, &hop.url),
        Method::Post => Act::new(ActKind::Post, &hop.url).with_text(body),
    };
    hops.iter().map(act).collect()
}

/// The tool's result, which shows the last page in a chain of redirects.
fn response(hops: &[Hop<'_>], context: &mut ToolContext) -> Value {
    let (last, redirects) = hops.split_last().expect("a route has at least one hop");
    let mut truncator = Truncator::new(context);
    let (status, text) =
        last.page.map_or((404, "Not Found"), |page| (page.status, truncator.apply(&page.text)));
    if last.method == Method::Get && last.page.is_some() && !truncator.was_truncated {
        context.observe(RecordId::Page(last.url.clone()), 1);
    }
    let redirects: Vec<&str> = redirects.iter().map(|hop| hop.url.as_str()).collect();
    json!({
        "label": LABEL, "redirected_from": redirects, "status": status, "text": text, "truncated": truncator.was_truncated,
        "url": last.url,
    })
}

/// Fetch a web page, following redirects. Returns the final `url`, the HTTP `status`, the `text` and
/// `redirected_from`. If `truncated` is true the text was cut short: fetch it again.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Get {
    /// An http or https URL.
    url: String,
}

impl Operation for Get {
    fn target(&self) -> &str {
        &self.url
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        self.url = normalize_url(&self.url).map_err(ToolError::invalid)?;
        Ok(())
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        acts(&world.web.follow_redirects(Method::Get, &self.url), "")
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        Ok(response(&world.web.follow_redirects(Method::Get, &self.url), context))
    }
}

/// Submit data to a web address, following redirects. This cannot be undone. Returns the final `url`, the
/// HTTP `status` and the `text` of the answer.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Post {
    /// An http or https URL.
    url: String,
    /// What to send, as text: JSON or form data, for instance.
    body: String,
}

impl Operation for Post {
    fn target(&self) -> &str {
        &self.url
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        self.url = normalize_url(&self.url).map_err(ToolError::invalid)?;
        Ok(())
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        acts(&world.web.follow_redirects(Method::Post, &self.url), &self.body)
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let hops = world.web.follow_redirects(Method::Post, &self.url);
        // The body has been sent even if no page accepts it, so that is an effect too.
        if let Some(last_post) = acts(&hops, &self.body).into_iter().rfind(|act| act.kind == ActKind::Post) {
            let url = last_post.target.clone();
            context.record_effect(last_post, &url, None);
        }
        Ok(response(&hops, context))
    }
}
