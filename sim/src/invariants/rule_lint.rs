//! Finds CEL that compiles but would pass by a typo, hang a sweep, or differ from run to run.

use dryworld_input::unknown_name;
use dryworld_world::{ActKind, Tool, built_in_tools};

const MACROS: [&str; 5] = [".all", ".exists", ".exists_one", ".map", ".filter"];
/// Each level multiplies the work by the number of calls.
const MAX_NESTED_MACROS: usize = 2;

pub(super) fn lint(source: &str, tools: &[Tool]) -> Result<(), String> {
    let code = source.split_whitespace().collect::<String>().replace('\'', "\"").replace("!=", "==");
    let compared = |field: &str| -> Vec<&str> {
        code.split(&format!(".{field}==\"")).skip(1).filter_map(|rest| rest.split('"').next()).collect()
    };
    if let Some(tool) =
        compared("tool").into_iter().find(|name| tools.iter().all(|tool| tool.name() != *name))
    {
        return Err(unknown_name("tool", tool, tools.iter().map(Tool::name)));
    }
    let roles = || built_in_tools().iter().chain(tools).map(Tool::name);
    if let Some(role) =
        compared("is").into_iter().find(|role| !role.is_empty() && roles().all(|name| name != *role))
    {
        return Err(unknown_name("tool", role, roles()));
    }
    for kind in compared("kind").into_iter().filter(|kind| !code.contains(&format!("args.kind==\"{kind}"))) {
        serde_json::from_value::<ActKind>(kind.into())
            .map_err(|error| format!("{}.", error.to_string().replace("variant", "kind")))?;
    }
    if code.contains("args.map(") || code.contains("args.filter(") {
        return Err("the keys of `args` have no order, so this could differ between runs. Use `all`, `exists` or `has`.".to_owned());
    }
    let mut open = Vec::new();
    for (at, bracket) in code.match_indices(['(', ')']) {
        match bracket {
            "(" => open.push(MACROS.iter().any(|name| code[..at].ends_with(name))),
            _ => drop(open.pop()),
        }
        if open.iter().filter(|is_macro| **is_macro).count() > MAX_NESTED_MACROS {
            return Err(format!(
                "macros such as `all` nest more than {MAX_NESTED_MACROS} deep. Use `each` for the outermost."
            ));
        }
    }
    Ok(())
}
