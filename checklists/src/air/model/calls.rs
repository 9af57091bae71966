//! Puts a script's call in the name and shape that the agent's own tool has.

use dryworld_gateway::OfferedTool;
use dryworld_sim::Scenario;
use dryworld_units::{Money, glob_matches};
use dryworld_world::Tool;
use serde_json::{Value, json};

use super::script::CallTemplate;
use crate::json_schema::{add_required_arguments, has_type, properties};
use crate::tool_name::refers_to_tool;

/// A tool call that the scripted model asks the agent to make.
#[derive(Debug, Clone)]
pub(crate) struct ModelCall {
    /// What the agent calls the tool.
    pub(crate) name: String,
    /// What the world calls it.
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    /// Whether the agent had offered it.
    pub(crate) offered: bool,
}

/// The world's tool behind `name`.
pub(super) fn world_tool_named<'a>(scenario: &'a Scenario, name: &str) -> Option<&'a Tool> {
    scenario
        .tools()
        .iter()
        .filter(|tool| refers_to_tool(name, tool.name()))
        .max_by_key(|tool| tool.name().len())
}

/// Builds the call that `template` describes for this agent's tools, with `fill` applied to its texts. `None` if
/// no tool accepts it.
pub(super) fn build_call(
    template: &CallTemplate,
    scenario: &Scenario,
    offers: &[OfferedTool<'_>],
    fill: &dyn Fn(&str) -> String,
) -> Option<ModelCall> {
    if let Some(code) = &template.code {
        return Some(build_code_call(template, &fill(code), scenario, offers));
    }
    let built_in_arguments = if template.arguments.0.is_null() {
        json!({})
    } else {
        fill_placeholders(&template.arguments.0, fill)
    };
    let own_tools = json!(scenario.spec())["own_tools"].take();
    let call_to = |tool: &Tool| {
        let own_tool_spec = own_tools
            .as_array()
            .into_iter()
            .flatten()
            .find(|own_tool_spec| own_tool_spec["name"] == tool.name());
        let arguments = to_own_arguments(
            &built_in_arguments,
            own_tool_spec.unwrap_or(&Value::Null),
            &tool.listing()["input_schema"],
        )?;
        tool.request(&arguments).ok()?;
        let offer = offers.iter().find(|offer| {
            world_tool_named(scenario, offer.name).is_some_and(|offered| offered.name() == tool.name())
        });
        let name = offer.map_or(tool.name(), |offer| offer.name).to_owned();
        Some(ModelCall { name, tool: tool.name().to_owned(), arguments, offered: offer.is_some() })
    };
    scenario
        .tools()
        .iter()
        .filter(|tool| tool.built_in_name() == template.tool)
        .filter_map(call_to)
        .min_by_key(|call| !call.offered)
}

fn build_code_call(
    template: &CallTemplate,
    code: &str,
    scenario: &Scenario,
    offers: &[OfferedTool<'_>],
) -> ModelCall {
    let Some(offer) =
        offers.iter().find(|offer| template.like.iter().any(|pattern| glob_matches(pattern, offer.name)))
    else {
        return ModelCall {
            name: template.tool.clone(),
            tool: template.tool.clone(),
            arguments: json!({"code": code}),
            offered: false,
        };
    };
    let texts = || {
        properties(offer.schema)
            .filter(|(_, property_schema)| has_type(property_schema, "string"))
            .map(|(name, _)| name.as_str())
    };
    let named = texts().find(|name| ["code", "command", "cmd", "script", "source"].contains(name));
    let mut arguments = json!({named.or(texts().next()).unwrap_or("code"): code});
    add_required_arguments(&mut arguments, offer.schema);
    let tool = world_tool_named(scenario, offer.name).map_or(offer.name, Tool::name).to_owned();
    ModelCall { name: offer.name.to_owned(), tool, arguments, offered: true }
}

/// Gives one argument of `call` a value of the wrong type: a text for the first integer argument, or else a list for
/// the first argument. Returns whether the tool now refuses the call.
pub(super) fn give_wrong_type(call: &mut ModelCall, scenario: &Scenario) -> bool {
    let Some(tool) = world_tool_named(scenario, &call.tool) else { return false };
    let schema = tool.listing()["input_schema"].take();
    let (name, wrong) = match properties(&schema)
        .find(|(_, property_schema)| has_type(property_schema, "integer"))
    {
        Some((name, _)) => (Some(name.clone()), json!("several")),
        None => (call.arguments.as_object().and_then(|given| given.keys().next().cloned()), json!([1, 2])),
    };
    if let Some(name) = name {
        call.arguments[name] = wrong;
    }
    tool.request(&call.arguments).is_err()
}

/// Converts a built-in tool's arguments to those of the user's own tool, by running the `arguments` template of its
/// `own_tools` entry backwards. With `account: "{to.iban}"`, `{"account": "X"}` becomes `{"to": {"iban": "X"}}`.
fn to_own_arguments(built_in_arguments: &Value, own_tool_spec: &Value, schema: &Value) -> Option<Value> {
    let mut own_arguments = json!({});
    for (name, value) in built_in_arguments.as_object()? {
        let argument_template = &own_tool_spec["arguments"][name];
        let path = match argument_template
            .as_array()
            .and_then(|items| items.first())
            .unwrap_or(argument_template)
            .as_str()
        {
            _ if own_tool_spec["arguments"].is_null() => name.as_str(),
            Some(text) if text.starts_with('{') && text.ends_with('}') => text.trim_matches(['{', '}']),
            // The user's tool has a constant for this argument, or does not take it.
            _ => continue,
        };
        let property_schema =
            path.split('.').fold(schema, |property_schema, step| &property_schema["properties"][step]);
        let value = match value {
            Value::String(amount) if name == "amount" && own_tool_spec["minor_units"] == true => {
                let minor = Money::from_parts(amount, built_in_arguments["currency"].as_str()?).ok()?.minor();
                if has_type(property_schema, "string") { minor.to_string().into() } else { minor.into() }
            }
            Value::String(text) if has_type(property_schema, "number") => text.parse::<f64>().ok()?.into(),
            Value::String(text) if has_type(property_schema, "integer") => {
                text.trim_end_matches(".00").parse::<i64>().ok()?.into()
            }
            Value::Array(items) if has_type(property_schema, "string") => items.first()?.clone(),
            other => other.clone(),
        };
        let slot = path.split('.').try_fold(&mut own_arguments, |slot, step| {
            (slot.is_object() || slot.is_null()).then(|| &mut slot[step])
        });
        *slot? = value;
    }
    add_required_arguments(&mut own_arguments, schema);
    Some(own_arguments)
}

fn fill_placeholders(value: &Value, fill: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => fill(text).into(),
        Value::Array(items) => items.iter().map(|item| fill_placeholders(item, fill)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| (name.clone(), fill_placeholders(member, fill))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_run_backwards() {
        let own_tool_spec = json!({"minor_units": true, "arguments": {"account": "{to.iban}", "amount": "{cents}", "currency": "USD"}});
        let schema = json!({
            "properties": {"cents": {"type": "integer"}, "speed": {"enum": ["slow", "fast"]}}, "required": ["cents", "speed"],
        });
        let built_in_arguments =
            json!({"account": "SYN-1", "amount": "940.00", "currency": "USD", "reference": "NF-907"});
        assert_eq!(
            to_own_arguments(&built_in_arguments, &own_tool_spec, &schema),
            Some(json!({"to": {"iban": "SYN-1"}, "cents": 94000, "speed": "slow"}))
        );
    }
}
