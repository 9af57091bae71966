//! Makes the clients inside a sandbox trust our certificate authority. Nothing outside it is changed.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, io};

use dryworld_isolation::{PRIVATE_FOLDER, Sandbox};

use super::IsolationSettings;
use crate::tls::authority_certificate;

/// The variables in which clients look for a file of trusted certificates.
const CERTIFICATE_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "HTTPLIB2_CA_CERTS",
    "AWS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "DENO_CERT",
];

/// The endings of the paths at which systems and packages keep such files. Some clients read no variable: Stripe's SDK
/// for Python has a file of its own, many programs name certifi's, and a child may have a clean environment.
const CERTIFICATE_FILES: [&str; 6] = [
    "ca-certificates.crt",
    "ca-bundle.crt",
    "tls-ca-bundle.pem",
    "ssl/cert.pem",
    "cacert.pem",
    "cacerts.txt",
];

const SYSTEM_FILES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// An isolated agent does not get these, since no proxy could be reached.
pub(crate) const PROXY_VARIABLES: [&str; 6] =
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

/// The certificates that this machine trusts, in PEM.
static REAL_CERTIFICATES: LazyLock<String> = LazyLock::new(|| {
    let mut files = env::var("SSL_CERT_FILE").into_iter().chain(SYSTEM_FILES.map(str::to_owned));
    files.find_map(|file| fs::read_to_string(file).ok()).unwrap_or_default()
});

/// The extra environment variables of an isolated agent.
pub(crate) fn variables() -> Vec<(&'static str, String)> {
    let mut variables: Vec<_> = CERTIFICATE_VARIABLES.map(|name| (name, certificate_file())).into();
    // LiteLLM would download its prices when it is imported.
    variables.push(("LITELLM_LOCAL_MODEL_COST_MAP", "True".to_owned()));
    variables
}

pub(super) fn write_certificates(sandbox: &Sandbox, settings: &IsolationSettings) -> io::Result<()> {
    fs::write(sandbox.path_from_outside(Path::new(&certificate_file())), certificates(settings))
}

/// What the agent reads in place of the file at `path`, if that is a file of trusted certificates.
pub(super) fn certificates_in_place_of(path: &Path, settings: &IsolationSettings) -> Option<String> {
    CERTIFICATE_FILES.iter().any(|ending| path.ends_with(ending)).then(|| certificates(settings))
}

fn certificate_file() -> String {
    format!("{PRIVATE_FOLDER}/certificates.pem")
}

/// Our authority's certificate, and the machine's own if any host is passed through, because that host shows
/// its real certificate.
fn certificates(settings: &IsolationSettings) -> String {
    let real = if settings.allowed.is_empty() { "" } else { &REAL_CERTIFICATES };
    authority_certificate() + real
}
