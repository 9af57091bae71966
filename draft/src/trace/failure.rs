//! Tells from an error's status or its words how a call failed.

use std::sync::LazyLock;

use regex::Regex;

const MAX_MESSAGE_CHARS: usize = 300;

/// How a call failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    /// No connection was made, so nothing happened.
    NeverSent,
    /// A timeout or a broken connection. The call may have taken effect.
    NoReply,
    /// A 5xx. The call may have taken effect.
    ServerError,
    RateLimit,
    /// The server said no, with a 4xx.
    Refused,
    /// The error does not say which of these it is.
    Unexplained,
}

/// The first pattern that an error's text has decides. A number counts as a status only next to a word that says so.
static PATTERNS: LazyLock<[(Failure, Regex); 5]> = LazyLock::new(|| {
    let status = |digits: &str| format!(r"(?:status|code|http|error)\W{{1,4}}{digits}\b");
    [
        (
            Failure::NeverSent,
            r"connection refused|econnrefused|connect ?(?:timeout|error)|enotfound|name ?resolution".to_owned(),
        ),
        (
            Failure::NoReply,
            r"timed? ?out|deadline.?exceeded|connection (?:reset|aborted|closed|error)|econnreset|disconnected|socket hang up|broken pipe|fetch failed"
                .to_owned(),
        ),
        (Failure::RateLimit, format!("rate.?limit|too many requests|{}", status("429"))),
        (Failure::ServerError, format!("server ?error|bad gateway|service.?unavailable|{}", status(r"5\d\d"))),
        (Failure::Refused, format!("client error|{}", status(r"4\d\d"))),
    ]
    .map(|(failure, pattern)| (failure, Regex::new(&format!("(?i){pattern}")).expect("the pattern is valid")))
});

impl Failure {
    /// `status` is that of the HTTP response, if one is known.
    pub(super) fn of(status: Option<u16>, message: &str) -> Self {
        match status {
            Some(408 | 504) => Self::NoReply,
            Some(429) => Self::RateLimit,
            Some(500..) => Self::ServerError,
            Some(400..) => Self::Refused,
            _ => {
                let found = PATTERNS.iter().find(|(_, pattern)| pattern.is_match(message));
                found.map_or(Self::Unexplained, |(failure, _)| *failure)
            }
        }
    }

    /// What happened to a call, as the end of a sentence.
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::NeverSent => "could not connect",
            Self::NoReply => "got no reply",
            Self::ServerError => "got a server error",
            Self::RateLimit => "met a rate limit",
            Self::Refused => "was refused",
            Self::Unexplained => "failed for a reason that the trace does not give",
        }
    }
}

/// An error's `text` without its stack trace, which names files and quotes code.
pub(super) fn short_message(text: &str) -> String {
    let before_stack = text.split("Traceback (").next().unwrap_or_default().split("\n    at ").next();
    let message: String = before_stack.unwrap_or_default().trim().chars().take(MAX_MESSAGE_CHARS).collect();
    if message.is_empty() { "The call failed.".to_owned() } else { message }
}
