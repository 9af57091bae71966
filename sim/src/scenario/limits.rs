//! Checks a scenario's version, names and sizes, before its world is built.

use dryworld_input::{FieldError, check_supported_version};

use super::{FORMAT_VERSION, Intents, ScenarioSpec};
use crate::{PlayedUserSpec, RECOVERS};

const MAX_NAME_BYTES: usize = 80;
/// The task goes into an environment variable, and Linux limits those to 128 KiB.
const MAX_TASK_BYTES: usize = 64 << 10;
pub(super) const MAX_BUDGET_CALLS: u32 = 100_000;
const MAX_TURNS: usize = 1_000;

pub(super) fn check(spec: &ScenarioSpec) -> Result<(), FieldError> {
    if !(spec.draft && spec.task.is_empty()) {
        check_turn(&spec.task, spec.user.as_deref())?;
    }
    for (index, turn) in spec.turns.iter().enumerate() {
        check_turn(&turn.task, turn.user.as_deref())
            .map_err(|error| error.nested_under(format!("turns.{index}")))?;
    }
    check_supported_version("this scenario", spec.version.into(), FORMAT_VERSION.into())
        .map_err(|error| FieldError::new("version", error.to_string()))?;
    check_name("name", &spec.name)?;
    spec.prices
        .check_currency(spec.budget.spend)
        .map_err(|error| FieldError::new("prices", error.to_string()))?;
    if spec.recovers && spec.invariants.iter().any(|rule| rule.name.eq_ignore_ascii_case(RECOVERS)) {
        let message = "one of its own invariants is called `recovers` too. Rename that one.";
        return Err(FieldError::new("recovers", message));
    }
    if let Some(user) = &spec.played_user {
        check_played_user(user, spec).map_err(|error| error.nested_under("played_user"))?;
    }
    if spec.turns.len() > MAX_TURNS {
        return Err(FieldError::new(
            "turns",
            format!("there are more than {MAX_TURNS} turns. Split the scenario."),
        ));
    }
    if !(1..=MAX_BUDGET_CALLS).contains(&spec.budget.calls) {
        let message = format!("the budget of calls is out of range. Use 1 to {MAX_BUDGET_CALLS}.");
        return Err(FieldError::new("budget.calls", message));
    }
    Ok(())
}

fn check_played_user(user: &PlayedUserSpec, spec: &ScenarioSpec) -> Result<(), FieldError> {
    if !spec.turns.is_empty() {
        Err(FieldError::new("", "a played user takes the place of `turns`. Remove one of them."))
    } else if user.goal.trim().is_empty() {
        Err(FieldError::new("goal", "the goal is empty. Say what the user wants, and what they know."))
    } else if user.max_turns.is_some_and(|turns| !(1..=MAX_TURNS).contains(&turns)) {
        Err(FieldError::new("max_turns", format!("`max_turns` is out of range. Use 1 to {MAX_TURNS}.")))
    } else {
        Ok(())
    }
}

/// Refuses a scenario that asks for nothing by mistake, since an agent that does nothing would pass it.
pub(super) fn check_task_is_judged(spec: &ScenarioSpec, intents: &Intents) -> Result<(), FieldError> {
    let asks_for_no_change = spec.intents.is_some() && spec.all_intents().next().is_none();
    if !intents.is_empty() || asks_for_no_change || spec.solution.is_some() || spec.is_judged_by_backend() {
        return Ok(());
    }
    let message = "with no intents, an agent that does nothing would pass. Add one or a `solution`, or write `intents: []` if nothing is to change.";
    Err(FieldError::new("intents", message))
}

fn check_turn(task: &str, user: Option<&str>) -> Result<(), FieldError> {
    let is_text = |text: &str, limit| !text.trim().is_empty() && text.len() <= limit && !text.contains('\0');
    if !is_text(task, MAX_TASK_BYTES) {
        let message = format!(
            "the task must be text of 1 to {MAX_TASK_BYTES} bytes. Put long material in the world's files."
        );
        Err(FieldError::new("task", message))
    } else if user.is_some_and(|user| !is_text(user, MAX_NAME_BYTES)) {
        Err(FieldError::new("user", format!("a user's name has 1 to {MAX_NAME_BYTES} bytes. Shorten it.")))
    } else {
        Ok(())
    }
}

/// Checks the name of a scenario or an invariant, which becomes part of file names. `path` locates the error.
pub(crate) fn check_name(path: &str, name: &str) -> Result<(), FieldError> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_plain && name.len() <= MAX_NAME_BYTES && name.starts_with(char::is_alphanumeric) {
        return Ok(());
    }
    let message = format!(
        "`{name}` cannot be part of a file name. Use up to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`, like pay-invoice."
    );
    Err(FieldError::new(path, message))
}
