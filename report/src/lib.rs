//! Renders results as text, JSON, JUnit, Markdown and HTML.
//!
//! It decides no verdict and knows no exit code. The results come from `dryworld_runner` and `dryworld_checklists`, and
//! the command chooses a format and prints it.

pub mod checklists;
mod conversation;
mod export;
pub mod html;
pub mod json;
mod junit;
pub mod list;
pub mod markdown;
mod progress_lines;
mod replay;
pub mod schemas;
pub mod shell;
pub mod terminal;
pub mod text;

pub use dryworld_timeline::Timeline;
pub use export::{ExportError, RunExport};
pub use junit::Junit;
pub use replay::ReplayReport;
