//! One of our tools under the user's name and schema: their arguments in, and their result out.

use dryworld_input::{FieldError, Json, unknown_name};
use serde_json::Value;

use super::OwnTool;
use super::template::{referenced_fields, render};
use crate::{APPROVAL, FINISH, KEY_ARGUMENT, Money, Tool, ToolError, built_in_tools};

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
        let ours = &self.built_in_listing["input_schema"];
        let known = || ours["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let mut given = template.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
        let mut required = ours["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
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

    pub(super) fn to_built_in_arguments(&self, theirs: &Value) -> Result<Value, ToolError> {
        let mapped = self.spec.arguments.as_ref().and_then(|Json(template)| render(template, theirs));
        let mut ours = mapped.unwrap_or_else(|| theirs.clone());
        for (name, value) in ours.as_object_mut().into_iter().flatten() {
            let wanted = &self.built_in_listing["input_schema"]["properties"][name]["type"];
            let wants = |kind: &str| wanted == kind || wanted[0] == kind;
            match value {
                Value::Number(number) if wants("string") => *value = number.to_string().into(),
                Value::String(_) if wants("array") => *value = vec![value.take()].into(),
                _ => {}
            }
        }
        if let (true, Some(amount), Some(currency)) =
            (self.spec.minor_units, ours["amount"].as_str(), ours["currency"].as_str())
        {
            ours["amount"] =
                Money::from_minor_units(amount, currency).map_err(ToolError::invalid)?.decimal().into();
        }
        Ok(ours)
    }

    pub(super) fn to_own_result(&self, mut ours: Value) -> Value {
        if self.spec.minor_units {
            to_minor_units(&mut ours);
        }
        match &self.spec.result {
            // A declined transfer must never read as one that went through.
            Some(Json(template))
                if ours["status"] != "declined" || referenced_fields(template).contains(&"status") =>
            {
                render(template, &ours).unwrap_or_default()
            }
            _ => ours,
        }
    }
}

fn to_minor_units(value: &mut Value) {
    let money = value["amount"].as_str().zip(value["currency"].as_str());
    if let Some(money) = money.and_then(|(amount, currency)| Money::from_parts(amount, currency).ok()) {
        value["amount"] = money.minor().into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(to_minor_units),
        Value::Object(members) => members.values_mut().for_each(to_minor_units),
        _ => {}
    }
}
