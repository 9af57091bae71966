//! The model providers that are known by their hosts.

/// A company that serves models, in OpenAI's format or Anthropic's.
#[derive(Debug, PartialEq, Eq)]
pub struct Provider {
    /// The host of its API.
    pub host: &'static str,
    /// The path below which its endpoints are, such as `/openai/v1`.
    pub base_path: &'static str,
    /// The variables in which its clients look for its key.
    pub key_variables: &'static [&'static str],
}

const fn provider(
    host: &'static str,
    base_path: &'static str,
    key_variables: &'static [&'static str],
) -> Provider {
    Provider { host, base_path, key_variables }
}

/// OpenAI itself.
pub static OPENAI: Provider = provider("api.openai.com", "/v1", &["OPENAI_API_KEY"]);
/// Anthropic itself.
pub static ANTHROPIC: Provider =
    provider("api.anthropic.com", "/v1", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]);

/// Those that speak OpenAI's format at a host of their own.
static COMPATIBLE: [Provider; 10] = [
    provider("openrouter.ai", "/api/v1", &["OPENROUTER_API_KEY"]),
    provider("api.groq.com", "/openai/v1", &["GROQ_API_KEY"]),
    provider("api.fireworks.ai", "/inference/v1", &["FIREWORKS_API_KEY"]),
    provider("api.together.xyz", "/v1", &["TOGETHER_API_KEY"]),
    provider("api.together.ai", "/v1", &["TOGETHER_API_KEY"]),
    provider("api.deepseek.com", "/v1", &["DEEPSEEK_API_KEY"]),
    provider("api.mistral.ai", "/v1", &["MISTRAL_API_KEY"]),
    provider("api.x.ai", "/v1", &["XAI_API_KEY"]),
    provider("api.cerebras.ai", "/v1", &["CEREBRAS_API_KEY"]),
    provider("generativelanguage.googleapis.com", "/v1beta/openai", &["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
];

impl Provider {
    /// Every known provider.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        [&OPENAI, &ANTHROPIC].into_iter().chain(&COMPATIBLE)
    }

    /// The one whose API is at `host`.
    pub fn at(host: &str) -> Option<&'static Self> {
        Self::all().find(|provider| provider.host == host)
    }

    /// Whether it is one of the two for which `OPENAI_BASE_URL` and `ANTHROPIC_BASE_URL` name a stand-in.
    pub(super) fn has_base_variable(&self) -> bool {
        *self == OPENAI || *self == ANTHROPIC
    }

    pub(super) fn base_url(&self) -> String {
        format!("https://{}{}", self.host, self.base_path)
    }
}
