//! The pages of the manual, cut into prose and fenced blocks.

use std::fs;
use std::path::Path;

use crate::workspace::ROOT;

/// A piece of a Markdown page: one line of prose, or a whole fenced block. `line` counts from 1.
pub enum Part<'a> {
    Prose { line: usize, text: &'a str },
    Block { line: usize, language: &'a str, text: String },
}

/// The path of every page, from the root of the project.
pub fn pages() -> Vec<String> {
    fn under(folder: &str) -> Vec<String> {
        let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(Result::unwrap);
        let found = entries.flat_map(|entry| {
            let path = format!("{folder}/{}", entry.file_name().display());
            if entry.path().is_dir() { under(&path) } else { vec![path] }
        });
        found.filter(|path| path.ends_with(".md")).collect()
    }
    [vec!["README.md".to_owned()], under("docs")].concat()
}

pub fn read(page: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(page)).unwrap()
}

pub fn parts(page: &str) -> Vec<Part<'_>> {
    let mut lines = (1..).zip(page.lines());
    let mut parts = Vec::new();
    while let Some((line, text)) = lines.next() {
        let bare = text.trim_start();
        if !bare.starts_with("```") && !bare.starts_with("~~~") {
            parts.push(Part::Prose { line, text });
            continue;
        }
        let indent = &text[..text.len() - bare.len()];
        let language = bare.trim_start_matches(['`', '~']);
        let fence = &bare[..bare.len() - language.len()];
        let inside = lines.by_ref().map(|(_, text)| text).take_while(|text| text.trim() != fence);
        let text = inside.map(|text| format!("{}\n", text.strip_prefix(indent).unwrap_or(text))).collect();
        parts.push(Part::Block { line, language: language.trim(), text });
    }
    parts
}

pub fn heading(prose: &str) -> Option<&str> {
    prose.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')
}
