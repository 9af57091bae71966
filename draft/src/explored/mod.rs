//! Drafts a scenario from what an isolated agent tries to reach, for `dryworld init -- COMMAND`.
//!
//! The caller runs the agent on [`ExploredDraft::scenario`], and gives the run to [`ExploredDraft::learn`], until that adds
//! nothing. The draft is the text of a file, to which items are only ever added. So a file that the user has edited can be
//! taken further without losing a line.

mod findings;
mod insert;
mod intents;
mod records;
mod rest_tool;
mod route;

use std::sync::Arc;

use dryworld_audit::redacted;
use dryworld_harness::{RecordedCall, UnknownRequest};
use dryworld_input::{Document, InputError};
use dryworld_sim::{Run, Scenario};
use serde_json::{Value, json};

use crate::Privacy;
use crate::pseudonymizer::Pseudonymizer;
use crate::yaml::flow_style;
use insert::{Addition, joined_like};

pub use findings::{AnswerToCheck, Findings};

/// The start of a new file.
const HEADING: &str = "\
# yaml-language-server: $schema=../schemas/scenario.schema.json
# Drafted from what your agent tried to reach. The comments below say what was guessed.
version: 1
name: first-task
# While this is true, `dryworld init -- COMMAND` adds to this file. You can leave it: runs are judged as soon as
# the file has a task and intents.
draft: true
isolate: true
task_finish: false
";
/// The most items that one exploration adds, apart from intents. Nobody would check more guesses than this.
const MAX_ADDITIONS: usize = 60;
/// The ends of the domains that are reserved for examples. An address there is nobody's.
const EXAMPLE_DOMAINS: [&str; 6] =
    [".example", ".test", "@example.com", "@example.org", "@example.net", ".invalid"];

/// A scenario file that grows with each run of the agent.
pub struct ExploredDraft {
    /// The file's path, for errors.
    file: String,
    /// The text before any addition.
    base: String,
    additions: Vec<Addition>,
    known_secrets: Vec<String>,
    /// What was done to the task that the user gave.
    task_remark: Option<String>,
    problems: Vec<String>,
}

/// What the draft has so far, for those who guess what it lacks.
struct DraftState<'a> {
    /// The scenario's keys.
    spec: Value,
    /// All that the agent has from the file: its task, the answers of its tools, and the world.
    given_text: String,
    /// Whether an answer is `{}`, and the user has had no chance yet to fill it in.
    has_new_empty_answer: bool,
    known_secrets: &'a [String],
}

impl DraftState<'_> {
    /// The items of a list, such as `world.chat.channels`.
    fn items(&self, list: &str) -> &[Value] {
        let list = list.split('.').fold(&self.spec, |value, key| &value[key]);
        list.as_array().map_or(&[], Vec::as_slice)
    }

    /// Whether `text` holds a secret, or the placeholder that the agent has for one.
    fn is_secret(&self, text: &str) -> bool {
        redacted(text) != text || self.known_secrets.iter().any(|secret| text.contains(secret))
    }
}

impl ExploredDraft {
    /// Starts from the `existing` text of `file`, or from nothing. The `task` is added unless that text has one.
    ///
    /// Personal details in the task are replaced before the agent sees it. So whatever the agent takes from the task is
    /// replaced in the intents too, and still fits them.
    pub fn open(
        file: &str,
        existing: Option<&str>,
        task: Option<&str>,
        privacy: &Privacy,
    ) -> Result<Self, InputError> {
        let mut draft = Self {
            file: file.to_owned(),
            base: existing.unwrap_or(HEADING).to_owned(),
            additions: Vec::new(),
            known_secrets: privacy.known_secrets.clone(),
            task_remark: None,
            problems: Vec::new(),
        };
        let own_task = draft.load(&draft.base)?.task().to_owned();
        let Some(task) = task else { return Ok(draft) };
        let replaced = without_personal_details(task, privacy);
        if own_task.is_empty() {
            let mut lines: Vec<String> = draft.base.lines().map(str::to_owned).collect();
            lines.push(format!("task: {}", flow_style(&replaced.as_str().into())));
            draft.base = joined_like(&draft.base, &lines);
            draft.task_remark = (replaced != task).then(|| {
                format!("Personal details and secrets were replaced in the task, which is now: {replaced}")
            });
        } else if own_task != replaced {
            draft.task_remark = Some("The file already has a task, so --task was not used.".to_owned());
        }
        Ok(draft)
    }

    /// Whether the file says `draft: true`. One that does not is the user's own, and must be left as it is.
    pub fn is_marked_as_draft(&self) -> bool {
        #[derive(serde::Deserialize)]
        struct Mark {
            #[serde(default)]
            draft: bool,
        }
        let mark =
            self.parse(&self.base).and_then(|document| document.filter_keys(&["draft"], true).read::<Mark>());
        mark.is_ok_and(|mark| mark.draft)
    }

    /// The scenario for the agent's next run. It offers every simulated service, whatever the file's `tools` say.
    pub fn scenario(&self) -> Result<Arc<Scenario>, InputError> {
        let scenario = self.load(&self.text())?;
        let mut spec = scenario.spec().clone();
        spec.tools.get_or_insert_default().extend(records::SERVICE_TOOLS.map(str::to_owned));
        let scenario =
            scenario.with_spec(spec).map_err(|error| InputError::for_file(&self.file, error.message))?;
        Ok(Arc::new(scenario))
    }

    /// Adds what `run` and its unknown `requests` show to be missing. Returns whether the draft has changed.
    pub fn learn(&mut self, run: &Run, requests: &[UnknownRequest]) -> Result<bool, InputError> {
        let state = self.state()?;
        let mut wanted = rest_tool::missing_tools(requests, &state);
        wanted.extend(records::missing_records(run, &state));
        self.problems.extend(requests.iter().filter_map(rest_tool::advice_instead_of_tool));
        let mut has_changed = false;
        for charge in self.additions.iter_mut().filter(|addition| addition.list == records::CHARGES) {
            has_changed |= records::raise_to_refund(charge, run);
        }
        for addition in wanted {
            if self.additions.len() >= MAX_ADDITIONS {
                self.problems.push(format!("Only the first {MAX_ADDITIONS} tools and records were drafted."));
                break;
            }
            has_changed |= self.try_add(&[addition]);
        }
        Ok(has_changed)
    }

    /// Adds all of `additions` if the file then still loads, and otherwise none. Returns whether it did.
    fn try_add(&mut self, additions: &[Addition]) -> bool {
        let text = additions.iter().try_fold(self.text(), |text, addition| addition.insert_into(&text));
        let reason = match text.map(|text| self.load(&text)) {
            Some(Ok(_)) => {
                self.additions.extend_from_slice(additions);
                return true;
            }
            Some(Err(error)) => format!("the file would not load: {}", error.message),
            None => "its keys are not written one to a line.".to_owned(),
        };
        let lines: Vec<String> = additions.iter().flat_map(Addition::item_lines).collect();
        let list = additions.first().map_or("", |addition| addition.list);
        self.problems
            .push(format!("This could not be added to `{list}`, because {reason}\n{}", lines.join("\n")));
        false
    }

    fn text(&self) -> String {
        let insert = |text: String, addition: &Addition| addition.insert_into(&text).unwrap_or(text);
        self.additions.iter().fold(self.base.clone(), insert)
    }

    fn parse(&self, text: &str) -> Result<Document, InputError> {
        Document::parse(&self.file, text.trim_start_matches('\u{feff}'))
    }

    fn load(&self, text: &str) -> Result<Arc<Scenario>, InputError> {
        let read_har = |_: &str| Err("`init` cannot add to a scenario that has a HAR file".to_owned());
        Scenario::read(&self.parse(text)?, read_har).map(Arc::new)
    }

    fn state(&self) -> Result<DraftState<'_>, InputError> {
        let spec = json!(self.load(&self.text())?.spec());
        let answers: Vec<&Value> =
            spec["own_tools"].as_array().into_iter().flatten().map(|tool| &tool["answers"]).collect();
        let given_text =
            format!("{}\n{}", spec["task"].as_str().unwrap_or_default(), json!([answers, spec["world"]]));
        let has_new_empty_answer =
            self.additions.iter().any(|added| added.item["answers"][0]["result"] == json!({}));
        Ok(DraftState { spec, given_text, has_new_empty_answer, known_secrets: &self.known_secrets })
    }
}

fn without_personal_details(task: &str, privacy: &Privacy) -> String {
    let addresses = records::EMAIL.find_iter(task).map(|found| found.as_str());
    let examples: Vec<&str> =
        addresses.filter(|address| EXAMPLE_DOMAINS.iter().any(|end| address.ends_with(end))).collect();
    let kept = RecordedCall { tool: String::new(), arguments: json!({"examples": examples}), outcome: None };
    let privacy = Privacy {
        known_secrets: privacy.known_secrets.clone(),
        kept_fields: vec!["examples".to_owned()],
        keeps_personal: privacy.keeps_personal,
    };
    Pseudonymizer::learn(task, &[kept], &privacy).replace_in_text(task)
}
