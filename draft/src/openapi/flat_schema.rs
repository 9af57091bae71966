//! One level of an OpenAPI schema, with `$ref`, `allOf`, `oneOf` and `anyOf` worked in.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::references::Resolver;
use super::{is_true, items_of};

/// How deeply schemas may be combined, and how many may make up one. Beyond that, and so in a cycle, a schema
/// accepts anything.
const MAX_NESTING: usize = 12;
const MAX_PARTS: usize = 200;
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

/// What to make of the alternatives under `oneOf` and `anyOf`.
#[derive(Clone, Copy)]
pub(super) enum Alternatives {
    /// Accept what any of them accepts. This is for arguments.
    Union,
    /// Take the first that is not null. This is for an example.
    First,
}

/// The keywords of a schema that a draft uses. It never accepts less than the schema does.
#[derive(Default)]
pub(super) struct FlatSchema<'a> {
    /// Empty if any type is accepted.
    pub(super) types: BTreeSet<&'static str>,
    /// For each property, the schemas of which its value must fit one.
    pub(super) properties: BTreeMap<&'a str, Vec<&'a Value>>,
    pub(super) required: BTreeSet<&'a str>,
    /// The schemas of which each item must fit one.
    pub(super) items: Vec<&'a Value>,
    /// The values of `enum` or `const`. Empty if any value is accepted.
    pub(super) choices: Vec<&'a Value>,
    pub(super) description: Option<&'a str>,
    pub(super) format: Option<&'a str>,
    /// The schema's own example, or else its default.
    pub(super) example: Option<&'a Value>,
    pub(super) is_read_only: bool,
    pub(super) is_write_only: bool,
}

impl<'a> FlatSchema<'a> {
    /// Flattens the choice between `schemas`, of which there is usually one.
    pub(super) fn of(resolver: &Resolver<'a>, schemas: &[&'a Value], alternatives: Alternatives) -> Self {
        Flattener { resolver, alternatives, parts_left: MAX_PARTS }.choice(schemas, 0)
    }

    /// Whether it accepts the type `name`, and no other but null.
    pub(super) fn is(&self, name: &str) -> bool {
        self.types.iter().filter(|kind| **kind != "null").eq([&name])
    }

    /// Whether it may be a list or an object.
    pub(super) fn may_be_nested(&self) -> bool {
        self.types.contains("array") || self.types.contains("object") || self.types.is_empty()
    }

    /// The keywords of `schema` itself, without those that combine schemas.
    fn from_keywords(schema: &'a Value) -> Self {
        let is_stated =
            |name: &&str| schema["type"] == *name || items_of(&schema["type"]).any(|kind| kind == name);
        let properties = schema["properties"].as_object().into_iter().flatten();
        let examples = [&schema["example"], &schema["examples"][0], &schema["default"]];
        Self {
            types: TYPES.into_iter().filter(is_stated).collect(),
            properties: properties.map(|(name, property)| (name.as_str(), vec![property])).collect(),
            required: items_of(&schema["required"]).filter_map(Value::as_str).collect(),
            items: schema.get("items").into_iter().collect(),
            choices: items_of(&schema["enum"]).chain(schema.get("const")).collect(),
            description: schema["description"].as_str(),
            format: schema["format"].as_str(),
            example: examples.into_iter().find(|example| !example.is_null()),
            is_read_only: is_true(&schema["readOnly"]),
            is_write_only: is_true(&schema["writeOnly"]),
        }
    }

    /// Adds a schema that a value must also fit. Where both have a keyword, this one's stays.
    fn add_part(&mut self, part: Self) {
        if self.types.is_empty() {
            self.types = part.types;
        }
        for (name, schemas) in part.properties {
            self.properties.entry(name).or_insert(schemas);
        }
        self.required.extend(part.required);
        if self.items.is_empty() {
            self.items = part.items;
        }
        if self.choices.is_empty() {
            self.choices = part.choices;
        }
        self.description = self.description.or(part.description);
        self.format = self.format.or(part.format);
        self.example = self.example.or(part.example);
        self.is_read_only |= part.is_read_only;
        self.is_write_only |= part.is_write_only;
    }

    /// Widens this schema to accept what `other` accepts too.
    fn add_alternative(&mut self, other: Self) {
        if self.types.is_empty() || other.types.is_empty() {
            self.types.clear();
        } else {
            self.types.extend(other.types);
        }
        if self.choices.is_empty() || other.choices.is_empty() {
            self.choices.clear();
        } else {
            self.choices.extend(other.choices);
        }
        for (name, schemas) in other.properties {
            self.properties.entry(name).or_default().extend(schemas);
        }
        self.required.retain(|name| other.required.contains(name));
        self.items.extend(other.items);
        self.description = self.description.or(other.description);
        self.is_read_only &= other.is_read_only;
    }

    fn allow_null(&mut self) {
        if !self.types.is_empty() {
            self.types.insert("null");
        }
    }
}

struct Flattener<'r, 'a> {
    resolver: &'r Resolver<'a>,
    alternatives: Alternatives,
    parts_left: usize,
}

impl<'a> Flattener<'_, 'a> {
    fn flatten(&mut self, schema: &'a Value, nesting: usize) -> FlatSchema<'a> {
        if nesting > MAX_NESTING || self.parts_left == 0 {
            return FlatSchema::default();
        }
        self.parts_left -= 1;
        let mut flat = FlatSchema::from_keywords(schema);
        for part in self.resolver.target_of(schema).into_iter().chain(items_of(&schema["allOf"])) {
            flat.add_part(self.flatten(part, nesting + 1));
        }
        for keyword in ["oneOf", "anyOf"] {
            let alternatives: Vec<&Value> = items_of(&schema[keyword]).collect();
            flat.add_part(self.choice(&alternatives, nesting + 1));
        }
        if is_true(&schema["nullable"]) {
            flat.allow_null();
        }
        flat
    }

    fn choice(&mut self, schemas: &[&'a Value], nesting: usize) -> FlatSchema<'a> {
        let is_null = |schema: &&Value| schema["type"] == "null";
        let mut others = schemas.iter().copied().filter(|schema| !is_null(schema));
        let Some(first) = others.next() else { return FlatSchema::default() };
        let mut flat = self.flatten(first, nesting);
        if matches!(self.alternatives, Alternatives::Union) {
            for other in others {
                flat.add_alternative(self.flatten(other, nesting));
            }
        }
        if schemas.iter().any(is_null) {
            flat.allow_null();
        }
        flat
    }
}
