//! What stands for rules in a build without the `rules` feature. A scenario that has one is refused, so none is ever skipped.

use dryworld_input::FieldError;

use super::{InvariantInput, Judgement, RuleScope, RuleSpec};

/// A compiled rule. This build can make none.
pub(crate) enum Rule {}

impl Rule {
    pub(crate) fn compile_all(specs: &[RuleSpec], _: RuleScope<'_>) -> Result<Vec<Self>, FieldError> {
        if specs.is_empty() {
            return Ok(Vec::new());
        }
        Err(FieldError::new(
            "0",
            "this build cannot judge rules. Add `features = [\"rules\"]` to dryworld in Cargo.toml.",
        ))
    }

    pub(crate) fn check_functions(_: &[Self]) -> Result<(), FieldError> {
        Ok(())
    }

    pub(super) fn judge_all(_: &[Self], _: &InvariantInput<'_>) -> Vec<Judgement> {
        Vec::new()
    }

    pub(crate) fn name(&self) -> &str {
        match *self {}
    }

    pub(crate) fn reads_state(&self) -> bool {
        match *self {}
    }
}
