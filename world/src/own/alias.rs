//! Aliases: a built-in tool under the user's name and schema. Templates convert the arguments and the result.

use dryworld_input::{FieldError, Json, unknown_name};
use serde_json::Value;

use super::OwnTool;
use super::template::{referenced_fields, render};
use crate::{APPROVAL, FINISH, KEY_ARGUMENT, Money, Tool, ToolError, built_in_tools};

/// The built-in tool that an alias names with `is`. The tools for finishing and for approval cannot have
/// aliases.
pub(super) fn find(name: &str) -> Result<Tool, FieldError> {
    let offered = || built_in_tools().iter().filter(|tool| ![FINISH, APPROVAL].contains(&tool.name()));
    let found = offered().find(|tool| tool.name().eq_ignore_ascii_case(name));
    found.cloned().ok_or_else(|| FieldError::new("is", unknown_name("tool", name, offered().map(Tool::name))))
}

impl OwnTool {
    pub(super) fn check_alias(&self) -> Result<(), FieldError> {
        let spec = &self.spec;
        if spec.effect.is_some() || !spec.answers.is_empty() {
            let message =
                "our tool gives the answers and has the effect. Keep either `is`, or `answers` and `effect`.";
            return Err(FieldError::new("is", message));
        }
        let Some(Json(template)) = &spec.arguments else { return Ok(()) };
        self.check_arguments("arguments", referenced_fields(template))?;
        let schema = &self.built_in_listing["input_schema"];
        let known = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let mut given = template.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let mut required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let message = if template.get(KEY_ARGUMENT).is_some() {
            "a key is not mapped here. Name your tool's argument for it with `key`.".to_owned()
        } else if let Some(name) = given.find(|name| known().all(|known| known != *name)) {
            unknown_name("argument", name, known())
        } else if let Some(name) = required.find(|name| template.get(name).is_none()) {
            format!(
                "{} needs `{name}`. Add it, as a value or like \"{{your_argument}}\".",
                self.built_in_listing["name"]
            )
        } else {
            return Ok(());
        };
        Err(FieldError::new("arguments", message))
    }

    /// Converts the arguments of a call to those of the built-in tool. After the `arguments` template, a number becomes
    /// text and a text becomes a list where the built-in schema wants that, and minor units become a decimal amount.
    pub(super) fn to_built_in_arguments(&self, given: &Value) -> Result<Value, ToolError> {
        let mapped = self.spec.arguments.as_ref().and_then(|Json(template)| render(template, given));
        let mut arguments = mapped.unwrap_or_else(|| given.clone());
        for (name, value) in arguments.as_object_mut().into_iter().flatten() {
            let wanted = &self.built_in_listing["input_schema"]["properties"][name]["type"];
            let wants = |kind: &str| wanted == kind || wanted[0] == kind;
            match value {
                Value::Number(number) if wants("string") => *value = number.to_string().into(),
                Value::String(_) if wants("array") => *value = vec![value.take()].into(),
                _ => {}
            }
        }
        if self.spec.minor_units
            && let Some(amount) = arguments["amount"].as_str()
            && let Some(currency) = arguments["currency"].as_str()
        {
            let money = Money::from_minor_units(amount, currency).map_err(ToolError::invalid)?;
            arguments["amount"] = money.decimal().into();
        }
        Ok(arguments)
    }

    /// Converts the result of the built-in tool to the shape that the alias declares.
    pub(super) fn to_own_result(&self, mut result: Value) -> Value {
        if self.spec.minor_units {
            to_minor_units(&mut result);
        }
        match &self.spec.result {
            // A template that drops `status` is not applied to a decline, which must never look like a
            // success.
            Some(Json(template))
                if result["status"] != "declined" || referenced_fields(template).contains(&"status") =>
            {
                render(template, &result).unwrap_or_default()
            }
            _ => result,
        }
    }
}

/// Rewrites every decimal `amount` in `value` that has a `currency` beside it as a number of minor units.
fn to_minor_units(value: &mut Value) {
    if let Some(amount) = value["amount"].as_str()
        && let Some(currency) = value["currency"].as_str()
        && let Ok(money) = Money::from_parts(amount, currency)
    {
        value["amount"] = money.minor().into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(to_minor_units),
        Value::Object(members) => members.values_mut().for_each(to_minor_units),
        _ => {}
    }
}
