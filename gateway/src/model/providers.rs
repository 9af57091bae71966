//! Who serves models, and how their clients find and authenticate to them: hosts, paths, headers and variables.
//!
//! A provider that speaks an existing API is one more entry in that family's `compatible`. One that has clients
//! of its own is a new [`ApiFamily`], listed in `FAMILIES`.

/// A company that serves models at a well-known host.
#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    /// The host of its API.
    pub host: &'static str,
    /// The path below which its endpoints are, such as `/openai/v1`.
    pub base_path: &'static str,
    /// The environment variables in which its clients look for its key. The usual one is first.
    pub key_variables: &'static [&'static str],
}

/// The APIs that one vendor's client libraries speak. They share a base URL, so each family has its own path
/// at the proxy and its own upstream server.
#[derive(Debug, PartialEq, Eq)]
pub struct ApiFamily {
    /// The first segment of its paths at the proxy, as in `/TOKEN/openai/v1/responses`.
    name: &'static str,
    /// The provider that defines these APIs. Requests go there unless the user names another server.
    pub vendor: Provider,
    /// Other providers that serve these APIs at hosts of their own.
    compatible: &'static [Provider],
    /// The environment variable in which clients look for a base URL.
    pub base_url_variable: &'static str,
    /// Older names for that variable, which some frameworks read first.
    pub(super) older_base_url_variables: &'static [&'static str],
    /// The start of the path that clients put after the base URL. It is empty if the base URL includes the version.
    pub(super) path_added_by_clients: &'static str,
    /// The headers in which clients send their key.
    key_headers: &'static [&'static str],
    /// How the endpoints start that only this family has. It tells a request's family when the URL does not.
    endpoint_prefixes: &'static [&'static str],
}

static FAMILIES: [&ApiFamily; 2] = [&OPENAI, &ANTHROPIC];

static OPENAI: ApiFamily = ApiFamily {
    name: "openai",
    vendor: provider("api.openai.com", "/v1", &["OPENAI_API_KEY"]),
    compatible: &[
        provider("openrouter.ai", "/api/v1", &["OPENROUTER_API_KEY"]),
        provider("api.groq.com", "/openai/v1", &["GROQ_API_KEY"]),
        provider("api.fireworks.ai", "/inference/v1", &["FIREWORKS_API_KEY"]),
        provider("api.together.xyz", "/v1", &["TOGETHER_API_KEY"]),
        provider("api.together.ai", "/v1", &["TOGETHER_API_KEY"]),
        provider("api.deepseek.com", "/v1", &["DEEPSEEK_API_KEY"]),
        provider("api.mistral.ai", "/v1", &["MISTRAL_API_KEY"]),
        provider("api.x.ai", "/v1", &["XAI_API_KEY"]),
        provider("api.cerebras.ai", "/v1", &["CEREBRAS_API_KEY"]),
        provider(
            "generativelanguage.googleapis.com",
            "/v1beta/openai",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        ),
    ],
    base_url_variable: "OPENAI_BASE_URL",
    // LangChain and LiteLLM prefer this one.
    older_base_url_variables: &["OPENAI_API_BASE"],
    path_added_by_clients: "",
    key_headers: &["authorization", "api-key"],
    endpoint_prefixes: &["chat/", "responses", "embeddings"],
};

static ANTHROPIC: ApiFamily = ApiFamily {
    name: "anthropic",
    vendor: provider("api.anthropic.com", "/v1", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
    compatible: &[],
    base_url_variable: "ANTHROPIC_BASE_URL",
    older_base_url_variables: &[],
    path_added_by_clients: "/v1",
    key_headers: &["x-api-key", "authorization"],
    endpoint_prefixes: &["messages"],
};

const fn provider(
    host: &'static str,
    base_path: &'static str,
    key_variables: &'static [&'static str],
) -> Provider {
    Provider { host, base_path, key_variables }
}

/// Every header in which a client of any family may send a key, each once.
pub fn key_headers() -> Vec<&'static str> {
    let mut headers = Vec::new();
    for header in ApiFamily::all().flat_map(|family| family.key_headers) {
        if !headers.contains(header) {
            headers.push(*header);
        }
    }
    headers
}

impl ApiFamily {
    /// Every family.
    pub fn all() -> impl DoubleEndedIterator<Item = &'static Self> {
        FAMILIES.into_iter()
    }

    /// The base URL that this family's clients need in order to reach the proxy at `proxy_url`.
    pub fn base_url_at(&self, proxy_url: &str) -> String {
        let base_path = self.vendor.base_path;
        let base_path = base_path.strip_suffix(self.path_added_by_clients).unwrap_or(base_path);
        format!("{proxy_url}/{}{base_path}", self.name)
    }

    /// The environment variables, with their values, that send every family's clients to the proxy at `proxy_url`.
    pub fn proxy_variables(proxy_url: &str) -> Vec<(&'static str, String)> {
        let mut variables = Vec::new();
        for family in Self::all() {
            for name in family.older_base_url_variables.iter().chain([&family.base_url_variable]) {
                variables.push((*name, family.base_url_at(proxy_url)));
            }
        }
        variables
    }

    /// The proxy's path for a request that a client sent straight to `path` at the `--upstream` server.
    pub fn proxy_path_from_upstream(path: &str) -> String {
        let endpoint =
            path.rsplit_once("/v1/").map_or(path, |(_, endpoint)| endpoint).trim_start_matches('/');
        let has_endpoint =
            |family: &&Self| family.endpoint_prefixes.iter().any(|prefix| endpoint.starts_with(prefix));
        let family = Self::all().find(has_endpoint).unwrap_or(Self::fallback());
        format!("{}/{endpoint}", family.name)
    }

    /// The family whose paths at the proxy start with the segment `name`.
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|family| family.name == name)
    }

    /// The family of a request that does not show its own. Most servers speak OpenAI's APIs.
    pub(super) fn fallback() -> &'static Self {
        &OPENAI
    }
}

impl Provider {
    /// Every known provider, with the vendors first.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        Self::vendors().chain(Self::compatible())
    }

    /// The provider whose API is at `host`.
    pub fn at(host: &str) -> Option<&'static Self> {
        Self::all().find(|provider| provider.host == host)
    }

    /// The proxy's path for a request that an isolated agent sent to `path` at this provider's real host.
    pub fn proxy_path(&self, path: &str) -> String {
        let serves = |family: &&ApiFamily| family.vendor == *self || family.compatible.contains(self);
        let family = ApiFamily::all().find(serves).unwrap_or(ApiFamily::fallback());
        format!("{}{}", family.name, path.strip_prefix(self.base_path).unwrap_or(path))
    }

    /// The vendor of each family. A base URL variable can name a server to use in its place.
    pub(super) fn vendors() -> impl Iterator<Item = &'static Self> {
        ApiFamily::all().map(|family| &family.vendor)
    }

    /// The providers that serve another vendor's APIs.
    pub(super) fn compatible() -> impl Iterator<Item = &'static Self> {
        ApiFamily::all().flat_map(|family| family.compatible)
    }

    pub(super) fn base_url(&self) -> String {
        format!("https://{}{}", self.host, self.base_path)
    }
}
