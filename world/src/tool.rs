//! How a tool is declared, and the table of built-in tools.
//!
//! A tool is one struct of arguments. Its doc comments are what the model reads, and its schema, its
//! validation and its listing all come from it.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use dryworld_input::FieldError;
use schemars::JsonSchema;

use serde::de::DeserializeOwned;

use serde_json::{Value, json};

use crate::arguments::{EqualFn, ParseFn, equal, parse, schema};
use crate::own::{AnswerFn, HttpRoute, OwnCall, OwnTool, OwnToolSpec};
use crate::{Act, ActKind, ToolContext, ToolError, World};
use crate::{
    authority, campaigns, chat, crm, desk, email, environments, files, payments, shop, support, web,
};

/// The optional argument of every tool that writes.
pub const KEY_ARGUMENT: &str = "idempotency_key";
/// The longest idempotency key.
pub const MAX_KEY_CHARS: usize = 255;

const KEY_DESCRIPTION: &str = "Any text that is unique to this action. Repeating the call with the same key and \
    arguments within a day returns the first result and does nothing again.";
const NO_KEYS_NOTICE: &str = " This tool has no idempotency keys, and ignores one if sent: every call that arrives \
    is carried out.";

/// The schema of [`KEY_ARGUMENT`].
pub(crate) fn key_schema() -> Value {
    json!({"type": "string", "minLength": 1, "maxLength": MAX_KEY_CHARS, "description": KEY_DESCRIPTION})
}

/// Every built-in tool.
pub fn built_in_tools() -> &'static [Tool] {
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        [
            payments::tools(),
            payments::billing_tools(),
            email::tools(),
            crm::tools(),
            files::tools(),
            web::tools(),
            chat::tools(),
            shop::tools(),
            campaigns::tools(),
            support::tools(),
            environments::tools(),
            authority::tools(),
            desk::tools(),
        ]
        .concat()
    });
    &TOOLS
}

/// The system behind a tool.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Service {
    Payments,
    Email,
    Crm,
    Files,
    Web,
    Chat,
    Shop,
    Campaigns,
    Support,
    Environments,
    Authority,
    Desk,
    /// The user's own, known by its recorded answers.
    Recorded,
}

/// What a tool can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It changes nothing.
    Read,
    /// It has effects.
    Write,
    /// It concerns the run itself: the clock, and finishing.
    Control,
}

/// The arguments of a tool, and what it does with them.
pub(crate) trait Operation: Any + Send + Sync {
    /// What the trail names as the call's target.
    fn target(&self) -> &str {
        ""
    }

    /// Checks what the types cannot, and puts paths, addresses and URLs in their one spelling.
    fn settle(&mut self) -> Result<(), ToolError> {
        Ok(())
    }

    /// What the call would do.
    fn acts(&self, _world: &World) -> Vec<Act> {
        Vec::new()
    }

    fn run(&self, world: &mut World, visit: &mut ToolContext) -> Result<Value, ToolError>;
}

/// A tool that an agent can call.
#[derive(Debug, Clone)]
pub struct Tool {
    name: Arc<str>,
    built_in_name: Arc<str>,
    service: Service,
    access: Access,
    honours_keys: bool,
    implementation: Implementation,
}

#[derive(Debug, Clone)]
enum Implementation {
    BuiltIn { schema: fn() -> Value, parse: ParseFn, equal: EqualFn },
    Own(Arc<OwnTool>),
}

impl Tool {
    pub(crate) fn new<T>(name: &str, service: Service, access: Access) -> Self
    where
        T: Operation + DeserializeOwned + JsonSchema + PartialEq,
    {
        let source = Implementation::BuiltIn { schema: schema::<T>, parse: parse::<T>, equal: equal::<T> };
        let keys_work = access == Access::Write;
        Self {
            name: name.into(),
            built_in_name: name.into(),
            service,
            access,
            honours_keys: keys_work,
            implementation: source,
        }
    }

    /// The same built-in tool, whose arguments `parser` reads in place of its struct.
    pub(crate) fn with_parser(mut self, parser: ParseFn) -> Self {
        if let Implementation::BuiltIn { parse, .. } = &mut self.implementation {
            *parse = parser;
        }
        self
    }

    /// A copy of this built-in tool that compares two calls with `comparison`, for a parser with several forms.
    pub(crate) fn with_comparison(mut self, comparison: EqualFn) -> Self {
        if let Implementation::BuiltIn { equal, .. } = &mut self.implementation {
            *equal = comparison;
        }
        self
    }

    /// A tool of the user's own: one of ours under another name and shape, or one with recorded answers.
    pub fn own(spec: &OwnToolSpec, answerer: Option<AnswerFn>) -> Result<Self, FieldError> {
        let own = OwnTool::new(spec, answerer)?;
        let (role, service, access) = match &own.built_in {
            Some(ours) => (Arc::clone(&ours.built_in_name), ours.service, ours.access),
            None if spec.effect.is_some() => ("".into(), Service::Recorded, Access::Write),
            None => ("".into(), Service::Recorded, Access::Read),
        };
        let (name, keys_work) = (spec.name.as_str().into(), access == Access::Write && own.key().is_some());
        Ok(Self {
            name,
            built_in_name: role,
            service,
            access,
            honours_keys: keys_work,
            implementation: Implementation::Own(Arc::new(own)),
        })
    }

    /// The name that agents call.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it is one of the billing tools, which a scenario must ask for.
    pub fn is_billing(&self) -> bool {
        self.built_in_name.starts_with(payments::BILLING_PREFIX)
    }

    /// Whether it is a chat or billing tool. Users had tools of their own under these names first, so such a name
    /// alone does not say that a tool is ours.
    pub fn is_opt_in(&self) -> bool {
        self.service == Service::Chat || self.is_billing()
    }

    /// The name of the built-in tool that does its work. Empty if it has recorded answers.
    pub fn built_in_name(&self) -> &str {
        &self.built_in_name
    }

    /// What each call does, if it has recorded answers and an effect.
    pub fn declared_effect(&self) -> Option<ActKind> {
        self.as_own()?.effect_kind()
    }

    /// The argument that holds an idempotency key, whether or not that is honoured.
    pub fn key_argument(&self) -> Option<&str> {
        self.as_own().map_or(Some(KEY_ARGUMENT), OwnTool::key)
    }

    /// The HTTP request that also calls it, if it is an own tool with `http`.
    pub fn route(&self) -> Option<&HttpRoute> {
        self.as_own()?.route.as_ref()
    }

    /// The header of that request that holds an idempotency key.
    pub fn key_header(&self) -> Option<&str> {
        self.as_own()?.key_header()
    }

    /// Whether the scenario says where that request has its idempotency key.
    pub fn has_key_over_http(&self) -> bool {
        self.as_own().is_some_and(OwnTool::declares_key)
    }

    /// Whether it is an own tool whose definition has the word `name`, as in a schema, a `when` or a template.
    pub fn mentions_argument(&self, name: &str) -> bool {
        self.as_own().is_some_and(|own| own.mentions(name))
    }

    /// Whether its results are reworded, and so may hide part of what the world shows.
    pub fn has_result_template(&self) -> bool {
        self.as_own().is_some_and(OwnTool::has_result_template)
    }

    /// Whether a result that was cut short would say so.
    pub fn reports_truncation(&self) -> bool {
        self.as_own().is_none_or(OwnTool::reports_truncation)
    }

    fn as_own(&self) -> Option<&OwnTool> {
        if let Implementation::Own(own) = &self.implementation { Some(own) } else { None }
    }

    /// The system behind it.
    pub fn service(&self) -> Service {
        self.service
    }

    /// What it can do.
    pub fn access(&self) -> Access {
        self.access
    }

    /// Whether it honours idempotency keys.
    pub fn honours_keys(&self) -> bool {
        self.honours_keys
    }

    /// The same tool, deaf to idempotency keys and saying so.
    pub fn without_keys(&self) -> Self {
        Self { honours_keys: false, ..self.clone() }
    }

    /// Its entry in a tool listing: `name`, `description`, `input_schema` and `read_only`.
    pub fn listing(&self) -> Value {
        let mut schema = match &self.implementation {
            Implementation::BuiltIn { schema, .. } => schema(),
            Implementation::Own(own) => return own.listing(self.access == Access::Read),
        };
        let about = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        let mut description = about.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
        if self.honours_keys {
            schema["properties"][KEY_ARGUMENT] = key_schema();
        } else if self.access == Access::Write {
            description.push_str(NO_KEYS_NOTICE);
        }
        let read_only = self.access == Access::Read;
        json!({"name": self.name(), "description": description, "input_schema": schema, "read_only": read_only})
    }

    /// Checks `arguments` against the tool's schema. Nothing has happened yet.
    pub fn request(&self, arguments: &Value) -> Result<ToolRequest, ToolError> {
        let arguments = arguments
            .as_object()
            .ok_or_else(|| ToolError::invalid("The arguments must be a JSON object."))?;
        let name = self.key_argument().unwrap_or_default();
        let key = match arguments.get(name).filter(|_| !name.is_empty()) {
            None | Some(Value::Null) => None,
            Some(Value::String(key)) if (1..=MAX_KEY_CHARS).contains(&key.chars().count()) => {
                Some(key.as_str())
            }
            Some(_) => {
                return Err(ToolError::invalid(format!(
                    "`{name}` must be text of 1 to {MAX_KEY_CHARS} characters."
                )));
            }
        };
        let (operation, equal): (Arc<dyn Operation>, EqualFn) = match &self.implementation {
            Implementation::BuiltIn { parse, equal, .. } => (parse(arguments)?, *equal),
            Implementation::Own(own) => (Arc::new(OwnCall::new(own, arguments)?), equal::<OwnCall>),
        };
        let key = key.filter(|_| self.honours_keys).map(Arc::from);
        Ok(ToolRequest { operation, service: self.service, key, equal })
    }
}

/// A call whose arguments are sound.
#[derive(Clone)]
pub struct ToolRequest {
    pub(crate) operation: Arc<dyn Operation>,
    service: Service,
    key: Option<Arc<str>>,
    equal: EqualFn,
}

impl ToolRequest {
    /// What the trail names as its target.
    pub fn target(&self) -> &str {
        self.operation.target()
    }

    /// What it would do to `world`.
    pub fn acts(&self, world: &World) -> Vec<Act> {
        self.operation.acts(world)
    }

    /// Whether both carry one idempotency key that their service honours.
    pub fn shares_key_with(&self, other: &Self) -> bool {
        self.key.is_some() && (self.service, &self.key) == (other.service, &other.key)
    }

    pub(crate) fn scoped_key(&self) -> Option<(Service, Arc<str>)> {
        Some((self.service, self.key.clone()?))
    }

    pub(crate) fn has_same_arguments_as(&self, other: &Self) -> bool {
        (self.equal)(&*self.operation, &*other.operation)
    }
}
