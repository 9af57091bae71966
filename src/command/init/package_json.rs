//! Reads a package.json, and sets values in it without moving or reformatting anything else.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// The text of a package.json that is known to be well formed.
pub(super) struct PackageJson(String);

/// The sections that `init` reads.
#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Sections {
    scripts: BTreeMap<String, Value>,
    dependencies: BTreeMap<String, Value>,
    dev_dependencies: BTreeMap<String, Value>,
}

impl PackageJson {
    pub(super) fn parse(text: String) -> serde_json::Result<Self> {
        let package = Self(text);
        // A struct can also be read from an array.
        serde_json::from_str::<BTreeMap<String, Value>>(package.json())?;
        serde_json::from_str::<Sections>(package.json())?;
        Ok(package)
    }

    pub(super) fn text(&self) -> &str {
        &self.0
    }

    pub(super) fn test_script(&self) -> Option<Value> {
        self.sections().scripts.remove("test")
    }

    pub(super) fn depends_on(&self, name: &str) -> bool {
        let sections = self.sections();
        sections.dependencies.contains_key(name) || sections.dev_dependencies.contains_key(name)
    }

    /// Sets `key` in `section`, which is one of [`Sections`]. Either is added if it is missing.
    pub(super) fn set(&mut self, section: &str, key: &str, value: &str) {
        let root = self.range_of(self.json().trim());
        let object = self.member(&root, section).unwrap_or_else(|| self.append(&root, 1, section, "{}"));
        let value = Value::from(value).to_string();
        if let Some(old) = self.member(&object, key) {
            self.0.replace_range(old, &value);
        } else {
            self.append(&object, 2, key, &value);
        }
    }

    fn json(&self) -> &str {
        self.0.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.0)
    }

    fn sections(&self) -> Sections {
        serde_json::from_str(self.json()).expect("`parse` has read it")
    }

    /// Where `part`, a slice of the text, lies in it.
    fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.0.as_ptr().addr();
        start..start + part.len()
    }

    /// Where the value of `key` lies, in the object at `object`.
    fn member(&self, object: &Range<usize>, key: &str) -> Option<Range<usize>> {
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(&self.0[object.clone()]).expect("`parse` has read it as an object");
        members.get(key).map(|value| self.range_of(value.get()))
    }

    /// Adds a last member to the object at `object`, indented `depth` times, and returns where its `value` lies.
    fn append(&mut self, object: &Range<usize>, depth: usize, key: &str, value: &str) -> Range<usize> {
        let newline = if self.0.contains("\r\n") { "\r\n" } else { "\n" };
        let indented = self.0.lines().find(|line| line.starts_with([' ', '\t']) && line.contains('"'));
        let indent = indented.map_or("  ", |line| &line[..line.len() - line.trim_start().len()]);
        let closing_brace = object.end - 1;
        let before = self.0[..closing_brace].trim_end();
        let comma = if before.ends_with('{') { "" } else { "," };
        let opening = format!("{comma}{newline}{}{}: ", indent.repeat(depth), Value::from(key));
        let member = format!("{opening}{value}{newline}{}", indent.repeat(depth - 1));
        let start = before.len();
        self.0.replace_range(start..closing_brace, &member);
        start + opening.len()..start + opening.len() + value.len()
    }
}
