//! Lists the operations of an OpenAPI document, gives each the name of a tool, and selects among them.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_input::unknown_name;
use dryworld_sim::MODEL_TARGET;
use dryworld_units::glob_matches;
use dryworld_world::{APPROVAL, FINISH};
use serde_json::Value;

use super::items_of;
use super::references::Resolver;
use crate::identifier::words;

/// The keys of a path that are operations. The last two cannot be tools, and a remark says so.
const METHODS: [&str; 9] = ["get", "head", "options", "post", "put", "patch", "delete", "trace", "query"];
/// This leaves room for a suffix within the longest name that a tool may have.
const MAX_NAME_BYTES: usize = 100;

/// One method at one path.
pub(super) struct Operation<'a> {
    /// The name of its tool, which no other operation has.
    pub(super) name: String,
    /// In upper case.
    pub(super) method: String,
    /// As the document writes it.
    pub(super) path: &'a str,
    /// The Operation Object.
    pub(super) definition: &'a Value,
    /// The Path Item Object that holds it.
    pub(super) path_item: &'a Value,
}

impl<'a> Operation<'a> {
    /// Every operation of the document, in the order of their paths.
    pub(super) fn all(root: &'a Value, resolver: &Resolver<'a>) -> Vec<Self> {
        let mut operations = Vec::new();
        let mut names = ToolNames::new();
        let paths = root["paths"].as_object().into_iter().flatten();
        for (path, path_item) in paths.filter(|(path, _)| !path.starts_with("x-")) {
            let path_item = resolver.resolve(path_item);
            for method in METHODS {
                let Some(definition) = path_item.get(method) else { continue };
                let definition = resolver.resolve(definition);
                let name = names.unique(definition["operationId"].as_str().unwrap_or_default(), method, path);
                operations.push(Self { name, method: method.to_uppercase(), path, definition, path_item });
            }
        }
        operations
    }

    /// The text under `key` in its definition, or an empty one.
    pub(super) fn text(&self, key: &str) -> &'a str {
        self.definition[key].as_str().unwrap_or_default()
    }

    /// Its Parameter Objects, with those of its path that it does not override.
    pub(super) fn parameters(&self, resolver: &Resolver<'a>) -> Vec<&'a Value> {
        let mut by_place_and_name = BTreeMap::new();
        for parameter in
            items_of(&self.path_item["parameters"]).chain(items_of(&self.definition["parameters"]))
        {
            let parameter = resolver.resolve(parameter);
            if let (Some(place), Some(name)) = (parameter["in"].as_str(), parameter["name"].as_str()) {
                by_place_and_name.insert((place, name), parameter);
            }
        }
        by_place_and_name.into_values().collect()
    }

    pub(super) fn tags(&self) -> impl Iterator<Item = &'a str> {
        items_of(&self.definition["tags"]).filter_map(Value::as_str)
    }

    /// The texts that a pattern of `--only` is matched against.
    fn labels(&self) -> Vec<String> {
        let labels = [self.name.as_str(), self.text("operationId"), self.path].into_iter().chain(self.tags());
        labels.map(str::to_owned).chain([format!("{} {}", self.method, self.path)]).collect()
    }

    fn matches(&self, pattern: &str) -> bool {
        self.labels().iter().any(|label| glob_matches(pattern.trim(), label))
    }
}

/// Keeps the operations that match one of `patterns`, or all if there is none. The error is the message for a pattern
/// that matches nothing.
pub(super) fn select(operations: &mut Vec<Operation<'_>>, patterns: &[String]) -> Result<(), String> {
    for pattern in patterns {
        if !operations.iter().any(|operation| operation.matches(pattern)) {
            let mut known: BTreeSet<String> = operations.iter().flat_map(Operation::labels).collect();
            known.remove("");
            return Err(format!("--only: {}", unknown_name("operation, path or tag", pattern, known)));
        }
    }
    if !patterns.is_empty() {
        operations.retain(|operation| patterns.iter().any(|pattern| operation.matches(pattern)));
    }
    Ok(())
}

/// Hands out names for tools, which must differ in more than letter case.
struct ToolNames {
    /// The names that are taken, in lower case, each with the last suffix that was tried for it.
    taken: BTreeMap<String, usize>,
}

impl ToolNames {
    /// Starts with the names that a scenario keeps for itself.
    fn new() -> Self {
        Self { taken: [APPROVAL, FINISH, MODEL_TARGET].map(|name| (name.to_owned(), 1)).into() }
    }

    /// A name made from the `operationId`, or else from the method and the path.
    fn unique(&mut self, id: &str, method: &str, path: &str) -> String {
        let mut base = name_from(id);
        if base.is_empty() {
            base = name_from(&words(&format!("{method} {path}")).join("_"));
        }
        let mut name = base.clone();
        while self.taken.contains_key(&name.to_lowercase()) {
            let suffix = self.taken.entry(base.to_lowercase()).or_default();
            *suffix += 1;
            name = format!("{base}_{suffix}");
        }
        self.taken.insert(name.to_lowercase(), 1);
        name
    }
}

/// `text` with only the characters that model providers allow in a tool's name.
fn name_from(text: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
    let name: String = text.chars().map(allowed).take(MAX_NAME_BYTES).collect();
    name.trim_matches(['_', '-']).to_owned()
}
