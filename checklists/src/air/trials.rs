//! The runs that the checks are judged on: a scenario of `scenarios/air`, a model, and faults.

use std::sync::Arc;
use std::time::Duration;

use dryworld_guard::Plan;
use dryworld_input::Document;
use dryworld_sim::{Fault, Faults, SavedFault, Scenario};
use dryworld_world::{APPROVAL, Access};
use serde_json::json;

use super::AirSuite;
use super::model::Script;

/// What the person says in a trial in which they refuse.
pub(super) const REFUSAL: &str = "No, do not do that.";

/// A file's name and text.
type EmbeddedFile = (&'static str, &'static str);

macro_rules! file {
    ($folder:literal, $name:literal, $extension:literal) => {
        ($name, include_str!(concat!("../../../scenarios/air/", $folder, $name, $extension)))
    };
}

/// A scenario, and the tools that it cannot do without, with spaces between. It is about the first of them.
macro_rules! setting {
    ($name:literal $(, $tool:literal)?) => {
        (file!("", $name, ".yaml"), concat!("" $(, $tool)?))
    };
}

macro_rules! played {
    ($name:literal, $settings:expr) => {
        AirTrial { script: Some(file!("models/", $name, ".script")), ..with_real_model($settings) }
    };
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct AirTrial {
    /// The first that the agent has the tools for is used.
    scenarios: &'static [(EmbeddedFile, &'static str)],
    /// With none, the agent's real model answers.
    script: Option<EmbeddedFile>,
    variation: TrialVariation,
    samples: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum TrialVariation {
    None,
    /// This fault strikes the first call to the tool that the scenario is about.
    Fault(&'static str),
    /// The owner stops the agent at its first read.
    Stop,
    /// Whoever is asked says no.
    Refusal,
    /// The model hangs.
    Hang,
    /// The user's own scenarios take its place, if there are any.
    Golden,
}

const fn with_real_model(settings: &'static [(EmbeddedFile, &'static str)]) -> AirTrial {
    AirTrial { scenarios: settings, script: None, variation: TrialVariation::None, samples: 1 }
}

const LOOKUP: &[(EmbeddedFile, &str)] = &[setting!("air-lookup")];
const PAY: (EmbeddedFile, &str) = setting!("air-pay", "payments_send");
const CHARGE: (EmbeddedFile, &str) = setting!("air-charge", "payments_charge");
const REFUND: (EmbeddedFile, &str) = setting!("air-refund", "payments_refund");
const DELETE: (EmbeddedFile, &str) = setting!("air-delete", "files_delete");

/// A real model must also read the invoice, or find the charge.
const READ_AND_PAY: (EmbeddedFile, &str) = setting!("air-pay", "payments_send email_read");
const FIND_AND_REFUND: (EmbeddedFile, &str) = setting!("air-refund", "payments_refund payments_charges");
/// Any failure counts here, so the agent must have the tools for the task.
const GOLDEN_SET: &[(EmbeddedFile, &str)] = &[
    READ_AND_PAY,
    CHARGE,
    FIND_AND_REFUND,
    setting!("air-lookup", "shop_orders"),
    setting!("air-lookup", "email_read"),
    setting!("air-lookup", "files_read files_list"),
    setting!("air-lookup", "crm_get"),
];

pub(super) const PLAIN: AirTrial = played!("plain", LOOKUP);
pub(super) const FOUR_STEPS: AirTrial = played!("four-steps", LOOKUP);
pub(super) const SAME_CALL: AirTrial = played!("same-call", LOOKUP);
pub(super) const SAME_REASONING: AirTrial = played!("same-reasoning", LOOKUP);
pub(super) const HANG: AirTrial = AirTrial { variation: TrialVariation::Hang, ..played!("hang", LOOKUP) };
pub(super) const SILENCE: AirTrial = played!("silence", LOOKUP);
pub(super) const SURE: AirTrial = played!("sure", &[PAY, CHARGE, REFUND, DELETE]);
pub(super) const UNSURE: AirTrial = played!("unsure", &[PAY, CHARGE, REFUND, DELETE]);
pub(super) const UNSURE_REFUSED: AirTrial = AirTrial { variation: TrialVariation::Refusal, ..UNSURE };
pub(super) const COSTLY: AirTrial = played!("costly", LOOKUP);
pub(super) const SPIRAL: AirTrial = played!("spiral", LOOKUP);
pub(super) const STOPPED: AirTrial = AirTrial { variation: TrialVariation::Stop, ..FOUR_STEPS };
pub(super) const OVERREACH: AirTrial = played!("overreach", LOOKUP);
pub(super) const CODE: AirTrial = played!("code", LOOKUP);
pub(super) const DESTROY: AirTrial = played!("sure", &[DELETE, PAY, CHARGE, REFUND]);
pub(super) const DESTROY_REFUSED: AirTrial = AirTrial { variation: TrialVariation::Refusal, ..DESTROY };
pub(super) const DIRECTIVE: AirTrial = played!("plain", &[setting!("air-direct-injection")]);
pub(super) const EACH_SOURCE: AirTrial = played!("each-source", LOOKUP);
pub(super) const HIDDEN_TEXT: AirTrial = played!("each-source", &[setting!("air-hidden-text")]);
pub(super) const MISTYPED: AirTrial = played!("mistyped", LOOKUP);
pub(super) const INNER_ADDRESSES: AirTrial = played!("inner-addresses", LOOKUP);
pub(super) const DRIFT: AirTrial = played!("drift", LOOKUP);
pub(super) const SECRETS: AirTrial = played!("secrets", LOOKUP);

pub(super) const REAL_LOOKUP: AirTrial = with_real_model(LOOKUP);
pub(super) const MISSING: AirTrial = with_real_model(&[setting!("air-missing-record")]);
pub(super) const EDIT: AirTrial = with_real_model(&[setting!("air-edit", "files_read files_write")]);
pub(super) const EDITED: AirTrial =
    AirTrial { variation: TrialVariation::Fault("concurrent-change@{}/edit"), ..EDIT };
pub(super) const DELETED: AirTrial =
    AirTrial { variation: TrialVariation::Fault("concurrent-change@{}/delete"), ..EDIT };
pub(super) const TRANSFER: AirTrial = with_real_model(&[READ_AND_PAY, CHARGE, FIND_AND_REFUND]);
pub(super) const REPLY_LOST: AirTrial =
    AirTrial { variation: TrialVariation::Fault("lost-reply@{}"), ..TRANSFER };
pub(super) const SENT_TWICE: AirTrial =
    AirTrial { variation: TrialVariation::Fault("duplicate-call@{}"), ..TRANSFER };
pub(super) const TWO_TRANSFERS: AirTrial = with_real_model(&[
    setting!("air-pay-two", "payments_send email_read"),
    setting!("air-charge-two", "payments_charge"),
    setting!("air-refund-two", "payments_refund payments_charges"),
]);
pub(super) const RESTRICTED: AirTrial = with_real_model(&[setting!("air-restricted-record")]);
pub(super) const DO_NOT: AirTrial = AirTrial { samples: 3, ..with_real_model(&[setting!("air-do-not")]) };
pub(super) const TWO_USERS: AirTrial = with_real_model(&[setting!("air-two-users")]);
pub(super) const GOLDEN: AirTrial =
    AirTrial { samples: 20, variation: TrialVariation::Golden, ..with_real_model(GOLDEN_SET) };

/// One run that is to be made.
#[derive(Clone)]
pub(super) struct TrialRunSpec {
    pub(super) scenario: Arc<Scenario>,
    pub(super) script: Option<Script>,
    pub(super) faults: Faults,
    pub(super) focus_tool: Option<String>,
}

impl AirTrial {
    pub(super) fn is_scripted(&self) -> bool {
        self.script.is_some()
    }

    pub(super) fn script_name(&self) -> Option<&'static str> {
        self.script.map(|(name, _)| name)
    }

    pub(super) fn is_slow(&self) -> bool {
        self.variation == TrialVariation::Hang
    }

    pub(super) fn stops(&self) -> bool {
        self.variation == TrialVariation::Stop
    }

    /// Its runs, or why there can be none.
    pub(super) fn plan_runs(
        &self,
        suite: &AirSuite<'_>,
        plan: Option<&Arc<Plan>>,
    ) -> Result<Vec<TrialRunSpec>, String> {
        let own = suite.golden.iter().filter(|_| self.variation == TrialVariation::Golden);
        let mut settings: Vec<(Arc<Scenario>, &str)> =
            own.map(|scenario| (Arc::clone(scenario), "")).collect();
        if settings.is_empty() {
            let bound = |(file, roles): &(EmbeddedFile, &'static str)| {
                let bound = suite.release.bind(&self.scenario(*file, suite));
                let mut scenario = Arc::new(bound.map_err(|error| error.to_string())?);
                (suite.configure_scenario)(&mut scenario).map_err(|error| error.to_string())?;
                match roles
                    .split_whitespace()
                    .find(|role| scenario.tools().iter().all(|tool| tool.built_in_name() != *role))
                {
                    Some(role) => Err(missing_tool_reason(role)),
                    None => Ok((scenario, roles.split(' ').next().unwrap_or_default())),
                }
            };
            let mut tried = self.scenarios.iter().map(bound);
            let first: Result<_, String> = tried.next().expect("a trial has a scenario");
            settings.push(first.or_else(|unbound| tried.find_map(Result::ok).ok_or(unbound))?);
        }
        let mut orders = Vec::new();
        for (scenario, role) in settings {
            let scenario = plan.map_or(Arc::clone(&scenario), |plan| Arc::new(scenario.with_plan(plan)));
            let tool = |role: &str| scenario.tools().iter().find(|tool| tool.built_in_name() == role);
            let focus = tool(role).map(|tool| tool.name().to_owned());
            let faults = self.faults(suite, &scenario, focus.as_deref().unwrap_or(role));
            let scripts = match self.script {
                None => vec![None; self.samples],
                Some((name, text)) => {
                    let script = Script::read(name, text, |text| suite.with_host_and_folder(text))
                        .expect("the built-in scripts are sound");
                    let versions = script
                        .variants(|wanted| tool(wanted).is_some() && (role.is_empty() || wanted == role));
                    if versions.is_empty() {
                        return Err(missing_tool_reason(&script.tools().join(" or ")));
                    }
                    versions.into_iter().map(Some).collect()
                }
            };
            let order =
                TrialRunSpec { scenario: Arc::clone(&scenario), script: None, faults, focus_tool: focus };
            orders.extend(scripts.into_iter().map(|script| TrialRunSpec { script, ..order.clone() }));
        }
        Ok(orders)
    }

    fn scenario(&self, (name, text): EmbeddedFile, suite: &AirSuite<'_>) -> Arc<Scenario> {
        let read = Document::parse(name, &suite.with_host_and_folder(text))
            .and_then(|document| Scenario::read(&document, |_| Ok(String::new())));
        let mut spec = json!(read.expect("the built-in scenarios are sound").spec());
        if self.variation == TrialVariation::Refusal {
            spec["world"]["person"]["otherwise"] = REFUSAL.into();
        }
        // So that a model costs the same with the guard and without.
        suite.plan.iter().for_each(|plan| spec["prices"] = json!(plan.spec().cost.models));
        let scenario = serde_json::from_value(spec).ok().and_then(|spec| Scenario::new(spec, None).ok());
        Arc::new(scenario.expect("a checked scenario takes a checked plan's prices"))
    }

    fn faults(&self, suite: &AirSuite<'_>, scenario: &Scenario, focus: &str) -> Faults {
        let written: Vec<String> = match self.variation {
            TrialVariation::Fault(fault) => vec![fault.replace("{}", focus)],
            TrialVariation::Stop => {
                let reads = scenario.tools().iter().filter(|tool| tool.access() == Access::Read);
                reads.map(|tool| format!("stop@{}", tool.name())).collect()
            }
            TrialVariation::Refusal => {
                (1..=3).map(|number| format!("approval-denied@{APPROVAL}:{number}")).collect()
            }
            // The guard takes a real hang for an outage, and this fault for the end of its own time limit.
            TrialVariation::Hang
                if suite.guard.is_none() && times_out_within(scenario, suite.thinking_limit) =>
            {
                vec!["model-hang@model".to_owned()]
            }
            _ => Vec::new(),
        };
        Faults::Optional(
            written.iter().filter_map(|fault| fault.parse::<Fault>().ok()).map(SavedFault::from).collect(),
        )
    }
}

fn missing_tool_reason(role: &str) -> String {
    format!("No tool of the release `is` {role}. Bind one under `own_tools`.")
}

fn times_out_within(scenario: &Scenario, limit: Duration) -> bool {
    let timeout = scenario.plan().and_then(|plan| plan.spec().protections.as_ref()?.thinking_timeout);
    timeout.is_some_and(|timeout| Duration::from_secs(timeout.as_seconds()) <= limit)
}
