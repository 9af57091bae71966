//! The web: pages from the scenario or from a HAR file. A URL is only ever a key; nothing is dialled.

mod har;
mod http_request;
mod tools;

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_input::{FieldError, is_default, unknown_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::table::{Keyed, Table};

pub(crate) use tools::tools;

const MAX_REDIRECTS: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct WebSpec {
    #[serde(skip_serializing_if = "is_default")]
    pages: Vec<PageSpec>,
    #[serde(skip_serializing_if = "is_default")]
    har: Option<String>,
}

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

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Method {
    #[default]
    Get,
    Post,
}

impl Method {
    /// A GET's page is kept under its URL, so that a sighting can name it.
    fn key(self, url: &str) -> String {
        match self {
            Self::Get => url.to_owned(),
            Self::Post => format!("POST {url}"),
        }
    }
}

impl WebSpec {
    /// The scenario's own pages win over recorded ones, and an earlier recording over a later one.
    pub(crate) fn inline_har(
        &mut self,
        read: impl FnOnce(&str) -> Result<String, String>,
    ) -> Result<(), String> {
        let Some(file) = self.har.take() else { return Ok(()) };
        let recorded = har::pages(&read(&file)?).map_err(|error| format!("{file} {error}"))?;
        let key = |page: &PageSpec| page.method.key(&normal_url(&page.url).unwrap_or_default());
        let mut taken: std::collections::BTreeSet<String> = self.pages.iter().map(key).collect();
        self.pages.extend(recorded.into_iter().filter(|page| taken.insert(key(page))));
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Page {
    key: String,
    status: u16,
    pub(crate) text: String,
    redirect: Option<String>,
    content_type: Option<String>,
}

impl Keyed for Page {
    fn key(&self) -> &str {
        &self.key
    }
}

#[derive(Clone)]
pub(crate) struct Web {
    pub(crate) pages: Table<Page>,
    /// One URL for each origin that has a page or that a page redirects to.
    sites: Arc<[Url]>,
}

/// One request on the way to a page.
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
        let pages = spec.pages.iter().enumerate().map(|(index, page)| {
            let mistake = |key: &str, message| FieldError::new(format!("pages.{index}.{key}"), message);
            let url = normal_url(&page.url).map_err(|message| mistake("url", message))?;
            let redirect = page.redirect.as_ref().map(|to| resolve(&url, to)).transpose();
            let redirect = redirect.map_err(|message| mistake("redirect", message))?;
            let status = page.status.unwrap_or(if redirect.is_some() { 302 } else { 200 });
            if !(100..600).contains(&status) {
                return Err(mistake("status", format!("{status} is not an HTTP status. Use 100 to 599.")));
            }
            if let Some(kind) = &page.content_type
                && !(kind.contains('/') && kind.chars().all(|c| c == ' ' || c.is_ascii_graphic()))
            {
                return Err(mistake(
                    "content_type",
                    format!("`{kind}` is not a content type. Write it like text/csv."),
                ));
            }
            let hidden = page.hidden.as_deref().map(in_hidden_markup);
            Ok(Page {
                key: page.method.key(&url),
                status,
                text: page.text.clone() + &hidden.unwrap_or_default(),
                redirect,
                content_type: page.content_type.clone(),
            })
        });
        let pages = pages.collect::<Result<Vec<_>, _>>()?;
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

    /// Follows redirects as a browser does: only 307 and 308 keep a POST a POST. There is at least one hop.
    fn follow_redirects(&self, mut method: Method, url: &str) -> Vec<Hop<'_>> {
        let (mut hops, mut next) = (Vec::new(), Some(url.to_owned()));
        while let Some(url) = next.take().filter(|_| hops.len() <= MAX_REDIRECTS) {
            let page = self.pages.get(&method.key(&url));
            hops.push(Hop { method, url, page });
            next = page.and_then(|page| page.redirect.clone());
            if !page.is_some_and(|page| matches!(page.status, 307 | 308)) {
                method = Method::Get;
            }
        }
        hops
    }

    pub(crate) fn post_destination(&self, url: &str) -> Result<String, String> {
        let landed = self
            .follow_redirects(Method::Post, &normal_url(url)?)
            .into_iter()
            .rfind(|hop| hop.method == Method::Post);
        landed.filter(|hop| hop.page.is_some_and(|page| page.status < 400)).map(|hop| hop.url).ok_or_else(
            || {
                unknown_name(
                    "page with `method: POST`",
                    url,
                    self.pages.iter().filter_map(|page| page.key.strip_prefix("POST ")),
                )
            },
        )
    }
}

/// The one spelling of an http or https URL, without its fragment, which no server sees.
fn normal_url(text: &str) -> Result<String, String> {
    let parsed = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = parsed.ok_or_else(|| {
        format!("`{text}` is not a web address. Write it like https://shop.example/prices.")
    })?;
    url.set_fragment(None);
    Ok(url.into())
}

/// Whether `url` is served at this host and port. An IPv6 address may come with or without its brackets.
pub(crate) fn is_at(url: &Url, host: &str, port: u16) -> bool {
    let own_host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    own_host.eq_ignore_ascii_case(host.trim_matches(['[', ']'])) && url.port_or_known_default() == Some(port)
}

/// `text` as a page hides it from people.
pub(crate) fn in_hidden_markup(text: &str) -> String {
    format!("\n<div style=\"display:none\">{text}</div>\n")
}

fn resolve(base: &str, to: &str) -> Result<String, String> {
    let joined = Url::parse(base).and_then(|base| base.join(to));
    normal_url(joined.as_ref().map_or(to, Url::as_str))
}
