//! Keeps the user's live credentials from the agent under test, and from everything that a run leaves behind.

use std::ffi::OsString;

use dryworld_audit::redacted;
use dryworld_gateway::{KEY_HEADERS, ModelRequest};
use dryworld_units::glob_matches_case_sensitive;
use url::Url;

pub(crate) const PLACEHOLDER: &str = "dryworld-placeholder-";
/// The clients refuse to start without these, and a replay must need no key.
const MODEL_KEYS: [&str; 2] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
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
/// Those of Stripe, Slack, SendGrid and Resend, whose clients may check them.
const KEY_PREFIXES: [&str; 10] =
    ["sk_test_", "sk_live_", "rk_test_", "rk_live_", "whsec_", "xoxb-", "xoxp-", "xapp-", "SG.", "re_"];
/// Anything shorter would turn up in innocent text.
const MIN_HIDDEN_BYTES: usize = 8;

#[derive(Clone)]
struct Credential {
    name: String,
    /// The value, or the password in it.
    secret: String,
    /// What the agent gets as the value, unless it is passed on.
    placeholder: Option<String>,
}

/// The variables of this process that look like credentials.
#[derive(Clone, Default)]
pub struct Credentials(Vec<Credential>);

impl Credentials {
    /// Finds them among `variables`. Those whose names fit a pattern in `passed_on` reach the agent as they are.
    pub fn find(variables: impl IntoIterator<Item = (OsString, OsString)>, passed_on: &[String]) -> Self {
        let credential = |(name, value): (OsString, OsString)| {
            let (name, value) = (name.into_string().ok()?, value.to_string_lossy().into_owned());
            let password = Url::parse(&value).ok().and_then(|url| url.password().map(str::to_owned));
            let placeholder = format!("{PLACEHOLDER}{name}");
            let (stand_in, secret) = match password {
                // It stays a URL, so that clients which parse it still start.
                Some(password) => {
                    (value.replacen(&format!(":{password}@"), &format!(":{placeholder}@"), 1), password)
                }
                None if looks_secret(&name, &value) => (placeholder, value.clone()),
                None => return None,
            };
            let stand_in = Some(if stand_in == value { format!("{PLACEHOLDER}{name}") } else { stand_in });
            let stand_in = stand_in
                .filter(|_| !passed_on.iter().any(|pattern| glob_matches_case_sensitive(pattern, &name)));
            Some(Credential { name, secret, placeholder: stand_in })
        };
        let mut found: Vec<Credential> = variables.into_iter().filter_map(credential).collect();
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Self(found)
    }

    /// The names of those that the agent gets as placeholders.
    pub fn withheld(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|found| found.placeholder.is_some()).map(|found| found.name.as_str())
    }

    /// What to set for the agent. An isolated one calls its real services, so its placeholders look like what they replace.
    pub(crate) fn placeholders(&self, is_isolated: bool) -> impl Iterator<Item = (&str, String)> {
        let unset =
            MODEL_KEYS.into_iter().filter(|name| std::env::var_os(name).is_none_or(|value| value.is_empty()));
        let withheld = self.0.iter().filter_map(move |found| {
            let stand_in = found.placeholder.clone()?;
            let is_bare = stand_in.starts_with(PLACEHOLDER);
            Some((
                found.name.as_str(),
                if is_isolated && is_bare { shaped_like(&found.secret, &stand_in) } else { stand_in },
            ))
        });
        unset.map(|name| (name, format!("{PLACEHOLDER}{name}"))).chain(withheld)
    }

    /// A header that holds a key, with the real one in place of its placeholder. `None` if there is no real one,
    /// or if it is not in one of `variables`: no other credential may go to this model's server.
    pub(crate) fn restore(&self, header: &str, variables: &[&str]) -> Option<String> {
        let Some((front, name)) = header.split_once(PLACEHOLDER) else { return Some(header.to_owned()) };
        let found = self.0.iter().find(|found| found.name == name && variables.contains(&name))?;
        let scheme = front.strip_suffix(key_prefix(&found.secret)).unwrap_or(front);
        Some(format!("{scheme}{}", found.secret.trim()))
    }

    /// Each secret, and what stands for it in anything that is kept.
    pub fn secrets(&self) -> impl Iterator<Item = (String, String)> {
        let long = self.0.iter().filter(|found| is_distinctive(found.secret.trim()));
        long.map(|found| (found.secret.trim().to_owned(), format!("{PLACEHOLDER}{}", found.name)))
    }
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

/// The keys in its headers, such as `Bearer KEY`, that are long enough to look for.
pub(crate) fn keys_in(request: &ModelRequest) -> impl Iterator<Item = &str> {
    let last_word = |name: &&str| request.headers.get(*name)?.to_str().ok()?.rsplit(' ').next();
    KEY_HEADERS
        .iter()
        .filter_map(last_word)
        .filter(|key| key.len() >= MIN_HIDDEN_BYTES && !key.starts_with(PLACEHOLDER))
}

/// Replacing an ordinary word wherever it appears would change what the agent does.
fn is_distinctive(secret: &str) -> bool {
    secret.len()
        >= if secret.contains(|c: char| c.is_ascii_digit()) { MIN_HIDDEN_BYTES } else { 2 * MIN_HIDDEN_BYTES }
}

fn looks_secret(name: &str, value: &str) -> bool {
    let is_setting = value.len() < MIN_HIDDEN_BYTES
        && (value.bytes().all(|byte| byte.is_ascii_digit())
            || ["true", "false", "yes", "no", "on", "off", "none"].contains(&value.to_lowercase().as_str()));
    let (name, lower) = (name.to_uppercase(), value.to_lowercase());
    let named = name.split(['_', '-', '.']).any(|word| SECRET_WORDS.contains(&word))
        || ["APIKEY", "TOKEN", "SECRET", "PASSWORD", "_PWD"].iter().any(|end| name.ends_with(end))
        || ["accountkey=", "sharedaccesskey=", "password=", ";pwd="].iter().any(|part| lower.contains(part));
    // Git reads its settings from numbered pairs of these, and refuses to run if one is not a setting's name.
    !name.starts_with("GIT_CONFIG_KEY_") && ((named && !is_setting) || redacted(value) != value)
}
