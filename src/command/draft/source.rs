//! Reads the file that `--from` names, and tells from its content what kind of file it is.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use dryworld_input::{InputError, read_text};
use regex::Regex;
use serde::de::IgnoredAny;

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// The key and the version with which an OpenAPI file in JSON, or in YAML's flow style, declares itself.
static OPENAPI_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[{,]\s*["']?(openapi|swagger)["']?\s*:\s*["']?\d"#).expect("the pattern is valid")
});

/// The file that a draft is made from.
pub(super) struct Source {
    /// Its path as the user gave it, for messages.
    pub(super) file: String,
    /// Its content, with no byte-order mark and with `\n` line ends.
    pub(super) text: String,
}

pub(super) enum SourceKind {
    OpenApi,
    /// Any other JSON or JSON Lines, valid or not.
    Trace,
}

impl Source {
    pub(super) fn read(path: &Path) -> Result<Self, InputError> {
        let file = path.display().to_string();
        if file.starts_with("http://") || file.starts_with("https://") {
            let message = "this is a URL, and dryworld downloads nothing. Save it as a file, as with `curl -o FILE URL`, and pass that.";
            return Err(InputError::for_file(dryworld_audit::redacted(&file), message));
        }
        Ok(Self { text: read_text(path, MAX_SOURCE_BYTES)?, file })
    }

    /// An error in the file as a whole.
    pub(super) fn error(&self, message: impl Into<String>) -> InputError {
        InputError::for_file(&self.file, message)
    }

    pub(super) fn kind(&self) -> Result<SourceKind, InputError> {
        match self.text.trim_start().chars().next() {
            None => Err(self.error("the file is empty. Export the OpenAPI file or the trace again.")),
            Some('<') => Err(self.error(
                "this is HTML or XML. If it is your API's documentation page, save the file that the page links to, \
                 which is often /openapi.json.",
            )),
            Some('{' | '[') => Ok(self.kind_of_json()),
            Some('`' | '#' | '/') if self.text.contains("\"resourceSpans\"") => Err(self.error(
                "this trace has a comment or a Markdown fence before its JSON. Remove all that is not JSON.",
            )),
            // A trace is never YAML, and the reader of OpenAPI says what else a YAML file is.
            Some(_) => Ok(SourceKind::OpenApi),
        }
    }

    fn kind_of_json(&self) -> SourceKind {
        let mut values =
            serde_json::Deserializer::from_str(&self.text).into_iter::<BTreeMap<String, IgnoredAny>>();
        let is_for_openapi_reader = match values.next() {
            Some(Ok(keys)) => {
                let has = |key: &str| keys.contains_key(key);
                // That reader also names the cure for a Postman collection and for a scenario.
                let is_postman = has("info") && has("item");
                let is_scenario = has("version") && has("name") && (has("task") || has("draft"));
                has("openapi")
                    || has("swagger")
                    || has("asyncapi")
                    || has("paths")
                    || is_postman
                    || is_scenario
            }
            _ => OPENAPI_KEY.is_match(&self.text),
        };
        if is_for_openapi_reader { SourceKind::OpenApi } else { SourceKind::Trace }
    }
}
