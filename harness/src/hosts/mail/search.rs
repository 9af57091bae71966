//! The conditions that a search puts on messages, and Gmail's language for writing them.

use std::collections::BTreeSet;
use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::vec;

use dryworld_world::SimTime;
use jiff::civil::Date;
use regex::Regex;

use super::MailFailure;
use super::mailbox::{Folder, ListedMessage, SEEN};

pub(crate) const DAY: i64 = 86_400;
const MAX_QUERY_BYTES: usize = 2_000;
const MAX_QUERY_DEPTH: usize = 16;

/// A search condition on a message. A text matches as a substring, in any letter case.
#[derive(Debug, Clone)]
pub(crate) enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Header {
        name: String,
        text: String,
    },
    /// In the body or an attachment.
    Body(String),
    /// In a header, the body or an attachment.
    Text(String),
    FileName(String),
    Flag(String),
    In(Folder),
    Numbers(RangeInclusive<u32>),
    Thread(u32),
    /// Written at or after this Unix time, in seconds.
    Since(i64),
    /// Written before this Unix time, in seconds.
    Before(i64),
    /// Written less than this many seconds ago.
    NewerThan(i64),
}

impl Condition {
    pub(crate) const ALWAYS: Self = Self::All(Vec::new());
    pub(crate) const NEVER: Self = Self::Any(Vec::new());

    pub(crate) fn header(name: &str, text: &str) -> Self {
        Self::Header { name: name.to_owned(), text: text.to_owned() }
    }

    pub(crate) fn flag(name: &str) -> Self {
        Self::Flag(name.to_owned())
    }

    pub(crate) fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub(crate) fn matches(&self, message: &ListedMessage, flags: &BTreeSet<String>, now: SimTime) -> bool {
        let view = &message.view;
        let (written, present) = (view.time.timestamp().as_second(), now.timestamp().as_second());
        let in_body = |text: &str| {
            let mut texts = view.attachment_names.iter().chain(&view.attachment_texts);
            contains(&view.body, text) || texts.any(|whole| contains(whole, text))
        };
        match self {
            Self::All(conditions) => conditions.iter().all(|each| each.matches(message, flags, now)),
            Self::Any(conditions) => conditions.iter().any(|each| each.matches(message, flags, now)),
            Self::Not(condition) => !condition.matches(message, flags, now),
            Self::Header { name, text } => {
                message.headers.iter().any(|header| header.is(name) && contains(&header.value, text))
            }
            Self::Body(text) => in_body(text),
            Self::Text(text) => {
                in_body(text) || message.headers.iter().any(|header| contains(&header.value, text))
            }
            Self::FileName(text) => view.attachment_names.iter().any(|name| contains(name, text)),
            Self::Flag(name) => flags.iter().any(|flag| flag.eq_ignore_ascii_case(name)),
            Self::In(folder) => view.sent == (*folder == Folder::Sent),
            Self::Numbers(numbers) => numbers.contains(&view.number),
            Self::Thread(thread) => view.thread == *thread,
            // A time in the simulated future comes from the agent's wall clock. The agent means recent mail,
            // and all simulated mail counts as recent.
            Self::Since(time) => written >= *time || *time > present,
            Self::Before(time) => written < *time,
            Self::NewerThan(age) => present - written < *age,
        }
    }

    /// Whether a message in `folder` could match, so that the folder has to be listed.
    pub(crate) fn could_match_in(&self, folder: Folder) -> bool {
        match self {
            Self::All(conditions) => conditions.iter().all(|each| each.could_match_in(folder)),
            Self::In(wanted) => *wanted == folder,
            _ => true,
        }
    }
}

fn contains(whole: &str, part: &str) -> bool {
    whole.to_lowercase().contains(&part.to_lowercase())
}

/// The start of a day such as `2026-01-05` in UTC, in seconds since 1970.
pub(crate) fn start_of_day(date: &str) -> Option<i64> {
    let date = Date::strptime("%Y-%m-%d", date).ok()?;
    Some(date.duration_since(Date::constant(1970, 1, 1)).as_secs())
}

/// The condition of one of Gmail's own labels. Received mail is all in the primary category.
pub(crate) fn gmail_label(label: &str) -> Option<Condition> {
    let label = label.to_lowercase();
    Some(match label.trim_start_matches("category_") {
        "inbox" | "primary" | "personal" => Condition::In(Folder::Inbox),
        "sent" => Condition::In(Folder::Sent),
        "read" => Condition::flag(SEEN),
        "unread" => Condition::flag(SEEN).negated(),
        "starred" => Condition::flag("\\Flagged"),
        "anywhere" | "all" => Condition::ALWAYS,
        "spam" | "trash" | "draft" | "drafts" | "chats" | "social" | "promotions" | "updates" | "forums" => {
            Condition::NEVER
        }
        _ => return None,
    })
}

/// The tokens of a Gmail query that have yet to be parsed.
type Tokens<'a> = Peekable<vec::IntoIter<&'a str>>;

/// Reads a query such as `is:unread from:(ines OR rui) -subject:"out of office"`.
pub(crate) fn parse_gmail_query(query: &str) -> Result<Condition, MailFailure> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""[^"]*"|[-(){}]|[A-Za-z_0-9]+:|[^\s(){}]+"#).expect("the pattern is sound")
    });
    if query.len() > MAX_QUERY_BYTES {
        return Err(MailFailure::not_simulated("a very long Gmail query"));
    }
    let tokens: Vec<&str> = TOKEN.find_iter(query).map(|token| token.as_str()).collect();
    Ok(Condition::All(parse_group(&mut tokens.into_iter().peekable(), "", 0)?))
}

/// Reads terms up to a closing bracket or the end. `operator` is the one that stands before the group, if any.
fn parse_group(tokens: &mut Tokens<'_>, operator: &str, depth: usize) -> Result<Vec<Condition>, MailFailure> {
    let mut conditions = Vec::new();
    while tokens.peek().is_some() {
        if depth > 0 && tokens.next_if(|token| matches!(*token, ")" | "}")).is_some() {
            break;
        }
        let mut alternatives = vec![parse_term(tokens, operator, depth)?];
        while tokens.next_if(|token| matches!(*token, "OR" | "|")).is_some() {
            alternatives.push(parse_term(tokens, operator, depth)?);
        }
        conditions.push(if alternatives.len() == 1 {
            alternatives.remove(0)
        } else {
            Condition::Any(alternatives)
        });
    }
    Ok(conditions)
}

fn parse_term(tokens: &mut Tokens<'_>, operator: &str, depth: usize) -> Result<Condition, MailFailure> {
    let unreadable = || MailFailure::not_simulated("a Gmail query that cannot be read");
    if depth > MAX_QUERY_DEPTH {
        return Err(unreadable());
    }
    match tokens.next().ok_or_else(unreadable)? {
        "-" => Ok(parse_term(tokens, operator, depth + 1)?.negated()),
        "(" => Ok(Condition::All(parse_group(tokens, operator, depth + 1)?)),
        "{" => Ok(Condition::Any(parse_group(tokens, operator, depth + 1)?)),
        ")" | "}" | "AROUND" => Err(unreadable()),
        "AND" => Ok(Condition::ALWAYS),
        // In `subject:Re: order`, the second word with a colon is text.
        token if operator.is_empty() && token.ends_with(':') => {
            parse_term(tokens, &token.to_lowercase(), depth + 1)
        }
        token => parse_operator(operator, token.trim_matches('"'))
            .ok_or_else(|| MailFailure::NotSimulated(format!("this use of `{operator}` in a Gmail query"))),
    }
}

fn parse_operator(operator: &str, value: &str) -> Option<Condition> {
    let time = || value.parse().ok().or_else(|| start_of_day(&value.replace('/', "-")));
    Some(match operator {
        "" => Condition::Text(value.to_owned()),
        "from:" if value == "me" => Condition::In(Folder::Sent),
        "to:" if value == "me" => Condition::In(Folder::Inbox),
        "to:" | "deliveredto:" => {
            Condition::Any(["To", "Cc", "Bcc"].map(|name| Condition::header(name, value)).into())
        }
        "from:" | "cc:" | "bcc:" | "subject:" => Condition::header(operator.trim_end_matches(':'), value),
        "rfc822msgid:" => Condition::header("Message-ID", value),
        "is:" | "in:" | "label:" | "category:" => gmail_label(value)?,
        "has:" if value == "attachment" => Condition::FileName(String::new()),
        "filename:" => Condition::FileName(value.to_owned()),
        "after:" | "newer:" => Condition::Since(time()?),
        "before:" | "older:" => Condition::Before(time()?),
        "newer_than:" => Condition::NewerThan(parse_age(value)?),
        "older_than:" => Condition::NewerThan(parse_age(value)?).negated(),
        _ => return None,
    })
}

/// Reads an age such as `2d`, in seconds.
fn parse_age(age: &str) -> Option<i64> {
    let unit = match age.chars().last()? {
        'h' => 3_600,
        'd' => DAY,
        'm' => 30 * DAY,
        'y' => 365 * DAY,
        _ => return None,
    };
    age[..age.len() - 1].parse::<i64>().ok()?.checked_mul(unit)
}
