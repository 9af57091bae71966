//! Parses an OpenAPI 3 file, and says what a file is if it is something else.

use dryworld_input::{Document, InputError, Json};
use serde_json::Value;

use crate::leaves::as_text;

/// The content of the OpenAPI 3 file called `file`, whose `text` is YAML or JSON.
pub(super) fn parse(file: &str, text: &str) -> Result<Value, InputError> {
    let root = if text.trim_start().starts_with('{') {
        // YAML's flow style also starts with a brace. If it is not that either, it was most likely meant as JSON.
        serde_json::from_str(text)
            .or_else(|error| parse_yaml(file, text).map_err(|_| json_error(file, &error)))?
    } else {
        parse_yaml(file, text)?
    };
    match why_unusable(&root) {
        Some(message) => Err(InputError::for_file(file, message)),
        None => Ok(root),
    }
}

fn json_error(file: &str, error: &serde_json::Error) -> InputError {
    let message = if error.is_eof() {
        "the JSON ends too early, as if the file was cut off. Download or export it again.".to_owned()
    } else {
        format!("this is not valid JSON: {error}. Mend it, or export the file again.")
    };
    InputError { file: file.to_owned(), line: Some(error.line()), message }
}

fn parse_yaml(file: &str, text: &str) -> Result<Value, InputError> {
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#') || line == "---") {
        return Err(InputError::for_file(file, "the file has only comments. Export the OpenAPI file again."));
    }
    let document = Document::parse(file, text).map_err(|error| InputError {
        message: format!("{} If the file is as its tool wrote it, export it again, as JSON.", error.message),
        ..error
    })?;
    let Json(mut root) = document.read()?;
    apply_merge_lists(&mut root);
    Ok(root)
}

/// Applies each `<<: [*a, *b]`. The parser applies only a merge of a single map.
fn apply_merge_lists(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(apply_merge_lists),
        Value::Object(members) => {
            members.values_mut().for_each(apply_merge_lists);
            let Some(Value::Array(merged)) = members.remove("<<") else { return };
            for (key, member) in merged.iter().filter_map(Value::as_object).flatten() {
                members.entry(key).or_insert_with(|| member.clone());
            }
        }
        _ => {}
    }
}

/// The cause and the cure, unless `root` is an OpenAPI 3 document with paths.
fn why_unusable(root: &Value) -> Option<&'static str> {
    let has = |key: &str| root.get(key).is_some();
    let message = if has("swagger") {
        "this is Swagger 2, and only OpenAPI 3 can be read. Convert it first, for example with swagger2openapi."
    } else if has("asyncapi") {
        "this is AsyncAPI, which describes messages and not requests. Pass the OpenAPI 3 file of your HTTP API."
    } else if has("info") && has("item") {
        "this is a Postman collection. Convert it to OpenAPI 3 first, for example with postman-to-openapi."
    } else if !has("openapi") && has("version") && (has("task") || has("own_tools")) {
        "this is already a scenario. Pass it to `dryworld run`, or give --from an OpenAPI file or a trace."
    } else if !has("openapi") {
        "this is neither an OpenAPI file, which has a line like `openapi: 3.1.0`, nor a trace, which is JSON. If your \
         API's description is split over several files, pass the main one."
    } else if as_text(&root["openapi"]).trim().split('.').next() != Some("3") {
        "its `openapi` version is not 3.0 or 3.1. Convert it to one of those."
    } else if root["paths"].as_object().is_none_or(|paths| paths.is_empty()) {
        "it has no `paths`, so there is no request to make a tool of. Check that the file is whole, and is the main one."
    } else {
        return None;
    };
    Some(message)
}
