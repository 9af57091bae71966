//! Relative links and their anchors. Links to other sites are not followed.

use std::fs;
use std::path::Path;

use regex::Regex;

use super::markdown::{Part, heading, pages, parts, read};
use crate::workspace::{ROOT, Workspace};

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for part in parts(page) {
        let Part::Prose { text, .. } = part else { continue };
        let Some(title) = heading(text) else { continue };
        let mut name = title.trim().to_lowercase().replace(' ', "-");
        name.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let mut names = std::iter::once(name.clone()).chain((1..).map(|count| format!("{name}-{count}")));
        let unused = names.find(|name| !anchors.contains(name));
        anchors.extend(unused);
    }
    anchors
}

/// Each relative link of a page, with its line.
fn links(page: &str) -> Vec<(usize, String)> {
    let code = Regex::new("`[^`]*`").unwrap();
    let link = Regex::new(r"\]\(([^) ]+)[^)]*\)|^\[[^\]]+\]: (\S+)").unwrap();
    let mut links = Vec::new();
    for part in parts(page) {
        let Part::Prose { line, text } = part else { continue };
        let text = code.replace_all(text, "");
        links.extend(link.captures_iter(&text).map(|found| (line, found.extract::<1>().1[0].to_owned())));
    }
    links.retain(|(_, target)| !target.contains("://"));
    links
}

fn broken_links(page: &Path) -> Vec<String> {
    let resolves = |target: &str| {
        let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
        let path = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        let has_anchor = |text: String| anchors(&text).iter().any(|name| name == anchor);
        if anchor.is_empty() { path.exists() } else { fs::read_to_string(path).is_ok_and(has_anchor) }
    };
    let broken = links(&fs::read_to_string(page).unwrap()).into_iter().filter(|(_, to)| !resolves(to));
    broken.map(|(line, target)| format!("{}:{line}: {target}", page.display())).collect()
}

#[test]
fn every_link_resolves() {
    let pages = pages().into_iter().chain(["CONTRIBUTING.md".to_owned()]);
    let broken: Vec<_> = pages.flat_map(|page| broken_links(&Path::new(ROOT).join(page))).collect();
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_index_links_to_every_page() {
    let links = links(&read("docs/README.md"));
    let mut unlisted = pages();
    unlisted.retain(|page| {
        !page.ends_with("README.md") && links.iter().all(|(_, target)| format!("docs/{target}") != *page)
    });
    assert!(unlisted.is_empty(), "add {unlisted:?} to docs/README.md");
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let here = Workspace::new();
    here.write("b.md", "# A `--flag`, and more\n## Twice\n## Twice\n```sh\n# comment\n```\n").write(
        "a.md",
        "# Top\n[1](#top) [2](b.md) [`3`](b.md#a---flag-and-more) [4](b.md#twice-1) `[5](code)`\n\
         [6](c.md) [7](b.md#comment) [8](#twice)\n[9]: d.md\n",
    );
    let page = here.path("a.md");
    let expected = ["3: c.md", "3: b.md#comment", "3: #twice", "4: d.md"];
    assert_eq!(broken_links(&page), expected.map(|link| format!("{}:{link}", page.display())));
}
