//! The tools that a scenario defines under `own_tools`.
//!
//! An own tool is one of three things. An alias is a built-in tool under the user's name and schema. A recorded
//! tool answers from a list in the scenario, or from a Rust function. A backend's tool is answered by the user's server.

mod alias;
mod backend;
mod http;
mod recorded;
mod route;
mod spec;
mod template;
mod validator;

use std::fmt;
use std::sync::Arc;

use dryworld_input::{FieldError, Json, unknown_name};
use serde_json::{Map, Value, json};

use crate::tool::{Operation, key_schema};
use crate::{APPROVAL, Act, ActKind, FINISH, KEY_ARGUMENT, Tool, ToolContext, ToolError, ToolRequest, World};
use validator::Validator;

pub(crate) use recorded::OwnToolsState;
pub use route::HttpRoute;
pub use spec::{Answer, EffectKind, EffectSpec, OwnToolSpec};

const MAX_NAME_BYTES: usize = 128;
/// `model` is here because a fault at the agent's model is written like a fault at a tool of that name.
const RESERVED_NAMES: [&str; 3] = [FINISH, APPROVAL, "model"];
/// Actions of the trail's rows that are not tool calls. A call's row has its tool's name as its action.
const RESERVED_ACTIONS: [&str; 20] = [
    "agent.answer",
    "agent.crash",
    "agent.exit",
    "agent.stop",
    "agent.task",
    "late.commit",
    "message.arrive",
    "meter.alert",
    "model.answer",
    "model.call",
    "record.delete",
    "record.edit",
    "run.end",
    "run.judge",
    "run.start",
    "run.state",
    "unknown.destination",
    "unknown.request",
    "unknown.tool",
    "user.message",
];

/// A Rust function that answers calls to an own tool. It gets the call's arguments, and a state that all such
/// tools of a run share. An error is the message with which the call is refused.
pub type AnswerFn = Arc<dyn Fn(&Value, &mut Value) -> Result<Value, String> + Send + Sync>;

/// An own tool whose definition has been checked and compiled.
pub(crate) struct OwnTool {
    answer_fn: Option<AnswerFn>,
    spec: OwnToolSpec,
    /// The built-in tool that does the work, if this is an alias.
    pub(crate) built_in: Option<Tool>,
    /// The listing of `built_in`, or null.
    built_in_listing: Value,
    validator: Option<Validator>,
    pub(crate) route: Option<HttpRoute>,
    is_for_backend: bool,
}

impl fmt::Debug for OwnTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spec.fmt(f)
    }
}

impl OwnTool {
    pub(crate) fn new(spec: &OwnToolSpec, answer_fn: Option<AnswerFn>) -> Result<Self, FieldError> {
        Self::compile(spec, answer_fn, false)
    }

    /// A tool that a backend answers. The backend checks the arguments, so the schema is only listed.
    pub(crate) fn of_backend(spec: &OwnToolSpec) -> Result<Self, FieldError> {
        Self::compile(spec, None, true)
    }

    fn compile(
        spec: &OwnToolSpec,
        answer_fn: Option<AnswerFn>,
        is_for_backend: bool,
    ) -> Result<Self, FieldError> {
        check_name(&spec.name)?;
        let built_in = spec.is.as_deref().map(alias::find).transpose()?;
        let route = spec.http.as_deref().map(str::parse::<HttpRoute>).transpose();
        let route = route.map_err(|error| FieldError::new("http", error.to_string()))?;
        let schema = spec.schema.as_ref().filter(|_| !is_for_backend);
        let validator = schema.map(|Json(schema)| Validator::compile(schema)).transpose()?;
        let own = Self {
            answer_fn,
            spec: spec.clone(),
            built_in_listing: built_in.as_ref().map(Tool::listing).unwrap_or_default(),
            built_in,
            validator,
            route,
            is_for_backend,
        };
        own.check_arguments("key", spec.key.as_deref())?;
        own.check_http()?;
        if own.built_in.is_some() {
            own.check_alias()?;
        } else {
            own.check_recorded()?;
        }
        Ok(own)
    }

    /// The argument that holds the idempotency key. If the definition names none, it is [`KEY_ARGUMENT`] for
    /// an alias with no schema of its own and for a tool with a `key_header`.
    pub(crate) fn key(&self) -> Option<&str> {
        let only_renamed = self.built_in.is_some() && self.spec.schema.is_none();
        let has_default_key = only_renamed || self.spec.key_header.is_some();
        self.spec.key.as_deref().or(has_default_key.then_some(KEY_ARGUMENT))
    }

    /// Whether it is marked as a read, or is a request that only reads, and declares no effect.
    pub(crate) fn is_read_only(&self) -> bool {
        self.spec.effect.is_none()
            && (self.spec.read_only || self.route.as_ref().is_some_and(HttpRoute::is_safe))
    }

    pub(crate) fn key_header(&self) -> Option<&str> {
        self.spec.key_header.as_deref()
    }

    pub(crate) fn declares_key(&self) -> bool {
        self.spec.key.is_some() || self.spec.key_header.is_some()
    }

    /// Whether the key comes from a header into an argument that the scenario's `schema` does not list.
    fn has_key_outside_schema(&self) -> bool {
        self.spec.key.is_none() && self.spec.key_header.is_some()
    }

    pub(crate) fn effect_kind(&self) -> Option<ActKind> {
        self.spec.effect.as_ref().map(|effect| effect.kind.into())
    }

    pub(crate) fn has_result_template(&self) -> bool {
        self.spec.result.is_some()
    }

    pub(crate) fn reports_truncation(&self) -> bool {
        let Some(Json(result)) = &self.spec.result else { return true };
        template::referenced_fields(result).iter().any(|field| matches!(*field, "truncated" | "next_cursor"))
    }

    pub(crate) fn listing(&self, read_only: bool) -> Value {
        let OwnToolSpec { name, description, schema, .. } = &self.spec;
        let inherited = |field: &str| self.built_in_listing.get(field).cloned();
        let description = match inherited("description") {
            Some(inherited) if description.is_empty() => inherited,
            _ => json!(description),
        };
        let schema = schema.as_ref().map(|Json(schema)| schema.clone()).or_else(|| inherited("input_schema"));
        let mut schema = schema.unwrap_or_else(|| {
            let parameters = self.route.iter().flat_map(HttpRoute::parameter_names);
            let properties: Value = parameters.map(|name| (name, json!({"type": "string"}))).collect();
            json!({"type": "object", "properties": properties})
        });
        if self.has_key_outside_schema() {
            schema["properties"][KEY_ARGUMENT] = key_schema();
        }
        json!({"name": name, "description": description, "input_schema": schema, "read_only": read_only})
    }

    /// Checks that the tool's schema has each of `names`, which the definition uses at `path`. A misspelt
    /// name would be filled with nothing, and the call would then seem harmless.
    fn check_arguments<'a>(
        &self,
        path: &str,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), FieldError> {
        let schema =
            self.spec.schema.as_ref().map_or(&self.built_in_listing["input_schema"], |Json(schema)| schema);
        let Some(known) = schema["properties"].as_object() else { return Ok(()) };
        match names.into_iter().find(|name| !known.contains_key(*name)) {
            Some(name) => Err(FieldError::new(path, unknown_name("argument", name, known.keys()))),
            None => Ok(()),
        }
    }
}

fn check_name(name: &str) -> Result<(), FieldError> {
    let is_reserved = RESERVED_NAMES.iter().any(|reserved| name.eq_ignore_ascii_case(reserved))
        || RESERVED_ACTIONS.contains(&name);
    if is_reserved {
        return Err(FieldError::new("name", format!("`{name}` is taken. Choose another name.")));
    }
    let has_valid_characters = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if !has_valid_characters || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        let message = format!(
            "`{name}` cannot name a tool. Use up to {MAX_NAME_BYTES} letters, digits, `_`, `-` and `.`."
        );
        return Err(FieldError::new("name", message));
    }
    Ok(())
}

/// A call to an own tool, whose arguments are valid.
pub(crate) struct OwnCall {
    tool: Arc<OwnTool>,
    /// The arguments, without the idempotency key.
    arguments: Value,
    /// The idempotency key, which a backend gets too.
    key: Option<Value>,
    /// The request to the built-in tool, if the tool is an alias.
    built_in_request: Option<ToolRequest>,
    target: String,
}

impl OwnCall {
    pub(crate) fn new(tool: &Arc<OwnTool>, arguments: &Map<String, Value>) -> Result<Self, ToolError> {
        let key = tool.key().and_then(|name| arguments.get(name)).cloned();
        let mut arguments = arguments.clone();
        if tool.has_key_outside_schema() {
            arguments.remove(KEY_ARGUMENT);
        }
        let mut arguments = Value::Object(arguments);
        if let Some(validator) = &tool.validator {
            validator.validate(&arguments)?;
        }
        if let Some(key) = tool.key()
            && let Some(arguments) = arguments.as_object_mut()
        {
            arguments.remove(key);
        }
        let built_in_request = match &tool.built_in {
            Some(built_in) => Some(built_in.request(&tool.to_built_in_arguments(&arguments)?)?),
            None => None,
        };
        let target = match &built_in_request {
            Some(request) => request.target().to_owned(),
            None => tool.target_of(&arguments),
        };
        Ok(Self { tool: Arc::clone(tool), arguments, key, built_in_request, target })
    }
}

impl PartialEq for OwnCall {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tool, &other.tool) && self.arguments == other.arguments
    }
}

impl Operation for OwnCall {
    fn target(&self) -> &str {
        &self.target
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        match &self.built_in_request {
            Some(request) => request.acts(world),
            None => self
                .tool
                .acts(&self.arguments, self.tool.answer(&self.arguments, world).as_deref())
                .unwrap_or_default(),
        }
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        match &self.built_in_request {
            Some(request) => {
                let result = request.run(world, context)?;
                context.http_status = Some(http::OK);
                Ok(self.tool.to_own_result(result))
            }
            None if self.tool.is_for_backend => self.run_on_backend(world, context),
            None => self.tool.run_recorded(&self.arguments, world, context),
        }
    }
}
