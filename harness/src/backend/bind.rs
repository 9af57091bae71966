//! Introduces a scenario to its backend, before any run: lists the tools, and tries the `solution` twice to learn the goal.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use dryworld_input::{FieldError, Json, unknown_name};
use dryworld_sim::{
    BackendSpec, Goal, Learned, Scenario, SolutionCall, SolutionError, SolutionKeys, SolutionRun,
    has_current_time,
};
use dryworld_world::backend::{BackendFailure, ChangeKind, PathStep};
use dryworld_world::{HttpRoute, OwnToolSpec, Service};
use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

use super::http::{generic_tool_name, generic_tools, parse_request_line, with_variables};
use super::mcp_result::ListedTool;
use super::{BackendAddress, BackendServer, LiveBackend};

/// Long enough for a clock that counts whole seconds to move.
const CLOCK_TICK: Duration = Duration::from_millis(1_050);

/// Why a scenario cannot be run on a backend.
#[derive(Debug, thiserror::Error)]
pub enum BindError {
    /// The scenario has a mistake at this place.
    #[error(transparent)]
    Scenario(#[from] FieldError),
    /// The backend broke down.
    #[error("{failure}")]
    Backend {
        /// What happened.
        failure: BackendFailure,
        /// The end of its standard error.
        stderr: String,
    },
}

fn now() -> Timestamp {
    Timestamp::try_from(std::time::SystemTime::now()).unwrap_or_default()
}

fn backend_error(failure: BackendFailure, stderr: &OnceLock<String>) -> BindError {
    BindError::Backend { failure, stderr: stderr.get().cloned().unwrap_or_default() }
}

impl BackendServer {
    /// `scenario` with this backend's tools and the goal of its solution. What it had learned from another is forgotten.
    pub fn bind(self: &Arc<Self>, scenario: &Scenario) -> Result<Scenario, BindError> {
        let spec = BackendSpec { learned: None, ..scenario.spec().backend.clone().unwrap_or_default() };
        if self.is_shared() && spec.reset.is_none() {
            let message = "a backend at a URL cannot be started afresh for each run. Name what resets it under `backend.reset`.";
            return Err(FieldError::new("backend", message).into());
        }
        let mut learned = self.learn_tools(scenario, &spec)?;
        let bound = scenario.with_learned(learned.clone())?;
        let Some(solution) = &scenario.spec().solution else { return Ok(bound) };

        let mut calls = Vec::new();
        for (index, call) in solution.iter().enumerate() {
            calls.push(
                as_tool_call(call, &bound)
                    .map_err(|error| error.nested_under(format!("solution.{index}")))?,
            );
        }
        let first = self.try_solution(&bound, &calls, SolutionKeys::First)?;
        if first.may_have_read_the_clock(now()) {
            thread::sleep(CLOCK_TICK);
        }
        let second = match self.try_solution(&bound, &calls, SolutionKeys::OnlyRequired) {
            Err(BindError::Scenario(_)) => self.try_solution(&bound, &calls, SolutionKeys::Second)?,
            second => second?,
        };
        let goal = Goal::from_runs(first, second, &mut learned.ignore, now());
        learned.goal = Some(goal.map_err(|error| FieldError::new("solution", error.to_string()))?);
        Ok(scenario.with_learned(learned)?)
    }

    /// The names of all its tools. An HTTP backend has none.
    pub fn tool_names(self: &Arc<Self>) -> Result<Vec<String>, BindError> {
        let mut backend = LiveBackend::connect(self, &BackendSpec::default());
        let listed = backend.list_tools().map_err(|failure| backend_error(failure, &backend.stderr()))?;
        Ok(listed.into_iter().map(|tool| tool.spec.name).collect())
    }

    /// The tools that the agent is offered, and the fields that change when nothing is done.
    fn learn_tools(self: &Arc<Self>, scenario: &Scenario, spec: &BackendSpec) -> Result<Learned, BindError> {
        let mut backend = LiveBackend::connect(self, spec);
        let stderr = backend.stderr();
        let failed = |failure| backend_error(failure, &stderr);
        let mut learned = Learned::default();
        if let BackendAddress::Http { origin, .. } = &self.address {
            check_request_lines(spec)?;
            check_header_variables(spec)?;
            backend.reset().map_err(failed)?;
            learned.tools = http_tools(scenario, origin);
            learned.origin = Some(origin.origin().ascii_serialization());
        } else {
            check_hidden_tools(spec, &backend.list_tools().map_err(failed)?)?;
            backend.reset().map_err(failed)?;
            // The tools may depend on what the reset was given.
            let is_offered = |tool: &ListedTool| {
                !tool.is_hidden && spec.hidden_tools().all(|(_, name)| name != tool.spec.name)
            };
            learned.tools = backend
                .list_tools()
                .map_err(failed)?
                .into_iter()
                .filter(is_offered)
                .map(|tool| tool.spec)
                .collect();
        }
        if has_current_time(backend.first_state(), now()) {
            thread::sleep(CLOCK_TICK);
        }
        for change in backend.new_changes().map_err(failed)?.unwrap_or_default() {
            let mut fields = change.fields();
            if change.kind != ChangeKind::Replaced
                && matches!(change.path.last(), Some(PathStep::Field(_)))
                && fields.len() > 1
            {
                fields.pop();
            }
            learned.ignore.add(&fields);
        }
        Ok(learned)
    }

    fn try_solution(
        self: &Arc<Self>,
        scenario: &Scenario,
        calls: &[SolutionCall],
        keys: SolutionKeys,
    ) -> Result<SolutionRun, BindError> {
        let backend = LiveBackend::start(self, &scenario.spec().backend.clone().unwrap_or_default());
        let stderr = backend.stderr();
        scenario.try_solution(calls, Box::new(backend), keys).map_err(|error| match error {
            SolutionError::Mistake(mistake) => mistake.into(),
            SolutionError::Backend(failure) => backend_error(failure, &stderr),
        })
    }
}

fn check_hidden_tools(spec: &BackendSpec, listed: &[ListedTool]) -> Result<(), FieldError> {
    match spec.hidden_tools().find(|(_, name)| listed.iter().all(|tool| tool.spec.name != *name)) {
        Some((key, name)) => {
            let message =
                unknown_name("tool of the backend", name, listed.iter().map(|tool| &tool.spec.name));
            Err(FieldError::new(format!("backend.{key}"), message))
        }
        None => Ok(()),
    }
}

fn check_request_lines(spec: &BackendSpec) -> Result<(), FieldError> {
    match spec.hidden_tools().find(|(_, line)| parse_request_line(line).is_none()) {
        Some((key, _)) => {
            let message = format!("for an HTTP backend this is a request. Write it like `POST /test/{key}`.");
            Err(FieldError::new(format!("backend.{key}"), message))
        }
        None => Ok(()),
    }
}

fn check_header_variables(spec: &BackendSpec) -> Result<(), FieldError> {
    match spec.headers.iter().find(|(_, value)| with_variables(value).contains("${")) {
        Some((name, _)) => Err(FieldError::new(
            format!("backend.headers.{name}"),
            "this names a variable that is not set. Set it in the environment.",
        )),
        None => Ok(()),
    }
}

/// The scenario's own tools that are at `origin`, and one for each method.
fn http_tools(scenario: &Scenario, origin: &Url) -> Vec<OwnToolSpec> {
    let is_at_origin = |own: &&OwnToolSpec| {
        own.is.is_none()
            && own
                .http
                .as_ref()
                .and_then(|line| line.parse::<HttpRoute>().ok())
                .is_some_and(|route| route.has_origin_of(origin))
    };
    let declared = scenario.spec().own_tools.iter().filter(is_at_origin);
    let declared = declared.map(|own| OwnToolSpec { name: own.name.clone(), ..OwnToolSpec::default() });
    declared.chain(generic_tools(&origin.origin().ascii_serialization())).collect()
}

/// `call` by the name of a tool. A request like `POST /orders/42/refunds` becomes the call that it would be from an agent.
fn as_tool_call(call: &SolutionCall, scenario: &Scenario) -> Result<SolutionCall, FieldError> {
    let (Some(origin), Some((method, target))) = (scenario.backend_origin(), parse_request_line(&call.tool))
    else {
        return Ok(call.clone());
    };
    let url = Url::parse(&format!("{origin}{target}"))
        .map_err(|error| FieldError::new("tool", format!("this is not a request: {error}.")))?;
    let body = call.arguments.as_ref().map(|Json(body)| body);
    let routes = scenario.tools().iter().filter(|tool| tool.service() == Service::Backend);
    let matching = routes.filter_map(|tool| Some((tool, tool.route()?.parameters(&method, &url)?)));
    if let Some((tool, parameters)) =
        matching.max_by_key(|(tool, _)| tool.route().map(HttpRoute::specificity))
    {
        let mut arguments = body.and_then(Value::as_object).cloned().unwrap_or_default();
        arguments.extend(
            parameters
                .into_iter()
                .chain(url.query_pairs().into_owned())
                .map(|(name, text)| (name, text.into())),
        );
        return Ok(SolutionCall { tool: tool.name().to_owned(), arguments: Some(Json(arguments.into())) });
    }
    let mut arguments = json!({"url": target});
    if let Some(body) = body {
        arguments["body"] = body.clone();
    }
    Ok(SolutionCall {
        tool: generic_tool_name(&method).unwrap_or_default(),
        arguments: Some(Json(arguments)),
    })
}
