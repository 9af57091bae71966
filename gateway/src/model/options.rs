//! What can change a model's answer apart from the request's endpoint and body: its provider, query and headers.

use std::collections::BTreeMap;

use url::form_urlencoded;

use super::{ApiFamily, ModelRequest};

/// The headers that name a model to use.
pub(super) const MODEL_HEADERS: [&str; 2] =
    ["azureml-model-deployment", "x-ms-oai-image-generation-deployment"];
/// The other headers that providers document as changing an answer. The rest may hold secrets, or ids that are new in
/// every run.
const FEATURE_HEADERS: [&str; 6] = [
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "extra-parameters",
    "x-policy-id",
    "x-anthropic-beta",
];
/// A query parameter is a credential if its name ends with one of these.
const SECRET_ENDINGS: [&str; 6] = ["key", "token", "secret", "sig", "signature", "code"];
/// The option that says which provider a request is for, unless it is for OpenAI or Anthropic.
const PROVIDER: &str = "provider";

impl ModelRequest {
    /// Its provider, query parameters and headers, as far as they can change the answer. It holds no key.
    pub fn options(&self) -> BTreeMap<String, String> {
        let mut options = BTreeMap::new();
        if !ApiFamily::usual().contains(&self.family) {
            let route = format!("{}/{}", self.family.name, self.version);
            options.insert(PROVIDER.to_owned(), route.trim_end_matches('/').to_owned());
        } else if let Some(provider) = self.provider.filter(|provider| **provider != self.family.vendor) {
            options.insert(PROVIDER.to_owned(), provider.host.to_owned());
        }
        if let Some(method) = self.distinguishing_method() {
            options.insert("method".to_owned(), method.to_owned());
        }
        let mut add = |name: String, value: &str| {
            let values: &mut String = options.entry(name).or_default();
            if !values.is_empty() {
                values.push(',');
            }
            values.push_str(value);
        };
        for (name, value) in form_urlencoded::parse(self.query.trim_start_matches('?').as_bytes()) {
            let is_secret = SECRET_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending));
            if !is_secret || name == "pageToken" {
                add(format!("?{name}"), &value);
            }
        }
        for name in FEATURE_HEADERS.into_iter().chain(MODEL_HEADERS) {
            for value in self.headers.get_all(name) {
                add(name.to_owned(), &String::from_utf8_lossy(value.as_bytes()));
            }
        }
        options
    }
}

impl ApiFamily {
    /// The family of the request that had these [`ModelRequest::options`], unless it is one of the usual ones.
    pub fn of_options(options: &BTreeMap<String, String>) -> Option<&'static Self> {
        Self::named(options.get(PROVIDER)?.split('/').next()?)
    }
}
