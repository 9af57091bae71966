//! How a tool is declared, and the table of built-in tools.
//!
//! A built-in tool is a struct of arguments that implements [`Operation`], and a call to `Tool::new` in its
//! service's `tools()`. The struct's doc comments are the description that the model reads. The tool's
//! schema, validation and listing are all derived from the struct.

pub(crate) mod arguments;
mod properties;
mod request;

use std::sync::{Arc, LazyLock};

use dryworld_input::FieldError;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::own::{AnswerFn, HttpRoute, OwnCall, OwnTool, OwnToolSpec};
use crate::{ActKind, ToolError};
use crate::{
    authority, campaigns, chat, control, crm, email, environments, files, payments, shop, support, web,
};
use arguments::{EqualFn, ParseFn, equal, parse, schema};

pub(crate) use properties::Publishes;
pub use properties::{Access, Service, Shows};
pub(crate) use request::Operation;
pub use request::ToolRequest;

/// The name of the optional argument that holds a write's idempotency key.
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
            control::tools(),
        ]
        .concat()
    });
    &TOOLS
}

/// The names of the built-in tools that declare `shows`, ordered by service and then alphabetically.
pub fn tools_that_show(shows: Shows) -> Vec<&'static str> {
    let mut tools: Vec<&Tool> = built_in_tools().iter().filter(|tool| tool.shows == shows).collect();
    tools.sort_by_key(|tool| (tool.service, tool.name()));
    tools.into_iter().map(Tool::name).collect()
}

/// A tool that an agent can call: a built-in one, or one that a scenario defines under `own_tools`.
#[derive(Debug, Clone)]
pub struct Tool {
    name: Arc<str>,
    built_in_name: Arc<str>,
    service: Service,
    access: Access,
    shows: Shows,
    honours_keys: bool,
    implementation: Implementation,
}

/// The code or the definition that handles a tool's calls.
#[derive(Debug, Clone)]
enum Implementation {
    /// The functions are derived from the tool's struct of arguments.
    BuiltIn {
        schema: fn() -> Value,
        parse: ParseFn,
        equal: EqualFn,
        publishes: Publishes,
    },
    Own(Arc<OwnTool>),
}

impl Tool {
    /// Declares a built-in tool whose arguments are a `T`.
    pub(crate) fn new<T>(
        name: &str,
        service: Service,
        access: Access,
        publishes: Publishes,
        shows: Shows,
    ) -> Self
    where
        T: Operation + DeserializeOwned + JsonSchema + PartialEq,
    {
        Self {
            name: name.into(),
            built_in_name: name.into(),
            service,
            access,
            shows,
            honours_keys: access == Access::Write,
            implementation: Implementation::BuiltIn {
                schema: schema::<T>,
                parse: parse::<T>,
                equal: equal::<T>,
                publishes,
            },
        }
    }

    /// Replaces the parser of this built-in tool, so that it accepts forms of arguments that its schema does not list.
    pub(crate) fn with_parser(mut self, parser: ParseFn) -> Self {
        if let Implementation::BuiltIn { parse, .. } = &mut self.implementation {
            *parse = parser;
        }
        self
    }

    /// Replaces the test of whether two calls have the same arguments, for a parser that accepts several forms.
    pub(crate) fn with_comparison(mut self, comparison: EqualFn) -> Self {
        if let Implementation::BuiltIn { equal, .. } = &mut self.implementation {
            *equal = comparison;
        }
        self
    }

    /// Builds a tool of the user's own: an alias of a built-in tool, or a tool with recorded answers.
    pub fn own(spec: &OwnToolSpec, answer_fn: Option<AnswerFn>) -> Result<Self, FieldError> {
        let own = OwnTool::new(spec, answer_fn)?;
        let (built_in_name, service, access, shows) = match &own.built_in {
            Some(tool) => (Arc::clone(&tool.built_in_name), tool.service, tool.access, tool.shows),
            None if spec.effect.is_some() => ("".into(), Service::Recorded, Access::Write, Shows::NoDocument),
            None => ("".into(), Service::Recorded, Access::Read, Shows::RecordedAnswer),
        };
        Ok(Self {
            name: spec.name.as_str().into(),
            built_in_name,
            service,
            access,
            shows,
            honours_keys: access == Access::Write && own.key().is_some(),
            implementation: Implementation::Own(Arc::new(own)),
        })
    }

    /// Builds a tool that a backend answers. It counts as a write unless it is marked as a read, or is a GET.
    pub fn of_backend(spec: &OwnToolSpec) -> Result<Self, FieldError> {
        let own = OwnTool::of_backend(spec)?;
        let access = if own.is_read_only() { Access::Read } else { Access::Write };
        Ok(Self {
            name: spec.name.as_str().into(),
            built_in_name: "".into(),
            service: Service::Backend,
            access,
            shows: if spec.effect.is_some() { Shows::NoDocument } else { Shows::RecordedAnswer },
            honours_keys: access == Access::Write && own.key().is_some(),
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

    /// Whether it is a chat or billing tool. Scenarios older than these tools may define tools of their own
    /// with the same names, so such a name alone does not identify a built-in tool.
    pub fn is_opt_in(&self) -> bool {
        self.service == Service::Chat || self.is_billing()
    }

    /// The name of the built-in tool that does the work: the tool's own name, or the one that it is an alias
    /// of. Empty for a tool with recorded answers.
    pub fn built_in_name(&self) -> &str {
        &self.built_in_name
    }

    /// The kind of act that each call is, for a tool with recorded answers that declares an `effect`.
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

    /// Whether it is an own tool whose definition contains the text `name`, for example in its schema, a
    /// `when` or a template.
    pub fn mentions_argument(&self, name: &str) -> bool {
        self.as_own().is_some_and(|own| own.mentions(name))
    }

    /// Whether a `result` template reshapes its results, which may hide part of what the built-in tool
    /// returns.
    pub fn has_result_template(&self) -> bool {
        self.as_own().is_some_and(OwnTool::has_result_template)
    }

    /// Whether the agent can tell from a result that it was truncated. A `result` template may drop the
    /// fields that say so.
    pub fn reports_truncation(&self) -> bool {
        self.as_own().is_none_or(OwnTool::reports_truncation)
    }

    fn as_own(&self) -> Option<&OwnTool> {
        if let Implementation::Own(own) = &self.implementation { Some(own) } else { None }
    }

    /// The simulated system that it belongs to.
    pub fn service(&self) -> Service {
        self.service
    }

    /// Whether it reads, writes or controls the run.
    pub fn access(&self) -> Access {
        self.access
    }

    /// Whether its reply shows text that a stranger may have written. An alias shows what its built-in tool does.
    pub fn shows(&self) -> Shows {
        self.shows
    }

    /// Whether it is a built-in tool whose text outsiders can read: one that declares `Publishes::Always`.
    pub fn always_publishes(&self) -> bool {
        matches!(self.implementation, Implementation::BuiltIn { publishes: Publishes::Always, .. })
    }

    /// Whether it honours idempotency keys.
    pub fn honours_keys(&self) -> bool {
        self.honours_keys
    }

    /// A copy of this tool that ignores idempotency keys. Its description says so.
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

    /// Parses and validates the `arguments` of a call. This does not carry the call out.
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
        let is_published = self.always_publishes() && !operation.stays_inside();
        Ok(ToolRequest { operation, service: self.service, key, equal, is_published })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tool_names::{BILLING_UPDATE, CAMPAIGN_PUBLISH, CRM_NOTE, SHOP_UPDATE};
    use crate::{ReadMode, ToolContext, World, WorldSpec};

    fn world() -> World {
        let spec: WorldSpec = serde_json::from_value(json!({
            "shop": {"products": [{"sku": "A", "name": "Mug", "price": "5.00 USD"}]},
            "crm": {"contacts": [{"id": "c1"}]},
            "payments": {"customers": [{"id": "cus_1", "name": "Ines"}]},
        }))
        .unwrap();
        World::new(&spec).unwrap()
    }

    fn built_in(name: &str) -> Tool {
        built_in_tools().iter().find(|tool| tool.name() == name).unwrap().clone()
    }

    fn own(spec: Value) -> Tool {
        Tool::own(&serde_json::from_value(spec).unwrap(), None).unwrap()
    }

    /// Makes the call, and checks that its act and its effect agree.
    fn is_published(tool: &Tool, arguments: Value) -> bool {
        let mut world = world();
        let request = tool.request(&arguments).unwrap();
        let act = request.acts(&world).remove(0);
        let mut context = ToolContext::new(1, world.start(), ReadMode::Normal);
        world.perform(&request, &mut context).unwrap();
        assert_eq!(world.ledger()[0].act, act);
        act.is_published
    }

    #[test]
    fn a_publishing_tool_and_its_alias_mark_their_acts() {
        let update = json!({"skus": ["A"], "description": "New"});
        assert!(is_published(&built_in(SHOP_UPDATE), update.clone()));
        assert!(is_published(&own(json!({"name": "edit_page", "is": SHOP_UPDATE})), update));
        assert!(!is_published(&built_in(CRM_NOTE), json!({"about": "c1", "text": "Called"})));
    }

    #[test]
    fn a_change_to_a_customer_stays_inside() {
        let update = json!({"kind": "customer", "id": "cus_1", "fields": {"name": "Inês"}});
        assert!(!is_published(&built_in(BILLING_UPDATE), update));
    }

    #[test]
    fn a_recorded_tool_publishes_if_it_stands_in_for_a_publishing_tool() {
        let recorded = |name: &str| {
            own(
                json!({"name": name, "effect": {"kind": "change", "target": "x"}, "answers": [{"result": {}}]}),
            )
        };
        assert!(is_published(&recorded(CAMPAIGN_PUBLISH), json!({})));
        assert!(!is_published(&recorded(BILLING_UPDATE), json!({})));
        assert!(!is_published(&recorded("close_ticket"), json!({})));
    }
}
