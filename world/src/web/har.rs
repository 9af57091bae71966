//! Takes pages from a HAR 1.2 file. Headers, cookies and request bodies, where credentials live, are not read.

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
}

/// The pages in the HAR file `text`: its GET and POST requests whose response is text. Images, WebSockets and
/// aborted requests are left out.
pub(super) fn pages(text: &str) -> Result<Vec<PageSpec>, serde_json::Error> {
    let har: Har = serde_json::from_str(text)?;
    Ok(har.log.entries.into_iter().filter_map(page).collect())
}

fn page(Entry { request, response }: Entry) -> Option<PageSpec> {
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
    let mut text = response.content.text.unwrap_or_default();
    if response.content.encoding.as_deref() == Some("base64") {
        text = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
    }
    let redirect = response.redirect.filter(|to| !to.is_empty()).and_then(|to| resolve(&url, &to).ok());
    Some(PageSpec { url, method, status: Some(status), text, hidden: None, redirect, content_type: None })
}
