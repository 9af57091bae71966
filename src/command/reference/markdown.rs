//! Markdown for the reference pages: tables, links, code spans and escaping.

/// A table of cells that are Markdown already. A column with nothing in it is left out.
pub(super) fn table<const N: usize>(names: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let used: Vec<usize> = (0..N).filter(|&at| rows.iter().any(|row| !row[at].is_empty())).collect();
    if used.is_empty() {
        return String::new();
    }
    let line = |row: &[String; N]| {
        // A `|` ends a cell even inside a code span.
        let cells: Vec<String> = used.iter().map(|&at| row[at].replace('|', "\\|")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let body: String = rows.iter().map(line).collect();
    format!("{}|{}\n{body}\n", line(&names.map(str::to_owned)), "---|".repeat(used.len()))
}

/// Escapes `plain` and puts it on one line. Its code spans are kept, and nothing else in it is read as
/// markup.
pub(super) fn text(plain: &str) -> String {
    let line = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    let paired = line.matches('`').count().is_multiple_of(2);
    let (mut out, mut in_code) = (String::new(), false);
    for c in line.chars() {
        let inside_word = c == '_' && out.ends_with(char::is_alphanumeric);
        if c == '`' && paired {
            in_code = !in_code;
        } else if !in_code && !inside_word && "\\`*_[]<&~$".contains(c) {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

/// `name` as a code span.
pub(super) fn code(name: impl AsRef<str>) -> String {
    let name = name.as_ref();
    if name.contains('`') { format!("`` {name} ``") } else { format!("`{name}`") }
}

/// Each of `names` as a code span, with commas between.
pub(super) fn codes(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    names.into_iter().map(code).collect::<Vec<_>>().join(", ")
}

/// Joins the parts that are not empty, ending each with a full stop.
pub(super) fn sentences(parts: impl IntoIterator<Item = String>) -> String {
    let parts = parts.into_iter().filter(|part| !part.is_empty());
    parts.map(|part| if part.ends_with('.') { part } else { part + "." }).collect::<Vec<_>>().join(" ")
}

/// A link to the heading `heading` of the same page.
pub(super) fn link(label: &str, heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    format!("[{label}](#{})", kept.collect::<String>().to_lowercase().replace(' ', "-"))
}

#[test]
fn text_cannot_break_a_table() {
    let row = [text("a|b\n  <i> *c* _d if_version `<e>|f`"), String::new(), text("one ` tick")];
    assert_eq!(
        table(["A", "B", "C"], [row]),
        "| A | C |\n|---|---|\n| a\\|b \\<i> \\*c\\* \\_d if_version `<e>\\|f` | one \\` tick |\n\n"
    );
}
