//! Validates the arguments of an own tool against the JSON Schema that the scenario gives it.

use boon::{CompileError, Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use dryworld_input::FieldError;
use serde_json::Value;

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
        compiler.add_resource(SCHEMA_URL, schema.clone()).map_err(invalid)?;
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
