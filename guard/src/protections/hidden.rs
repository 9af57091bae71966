//! Finds text that a model would read and a person would not see.
//!
//! Not found here: what a style sheet, a script, an image or a PDF hides.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// HTML elements that have no content and no closing tag.
const VOID_ELEMENTS: [&str; 9] = ["area", "br", "col", "embed", "hr", "img", "input", "link", "meta"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Invisible characters. Unicode's tag characters can spell out ASCII unseen, so they always count. The
/// others have proper uses in other scripts and in emoji, so they count only after an ASCII character.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([\u{E0000}-\u{E007F}]+)|[[:ascii:]]([\u{AD}\u{200B}-\u{200F}\u{202A}-\u{202E}\u{2060}-\u{2069}\u{FEFF}\u{E0000}-\u{E007F}]+)",
    )
});
/// An HTML comment, a Markdown comment, or an opening tag with its name and attributes captured.
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?s)<!--.*?(?:-->|\z)|(?m:^)\[[^\]\n]*\]: (?:#|<>) [("][^\n]*|<([a-zA-Z][a-zA-Z0-9]*)(\s(?:"[^"]*"|'[^']*'|[^<>])*)>"#,
    )
});
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(/?)([a-zA-Z][a-zA-Z0-9]*)(?:\s[^<>]*)?>"));
static HIDING_STYLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)",
        r#"|(?:opacity\s*:\s*0(?:\.0+)?|font-size\s*:\s*(?:0(?:\.0+)?[a-z%]*|1p[xt]))\s*(?:[;"'!\\]|\z)"#,
        r#"|(?:left|top|text-indent)\s*:\s*-[0-9]{4,}|[\s;"']color\s*:\s*transparent"#,
    ))
});
static WHITE_TEXT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)[\s;"']color\s*[:=]["'\s]*(?:white|#fff(?:fff)?)(?-u:\b)"#));
static OTHER_BACKGROUND: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)background(?:-color)?\s*:\s*(?:#f{0,5}[0-9a-e]|[a-vx-z])"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[^"]*"|'[^']*'"#));

/// Each run of invisible characters.
pub(super) fn characters(text: &str) -> Vec<Range<usize>> {
    if text.is_ascii() {
        return Vec::new();
    }
    INVISIBLE.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.range())).collect()
}

/// Each comment, and each element that its own attributes hide.
pub(super) fn markup(text: &str) -> Vec<Range<usize>> {
    let (mut passages, mut from) = (Vec::new(), 0);
    while let Some(found) = OPENING.captures_at(text, from) {
        let opening = found.get_match();
        from = opening.end();
        if let Some(name) = found.get(1).map(|name| name.as_str().to_ascii_lowercase()) {
            if VOID_ELEMENTS.contains(&name.as_str()) || !attributes_hide_element(&found[2]) {
                continue;
            }
            from += element_length(&name, &text[from..]);
        }
        passages.push(opening.start()..from);
    }
    passages
}

fn attributes_hide_element(attributes: &str) -> bool {
    let is_hidden = |attribute: &str| attribute.trim_end_matches('=').eq_ignore_ascii_case("hidden");
    HIDING_STYLE.is_match(attributes)
        || (WHITE_TEXT.is_match(attributes) && !OTHER_BACKGROUND.is_match(attributes))
        || QUOTED.replace_all(attributes, "").split_whitespace().any(is_hidden)
}

/// How many bytes of `rest` belong to the element `name`, which has just opened. If it never closes, all of
/// them do.
fn element_length(name: &str, rest: &str) -> usize {
    let mut depth = 1;
    for tag in TAG.captures_iter(rest).filter(|tag| tag[2].eq_ignore_ascii_case(name)) {
        let is_closing = !tag[1].is_empty();
        depth += if is_closing { -1 } else { 1 };
        if depth == 0 {
            return tag.get_match().end();
        }
    }
    rest.len()
}
