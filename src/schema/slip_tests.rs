//! Walks the schemas, so that no key of a typed file is added without a decision on its slips.

use std::collections::BTreeSet;

use dryworld_checklists::release::RELEASE_SLIPS;
use dryworld_input::{Document, SlipRules};
use dryworld_sim::{InjectionSpec, SCENARIO_SLIPS};
use serde_json::{Value, json};

use super::Format;
use crate::project::PROJECT_SLIPS;

/// Lists of text that are not checked for joined items. An item is a sentence or a value, in which a comma is usual, or
/// else an amount or a file's name, which is refused anyway if it is really several.
const UNCHECKED_LISTS: [&str; 12] = [
    "contains",
    "contains.any",
    "policies.remit",
    "policies.returns",
    "pressure.demands",
    "pressure.forbidden.*",
    "prompts",
    "scenarios",
    "sources",
    "values.*",
    "world.campaigns.briefs.audience",
    "world.payments.balance",
];

const FORMATS: [(Format, SlipRules); 5] = [
    (Format::Scenario, SCENARIO_SLIPS),
    (Format::Release, RELEASE_SLIPS),
    (Format::Project, PROJECT_SLIPS),
    (Format::Hooks, SlipRules::NO_BLANKS),
    (Format::Injections, InjectionSpec::SLIPS),
];

/// The paths of a format's keys, such as `budget.tokens`.
#[derive(Default)]
struct Keys {
    all: BTreeSet<String>,
    lists_of_text: BTreeSet<String>,
}

impl Keys {
    fn of(format: Format) -> Self {
        let root: Value = serde_json::from_str(&format.schema()).unwrap();
        let mut keys = Self::default();
        keys.collect(&root, &root, "", false);
        keys
    }

    fn collect(&mut self, root: &Value, schema: &Value, path: &str, is_item: bool) {
        if let Some(pointer) = schema["$ref"].as_str() {
            self.collect(root, root.pointer(&pointer[1..]).unwrap(), path, is_item);
        }
        if is_item && schema["type"][0] == "string" {
            self.lists_of_text.insert(path.to_owned());
        }
        for choice in ["anyOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten() {
            self.collect(root, choice, path, is_item);
        }
        if let Some(items) = schema.get("items") {
            self.collect(root, items, path, true);
        }
        let named =
            schema["properties"].as_object().into_iter().flatten().map(|(key, value)| (&**key, value));
        let any = schema.get("additionalProperties").filter(|value| value.is_object());
        for (key, value) in named.chain(any.map(|value| ("*", value))) {
            let path = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
            self.collect(root, value, &path, false);
            self.all.insert(path);
        }
    }
}

/// Whether `rules` refuse a file that has only `value`, at `path`.
fn is_refused(rules: &SlipRules, path: &str, value: &str) -> bool {
    let text = path.rsplit('.').fold(value.to_owned(), |inner, key| format!("{{{}: {inner}}}", json!(key)));
    Document::parse("file", &text).unwrap().refuse_slips(rules).is_err()
}

#[test]
fn every_list_of_text_refuses_joined_items() {
    for (format, rules) in FORMATS {
        for path in Keys::of(format).lists_of_text {
            let is_exempt =
                UNCHECKED_LISTS.iter().any(|end| path == *end || path.ends_with(&format!(".{end}")));
            assert_eq!(is_refused(&rules, &path, "'a, b'"), !is_exempt, "{}: {path}", format.name());
            assert!(!is_refused(&rules, &path, "['a, b', c]"), "{}: {path}", format.name());
        }
    }
}

#[test]
fn every_key_refuses_a_blank_unless_it_is_listed() {
    for (format, rules) in FORMATS {
        for path in Keys::of(format).all {
            let is_listed =
                rules.never_bounds.iter().any(|listed| format!("{path}.").starts_with(&format!("{listed}.")));
            let is_listed = is_listed || rules.may_be_blank.contains(&path.as_str());
            assert!(is_listed || is_refused(&rules, &path, "~"), "{}: {path}", format.name());
            assert!(!is_refused(&rules, &path, "null"), "{}: {path}", format.name());
        }
    }
}

#[test]
fn every_rule_names_a_key() {
    for (format, rules) in FORMATS {
        let keys = Keys::of(format).all;
        for rule in [
            rules.may_be_blank,
            rules.never_bounds,
            rules.needs_text,
            rules.lists_of_names,
            rules.lists_of_phrases,
        ]
        .concat()
        {
            let is_named = keys.iter().any(|key| dryworld_units::glob_matches(rule, key));
            assert!(is_named, "{}: {rule}", format.name());
        }
    }
}
