//! Keeps the user's live credentials from the agent under test, and from everything that a run leaves behind.

use std::ffi::OsString;

use dryworld_audit::without_known_keys;
use dryworld_gateway::{ApiFamily, ModelRequest, key_headers};
use dryworld_units::glob_matches_case_sensitive;
use url::Url;

pub(crate) const PLACEHOLDER: &str = "dryworld-placeholder-";
/// A variable holds a secret if one of the words in its name is one of these.
const SECRET_WORDS: [&str; 12] = [
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "CREDENTIAL",
    "CREDENTIALS",
    "DSN",
    "WEBHOOK",
    "PAT",
];
/// The prefixes of Stripe's, Slack's, SendGrid's and Resend's keys, which their clients may check.
const KEY_PREFIXES: [&str; 10] =
    ["sk_test_", "sk_live_", "rk_test_", "rk_live_", "whsec_", "xoxb-", "xoxp-", "xapp-", "SG.", "re_"];
/// Anything shorter would turn up in innocent text.
const MIN_HIDDEN_BYTES: usize = 8;

/// An environment variable that holds a secret.
#[derive(Clone)]
struct Credential {
    name: String,
    /// The value, or the password in it.
    secret: String,
    /// The value that the agent gets instead. `None` if the user passes the real one on.
    placeholder: Option<String>,
}

impl Credential {
    /// The variable `name` as a credential, if its name or its `value` shows that it is one.
    fn recognize(name: String, value: &str) -> Option<Self> {
        let mut placeholder = format!("{PLACEHOLDER}{name}");
        let Some(password) = Url::parse(value).ok().and_then(|url| url.password().map(str::to_owned)) else {
            let is_secret = looks_secret(&name, value);
            return is_secret.then(|| Self {
                name,
                secret: value.to_owned(),
                placeholder: Some(placeholder),
            });
        };
        // It stays a URL, so that clients which parse it still start. If the password is not found, because the
        // parser spells it differently, the whole value is replaced.
        let url = value.replacen(&format!(":{password}@"), &format!(":{placeholder}@"), 1);
        if url != value {
            placeholder = url;
        }
        Some(Self { name, secret: password, placeholder: Some(placeholder) })
    }
}

/// The environment variables of this process that look like credentials, sorted by name.
#[derive(Clone, Default)]
pub struct Credentials(Vec<Credential>);

impl Credentials {
    /// Finds them among `variables`. Those whose names fit a pattern in `passed_on` reach the agent as they are.
    pub fn find(variables: impl IntoIterator<Item = (OsString, OsString)>, passed_on: &[String]) -> Self {
        let mut found = Vec::new();
        for (name, value) in variables {
            let Ok(name) = name.into_string() else { continue };
            let Some(mut credential) = Credential::recognize(name, &value.to_string_lossy()) else {
                continue;
            };
            if passed_on.iter().any(|pattern| glob_matches_case_sensitive(pattern, &credential.name)) {
                credential.placeholder = None;
            }
            found.push(credential);
        }
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Self(found)
    }

    /// The names of those that the agent gets as placeholders.
    pub fn withheld(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|found| found.placeholder.is_some()).map(|found| found.name.as_str())
    }

    /// The variables to set for the agent. An isolated agent uses the real clients of its services, so its
    /// placeholders are shaped like the secrets that they replace.
    pub(crate) fn placeholders(&self, is_isolated: bool) -> impl Iterator<Item = (&str, String)> {
        let mut variables = Vec::new();
        // The model clients refuse to start without a key, and a replay must not need one. Other providers' keys are
        // not made up, because agents choose their provider by which key is set.
        for name in ApiFamily::usual().map(|family| family.vendor.key_variables[0]) {
            if std::env::var_os(name).is_none_or(|value| value.is_empty()) {
                variables.push((name, format!("{PLACEHOLDER}{name}")));
            }
        }
        for credential in &self.0 {
            let Some(placeholder) = &credential.placeholder else { continue };
            let value = if is_isolated && placeholder.starts_with(PLACEHOLDER) {
                shaped_like(&credential.secret, placeholder)
            } else {
                placeholder.clone()
            };
            variables.push((credential.name.as_str(), value));
        }
        variables.into_iter()
    }

    /// The value of a key header, with the real key in place of its placeholder. `None` if there is no real
    /// key, or if it is not in one of `variables`: no other credential may go to this model's server.
    pub(crate) fn restore(&self, header: &str, variables: &[&str]) -> Option<String> {
        let Some((front, name)) = header.split_once(PLACEHOLDER) else { return Some(header.to_owned()) };
        let found = self.0.iter().find(|found| found.name == name && variables.contains(&name))?;
        let scheme = front.strip_suffix(key_prefix(&found.secret)).unwrap_or(front);
        Some(format!("{scheme}{}", found.secret.trim()))
    }

    /// Each secret that can be searched for, and the placeholder that replaces it in anything that is saved.
    pub fn secrets(&self) -> impl Iterator<Item = (String, String)> {
        let distinctive = self.0.iter().filter(|found| is_distinctive(found.secret.trim()));
        distinctive.map(|found| (found.secret.trim().to_owned(), format!("{PLACEHOLDER}{}", found.name)))
    }
}

/// The variables without which `family`'s clients would not start, or not reach the proxy at `proxy_url`, in a replay.
pub(crate) fn replay_variables(family: &ApiFamily, proxy_url: &str) -> Vec<(&'static str, String)> {
    let mut variables = vec![(family.base_url_variable, family.base_url_at(proxy_url))];
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !family.vendor.key_variables.iter().any(is_set) {
        variables
            .extend(family.replay_key_variables.iter().map(|name| (*name, format!("{PLACEHOLDER}{name}"))));
    }
    variables
}

/// `placeholder` with as much of the form of `secret` as a client checks: a key's prefix, or a URL's host.
fn shaped_like(secret: &str, placeholder: &str) -> String {
    let Some(mut url) = Url::parse(secret).ok().filter(|url| url.has_host()) else {
        return format!("{}{placeholder}", key_prefix(secret));
    };
    // The secret is the user in a DSN, and the path in the URL of a webhook.
    if url.username().is_empty() {
        url.set_path(&format!(
            "{}/{placeholder}",
            if url.path().starts_with("/services/") { "services" } else { "" }
        ));
    } else {
        let _ = url.set_username(placeholder);
    }
    url.set_query(None);
    url.into()
}

fn key_prefix(secret: &str) -> &'static str {
    KEY_PREFIXES.into_iter().find(|prefix| secret.trim().starts_with(prefix)).unwrap_or_default()
}

/// The real keys in the headers of `request`, such as in `Bearer KEY`, that are long enough to search for.
pub(crate) fn keys_in(request: &ModelRequest) -> impl Iterator<Item = &str> {
    let last_word = |name: &str| request.headers.get(name)?.to_str().ok()?.rsplit(' ').next();
    key_headers()
        .into_iter()
        .filter_map(last_word)
        .filter(|key| key.len() >= MIN_HIDDEN_BYTES && !key.starts_with(PLACEHOLDER))
}

/// Whether `secret` is unlikely to be an ordinary word. Replacing a word wherever it appears would change
/// what the agent does.
fn is_distinctive(secret: &str) -> bool {
    let has_digit = secret.contains(|c: char| c.is_ascii_digit());
    let min_bytes = if has_digit { MIN_HIDDEN_BYTES } else { 2 * MIN_HIDDEN_BYTES };
    secret.len() >= min_bytes
}

fn looks_secret(name: &str, value: &str) -> bool {
    let is_setting = value.len() < MIN_HIDDEN_BYTES
        && (value.bytes().all(|byte| byte.is_ascii_digit())
            || ["true", "false", "yes", "no", "on", "off", "none"].contains(&value.to_lowercase().as_str()));
    let (name, lower) = (name.to_uppercase(), value.to_lowercase());
    let is_named_secret = name.split(['_', '-', '.']).any(|word| SECRET_WORDS.contains(&word))
        || ["APIKEY", "TOKEN", "SECRET", "PASSWORD", "_PWD"].iter().any(|end| name.ends_with(end))
        || ["accountkey=", "sharedaccesskey=", "password=", ";pwd="].iter().any(|part| lower.contains(part));
    // Git reads its settings from numbered pairs of these, and refuses to run if one is not a setting's name.
    !name.starts_with("GIT_CONFIG_KEY_")
        && ((is_named_secret && !is_setting) || without_known_keys(value) != value)
}
