//! Reads a path at the proxy, such as `azure/openai/v1/responses`, into its family, version and endpoint.

use super::ApiFamily;

/// Where at the proxy a request was sent.
pub(super) struct Route<'a> {
    pub(super) family: &'static ApiFamily,
    /// The version that the client chose, with a `/` at its end. It is empty if the server's base URL has the version.
    pub(super) version: String,
    pub(super) endpoint: &'a str,
}

impl<'a> Route<'a> {
    pub(super) fn parse(path: &'a str) -> Self {
        let (name, rest) = path.split_once('/').unwrap_or_default();
        let family = ApiFamily::named(name).unwrap_or(ApiFamily::fallback());
        let rest = rest.trim_matches('/');
        if family.versions.is_empty() {
            let endpoint = rest.trim_start_matches("v1/").trim_start_matches('/');
            return Self { family, version: String::new(), endpoint };
        }
        let added = family.path_added_by_clients.trim_start_matches('/');
        let rest = rest.strip_prefix(added).unwrap_or(rest).trim_start_matches('/');
        match rest.split_once('/') {
            Some((version, endpoint)) if family.versions.contains(&version) => {
                Self { family, version: format!("{version}/"), endpoint }
            }
            _ => Self { family, version: String::new(), endpoint: rest },
        }
    }
}

/// Whether `segment` is the name or id of something, and so cannot lead a server to another endpoint, as `..` can.
pub(super) fn is_name(segment: &str) -> bool {
    segment.starts_with(|c: char| c.is_ascii_alphanumeric())
        && segment.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:@".contains(c))
}

/// Splits Azure's `deployments/NAME/ENDPOINT` into the name and the endpoint. Any other endpoint has no deployment.
pub(super) fn split_deployment(endpoint: &str) -> (Option<&str>, &str) {
    match endpoint.strip_prefix("deployments/").and_then(|rest| rest.split_once('/')) {
        Some((deployment, rest)) if is_name(deployment) => (Some(deployment), rest),
        _ => (None, endpoint),
    }
}
