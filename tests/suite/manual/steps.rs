//! What a page tells its reader to type, and what it says will be printed.
//!
//! Commands are the lines of shell and untagged blocks, the `$` lines of console blocks, and the steps of
//! CI jobs. A `text` block that is the next block after commands, under the same heading, is their output.

use std::collections::VecDeque;

use dryworld_input::{Document, Json};
use serde_json::Value;

use super::markdown::{Part, heading, parts};

/// Any other tag is refused, so that a command cannot hide behind one.
const NOT_COMMANDS: [&str; 8] = ["diff", "ini", "json", "python", "rust", "text", "toml", "ts"];

/// A shell command that a page tells its reader to type.
pub struct DocCommand {
    /// The line of the page at which its block begins.
    pub line: usize,
    pub command: String,
    pub comment: String,
    /// Lines that it must print, in this order.
    pub expected_output: Vec<String>,
}

/// The commands of a page, in order.
pub fn steps(page: &str) -> VecDeque<DocCommand> {
    let mut steps = VecDeque::new();
    let mut follows_commands = false;
    for part in parts(page) {
        let (line, language, text) = match part {
            Part::Block { line, language, text } => (line, language, text),
            Part::Prose { text, .. } => {
                follows_commands &= heading(text).is_none();
                continue;
            }
        };
        let before = steps.len();
        match language {
            "" | "sh" | "bash" | "shell" => steps.extend(commands(line, &text)),
            "console" => {
                for text in text.replace("\\\n", "").lines() {
                    match text.strip_prefix("$ ") {
                        Some(command) => steps.extend(commands(line, command)),
                        None => expect_output(&mut steps, text),
                    }
                }
            }
            "yaml" | "yml" if text.lines().all(|text| text.starts_with('#')) => {}
            "yaml" | "yml" => {
                let Json(job) = Document::parse("block.yaml", &text).unwrap().read().unwrap();
                steps.extend(scripts(&job).iter().flat_map(|script| commands(line, script)));
            }
            "text" if follows_commands => expect_output(&mut steps, &text),
            // Rustdoc takes attributes after a comma, as in `rust,should_panic`.
            _ if language.starts_with("rust,") => {}
            _ => assert!(NOT_COMMANDS.contains(&language), "line {line}: unknown language `{language}`"),
        }
        follows_commands = steps.len() > before;
    }
    steps
}

fn commands(line: usize, script: &str) -> Vec<DocCommand> {
    let step = |text: &str| {
        let (command, comment) = text.split_once(" # ").unwrap_or((text, ""));
        DocCommand {
            line,
            command: command.trim().to_owned(),
            comment: comment.to_owned(),
            expected_output: Vec::new(),
        }
    };
    let script = script.replace("\\\n", "");
    script
        .lines()
        .map(str::trim)
        .filter(|text| !text.is_empty() && !text.starts_with('#'))
        .map(step)
        .collect()
}

fn expect_output(steps: &mut VecDeque<DocCommand>, output: &str) {
    let lines = output.lines().filter(|line| !line.is_empty()).map(str::to_owned);
    steps.back_mut().expect("output comes after a command").expected_output.extend(lines);
}

/// What a GitHub workflow runs: each `run`, and the `args` of our own action.
fn scripts(node: &Value) -> Vec<String> {
    match (node, node["run"].as_str(), node["with"]["args"].as_str()) {
        (_, Some(script), _) => vec![script.to_owned()],
        (_, _, Some(args)) => vec![format!("dryworld {args}")],
        (Value::Array(items), ..) => items.iter().flat_map(scripts).collect(),
        (Value::Object(fields), ..) => fields.values().flat_map(scripts).collect(),
        _ => Vec::new(),
    }
}
