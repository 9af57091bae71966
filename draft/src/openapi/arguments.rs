//! The arguments of an operation's tool: the parameters of its path and its query, and the fields of its body.
//!
//! Their schema is looser than the document's. It keeps types, choices and required names, so that a call which the
//! real server takes is not refused.

use std::collections::BTreeMap;

use dryworld_audit::is_credential_name;
use serde_json::{Map, Value, json};

use super::address::Route;
use super::flat_schema::{Alternatives, FlatSchema};
use super::operations::Operation;
use super::private_text::{short_description, without_private_details};
use super::references::Resolver;
use super::{MAX_FIELD_NAME_BYTES, is_json, is_true};
use crate::Privacy;

/// How many levels of an argument are described, and how many nested values in all the arguments of a tool.
const MAX_DEPTH: usize = 3;
const MAX_NESTED_SCHEMAS: usize = 60;
const MAX_BODY_FIELDS: usize = 200;
const MAX_CHOICES: usize = 30;

/// How an argument reaches the server.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Path,
    /// In the query or a form. Clients write lists and objects there in many ways, such as `ids=1,2` and `ids[0]=1`.
    Text,
    Json,
}

pub(super) struct Argument<'a> {
    pub(super) schema: FlatSchema<'a>,
    pub(super) encoding: Encoding,
    /// Whether its parameter, or the schema of its body, says that it is required.
    pub(super) is_required: bool,
    /// Whether a sound request may still lack it, because the body may be in another format, or may be no object.
    may_be_absent: bool,
}

/// The arguments by name.
pub(super) type Arguments<'a> = BTreeMap<String, Argument<'a>>;

/// If two parts of a request have one name, the path keeps it, or else the body, as when a request is read.
pub(super) fn collect<'a>(
    operation: &Operation<'a>,
    route: &Route,
    resolver: &Resolver<'a>,
) -> Arguments<'a> {
    let mut arguments = Arguments::new();
    let mut path_schemas = BTreeMap::new();
    for parameter in operation.parameters(resolver) {
        let name = parameter["name"].as_str().unwrap_or_default();
        let mut schema = FlatSchema::of(resolver, &[&parameter["schema"]], Alternatives::Union);
        schema.description = parameter["description"].as_str().or(schema.description);
        if parameter["in"] == "path" {
            path_schemas.insert(name, schema);
        } else if parameter["in"] == "query" && !is_credential_name(name) {
            // A credential that the tool does not name is left out of the trail.
            let is_required = is_true(&parameter["required"]);
            let argument = Argument { schema, encoding: Encoding::Text, is_required, may_be_absent: false };
            arguments.insert(name.to_owned(), argument);
        }
    }
    arguments.extend(body_fields(resolver.resolve(&operation.definition["requestBody"]), resolver));
    arguments.retain(|name, _| name.len() <= MAX_FIELD_NAME_BYTES);
    for name in &route.parameters {
        let schema = path_schemas.remove(name.as_str()).unwrap_or_default();
        let argument = Argument { schema, encoding: Encoding::Path, is_required: true, may_be_absent: false };
        arguments.insert(name.clone(), argument);
    }
    arguments
}

fn body_fields<'a>(body: &'a Value, resolver: &Resolver<'a>) -> Arguments<'a> {
    let Some(content) = body["content"].as_object() else { return Arguments::new() };
    let is_form =
        |media_type: &str| media_type.contains("form-urlencoded") || media_type.contains("form-data");
    let with_fields = content.iter().filter(|(media_type, _)| is_json(media_type) || is_form(media_type));
    let schemas: Vec<&Value> = with_fields.map(|(_, media)| &media["schema"]).collect();
    let whole = FlatSchema::of(resolver, &schemas, Alternatives::Union);
    if whole.properties.is_empty() && !whole.types.contains("object") {
        let schema = FlatSchema { description: whole.description, ..FlatSchema::default() };
        let argument = Argument { schema, encoding: Encoding::Json, is_required: false, may_be_absent: true };
        return Arguments::from([("body".to_owned(), argument)]);
    }
    let encoding =
        if content.keys().any(|media_type| is_form(media_type)) { Encoding::Text } else { Encoding::Json };
    // `requestBody.required` is not asked. Many files forget it, and a call that the server refuses must not pass here.
    let may_be_absent = schemas.len() < content.len() || !(whole.is("object") || whole.types.is_empty());
    let mut fields = Arguments::new();
    for (name, schemas) in whole.properties.iter().take(MAX_BODY_FIELDS) {
        let schema = FlatSchema::of(resolver, schemas, Alternatives::Union);
        if !schema.is_read_only {
            let is_required = whole.required.contains(name);
            fields.insert((*name).to_owned(), Argument { schema, encoding, is_required, may_be_absent });
        }
    }
    fields
}

/// The JSON Schema of a tool with these `arguments`.
pub(super) fn tool_schema<'a>(
    arguments: &Arguments<'a>,
    resolver: &Resolver<'a>,
    privacy: &Privacy,
) -> Value {
    let mut writer = SchemaWriter { resolver, privacy, nested_left: MAX_NESTED_SCHEMAS };
    let mut properties = Map::new();
    let mut required = Vec::new();
    for (name, Argument { schema, encoding, is_required, may_be_absent }) in arguments {
        let has_many_spellings = *encoding != Encoding::Json && schema.may_be_nested();
        let mut written = match encoding {
            Encoding::Path if has_many_spellings => json!({"type": "string"}),
            Encoding::Text if schema.is("array") => json!({"type": "array"}),
            _ if has_many_spellings => json!({}),
            _ => writer.write(schema, 1),
        };
        if let Some(description) = schema.description {
            written["description"] = short_description(description, privacy).into();
        }
        properties.insert(name.clone(), written);
        if *is_required && !may_be_absent && (*encoding == Encoding::Path || !has_many_spellings) {
            required.push(name);
        }
    }
    let mut schema = json!({"type": "object", "properties": properties});
    if !required.is_empty() {
        schema["required"] = json!(required);
    }
    schema
}

struct SchemaWriter<'r, 'a> {
    resolver: &'r Resolver<'a>,
    privacy: &'r Privacy,
    nested_left: usize,
}

impl<'a> SchemaWriter<'_, 'a> {
    /// The JSON Schema of a value at `depth`, which is 1 for an argument. No nested field is required.
    fn write(&mut self, schema: &FlatSchema<'a>, depth: usize) -> Value {
        let mut written = match Vec::from_iter(&schema.types)[..] {
            [] => json!({}),
            [only] => json!({"type": only}),
            _ => json!({"type": schema.types}),
        };
        if let Some(choices) = self.choices(schema) {
            written["enum"] = choices.into();
        }
        if !schema.items.is_empty()
            && let Some(items) = self.write_nested(&schema.items, depth + 1)
        {
            written["items"] = items;
        }
        for (name, schemas) in schema.properties.iter().filter(|(name, _)| name.len() <= MAX_FIELD_NAME_BYTES)
        {
            let Some(property) = self.write_nested(schemas, depth + 1) else { break };
            written["properties"][*name] = property;
        }
        written
    }

    /// `None` if the limits leave no room for it.
    fn write_nested(&mut self, schemas: &[&'a Value], depth: usize) -> Option<Value> {
        if depth > MAX_DEPTH {
            return None;
        }
        self.nested_left = self.nested_left.checked_sub(1)?;
        Some(self.write(&FlatSchema::of(self.resolver, schemas, Alternatives::Union), depth))
    }

    /// The values that a text may have, if they are few, and none is personal or secret.
    fn choices(&self, schema: &FlatSchema<'a>) -> Option<Vec<Value>> {
        if !schema.is("string") || !(1..=MAX_CHOICES).contains(&schema.choices.len()) {
            return None;
        }
        let given = schema.choices.iter().filter(|choice| !choice.is_null());
        let texts: Vec<&str> = given.map(|choice| choice.as_str()).collect::<Option<_>>()?;
        let all = texts.join("\n");
        if texts.is_empty() || without_private_details(&all, self.privacy) != all {
            return None;
        }
        let null = schema.types.contains("null").then_some(Value::Null);
        Some(crate::distinct(texts.into_iter().map(Value::from).chain(null)))
    }
}
