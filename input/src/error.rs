//! Errors in a user's file, and suggestions for misspelt names.

use std::fmt;

/// An error in an input file. The message ends by saying how to fix it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct InputError {
    /// The file, as the user named it.
    pub file: String,
    /// The line, counted from 1, unless the whole file is at fault.
    pub line: Option<usize>,
    /// What is wrong and how to fix it.
    pub message: String,
}

impl InputError {
    /// An error in the file as a whole, with no line.
    pub fn for_file(file: impl fmt::Display, message: impl Into<String>) -> Self {
        Self { file: file.to_string(), line: None, message: message.into() }
    }

    /// Whether the file is refused because a later release wrote it, rather than because it is wrong.
    pub fn is_newer(&self) -> bool {
        self.message.ends_with(crate::version::UPGRADE_HINT)
    }
}

/// An error in a value that parsed but is not valid. It has the value's path, such as `intents.0.pay.payee`,
/// from which [`crate::Document::locate`] finds the line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
pub struct FieldError {
    /// Keys and list positions, joined by dots.
    pub path: String,
    /// What is wrong and how to fix it.
    pub message: String,
}

impl FieldError {
    /// An error in the value at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// The same error, with `parent` put in front of its path.
    pub fn nested_under(self, parent: impl fmt::Display) -> Self {
        Self { path: format!("{parent}.{}", self.path), ..self }
    }
}

const MAX_LISTED: usize = 30;
const MAX_NAME_CHARS: usize = 80;
const MIN_SIMILARITY: f64 = 0.8;

/// The message for a `name` that is not a known `what`. It suggests the most similar known name, or else
/// lists them.
pub fn unknown_name<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> String {
    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
    let known: Vec<S> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let nearest = known
        .iter()
        .map(|known| (strsim::jaro_winkler(&lower, &known.as_ref().to_lowercase()), known.as_ref()))
        .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let suggestion = match nearest {
        Some((_, nearest)) => format!("Did you mean `{nearest}`?"),
        None if known.is_empty() => "None is defined; add it first.".to_owned(),
        None => {
            let listed: Vec<&str> = known.iter().take(MAX_LISTED).map(AsRef::as_ref).collect();
            let more = if known.len() > MAX_LISTED { ", ..." } else { "" };
            format!("Use one of: {}{more}.", listed.join(", "))
        }
    };
    format!("unknown {what} `{name}`. {suggestion}")
}
