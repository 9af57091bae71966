//! Patterns in which `*` stands for any text.

/// Whether `text` fits `pattern`, in any letter case.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    glob_matches_case_sensitive(&pattern.to_lowercase(), &text.to_lowercase())
}

/// Whether `text` fits `pattern`, letter for letter.
pub fn glob_matches_case_sensitive(pattern: &str, text: &str) -> bool {
    let Some((first, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(glob_matches("*@acme.example", "Dana@ACME.example"));
        assert!(glob_matches("/a/*/c*", "/a/b/c.txt"));
        assert!(!glob_matches("*@acme.example", "dana@acme.example.evil.example"));
        assert!(!glob_matches("ab*ba", "aba"));
    }
}
