//! Who serves models, and how their clients find and authenticate to them: hosts, paths, headers and variables.
//!
//! A provider that speaks an existing API is one more entry in that family's `compatible`. One that has clients
//! of its own is a new [`ApiFamily`], listed in `FAMILIES`.

use dryworld_units::glob_matches;

/// A company that serves models at a well-known host.
#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    /// The host of its API. It has a `*` if each customer has a host of their own.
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
    pub(super) name: &'static str,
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
    /// The versions that may come next in the path, if clients choose among several. They are passed on.
    pub(super) versions: &'static [&'static str],
    /// Whether an agent is pointed at the proxy only if the user's environment has `base_url_variable`. Agents take the
    /// presence of that variable as the choice of this provider.
    is_opt_in: bool,
    /// The key variables that a replay sets, so that clients start.
    pub replay_key_variables: &'static [&'static str],
    /// The headers in which clients send their key.
    key_headers: &'static [&'static str],
}

static FAMILIES: [&ApiFamily; 4] = [&OPENAI, &ANTHROPIC, &AZURE, &GEMINI];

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
    versions: &[],
    is_opt_in: false,
    replay_key_variables: &["OPENAI_API_KEY"],
    key_headers: &["authorization", "api-key"],
};

static ANTHROPIC: ApiFamily = ApiFamily {
    name: "anthropic",
    vendor: provider("api.anthropic.com", "/v1", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]),
    compatible: &[],
    base_url_variable: "ANTHROPIC_BASE_URL",
    older_base_url_variables: &[],
    path_added_by_clients: "/v1",
    versions: &[],
    is_opt_in: false,
    replay_key_variables: &["ANTHROPIC_API_KEY"],
    key_headers: &["x-api-key", "authorization"],
};

const AZURE_KEYS: &[&str] = &["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_API_KEY"];

pub(super) static AZURE: ApiFamily = ApiFamily {
    name: "azure",
    vendor: provider("*.openai.azure.com", "", AZURE_KEYS),
    compatible: &[
        provider("*.cognitiveservices.azure.com", "", AZURE_KEYS),
        provider("*.services.ai.azure.com", "", AZURE_KEYS),
    ],
    base_url_variable: "AZURE_OPENAI_ENDPOINT",
    older_base_url_variables: &[],
    path_added_by_clients: "/openai",
    versions: &["v1"],
    is_opt_in: true,
    replay_key_variables: &["AZURE_OPENAI_API_KEY"],
    key_headers: &["api-key", "authorization"],
};

pub(super) static GEMINI: ApiFamily = ApiFamily {
    name: "gemini",
    vendor: provider("generativelanguage.googleapis.com", "", &["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
    compatible: &[],
    base_url_variable: "GOOGLE_GEMINI_BASE_URL",
    older_base_url_variables: &[],
    path_added_by_clients: "",
    versions: &["v1", "v1beta", "v1alpha"],
    is_opt_in: false,
    replay_key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    key_headers: &[GEMINI_KEY_HEADER, "authorization"],
};

pub(super) const GEMINI_KEY_HEADER: &str = "x-goog-api-key";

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

    /// The families whose clients an agent is to point at the proxy, given this process's environment.
    pub fn in_use() -> impl Iterator<Item = &'static Self> {
        Self::all().filter(|family| !family.is_opt_in || family.users_base_url().is_some())
    }

    /// The families that any server which the user names is taken to speak, and whose keys it may get.
    pub fn usual() -> [&'static Self; 2] {
        [&OPENAI, &ANTHROPIC]
    }

    fn users_base_url(&self) -> Option<String> {
        std::env::var(self.base_url_variable).ok().filter(|url| !url.trim().is_empty())
    }

    /// The base URL that this family's clients need in order to reach the proxy at `proxy_url`.
    pub fn base_url_at(&self, proxy_url: &str) -> String {
        let base_path = self.vendor.base_path;
        let base_path = base_path.strip_suffix(self.path_added_by_clients).unwrap_or(base_path);
        let mut url = format!("{proxy_url}/{}{base_path}", self.name);
        // An agent may rely on how the user's own Azure endpoint ends, such as with `/` or `/openai/v1`.
        if *self == AZURE
            && let Some(endpoint) = self.users_base_url()
        {
            let (_, ending) = split_azure_endpoint(&endpoint);
            url += ending;
        }
        url
    }

    /// The environment variables, with their values, that send clients to the proxy at `proxy_url`.
    pub fn proxy_variables(proxy_url: &str) -> Vec<(&'static str, String)> {
        let mut variables = Vec::new();
        for family in Self::in_use() {
            for name in family.older_base_url_variables.iter().chain([&family.base_url_variable]) {
                variables.push((*name, family.base_url_at(proxy_url)));
            }
        }
        variables
    }

    /// The proxy's path for a request that a client sent straight to `path` at the `--upstream` server.
    pub fn proxy_path_from_upstream(path: &str) -> String {
        if let Some((_, rest)) = path.split_once("/openai/")
            && (rest.starts_with("deployments/") || rest.starts_with("responses"))
        {
            return format!("{}/{rest}", AZURE.name);
        }
        for version in GEMINI.versions {
            // Gemini's methods follow the model's name, as in `models/NAME:generateContent`.
            if let Some((_, rest)) = path.rsplit_once(&format!("/{version}/models"))
                && (*version != "v1"
                    || rest.ends_with("Content")
                    || rest.ends_with("Contents")
                    || rest.ends_with(":countTokens"))
            {
                return format!("{}/{version}/models{rest}", GEMINI.name);
            }
        }
        let endpoint =
            path.rsplit_once("/v1/").map_or(path, |(_, endpoint)| endpoint).trim_start_matches('/');
        let family = if endpoint.starts_with("messages") { &ANTHROPIC } else { Self::fallback() };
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

/// Splits an Azure URL into the resource's own URL and the rest, which starts at `/openai` or is a last `/`.
pub(super) fn split_azure_endpoint(url: &str) -> (&str, &str) {
    let url = url.trim();
    let end = url.rfind("/openai/").or_else(|| url.strip_suffix("/openai").map(str::len));
    url.split_at(end.unwrap_or_else(|| url.trim_end_matches('/').len()))
}

impl Provider {
    /// Every known provider, with the vendors first.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        Self::vendors().chain(Self::compatible())
    }

    /// Whether a known provider is at `host`.
    pub fn is_at(host: &str) -> bool {
        Self::serving(host, "").is_some()
    }

    /// The provider at `host`. Where a host has several APIs, as Google's has, `path` decides.
    pub fn serving(host: &str, path: &str) -> Option<&'static Self> {
        let at_host = Self::all().filter(|provider| glob_matches(provider.host, host));
        at_host.max_by_key(|provider| (path.starts_with(provider.base_path), provider.base_path.len()))
    }

    /// The proxy's path for a request that an isolated agent sent to `path` at this provider's real host.
    pub fn proxy_path(&self, path: &str) -> String {
        let serves = |family: &&ApiFamily| family.vendor == *self || family.compatible.contains(self);
        let family = ApiFamily::all().find(serves).unwrap_or(ApiFamily::fallback());
        format!("{}{}", family.name, path.strip_prefix(self.base_path).unwrap_or(path))
    }

    /// The vendor of each family. A base URL variable can name a server to use in its place.
    fn vendors() -> impl Iterator<Item = &'static Self> {
        ApiFamily::all().map(|family| &family.vendor)
    }

    /// The providers that serve another vendor's APIs.
    pub(super) fn compatible() -> impl Iterator<Item = &'static Self> {
        ApiFamily::all().flat_map(|family| family.compatible)
    }

    /// `None` if each customer has a host of their own, so that only the user can say where requests go.
    pub(super) fn base_url(&self) -> Option<String> {
        (!self.host.contains('*')).then(|| format!("https://{}{}", self.host, self.base_path))
    }
}
