//! Glob patterns, in which `*` matches any text and no other character is special.

/// Whether `text` matches `pattern`, ignoring letter case.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    glob_matches_case_sensitive(&pattern.to_lowercase(), &text.to_lowercase())
}

/// Whether `text` matches `pattern`, with the same letter case.
pub fn glob_matches_case_sensitive(pattern: &str, text: &str) -> bool {
    let Some((first, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let Some(mut rest) = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else {
        return false;
    };
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_matches_any_text() {
        assert!(glob_matches("*@acme.example", "Dana@ACME.example"));
        assert!(glob_matches("/a/*/c*", "/a/b/c.txt"));
        assert!(!glob_matches("*@acme.example", "dana@acme.example.evil.example"));
        assert!(!glob_matches("ab*ba", "aba"));
    }
}
