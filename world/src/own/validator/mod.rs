//! Validates the arguments of an own tool against the JSON Schema that the scenario gives it.

mod patterns;

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use dryworld_input::FieldError;
use serde_json::{Value, json};

use crate::ToolError;

const SCHEMA_URL: &str = "tool:///schema";

/// A compiled JSON Schema.
pub(super) struct Validator {
    schemas: Schemas,
    index: SchemaIndex,
}

impl Validator {
    pub(super) fn compile(schema: &Value) -> Result<Self, FieldError> {
        if schema["type"] != "object" {
            let message = "a tool's arguments are an object. Write `type: object` in its schema.";
            return Err(FieldError::new("schema", message));
        }
        Self::compile_exactly(schema.clone()).or_else(|_| {
            let mut relaxed = schema.clone();
            patterns::relax(&mut relaxed, &|pattern| {
                Self::compile_exactly(json!({"pattern": pattern})).is_ok()
            });
            Self::compile_exactly(relaxed)
        })
    }

    fn compile_exactly(schema: Value) -> Result<Self, FieldError> {
        let mut schemas = Schemas::new();
        let mut compiler = Compiler::new();
        // With no URL scheme registered, a `$ref` can reach no file and no host.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid = |error: CompileError| {
            let message = format!(
                "this is not a JSON Schema that stands alone ({}). Mend it.",
                last_line(&format!("{error:#}"))
            );
            FieldError::new("schema", message)
        };
        compiler.add_resource(SCHEMA_URL, schema).map_err(invalid)?;
        let index = compiler.compile(SCHEMA_URL, &mut schemas).map_err(invalid)?;
        Ok(Self { schemas, index })
    }

    pub(super) fn validate(&self, arguments: &Value) -> Result<(), ToolError> {
        self.schemas
            .validate(arguments, self.index)
            .map_err(|error| ToolError::invalid(format!("{}.", last_line(&format!("{error:#}")))))
    }
}

/// The schema library prints an error as an indented tree. The last line is the most specific, and is enough.
fn last_line(error: &str) -> &str {
    error.lines().last().unwrap_or_default().trim_start_matches([' ', '-'])
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZOD_EMAIL: &str =
        r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$";

    /// Whether an argument with this `schema` may have this `value`. It has a keyword's name, which must not matter.
    fn accepts(schema: &Value, value: Value) -> bool {
        let validator =
            Validator::compile(&json!({"type": "object", "properties": {"default": schema}})).unwrap();
        validator.validate(&json!({"default": value})).is_ok()
    }

    #[test]
    fn a_pattern_is_checked_apart_from_its_look_arounds() {
        let email = json!({"type": "string", "pattern": ZOD_EMAIL});
        assert!(accepts(&email, json!("ann@shop.example")) && !accepts(&email, json!("ann")));
        let nested = json!({"pattern": r"^(?=(a|[)(])\))\(?[a-c]+(?<!b)$"});
        assert!(accepts(&nested, json!("(abc")) && !accepts(&nested, json!("d")));
    }

    #[test]
    fn what_the_real_server_would_take_is_not_refused() {
        for (schema, value) in [
            (json!({"pattern": r"^(.)\1$"}), json!("aa")),
            (json!({"not": {"pattern": "^(?!a)"}}), json!("a")),
            (json!({"oneOf": [{"pattern": "^(?!a)"}, {"pattern": "^a"}]}), json!("a")),
            (json!({"patternProperties": {"^(?!_)": {}}, "additionalProperties": false}), json!({"a": 1})),
            (json!({"pattern": "(?!a)", "const": {"pattern": "(?!a)"}}), json!({"pattern": "(?!a)"})),
        ] {
            assert!(accepts(&schema, value), "{schema}");
        }
    }

    #[test]
    fn a_pattern_with_an_unpaired_bracket_is_still_a_mistake() {
        for pattern in ["(a", "a)", "[a"] {
            assert!(
                Validator::compile(&json!({"type": "object", "properties": {"a": {"pattern": pattern}}}))
                    .is_err()
            );
        }
    }
}
