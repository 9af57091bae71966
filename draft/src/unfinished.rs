//! Writes a draft that may still lack its task or its intents.

use dryworld_sim::ScenarioSpec;
use serde::Deserialize;
use serde_json::Value;

use crate::{Draft, yaml};

impl Draft {
    /// The draft of `scenario`, which holds the keys of a scenario file, with `remarks` as comments at its top.
    ///
    /// Leave out `task` or `intents`, or make it null, if it is not known. The file then has `draft: true`, so that it
    /// loads and cannot pass, and it ends with commented-out lines to fill in.
    pub fn from_scenario(mut scenario: Value, remarks: Vec<String>) -> Self {
        let mut gaps = None;
        if let Some(keys) = scenario.as_object_mut() {
            keys.retain(|_, value| !value.is_null());
            if !keys.contains_key("task") || !keys.contains_key("intents") {
                keys.insert("draft".to_owned(), true.into());
                gaps = ScenarioSpec::deserialize(&scenario).ok().and_then(|spec| spec.draft_gaps());
            }
        }
        let mut text = yaml::document(&remarks, &scenario);
        if let Some(gaps) = gaps {
            text += &format!(
                "\n# No run is judged until this file has {}. Remove the `# ` from the lines below, and edit them.\n\
                 # List each write that the task asks for, or write `intents: []` if nothing is to change.\n\n",
                gaps.keys
            );
            for line in gaps.example {
                text += &format!("# {line}\n");
            }
        }
        Self { text, remarks, complete: true }
    }
}
