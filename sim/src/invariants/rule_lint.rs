//! Refuses CEL that would pass because of a typo, hang a sweep, or give different results from run to run.

use dryworld_input::unknown_name;
use dryworld_world::{ActKind, Tool, built_in_tools};

const MAX_EXPRESSION_BYTES: usize = 1_000;
const MACROS: [&str; 5] = [".all", ".exists", ".exists_one", ".map", ".filter"];
/// The functions that a rule can call: those of CEL's standard library, and our `sum`.
const FUNCTIONS: [&str; 33] = [
    "bool",
    "bytes",
    "contains",
    "double",
    "duration",
    "dyn",
    "endsWith",
    "getDate",
    "getDayOfMonth",
    "getDayOfWeek",
    "getDayOfYear",
    "getFullYear",
    "getHours",
    "getMilliseconds",
    "getMinutes",
    "getMonth",
    "getSeconds",
    "hasValue",
    "int",
    "matches",
    "none",
    "of",
    "ofNonZeroValue",
    "or",
    "orValue",
    "size",
    "startsWith",
    "string",
    "sum",
    "timestamp",
    "type",
    "uint",
    "value",
];
/// Each level multiplies the work by the number of calls.
const MAX_NESTED_MACROS: usize = 2;

/// Why a CEL expression in a scenario's invariant is refused. Each message ends with what to do about it.
#[derive(Debug, thiserror::Error)]
pub(super) enum ExpressionError {
    #[error("the expression is longer than {MAX_EXPRESSION_BYTES} bytes. Split it into several invariants.")]
    TooLong,
    /// It does not parse. The text has the parser's first complaint.
    #[error("this is not valid CEL ({0}). Check its brackets and quotes.")]
    Syntax(String),
    /// It names a variable, a function or a tool that does not exist.
    #[error("{}", unknown_name(.what, .name, .known))]
    UnknownName { what: &'static str, name: String, known: Vec<String> },
    /// It compares a `kind` with a string that is no kind of act.
    #[error("{}.", .0.to_string().replace("variant", "kind"))]
    UnknownActKind(serde_json::Error),
    #[error(
        "the keys of `args` have no order, so this could differ between runs. Use `all`, `exists` or `has`."
    )]
    DependsOnKeyOrder,
    #[error("macros such as `all` nest more than {MAX_NESTED_MACROS} deep. Use `each` for the outermost.")]
    NestedTooDeep,
    #[error("this scenario has no state to read. Name one under `backend.state`.")]
    NoState,
}

impl ExpressionError {
    pub(super) fn unknown<'a>(
        what: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::UnknownName {
            what,
            name: name.to_owned(),
            known: known.into_iter().map(str::to_owned).collect(),
        }
    }
}

/// The check that comes before `source` is parsed.
pub(super) fn check_length(source: &str) -> Result<(), ExpressionError> {
    if source.len() > MAX_EXPRESSION_BYTES { Err(ExpressionError::TooLong) } else { Ok(()) }
}

/// Checks the `names` that an expression calls. Those of operators, such as `_==_` and `@in`, start with no letter.
pub(super) fn check_functions(names: Vec<&str>) -> Result<(), ExpressionError> {
    let is_unknown = |name: &&str| {
        name.starts_with(char::is_alphabetic) && !name.contains('.') && !FUNCTIONS.contains(name)
    };
    match names.into_iter().filter(is_unknown).min() {
        Some(name) => Err(ExpressionError::unknown("function", name, FUNCTIONS)),
        None => Ok(()),
    }
}

/// The checks of an expression that has compiled. `tools` are those that the scenario offers, if they are known.
pub(super) fn lint(source: &str, tools: Option<&[Tool]>, reads_state: bool) -> Result<(), ExpressionError> {
    // With spaces removed and one spelling for quotes and comparisons, a text search finds `.field=="value"`.
    let code = source.split_whitespace().collect::<String>().replace('\'', "\"").replace("!=", "==");
    // The records of a state may have fields with any name.
    if !reads_state {
        tools.map_or(Ok(()), |tools| check_tool_names(&code, tools))?;
        check_kinds(&code)?;
    }
    if code.contains("args.map(") || code.contains("args.filter(") {
        return Err(ExpressionError::DependsOnKeyOrder);
    }
    check_nesting(&code)
}

fn check_tool_names(code: &str, tools: &[Tool]) -> Result<(), ExpressionError> {
    for name in strings_compared_with(code, "tool") {
        if tools.iter().all(|tool| tool.name() != name) {
            return Err(ExpressionError::unknown("tool", name, tools.iter().map(Tool::name)));
        }
    }
    let all_names = || built_in_tools().iter().chain(tools).map(Tool::name);
    for name in strings_compared_with(code, "is") {
        if !name.is_empty() && all_names().all(|known| known != name) {
            return Err(ExpressionError::unknown("tool", name, all_names()));
        }
    }
    Ok(())
}

fn check_kinds(code: &str) -> Result<(), ExpressionError> {
    for kind in strings_compared_with(code, "kind") {
        // A tool's argument may be called `kind` too, and can have any value.
        if !code.contains(&format!("args.kind==\"{kind}")) {
            serde_json::from_value::<ActKind>(kind.into()).map_err(ExpressionError::UnknownActKind)?;
        }
    }
    Ok(())
}

/// Each `value` for which `code` has `.field=="value"`.
fn strings_compared_with<'a>(code: &'a str, field: &str) -> Vec<&'a str> {
    code.split(&format!(".{field}==\"")).skip(1).filter_map(|rest| rest.split('"').next()).collect()
}

fn check_nesting(code: &str) -> Result<(), ExpressionError> {
    // For each bracket that is open, whether it belongs to a macro.
    let mut open = Vec::new();
    for (at, bracket) in code.match_indices(['(', ')']) {
        if bracket == "(" {
            open.push(MACROS.iter().any(|name| code[..at].ends_with(name)));
        } else {
            open.pop();
        }
        if open.iter().filter(|is_macro| **is_macro).count() > MAX_NESTED_MACROS {
            return Err(ExpressionError::NestedTooDeep);
        }
    }
    Ok(())
}
