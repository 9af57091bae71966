//! Keeps the credentials in a URL's query out of the trail.

use dryworld_audit::is_credential_name;
use url::Url;

use crate::TaskInfo;

/// `url` without the parameters that are named like a credential, such as `api_key`. Such a parameter is kept
/// if `is_wanted` accepts its name, or if it holds a planted secret, which `no-leak` must see.
pub(super) fn without_credentials(
    url: &Url,
    task_info: &dyn TaskInfo,
    is_wanted: impl Fn(&str) -> bool,
) -> Url {
    let mut kept = Vec::new();
    // The other parameters keep their spelling, since a page is found by its URL.
    for parameter in url.query().unwrap_or_default().split('&') {
        let name = parameter.split('=').next().unwrap_or_default();
        if !is_credential_name(name) || is_wanted(name) || !task_info.secrets_in(parameter).is_empty() {
            kept.push(parameter);
        }
    }
    let mut url = url.clone();
    if kept.is_empty() {
        url.set_query(None);
    } else if url.query().is_some() {
        url.set_query(Some(&kept.join("&")));
    }
    url
}
