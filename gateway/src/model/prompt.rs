//! Where each API's request keeps what users and tools have said, so that it can be scanned.

use dryworld_guard::{Finding, Scan};
use serde_json::Value;

use super::{ModelApi, ModelRequest};

impl ModelRequest {
    /// Runs `scans` over it. Its bytes change only if something is found.
    pub(super) fn scan(&mut self, scans: &[Scan]) -> Vec<Finding> {
        let field = match self.api {
            ModelApi::Chat | ModelApi::Messages => "messages",
            ModelApi::Responses => "input",
            ModelApi::Embeddings | ModelApi::Lookup => return Vec::new(),
        };
        let mut counts = [(Scan::Input, 0), (Scan::Content, 0)];
        let mut strip = |scan: Scan, text: &mut String| {
            let wanted = counts.iter_mut().find(|(known, _)| *known == scan && scans.contains(known));
            wanted.into_iter().for_each(|(_, count)| *count += scan.strip(text));
        };
        match self.json.get_mut(field) {
            Some(Value::String(text)) => strip(Scan::Input, text),
            Some(Value::Array(messages)) => {
                for message in messages {
                    source_of(message).into_iter().for_each(|scan| each_text(message, scan, &mut strip));
                }
            }
            _ => {}
        }
        let findings: Vec<Finding> =
            counts.into_iter().filter_map(|(scan, count)| scan.finding(count)).collect();
        if !findings.is_empty() {
            self.rewrite(field, &self.json[field].clone());
        }
        findings
    }
}

/// The agent's own instructions and the model's earlier words have none.
fn source_of(part: &Value) -> Option<Scan> {
    match (part["role"].as_str(), part["type"].as_str().unwrap_or_default()) {
        (Some("user"), _) => Some(Scan::Input),
        (Some("tool" | "function"), _) | (_, "tool_result" | "document" | "search_result") => {
            Some(Scan::Content)
        }
        (_, kind) => kind.ends_with("_call_output").then_some(Scan::Content),
    }
}

fn each_text(part: &mut Value, scan: Scan, strip: &mut impl FnMut(Scan, &mut String)) {
    let (scan, is_plain) = (source_of(part).unwrap_or(scan), part["type"] == "text");
    match part {
        Value::String(text) => strip(scan, text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, scan, strip)),
        Value::Object(members) => {
            for (name, member) in members {
                let holds_text = match name.as_str() {
                    "content" | "text" | "output" | "source" | "title" | "context" | "stdout" | "stderr" => {
                        true
                    }
                    "data" => is_plain,
                    _ => false,
                };
                if holds_text {
                    each_text(member, scan, strip);
                }
            }
        }
        _ => {}
    }
}
