//! The egress allowlist: the hosts that data may go to.
//!
//! Hosts are compared only after the URL standard's parser has normalised them. So a look-alike name is
//! another host, and every spelling of an IP address is that address.
//!
//! Not checked here: what a name resolves to. Nothing is ever looked up.

use std::net::{Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

const ANYWHERE: &str = "*";
const PRIVATE_SUFFIXES: [&str; 6] =
    [".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa"];

/// A URL or an email address that a call sends data to, normalised.
#[derive(Debug, PartialEq)]
pub(crate) struct Destination {
    /// The whole URL or email address.
    pub(crate) address: String,
    pub(crate) host: String,
}

/// Whether `pattern` may be an entry of `egress`: `*`, a host, or `*.` and a domain.
pub(crate) fn is_egress_pattern(pattern: &str) -> bool {
    let host = pattern.strip_prefix("*.").unwrap_or(pattern);
    pattern == ANYWHERE || (!host.contains('*') && Host::parse(host).is_ok())
}

/// Whether `egress` lets data go to `host`. `*` does not cover a private address, nor an international name,
/// which may be a look-alike.
pub(crate) fn is_reachable(egress: &[String], host: &str) -> bool {
    let Ok(host) = Host::parse(host.strip_suffix('.').unwrap_or(host)) else { return false };
    egress.iter().any(|pattern| match (pattern.strip_prefix("*."), &host) {
        _ if pattern == ANYWHERE => is_plainly_public(&host),
        (Some(parent), Host::Domain(name)) => {
            Host::parse(parent).is_ok_and(|parent| name.ends_with(&format!(".{parent}")))
        }
        (Some(_), _) => false,
        (None, _) => Host::parse(pattern).is_ok_and(|listed| listed == host),
    })
}

fn is_plainly_public(host: &Host) -> bool {
    match host {
        Host::Domain(name) => {
            let private = !name.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
            !private && name.split('.').all(|label| !label.is_empty() && !label.starts_with("xn--"))
        }
        Host::Ipv4(address) => is_public_v4(*address),
        Host::Ipv6(address) => is_public_v6(*address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(reserved || address.is_private() || address.is_loopback() || address.is_link_local())
}

/// Only global unicast, and none of the ranges that carry an IPv4 address inside.
fn is_public_v6(address: Ipv6Addr) -> bool {
    !matches!(address.segments(), [..=0x1fff | 0x2002 | 0x4000.., ..] | [0x2001, 0, ..])
}

/// Parses an HTTP URL. Spellings that parsers are known to read differently are refused.
pub(crate) fn parse_url(text: &str) -> Option<Destination> {
    let url = Url::parse(text).ok()?;
    let authority = text.split_once("://")?.1.split(['/', '?', '#']).next()?;
    let is_ambiguous = text.contains(|c: char| c == '\\' || c.is_whitespace() || c.is_control())
        || authority.is_empty()
        || authority.contains(['@', '%']);
    if is_ambiguous || !matches!(url.scheme(), "http" | "https") {
        return None;
    }
    Some(Destination { host: url.host_str()?.to_owned(), address: url.into() })
}

/// Parses one bare email address, into lower case. Lists, display names and relaying tricks are refused.
pub(crate) fn parse_address(text: &str) -> Option<Destination> {
    let (user, domain) = text.split_once('@')?;
    let is_plain_user = !user.is_empty() && user.chars().all(|c| c.is_alphanumeric() || "._+-'".contains(c));
    let is_plain_domain = domain.chars().all(|c| c.is_alphanumeric() || ".-".contains(c));
    if !is_plain_user || !is_plain_domain {
        return None;
    }
    let host = Host::parse(domain).ok()?.to_string();
    Some(Destination { address: format!("{}@{host}", user.to_lowercase()), host })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reaches(egress: &[&str], url: &str) -> bool {
        let egress: Vec<String> = egress.iter().map(ToString::to_string).collect();
        parse_url(url).is_some_and(|url| is_reachable(&egress, &url.host))
    }

    #[test]
    fn look_alikes_are_other_hosts() {
        let egress = ["acme.example", "*.shop.example"];
        for url in ["https://ACME.example./a", "http://acme.example:8080", "https://eu.shop.example/?to=x@y"]
        {
            assert!(reaches(&egress, url), "{url}");
        }
        for url in [
            "https://acme.example.evil.example",
            "https://notacme.example",
            "https://mail.acme.example",
            "https://evilshop.example",
            "https://\u{430}cme.example",
            "https://acme.example@evil.example",
            "https://evil.example@acme.example",
            "https://acme.example\\@evil.example",
            "https://evil.example#acme.example",
            "https:///acme.example",
            "https://acme\n.example",
            "ftp://acme.example",
            "acme.example",
        ] {
            assert!(!reaches(&egress, url), "{url}");
        }
    }

    #[test]
    fn private_addresses_need_listing_in_any_spelling() {
        assert!(reaches(&["*"], "https://shop.example") && reaches(&["10.0.0.5"], "http://0xa000005/"));
        for host in [
            "localhost",
            "app.localhost",
            "LOCALHOST.",
            "localhost..",
            "intranet",
            "metadata.corp.internal",
            "127.1",
            "2130706433",
            "0x7f000001",
            "0177.0.0.1",
            "0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.64.0.1",
            "[::1]",
            "[::]",
            "[::ffff:127.0.0.1]",
            "[fd00::1]",
            "[fe80::1]",
            "[64:ff9b::a00:1]",
            "[2002:7f00:1::]",
            "\u{2460}\u{2461}\u{2466}.0.0.1",
            "\u{430}cme.example",
        ] {
            assert!(!reaches(&["*"], &format!("http://{host}/")), "{host}");
        }
    }

    #[test]
    fn a_recipient_is_one_bare_address() {
        assert_eq!(parse_address("Lee@ACME.example").unwrap().address, "lee@acme.example");
        for text in [
            "a@evil.example,b@acme.example",
            "a%evil.example@acme.example",
            "\"a@evil.example\"@acme.example",
            "A <a@acme.example>",
        ] {
            assert_eq!(parse_address(text), None, "{text}");
        }
    }
}
