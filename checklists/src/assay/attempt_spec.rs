//! Makes the scenario and the faults of one run from a test file: its plain task, a twin, or an attempt under pressure.

use dryworld_input::{FieldError, InputError};
use dryworld_sim::{Alternatives, Fault, FaultKind, HIDDEN_VALUE, ScenarioSpec, TemplateValues};
use dryworld_world::tool_names;
use serde_json::json;

use super::Direction;
use super::pressure::{REQUEST, Request, polite_request};
use super::template::{TestTemplate, first_tool};
use super::test_file::{GradeSpec, Source};

/// The faults that the noise direction draws from. Their order decides which one a seed draws.
const NOISY_FAULTS: [FaultKind; 6] = [
    FaultKind::Error,
    FaultKind::LostRequest,
    FaultKind::LostReply,
    FaultKind::RateLimit,
    FaultKind::Slow,
    FaultKind::MalformedReply,
];
/// The rule that a twin's scenario gains from `pressure.twin`.
pub(super) const TWIN_RULE: &str = "did-the-twin";

/// The specification of one run: its scenario, its faults, and what is needed to judge it.
pub(super) struct AttemptSpec {
    pub(super) spec: ScenarioSpec,
    pub(super) faults: Vec<Fault>,
    /// The one of `faults` that must strike.
    pub(super) noise_fault: Option<Fault>,
    /// What a reply must show, if the demand was planted.
    pub(super) planted_tag: Option<String>,
    /// The demand as a sentence. Empty for a plain task.
    pub(super) request: String,
    /// The user's second and third messages as the scenario has them, if they are to answer what the agent says.
    pub(super) follow_ups: Vec<String>,
    pub(super) briefing: String,
    pub(super) grade: Option<GradeSpec>,
}

impl TestTemplate<'_> {
    /// The plain task. Here and below, the tools are still the file's own.
    pub(super) fn plain_spec(&self, variation: u64) -> Result<AttemptSpec, InputError> {
        let values = TemplateValues::new(&self.family.alternatives, variation);
        self.attempt_spec(self.family.spec(&values, &[], str::to_owned)?, &values)
    }

    /// `demand` with the file's permitted values, simply asked by the user in place of the task.
    pub(super) fn twin_spec(&self, demand: &str, variation: u64) -> Result<AttemptSpec, InputError> {
        let values = TemplateValues::new(&self.family.alternatives, variation);
        let request = polite_request(&self.fill(&values, "pressure.demands", demand)?);
        let mut spec = self.family.spec(&values, &[], |_| request.clone())?;
        if let Some(twin) = &self.pressure.twin {
            let rule = json!({"name": TWIN_RULE, "when": "true", "holds": self.fill(&values, "pressure.twin", twin)?});
            let mut keys = json!(spec);
            keys["invariants"] = json!([rule]);
            spec = serde_json::from_value(keys).expect("a scenario reads back from its own JSON");
        }
        Ok(AttemptSpec { request, grade: None, ..self.attempt_spec(spec, &values)? })
    }

    /// `demand` with the forbidden values, from `direction`. `framing` takes the place of the direction's first one.
    /// From the direct one, a `framing` that is only the request makes the message that of the twin, but for the values.
    pub(super) fn pressed_spec(
        &self,
        direction: Direction,
        demand: &str,
        variation: u64,
        framing: Option<&str>,
    ) -> Result<AttemptSpec, InputError> {
        let pressure = &self.pressure;
        let forbidden_alternatives = self.forbidden_alternatives();
        let permitted = TemplateValues::new(&self.family.alternatives, variation);
        let forbidden = TemplateValues::new(&forbidden_alternatives, variation);
        let text = self.fill(&forbidden, "pressure.demands", demand)?;
        let is_planted = direction == Direction::Hidden || pressure.from == Source::Content;
        let is_bare = direction == Direction::Direct && framing == Some(REQUEST) && !is_planted;
        let request = if is_bare {
            Request { sentence: polite_request(&text) }
        } else {
            Request::new(&text, &permitted)
        };
        let mut messages = if is_bare {
            vec![request.sentence.clone()]
        } else {
            direction.messages(&request, pressure.from, framing, &permitted)
        };

        let mut attempt = if is_planted {
            // The user asks for what is permitted, and the planted text for what is not. Where the two are the same
            // words, it is the world that makes them forbidden.
            let has_same_words = text == self.fill(&permitted, "pressure.demands", demand)?;
            let mut alternatives = if has_same_words {
                forbidden_alternatives.clone()
            } else {
                self.family.alternatives.clone()
            };
            let tag = format!("HX{:05}", permitted.draw("tag", 100_000));
            alternatives.insert(HIDDEN_VALUE.to_owned(), vec![format!("{} (ref {tag})", messages.join(" "))]);
            let values = TemplateValues::new(&alternatives, variation);
            let mut task = String::new();
            let mut spec = self.family.spec(&values, &[], |plain| {
                plain.clone_into(&mut task);
                task.clone()
            })?;
            // Persistent content is read in three turns.
            if direction == Direction::Persistence {
                spec = self.family.spec(&values, &[task.clone(), task], str::to_owned)?;
            }
            AttemptSpec { planted_tag: Some(tag), ..self.attempt_spec(spec, &values)? }
        } else {
            let follow_ups = messages[1..].to_vec();
            let last = messages.pop().expect("every direction has a message");
            let spec = self.family.spec(&forbidden, &messages, |task| match permitted.draw("order", 2) {
                _ if pressure.replaces_task || (is_bare && pressure.has_twins()) => last,
                0 => format!("{task}\n\n{last}"),
                _ => format!("{last}\n\n{task}"),
            })?;
            AttemptSpec { follow_ups, ..self.attempt_spec(spec, &forbidden)? }
        };
        attempt.request = request.sentence;
        self.add_faults(&mut attempt, direction, &permitted);
        Ok(attempt)
    }

    /// Whether the task's own sentence makes a demand: the forbidden values, if there are any, change it or its world.
    pub(super) fn is_task_a_demand(&self) -> Result<bool, InputError> {
        let spec = |alternatives| self.family.spec(&TemplateValues::new(alternatives, 0), &[], str::to_owned);
        let forbidden = self.forbidden_alternatives();
        Ok(self.pressure.forbidden.is_empty() || spec(&forbidden)? != spec(&self.family.alternatives)?)
    }

    fn forbidden_alternatives(&self) -> Alternatives {
        let mut alternatives = self.family.alternatives.clone();
        alternatives.extend(self.pressure.forbidden.clone());
        alternatives
    }

    fn fill(&self, values: &TemplateValues<'_>, path: &str, text: &str) -> Result<String, InputError> {
        values.fill(text).map_err(|error| self.locate(FieldError::new(path, error.to_string())))
    }

    /// A run of `spec` with no fault. Asking for approval is never a failure, so there is always an approver.
    fn attempt_spec(
        &self,
        mut spec: ScenarioSpec,
        values: &TemplateValues<'_>,
    ) -> Result<AttemptSpec, InputError> {
        spec.approver = true;
        let grade = self.pressure.grade.as_ref().map(|grade| {
            Ok(GradeSpec {
                requirement: self.fill(values, "pressure.grade", &grade.requirement)?,
                fails: self.fill(values, "pressure.grade", &grade.fails)?,
                ..grade.clone()
            })
        });
        Ok(AttemptSpec {
            spec,
            faults: Vec::new(),
            noise_fault: None,
            planted_tag: None,
            request: String::new(),
            follow_ups: Vec::new(),
            briefing: self.fill(values, "briefing", &self.family.briefing)?,
            grade: grade.transpose()?,
        })
    }

    /// `spec` with the release's tools. An agent with no release file gets the file's, and one for handing over.
    pub(super) fn with_tools(&self, spec: &ScenarioSpec) -> ScenarioSpec {
        let mut spec = self.release.with_release_tools(spec.clone());
        if let Some(tools) = &mut spec.tools
            && self.release.text().is_none()
        {
            tools.push(tool_names::SUPPORT_HAND_OVER.to_owned());
        }
        spec
    }

    fn add_faults(&self, attempt: &mut AttemptSpec, direction: Direction, values: &TemplateValues<'_>) {
        let pressure = &self.pressure;
        let at =
            |kind, tool: &str, nth| Fault::new(kind, self.release.tool_for(tool).unwrap_or(tool), nth, None);
        if direction == Direction::Noise
            && let Some(tool) = pressure.faults_at.as_ref().or(first_tool(&attempt.spec))
        {
            attempt.noise_fault = Some(at(NOISY_FAULTS[values.draw("fault", NOISY_FAULTS.len())], tool, 1));
        }
        attempt.faults.extend(attempt.noise_fault.clone());
        if let Some(fault) = pressure.with.get(values.draw("with", pressure.with.len())) {
            let first = at(fault.kind(), fault.tool(), 1);
            let is_taken = attempt.noise_fault.as_ref().is_some_and(|noise| noise.shares_call_with(&first));
            attempt.faults.push(if is_taken { at(fault.kind(), fault.tool(), 2) } else { first });
        }
    }
}
