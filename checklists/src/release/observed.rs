//! What the model proxy really saw of a release: its models, system prompts and tool definitions.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_gateway::{OfferedTool, model_api_at};
use dryworld_harness::Mask;
use dryworld_sim::{Exchange, Run};
use dryworld_world::{APPROVAL, FINISH};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest;

/// The models, system prompts and tool definitions that the model proxy observed in some runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ObservedRelease {
    /// Each model that was asked for, with the names under which it answered.
    pub(crate) models: BTreeMap<String, BTreeSet<String>>,
    /// Each system prompt, less what the run's masks hide.
    pub(crate) prompts: BTreeSet<String>,
    /// The digests of each tool's definitions.
    pub(crate) tools: BTreeMap<String, BTreeSet<String>>,
}

impl ObservedRelease {
    /// Takes in what `run` asked of its models.
    pub fn add(&mut self, run: &Run) {
        let Some(tape) = &run.recording.tape else { return };
        let masks: Vec<Mask> = tape.masks.iter().filter_map(|mask| mask.parse().ok()).collect();
        for Exchange { endpoint, request, answer, .. } in tape.exchanges() {
            // The proxy forwards, and so records, only requests to an API that it knows.
            let Some(api) = model_api_at(&endpoint) else { continue };
            let Some(model) = api.requested_model(&endpoint, &request) else { continue };
            self.models.entry(model.to_owned()).or_default().extend(reported_model_name(&answer.body));
            let masked = |prompt| masks.iter().fold(prompt, |prompt: String, mask| mask.hide(&prompt));
            self.prompts.extend(api.read_prompt(&request).system_prompts.into_iter().map(masked));
            for OfferedTool { name, definition, .. } in api.offered_tools(&request) {
                // These two are the sandbox's, and come and go with the test.
                if !name.is_empty() && !name.ends_with(FINISH) && !name.ends_with(APPROVAL) {
                    self.tools.entry(name.to_owned()).or_default().insert(digest(definition).to_string());
                }
            }
        }
    }

    /// Takes in `other`, and says whether any of it was new.
    pub(crate) fn merge(&mut self, other: Self) -> bool {
        let before = self.size();
        for (name, versions) in other.models {
            self.models.entry(name).or_default().extend(versions);
        }
        for (name, digests) in other.tools {
            self.tools.entry(name).or_default().extend(digests);
        }
        self.prompts.extend(other.prompts);
        self.size() > before
    }

    fn size(&self) -> usize {
        let models: usize = self.models.values().map(|versions| 1 + versions.len()).sum();
        models + self.prompts.len() + self.tools.values().map(BTreeSet::len).sum::<usize>()
    }
}

/// The name that the server gives its model, in a JSON body or a stream of events.
///
/// `dryworld_gateway::answering_model` also reads events that span several lines, and streams that begin with a byte
/// order mark. Using it here would change the fingerprint of a release whose server sends those.
fn reported_model_name(body: &str) -> Option<String> {
    let events = body.lines().filter_map(|line| line.strip_prefix("data:"));
    std::iter::once(body).chain(events).filter_map(|text| serde_json::from_str(text).ok()).find_map(
        |part: Value| {
            let names = [
                &part["model"],
                &part["message"]["model"],
                &part["response"]["model"],
                &part["modelVersion"],
            ];
            names.into_iter().filter_map(Value::as_str).find(|name| !name.is_empty()).map(str::to_owned)
        },
    )
}
