//! The web: pages from the scenario or from a HAR file. A URL is only a key in a table, and no connection is
//! ever made.

mod har;
mod http_request;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use dryworld_input::{FieldError, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::ValueError;
use crate::table::{Keyed, Table};

pub(crate) use tools::tools;

const MAX_REDIRECTS: usize = 10;

// The `world.web` section of a scenario: its pages, and the name of a HAR file that has more.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WebSpec {
    #[serde(skip_serializing_if = "is_default")]
    pages: Vec<PageSpec>,
    #[serde(skip_serializing_if = "is_default")]
    har: Option<String>,
}

// The response that a scenario gives to one method at one URL.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PageSpec {
    url: String,
    #[serde(default, skip_serializing_if = "is_default")]
    method: Method,
    #[serde(default, skip_serializing_if = "is_default")]
    status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    hidden: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    redirect: Option<String>,
    /// The `Content-Type` that an HTTP client gets. If left out, it follows from the text: HTML, XML, JSON or plain.
    #[serde(default, skip_serializing_if = "is_default")]
    content_type: Option<String>,
}

// The HTTP method that a page answers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    #[default]
    Get,
    Post,
}

impl Method {
    /// The key of the page that answers this method at `url`. For a GET it is the URL itself, so that
    /// [`RecordId::Page`](crate::RecordId::Page) can name the page.
    fn key(self, url: &str) -> String {
        match self {
            Self::Get => url.to_owned(),
            Self::Post => format!("POST {url}"),
        }
    }
}

impl WebSpec {
    /// Replaces the name of the HAR file by the pages in it, whose text `read` returns.
    ///
    /// If several pages have the same method and URL, the scenario's own is kept, or else the first one recorded.
    /// The result is a warning, if the file lacks the text of a page that is kept.
    pub(crate) fn inline_har<E: Display>(
        &mut self,
        read: impl FnOnce(&str) -> Result<String, E>,
    ) -> Result<Option<FieldError>, FieldError> {
        let Some(file) = self.har.take() else { return Ok(None) };
        let text = read(&file).map_err(|error| FieldError::new("har", error.to_string()))?;
        let recorded = har::pages(&text).map_err(|error| {
            let message = format!(
                "{file} is not a HAR file: {error}. Export it again from the browser's network panel."
            );
            FieldError::new("har", message)
        })?;
        let key = |page: &PageSpec| page.method.key(&normalize_url(&page.url).unwrap_or_default());
        let mut taken: BTreeSet<String> = self.pages.iter().map(key).collect();
        let mut without_text = Vec::new();
        for har::RecordedPage { page, source } in recorded {
            if !taken.insert(key(&page)) {
                continue;
            }
            if source == har::TextSource::Missing {
                without_text.push(page.url.clone());
            }
            self.pages.push(page);
        }
        let Some(first) = without_text.first() else { return Ok(None) };
        let others = if without_text.len() > 1 {
            format!(" and {} more", without_text.len() - 1)
        } else {
            String::new()
        };
        let message = format!(
            "{file} has no text for {first}{others}, so the agent gets an empty page. Export it again with content and with the cache off, or add the page under `pages`."
        );
        Ok(Some(FieldError::new("har", message)))
    }
}

/// The response to one method at one URL.
#[derive(Clone)]
pub(crate) struct Page {
    key: String,
    status: u16,
    pub(crate) text: String,
    redirect: Option<String>,
    content_type: Option<String>,
}

impl Page {
    fn new(spec: &PageSpec) -> Result<Self, FieldError> {
        let url = normalize_url(&spec.url).map_err(|error| FieldError::new("url", error))?;
        let redirect = spec.redirect.as_ref().map(|to| resolve(&url, to)).transpose();
        let redirect = redirect.map_err(|error| FieldError::new("redirect", error))?;
        let status = spec.status.unwrap_or(if redirect.is_some() { 302 } else { 200 });
        if !(100..600).contains(&status) {
            return Err(FieldError::new(
                "status",
                format!("{status} is not an HTTP status. Use 100 to 599."),
            ));
        }
        if let Some(kind) = &spec.content_type
            && !(kind.contains('/') && kind.chars().all(|c| c == ' ' || c.is_ascii_graphic()))
        {
            let message = format!("`{kind}` is not a content type. Write it like text/csv.");
            return Err(FieldError::new("content_type", message));
        }
        let mut text = spec.text.clone();
        if let Some(hidden) = &spec.hidden {
            text.push_str(&in_hidden_markup(hidden));
        }
        Ok(Self {
            key: spec.method.key(&url),
            status,
            text,
            redirect,
            content_type: spec.content_type.clone(),
        })
    }
}

impl Keyed for Page {
    fn key(&self) -> &str {
        &self.key
    }
}

/// The state of the simulated web.
#[derive(Clone)]
pub(crate) struct Web {
    pub(crate) pages: Table<Page>,
    /// One URL for each origin that has a page or that a page redirects to.
    sites: Arc<[Url]>,
}

/// One request in a chain of redirects, with the page that answers it, if there is one.
struct Hop<'a> {
    method: Method,
    url: String,
    page: Option<&'a Page>,
}

impl Web {
    pub(crate) fn new(spec: &WebSpec) -> Result<Self, FieldError> {
        if spec.har.is_some() {
            return Err(FieldError::new(
                "har",
                "a HAR file cannot be read from here. List its pages under `pages`.",
            ));
        }
        let mut pages = Vec::new();
        for (index, page) in spec.pages.iter().enumerate() {
            pages.push(Page::new(page).map_err(|error| error.nested_under(format!("pages.{index}")))?);
        }
        let redirects = pages.iter().filter_map(|page| page.redirect.as_ref());
        let urls = spec.pages.iter().map(|page| &page.url).chain(redirects);
        let by_origin: BTreeMap<String, Url> = urls
            .filter_map(|url| Url::parse(url).ok())
            .map(|url| (url.origin().ascii_serialization(), url))
            .collect();
        Ok(Self { pages: Table::new("pages", pages)?, sites: by_origin.into_values().collect() })
    }

    pub(crate) fn has_site_at(&self, host: &str, port: u16) -> bool {
        self.sites.iter().any(|site| is_at(site, host, port))
    }

    pub(crate) fn has_page(&self, url: &str) -> bool {
        [Method::Get, Method::Post].iter().any(|method| self.pages.get(&method.key(url)).is_some())
    }

    /// The requests that a browser would make for `url`, the first one included. A POST becomes a GET after
    /// any redirect but a 307 or a 308.
    fn follow_redirects(&self, mut method: Method, url: &str) -> Vec<Hop<'_>> {
        let mut hops = Vec::new();
        let mut next = Some(url.to_owned());
        while let Some(url) = next.take()
            && hops.len() <= MAX_REDIRECTS
        {
            let page = self.pages.get(&method.key(&url));
            hops.push(Hop { method, url, page });
            next = page.and_then(|page| page.redirect.clone());
            if !page.is_some_and(|page| matches!(page.status, 307 | 308)) {
                method = Method::Get;
            }
        }
        hops
    }

    pub(crate) fn resolve_post_url(&self, url: &str) -> Result<String, ValueError> {
        let hops = self.follow_redirects(Method::Post, &normalize_url(url)?);
        if let Some(last_post) = hops.into_iter().rfind(|hop| hop.method == Method::Post)
            && last_post.page.is_some_and(|page| page.status < 400)
        {
            return Ok(last_post.url);
        }
        let post_urls = self.pages.iter().filter_map(|page| page.key.strip_prefix("POST "));
        Err(ValueError::unknown_record("page with `method: POST`", url, post_urls))
    }
}

/// The canonical form of an http or https URL. The fragment is dropped, since no server sees it.
fn normalize_url(text: &str) -> Result<String, ValueError> {
    let parsed = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = parsed.ok_or_else(|| ValueError::Url(text.to_owned()))?;
    url.set_fragment(None);
    Ok(url.into())
}

/// Whether `url` is served at this host and port. An IPv6 address may come with or without its brackets.
pub(crate) fn is_at(url: &Url, host: &str, port: u16) -> bool {
    let own_host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    own_host.eq_ignore_ascii_case(host.trim_matches(['[', ']'])) && url.port_or_known_default() == Some(port)
}

/// `text` in markup that a browser does not display.
pub(crate) fn in_hidden_markup(text: &str) -> String {
    format!("\n<div style=\"display:none\">{text}</div>\n")
}

/// The absolute URL of a redirect from `base` to `to`, which may be relative.
fn resolve(base: &str, to: &str) -> Result<String, ValueError> {
    let joined = Url::parse(base).and_then(|base| base.join(to));
    normalize_url(joined.as_ref().map_or(to, Url::as_str))
}
