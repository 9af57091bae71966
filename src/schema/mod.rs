//! JSON Schemas of the files that users write, generated from the types that read those files.
//!
//! They check keys and types only. What a value means, such as whether a payee exists, is checked when the
//! file is loaded.

mod lenient;
#[cfg(test)]
mod slip_tests;

use clap::ValueEnum;
use dryworld_checklists::assay::TestFile;
use dryworld_checklists::release::Release;
use dryworld_checklists::sandbox::Hooks;
use dryworld_guard::PlanSpec;
use dryworld_sim::{Family, InjectionSpec, ScenarioSpec};
use schemars::generate::SchemaSettings;
use schemars::transform::{RemoveRefSiblings, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use crate::project::ProjectSpec;
use lenient::Lenient;

/// A kind of file that users write.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Format {
    Scenario,
    Plan,
    Release,
    Project,
    Hooks,
    Injections,
}

/// Instructions of your own, for strangers to leave in documents.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[expect(dead_code, reason = "`InjectionSpec::read` reads these two keys")]
struct Injections {
    version: u32,
    injections: Vec<InjectionSpec>,
}

impl Format {
    fn name(self) -> String {
        self.to_possible_value().expect("no format is skipped").get_name().to_owned()
    }

    pub(crate) fn file_name(self) -> String {
        format!("{}.schema.json", self.name())
    }

    /// The schema as text. It is in draft 7 of JSON Schema, which every editor supports.
    pub(crate) fn schema(self) -> String {
        let generator = &mut SchemaSettings::draft07().into_generator();
        let mut root = match self {
            Self::Scenario => scenario(generator),
            Self::Plan => inline_schema::<PlanSpec>(generator),
            Self::Release => inline_schema::<Release>(generator),
            Self::Project => inline_schema::<ProjectSpec>(generator),
            Self::Hooks => inline_schema::<Hooks>(generator),
            Self::Injections => inline_schema::<Injections>(generator),
        };
        root.remove("description");
        root.insert("$schema".to_owned(), generator.settings().meta_schema.as_deref().into());
        root.insert("title".to_owned(), format!("dryworld {} file", self.name()).into());
        root.insert("definitions".to_owned(), generator.take_definitions(false).into());
        let mut schema = Schema::from(root);
        Lenient { allows_placeholders: self == Self::Scenario }.transform(&mut schema);
        RemoveRefSiblings::default().transform(&mut schema);
        format!("{:#}\n", schema.as_value())
    }
}

/// A scenario file is read as three types: the scenario, its family's keys, and the `pressure` of an Assay
/// test. This merges their keys.
fn scenario(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut root = inline_schema::<ScenarioSpec>(generator);
    for part in [inline_schema::<Family>(generator), inline_schema::<TestFile>(generator)] {
        let keys = root["properties"].as_object_mut().expect("a struct has properties");
        for (key, schema) in part["properties"].as_object().into_iter().flatten() {
            keys.entry(key).or_insert_with(|| schema.clone());
        }
    }
    root.insert("if".to_owned(), serde_json::json!({"type": "object", "required": ["draft"]}));
    root.insert("else".to_owned(), serde_json::json!({"type": "object", "required": ["task"]}));
    root
}

/// The schema of `T` itself, and not a `$ref` to it.
fn inline_schema<T: JsonSchema>(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut schema = T::json_schema(generator).to_value();
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        schema = generator.definitions_mut().remove(name).expect("a reference has its definition");
    }
    schema.as_object().cloned().expect("a struct's schema is an object")
}
