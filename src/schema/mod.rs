//! JSON Schemas of the files that users type, made from the types that read those files.
//!
//! They check keys and shapes. What a value means, such as whether a payee exists, is left to the reader.

mod lenient;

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

    /// In draft 7, which every editor reads.
    pub(crate) fn schema(self) -> String {
        let generator = &mut SchemaSettings::draft07().into_generator();
        let mut root = match self {
            Self::Scenario => scenario(generator),
            Self::Plan => keys_of::<PlanSpec>(generator),
            Self::Release => keys_of::<Release>(generator),
            Self::Project => keys_of::<ProjectSpec>(generator),
            Self::Hooks => keys_of::<Hooks>(generator),
            Self::Injections => keys_of::<Injections>(generator),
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

/// One file is read in three parts: the scenario, its family's keys, and the `pressure` of an Assay test.
fn scenario(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut root = keys_of::<ScenarioSpec>(generator);
    for part in [keys_of::<Family>(generator), keys_of::<TestFile>(generator)] {
        let keys = root["properties"].as_object_mut().expect("a struct has properties");
        for (key, schema) in part["properties"].as_object().into_iter().flatten() {
            keys.entry(key).or_insert_with(|| schema.clone());
        }
    }
    root
}

/// The schema of the struct that is read for a `T`, itself and not a reference to it.
fn keys_of<T: JsonSchema>(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut schema = T::json_schema(generator).to_value();
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        schema = generator.definitions_mut().remove(name).expect("a reference has its definition");
    }
    schema.as_object().cloned().expect("a struct's schema is an object")
}
