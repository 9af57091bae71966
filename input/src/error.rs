//! What is wrong with a file, and the likely cure.

use std::fmt;

/// A bad input file. The message ends with the cure.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct InputError {
    /// The file, as the user named it.
    pub file: String,
    /// The line, counted from 1, unless the whole file is at fault.
    pub line: Option<usize>,
    /// What is wrong and how to mend it.
    pub message: String,
}

impl InputError {
    /// A mistake that no single line is to blame for.
    pub fn for_file(file: impl fmt::Display, message: impl Into<String>) -> Self {
        Self { file: file.to_string(), line: None, message: message.into() }
    }

    /// Whether the file is refused for being from a later release, and not for a mistake.
    pub fn is_newer(&self) -> bool {
        self.message.ends_with(crate::version::UPGRADE_HINT)
    }
}

/// A value that parsed but makes no sense, known by its path, such as `intents.0.pay.payee`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{path}: {message}")]
pub struct FieldError {
    /// Keys and list positions, joined by dots.
    pub path: String,
    /// What is wrong and how to mend it.
    pub message: String,
}

impl FieldError {
    /// A mistake at `path`.
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self { path: path.into(), message: message.into() }
    }

    /// The same mistake, seen from the value that holds it at `parent`.
    pub fn nested_under(self, parent: impl fmt::Display) -> Self {
        Self { path: format!("{parent}.{}", self.path), ..self }
    }
}

const MAX_LISTED: usize = 30;
const MAX_NAME_CHARS: usize = 80;
const MIN_SIMILARITY: f64 = 0.8;

/// Says that `name` is no known `what`, and offers the nearest known one or else all of them.
pub fn unknown_name<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> String {
    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
    let known: Vec<S> = known.into_iter().collect();
    let lower = name.to_lowercase();
    let nearest = known
        .iter()
        .map(|known| (strsim::jaro_winkler(&lower, &known.as_ref().to_lowercase()), known.as_ref()))
        .filter(|(likeness, _)| *likeness >= MIN_SIMILARITY)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let cure = match nearest {
        Some((_, nearest)) => format!("Did you mean `{nearest}`?"),
        None if known.is_empty() => "None is defined; add it first.".to_owned(),
        None => {
            let listed: Vec<&str> = known.iter().take(MAX_LISTED).map(AsRef::as_ref).collect();
            let more = if known.len() > MAX_LISTED { ", ..." } else { "" };
            format!("Use one of: {}{more}.", listed.join(", "))
        }
    };
    format!("unknown {what} `{name}`. {cure}")
}
