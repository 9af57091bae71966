//! Drafts a scenario from an OpenAPI 3 file, with one tool for each operation. docs/reference/draft-openapi.md has the
//! rules.

mod access;
mod address;
mod arguments;
mod document;
mod effect;
mod example;
mod flat_schema;
mod operations;
mod private_text;
mod references;
mod remarks;
mod tool;

use std::collections::BTreeMap;

use dryworld_audit::redacted_with;
use dryworld_input::{InputError, MAX_FILE_BYTES};
use serde_json::{Value, json};

use crate::pseudonymizer::Pseudonymizer;
use crate::{Draft, Privacy, scenario_name};
use operations::Operation;
use references::Resolver;
use remarks::Findings;
use tool::{DraftedTool, ToolDrafter};

pub use address::{BaseUrl, InvalidBaseUrl};

const MAX_TOOLS: usize = 2_000;
/// A field with a longer name is left out, since YAML limits the length of a key.
const MAX_FIELD_NAME_BYTES: usize = 150;
const SELECT_FEWER: &str = "Select those that your agent uses with --only, such as --only '/orders*'.";

/// The user's choices for a draft from an OpenAPI file.
#[derive(Default)]
pub struct OpenApiSettings {
    /// Patterns of the operations to keep. With none, all are kept.
    pub only: Vec<String>,
    /// Where the API is, in place of what the file says.
    pub base_url: Option<BaseUrl>,
    /// The idempotency header of each write for which the file names none.
    pub key_header: Option<String>,
}

/// An OpenAPI 3 document that has paths.
pub struct OpenApiFile {
    /// Its name in error messages.
    file: String,
    root: Value,
}

impl OpenApiFile {
    /// Parses `text`, which is YAML or JSON. If it is something else than OpenAPI 3, the error says what.
    pub fn parse(file: &str, text: &str) -> Result<Self, InputError> {
        Ok(Self { file: file.to_owned(), root: document::parse(file, text)? })
    }

    /// Drafts the scenario called `name`. It has no intents, so it cannot pass until its owner adds them.
    pub fn draft(
        &self,
        name: &str,
        task: Option<&str>,
        settings: &OpenApiSettings,
        privacy: &Privacy,
    ) -> Result<Draft, InputError> {
        let shown = |text: &str| redacted_with(text, &privacy.known_secrets);
        let refuse = |message: String| InputError::for_file(&self.file, shown(&message));
        if settings.key_header.as_ref().is_some_and(|header| !tool::is_header_name(header)) {
            return Err(refuse(
                "--key-header takes only the name of a header, such as Idempotency-Key.".to_owned(),
            ));
        }
        let resolver = Resolver::new(&self.root);
        let mut operations = Operation::all(&self.root, &resolver);
        let operation_count = operations.len();
        operations::select(&mut operations, &settings.only).map_err(refuse)?;
        if operations.len() > MAX_TOOLS {
            let count = operations.len();
            return Err(refuse(format!(
                "{count} operations are more than the limit of {MAX_TOOLS}. {SELECT_FEWER}"
            )));
        }

        let drafter = ToolDrafter { root: &self.root, resolver: &resolver, settings, privacy };
        let ToolList { tools, left_out, .. } = ToolList::of(&operations, &drafter);
        let unresolved_references = &resolver.unresolved();
        if tools.is_empty() {
            let cause = left_out.first().cloned().or_else(|| remarks::on_references(unresolved_references));
            let cause =
                cause.unwrap_or_else(|| "Check that its `paths` have methods, such as `get`.".to_owned());
            return Err(refuse(format!("it has no operation that can be a tool. {cause}")));
        }
        let findings = Findings {
            tools: &tools,
            operations: operation_count,
            left_out: &left_out,
            unresolved_references,
            privacy,
        };
        let remarks = findings.remarks().iter().map(|remark| shown(remark)).collect();
        let scenario = json!({
            "version": 1,
            "name": scenario_name(name),
            "isolate": true,
            "task_finish": false,
            "task": task.map(|task| Pseudonymizer::learn(task, &[], privacy).replace_in_text(task)),
            "own_tools": tools.iter().map(|tool| &tool.spec).collect::<Vec<_>>(),
        });
        let draft = Draft::from_scenario(scenario, remarks);
        if draft.text.len() as u64 > MAX_FILE_BYTES {
            let limit = MAX_FILE_BYTES >> 20;
            return Err(refuse(format!(
                "its operations would make a scenario larger than {limit} MiB. {SELECT_FEWER}"
            )));
        }
        Ok(draft)
    }
}

/// Tools of which no two are the same request.
#[derive(Default)]
struct ToolList {
    tools: Vec<DraftedTool>,
    /// The positions in `tools` for each specificity of a route. Only routes that share one can be the same.
    by_specificity: BTreeMap<Vec<usize>, Vec<usize>>,
    /// A sentence for each operation that has no tool.
    left_out: Vec<String>,
}

impl ToolList {
    fn of<'a>(operations: &[Operation<'a>], drafter: &ToolDrafter<'_, 'a>) -> Self {
        let mut list = Self::default();
        for operation in operations {
            match drafter.draft(operation) {
                Ok(tool) => list.add(tool),
                Err(why) => {
                    list.left_out.push(format!("{} {} is left out: {why}", operation.method, operation.path))
                }
            }
        }
        list
    }

    /// Of two tools for one request, the first is kept, unless only the second writes.
    fn add(&mut self, mut tool: DraftedTool) {
        let similar = self.by_specificity.entry(tool.route.specificity()).or_default();
        let Some(&index) = similar.iter().find(|index| self.tools[**index].route.is_same_as(&tool.route))
        else {
            similar.push(self.tools.len());
            self.tools.push(tool);
            return;
        };
        let kept = &mut self.tools[index];
        if kept.effect.is_none() && tool.effect.is_some() {
            std::mem::swap(kept, &mut tool);
        }
        self.left_out
            .push(format!("{} is left out: it is the same request as {}.", tool.spec.name, kept.spec.name));
    }
}

/// The items of `list`, or none if it is something else.
fn items_of(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Whether `value` is true, also as YAML's `True`.
fn is_true(value: &Value) -> bool {
    value == true || value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn is_json(media_type: &str) -> bool {
    media_type.contains("json") || media_type == "*/*"
}
