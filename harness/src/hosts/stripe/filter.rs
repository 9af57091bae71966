//! The filters of a list, and the query of a search. See <https://docs.stripe.com/search>.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use dryworld_units::glob_matches_case_sensitive;
use regex::{Captures, Regex};
use serde_json::Value;

use super::billing_objects::EVENT_TYPES;
use super::error::RequestError;
use super::params::{Params, invalid, is_part_of};
use super::resource::Resource;

const MAX_CLAUSES: usize = 10;
const MIN_SUBSTRING_CHARS: usize = 3;
const NUMERIC_FIELDS: &[&str] =
    &["amount", "canceled_at", "created", "current_period_end", "due_date", "total"];
/// The fields that a search matches by their words, and not as a whole.
const TEXT_FIELDS: &[&str] = &["email", "name", "number", "phone"];
const LIVE_SUBSCRIPTIONS: &[&str] = &["active", "past_due", "unpaid", "incomplete", "trialing", "paused"];
const ENDED_SUBSCRIPTIONS: &[&str] = &["canceled", "incomplete_expired"];

/// One clause of a search, with the word that joins it to the next.
static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x) ^ (?<not>-)? (?<field>[a-z0-9_.]+) (?: \[ (?<key>"[^"]*"|'[^']*') \] )?
        \s* (?<operator>>=|<=|[:~<>=]) \s* (?<value>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[0-9]+|(?i:null))
        (?: \s+ (?: (?<join>(?i:and|or)) \s+ )? | $ )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The filter of a list or a search, which decides the objects that are returned.
pub(super) struct Filter {
    clauses: Vec<Clause>,
    /// Whether the clauses are joined by OR, and not by AND.
    any: bool,
}

/// A condition on one field of an object.
struct Clause {
    /// The field, as a JSON pointer into the object.
    pointer: String,
    predicate: Predicate,
    negated: bool,
}

/// The test that a [`Clause`] applies to its field.
enum Predicate {
    Equals(String),
    /// The field matches one of these patterns, in which `*` stands for any text.
    MatchesAny(Vec<String>),
    Within(RangeInclusive<i64>),
    IsEmpty,
    EqualsIgnoringCase(String),
    /// The field has these words consecutively, in any letter case.
    HasWords(String),
    Contains(String),
}

impl Filter {
    /// The filter of a list request. `params` are its parameters, without those for pagination.
    pub(super) fn for_list(resource: Resource, params: &Params) -> Result<Self, RequestError> {
        let mut clauses = Vec::new();
        let mut add = |pointer: &str, predicate| {
            clauses.push(Clause { pointer: pointer.to_owned(), predicate, negated: false })
        };
        let mut event_types = Vec::new();
        for (name, value) in params.iter().filter(|(_, value)| !value.is_empty()) {
            let (field, operator) = name.trim_end_matches(']').split_once('[').unwrap_or((name, ":"));
            if NUMERIC_FIELDS.contains(&field) {
                add(&format!("/{field}"), within(name, operator, value)?);
            } else if name == "type" || is_part_of(name, "types") {
                if !EVENT_TYPES.iter().any(|(known, _)| glob_matches_case_sensitive(value, known)) {
                    return Err(RequestError::NotSimulated(format!(" for `{value}`")));
                }
                event_types.push(value.to_owned());
            } else if name == "price" {
                add("/items/data/0/price/id", Predicate::Equals(value.to_owned()));
            } else if name != "status" {
                add(&format!("/{name}"), Predicate::Equals(value.to_owned()));
            }
        }
        if !event_types.is_empty() {
            add("/type", Predicate::MatchesAny(event_types));
        }
        let statuses = if resource == Resource::Subscription {
            match params
                .choice("status", &[LIVE_SUBSCRIPTIONS, ENDED_SUBSCRIPTIONS, &["all", "ended"]].concat())?
            {
                None => LIVE_SUBSCRIPTIONS.to_vec(),
                Some("ended") => ENDED_SUBSCRIPTIONS.to_vec(),
                Some("all") => Vec::new(),
                Some(status) => vec![status],
            }
        } else {
            Vec::from_iter(params.choice("status", &["draft", "open", "paid", "uncollectible", "void"])?)
        };
        if !statuses.is_empty() {
            add("/status", Predicate::MatchesAny(statuses.into_iter().map(str::to_owned).collect()));
        }
        Ok(Self { clauses, any: false })
    }

    pub(super) fn for_search(resource: Resource, query: &str) -> Result<Self, RequestError> {
        let mut clauses = Vec::new();
        let (mut has_and, mut has_or) = (false, false);
        let mut rest = query.trim();
        while clauses.is_empty() || !rest.is_empty() {
            let found = CLAUSE.captures(rest).filter(|_| clauses.len() < MAX_CLAUSES).ok_or_else(|| {
                let message =
                    format!("A query has up to {MAX_CLAUSES} clauses like email:'ines@duarte.example'.");
                invalid("query", message, None)
            })?;
            clauses.push(Clause::read(resource, &found)?);
            rest = &rest[found[0].len()..];
            if found.name("join").is_some_and(|join| join.as_str().eq_ignore_ascii_case("or")) {
                has_or = true;
            } else if !rest.is_empty() {
                has_and = true;
            }
        }
        if has_and && has_or {
            return Err(invalid("query", "A query cannot have both AND and OR.", None));
        }
        Ok(Self { clauses, any: has_or })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.clauses.is_empty()
    }

    pub(super) fn matches(&self, object: &Value) -> bool {
        let matches = |clause: &Clause| {
            clause.predicate.passes(object.pointer(&clause.pointer).unwrap_or(&Value::Null)) != clause.negated
        };
        if self.any { self.clauses.iter().any(matches) } else { self.clauses.iter().all(matches) }
    }
}

/// The fields by which `resource` can be searched, apart from `created` and `metadata`.
fn searchable(resource: Resource) -> &'static [&'static str] {
    match resource {
        Resource::Customer => &["email", "name", "phone"],
        Resource::Charge => &[
            "amount",
            "currency",
            "customer",
            "disputed",
            "refunded",
            "status",
            "payment_method_details.card.brand",
            "payment_method_details.card.last4",
        ],
        Resource::PaymentIntent => &["amount", "currency", "customer", "status"],
        Resource::Invoice => &["currency", "customer", "number", "status", "subscription", "total"],
        _ => &["canceled_at", "status"],
    }
}

impl Clause {
    fn read(resource: Resource, found: &Captures<'_>) -> Result<Self, RequestError> {
        let (field, operator, written) = (&found["field"], &found["operator"], &found["value"]);
        let pointer = match found.name("key") {
            Some(key) if field == "metadata" => {
                format!("/metadata/{}", unquote(key.as_str()).replace('~', "~0").replace('/', "~1"))
            }
            None if field == "created" || searchable(resource).contains(&field) => {
                format!("/{}", field.replace('.', "/"))
            }
            _ => return Err(RequestError::NotSimulated(format!(" by `{field}`"))),
        };
        let value = unquote(written).to_lowercase();
        let predicate = match operator {
            ":" if written.eq_ignore_ascii_case("null") => Predicate::IsEmpty,
            _ if NUMERIC_FIELDS.contains(&field) => within("query", operator, &value)?,
            ":" if TEXT_FIELDS.contains(&field) => Predicate::HasWords(value),
            ":" => Predicate::EqualsIgnoringCase(value),
            "~" if TEXT_FIELDS.contains(&field) && value.chars().count() >= MIN_SUBSTRING_CHARS => {
                Predicate::Contains(value)
            }
            _ => {
                return Err(invalid(
                    "query",
                    format!("`{field}` cannot be compared with this by `{operator}`."),
                    None,
                ));
            }
        };
        Ok(Self { pointer, predicate, negated: found.name("not").is_some() })
    }
}

fn unquote(written: &str) -> String {
    let Some(inner) = written.strip_prefix(['"', '\'']).and_then(|rest| rest.strip_suffix(['"', '\'']))
    else {
        return written.to_owned();
    };
    let (mut text, mut chars) = (String::new(), inner.chars());
    while let Some(next) = chars.next() {
        text.push(if next == '\\' { chars.next().unwrap_or(next) } else { next });
    }
    text
}

/// The predicate that compares a field with `number`. The error does not quote `number`, because that may
/// come from the wall clock and the error goes into the trail.
fn within(param: &str, operator: &str, number: &str) -> Result<Predicate, RequestError> {
    let number: i64 =
        number.parse().map_err(|_| invalid(param, "Invalid integer.", Some("parameter_invalid_integer")))?;
    Ok(Predicate::Within(match operator {
        ":" | "=" => number..=number,
        ">" | "gt" => number.saturating_add(1)..=i64::MAX,
        ">=" | "gte" => number..=i64::MAX,
        "<" | "lt" => i64::MIN..=number.saturating_sub(1),
        "<=" | "lte" => i64::MIN..=number,
        _ => return Err(invalid(param, format!("A number cannot be compared by `{operator}`."), None)),
    }))
}

impl Predicate {
    fn passes(&self, field: &Value) -> bool {
        let text = match field {
            Value::Null => return matches!(self, Self::IsEmpty),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        match self {
            Self::Equals(wanted) => text == *wanted,
            Self::MatchesAny(patterns) => {
                patterns.iter().any(|pattern| glob_matches_case_sensitive(pattern, &text))
            }
            Self::Within(range) => field.as_i64().is_some_and(|number| range.contains(&number)),
            Self::IsEmpty => text.is_empty(),
            Self::EqualsIgnoringCase(wanted) => text.to_lowercase() == *wanted,
            Self::HasWords(words) => format!(" {} ", text.to_lowercase()).contains(&format!(" {words} ")),
            Self::Contains(part) => text.to_lowercase().contains(part),
        }
    }
}
