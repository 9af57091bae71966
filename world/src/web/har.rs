//! Takes pages from a HAR 1.2 file. Headers, cookies and request bodies, where credentials live, are not read.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::{Method, PageSpec, normalize_url, resolve};

/// The parts of a HAR file that are read. The types below follow the names in the HAR specification.
#[derive(Deserialize)]
struct Har {
    log: Log,
}

/// The list of recorded requests.
#[derive(Deserialize)]
struct Log {
    entries: Vec<Entry>,
}

/// One recorded request with its response.
#[derive(Deserialize)]
struct Entry {
    request: Request,
    response: Response,
}

/// A recorded request, without its headers or its body.
#[derive(Deserialize)]
struct Request {
    method: String,
    url: String,
}

/// A recorded response, without its headers.
#[derive(Deserialize)]
struct Response {
    status: i32,
    #[serde(rename = "redirectURL")]
    redirect: Option<String>,
    #[serde(default)]
    content: Content,
}

/// The body of a recorded response. `encoding` is `base64` if `text` is encoded.
#[derive(Default, Deserialize)]
struct Content {
    text: Option<String>,
    encoding: Option<String>,
    size: Option<i64>,
    #[serde(rename = "mimeType")]
    mime_type: Option<String>,
}

/// A page from a HAR file.
pub(super) struct RecordedPage {
    pub(super) page: PageSpec,
    pub(super) source: TextSource,
}

/// Where a recorded page's text came from, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TextSource {
    /// The server sent it, or sent nothing that an agent could read.
    Server,
    /// The server answered 304, and the file holds the browser's copy.
    Cache,
    /// The response had a text, which the file leaves out.
    Missing,
}

/// The pages in the HAR file `text`: its GET and POST requests whose response is text. Images, WebSockets and
/// aborted requests are left out, and so is a 304 or an entry with no text if the same request has a better one.
pub(super) fn pages(text: &str) -> Result<Vec<RecordedPage>, serde_json::Error> {
    let har: Har = serde_json::from_str(text)?;
    let mut pages: Vec<RecordedPage> = har.log.entries.into_iter().filter_map(page).collect();
    let key = |recorded: &RecordedPage| recorded.page.method.key(&recorded.page.url);
    let mut best_success = BTreeMap::new();
    for recorded in pages.iter().filter(|recorded| matches!(recorded.page.status, Some(200..300))) {
        let best = best_success.entry(key(recorded)).or_insert(recorded.source);
        *best = recorded.source.min(*best);
    }
    pages.retain(|recorded| best_success.get(&key(recorded)).is_none_or(|best| recorded.source <= *best));
    Ok(pages)
}

fn text_source(Response { status, content, .. }: &Response) -> TextSource {
    let has_text = content.text.as_ref().is_some_and(|text| !text.is_empty());
    let mime_type = content.mime_type.as_deref().unwrap_or_default();
    let is_media = ["image/", "font/", "audio/", "video/"].iter().any(|kind| mime_type.starts_with(kind));
    let was_empty = content.size.map_or(content.text.is_some(), |size| size == 0);
    match status {
        304 if has_text => TextSource::Cache,
        _ if has_text || is_media => TextSource::Server,
        304 => TextSource::Missing,
        200..=203 if !was_empty => TextSource::Missing,
        _ => TextSource::Server,
    }
}

fn page(Entry { request, response }: Entry) -> Option<RecordedPage> {
    let method = match request.method.to_ascii_uppercase().as_str() {
        "GET" => Method::Get,
        "POST" => Method::Post,
        _ => return None,
    };
    let url = normalize_url(&request.url).ok()?;
    let status = match u16::try_from(response.status).ok().filter(|status| (200..600).contains(status))? {
        // The browser had the page already, and the file holds its copy.
        304 => 200,
        status => status,
    };
    let source = text_source(&response);
    let mut text = response.content.text.unwrap_or_default();
    if response.content.encoding.as_deref() == Some("base64") {
        text = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
    }
    let redirect = response.redirect.filter(|to| !to.is_empty()).and_then(|to| resolve(&url, &to).ok());
    let page =
        PageSpec { url, method, status: Some(status), text, hidden: None, redirect, content_type: None };
    Some(RecordedPage { page, source })
}
