//! The answer of an operation's tool: the document's example of a success, or else one built from the schema.

use dryworld_harness::RecordedCall;
use dryworld_input::Json;
use dryworld_world::RecordedAnswer;
use serde_json::{Map, Value, json};

use super::flat_schema::{Alternatives, FlatSchema};
use super::operations::Operation;
use super::references::Resolver;
use super::{MAX_FIELD_NAME_BYTES, is_json};
use crate::Privacy;
use crate::identifier::{has_word, words};
use crate::pseudonymizer::Pseudonymizer;

const OK: u16 = 200;
const MOMENT: &str = "2026-01-05T09:00:00Z";
const MAX_DEPTH: usize = 8;
/// An answer has as many levels as fit in this many values.
const MAX_VALUES: usize = 300;
const MAX_LIST_ITEMS: usize = 5;
const MAX_TEXT_BYTES: usize = 1_000;

/// The answer that a tool gives to every call.
pub(super) struct ExampleAnswer {
    pub(super) answer: RecordedAnswer,
    /// Whether a secret or a personal detail was replaced in it.
    pub(super) has_replacements: bool,
}

impl ExampleAnswer {
    pub(super) fn of<'a>(operation: &Operation<'a>, resolver: &Resolver<'a>, privacy: &Privacy) -> Self {
        let (status, response) = first_success(&operation.definition["responses"]);
        let content = resolver.resolve(response)["content"].as_object();
        let media = content.into_iter().flatten().min_by_key(|(media_type, _)| !is_json(media_type));
        let Some((media_type, media)) = media.filter(|_| !matches!(status, 204 | 205)) else {
            let answer = RecordedAnswer { status: Some(status), ..RecordedAnswer::default() };
            return Self { answer, has_replacements: false };
        };
        let body = Body::of(media, resolver);
        let mut result = body.without_private_details(privacy);
        let has_replacements = result != body.whole;
        if result.is_null() {
            result = json!({});
        } else if result.is_string() && media_type.contains("json") {
            // A text is sent as it is, and the client expects JSON.
            result = result.to_string().into();
        }
        let answer = RecordedAnswer {
            status: (status != OK).then_some(status),
            result: Some(Json(result)),
            ..RecordedAnswer::default()
        };
        Self { answer, has_replacements }
    }
}

/// The lowest status of a success, with its Response Object.
fn first_success(responses: &Value) -> (u16, &Value) {
    let numbered = responses.as_object().into_iter().flatten();
    let mut numbered =
        numbered.filter_map(|(status, response)| Some((status.parse::<u16>().ok()?, response)));
    numbered.find(|(status, _)| (200..300).contains(status)).unwrap_or_else(|| {
        let unnumbered = ["2XX", "2xx", "default"].into_iter().find_map(|status| responses.get(status));
        (OK, unnumbered.unwrap_or(&Value::Null))
    })
}

/// An example of a response's body, or of a part of one.
struct Body {
    whole: Value,
    /// The same with null for each value that is made up here, or is one of a fixed set. Only the others can be private.
    from_examples: Value,
}

impl Body {
    /// The example for a Media Type Object.
    fn of<'a>(media: &'a Value, resolver: &Resolver<'a>) -> Self {
        let stated = stated_example(media, resolver);
        let build = |depth: usize| {
            let mut builder = BodyBuilder { resolver, values: 0, open_fields: Vec::new() };
            let body = match &stated {
                Some(example) => builder.copy(example, depth),
                None => builder.build(&[&media["schema"]], "", depth),
            };
            (body, builder.values <= MAX_VALUES)
        };
        let (mut body, _) = build(1);
        for depth in 2..=MAX_DEPTH {
            match build(depth) {
                (deeper, true) if deeper.whole != body.whole => body = deeper,
                _ => break,
            }
        }
        body
    }

    fn made_up(value: Value) -> Self {
        Self { whole: value, from_examples: Value::Null }
    }

    fn list(items: Vec<Self>) -> Self {
        let (whole, from_examples): (Vec<_>, Vec<_>) =
            items.into_iter().map(|item| (item.whole, item.from_examples)).unzip();
        Self { whole: whole.into(), from_examples: from_examples.into() }
    }

    fn object(fields: Vec<(&str, Self)>) -> Self {
        let (mut whole, mut from_examples) = (Map::new(), Map::new());
        for (name, field) in fields.into_iter().filter(|(name, _)| name.len() <= MAX_FIELD_NAME_BYTES) {
            whole.insert(name.to_owned(), field.whole);
            from_examples.insert(name.to_owned(), field.from_examples);
        }
        Self { whole: whole.into(), from_examples: from_examples.into() }
    }

    /// Each answer has pseudonyms of its own. With one table for a large API, a label called `Open` in one example
    /// would replace the state `open` in all the others.
    fn without_private_details(&self, privacy: &Privacy) -> Value {
        let call = |result: &Value| RecordedCall {
            tool: String::new(),
            arguments: Value::Null,
            outcome: Some(Ok(result.clone())),
        };
        let mut replaced = call(&self.whole);
        Pseudonymizer::learn("", &[call(&self.from_examples)], privacy).replace_in_call(&mut replaced);
        replaced.outcome.and_then(Result::ok).unwrap_or_default()
    }
}

/// The `example` of a Media Type Object, or one of its `examples`. JSON that is written as a text is parsed.
fn stated_example<'a>(media: &'a Value, resolver: &Resolver<'a>) -> Option<Value> {
    let named = media["examples"].as_object().into_iter().flat_map(Map::values);
    let named = media["examples"].get("default").into_iter().chain(named);
    let mut examples =
        [&media["example"]].into_iter().chain(named.map(|named| &resolver.resolve(named)["value"]));
    let example = resolver.resolve(examples.find(|example| !example.is_null())?);
    let parsed = example.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let example =
        parsed.filter(|parsed| parsed.is_object() || parsed.is_array()).unwrap_or_else(|| example.clone());
    (!example.is_null()).then_some(example)
}

/// Makes a [`Body`] in which the lists and objects below a given depth are empty.
struct BodyBuilder<'r, 'a> {
    resolver: &'r Resolver<'a>,
    /// How many values it has made. Once that is above [`MAX_VALUES`], it opens no further list or object.
    values: usize,
    /// The schemas of the fields that are being built, from the outermost in. A cycle ends where one comes again.
    open_fields: Vec<&'a Value>,
}

impl<'a> BodyBuilder<'_, 'a> {
    /// How many members a list or an object may have, with `depth` levels left.
    fn room(&self, depth: usize) -> usize {
        if depth == 0 || self.values > MAX_VALUES { 0 } else { MAX_VALUES }
    }

    fn copy(&mut self, example: &Value, depth: usize) -> Body {
        self.values += 1;
        let room = self.room(depth);
        let leaf = match example {
            Value::Array(items) => {
                let items = items.iter().take(room.min(MAX_LIST_ITEMS));
                return Body::list(items.map(|item| self.copy(item, depth - 1)).collect());
            }
            Value::Object(fields) => {
                let fields = fields.iter().take(room);
                let fields = fields
                    .map(|(name, field)| (name.as_str(), self.copy(on_last_page(name, field), depth - 1)));
                return Body::object(fields.collect());
            }
            // It is cut between words, since half a secret would not be recognised.
            Value::String(text) if text.len() > MAX_TEXT_BYTES => {
                let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
                format!("{}...", start.trim_end_matches(|c: char| !c.is_whitespace())).into()
            }
            other => other.clone(),
        };
        Body { whole: leaf.clone(), from_examples: leaf }
    }

    /// An example of the value called `name`, which must fit one of `schemas`.
    fn build(&mut self, schemas: &[&'a Value], name: &str, depth: usize) -> Body {
        let schema = FlatSchema::of(self.resolver, schemas, Alternatives::First);
        if let Some(example) = schema.example {
            return self.copy(example, depth);
        }
        if let Some(choice) = schema.choices.first() {
            return Body::made_up(self.copy(choice, depth).whole);
        }
        self.values += 1;
        let room = self.room(depth);
        if schema.types.contains("array") || !schema.items.is_empty() {
            let has_item = room > 0 && !schema.items.is_empty();
            return Body::list(
                has_item.then(|| self.build(&schema.items, name, depth - 1)).into_iter().collect(),
            );
        }
        if !schema.types.contains("object") && schema.properties.is_empty() {
            return Body::made_up(placeholder(&schema, name));
        }
        let mut fields = Vec::new();
        for (name, schemas) in schema.properties.iter().take(room) {
            let field = FlatSchema::of(self.resolver, schemas, Alternatives::First);
            let is_absent = means_error_or_more(name) && !schema.required.contains(name);
            if means_error_or_more(name) && field.types.contains("null") {
                fields.push((*name, Body::made_up(Value::Null)));
            } else if !field.is_write_only && (!is_absent || field.is("boolean")) {
                fields.push((*name, self.build_field(schemas, name, depth - 1)));
            }
        }
        Body::object(fields)
    }

    fn build_field(&mut self, schemas: &[&'a Value], name: &str, depth: usize) -> Body {
        let is_cycle = self.open_fields.iter().any(|open| std::ptr::eq(*open, schemas[0]));
        self.open_fields.push(schemas[0]);
        let body = self.build(schemas, name, if is_cycle { 0 } else { depth });
        self.open_fields.pop();
        body
    }
}

/// What the field `name` holds on the last page of a list, given its `example`.
fn on_last_page<'v>(name: &str, example: &'v Value) -> &'v Value {
    const PAGING_WORDS: [&str; 7] = ["next", "cursor", "page", "token", "url", "uri", "link"];
    let is_about_paging = words(name).iter().all(|word| PAGING_WORDS.contains(&word.as_str()));
    match example {
        Value::Bool(true) if has_word(name, &["more", "next"]) => &Value::Bool(false),
        Value::String(_) | Value::Number(_) if is_about_paging && has_word(name, &["next", "cursor"]) => {
            &Value::Null
        }
        other => other,
    }
}

/// Whether a value in the field `name` would tell the agent that its call failed, or that there is another page. Every call
/// gets the same answer, so the agent would never reach the last page.
fn means_error_or_more(name: &str) -> bool {
    has_word(name, &["error", "errors", "failure", "next", "cursor"])
}

/// A made-up text, number or boolean for the field `name`.
fn placeholder(schema: &FlatSchema<'_>, name: &str) -> Value {
    if schema.types.contains("string") {
        match schema.format {
            Some("date-time") => json!(MOMENT),
            Some("date") => json!("2026-01-05"),
            Some("uuid") => json!("00000000-0000-4000-8000-000000000001"),
            Some("email") => json!("someone@people.example"),
            Some("uri" | "url") => json!("https://www.example.com/"),
            _ if has_word(name, &["currency"]) => json!("USD"),
            _ if has_word(name, &["time", "at", "timestamp"]) => json!(MOMENT),
            _ if has_word(name, &["amount", "price", "total", "value"]) => json!("1.00"),
            _ => json!("example"),
        }
    } else if schema.types.contains("integer") || schema.types.contains("number") {
        json!(1)
    } else if schema.types.contains("boolean") {
        json!(has_word(name, &["ok", "success", "succeeded"]))
    } else {
        Value::Null
    }
}
