//! Says which part of a request has changed since it was taped.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

/// How much of a changed text is quoted before and after the point at which it parts.
const CONTEXT_CHARS: (usize, usize) = (30, 50);

/// Why none of the `unused` requests on the tape is `request`, which is the agent's `nth`.
pub(super) fn explain<'a>(
    nth: usize,
    request: &Value,
    unused: impl Iterator<Item = Cow<'a, Value>>,
) -> String {
    let nearest = unused.min_by_key(|taped| changed_fields(taped, request).len());
    let difference = match &nearest {
        None => "The tape has no more requests of that sort.".to_owned(),
        Some(taped) => {
            let fields = changed_fields(taped, request);
            let (path, [then, now]) = first_change(String::new(), taped, request);
            let others = fields
                .get(1..)
                .filter(|others| !others.is_empty())
                .map(|others| format!(" Also changed: {}.", others.join(", ")));
            format!(
                "At `{}` the tape has {then} and the request has {now}.{}",
                path.trim_start_matches('.'),
                others.unwrap_or_default()
            )
        }
    };
    format!(
        "The tape has no answer to the agent's model request {nth}. {difference} If that is only a date or a random id, add --mask dates or --mask ids. To ask a model afresh, give --upstream."
    )
}

fn changed_fields<'a>(a: &'a Value, b: &'a Value) -> Vec<&'a str> {
    let names: BTreeSet<&String> =
        [a, b].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys()).collect();
    names.into_iter().filter(|name| a.get(name) != b.get(name)).map(String::as_str).collect()
}

fn first_change(path: String, a: &Value, b: &Value) -> (String, [String; 2]) {
    match (a, b) {
        (Value::Object(_), Value::Object(_)) => {
            let name = changed_fields(a, b).first().copied().unwrap_or_default();
            first_change(format!("{path}.{name}"), &a[name], &b[name])
        }
        (Value::Array(these), Value::Array(those)) => {
            let index = these.iter().zip(those).take_while(|(this, that)| this == that).count();
            first_change(format!("{path}[{index}]"), &a[index], &b[index])
        }
        _ => {
            let [a, b] =
                [a, b].map(|value| if value.is_null() { "nothing".to_owned() } else { value.to_string() });
            let same = a.chars().zip(b.chars()).take_while(|(a, b)| a == b).count();
            let (start, length) = (same.saturating_sub(CONTEXT_CHARS.0), CONTEXT_CHARS.0 + CONTEXT_CHARS.1);
            let excerpt = |text: String| {
                let dots = |cut: bool| if cut { "..." } else { "" };
                let shown: String = text.chars().skip(start).take(length).collect();
                format!("{}{shown}{}", dots(start > 0), dots(text.chars().count() > start + length))
            };
            (path, [a, b].map(excerpt))
        }
    }
}
